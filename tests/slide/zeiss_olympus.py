"""The smallest CZI and VSI slides, built to the layouts that their open readers describe."""

import struct

import imagecodecs
import numpy as np
import tifffile

from tests.slide.samples import shrink

TILE = 128


def _tiles(image, factors):
    for factor in factors:
        level = shrink(image, factor) if factor > 1 else image
        for y in range(0, level.shape[0], TILE):
            for x in range(0, level.shape[1], TILE):
                yield factor, x, y, np.ascontiguousarray(level[y : y + TILE, x : x + TILE])


def _segment(name, body):
    padded = body + bytes(-len(body) % 32)
    return struct.pack("<16sqq", name, len(padded), len(body)) + padded


def _jpeg_xr(tile):
    """Zeiss asks for its pixels in the order blue, green, red, by the last byte of a GUID."""
    rgb, bgr = (bytes.fromhex(f"b1853d77768dc9{last}") for last in ("0d", "0c"))
    return bytes(imagecodecs.jpegxr_encode(tile)).replace(rgb, bgr, 1)


def write_czi(path, scenes, *, jpeg_xr=True, factors=(1, 2), left_out=(), channel=""):
    """`scenes` maps a corner (x, y) on the stage to an image. A pixel is 0.22 µm."""
    data, entries = b"", []
    for scene, ((left, top), image) in enumerate(scenes.items()):
        kind = {(3, 1): 3, (3, 2): 4, (2, 1): 0, (2, 2): 1}[image.ndim, image.itemsize]
        for number, (factor, x, y, tile) in enumerate(_tiles(image, factors)):
            if (factor, x, y) in left_out:
                continue
            height, width = tile.shape[:2]
            axes = [
                (b"X", left + x * factor, width * factor, 0, width),
                (b"Y", top + y * factor, height * factor, 0, height),
                (b"C", 0, 1, 0, 1),
                (b"S", scene, 1, 0, 1),
                *[(b"M", number, 1, 0, 1)] * (factor == 1),
            ]
            facts = kind, 544 + len(data), 0, 4 * jpeg_xr, 2 * (factor > 1), len(axes)
            entries.append(
                struct.pack("<2siqiiB5xi", b"DV", *facts)
                + b"".join(struct.pack("<4siifi", *axis) for axis in axes)
            )
            stored = tile[..., ::-1] if tile.ndim == 3 else tile
            coded = _jpeg_xr(tile) if jpeg_xr else stored.tobytes()
            head = struct.pack("<iiq", 0, 0, len(coded)) + entries[-1]
            data += _segment(b"ZISRAWSUBBLOCK", head.ljust(256, b"\0") + coded)
    corners = np.array(list(scenes))
    width, height = (corners + [i.shape[1::-1] for i in scenes.values()]).max(0) - corners.min(0)
    xml = f"""<ImageDocument><Metadata><Information><Image>
        <SizeX>{width}</SizeX><SizeY>{height}</SizeY><SizeS>{len(scenes)}</SizeS><SizeC>1</SizeC>
        <PixelType>{["Gray8", "Gray16", "", "Bgr24", "Bgr48"][kind]}</PixelType>
        <Dimensions><Channels><Channel Id="Channel:0" Name="A">{channel}</Channel></Channels>
        </Dimensions></Image><Instrument><Objectives><Objective Id="Objective:1">
        <NominalMagnification>20</NominalMagnification></Objective></Objectives></Instrument>
        </Information><Scaling><Items><Distance Id="X"><Value>2.2E-07</Value></Distance>
        <Distance Id="Y"><Value>2.2E-07</Value></Distance></Items></Scaling>
        </Metadata></ImageDocument>""".encode()
    listing = _segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", len(entries)) + b"".join(entries))
    metadata = _segment(b"ZISRAWMETADATA", struct.pack("<ii248x", len(xml), 0) + xml)
    parts = [data, listing, metadata, _segment(b"ZISRAWATTDIR", bytes(256))]
    starts = (544 + np.cumsum([len(part) for part in parts[:3]])).tolist()
    guid = b"a" * 16
    header = struct.pack("<ii8x16s16siqqiq", 1, 0, guid, guid, 0, *starts[:2], 0, starts[2])
    path.write_bytes(_segment(b"ZISRAWFILE", header.ljust(512, b"\0")) + b"".join(parts))
    return path


def _volume(*fields):
    """`fields` are (tag, type, bytes). Type 2 with the extended bit is a further volume."""
    body = b""
    for number, (tag, kind, value) in enumerate(fields, 1):
        following = 24 + len(body) + 16 + len(value) if number < len(fields) else 0
        body += struct.pack("<4i", kind, tag, following, len(value)) + value
    return struct.pack("<HHIqII", 24, 21321, 1, 24, len(fields), 0) + body


def _nested(tag, *fields):
    return tag, 0x10000002, _volume(*fields)


def _write_ets(path, image, left_out):
    data, chunks = b"", []
    for factor, x, y, tile in _tiles(image, (1, 2)):
        if (factor, x, y) not in left_out:
            padding = [(0, TILE - side) for side in tile.shape[:2]]
            tile = np.pad(tile, [*padding, (0, 0)], "edge")
            coded = imagecodecs.jpeg8_encode(tile, level=95, subsampling="444")
            place = x // TILE, y // TILE, 0, factor - 1, 292 + len(data), len(coded)
            chunks.append(struct.pack("<4x4iqI4x", *place))
            data += coded
    header = struct.pack("<4s3IQI4xQI20x", b"SIS", 64, 2, 4, 64, 228, 292 + len(data), len(chunks))
    # Unsigned bytes, three of them, as JPEG; then the background, and that there is a pyramid.
    about = struct.pack(
        "<4s9I68x3B37x2I72x", b"ETS", 0x30003, 2, 3, 4, 2, 95, TILE, TILE, 1, 255, 255, 255, 0, 1
    )
    path.parent.mkdir(parents=True)
    path.write_bytes(header + about + data + b"".join(chunks))


def write_vsi(path, preview, stacks, left_out=()):
    """A TIFF of `preview`. `stacks` are (name, type, µm/px, image); type 1 is an overview."""
    volumes = []
    for number, (name, kind, mpp, image) in enumerate(stacks, 1):
        _write_ets(path.parent / f"_{path.stem}_/stack{number}/frame_t.ets", image, left_out)
        extent = struct.pack("<4i", 0, 0, *image.shape[1::-1])
        frame = _nested(2018, (20005, 5, struct.pack("<i", 1)), (2053, 259, extent))
        about = [
            (2030, 8192, f"{name}\0".encode("utf-16-le")),
            (2074, 5, struct.pack("<i", kind)),
            (2019, 260, struct.pack("<2d", mpp, mpp)),
            (2020, 8192, "10^-6m^1\0".encode("utf-16-le")),
        ]
        volumes.append(_nested(2001, _nested(2002, frame), _nested(2005, *about)))
    tags = _volume(_nested(2000, *volumes))
    # The tags belong at byte 8, so the TIFF's own first image is left for them to overwrite.
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(np.zeros((1, len(tags)), np.uint8), metadata=None)
        tiff.write(preview, metadata=None)
    with tifffile.TiffFile(path) as tiff:
        first = tiff.pages[1].offset
    with path.open("r+b") as stream:
        stream.seek(4)
        stream.write(struct.pack("<I", first) + tags)
    return path
