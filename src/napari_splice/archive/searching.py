"""Answering a query: who may match, the ranking, the patch pairs and the words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from napari_splice.archive import fidelity, verdicts
from napari_splice.archive.cases import cases_with, find_case, find_column, read_case
from napari_splice.archive.catalogue import View
from napari_splice.archive.collages import Pictures
from napari_splice.archive.database import state
from napari_splice.archive.query import Query
from napari_splice.archive.ranking import Ranker
from napari_splice.archive.records import Match, Pair, Ranking, SearchResult
from napari_splice.archive.spelling import spelling_key, tidy
from napari_splice.embedding import Patch
from napari_splice.errors import ArchiveError, SettingError
from napari_splice.search import (
    SHORTLIST,
    PatchPair,
    Scale,
    Signature,
    pair_patches,
    refined_distances,
    shortlist,
)

MAX_TOP = 1000
REGION_POOL = 1000


def require_ranking(ranking: str) -> None:
    if ranking not in get_args(Ranking):
        raise SettingError(f"The ranking must be refined or barcode, not {ranking!r}.")


@dataclass
class Search:
    """One search, which may be answered several times as its query grows."""

    patient: str | None
    where: Mapping[str, str]
    top: int
    ranking: Ranking
    _pictures: dict[int, Pictures] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_ranking(self.ranking)
        if not 1 <= self.top <= MAX_TOP:
            raise SettingError(f"A search shows from 1 to {MAX_TOP} matches, not {self.top}.")
        self.patient = tidy(self.patient or "") or None

    def answer(self, view: View, query: Query) -> SearchResult:
        if state(view.connection, "recipe") != query.recipe_id:
            raise ArchiveError("The archive was given another encoder meanwhile. Search again.")
        eligible, patient, notes = self._eligible(view, query)
        complete = len(query.patches) == query.total
        if not eligible.any():
            verdict = "No vote: no other case is left to compare with."
            return SearchResult([], None, verdict, notes, complete, patient, query.patches)

        scale: Scale = (
            "region" if query.part == "region" and self.ranking == "refined" else self.ranking
        )
        ranker = view.ranker(scale)
        signature = Signature.of(query.patches)
        compared = signature if scale == "barcode" else view.yardstick.project(signature)
        scanned = view.catalogue.index.distances(signature.barcodes)
        if scale == "region":
            scanned = _sifted(view, compared, scanned, eligible)
        ranked = ranker.rank(compared, scanned, eligible)
        # How many matches are shown must not change the vote.
        listed = (
            ranker.rank(compared, scanned, eligible, self.top) if self.top > SHORTLIST else ranked
        )

        ballot = ranker.ballot(signature, ranked)
        winner, voters = None, []
        verdict = f"No vote yet: {len(query.patches)} of {query.total} patches compared."
        if complete:
            winner = ballot.winner
            verdict = verdicts.verdict(ballot, by_slide=scale == "barcode")
            if ballot.recognised or ballot.winner is not None:  # Else nobody votes.
                voters = [ranked.slides[position] for position in ballot.count.voters]

        distances = dict(zip(*ranked, strict=True)) | dict(zip(*listed, strict=True))
        shown = listed.slides[: self.top]
        matches = {
            slide: Match(
                read_case(view.connection, int(view.catalogue.case_ids[slide])),
                distances[slide],
                view.yardstick.closeness(distances[slide], scale, ballot.recognised),
                slide in voters,
                self._pairs(view, ranker, slide, query.patches, compared),
            )
            for slide in dict.fromkeys(shown + voters)
        }
        if patient and any(match.case.patient is None for match in matches.values()):
            notes.append("Some matches name no patient, so they could be this patient's.")
        if any(match.case.value(fidelity.COLUMN) for match in matches.values()):
            notes.append("Some matches were indexed from lossy copies of their slides.")
        return SearchResult(
            [matches[slide] for slide in shown],
            winner,
            verdict,
            notes,
            complete,
            patient,
            query.patches,
            [matches[slide] for slide in voters],
        )

    def _eligible(
        self, view: View, query: Query
    ) -> tuple[NDArray[np.bool_], str | None, list[str]]:
        """Which slides may match, whose are left out, and the notes that say so."""

        def having(column: str, value: str) -> NDArray[np.bool_]:
            return np.isin(view.catalogue.case_ids, cases_with(view.connection, column, value))

        eligible = view.catalogue.case_ids != (find_case(view.connection, query.identity) or 0)
        indexed = not eligible.all()
        own = view.column("patient")[int(eligible.argmin())] if indexed else None
        # A patient who is named leaves out more slides, never fewer.
        patients = list({spelling_key(p): p for p in (self.patient, own) if p}.values())
        patients += _with_other_zeros(patients, view.column("patient"))
        others = eligible.sum()
        for patient in patients:
            eligible &= ~having("patient", patient)
        named = " or ".join(patients) or None
        notes = [verdicts.patient_note(named, int(others - eligible.sum()), indexed=indexed)]

        if where := {find_column(view.connection, c): value for c, value in self.where.items()}:
            for column, value in where.items():
                eligible &= having(column, value)
            notes.append(verdicts.filter_note(where, int(eligible.sum())))
            if "diagnosis" in where:
                notes.append("With one diagnosis chosen, the vote can only repeat it.")
        if query.part != "slide":
            notes.append("Only the collage patches of each case were searched, not all its tissue.")
        if query.lossy:
            notes.append(
                "This is a lossy copy, whose blur can change the vote or make nothing seem close. "
                "Search with the original if you have it."
            )
        if query.stale:
            notes.append(
                "This slide's mask or µm/px is not the one that it was indexed with. The search "
                "uses the present one; index the slide again to update the archive."
            )
        return eligible, patients[0] if patients else None, notes

    def _pairs(
        self, view: View, ranker: Ranker, slide: int, patches: list[Patch], query: Signature
    ) -> list[Pair]:
        collage_id = view.collage_id(slide)
        if collage_id not in self._pictures:
            self._pictures[collage_id] = Pictures(view.connection, collage_id)
        match = ranker.signature(slide) if ranker.scale == "barcode" else ranker.projected(slide)
        return [
            _pair(found, patches[found.query], self._pictures[collage_id])
            for found in pair_patches(query, match, ranker.scale)
        ]


def _with_other_zeros(patients: list[str], known: Sequence[str | None]) -> list[str]:
    """Such as 417 for 0417: a spreadsheet may have dropped the zeros of the same patient."""
    if not (numbers := {patient.lstrip("0") for patient in patients if patient.isdecimal()}):
        return []
    return sorted({p for p in known if p and p.lstrip("0") in numbers} - set(patients))


def _sifted(
    view: View, region: Signature, scanned: NDArray[np.float64], eligible: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """Put the nearest barcodes' slides first, in the order of their patch vectors.

    One barcode of a few tiles says too little of which slides hold such tiles.
    """
    if eligible.sum() <= SHORTLIST:
        return scanned
    sifted = scanned + 2  # Beyond any cosine distance.
    for slide in shortlist(scanned, eligible, REGION_POOL).tolist():
        (sifted[slide],) = refined_distances(
            region, [view.yardstick.project(view.signature(slide))]
        )
    return sifted


def _pair(found: PatchPair, patch: Patch, pictures: Pictures) -> Pair:
    box = place = pictures.boxes[found.match]
    tiles = pictures.tile_boxes(found.match)
    # A region of a few tiles matches a place within the patch; a larger one, all of it.
    if found.tile is not None and 4 * len(patch.tile_boxes) <= len(tiles):
        place = tiles[found.tile]
    thumbnail = pictures.thumbnail(found.match)
    return Pair(patch.box, place, patch.thumbnail, thumbnail, found.distance, box)
