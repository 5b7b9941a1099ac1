"""Slides that `compress` wrote."""

from functools import partial
from zipfile import BadZipFile, ZipFile

import numpy as np

from napari_splice.slide.file import SlideFile
from napari_splice.slide.source import Lossy, Source, StoredLevel

FORMAT = "VAE-compressed slide"


def read(file: SlideFile) -> Source | None:
    if file.read(0, 4) != b"PK\3\4":
        return None
    from napari_splice.slide.vaez.container import Reader
    from napari_splice.slide.vaez.decoding import Decoder
    from napari_splice.slide.vaez.first_format import FirstDecoder
    from napari_splice.slide.vaez.header import SUFFIX

    ours = file.path.suffix.lower() == SUFFIX
    try:
        with ZipFile(file.stream()) as packed:
            if not ours and "zarr.json" not in packed.namelist():
                return None
            reader = Reader(file, packed)
    except BadZipFile:
        if ours:
            raise
        return None
    header = reader.header
    decoder = (FirstDecoder if header.version == 1 else Decoder)(reader)
    levels = [
        StoredLevel(
            grid,
            (header.downsamples[level],) * 2,
            partial(decoder.tile, level),
            prefetch=partial(reader.prefetch, level),
        )
        for level, grid in enumerate(reader.grids)
    ]
    return Source(
        file,
        FORMAT,
        levels,
        spacing=(header.mpp, header.mpp) if header.mpp else None,
        objective=header.objective,
        bounds=header.bounds,
        lossy=Lossy(header.source, header.ratio, header.model),
        damaged=header.damaged,
        to_original=np.array(header.to_stored),
        warm_up=decoder.warm_up,
        release=decoder.release,
    )
