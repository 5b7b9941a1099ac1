"""What a classifier and a search say of an archive's slides, before and after compression."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from napari_splice.archive import Archive
from napari_splice.archive.catalogue import Snapshot
from napari_splice.archive.ranking import Panel, Ranker
from napari_splice.batch import Failure, explain, slide_by_slide
from napari_splice.compression import PEERS, RATIOS
from napari_splice.compression.region import require_ratio
from napari_splice.errors import EvaluationError, SettingError
from napari_splice.evaluation.survival.copies import VAE, Copier, Copy, Treatment
from napari_splice.evaluation.tables import Table
from napari_splice.evaluation.votes import panel_of
from napari_splice.progress import Progress, silent
from napari_splice.vae import model_header
from napari_splice.vae.limits import PAPER_PATCH

FOLDS = 10
USUAL_PEERS = ("jpeg2000", "avif")
_CACHED_SIGNATURES = 2000


@dataclass(frozen=True)
class Trial:
    """One treatment of every slide. `same_*` are shares of slides, against the originals."""

    treatment: Treatment
    reached: float
    """The ratio that the codec came to, headers aside."""
    psnr: float
    accuracy: float
    changed: int
    """Slides to which the classifier gives another label."""
    same_label: float
    shift: float
    """The mean change in the probability of the original's label."""
    same_match: float
    """Whose nearest case has the same diagnosis."""
    same_vote: float


@dataclass(frozen=True)
class Validation:
    column: str
    slides: int
    model: str
    """The digest of the weights."""
    trials: list[Trial]
    """The originals first."""
    notes: list[str]
    failed: list[Failure]

    def table(self) -> Table:
        original, *others = self.trials
        rows = [["", "Original", "", "", f"{original.accuracy:.1%}", *[""] * 5]]
        rows += [
            [
                f"{trial.treatment.ratio:g}:1",
                trial.treatment.title,
                f"{trial.reached:.0f}:1",
                f"{trial.psnr:.1f} dB",
                f"{trial.accuracy:.1%}",
                f"{trial.same_label:.1%}",
                str(trial.changed),
                f"{trial.shift:.3f}",
                f"{trial.same_match:.1%}",
                f"{trial.same_vote:.1%}",
            ]
            for trial in others
        ]
        labels = ["Accuracy", "Same label", "Changed", "Shift"]
        return Table(
            ["Ratio", "Codec", "Reached", "PSNR", *labels, "Same match", "Same vote"], rows
        )


def validate(
    archive: Archive,
    label: str = "diagnosis",
    *,
    ratios: Sequence[float] = RATIOS,
    peers: Sequence[str] = USUAL_PEERS,
    model: str | Path | None = None,
    progress: Progress = silent,
) -> Validation:
    """Compress each labelled slide's collage, and ask a classifier and a search again.

    Every codec is allowed raw / ratio bytes, headers aside. Reads the slides.
    """
    treatments = [Treatment(), *_treatments(ratios, peers, model)]
    column, snapshot = archive.column(label), archive.snapshot()
    panel = panel_of(snapshot.cases, column)
    labelled = np.flatnonzero(panel.labelled).tolist()
    _require_patients(panel, labelled, column, [])
    copier, failed = Copier(archive.recipe, model), list[Failure]()
    copies: dict[int, list[Copy]] = {}
    bar = slide_by_slide(progress, "Compressing", lambda: len(copies) + len(failed), len(labelled))
    for position in labelled:
        case = snapshot.cases[position]
        try:
            with archive.open_case(case) as slide:
                copies[position] = copier.copies(slide, archive.patches(case), treatments, bar)
        except Exception as error:
            failed.append(Failure(case.path, explain(case.path, error)))
    _require_patients(panel, list(copies), column, failed)
    _, truth = np.unique([panel.labels[position] or "" for position in copies], return_inverse=True)
    chances = _classify(list(copies.values()), truth, panel.groups[list(copies)], progress)
    answers = np.array(list(_search(snapshot, panel, copies, progress)), object)
    said = chances.argmax(2)
    own = np.take_along_axis(chances, said[:, :1, None], 2)[..., 0]
    trials = []
    for number, treatment in enumerate(treatments):
        its = [row[number] for row in copies.values()]
        same = said[:, number] == said[:, 0]
        trials.append(
            Trial(
                treatment,
                sum(copy.raw for copy in its) / max(1, sum(copy.written for copy in its)),
                float(np.mean([copy.psnr for copy in its])),
                float(np.mean(said[:, number] == truth)),
                int((~same).sum()),
                float(same.mean()),
                float(np.abs(own[:, number] - own[:, 0]).mean()),
                *(answers[:, number] == answers[:, 0]).mean(0).tolist(),
            )
        )
    notes = list(_notes(panel, list(copies), truth, trials))
    return Validation(column, len(copies), copier.digest, trials, notes, failed)


def _treatments(
    ratios: Sequence[float], peers: Sequence[str], model: str | Path | None
) -> list[Treatment]:
    if unknown := set(peers) - PEERS.keys():
        raise SettingError(f"There is no codec {min(unknown)!r}. Choose among {', '.join(PEERS)}.")
    header = model_header(model)
    if header.kind == "paper":  # Its latents, in float32, allow one ratio only.
        ratios = [PAPER_PATCH**2 * 3 / (4 * header.shape["latent_size"])]
    elif not ratios:
        raise SettingError("Give at least one ratio.")
    else:
        for ratio in ratios:
            require_ratio(ratio)
    codecs = [VAE, *dict.fromkeys(peers)]
    return [Treatment(codec, ratio) for ratio in sorted(set(ratios)) for codec in codecs]


def _require_patients(panel: Panel, slides: list[int], column: str, failed: list[Failure]) -> None:
    patients = {(panel.labels[slide], panel.groups[slide]) for slide in slides}
    _, counts = np.unique([name or "" for name, _ in patients], return_counts=True)
    if len({group for _, group in patients}) < FOLDS or (counts > 1).sum() < 2:
        cause = f" {failed[0].reason}" if failed else ""
        raise EvaluationError(
            f"Validating in {FOLDS} folds needs readable slides of {FOLDS} patients with a "
            f"{column}, and two values that each have two patients.{cause}"
        )


def folds(truth: NDArray[np.intp], patients: NDArray[np.intp]) -> list[NDArray[np.intp]]:
    """The slides of each fold: a patient's are in one, and each label is spread over all."""
    from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

    kind = StratifiedGroupKFold if np.bincount(truth).max() >= FOLDS else GroupKFold
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # That a rare label misses some folds.
        splits = kind(FOLDS, shuffle=True, random_state=0).split(truth, truth, patients)
        return [held for _, held in splits if len(held)]


def _classify(
    copies: list[list[Copy]],
    truth: NDArray[np.intp],
    patients: NDArray[np.intp],
    progress: Progress,
) -> NDArray[np.float32]:
    """(slides, treatments, labels), by classifiers that saw only other patients' originals."""
    from napari_splice.evaluation.survival.classifier import Classifier

    def bag(copy: Copy) -> NDArray[np.floating]:
        return np.concatenate(copy.signature.tiles)

    labels = int(truth.max()) + 1
    chances = np.empty((len(copies), len(copies[0]), labels), np.float32)
    for done, held in enumerate(folds(truth, patients)):
        seen = np.delete(np.arange(len(copies)), held)
        pulse = partial(progress, "Training the classifiers", done, FOLDS)
        classifier = Classifier([bag(copies[i][0]) for i in seen], truth[seen], labels, pulse)
        for slide in held:
            chances[slide] = classifier.probabilities(list(map(bag, copies[slide])))
    return chances


def _search(
    snapshot: Snapshot, panel: Panel, copies: dict[int, list[Copy]], progress: Progress
) -> Iterator[list[tuple[str | None, str | None]]]:
    """For each copy of each slide: its nearest case's label, and the vote, its patient left out."""
    ranker = Ranker("refined", panel, snapshot.yardstick, snapshot.signature, _CACHED_SIGNATURES)
    for done, (position, row) in enumerate(copies.items()):
        progress("Searching with each copy", done, len(copies))
        eligible, answers = panel.groups != panel.groups[position], []
        for query in (copy.signature._replace(tiles=()) for copy in row):
            scanned = snapshot.barcodes.distances(query.barcodes)
            ranked = ranker.rank(snapshot.yardstick.project(query), scanned, eligible)
            answers.append((ranker.count(ranked, 1).winner, ranker.ballot(query, ranked).winner))
        yield answers


def _notes(
    panel: Panel, slides: list[int], truth: NDArray[np.intp], trials: list[Trial]
) -> Iterator[str]:
    commonest = np.bincount(truth).max() / len(truth)
    yield f"{len(slides):,} slides, of which {commonest:.1%} have the commonest label."
    if trials[0].accuracy <= commonest:
        yield "The classifier does no better than guessing that, so its labels say little."
    if not all(panel.patients[slide] for slide in slides):
        yield "Where the patient is unknown, each slide counts as its own."
    if any(trial.reached < 0.95 * trial.treatment.ratio for trial in trials):
        yield "Where a codec reached a lower ratio than asked, it cannot write so few bytes."
    yield "Slides that the VAE was trained on would flatter it."
