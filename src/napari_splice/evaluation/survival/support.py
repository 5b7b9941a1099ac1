"""Which ratios the validations of a model support."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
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


class Study(NamedTuple):
    name: str
    same: dict[float, float]
    """The share of slides that keep their label, by rising ratio."""


class Support(NamedTuple):
    studies: list[Study]

    @property
    def highest(self) -> float | None:
        """The highest ratio tested that lies below every failure."""
        results = [result for study in self.studies for result in study.same.items()]
        failures = [ratio for ratio, same in results if same < LEAST_SAME]
        lowest = min(failures, default=float("inf"))
        return max((ratio for ratio, _ in results if ratio < lowest), default=None)

    def supports(self, ratio: float) -> bool:
        return self.highest is not None and ratio <= self.highest

    @property
    def summary(self) -> str:
        if not self.studies:
            return "No study has tested whether diagnoses survive this model."
        reach = f"up to {self.highest:g}:1" if self.highest else "at no ratio"
        return f"In tests, {LEAST_SAME:.0%} of automatic diagnoses stayed the same {reach}."

    @property
    def details(self) -> str:
        return "\n".join(
            f"{name}: " + ", ".join(f"{share:.0%} at {ratio:g}:1" for ratio, share in same.items())
            for name, same in self.studies
        )


def remember(validation: Validation, name: str, folder: Path | None = None) -> None:
    """Keep an informative result for `supported_ratios`.

    Of an earlier one of that name and model, the ratios that were not tested again stay.
    """
    if not validation.informative:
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
                if (record["version"], record["model"]) == (_VERSION, digest):
                    same = {float(ratio): float(share) for ratio, share in record["same"]}
                    yield Study(str(record["name"]), same)
