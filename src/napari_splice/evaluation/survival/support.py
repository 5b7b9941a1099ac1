"""What the validations of a model say of a quality."""

import hashlib
import json
import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from napari_splice.evaluation.survival.copies import VAE
from napari_splice.evaluation.survival.validation import Validation
from napari_splice.files import cache_folder, writing
from napari_splice.vae import model_header

LEAST_SAME = 0.95
"""A quality is supported if this share of slides keeps its label in every study."""
SHIPPED_STUDIES = Path(__file__).with_name("studies")
DEFAULT = 0
"""Among a study's ratios, the default quality."""
_VERSION = 1


class Study(NamedTuple):
    name: str
    same: dict[float, float]
    """The share of slides that keep their label, by rising ratio."""

    def evidence(self, ratio: float | None) -> tuple[float, float] | None:
        """The least share up to the next ratio that was tested, and where it was found.

        A failure holds beyond all ratios that were tested. One at the mildest also speaks against
        a default that was not tested.
        """
        if ratio is None:
            share = self.same[mildest := min(self.same)]
            return (share, mildest) if mildest == DEFAULT or share < LEAST_SAME else None
        tested = [one for one in self.same if one != DEFAULT]
        last = min((one for one in tested if one >= ratio), default=math.inf)
        least = min(((self.same[one], one) for one in tested if one <= last), default=(1, 0))
        return None if last == math.inf and least[0] >= LEAST_SAME else least


class Verdict(NamedTuple):
    """`supported` is None where nothing is known."""

    supported: bool | None
    sentence: str


class Support(NamedTuple):
    studies: list[Study]

    def verdict(self, ratio: float | None) -> Verdict:
        """On a ratio, or on the default quality."""
        found = [evidence for study in self.studies if (evidence := study.evidence(ratio))]
        if not found:
            return Verdict(None, "No test has shown whether diagnoses survive this quality.")
        least, tested = min(found)
        if least == 1:
            return Verdict(True, "In tests, this quality changed no automatic diagnosis.")
        count = max(1, round(100 * (1 - least)))
        quality = "this quality" if tested == (ratio or DEFAULT) else f"{tested:g}:1"
        sentence = f"In the hardest test, {quality} changed {count} in 100 automatic diagnoses."
        return Verdict(least >= LEAST_SAME, sentence)

    @property
    def details(self) -> str:
        def at(ratio: float) -> str:
            return "by default" if ratio == DEFAULT else f"at {ratio:g}:1"

        lines = (
            f"{name}: " + ", ".join(f"{share:.0%} {at(ratio)}" for ratio, share in same.items())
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
    ours = (trial for trial in validation.trials if trial.treatment.codec == VAE)
    same |= {trial.treatment.ratio or DEFAULT: trial.same_label for trial in ours}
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
