"""The VAE paper's studies: normalisation, latent size, batch size, entropy, colour and photographs.
Then what each departure from its recipe is worth.

    python benchmarks/studies.py FIELDS

FIELDS is what `fields_40x.py` wrote. The defaults take a few minutes of one core. The paper's size,
for a GPU, is --channels 64 --patches 30000 --epochs 50 --photographs CIFAR-10's folder.
"""

import argparse
from pathlib import Path

import numpy as np
import skimage
import sklearn
import torch
from measure import print_table
from paper_vae import PCA
from PIL import Image
from skimage.measure import shannon_entropy

from napari_splice.neural import best_device
from napari_splice.neural.torch_layers import to_pixels
from napari_splice.slide import find_slides
from napari_splice.training import TrainingSettings
from napari_splice.training.paper_task import PaperTask
from napari_splice.training.sampling import Samples, sample_slides
from napari_splice.vae import psnr
from napari_splice.vae.networks import TrainablePaperVAE
from napari_splice.vae.networks.paper import KL_WEIGHT, PUBLISHED_KL_WEIGHT
from napari_splice.vae.paper import STRIDE

SIDE = 32  # As in the paper's comparison with CIFAR-10.
BUNDLED = [
    *(
        Path(skimage.__file__).parent / "data" / name
        for name in ("astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg")
    ),
    Path(skimage.__file__).parent / "data" / "motorcycle_left.png",
    *(Path(sklearn.__file__).parent / "datasets" / "images").glob("*.jpg"),
]


def tissue(fields, count):
    sampling = PaperTask.sampling._replace(side=SIDE, total=count * 5 // 4)
    return sample_slides([fields / "training"], sampling, 0)[:2]


def photographs(files, count):
    """Squares of up to a quarter of a picture's height, shrunk. Its right fifth validates.

    Of thumbnails, such as CIFAR-10's, every fifth does.
    """
    random, parts = np.random.default_rng(0), ([], [])
    each = -(-count * 5 // 4 // len(files))
    for number, file in enumerate(random.permutation(files)[: count * 5 // 4]):
        with Image.open(file) as opened:
            image = opened.convert("RGB")
        if min(image.size) < 8 * SIDE:
            parts[number % 5 == 0].append(np.asarray(image.resize((SIDE, SIDE))))
            continue
        for drawn in range(each):
            held, fifth = drawn % 5 == 0, image.width // 5
            side = random.integers(SIDE, min(image.height // 4, fifth) + 1)
            x = random.integers(4 * fifth * held, (4 + held) * fifth - side + 1)
            y = random.integers(image.height - side + 1)
            square = image.resize((SIDE, SIDE), box=(x, y, x + side, y + side))
            parts[held].append(np.asarray(square))
    return parts


def grey(parts):
    return [
        [np.asarray(Image.fromarray(p).convert("L").convert("RGB")) for p in part] for part in parts
    ]


def by_entropy(parts, high):
    """One half of each part."""
    ordered = (sorted(part, key=shannon_entropy, reverse=high) for part in parts)
    return [part[: len(part) // 2] for part in ordered]


def study(parts, size, *, latent_size=16, batch_size=128, seed=0, without=()):
    """Every run sees as many patches, without early stopping."""
    torch.manual_seed(seed)
    device = best_device()
    stride = 1 if "network" in without else STRIDE
    network = TrainablePaperVAE(latent_size, 18, size.channels, SIDE, stride).to(device)
    network.published = "Muon" in without
    network.kl_weight = PUBLISHED_KL_WEIGHT if "low KL" in without else KL_WEIGHT
    steps = size.epochs * size.patches // batch_size
    settings = TrainingSettings(steps=steps, batch_size=batch_size, seed=seed)
    task = PaperTask(network, Samples(*parts, ""), settings)
    task.initialise()
    normalised = "normalisation" not in without
    if not normalised:  # Pixels from 0 to 1.
        network.mean[:], network.deviation[:] = 0, 255
    optimiser = task.optimiser()
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = task.learning_rate(step)
        optimiser.zero_grad()
        task.loss((task.draw(step, 0, None)[0].to(device),), step)[0].backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), task.clip)
        optimiser.step()
    network.eval()
    with torch.no_grad():
        batches = task.validation[0].to(device).split(256)
        loss = np.average([network(b).item() for b in batches], weights=list(map(len, batches)))
        kept = np.concatenate([to_pixels(task.illustrate(batch)) for batch in batches])
    held = np.stack(parts[1])
    linear = PCA(parts[0][:5000], latent_size).reconstruct(held, latent_size)
    fidelities = (f"{psnr(np.vstack(held), np.vstack(it)):.2f} dB" for it in (kept, linear))
    entropy = np.mean([shannon_entropy(patch) for patch in held[::10]])
    return f"{entropy:.2f}", f"{loss:.3f}" if normalised else "another scale", *fidelities


def main(size):
    torch.set_flush_denormal(True)
    slides = tissue(size.fields, size.patches)
    files = find_slides([size.photographs]) if size.photographs else BUNDLED
    photos = photographs(files, size.patches)
    print(
        f"{len(slides[0])} patches of tissue, and {len(photos[0])} of {len(files)} photographs.\n"
    )
    runs = {
        "Tissue: latent size 16, batch 128": (slides, {}),
        "the same, another seed": (slides, {"seed": 1}),
        "not normalised": (slides, {"without": ["normalisation"]}),
        **{f"latent size {n}": (slides, {"latent_size": n}) for n in (2, 64)},
        **{f"batch {n}": (slides, {"batch_size": n}) for n in (32, 512)},
        "in grey": (grey(slides), {}),
        "Photographs": (photos, {}),
        "of high entropy": (by_entropy(photos, high=True), {}),
        "of low entropy": (by_entropy(photos, high=False), {}),
        "all, in grey": (grey(photos), {}),
        "Tissue: the paper's KL weight": (slides, {"without": ["low KL"]}),
        "the paper's Adam": (slides, {"without": ["Muon"]}),
        "the network of 0.1.0": (slides, {"without": ["network"]}),
    }
    chosen = [list(runs)[number - 1] for number in size.runs] if size.runs else runs
    print_table(
        ["Run", "Entropy (bits)", "Validation loss", "PSNR", "PCA"],
        ((name, *study(runs[name][0], size, **runs[name][1])) for name in chosen),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fields", type=Path)
    parser.add_argument("--runs", type=int, nargs="+", help="only these rows, counted from 1")
    parser.add_argument("--photographs", type=Path, help="a folder of everyday images")
    parser.add_argument("--channels", type=int, default=8, help="the ResNet's width")
    parser.add_argument("--patches", type=int, default=6000, help="to train on, of each kind")
    parser.add_argument("--epochs", type=int, default=3)
    main(parser.parse_args())
