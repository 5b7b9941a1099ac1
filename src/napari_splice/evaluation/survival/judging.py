"""What a classifier and a search say of one slide's copies, knowing only other patients."""

import warnings
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_splice.archive import Snapshot
from napari_splice.evaluation.survival.copies import Copy
from napari_splice.progress import Progress
from napari_splice.search import SlideLabels

FOLDS = 10


class Judgement(NamedTuple):
    """One copy's figures, without its vectors. The `same_*` compare it with its original."""

    raw: int
    written: int
    psnr: float
    right: bool
    same_label: bool
    shift: float
    same_match: bool
    same_vote: bool
    withheld: bool


class Judge:
    """Learns from the `originals`, by position in the archive, with a classifier for each fold."""

    def __init__(
        self,
        snapshot: Snapshot,
        labels: SlideLabels,
        originals: dict[int, Copy],
        progress: Progress,
    ) -> None:
        from napari_splice.evaluation.survival.classifier import Classifier

        self._searcher = snapshot.leave_out(labels)
        slides, bags = list(originals), list(map(_bag, originals.values()))
        names, truth = np.unique([labels.values[s] or "" for s in slides], return_inverse=True)
        self._truth = dict(zip(slides, truth.tolist(), strict=True))
        self._classifiers: dict[int, Classifier] = {}
        for done, held in enumerate(folds(truth, labels.groups[slides])):
            seen = np.delete(np.arange(len(slides)), held)
            pulse = partial(progress, "Training the classifiers", done, FOLDS)
            classifier = Classifier([bags[i] for i in seen], truth[seen], len(names), pulse)
            self._classifiers |= {slides[i]: classifier for i in held}

    def judge(self, slide: int, copies: list[Copy]) -> list[Judgement]:
        """The first of the `copies` is the original."""
        chances = self._classifiers[slide].probabilities(list(map(_bag, copies)))
        labels = chances.argmax(1).tolist()
        shifts = np.abs(chances - chances[0])[:, labels[0]].tolist()
        matches, votes = zip(*(self._search(slide, copy) for copy in copies), strict=True)
        return [
            Judgement(
                copy.raw,
                copy.written,
                copy.psnr,
                label == self._truth[slide],
                label == labels[0],
                shift,
                match == matches[0],
                vote == votes[0],
                vote is None and votes[0] is not None,
            )
            for copy, label, shift, match, vote in zip(
                copies, labels, shifts, matches, votes, strict=True
            )
        ]

    def _search(self, slide: int, copy: Copy) -> tuple[str | None, str | None]:
        """The nearest case's label, and the vote."""
        found = self._searcher.search_without_patient(slide, copy.signature)
        return found.nearest_value, found.vote


def _bag(copy: Copy) -> NDArray[np.floating]:
    return np.concatenate(copy.signature.tiles)


def folds(truth: NDArray[np.intp], patients: NDArray[np.intp]) -> list[NDArray[np.intp]]:
    """The slides of each fold: a patient's are in one, and each label is spread over all."""
    from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

    kind = StratifiedGroupKFold if np.bincount(truth).max() >= FOLDS else GroupKFold
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # That a rare label misses some folds.
        splits = kind(FOLDS, shuffle=True, random_state=0).split(truth, truth, patients)
        return [held for _, held in splits if len(held)]
