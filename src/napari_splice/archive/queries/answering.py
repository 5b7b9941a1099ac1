"""Answering a query: who may match, the ranking, the patch pairs and the words."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from napari_splice.archive.case import LOSSY_COLUMN
from napari_splice.archive.pictures import Overview
from napari_splice.archive.queries import wording
from napari_splice.archive.queries.comparing import CollageComparison, Hit, RegionComparison
from napari_splice.archive.queries.patches import QueryPatches
from napari_splice.archive.queries.query import Example, Query
from napari_splice.archive.queries.result import Match, Pair, SearchResult
from napari_splice.archive.queries.snapshot import View
from napari_splice.archive.spelling import patient_key
from napari_splice.archive.store.cases import find_case, find_column, read_case, read_cases
from napari_splice.archive.store.collages import NO_THUMBNAIL, Pictures
from napari_splice.archive.store.database import state
from napari_splice.archive.store.looks import read_overview
from napari_splice.embedding.tiles import TILE_UM
from napari_splice.errors import ArchiveError
from napari_splice.search import PAPER_VOTERS, Decision, Ranked, SlideLabels, vote


def answer(
    query: Query, found: QueryPatches, pictures: dict[int, Pictures], view: View
) -> SearchResult:
    """`pictures` keeps the matches' thumbnails, by collage, from one answer to the next."""
    if state(view.connection, "recipe") != found.recipe_id:
        raise ArchiveError("The archive was given another encoder meanwhile. Search again.")
    column = find_column(view.connection, query.column)
    where = {find_column(view.connection, name): value for name, value in query.where.items()}
    left_out, patient, notes = _left_out(view, query, found, "patient" in where)
    eligible = view.allowed(where) & ~left_out
    if where:
        notes.append(wording.filter_note(where, int(eligible.sum())))
    eligible &= ~np.isin(view.catalogue.case_ids, [e.case_id or 0 for e in query.unlike])
    notes += [*_remarks(found), *view.damage()]
    by_place = found.is_region and query.ranking == "refined"
    if by_place and query.region is None:
        notes.append("This small image was searched for as one region.")
    result = SearchResult(
        [],
        None,
        "No vote: no other case is left to compare with.",
        notes,
        len(found.patches) == found.total,
        patient,
        found.patches,
        column=column,
        collage_region=found.collage_region,
        scale_um=TILE_UM << found.patches[0].level if by_place else None,
        recipe_id=found.recipe_id,
    )
    if not len(view):
        return result

    labels = view.labels(column)
    # A patient's other slides take up room in the list.
    room = query.top * (4 if query.one_a_patient else 1)
    compare = RegionComparison if by_place else CollageComparison
    compared = compare(view, query, found, eligible, labels, room)
    result = replace(result, sought=compared.sought)
    if not eligible.any():
        return result
    if found.is_region:
        tiled = view.stored_places(found.patches[0].level).complete if by_place else np.False_
        if collages := int((eligible & ~tiled).sum()):
            notes.append(wording.collages_note(collages, int(eligible.sum())))

    decision = view.voting(column, compared.kind, where).decide(compared.ranked, left_out)
    voters: list[int] = []
    if not result.complete:
        verdict = f"No vote yet: {len(found.patches)} of {found.total} patches compared."
        result = replace(result, verdict=verdict)
    elif query.examples:
        result = replace(result, verdict=wording.STEERED, differential=decision.differential)
    elif query.ranking == "barcode" and decision.voters:
        winner, voters, verdict = _papers_vote(compared.ranked, labels, decision)
        result = replace(result, vote=winner, verdict=verdict, differential=decision.differential)
    else:
        voters = decision.voters
        result = replace(
            result,
            vote=decision.vote,
            verdict=wording.verdict(decision, column),
            differential=decision.differential,
            record=decision.record,
        )
        if result.vote and not all(view.labels("patient").values[slide] for slide in voters):
            notes.append(
                "Some cases name no patient. If they share one, the archive's record is too good."
            )

    shown = compared.listed.slides
    if query.one_a_patient:
        shown = shown[np.sort(np.unique(labels.groups[shown], return_index=True)[1])]
    slides = shown[: query.top].tolist()
    statistics = view.statistics(compared.kind)
    trials = statistics.trials[compared.kind]

    def mark(distance: float, gap: float) -> int | None:
        if gap > decision.limit:
            return 0
        if query.examples:  # They change what a distance means, but not a gap.
            return wording.mark(gap, trials.gaps.min(axis=1))
        by_barcode = query.ranking == "barcode"
        return wording.mark(
            distance, statistics.best_by_barcode if by_barcode else trials.distances[:, 0]
        )

    matches = {
        slide: _match(view, compared, slide, pictures, mark, votes=slide in voters)
        for slide in dict.fromkeys(slides + voters)
    }
    if patient and any(match.case.patient is None for match in matches.values()):
        notes.append("Some matches name no patient, so they could be this patient's.")
    if any(match.case.value(LOSSY_COLUMN) for match in matches.values()):
        notes.append("Some matches were indexed from lossy copies of their slides.")
    return replace(
        result,
        matches=[matches[slide] for slide in slides],
        voters=[matches[slide] for slide in voters],
    )


def _match(
    view: View,
    compared: CollageComparison | RegionComparison,
    slide: int,
    pictures: dict[int, Pictures],
    marking: Callable[[float, float], int | None],
    *,
    votes: bool,
) -> Match:
    ranked = compared.listed if slide in compared.listed.slides else compared.ranked
    _, (distance,), (gap,) = (rows.tolist() for rows in ranked.only(ranked.slides == slide))
    case = read_case(view.connection, int(view.catalogue.case_ids[slide]))
    collage_id = int(view.catalogue.collage_ids[slide])
    if collage_id not in pictures:
        pictures[collage_id] = Pictures(view.connection, collage_id)
    overview = read_overview(view.connection, case.id)
    pairs = [
        _pair(hit, pictures[collage_id], overview)
        for hit in compared.hits(slide, pictures[collage_id].boxes)
    ]
    mark = marking(distance, gap)
    example = Example(None if compared.kind == "slide" else pairs[0].match_box, case.id)
    words = wording.CLOSENESS[mark]
    return Match(case, distance, words, votes, pairs, mark == 0, mark, example, overview)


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
    view: View, query: Query, found: QueryPatches, patient_chosen: bool
) -> tuple[NDArray[np.bool_], str | None, list[str]]:
    """The slides that may not match, whose they are, and the notes that say so."""
    own = find_case(view.connection, found.identity)
    same_glass = read_cases(view.connection, [*filter(None, [own]), *found.rescans])
    itself = np.isin(view.catalogue.case_ids, [case.id for case in same_glass])
    # A patient who is named leaves out more slides, never fewer.
    owners = [] if patient_chosen else [case.patient for case in same_glass]
    named = filter(None, [query.patient, *owners])
    patients = list({patient_key(patient): patient for patient in named}.values())
    groups = view.labels("patient").groups
    having = (view.having("patient", patient) for patient in patients)
    theirs = np.any([itself & (not patient_chosen), *having], axis=0)
    left_out = itself | np.isin(groups, groups[theirs])
    others = int((left_out & ~itself).sum())
    notes = [wording.patient_note(" or ".join(patients) or None, others, indexed=bool(same_glass))]
    if patient_chosen and not patients:
        notes = ["This slide itself is left out."] if same_glass else []
    if found.rescans:
        numbers = ", ".join(f"case {case_id}" for case_id in found.rescans)
        notes.append(f"Left out as another scan or file of this same slide: {numbers}.")
    return left_out, patients[0] if patients else None, notes


def _remarks(found: QueryPatches) -> Iterator[str]:
    if len(found.collage_region):
        yield (
            "Only the region drawn for this slide's collage was searched with. "
            "Clear that region to search with the whole slide."
        )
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


def _pair(hit: Hit, pictures: Pictures, overview: Overview | None) -> Pair:
    """With the best stored picture that shows the hit."""
    patch, box, distance = hit
    around = [n for n, stored in enumerate(pictures.boxes) if stored.intersection(box) == box]
    if around:
        thumbnail, shown = pictures.thumbnail(around[0]), pictures.boxes[around[0]]
    elif overview:
        thumbnail, shown = overview.picture, overview.box
    else:
        thumbnail, shown = NO_THUMBNAIL, box
    return Pair(patch.box, box, patch.thumbnail, thumbnail, distance, shown)
