"""The encoders known by name, and how each is built and read out."""

import json
from dataclasses import dataclass
from typing import Literal

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
_HALF = (0.5, 0.5, 0.5)

Readout = Literal["pooled", "class", "class+mean", "field", "field before ReLU"]


@dataclass(frozen=True)
class Network:
    """All but the weights of what turns pixels into a vector."""

    library: Literal["timm", "transformers", "vae"]
    architecture: str
    readout: Readout = "class"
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
class EncoderSpec:
    """An encoder as a user chooses it. `features` counts those behind a barcode."""

    name: str
    title: str
    licence: str
    megabytes: int
    features: int
    network: Network
    repository: str = ""
    gated: bool = False
    digest: str = ""
    """SHA-256 of the published weights, if known: a local copy then stands in for the hub."""

    @property
    def needs_file(self) -> bool:
        """Whether the user must bring the weights, as `NAME=FILE`."""
        return not self.repository and self.network.library != "vae"

    @property
    def access(self) -> str:
        """How its weights are had, in words."""
        if self.repository:
            return "gated: needs an approved account" if self.gated else "open download"
        return f"your own file: {self.name}=FILE" if self.needs_file else "built in"


def _giant(**arguments: object) -> str:
    shared = {"img_size": 224, "init_values": 1e-5, "mlp_layer": "swiglu", "act_layer": "silu"}
    return json.dumps(shared | arguments)


_SPECS = (
    EncoderSpec(
        "dino-s16",
        "DINO ViT-S/16, trained on photographs",
        "Apache-2.0",
        87,
        384,
        Network("timm", "vit_small_patch16_224", texture_block=3),
        "timm/vit_small_patch16_224.dino",
        digest="8d4795b8e4e327c6d841e15a2e3e6d88c45346256a43f8cdae8c26d92c806f7a",
    ),
    EncoderSpec(
        "densenet121",
        "DenseNet-121, trained on photographs",
        "BSD-3-Clause",
        32,
        1024,
        Network("timm", "densenet121", "field"),
        "timm/densenet121.tv_in1k",
        digest="c894c6d9caa317a8ca1942986dee7a16a86c77734a4d691d2abe05389cfef358",
    ),
    EncoderSpec(
        "kimianet",
        "KimiaNet, trained on slides; the SPLICE paper's",
        "non-commercial",
        28,
        1024,
        Network("timm", "densenet121", "field before ReLU"),
    ),
    EncoderSpec(
        "kaiko-s16",
        "Kaiko ViT-S/16, trained on slides",
        "non-commercial",
        87,
        384,
        Network("timm", "vit_small_patch16_224", mean=_HALF, std=_HALF),
        "1aurent/vit_small_patch16_224.kaiko_ai_towards_large_pathology_fms",
    ),
    EncoderSpec(
        "phikon",
        "Phikon ViT-B/16, trained on slides",
        "non-commercial",
        346,
        768,
        Network("transformers", "vit"),
        "owkin/phikon",
    ),
    EncoderSpec(
        "midnight",
        "Midnight ViT-g/14, trained on slides",
        "MIT",
        4546,
        3072,
        Network("transformers", "dinov2", "class+mean", mean=_HALF, std=_HALF),
        "kaiko-ai/midnight",
    ),
    EncoderSpec(
        "uni2-h",
        "UNI2 ViT-H/14, trained on slides",
        "non-commercial",
        2726,
        1536,
        Network(
            "timm",
            "vit_giant_patch14_224",
            arguments=_giant(
                embed_dim=1536,
                depth=24,
                num_heads=24,
                mlp_ratio=5.33334,
                reg_tokens=8,
                no_embed_class=True,
            ),
        ),
        "MahmoodLab/UNI2-h",
        gated=True,
    ),
    EncoderSpec(
        "virchow2",
        "Virchow2 ViT-H/14, trained on slides",
        "non-commercial",
        2525,
        2560,
        Network(
            "timm",
            "vit_huge_patch14_224",
            "class+mean",
            arguments=_giant(mlp_ratio=5.3375, reg_tokens=4),
        ),
        "paige-ai/Virchow2",
        gated=True,
    ),
    EncoderSpec(
        "vae",
        "The shipped VAE's pooled latents; no download",
        "BSD-3-Clause",
        2,
        384,
        Network("vae", "compact", "pooled", side=256, mean=(0, 0, 0), std=(1, 1, 1)),
    ),
)

ENCODERS = {spec.name: spec for spec in _SPECS}
DEFAULT_ENCODER = "dino-s16"
