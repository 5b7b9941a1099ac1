"""The encoders known by name, and how each is built and read out."""

import json
from dataclasses import dataclass
from pathlib import Path

from napari_splice.embedding.recipe import Architecture
from napari_splice.vae import SHIPPED_WEIGHTS

_HALF = (0.5, 0.5, 0.5)
TISSUE_CNN = Architecture("cnn", "tissue", "pooled", 128, (0.7, 0.7, 0.7), (0.25, 0.25, 0.25))


@dataclass(frozen=True)
class EncoderSpec:
    """An encoder as a user chooses it. `features` counts those behind a barcode."""

    name: str
    title: str
    licence: str
    megabytes: int
    features: int
    network: Architecture
    repository: str = ""
    gated: bool = False
    digest: str = ""
    """SHA-256 of the published weights, if known: a local copy then stands in for the hub."""
    file: Path | None = None
    """The weights, if they ship with the product."""

    @property
    def needs_file(self) -> bool:
        """Whether the user must bring the weights, as `NAME=FILE`."""
        return not self.repository and self.file is None

    @property
    def access(self) -> str:
        """How its weights are had, in words."""
        if self.repository:
            return "gated: needs an approved account" if self.gated else "open download"
        return f"your own file: {self.name}=FILE" if self.needs_file else "built in"


def _giant(**arguments: object) -> str:
    shared = {"img_size": 224, "init_values": 1e-5, "mlp_layer": "swiglu", "act_layer": "silu"}
    return json.dumps(shared | arguments)


_DINOV2_GIANT = json.dumps(
    {
        "hidden_size": 1536,
        "image_size": 518,
        "num_attention_heads": 24,
        "num_hidden_layers": 40,
        "use_swiglu_ffn": True,
    }
)
DEFAULT_ENCODER = "tissue-cnn"
_SPECS = (
    EncoderSpec(
        DEFAULT_ENCODER,
        "napari-splice's own, trained on slides",
        "BSD-3-Clause",
        3,
        256,
        TISSUE_CNN,
        file=Path(__file__).with_name("tissue-cnn.safetensors"),
    ),
    EncoderSpec(
        "dino-s16",
        "DINO ViT-S/16, trained on photographs",
        "Apache-2.0",
        87,
        384,
        Architecture("timm", "vit_small_patch16_224", texture_block=3),
        "timm/vit_small_patch16_224.dino",
        digest="8d4795b8e4e327c6d841e15a2e3e6d88c45346256a43f8cdae8c26d92c806f7a",
    ),
    EncoderSpec(
        "densenet121",
        "DenseNet-121, trained on photographs",
        "BSD-3-Clause",
        32,
        1024,
        Architecture("timm", "densenet121", "field"),
        "timm/densenet121.tv_in1k",
        digest="c894c6d9caa317a8ca1942986dee7a16a86c77734a4d691d2abe05389cfef358",
    ),
    EncoderSpec(
        "kimianet",
        "KimiaNet, trained on slides; the SPLICE paper's",
        "non-commercial",
        28,
        1024,
        Architecture("timm", "densenet121", "field before ReLU"),
    ),
    EncoderSpec(
        "kaiko-s16",
        "Kaiko ViT-S/16, trained on slides",
        "non-commercial",
        87,
        384,
        Architecture("timm", "vit_small_patch16_224", mean=_HALF, std=_HALF),
        "1aurent/vit_small_patch16_224.kaiko_ai_towards_large_pathology_fms",
    ),
    EncoderSpec(
        "phikon",
        "Phikon ViT-B/16, trained on slides",
        "non-commercial",
        346,
        768,
        Architecture("transformers", "vit"),
        "owkin/phikon",
    ),
    EncoderSpec(
        "midnight",
        "Midnight ViT-g/14, trained on slides",
        "MIT",
        4546,
        3072,
        Architecture("transformers", "dinov2", "class+mean", 224, _HALF, _HALF, _DINOV2_GIANT),
        "kaiko-ai/midnight",
    ),
    EncoderSpec(
        "uni2-h",
        "UNI2 ViT-H/14, trained on slides",
        "non-commercial",
        2726,
        1536,
        Architecture(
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
        Architecture(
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
        Architecture("vae", "compact", "pooled", side=256, mean=(0, 0, 0), std=(1, 1, 1)),
        file=SHIPPED_WEIGHTS,
    ),
)

ENCODERS = {spec.name: spec for spec in _SPECS}
