"""Which ratios the validations of a model support."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from napari_splice.evaluation.survival.copies import VAE
from napari_splice.evaluation.survival.validation import Validation
from napari_splice.files import cache_folder, writing
from napari_splice.vae import model_header

LEAST_SAME = 0.95
"""A ratio is supported if this share of slides keeps its label, there and at all lower ratios."""
SHIPPED_STUDIES = Path(__file__).with_name("studies")
_VERSION = 1
_WEAKEST_SHOWN = 4


class Study(NamedTuple):
    name: str
    same: dict[float, float]
    """The share of slides that keep their label, by rising ratio."""

    @property
    def highest(self) -> float:
        """The highest ratio that passed with all below it, or 0."""
        return max(takewhile(lambda ratio: self.same[ratio] >= LEAST_SAME, self.same), default=0)


class Support(NamedTuple):
    studies: list[Study]

    @property
    def highest(self) -> float:
        """The highest ratio that no study speaks against, or 0."""
        limits = [study.highest for study in self.studies if study.highest < max(study.same)]
        return min(limits, default=max((study.highest for study in self.studies), default=0))

    @property
    def summary(self) -> str:
        if not self.studies:
            return "No study has tested whether diagnoses survive this model."
        lines = [
            f"{study.name}: " + (f"up to {study.highest:g}:1" if study.highest else "at no ratio")
            for study in sorted(self.studies, key=lambda study: study.highest)[:_WEAKEST_SHOWN]
        ]
        return "\n".join([f"In tests, {LEAST_SAME:.0%} of automatic diagnoses survived:", *lines])

    @property
    def details(self) -> str:
        lines = (
            f"{name}: " + ", ".join(f"{share:.0%} at {ratio:g}:1" for ratio, share in same.items())
            for name, same in self.studies
        )
        return "\n".join(["Slides that kept their label:", *lines])


def remember(validation: Validation, name: str, folder: Path | None = None) -> None:
    """Keep an informative result for `supported_ratios`.

    Of an earlier one of that name and model, the ratios that were not tested again stay.
    """
    if not validation.informative or validation.blind_encoder:
        return
    folder = folder or cache_folder("studies")
    same = next((old.same for old in _studies(validation.model, folder) if old.name == name), {})
    same |= {t.treatment.ratio: t.same_label for t in validation.trials if t.treatment.codec == VAE}
    shares = sorted(same.items())
    record = {"version": _VERSION, "model": validation.model, "name": name, "same": shares}
    key = hashlib.sha256(ascii((validation.model, name)).encode()).hexdigest()[:16]
    with writing(folder / f"{key}.json", overwrite=True) as partial:
        partial.write_text(json.dumps(record) + "\n")


def supported_ratios(model: str | Path | None = None) -> Support:
    """What the shipped studies, and the user's own, found of a model."""
    studies = _studies(model_header(model).digest, SHIPPED_STUDIES, cache_folder("studies"))
    return Support(sorted(studies, key=lambda study: study.name))


def _studies(digest: str, *folders: Path) -> Iterator[Study]:
    for folder in folders:
        for file in folder.glob("[!.]*.json"):
            with suppress(OSError, ValueError, LookupError, TypeError):
                record = json.loads(file.read_bytes())
                if (record["version"], record["model"]) == (_VERSION, digest) and record["same"]:
                    same = {float(ratio): float(share) for ratio, share in record["same"]}
                    yield Study(str(record["name"]), same)
