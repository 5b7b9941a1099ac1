"""Everything that decides a vector."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from napari_splice.embedding.catalogue import DEFAULT_ENCODER, Network
from napari_splice.embedding.loading import load_encoder
from napari_splice.embedding.naming import encoder_name, resolve
from napari_splice.embedding.weights import digest_of, remember
from napari_splice.errors import ModelError
from napari_splice.patching import CollageSettings
from napari_splice.progress import Progress, silent

_FORMAT = 1


@dataclass(frozen=True)
class Recipe:
    """Vectors and barcodes can be compared only if they come from equal recipes."""

    encoder: str
    weights: str
    """SHA-256 of the weights' file."""
    network: Network
    collage: CollageSettings
    mpp: float = 0.5
    colour: str = "as scanned"
    repository: str = field(default="", compare=False)
    """Where on the hub the weights can be had again, at `revision`."""
    revision: str = field(default="", compare=False)

    def uses(self, encoder: str) -> bool:
        """Whether a name as `make_recipe` takes it means this recipe's encoder."""
        name, file = encoder_name(encoder)
        return name == self.encoder and (file is None or digest_of(file) == self.weights)

    def to_json(self) -> str:
        return json.dumps({"format": _FORMAT} | asdict(self), sort_keys=True)

    @classmethod
    def from_json(cls, text: str) -> "Recipe":
        try:
            stored = json.loads(text)
            if stored.pop("format") > _FORMAT:
                raise ModelError("These barcodes come from a newer napari-splice. Update it.")
            network: dict[str, Any] = {
                key: tuple(value) if isinstance(value, list) else value
                for key, value in stored.pop("network").items()
            }
            collage = CollageSettings(**{"order": "rows"} | stored.pop("collage"))
            recipe = cls(network=Network(**network), collage=collage, **stored)
            bytes.fromhex(recipe.weights)  # It names files.
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ModelError("The record of how these barcodes were made is damaged.") from error
        return recipe


def make_recipe(
    encoder: str = DEFAULT_ENCODER,
    collage: CollageSettings | None = None,
    progress: Progress = silent,
) -> Recipe:
    """The recipe for an encoder, whose weights are fetched if they are not here yet.

    `encoder` is a key of `ENCODERS`, a timm model, a hub repository, a model's folder, or
    `NAME=FILE` for weights on this computer.
    """
    model = resolve(encoder, progress)
    recipe = Recipe(
        model.name,
        digest_of(model.file, progress),
        model.network,
        collage or CollageSettings(),
        repository=model.repository,
        revision=model.revision,
    )
    if not model.revision:
        remember(recipe.weights, model.file)
    # No archive should be founded on weights that do not load.
    load_encoder(recipe, progress)
    return recipe
