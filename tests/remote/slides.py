"""Slides in the formats that are streamed."""

import json

import numpy as np
import tifffile
import zarr
from PIL import Image

from tests.slide.samples import JPEG, picture, shrink, write_pyramid

APERIO = "Aperio Image Library\n|AppMag = 20|MPP = 0.5"


def write_svs(path, image=None):
    image = picture() if image is None else image
    return write_pyramid(path, image, descriptions=[APERIO] * 2, **JPEG)


def write_large(path, seed=0):
    """19 MB, which is past the size that is hashed whole."""
    noise = np.random.default_rng(seed).integers(0, 256, (2560, 2560, 3), np.uint8)
    tifffile.imwrite(
        path, noise, tile=(128, 128), compression="zstd", compressionargs={"level": -5}
    )
    return noise


def write_deep_zoom(path, image, side=126, overlap=1, suffix="png", mpp=None):
    height, width = image.shape[:2]
    path.write_text(
        f'<Image xmlns="http://schemas.microsoft.com/deepzoom/2008" Format="{suffix}" '
        f'Overlap="{overlap}" TileSize="{side}"><Size Width="{width}" Height="{height}"/></Image>'
    )
    tiles, level = path.with_name(f"{path.stem}_files"), Image.fromarray(image)
    for number in range((max(width, height) - 1).bit_length(), -1, -1):
        (tiles / str(number)).mkdir(parents=True)
        for x in range(0, level.width, side):
            for y in range(0, level.height, side):
                right = min(x + side + overlap, level.width)
                bottom = min(y + side + overlap, level.height)
                tile = level.crop((max(x - overlap, 0), max(y - overlap, 0), right, bottom))
                name = tiles / f"{number}/{x // side}_{y // side}.{suffix}"
                tile.save(name, compress_level=1, quality=95)
        level = level.reduce(2)
    if mpp:
        stated = "".join(
            f"<property><name>openslide.mpp-{axis}</name><value>{mpp}</value></property>"
            for axis in "xy"
        )
        (tiles / "vips-properties.xml").write_text(f"<image>{stated}</image>")
    return path


def write_zarr(path, image, version="0.5", axes="cyx", unit="micrometer", name="", **options):
    """Two levels, 4× apart, of 0.5 and 2 units a pixel."""
    datasets = []
    group = zarr.open_group(path, mode="w", zarr_format=3 if version == "0.5" else 2)
    for level, factor in enumerate((1, 4)):
        values = shrink(image, factor)
        values = values.reshape(*values.shape, *[1] * (5 - values.ndim))
        values = values.transpose(
            ["yxctz".index(axis) for axis in [*axes, *set("yxctz") - set(axes)]]
        )
        values = values.reshape(values.shape[: len(axes)])
        chunks = [128 if axis in "yx" else 1 for axis in axes]
        group.create_array(str(level), data=values, chunks=chunks, **options)
        scale = [factor / 2 if axis in "yx" else 1 for axis in axes]
        datasets.append(
            {"path": str(level), "coordinateTransformations": [{"type": "scale", "scale": scale}]}
        )
    described = [{"name": axis} | ({"unit": unit} if axis in "yx" else {}) for axis in axes]
    scales = {"multiscales": [{"name": name, "axes": described, "datasets": datasets}]}
    group.attrs.update({"ome": {"version": version, **scales}} if version == "0.5" else scales)
    return path


def write_series(path, images):
    """bioformats2raw's layout, of images by their names."""
    path.mkdir()
    (path / ".zattrs").write_text(json.dumps({"bioformats2raw.layout": 3}))
    for number, image in enumerate(images.values()):
        write_zarr(path / str(number), image, "0.4", "tczyx")
    (path / "OME").mkdir()
    named = "".join(f'<Image Name="{name}"/>' for name in images)
    (path / "OME/METADATA.ome.xml").write_text(f"<OME>{named}</OME>")
    return path
