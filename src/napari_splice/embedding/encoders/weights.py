"""Files of weights: known by their digest, and found again by it."""

import hashlib
from pathlib import Path

from napari_splice.embedding.encoders import hub
from napari_splice.embedding.encoders.catalogue import ENCODERS
from napari_splice.embedding.recipe import Recipe
from napari_splice.errors import ModelError
from napari_splice.files import cache_folder, data_folder, writing
from napari_splice.progress import Progress, silent

WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")


def digest_of(file: Path, progress: Progress = silent) -> str:
    digest = hashlib.sha256()
    try:
        size = file.stat().st_size
        with file.open("rb") as stream:
            while piece := stream.read(1 << 23):
                digest.update(piece)
                progress("Checking the encoder", stream.tell(), size)
    except OSError as error:
        raise ModelError(f"Cannot read the weights {file}: {error.strerror}.") from error
    return digest.hexdigest()


def remember(digest: str, file: Path) -> None:
    """Note where on this computer these weights lie. A recipe holds no path."""
    with writing(data_folder("weights") / f"{digest}.path", overwrite=True) as note:
        note.write_text(str(file), encoding="utf-8")


def recall(digest: str, progress: Progress) -> Path | None:
    """A file on this computer, outside the hub's cache, that still has this digest."""
    note = data_folder("weights") / f"{digest}.path"
    noted = [Path(note.read_text(encoding="utf-8"))] if note.is_file() else []
    for file in [*noted, _installed(digest)]:
        if file.is_file() and digest_of(file, progress) == digest:
            return file
    return None


def _copy_here(recipe: Recipe, progress: Progress) -> Path | None:
    shipped = ENCODERS[recipe.encoder].file if recipe.encoder in ENCODERS else None
    if shipped and digest_of(shipped, progress) == recipe.weights:
        return shipped
    return recall(recipe.weights, progress)


def locate(recipe: Recipe, progress: Progress = silent) -> Path:
    """The file that holds exactly the recipe's weights."""
    if file := _copy_here(recipe, progress):
        return file
    advice = f"Name a copy once as the encoder {recipe.encoder}=FILE"
    if recipe.repository:
        file = hub.fetch(recipe.repository, WEIGHT_FILES, progress, recipe.revision or None)
        if file and digest_of(file, progress) == recipe.weights:
            return file
        if file:
            advice = f"Delete {file} if it is damaged. {advice}"
    raise ModelError(
        f"These barcodes need the very weights of {recipe.encoder} that made them, which have "
        f"moved or changed. {advice}, or re-embed the archive."
    )


def portable_weights(recipe: Recipe) -> bytes | None:
    """Weights that an archive must keep, because a later napari-splice may ship others."""
    return locate(recipe).read_bytes() if recipe.network.library in ("cnn", "vae") else None


def are_sound(recipe: Recipe, weights: bytes) -> bool:
    return hashlib.sha256(weights).hexdigest() == recipe.weights


def install_weights(recipe: Recipe, weights: bytes) -> None:
    """Put an archive's own weights where `load_encoder` finds them."""
    if not are_sound(recipe, weights):
        if _copy_here(recipe, silent):
            return
        raise ModelError("The encoder stored in the archive is damaged. Re-embed the archive.")
    file = _installed(recipe.weights)
    if not file.is_file() or digest_of(file) != recipe.weights:
        with writing(file, overwrite=True) as partial:
            partial.write_bytes(weights)


def _installed(digest: str) -> Path:
    return cache_folder("encoders") / f"{digest}.safetensors"
