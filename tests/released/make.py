"""Write the files in 0.1.0/, and what that release itself read from them.

It ran once, from a checkout of commit e2fd521 with `[all]` installed, and uses that commit's names:

    PYTHONPATH=CHECKOUT/src python tests/released/make.py tests/released/0.1.0

Never make these files anew. A later release adds a folder of its own.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import tifffile
import torch
from napari_splice.vae.weights import save_network

import napari_splice as ns
from napari_splice.demo import write_slide
from napari_splice.demo.drawing import draw_section
from napari_splice.patching import save_mask, save_region, survey
from napari_splice.vae import load_codec
from napari_splice.vae.paper import PaperVAE

LAB = Path("/tmp/lab")  # The archive stores its slides' paths.
CASES = """\
slide,diagnosis,patient,site,lab,grade
corrected.tiff,Adénome,0042,colon,North,1
glands-2.tiff,Adénome,0042,colon,North,2
glands-3.tiff,Adénome,P3,colon,South,
glands-4.tiff,Adénome,P4,stomach,South,1
lymphoid-5.tiff,Lymphoma,P5,node,North,3
lymphoid-6.tiff,Lymphoma,P6,node,South,
lymphoid-7.tiff,Lymphoma,,colon,North,3
stroma-8.tiff,Fibroma,P8,skin,North,
stroma-9.tiff,Fibroma,P9,skin,South,
fat-10.tiff,,P10,skin,South,
"""
REGION = (300, 200, 224, 224)
SEAM = (448, 448, 128, 128)  # Four tiles of a compressed slide meet here.


def write_small_slide(path, seed, **calibration):
    pixels = draw_section("glands", seed, (1280, 768))
    options = {"compression": "jpeg", "compressionargs": {"level": 50}, "tile": (256, 256)}
    tifffile.imwrite(path, pixels, **options, **calibration)


def matches(result):
    return [[match.case.name, match.distance] for match in result.matches]


def write_archive(out, expected):
    slides = LAB / "slides"
    write_small_slide(out / "corrected.tiff", 1)
    write_small_slide(out / "query.tiff", 11, resolution=(20_000, 20_000), resolutionunit=3)
    shutil.copy(out / "corrected.tiff", slides)
    for row in CASES.splitlines()[2:]:
        name = row.split(",")[0]
        pattern, seed = Path(name).stem.split("-")
        write_slide(slides / name, pattern, int(seed), (2048, 1024))
    (LAB / "cases.csv").write_text(CASES, encoding="utf-8")
    with ns.open_slide(slides / "corrected.tiff") as slide:
        slide.calibrate(0.75)
        mask = np.zeros((48, 80), bool)
        mask[4:44, 6:76] = True
        save_mask(slide, mask, 16)
        save_region(slide, [[(0, 0), (680, 0), (680, 760), (0, 700)]])
        expected["identity"] = slide.identity
        expected["corrections"] = survey(slide).tissue.digest
        expected["corrected_fields"] = np.asarray(survey(slide).lattice.boxes).tolist()
    shutil.copytree(LAB / "home" / "data", out / "data")

    with ns.Archive.create(out / "lab.splice") as archive:
        report = archive.add(slides, labels=LAB / "cases.csv")
        assert not report.failed and not report.problems, report
        (out / "recipe.json").write_text(archive.recipe.to_json() + "\n")
        expected["cases"] = {
            case.name: {
                "mpp": case.mpp,
                "labels": {column: case.value(column) for column in archive.columns()},
                "boxes": [list(patch.box) for patch in archive.patches(case)],
                "refined": matches(archive.search(case)),
                "barcode": matches(archive.search(case, ranking="barcode")),
            }
            for case in archive.cases()
        }
        expected["query"] = matches(archive.search(out / "query.tiff"))
        expected["region"] = matches(archive.search(out / "query.tiff", region=ns.Box(*REGION)))
        return {"thumbnail": archive.search(archive.cases()[0]).matches[0].pairs[0].match_thumbnail}


def write_compressed(out):
    ns.compress(out / "corrected.tiff", out / "corrected.vaez", ratio=64)
    with ns.open_slide(out / "corrected.vaez") as slide:
        pixels = {"seam": slide.read(*SEAM), "low_power": slide.read(0, 0, 640, 384, downsample=4)}
    torch.manual_seed(0)
    paper = PaperVAE(latent_size=8, channels=2)
    paper.mean += 180
    paper.deviation *= 50
    patches = torch.tensor(pixels["seam"]).float().reshape(2, 64, 2, 64, 3)
    for _ in range(50):  # Until its batch norms have settled, it draws one flat colour.
        paper.decode(paper.encode(patches.permute(0, 2, 4, 1, 3).flatten(0, 1))[0])
    save_network(paper, out / "paper.safetensors")
    for name, model in (("compact", None), ("paper", out / "paper.safetensors")):
        made = ns.reconstruct(out / "query.tiff", (400, 300, 176, 112), ratio=32, model=model)
        (out / f"{name}.stream").write_bytes(made.data)
        pixels[name] = load_codec(model).decode(made.data)
    return pixels


def main(out):
    (LAB / "slides").mkdir(parents=True)
    out.mkdir()
    os.environ["NAPARI_SPLICE_HOME"] = str(LAB / "home")
    expected = {}
    np.savez_compressed(out / "pixels.npz", **write_archive(out, expected), **write_compressed(out))
    (out / "expected.json").write_text(json.dumps(expected) + "\n")
    shutil.rmtree(LAB)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
