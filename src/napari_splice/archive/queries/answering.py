"""Answering a query: who may match, the ranking, the patch pairs and the words."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from napari_splice.archive.case import LOSSY_COLUMN
from napari_splice.archive.queries import wording
from napari_splice.archive.queries.patches import QueryPatches
from napari_splice.archive.queries.query import Query
from napari_splice.archive.queries.result import Match, Pair, SearchResult
from napari_splice.archive.queries.snapshot import View
from napari_splice.archive.spelling import spelling_key
from napari_splice.archive.store.cases import cases_with, find_case, find_column, read_case
from napari_splice.archive.store.collages import Pictures
from napari_splice.archive.store.database import state
from napari_splice.embedding import Patch
from napari_splice.errors import ArchiveError
from napari_splice.search import (
    SHORTLIST,
    PatchPair,
    Ranker,
    Scale,
    Signature,
    pair_patches,
)


def answer(
    view: View, query: Query, found: QueryPatches, pictures: dict[int, Pictures]
) -> SearchResult:
    """`pictures` keeps the matches' thumbnails, by collage, from one answer to the next."""
    if state(view.connection, "recipe") != found.recipe_id:
        raise ArchiveError("The archive was given another encoder meanwhile. Search again.")
    eligible, patient, notes = _eligible(view, query, found)
    complete = len(found.patches) == found.total
    if not eligible.any():
        verdict = "No vote: no other case is left to compare with."
        return SearchResult([], None, verdict, notes, complete, patient, found.patches)

    scale: Scale = (
        "region" if found.extent == "region" and query.ranking == "refined" else query.ranking
    )
    ranker = view.ranker(scale, find_column(view.connection, query.column))
    signature = Signature.of(found.patches)
    compared = signature if scale == "barcode" else view.statistics.project(signature)
    scanned = ranker.scan(
        compared, eligible, lambda slide: view.statistics.project(view.signature(slide))
    )
    ranked = ranker.rank(compared, scanned, eligible)
    # How many matches are shown must not change the vote.
    listed = (
        ranker.rank(compared, scanned, eligible, query.top) if query.top > SHORTLIST else ranked
    )

    checked = ranker.vote(signature, ranked)
    winner, voters = None, []
    verdict = f"No vote yet: {len(found.patches)} of {found.total} patches compared."
    if complete:
        winner = checked.winner
        verdict = wording.verdict(checked, by_slide=scale == "barcode")
        if checked.recognised or checked.winner is not None:  # Else nobody votes.
            voters = [ranked.slides[position] for position in checked.count.voters]

    distances = dict(zip(*ranked, strict=True)) | dict(zip(*listed, strict=True))
    shown = listed.slides[: query.top]
    matches = {
        slide: Match(
            read_case(view.connection, int(view.catalogue.case_ids[slide])),
            distances[slide],
            view.statistics.closeness(distances[slide], scale, checked.recognised),
            slide in voters,
            _pairs(view, ranker, slide, found.patches, compared, pictures),
        )
        for slide in dict.fromkeys(shown + voters)
    }
    if patient and any(match.case.patient is None for match in matches.values()):
        notes.append("Some matches name no patient, so they could be this patient's.")
    if any(match.case.value(LOSSY_COLUMN) for match in matches.values()):
        notes.append("Some matches were indexed from lossy copies of their slides.")
    return SearchResult(
        [matches[slide] for slide in shown],
        winner,
        verdict,
        notes,
        complete,
        patient,
        found.patches,
        [matches[slide] for slide in voters],
    )


def _eligible(
    view: View, query: Query, found: QueryPatches
) -> tuple[NDArray[np.bool_], str | None, list[str]]:
    """Which slides may match, whose are left out, and the notes that say so."""

    def having(column: str, value: str) -> NDArray[np.bool_]:
        return np.isin(view.catalogue.case_ids, cases_with(view.connection, column, value))

    eligible = view.catalogue.case_ids != (find_case(view.connection, found.identity) or 0)
    indexed = not eligible.all()
    own = view.column("patient")[int(eligible.argmin())] if indexed else None
    # A patient who is named leaves out more slides, never fewer.
    patients = list({spelling_key(p): p for p in (query.patient, own) if p}.values())
    patients += _with_other_zeros(patients, view.column("patient"))
    others = eligible.sum()
    for patient in patients:
        eligible &= ~having("patient", patient)
    named = " or ".join(patients) or None
    notes = [wording.patient_note(named, int(others - eligible.sum()), indexed=indexed)]

    if where := {find_column(view.connection, c): value for c, value in query.where.items()}:
        for column, value in where.items():
            eligible &= having(column, value)
        notes.append(wording.filter_note(where, int(eligible.sum())))
        if "diagnosis" in where:
            notes.append("With one diagnosis chosen, the vote can only repeat it.")
    if found.extent != "slide":
        notes.append("Only the collage patches of each case were searched, not all its tissue.")
    if found.lossy:
        notes.append(
            "This is a lossy copy, whose blur can change the vote or make nothing seem close. "
            "Search with the original if you have it."
        )
    if found.stale:
        notes.append(
            "This slide's mask or µm/px is not the one that it was indexed with. The search "
            "uses the present one; index the slide again to update the archive."
        )
    return eligible, patients[0] if patients else None, notes


def _pairs(
    view: View,
    ranker: Ranker,
    slide: int,
    patches: list[Patch],
    query: Signature,
    pictures: dict[int, Pictures],
) -> list[Pair]:
    collage_id = view.collage_id(slide)
    if collage_id not in pictures:
        pictures[collage_id] = Pictures(view.connection, collage_id)
    match = ranker.signature(slide) if ranker.scale == "barcode" else ranker.projected(slide)
    return [
        _pair(found, patches[found.query], pictures[collage_id])
        for found in pair_patches(query, match, ranker.scale)
    ]


def _with_other_zeros(patients: list[str], known: Sequence[str | None]) -> list[str]:
    """Such as 417 for 0417: a spreadsheet may have dropped the zeros of the same patient."""
    if not (numbers := {patient.lstrip("0") for patient in patients if patient.isdecimal()}):
        return []
    return sorted({p for p in known if p and p.lstrip("0") in numbers} - set(patients))


def _pair(found: PatchPair, patch: Patch, pictures: Pictures) -> Pair:
    box = place = pictures.boxes[found.match]
    tiles = pictures.tile_boxes(found.match)
    # A region of a few tiles matches a place within the patch; a larger one, all of it.
    if found.tile is not None and 4 * len(patch.tile_boxes) <= len(tiles):
        place = tiles[found.tile]
    thumbnail = pictures.thumbnail(found.match)
    return Pair(patch.box, place, patch.thumbnail, thumbnail, found.distance, box)
