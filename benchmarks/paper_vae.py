"""The paper's VAE beside PCA of the same latent size, on 40× patches of patients that neither saw.

    python benchmarks/fields_40x.py CLONES FIELDS
    napari-splice train FIELDS/training --out paper-64 --architecture resnet18 --channels 8 \\
        --batch-size 64 --steps 2000
    python benchmarks/paper_vae.py FIELDS paper-64

PCA is fitted on the patches that `train` takes by default. A linear VAE's best is known in closed
form: the KL term shrinks each component by weight / (2 × latents × its share of the variance).
"""

import sys
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from measure import print_table

from napari_splice.slide import find_slides, open_slide
from napari_splice.training.paper_task import PaperTask
from napari_splice.training.sampling import sample_patches, sample_slides
from napari_splice.vae import load_codec, psnr
from napari_splice.vae.codec.stream import HEADER_BYTES
from napari_splice.vae.networks.paper import PUBLISHED_KL_WEIGHT

EACH = 300


class PCA:
    def __init__(self, patches, most):
        rows = torch.from_numpy(np.stack(patches)).flatten(1).float()
        self._mean = rows.mean(0)
        rows -= self._mean
        torch.manual_seed(0)
        _, strengths, self._axes = torch.svd_lowrank(rows, most + 32, niter=4)
        self._shares = (strengths / torch.linalg.vector_norm(rows, dim=1).norm()) ** 2

    def reconstruct(self, patches, size, kl_weight=0):
        axes = self._axes[:, :size]
        kept = (1 - kl_weight / (2 * size * self._shares[:size])).clamp(min=0)
        rows = (torch.from_numpy(patches).flatten(1) - self._mean) @ axes * kept @ axes.T
        return (rows + self._mean).round().clamp(0, 255).byte().numpy().reshape(patches.shape)


def held_out(path):
    with open_slide(path) as slide:
        side, white, *_ = PaperTask.sampling
        return np.stack(
            list(islice(sample_patches(slide, side, white, np.random.default_rng(0)), EACH))
        )


def main(fields, *models):
    pca = PCA(sample_slides([Path(fields, "training")], PaperTask.sampling, 0).training, 64)
    patients = [held_out(path) for path in find_slides([Path(fields, "figures")])]
    rows = []
    for model in models:
        codec, scores = load_codec(model), []
        for patches in patients:
            image = np.vstack(patches)
            data = codec.encode(image)
            size = (len(data) - HEADER_BYTES) // 4 // len(patches)
            linear = (pca.reconstruct(patches, size, kl) for kl in (0, PUBLISHED_KL_WEIGHT))
            scores.append([psnr(image, it) for it in (codec.decode(data), *map(np.vstack, linear))])
        wins = sum(ours > theirs for ours, theirs, _ in scores)
        means = (f"{mean:.2f} dB" for mean in np.mean(scores, 0))
        rows.append((model, size, *means, f"{wins} of {len(scores)}"))
    columns = ["VAE", "PCA", "PCA under the paper's KL term", "Patients where the VAE wins"]
    print_table(["Model", "Latent size", *columns], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
