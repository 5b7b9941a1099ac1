"""Olympus VSI, through slideio.

A .vsi file is a TIFF that holds only previews, label included. The scans lie in a folder beside it.
"""

import threading
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from napari_splice.errors import SlideError
from napari_splice.extras import require_extra
from napari_splice.slide.box import Box, Grid
from napari_splice.slide.channels import Channels, Samples
from napari_splice.slide.file import SlideFile, Stamp
from napari_splice.slide.layout import side_by_side
from napari_splice.slide.limits import refuse_absurd_size
from napari_splice.slide.pixels import Pixels
from napari_splice.slide.regions import is_photograph
from napari_splice.slide.source import DamagedTile, Source, StoredLevel

_TAGS = b"\x18\x00IS"  # What follows the TIFF header, whatever the file is called.
_STACK, _STACK_TYPE, _HAS_FILE = 2001, 2074, 20005  # Tags. A scan is of type 0.
_TILE = 512
_SAMPLED_SIDE = 1024


def read(file: SlideFile) -> Source | None:
    tagged = file.read(0, 4) == b"II*\0" and file.read(8, 4) == _TAGS
    if not tagged and file.path.suffix.lower() != ".vsi":
        return None
    path = file.require_local()
    folder = path.with_name(f"_{path.stem}_")
    stacks = sorted(folder.glob("*/*.ets"))
    if not tagged or not stacks or path.suffix.lower() != ".vsi":
        raise SlideError(
            f"{file.name} is only the preview of an Olympus VSI slide: it must keep its first "
            f"name, and its folder, such as {folder.name}, must lie beside it."
        )
    require_extra("slideio", "scanners", f"Reading {file.name}", SlideError)
    import slideio

    slide = slideio.open_slide(str(path), "VSI")
    if slide.num_scenes < (listed := _scans_listed(slide.metadata)):
        # slideio leaves out, without a word, a scan whose file is missing or damaged.
        raise file.unreadable(f"only {slide.num_scenes} of its {listed} scans can be read")
    scenes = [slide.get_scene(index) for index in range(slide.num_scenes)]
    lock = threading.Lock()  # slideio does not promise to be thread-safe.
    scans = [_scan(file, scene, lock) for scene in scenes if not is_photograph(scene.name)]
    if not scans:
        raise SlideError(f"{file.name} holds only an overview of its glass, and no scan.")
    source = side_by_side(scans)
    source.parts = [Stamp(stack) for stack in stacks]
    source.signature = repr([part.size for part in source.parts]).encode()
    if names := slide.get_aux_image_names():
        source.label = partial(_photograph, slide, names[0], lock)
    return source


def _scans_listed(tags: dict[str, Any]) -> int:
    stacks = _found(tags, _STACK)
    return sum(
        any(has["value"] == "1" for has in _found(stack, _HAS_FILE))
        and all(kind["value"] == "0" for kind in _found(stack, _STACK_TYPE))
        for stack in stacks
    )


def _found(node: dict[str, Any], tag: int) -> Iterator[dict[str, Any]]:
    if node["tag"] == tag:
        yield node
    elif isinstance(node["value"], list):
        for child in node["value"]:
            yield from _found(child, tag)


def _scan(file: SlideFile, scene: Any, lock: threading.Lock) -> Source:
    width, height = scene.size
    refuse_absurd_size(file.name, width, height)
    middle = scene.num_z_slices // 2

    def samples(level: int, box: Box) -> Samples:
        try:
            with lock:
                block = scene.read_block_from_level(level, box, slices=(middle, middle + 1))
        except RuntimeError as error:
            raise DamagedTile from error
        return np.atleast_3d(block)

    sizes = [scene.get_zoom_level_info(level).size for level in range(scene.num_zoom_levels)]
    grids = [Grid(size.width, size.height, _TILE, _TILE) for size in sizes]

    @cache
    def sample() -> Samples:
        across, down = (min(_SAMPLED_SIDE, side) for side in grids[-1][:2])
        x, y = (grids[-1].width - across) // 2, (grids[-1].height - down) // 2
        return samples(len(grids) - 1, Box(x, y, across, down)).reshape(-1, scene.num_channels)

    channels = Channels(scene.num_channels, scene.get_channel_data_type(0), sample)

    def tile(level: int, column: int, row: int, shrink: int) -> Pixels:
        return channels(samples(level, grids[level].cell(column, row)))

    across, down = (1e6 * metres for metres in scene.resolution)
    return Source(
        file,
        "Olympus VSI",
        [
            StoredLevel(grid, (2**level, 2**level), partial(tile, level))
            for level, grid in enumerate(grids)
            if min(grid) > 0
        ],
        spacing=(across, down or across) if across else None,
        objective=scene.magnification or None,
        brightfield=channels.brightfield,
    )


def _photograph(slide: Any, name: str, lock: threading.Lock) -> Pixels:
    with lock:
        return np.asarray(slide.get_aux_image_raster(name, (0, 1500)), np.uint8)
