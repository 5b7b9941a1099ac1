"""The shipped VAE against the paper's (speed), and against AVIF and JPEG 2000 (quality).

python benchmarks/compression.py                  # speed
python benchmarks/compression.py --quality        # the peers take minutes, once
python benchmarks/compression.py --quality --atlas ATLAS   # on the atlas's `figures` slides
python benchmarks/compression.py --paper MODEL    # a trained paper's VAE on the same regions
"""

import argparse
import hashlib
import json
from pathlib import Path

import numpy as np
import PIL
from measure import DATA, median_seconds, print_table
from scipy.interpolate import PchipInterpolator

import napari_splice as ns
from napari_splice.compression import RATIOS, STANDARD_CODECS
from napari_splice.compression.standard_codecs import decode_standard, encode_avif, encode_jpeg2000
from napari_splice.files import cache_folder, writing
from napari_splice.training.sampling import sample_patches
from napari_splice.vae import load_codec, psnr, ssim

# The corner of the 1024 px square with the most tissue in each brightfield slide.
REGIONS = {
    "Skin, 20×": ("cmu-1-small-region.svs", 704, 1920),
    "Frozen section": ("tcga-cr-7395-01a-01-ts1.svs", 1024, 960),
    "Prostate": ("prostate-region.jpeg", 1216, 384),
    "Breast": ("CropBreastSlide.tiff", 0, 0),
    "Carcinoma, 40×": ("OS-1-detail.ome.tif", 0, 0),
    "Ki-67, 40×": ("OS-2-ndpi.ome.tif", 0, 0),
}
# Of each, a random square of tissue. The H&E slides are from two scanners.
ATLAS = {
    "H&E, meninges, GT450": "arachnoid-cyst_HE",
    "H&E, duodenum, GT450": "giardia_HE",
    "H&E, liver, Aperio": "BS19_HE",
    "H&E, colon, Aperio": "mucinous-adenocarcinoma-colon_HE",
    "IHC, Helicobacter": "helicobacterpylori_IHC",
    "IHC, trypsin": "metaplasia_trypsin",
    "Giemsa": "helicobacterpylori_giemsa",
    "Warthin-Starry": "helicobacterpylori_warthinstarry",
}
SCORED = (64, 128, 256, 512)


def read_region(name):
    file, x, y = REGIONS[name]
    with ns.open_slide(DATA / "slides" / file) as slide:
        return slide.read(x, y, 1024, 1024)


def atlas_regions(folder):
    for name, file in ATLAS.items():
        with ns.open_slide(folder / "figures" / f"{file}.svs") as slide:
            yield name, next(sample_patches(slide, 640, 0.88, np.random.default_rng(0)))


def speed():
    from napari_splice.vae.networks import TrainablePaperVAE

    rgb = read_region("Skin, 20×")
    budget = rgb.size // 128
    untrained = cache_folder("benchmarks") / "paper.safetensors"  # As quick as a trained one.
    TrainablePaperVAE().save(untrained)
    ours, paper = load_codec(), load_codec(untrained)
    ours.decode(ours.encode(rgb, budget))
    jobs = {
        "Shipped VAE": lambda: ours.decode(ours.encode(rgb, budget)),
        "The paper's VAE, float32": lambda: paper.decode(paper.encode(rgb)),
        "AVIF, speed 6": lambda: decode_standard(STANDARD_CODECS["avif"].encode(rgb, budget)),
        "JPEG 2000": lambda: decode_standard(STANDARD_CODECS["jpeg2000"].encode(rgb, budget)),
    }
    seconds = median_seconds(jobs, rounds=3)
    print_table(
        ["A megapixel to 128:1 and back, search for the ratio included", "Seconds", "Times ours"],
        [(name, f"{s:.2f}", f"{s / seconds['Shipped VAE']:.1f}") for name, s in seconds.items()],
    )


def peer_curves(rgb):
    """For each peer, rows of bytes, PSNR and SSIM. AVIF's container is not counted."""

    def point(data, container=0):
        decoded = decode_standard(data)
        return len(data) - container, psnr(rgb, decoded), ssim(rgb, decoded)

    key = hashlib.sha256(rgb.tobytes()).hexdigest()[:16]
    cached = cache_folder("benchmarks") / f"peers-{PIL.__version__}-{key}.json"
    if not cached.exists():
        ratios = (1024, 512, 256, 128, 64, 32, 24)
        curves = {"JPEG 2000": [point(encode_jpeg2000(rgb, rgb.size // r)) for r in ratios]}
        for subsampling in ("4:4:4", "4:2:0"):
            curve = curves[f"AVIF {subsampling}"] = []
            for quality in (0, 6, 15, 27, 40, 54, 68, 82):
                data = encode_avif(rgb, quality, subsampling, speed=4)
                curve.append(point(data, len(data) - len(STANDARD_CODECS["avif"].payload(data))))
                if curve[-1][0] > rgb.size / 40:
                    break
        with writing(cached) as partial:
            partial.write_text(json.dumps(curves))
    return {name: np.array(rows) for name, rows in json.loads(cached.read_text()).items()}


def interpolate(at, xs, ys):
    """NaN outside the curve: a codec gets no credit where it cannot go."""
    return PchipInterpolator(xs, ys, extrapolate=False)(at)


def quality(regions, model, plot):
    savings, similarities, curves = {}, {}, {}
    for name, rgb in regions:
        peers = peer_curves(rgb)
        results = {ratio: ns.reconstruct(rgb, ratio=ratio, model=model) for ratio in RATIOS}
        curves[name] = {"VAE": np.array([(r.size, r.psnr) for r in results.values()]), **peers}
        sizes, psnrs, ssims = np.array(
            [(results[ratio].size, results[ratio].psnr, results[ratio].ssim) for ratio in SCORED]
        ).T
        logs = [interpolate(psnrs, c[:, 1], np.log(c[:, 0])) for c in peers.values()]
        best = [interpolate(np.log(sizes), np.log(c[:, 0]), c[:, 2]) for c in peers.values()]
        savings[name] = psnrs, sizes / np.exp(np.nanmin(logs, 0)) - 1
        similarities[name] = ssims, np.nanmax(best, 0)
    headings = [f"{ratio}:1" for ratio in SCORED]
    changes = np.array([change for _, change in savings.values()])
    print_table(
        ["Bytes against the best peer (at PSNR)", *headings, "Mean"],
        [
            *(
                (name, *map("{1:+.0%} ({0:.1f} dB)".format, *row), f"{row[1].mean():+.1%}")
                for name, row in savings.items()
            ),
            ("Mean", *map("{:+.1%}".format, changes.mean(0)), f"{changes.mean():+.1%}"),
        ],
    )
    print_table(
        ["SSIM: VAE / best peer at the same bytes", *headings],
        [(name, *map("{:.3f} / {:.3f}".format, *row)) for name, row in similarities.items()],
    )
    if plot:
        draw(curves, plot)


def draw(curves, path):
    from matplotlib.figure import Figure

    figure = Figure((10, 6), layout="constrained")
    for axes, (name, codecs) in zip(figure.subplots(2, 3).flat, curves.items(), strict=True):
        for codec, curve in codecs.items():
            axes.plot(3 * 1024**2 / curve[:, 0], curve[:, 1], ".-", label=codec)
        psnrs = codecs["VAE"][:, 1]
        axes.set(title=name, xscale="log", xlim=(600, 28), ylim=(psnrs[-1] - 1.5, psnrs[0] + 1))
        axes.set_xticks(RATIOS, [f"{ratio}:1" for ratio in RATIOS])
        axes.minorticks_off()
        axes.grid(alpha=0.3)
    figure.axes[0].legend()
    figure.supxlabel("Raw bytes over bytes written")
    figure.supylabel("PSNR (dB)")
    figure.savefig(path, dpi=100)


def paper_fidelity(model):
    """On the middle quarter of each region, since this model is slow."""
    rows = {}
    for name in REGIONS:
        rgb = read_region(name)[256:768, 256:768]
        paper = ns.reconstruct(rgb, model=model)
        ours = ns.reconstruct(rgb, ratio=paper.ratio)
        rows[name] = paper.psnr, paper.ssim, ours.psnr, ours.ssim
    rows["Mean"] = np.mean(list(rows.values()), 0)
    print_table(
        [f"At {paper.ratio:.0f}:1", model, "Shipped"],
        [
            (name, *(f"{row[at]:.1f} dB, SSIM {row[at + 1]:.2f}" for at in (0, 2)))
            for name, row in rows.items()
        ],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="The shipped VAE against its peers.")
    parser.add_argument("--quality", action="store_true", help="bytes and SSIM in place of speed")
    parser.add_argument("--model", help="for --quality: a trained model in place of the shipped")
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--plot", type=Path, help="for --quality: where to draw the curves")
    either.add_argument("--atlas", type=Path, help="for --quality: the folder that atlas.py wrote")
    parser.add_argument("--paper", metavar="MODEL", help="the fidelity of a paper's VAE")
    arguments = parser.parse_args()
    if arguments.paper:
        paper_fidelity(arguments.paper)
    elif arguments.quality:
        six = ((name, read_region(name)) for name in REGIONS)
        regions = atlas_regions(arguments.atlas) if arguments.atlas else six
        quality(regions, arguments.model, arguments.plot)
    else:
        speed()
