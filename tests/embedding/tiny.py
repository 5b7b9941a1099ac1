"""A real encoder that costs nothing: a two-block ViT with seeded weights, in a model folder."""

import json

import numpy as np
from safetensors.numpy import save_file

WIDTH = 192


def vit_weights(width, patch, depth, seed=0):
    rng = np.random.default_rng(seed)

    def normal(deviation, *shape):
        return rng.standard_normal(shape, np.float32) * np.float32(deviation)

    weights = {
        "cls_token": normal(0.02, 1, 1, width),
        "pos_embed": normal(0.02, 1, 1 + (224 // patch) ** 2, width),
    }
    # Each filter sees colour as well as detail, as trained ones do.
    stem = normal(0.5 / patch**2, width, 3, 1, 1) + normal(0.5 / patch, width, 3, patch, patch)
    layers = {"patch_embed.proj": stem, "norm": 1 + normal(0.1, width)}
    for block in range(depth):
        for name in ("norm1", "norm2"):
            layers[f"blocks.{block}.{name}"] = 1 + normal(0.1, width)
        shapes = {"attn.qkv": (3, 1), "attn.proj": (1, 1), "mlp.fc1": (4, 1), "mlp.fc2": (1, 4)}
        for name, (rows, columns) in shapes.items():
            deviation = 0.5 / (columns * width) ** 0.5
            layers[f"blocks.{block}.{name}"] = normal(deviation, rows * width, columns * width)
    for name, weight in layers.items():
        weights |= {f"{name}.weight": weight, f"{name}.bias": normal(0.02, len(weight))}
    return weights


def tiny_encoder(folder, seed=0):
    """Write the model under `folder`, and return the name that `make_recipe` takes."""
    model = folder / f"tiny-vit-{seed}"
    if not model.exists():
        model.mkdir(parents=True)
        config = {
            "architecture": "vit_tiny_patch16_224",
            "model_args": {"depth": 2, "patch_size": 32},
        }
        (model / "config.json").write_text(json.dumps(config))
        save_file(vit_weights(WIDTH, 32, 2, seed), model / "model.safetensors")
    return str(model)
