"""Everything that decides a vector, as a plain record."""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, get_args

from napari_splice.errors import ModelError, refuse_newer
from napari_splice.patching import CollageSettings

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
_FORMAT = 2

Colour = Literal["normalised", "as scanned"]


@dataclass(frozen=True)
class Architecture:
    """All but the weights of what turns pixels into a vector."""

    library: Literal["cnn", "timm", "transformers", "vae"]
    architecture: str
    readout: Literal["pooled", "class", "class+mean", "field", "field before ReLU"] = "class"
    """The model's own pooling, tokens of its last layer, or its map of the whole field."""
    side: int = 224
    """Pixels that a tile is resized to. A field is never resized."""
    mean: tuple[float, ...] = IMAGENET_MEAN
    std: tuple[float, ...] = IMAGENET_STD
    arguments: str = "{}"
    """The architecture's settings, as JSON."""
    texture_block: int | None = None
    """The block, from 0, whose class token joins the vector but not the barcode."""


@dataclass(frozen=True)
class Recipe:
    """Vectors and barcodes can be compared only if they come from equal recipes."""

    encoder: str
    weights: str
    """SHA-256 of the weights' file."""
    network: Architecture
    collage: CollageSettings
    mpp: float = 0.5
    """The resolution at which tissue is read."""
    colour: Colour = "as scanned"
    lower_powers: tuple[int, ...] = ()
    """Each tile is also seen within tiles that are this many times as wide."""
    repository: str = field(default="", compare=False)
    """Where on the hub the weights can be had again, at `revision`."""
    revision: str = field(default="", compare=False)
    format: int = field(default=_FORMAT, compare=False)

    @property
    def outdated(self) -> bool:
        """Whether an earlier release made it, whose matches follow the stain and the scanner."""
        return self.format < _FORMAT

    def renewed(self) -> "Recipe":
        """An outdated recipe's encoder with today's collage and colour."""
        if not self.outdated:
            return self
        return replace(self, collage=CollageSettings(), colour="normalised", format=_FORMAT)

    def to_json(self) -> str:
        return json.dumps(asdict(self), sort_keys=True)

    @classmethod
    def from_json(cls, text: str) -> "Recipe":
        try:
            stored = json.loads(text)
            refuse_newer(stored["format"], _FORMAT, "The recipe of these barcodes", ModelError)
            network: dict[str, Any] = {
                key: tuple(value) if isinstance(value, list) else value
                for key, value in stored.pop("network").items()
            }
            # Format 1 knew only the paper's order.
            collage = CollageSettings(**{"order": "rows"} | stored.pop("collage"))
            stored["lower_powers"] = tuple(map(int, stored.get("lower_powers", ())))
            recipe = cls(network=Architecture(**network), collage=collage, **stored)
            bytes.fromhex(recipe.weights)  # It names files.
            get_args(Colour).index(recipe.colour)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ModelError("The record of how these barcodes were made is damaged.") from error
        return recipe
