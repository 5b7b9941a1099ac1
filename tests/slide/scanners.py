"""The smallest files that OpenSlide takes for each scanner's, built to its format notes."""

import struct
import zlib

import imagecodecs
import numpy as np
import pydicom
import tifffile
from PIL import Image

from tests.slide.samples import JPEG, shrink

TILE = 128


def write_mirax(path, image, scanned, kind="SLIDE_TYPE_BRIGHTFIELD"):
    """A slide of one level that holds only the tiles `scanned`, each (column, row)."""
    Image.fromarray(shrink(image, 8)).save(path, "JPEG")
    folder = path.with_suffix("")
    folder.mkdir()
    columns, rows = image.shape[1] // TILE, image.shape[0] // TILE
    data, entries = b"", []
    for column, row in scanned:
        tile = image[row * TILE :, column * TILE :][:TILE, :TILE].copy()
        jpeg = imagecodecs.jpeg8_encode(tile, level=95, subsampling="444")
        entries += [row * columns + column, len(data), len(jpeg), 0]
        data += jpeg
    (folder / "Data0000.dat").write_bytes(data)
    header = b"01.02" + b"a" * 32
    root = len(header) + 8
    # The two tables' addresses; the level's record; its first, empty page; the page of tiles.
    numbers = [root, 0, root + 4, 0, root + 12, len(scanned), 0, *entries]
    (folder / "Index.dat").write_bytes(header + struct.pack(f"<{len(numbers)}i", *numbers))
    settings = f"""[GENERAL]
        SLIDE_ID={"a" * 32}
        SLIDE_VERSION=1.9
        SLIDE_TYPE={kind}
        IMAGENUMBER_X={columns}
        IMAGENUMBER_Y={rows}
        OBJECTIVE_MAGNIFICATION=20
        [HIERARCHICAL]
        INDEXFILE=Index.dat
        HIER_COUNT=1
        HIER_0_NAME=Slide zoom level
        HIER_0_COUNT=1
        HIER_0_VAL_0_SECTION=LEVEL_0
        NONHIER_COUNT=1
        NONHIER_0_NAME=Scan data layer
        NONHIER_0_COUNT=1
        NONHIER_0_VAL_0=ScanDataLayer_ScanMap
        [DATAFILE]
        FILE_COUNT=1
        FILE_0=Data0000.dat
        [LEVEL_0]
        IMAGE_CONCAT_FACTOR=0
        IMAGE_FORMAT=JPEG
        IMAGE_FILL_COLOR_BGR=16777215
        OVERLAP_X=0
        OVERLAP_Y=0
        MICROMETER_PER_PIXEL_X=0.23
        MICROMETER_PER_PIXEL_Y=0.23
        DIGITIZER_WIDTH={TILE}
        DIGITIZER_HEIGHT={TILE}"""
    (folder / "Slidedat.ini").write_text("\n".join(map(str.strip, settings.splitlines())))
    return path


def write_leica(path, image, corner, glass, illumination="brightfield", further=(), **options):
    """`image` lies at `corner` (x, y) on a slide of `glass` (width, height) pixels of 500 nm.

    `further` scans are (image, corner, illumination).
    """
    scans = [(image, corner, illumination), *further]
    if further:
        scans.append((shrink(image, 2), None, "brightfield"))  # The photograph of the glass.
    images = ""
    for number, (pixels, place, light) in enumerate(scans):
        height, width = pixels.shape[:2]
        x, y, across, down = (
            500 * n for n in ((*place, width, height) if place else (0, 0, *glass))
        )
        images += f"""<image><pixels>
            <dimension sizeX="{width}" sizeY="{height}" r="0" ifd="{2 * number}"/>
            <dimension sizeX="{width // 4}" sizeY="{height // 4}" r="1" ifd="{2 * number + 1}"/>
            </pixels><view sizeX="{across}" sizeY="{down}" offsetX="{x}" offsetY="{y}"/>
            <scanSettings><objectiveSettings><objective>20</objective></objectiveSettings>
            <illuminationSettings><illuminationSource>{light}</illuminationSource>
            </illuminationSettings></scanSettings></image>"""
    description = f"""<?xml version="1.0"?>
        <scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">
        <collection sizeX="{glass[0] * 500}" sizeY="{glass[1] * 500}">{images}</collection></scn>"""
    options = {"resolution": (20_000, 20_000), "resolutionunit": "centimeter"} | JPEG | options
    with tifffile.TiffWriter(path) as tiff:
        for pixels, *_ in scans:
            for factor in (1, 4):
                level = shrink(pixels, factor)
                tiff.write(
                    level, tile=(TILE, TILE), description=description, metadata=None, **options
                )
                description = ""
    return path


def write_philips(path, image):
    """Philips pads each level to whole tiles, so only the description tells their factors."""

    def spacing(factor):
        millimetres = f'"{0.00025 * factor}"'
        return f'<Attribute Name="DICOM_PIXEL_SPACING">{millimetres} {millimetres}</Attribute>'

    levels = "".join(
        f'<DataObject ObjectType="PixelDataRepresentation">{spacing(factor)}</DataObject>'
        for factor in (1, 2)
    )
    description = f"""<?xml version="1.0"?><DataObject ObjectType="DPUfsImport">
        <Attribute Name="PIM_DP_SCANNED_IMAGES"><Array><DataObject ObjectType="DPScannedImage">
        <Attribute Name="PIM_DP_IMAGE_TYPE">WSI</Attribute>{spacing(1)}
        <Attribute Name="PIIM_PIXEL_DATA_REPRESENTATION_SEQUENCE"><Array>{levels}</Array>
        </Attribute></DataObject></Array></Attribute></DataObject>"""
    options = {"tile": (TILE, TILE), "software": "Philips DP v1.0", "metadata": None} | JPEG
    with tifffile.TiffWriter(path) as tiff:
        for factor in (1, 2):
            level = shrink(image, factor)
            padding = [(0, -side % TILE) for side in level.shape[:2]]
            level = np.pad(level, [*padding, (0, 0)])
            tiff.write(level, subfiletype=factor - 1, description=description, **options)
    return path


def write_ventana(path, image, direction="RIGHT"):
    """The label, then two levels of one scanned area whose tiles do not overlap."""
    rows, columns = (-(-side // TILE) for side in image.shape[:2])
    stitching = f"""<EncodeInfo><SlideStitchInfo>
        <ImageInfo AOIScanned="1" Width="{TILE}" Height="{TILE}" NumRows="{rows}"
            NumCols="{columns}" Pos-X="0" Pos-Y="0">
        <TileJointInfo FlagJoined="1" Confidence="100" Direction="{direction}" Tile1="1"
            Tile2="2" OverlapX="0" OverlapY="0"/>
        <TileJointInfo FlagJoined="1" Confidence="100" Direction="UP" Tile1="1"
            Tile2="{2 * columns}" OverlapX="0" OverlapY="0"/>
        </ImageInfo></SlideStitchInfo>
        <AoiOrigin><AOI0 OriginX="0" OriginY="0"/></AoiOrigin></EncodeInfo>"""
    pages = [
        (shrink(image, 8), "Label Image", '<iScan Magnification="40" ScanRes="0.25"/>'),
        (image, "level=0 mag=40 quality=95", stitching),
        (shrink(image, 2), "level=1 mag=20 quality=95", "<none/>"),
    ]
    options = {"tile": (TILE, TILE), "metadata": None} | JPEG
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for pixels, description, xmp in pages:
            tags = [(700, "B", len(xmp), xmp.encode(), True)]
            tiff.write(pixels, description=description, extratags=tags, **options)
    return path


def write_aperio(path, image, facts="AppMag = 20|MPP = 0.4990", factors=(1, 4), **options):
    """Level 0, a thumbnail that is all black, then the other levels."""
    options = {"description": f"Aperio Image Library v12\n|{facts}", "metadata": None} | options
    with tifffile.TiffWriter(path) as tiff:
        for factor in factors:
            tiff.write(shrink(image, factor), tile=(240, 240), **JPEG | options)
            if factor == 1:
                tiff.write(np.zeros_like(shrink(image, 8)), metadata=None)
    return path


def write_dicom(path, image, series, mpp=None, origin=None, frame=None, says="RGB"):
    """One level of one tile, which is uncompressed unless it is given as a JPEG `frame`."""
    data = pydicom.Dataset()
    data.SOPClassUID = pydicom.uid.VLWholeSlideMicroscopyImageStorage
    data.SeriesInstanceUID = f"1.2.{series}"
    data.SOPInstanceUID = f"1.2.{series}.{len(image)}.{zlib.crc32(image.tobytes())}"
    data.ImageType = ["ORIGINAL", "PRIMARY", "VOLUME", "NONE"]
    data.set_pixel_data(image, "RGB", 8, generate_instance_uid=False)
    data.TotalPixelMatrixRows, data.TotalPixelMatrixColumns = image.shape[:2]
    data.NumberOfFrames = data.TotalPixelMatrixFocalPlanes = 1
    data.DimensionOrganizationType = "TILED_FULL"
    if mpp:
        data.SharedFunctionalGroupsSequence = [shared := pydicom.Dataset()]
        shared.PixelMeasuresSequence = [measures := pydicom.Dataset()]
        measures.PixelSpacing = [mpp / 1000] * 2
    if origin:
        data.TotalPixelMatrixOriginSequence = [corner := pydicom.Dataset()]
        corner.XOffsetInSlideCoordinateSystem, corner.YOffsetInSlideCoordinateSystem = origin
    if frame:
        data.file_meta.TransferSyntaxUID = pydicom.uid.JPEGBaseline8Bit
        data.PhotometricInterpretation = says
        data.PixelData = pydicom.encaps.encapsulate([bytes(frame)])
        data["PixelData"].is_undefined_length = True
    data.save_as(path, enforce_file_format=True)
    return path
