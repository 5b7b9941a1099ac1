"""The SPLICE paper's comparisons, on an archive's own slides."""

import time
from dataclasses import dataclass

import numpy as np

from napari_splice.archive import Archive, Case
from napari_splice.batch import Failure, explain, slide_by_slide
from napari_splice.errors import ArchiveError
from napari_splice.evaluation import leave_out
from napari_splice.evaluation.selections import Method, Selected, papers_methods, select_and_embed
from napari_splice.evaluation.votes import Evaluation, labels_to_score, summarise
from napari_splice.progress import Progress, silent
from napari_splice.search import BarcodeIndex


@dataclass(frozen=True)
class Trial:
    """One method's scores and costs. Costs are means a slide, except `searching`."""

    method: Method
    evaluation: Evaluation
    patches: float
    patches_deviation: float
    barcode_bytes: float
    vector_bytes: float
    selecting: float
    embedding: float
    searching: float
    """Seconds for the whole leave-one-out."""


@dataclass(frozen=True)
class Comparison:
    trials: list[Trial]
    failed: list[Failure]
    """Slides that could not be read, and are in no trial."""


def compare(
    archive: Archive, label: str = "diagnosis", *, lattice: bool = True, progress: Progress = silent
) -> Comparison:
    """Score each way of choosing patches by the paper's barcode search. Reads the slides."""
    column, recipe = archive.column(label), archive.recipe
    snapshot = archive.snapshot()
    patient_of = {case.id: p for case, p in zip(snapshot.cases, snapshot.patients, strict=True)}
    labelled = [case for case in snapshot.cases if case.value(column)]
    labels_to_score(snapshot.cases, column, snapshot.patients)
    methods = papers_methods(recipe.collage, lattice=lattice)
    vector_bytes = archive.patches(labelled[0])[0].vector.nbytes

    cases: list[Case] = []
    failed: list[Failure] = []
    selections: list[list[Selected]] = []
    bar = slide_by_slide(progress, "Comparing", lambda: len(cases) + len(failed), len(labelled))
    for case in labelled:
        try:
            with archive.open_case(case) as slide:
                corrections = archive.corrections_of(slide)
                selections.append(select_and_embed(slide, methods, recipe, corrections, bar))
            cases.append(case)
        except Exception as error:
            failed.append(Failure(case.path, explain(case.path, error)))
    try:
        labels = labels_to_score(cases, column, [patient_of[case.id] for case in cases])
    except ArchiveError as error:
        raise ArchiveError(f"Too few slides could be read. {failed[0].reason}") from error

    trials = []
    for method, chosen in zip(methods, zip(*selections, strict=True), strict=True):
        counts = np.array([len(one.barcodes) for one in chosen])
        barcodes = np.concatenate([one.barcodes for one in chosen])
        index = BarcodeIndex(barcodes, np.concatenate([[0], counts.cumsum()]))
        index.distances(barcodes[:1])  # Compiles the search, which is no method's cost.
        start = time.perf_counter()
        answers = list(leave_out.by_barcode(index, labels, progress))
        searching = time.perf_counter() - start
        trials.append(
            Trial(
                method,
                summarise(cases, labels, column, "barcode", answers),
                float(counts.mean()),
                float(counts.std()),
                barcodes.nbytes / len(cases),
                float(counts.mean() * vector_bytes),
                float(np.mean([one.selecting for one in chosen])),
                float(np.mean([one.embedding for one in chosen])),
                searching,
            )
        )
    return Comparison(trials, failed)
