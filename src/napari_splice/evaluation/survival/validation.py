"""What a classifier and a search say of an archive's slides, before and after compression."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from napari_splice.archive import Archive
from napari_splice.batch import Failure, explain, slide_by_slide
from napari_splice.compression import RATIOS
from napari_splice.compression.goal import require_ratio
from napari_splice.compression.standard_codecs import standard_codec
from napari_splice.errors import EvaluationError, SettingError
from napari_splice.evaluation.survival.copies import VAE, Copier, Copy, Treatment
from napari_splice.evaluation.survival.judging import FOLDS, Judge, Judgement
from napari_splice.evaluation.tables import Table
from napari_splice.evaluation.votes import labels_to_score
from napari_splice.extras import require_extra
from napari_splice.progress import Progress, silent
from napari_splice.search import SlideLabels
from napari_splice.vae import model_header
from napari_splice.vae.paper import PATCH

USUALLY_COMPARED = ("jpeg2000", "avif")
USUALLY_TESTED = (*RATIOS, None)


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
    withheld: float
    """Where the original has a vote and the copy none."""

    @classmethod
    def of(cls, treatment: Treatment, slides: Sequence[Judgement]) -> "Trial":
        raw, written, psnr, right, same, shift, *search = np.mean(slides, axis=0).tolist()
        changed = sum(not slide.same_label for slide in slides)
        return cls(treatment, raw / max(1, written), psnr, right, changed, same, shift, *search)


@dataclass(frozen=True)
class Validation:
    column: str
    slides: int
    model: str
    """The digest of the weights."""
    trials: list[Trial]
    """The originals first."""
    commonest: float
    """The share of slides that have the commonest label."""
    patients_known: bool
    failed: list[Failure]
    blind_encoder: bool = False
    """Whether the archive's encoder was trained to overlook what the VAE loses."""

    @property
    def informative(self) -> bool:
        """A classifier that always says the same would never change its label."""
        return self.trials[0].accuracy > self.commonest

    @property
    def notes(self) -> list[str]:
        missed = any(t.reached < 0.95 * (t.treatment.ratio or 0) for t in self.trials)
        notes = [f"{self.slides:,} slides, of which {self.commonest:.1%} have the commonest label."]
        if not self.informative:
            notes += ["The classifier does no better than guessing that, so its labels say little."]
        if self.blind_encoder:
            notes += [
                "This archive's encoder was trained to overlook the VAE's losses, so these figures "
                "speak for Find similar and not for fine detail. Judge that with another encoder."
            ]
        if not self.patients_known:
            notes += ["Where the patient is unknown, each slide counts as its own."]
        if missed:
            notes += [
                "Where a codec reached a lower ratio than asked, it cannot write so few bytes."
            ]
        return [*notes, "Slides that the VAE was trained on would flatter it."]

    def table(self) -> Table:
        original, *others = self.trials
        rows = [["", "Original", "", "", f"{original.accuracy:.1%}", *[""] * 6]]
        rows += [
            [
                trial.treatment.setting,
                trial.treatment.title,
                f"{trial.reached:.0f}:1",
                f"{trial.psnr:.1f} dB",
                f"{trial.accuracy:.1%}",
                f"{trial.same_label:.1%}",
                str(trial.changed),
                f"{trial.shift:.3f}",
                f"{trial.same_match:.1%}",
                f"{trial.same_vote:.1%}",
                f"{trial.withheld:.1%}",
            ]
            for trial in others
        ]
        labels = ["Accuracy", "Same label", "Changed", "Shift"]
        searches = ["Same match", "Same vote", "Vote lost"]
        return Table(["Ratio", "Codec", "Reached", "PSNR", *labels, *searches], rows)


def validate(
    archive: Archive,
    label: str = "diagnosis",
    *,
    ratios: Sequence[float | None] = USUALLY_TESTED,
    peers: Sequence[str] = USUALLY_COMPARED,
    model: str | Path | None = None,
    progress: Progress = silent,
) -> Validation:
    """Compress each labelled slide's collage, and ask a classifier and a search again.

    `peers` names the standard codecs to test beside the VAE. Every codec is allowed
    raw / ratio bytes, headers aside. A ratio of None tests the VAE at the quality that `compress`
    keeps by default. Reads the slides.
    """
    require_extra("torch", "train", "Validation trains classifiers, and so")
    treatments = _treatments(ratios, peers, model)
    column, snapshot = archive.column(label), archive.snapshot()
    by_slide = labels_to_score(snapshot.cases, column, snapshot.patients)
    labelled = np.flatnonzero(by_slide.labelled).tolist()
    _require_patients(by_slide, labelled, column, [])
    copier, failed = Copier(archive.recipe, model), list[Failure]()

    def copies(
        verb: str, slides: list[int], wanted: list[Treatment]
    ) -> Iterator[tuple[int, list[Copy]]]:
        done = 0
        bar = slide_by_slide(progress, verb, lambda: done, len(slides))
        for position in slides:
            case = snapshot.cases[position]
            bar("opening", 0, 0)
            try:
                with archive.open_case(case) as slide:
                    made = copier.copies(slide, archive.patches(case), wanted, bar)
            except Exception as error:
                failed.append(Failure(case.path, explain(case.path, error)))
            else:
                yield position, made
            done += 1

    originals = {slide: own for slide, (own,) in copies("Reading", labelled, [Treatment()])}
    _require_patients(by_slide, list(originals), column, failed)
    judge = Judge(snapshot, by_slide, originals, progress)
    # Each slide's copies are judged at once, as all of them together would not fit in memory.
    judged = {
        slide: judge.judge(slide, [originals[slide], *made])
        for slide, made in copies("Compressing", list(originals), treatments)
    }
    _require_patients(by_slide, list(judged), column, failed)
    trials = list(map(Trial.of, [Treatment(), *treatments], zip(*judged.values(), strict=True)))
    commonest = max(Counter(by_slide.values[slide] for slide in judged).values()) / len(judged)
    known = all(by_slide.patients[slide] for slide in judged)
    blind = archive.recipe.network.library == "cnn"
    return Validation(column, len(judged), copier.digest, trials, commonest, known, failed, blind)


def _treatments(
    ratios: Sequence[float | None], peers: Sequence[str], model: str | Path | None
) -> list[Treatment]:
    for name in peers:
        standard_codec(name)
    header = model_header(model)
    if header.kind == "paper":  # Its latents, in float32, allow one ratio only.
        ratios = [PATCH**2 * 3 / (4 * header.shape["latent_size"])]
    elif not ratios:
        raise SettingError("Give at least one ratio.")
    fixed = sorted({ratio for ratio in ratios if ratio is not None})
    if header.kind != "paper":
        for ratio in fixed:
            require_ratio(ratio)
    codecs = [VAE, *dict.fromkeys(peers)]
    default = [Treatment(VAE, None)] if None in ratios else []
    return [Treatment(codec, ratio) for ratio in fixed for codec in codecs] + default


def _require_patients(
    by_slide: SlideLabels, slides: list[int], column: str, failed: list[Failure]
) -> None:
    patients = {(by_slide.values[slide], by_slide.groups[slide]) for slide in slides}
    _, counts = np.unique([name or "" for name, _ in patients], return_counts=True)
    if len({group for _, group in patients}) < FOLDS or (counts > 1).sum() < 2:
        cause = f" {failed[0].reason}" if failed else ""
        raise EvaluationError(
            f"Validating in {FOLDS} folds needs readable slides of {FOLDS} patients with a "
            f"{column}, and two values that each have two patients.{cause}"
        )
