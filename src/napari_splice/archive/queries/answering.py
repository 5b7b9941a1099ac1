"""Answering a query: who may match, the ranking, the patch pairs and the words."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from napari_splice.archive.case import LOSSY_COLUMN
from napari_splice.archive.queries import wording
from napari_splice.archive.queries.patches import QueryPatches
from napari_splice.archive.queries.query import Query
from napari_splice.archive.queries.result import Match, Pair, SearchResult
from napari_splice.archive.queries.snapshot import View
from napari_splice.archive.spelling import patient_key
from napari_splice.archive.store.cases import find_case, find_column, read_case, read_cases
from napari_splice.archive.store.collages import Pictures
from napari_splice.archive.store.database import state
from napari_splice.embedding import Patch
from napari_splice.errors import ArchiveError
from napari_splice.search import (
    PAPER_VOTERS,
    SHORTLIST,
    Decision,
    PatchPair,
    QueryKind,
    Ranked,
    Ranker,
    Scale,
    Signature,
    SlideLabels,
    kind_of_region,
    pair_patches,
    vote,
)


def answer(
    query: Query, found: QueryPatches, pictures: dict[int, Pictures], view: View
) -> SearchResult:
    """`pictures` keeps the matches' thumbnails, by collage, from one answer to the next."""
    if state(view.connection, "recipe") != found.recipe_id:
        raise ArchiveError("The archive was given another encoder meanwhile. Search again.")
    column = find_column(view.connection, query.column)
    where = {find_column(view.connection, name): value for name, value in query.where.items()}
    left_out, patient, notes = _left_out(view, query, found)
    eligible = view.allowed(where) & ~left_out
    if where:
        notes.append(wording.filter_note(where, int(eligible.sum())))
    notes += [*_remarks(found), *view.damage()]
    complete = len(found.patches) == found.total
    verdict = "No vote: no other case is left to compare with."
    result = SearchResult(
        [],
        None,
        verdict,
        notes,
        complete,
        patient,
        found.patches,
        column=column,
        collage_region=found.collage_region,
    )
    if not eligible.any():
        return result

    scale: Scale = query.ranking
    kind: QueryKind = "slide"
    if found.extent == "region" and scale == "refined":
        scale, kind = "region", kind_of_region(len(found.patches[0].tile_boxes))
    statistics, labels = view.statistics(kind), view.labels(column)
    ranker = Ranker(view.catalogue.barcodes, statistics.whitening, view.load)
    signature = Signature.of(found.patches)
    signature = statistics.whitening.project(
        signature if scale == "region" else signature._replace(tiles=())
    )
    listed = ranked = ranker.rank(signature, scale, eligible, labels)
    if query.top > SHORTLIST:  # How many matches are shown must not change the vote.
        listed = ranker.rank(signature, scale, eligible, labels, query.top)

    decision = view.voting(column, kind, where).decide(ranked, left_out)
    voters: list[int] = []
    if not complete:
        verdict = f"No vote yet: {len(found.patches)} of {found.total} patches compared."
    elif scale == "barcode" and decision.voters:
        winner, voters, verdict = _papers_vote(ranked, labels, decision)
        result = replace(result, vote=winner, differential=decision.differential)
    else:
        voters, verdict = decision.voters, wording.verdict(decision, column)
        result = replace(
            result, vote=decision.vote, differential=decision.differential, record=decision.record
        )
        if result.vote and not all(view.labels("patient").values[slide] for slide in voters):
            notes.append(
                "Some cases name no patient. If they share one, the archive's record is too good."
            )

    shown = listed.slides[: query.top].tolist()
    measured = {
        s: rest for r in (ranked, listed) for s, *rest in zip(*(a.tolist() for a in r), strict=True)
    }
    best = statistics.trials[kind].distances[:, 0]
    if scale == "barcode":
        best = statistics.best_by_barcode
    matches = {}
    for slide in dict.fromkeys(shown + voters):
        distance, gap = measured[slide]
        far = gap > decision.limit
        collage_id = int(view.catalogue.collage_ids[slide])
        if collage_id not in pictures:
            pictures[collage_id] = Pictures(view.connection, collage_id)
        pairs = pair_patches(signature, ranker.projected([slide], scale == "region")[0], scale)
        matches[slide] = Match(
            read_case(view.connection, int(view.catalogue.case_ids[slide])),
            distance,
            "far" if far else wording.closeness(distance, best),
            slide in voters,
            [_pair(pair, found.patches[pair.query], pictures[collage_id]) for pair in pairs],
            far,
        )
    if patient and any(match.case.patient is None for match in matches.values()):
        notes.append("Some matches name no patient, so they could be this patient's.")
    if any(match.case.value(LOSSY_COLUMN) for match in matches.values()):
        notes.append("Some matches were indexed from lossy copies of their slides.")
    return replace(
        result,
        matches=[matches[slide] for slide in shown],
        verdict=verdict,
        voters=[matches[slide] for slide in voters],
    )


def _papers_vote(
    ranked: Ranked, labels: SlideLabels, decision: Decision
) -> tuple[str | None, list[int], str]:
    """The paper's majority of five slides, if close ones alone give it; they; and the words."""
    values = [labels.values[slide] for slide in ranked.slides]
    count = vote(values)
    close = [place for place in count.voters if ranked.gaps[place] <= decision.limit]
    backers = sum(values[place] == count.winner for place in close)
    winner = count.winner if 2 * backers > PAPER_VOTERS else None
    return winner, ranked.slides[close].tolist(), wording.paper_verdict(count, winner, backers)


def _left_out(
    view: View, query: Query, found: QueryPatches
) -> tuple[NDArray[np.bool_], str | None, list[str]]:
    """The slides that may not match, whose they are, and the notes that say so."""
    own = find_case(view.connection, found.identity)
    same_glass = read_cases(view.connection, [*filter(None, [own]), *found.rescans])
    itself = np.isin(view.catalogue.case_ids, [case.id for case in same_glass])
    # A patient who is named leaves out more slides, never fewer.
    named = filter(None, [query.patient, *(case.patient for case in same_glass)])
    patients = list({patient_key(patient): patient for patient in named}.values())
    groups = view.labels("patient").groups
    theirs = np.any([itself, *(view.having("patient", patient) for patient in patients)], axis=0)
    left_out = np.isin(groups, groups[theirs])
    others = int((left_out & ~itself).sum())
    notes = [wording.patient_note(" or ".join(patients) or None, others, indexed=bool(same_glass))]
    if found.rescans:
        numbers = ", ".join(f"case {case_id}" for case_id in found.rescans)
        notes.append(f"Left out as another scan or file of this same slide: {numbers}.")
    return left_out, patients[0] if patients else None, notes


def _remarks(found: QueryPatches) -> Iterator[str]:
    if len(found.collage_region):
        yield (
            "Only the region drawn for this slide's collage was searched with. "
            "To search with the whole slide, clear that region or, if a colleague drew it, draw "
            "your own around all the tissue."
        )
    if found.extent != "slide":
        yield "Only the collage patches of each case were searched, not all its tissue."
    if found.lossy:
        yield (
            "This is a lossy copy, whose blur can change the vote or make nothing seem close. "
            "Search with the original if you have it."
        )
    if found.stale:
        yield (
            "This slide's mask or µm/px is not the one that it was indexed with. The search "
            "uses the present one; index the slide again to update the archive."
        )


def _pair(found: PatchPair, patch: Patch, pictures: Pictures) -> Pair:
    box = place = pictures.boxes[found.match]
    tiles = pictures.tile_boxes(found.match)
    # A region of a few tiles matches a place within the patch; a larger one, all of it.
    if found.tile is not None and 4 * len(patch.tile_boxes) <= len(tiles):
        place = tiles[found.tile]
    thumbnail = pictures.thumbnail(found.match)
    return Pair(patch.box, place, patch.thumbnail, thumbnail, found.distance, box)
