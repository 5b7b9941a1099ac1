"""Time a tile of the shipped encoder, and of DINO in int8 and in timm; how true int8 stays."""

import numpy as np
import timm
import torch
from measure import DATA, median_seconds, print_table
from PIL import Image

from napari_splice.embedding import load_encoder, make_recipe, minmax_barcodes
from napari_splice.embedding.encoders.base import normalised, resized
from napari_splice.embedding.encoders.weights import locate
from napari_splice.threads import thread_count

FIELD = 16


def main():
    files = (
        sorted([*DATA.glob("lung/*.jpeg")])[::24][:FIELD]
        + sorted(DATA.glob("breakhis/*.jpg"))[::18]
    )
    tiles = [np.asarray(Image.open(file).convert("RGB"))[:256, :256] for file in files]
    recipe = make_recipe("dino-s16")
    encoder = load_encoder(recipe)
    torch.set_num_threads(thread_count())
    model = timm.create_model(
        "vit_small_patch16_224", num_classes=0, checkpoint_path=locate(recipe)
    )
    model.eval()

    @torch.inference_mode()
    def peer(images):
        batch = np.stack([normalised(resized(image, 224, 224), recipe.network) for image in images])
        return model(torch.from_numpy(batch)).numpy()

    exact, quick = peer(tiles), encoder.encode_tiles(tiles)[:, :384]
    cosines = torch.cosine_similarity(torch.tensor(exact), torch.tensor(quick))
    flipped = np.bitwise_count(minmax_barcodes(exact) ^ minmax_barcodes(quick)).sum(axis=1) / 383
    field = tiles[-FIELD:]
    shipped = load_encoder(make_recipe())
    # It reads a slide at half the resolution.
    halved = [resized(tile, shipped.network.side, shipped.network.side) for tile in field]
    seconds = median_seconds(
        {
            "DINO in timm, float32, a field at once": lambda: peer(field),
            "DINO in timm, float32, tile by tile": lambda: [peer([tile]) for tile in field],
            f"`dino-s16`, {encoder.runs_as}": lambda: encoder.encode_tiles(field),
            f"`tissue-cnn`, {shipped.runs_as}": lambda: shipped.encode_tiles(halved),
        }
    )
    best_peer = min(list(seconds.values())[:2])
    print_table(
        [f"Encoder, {thread_count()} threads", "ms a tile", "Speed"],
        [(name, f"{1000 * s / FIELD:.2f}", f"{best_peer / s:.2f}×") for name, s in seconds.items()],
    )
    print_table(
        [f"Against float32, {len(tiles)} real tiles", "Mean", "Worst"],
        [
            ("Cosine", f"{cosines.mean():.4f}", f"{cosines.min():.4f}"),
            ("Barcode bits the same", f"{1 - flipped.mean():.1%}", f"{1 - flipped.max():.1%}"),
        ],
    )


if __name__ == "__main__":
    main()
