"""Against Orthanc."""

import json
from functools import partial

import imagecodecs
import numpy as np
import pydicom
import pytest

from napari_splice.archive import index_slides
from napari_splice.errors import SlideError
from napari_splice.slide import find_slides, open_slide
from tests.remote.checks import settle
from tests.remote.servers import Orthanc, program
from tests.slide.samples import error, picture, whole

IMAGE = picture(300, 200)
TILE = 128


@pytest.fixture(scope="module")
def orthanc(tmp_path_factory):
    if not (program("Orthanc") and Orthanc.PLUGIN.exists()):
        pytest.skip("Orthanc and its DICOMweb plugin are not installed")
    with Orthanc(tmp_path_factory.mktemp("orthanc")) as server:
        yield server


@pytest.fixture
def studies(orthanc, tmp_path):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login reader password opensesame")
    return f"{orthanc.url}/dicom-web/studies"


def write_instance(path, study, series, tiles, sparse=False, modality="SM", **more):
    """Uncompressed frames of IMAGE's tiles at these (column, row)."""
    padded = np.pad(IMAGE, [(0, TILE), (0, TILE), (0, 0)])
    frames = np.stack([padded[y * TILE :, x * TILE :][:TILE, :TILE] for x, y in tiles])
    data = pydicom.Dataset()
    data.SOPClassUID = pydicom.uid.VLWholeSlideMicroscopyImageStorage
    data.StudyInstanceUID, data.SeriesInstanceUID = study, series
    data.Modality, data.ImageType = modality, ["ORIGINAL", "PRIMARY", "VOLUME", "NONE"]
    data.set_pixel_data(frames, "RGB", 8)
    data.TotalPixelMatrixRows, data.TotalPixelMatrixColumns = IMAGE.shape[:2]
    data.DimensionOrganizationType = "TILED_SPARSE" if sparse else "TILED_FULL"
    if sparse:
        data.PerFrameFunctionalGroupsSequence = [pydicom.Dataset() for _ in tiles]
        for groups, (x, y) in zip(data.PerFrameFunctionalGroupsSequence, tiles, strict=True):
            groups.PlanePositionSlideSequence = [place := pydicom.Dataset()]
            place.ColumnPositionInTotalImagePixelMatrix = x * TILE + 1
            place.RowPositionInTotalImagePixelMatrix = y * TILE + 1
    data.update(more)
    data.save_as(path, enforce_file_format=True)
    return path


ALL = [(x, y) for y in range(2) for x in range(3)]


def test_real_slide_has_the_pixels_of_its_files(orthanc, studies, data):
    folder = data / "slides/cmu-1-small-region-dicom"
    orthanc.store(folder.iterdir())
    study = pydicom.dcmread(next(folder.iterdir())).StudyInstanceUID
    (url,) = find_slides([f"{studies}/{study}"])
    with open_slide(url) as remote, open_slide(folder) as local:
        assert (remote.size, remote.stored_sizes) == (local.size, local.stored_sizes)
        assert remote.file_bytes is None
        assert remote.mpp == pytest.approx(local.mpp)
        assert error(whole(remote), whole(local)) < 0.1
        assert error(remote.label(), local.label()) < 1


def test_sparse_and_concatenated_frames_are_in_their_places(orthanc, studies, tmp_path):
    parts = [
        write_instance(tmp_path / "a", "1.2", "1.2.1", [(2, 1), (0, 0)], sparse=True),
        *(
            write_instance(
                tmp_path / str(start),
                *("1.2", "1.2.2", ALL[start : start + 3]),
                ConcatenationUID="1.9",
                ConcatenationFrameOffsetNumber=start,
            )
            for start in (3, 0)
        ),
        write_instance(
            tmp_path / "b",
            "1.2",
            "1.2.3",
            ALL,
            modality="CT",
            SOPClassUID="1.2.840.10008.5.1.4.1.1.2",
        ),
    ]
    orthanc.store(parts)
    sparse, joined = sorted(find_slides([f"{studies}/1.2"]), key=str)
    assert {sparse, joined} <= set(find_slides([studies]))
    with open_slide(sparse) as slide, open_slide(joined) as other:
        expected = np.full_like(IMAGE, 255)
        expected[:TILE, :TILE], expected[TILE:, 256:] = IMAGE[:TILE, :TILE], IMAGE[TILE:, 256:]
        assert np.array_equal(whole(slide), expected)
        assert np.array_equal(whole(other), IMAGE)
        assert slide.identity != other.identity
    causes = {
        "1.2": "no single slide",
        "1.2/series/1.2.3": "not a whole",
        "1.2/series/1.7": "not exist",
    }
    for address, cause in causes.items():
        with pytest.raises(SlideError, match=cause):
            open_slide(f"{studies}/{address}")


@pytest.mark.parametrize(
    ("syntax", "encode", "colours"),
    [
        (
            pydicom.uid.JPEG2000Lossless,
            partial(imagecodecs.jpeg2k_encode, codecformat="j2k"),
            "YBR_RCT",
        ),
        (pydicom.uid.JPEGLSLossless, imagecodecs.jpegls_encode, "RGB"),
        (pydicom.uid.JPEGBaseline8Bit, partial(imagecodecs.jpeg8_encode, level=98), "RGB"),
    ],
)
def test_frames_are_decoded_as_they_are_stored(orthanc, studies, tmp_path, syntax, encode, colours):
    series = "1.4." + syntax.rpartition(".")[2]
    data = pydicom.dcmread(write_instance(tmp_path / "a", "1.4", series, ALL))
    data.PixelData = pydicom.encaps.encapsulate([bytes(encode(tile)) for tile in data.pixel_array])
    data["PixelData"].is_undefined_length = True
    data.file_meta.TransferSyntaxUID, data.PhotometricInterpretation = syntax, colours
    data.save_as(tmp_path / "b")
    orthanc.store([tmp_path / "b"])
    with open_slide(f"{studies}/1.4/series/{series}") as slide:
        assert error(whole(slide), IMAGE) < 3


def test_refusing_or_vanished_server_leaves_no_damage(orthanc, studies, tmp_path):
    orthanc.store([write_instance(tmp_path / "a", "1.3", "1.3.1", ALL)])
    with open_slide(f"{studies}/1.3/series/1.3.1") as slide:
        login = (tmp_path / "netrc").rename(tmp_path / "aside")
        with pytest.raises(SlideError, match="HTTP 401"):
            whole(slide)
        settle()
        login.rename(tmp_path / "netrc")
        orthanc.stop()
        with pytest.raises(SlideError, match="cannot be reached"):
            whole(slide)
        settle()
        orthanc.start()
        assert np.array_equal(whole(slide), IMAGE) and not slide.damaged


@pytest.mark.parametrize("pages", [[[1, 2, 3]] * 4, [[1, 2], None, [3], []]])
def test_listing_ends_whether_or_not_the_server_heeds_the_offset(troubled, tmp_path, pages):
    listing = tmp_path / "studies/1.2/series"
    listing.parent.mkdir(parents=True)
    asked = []

    def answer(request):
        asked.append(request)
        page = pages[int(request[0].partition("offset=")[2][0])]
        series = [{"0020000E": {"vr": "UI", "Value": [f"1.2.{n}"]}} for n in page]
        (tmp_path / request[0][1:]).write_text(json.dumps(series))
        return 400 if len(asked) > 3 else None

    troubled.trouble = answer
    found = find_slides([f"{troubled.url}/studies/1.2"])
    assert [url.name for url in found] == ["1.2.1", "1.2.2", "1.2.3"]


def test_slide_counts_as_a_rescan_of_its_files(orthanc, studies, data, tmp_path, encoder):
    folder = data / "slides/cmu-1-small-region-dicom"
    orthanc.store(folder.iterdir())
    study = pydicom.dcmread(next(folder.iterdir())).StudyInstanceUID
    both = [folder, f"{studies}/{study}"]
    report = index_slides(both, tmp_path / "a.splice", encoder=encoder, colour="as scanned")
    assert len(report.added) == 2
    assert any("same glass" in problem for problem in report.problems), report.problems
