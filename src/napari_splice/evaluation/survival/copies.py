"""A case's collage as it is, and after each codec at each ratio."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_splice.cache import DiskCache
from napari_splice.compression import DEFAULT_FIDELITY, STANDARD_CODECS
from napari_splice.compression.standard_codecs import decode_standard
from napari_splice.embedding import Patch, Recipe, embed_image, resized
from napari_splice.errors import SlideError
from napari_splice.progress import Progress, silent
from napari_splice.search import Signature
from napari_splice.slide import Slide
from napari_splice.vae import Pixels, load_codec, model_header, psnr
from napari_splice.vae.codec.compact import CompactCodec
from napari_splice.vae.codec.stream import HEADER_BYTES

VAE = "vae"
CACHE = DiskCache("copies-1", 10_000_000_000)


class Treatment(NamedTuple):
    """`codec` is `VAE` or one of `STANDARD_CODECS`; empty for the original."""

    codec: str = ""
    ratio: float | None = 1
    """None is the VAE's default quality."""

    @property
    def setting(self) -> str:
        return "Default" if self.ratio is None else f"{self.ratio:g}:1"

    @property
    def title(self) -> str:
        return (
            STANDARD_CODECS[self.codec].title
            if self.codec in STANDARD_CODECS
            else self.codec.upper() or "Original"
        )


class Copy(NamedTuple):
    signature: Signature
    raw: int
    written: int
    """Bytes, headers aside."""
    psnr: float


class Copier:
    """Copies are kept in the cache folder, so a validation that was stopped goes on."""

    def __init__(self, recipe: Recipe, model: str | Path | None) -> None:
        self._recipe, self._model = recipe, model
        self.digest = model_header(model).digest

    def copies(
        self,
        slide: Slide,
        patches: list[Patch],
        treatments: Sequence[Treatment],
        progress: Progress,
    ) -> list[Copy]:
        if slide.lossy:
            raise SlideError(f"{slide.name} is a compressed copy. Relink its original to validate.")

        @cache
        def originals() -> list[Pixels]:
            images = [slide.read(*patch.box) for patch in patches]
            if any(slide.is_damaged(tile) for patch in patches for tile in patch.tile_boxes):
                raise SlideError(f"{slide.name} has been damaged since it was indexed.")
            return images

        found = []
        for treatment in treatments:
            facts = self._facts(slide, patches, treatment)
            if (copy := _recall(facts)) is None:
                copy = self._make(slide, patches, originals(), treatment, progress)
                _keep(facts, copy)
            found.append(copy)
        return found

    def _make(
        self,
        slide: Slide,
        patches: list[Patch],
        originals: list[Pixels],
        treatment: Treatment,
        progress: Progress,
    ) -> Copy:
        stage = f"{treatment.title}, {treatment.setting}" if treatment.codec else "Original"
        pulse, recipe = partial(progress, stage, 0, 0), self._recipe
        scale = slide.require_analysable() / recipe.mpp
        embedded, sizes, fidelities = [], [], []
        for patch, original in zip(patches, originals, strict=True):
            pixels, size = treat(original, treatment, self._model, lambda *_: pulse())
            image = resized(pixels, *(max(1, round(side * scale)) for side in patch.box[2:]))
            embedded.append(
                embed_image(slide, image, patch.box, patch.tile_boxes, patch.share, recipe, pulse)
            )
            sizes.append(size)
            fidelities.append(psnr(original, pixels))
        raw = sum(original.size for original in originals)
        return Copy(Signature.of(embedded), raw, sum(sizes), float(np.mean(fidelities)))

    def _facts(self, slide: Slide, patches: list[Patch], treatment: Treatment) -> object:
        places = [(patch.box, patch.share, patch.tile_boxes) for patch in patches]
        weights = self.digest if treatment.codec == VAE else ""
        coding = treatment.codec, float(treatment.ratio or -DEFAULT_FIDELITY), weights
        return slide.identity, slide.mpp, places, self._recipe.to_json(), coding


def treat(
    rgb: Pixels, treatment: Treatment, model: str | Path | None, progress: Progress = silent
) -> tuple[Pixels, int]:
    """What is left of an image, and the bytes that it took, headers aside."""
    budget = int(rgb.size / (treatment.ratio or 1))
    if treatment.codec == VAE:
        codec = load_codec(model)
        if treatment.ratio is None and isinstance(codec, CompactCodec):
            data = codec.encode_faithfully(rgb, DEFAULT_FIDELITY, progress)
        else:
            data = codec.encode(rgb, budget + HEADER_BYTES, progress)
        return codec.decode(data, progress), len(data) - HEADER_BYTES
    if standard := STANDARD_CODECS.get(treatment.codec):
        data = standard.encode(rgb, budget, progress, headers=False)
        return decode_standard(data), len(standard.payload(data))
    return rgb, rgb.size


def _recall(facts: object) -> Copy | None:
    if (kept := CACHE.load(facts)) is None:
        return None
    tiles = np.split(kept["tiles"], kept["counts"].cumsum()[:-1])
    signature = Signature(kept["barcodes"], kept["vectors"], kept["shares"], tiles)
    return Copy(signature, int(kept["raw"]), int(kept["written"]), float(kept["psnr"]))


def _keep(facts: object, copy: Copy) -> None:
    barcodes, vectors, shares, tiles, _ = copy.signature
    CACHE.save(
        facts,
        barcodes=barcodes,
        vectors=vectors,
        shares=shares,
        tiles=np.concatenate(tiles),
        counts=[len(part) for part in tiles],
        raw=copy.raw,
        written=copy.written,
        psnr=copy.psnr,
    )
