import errno
import json
import shutil
import subprocess
import sys
from zipfile import ZipFile

import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image
from typer.testing import CliRunner

import napari_splice as ns
from napari_splice.archive import index_slides
from napari_splice.cli import app
from napari_splice.cluster import Workers
from napari_splice.compression import compress_slides
from napari_splice.compression.counterparts import find_counterpart, open_counterpart
from napari_splice.errors import ModelError, OutputError, SettingError, SlideError
from napari_splice.neural import write_weights
from napari_splice.progress import Cancelled
from napari_splice.slide.vaez import container, first_format
from napari_splice.vae import SHIPPED_WEIGHTS, catalogue, psnr
from napari_splice.vae.codec.pieces import PieceCodec
from tests.compression.slides import GLASS, SPECK, pixels, with_a_flipped_bit, write_slide
from tests.embedding.tiny import tiny_encoder
from tests.released.test_0_1_0 import RELEASED
from tests.vae.images import tissue


def whole(path, **scale):
    with ns.open_slide(path) as slide:
        return slide.read(0, 0, *slide.size, **scale)


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_the_report_is_true_of_the_file(compressed, source):
    original, copy = pixels(), whole(compressed.path)
    assert compressed.size == compressed.path.stat().st_size
    assert compressed.ratio == original.size / compressed.size
    assert compressed.source_size == source.stat().st_size
    assert 64 <= compressed.tissue_ratio <= 67
    on_tissue = psnr(original[:, 300:1024].copy(), copy[:, 300:1024].copy())
    assert compressed.psnr == pytest.approx(on_tissue, abs=0.7) and on_tissue > 27
    assert compressed.worst[0].psnr <= compressed.psnr <= compressed.worst[-1].psnr
    assert (
        f"saves {int(100 - 100 * compressed.size / compressed.source_size)}%" in compressed.summary
    )


def test_tiles_join_without_seams_and_glass_keeps_a_pale_cell(compressed):
    errors = np.square(whole(compressed.path) - pixels().astype(float)).mean(2)
    usual = errors[:, 300:1024].mean()
    for seam in (np.s_[:, 510:514], np.s_[510:514, 300:1024], np.s_[:, 1016:1022]):
        assert errors[seam].mean() < 1.6 * usual
    copy = whole(compressed.path).astype(int)
    assert np.abs(copy[SPECK] - pixels()[SPECK]).max() <= 2
    assert (copy[300:, 1024:] == GLASS).all()
    for downsample in (4, 16):
        low = [
            whole(path, downsample=downsample)
            for path in (compressed.path, compressed.path.with_suffix(".tiff"))
        ]
        assert psnr(*low) > 28


def test_the_zarr_library_reads_it_and_glass_costs_almost_nothing(compressed):
    with zarr.storage.ZipStore(compressed.path) as store:
        group = zarr.open_group(store, mode="r")
        assert group.attrs["vaez"]["version"] == 2
        assert len(group["weights"][:]) < 0.4 * SHIPPED_WEIGHTS.stat().st_size
        lengths = group["0/index"][..., 0]
        assert lengths.shape == (2, 5) and lengths.sum() == len(group["0/tiles"][:])
    assert lengths[:, 2:].sum() < 200


def test_it_opens_by_its_own_weights_and_without_torch(compressed, source):
    script = (
        "import sys; sys.modules['torch'] = None;"
        "import napari_splice as ns; from napari_splice.vae import catalogue;"
        "catalogue.SHIPPED_WEIGHTS = None; slide = ns.open_slide(sys.argv[1]);"
        "print(slide.mpp, slide.identity, slide.has_label, slide.read(600, 0, 8, 8).sum())"
    )
    said = subprocess.check_output([sys.executable, "-c", script, compressed.path], text=True)
    with ns.open_slide(source) as original:
        expected = f"0.5 {original.identity} False {whole(compressed.path)[:8, 600:608].sum()}"
    assert said.strip() == expected


@pytest.mark.parametrize("jpeg", [None, 90])
def test_decompressing_gives_a_calibrated_pyramid(compressed, tmp_path, jpeg):
    out = ns.decompress(compressed.path, tmp_path / "out.ome.tif", jpeg=jpeg).path
    with tifffile.TiffFile(out) as tiff:
        assert tiff.is_ome and "Lossy copy" in tiff.ome_metadata
        shapes = [level.shape for level in tiff.series[0].levels]
        written = tiff.asarray()
    assert shapes == [(700, 2100, 3), (175, 525, 3), (43, 131, 3)]
    if jpeg:
        assert psnr(written, whole(compressed.path)) > 38
        assert psnr(whole(out), written) > 45
    else:
        assert np.array_equal(written, whole(compressed.path))
    assert json.loads(run("info", out, "--json").stdout)["mpp"] == 0.5
    with pytest.raises(OutputError, match="never replaced"):
        ns.decompress(compressed.path, out)


def test_a_damaged_tile_is_marked_and_counted(compressed, tmp_path):
    spoilt = with_a_flipped_bit(compressed.path, tmp_path / "spoilt.vaez")
    with ns.open_slide(spoilt) as slide:
        shown = slide.read(0, 0, 1024, 512)
        assert slide.damaged == [(0, 0, 512, 512)]
    assert set(np.unique(shown[:, :512])) == {200, 255}
    assert np.array_equal(shown[:, 512:], whole(compressed.path)[:512, 512:1024])
    result = run("decompress", spoilt, "--out", tmp_path / "out.ome.tif")
    assert result.exit_code == 1 and "1 tile of spoilt.vaez" in result.stderr


def test_damage_in_the_source_stays_known(tmp_path):
    path = write_slide(tmp_path / "torn.tiff", tissue(300, 500))
    with tifffile.TiffFile(path) as tiff:
        offset = tiff.pages[0].dataoffsets[1]
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(bytes(50))
    written = ns.compress(path, tmp_path / "torn.vaez")
    assert any("1 tile of the source" in remark for remark in written.remarks)
    with ns.open_slide(written.path) as slide:
        assert slide.damaged == written.damaged == [(256, 0, 244, 256)]


@pytest.mark.parametrize("shape", [(1, 1), (3, 530), (40, 17)])
def test_tiny_and_blank_images_come_back(tmp_path, shape):
    for name, image in (("tissue", tissue(*shape)), ("blank", np.full((*shape, 3), 240, np.uint8))):
        written = ns.compress(
            write_slide(tmp_path / f"{name}.tif", image), tmp_path / f"{name}.vaez", ratio=16
        )
        assert psnr(image, whole(written.path)) > 12


@pytest.mark.parametrize("stage", ["Compressing", "Checking the file", None])
def test_cancelling_or_a_full_disk_leaves_nothing(tmp_path, monkeypatch, stage):
    path = write_slide(tmp_path / "small.tiff", tissue(200, 200))
    before = path.read_bytes()

    def stop(now, *_):
        if now == stage:
            assert not (tmp_path / "small.vaez").exists()  # As a kill would leave it.
            raise Cancelled

    def fill_up(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    if stage is None:
        monkeypatch.setattr(container.os, "fsync", fill_up)
    with pytest.raises(Cancelled if stage else OutputError):
        ns.compress(path, tmp_path / "small.vaez", progress=stop)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == before


def test_what_would_lose_data_is_refused(compressed, source, tmp_path):
    other = write_slide(tmp_path / "other.tiff", tissue(64, 64))
    write_weights(catalogue.trained_path("paper"), "paper", {}, {})
    new = tmp_path / "new.vaez"
    for error, words, arguments, options in (
        (OutputError, "never replaced", (other, compressed.path), {"overwrite": True}),
        (OutputError, "exists already", (source, compressed.path), {}),
        (OutputError, "must end in", (source, source), {"overwrite": True}),
        (SlideError, "compressed already", (compressed.path, new), {}),
        (SettingError, "ratio", (source, new), {"ratio": float("nan")}),
        (SettingError, "fidelity must", (source, new), {"fidelity": float("nan")}),
        (SettingError, "not both", (source, new), {"ratio": 64, "fidelity": 30}),
        (ModelError, "regions only", (source, new), {"model": "paper"}),
    ):
        with pytest.raises(error, match=words):
            ns.compress(*arguments, **options)
    catalogue.trained_path("paper").unlink()
    with pytest.raises(SlideError, match="no compressed slide"):
        ns.decompress(source, tmp_path / "out.ome.tif")


def test_a_copy_and_its_original_are_one_case(compressed, source, tmp_path):
    folder = tmp_path / "slides"
    write_slide(folder / "other.tiff", tissue(200, 256))
    shutil.copy(compressed.path, folder / "a.vaez")
    (tmp_path / "cases.csv").write_text("slide,diagnosis\na.svs,adenoma\nother,normal")
    options = {"encoder": tiny_encoder(tmp_path), "labels": tmp_path / "cases.csv"}
    assert index_slides(folder, tmp_path / "copies.splice", **options).problems == []
    shutil.copy(source, folder / "b.tiff")
    report = index_slides(folder, tmp_path / "both.splice", encoder=options["encoder"])
    assert [path.name for path in report.unchanged] == ["a.vaez"]
    for name in ("copies.splice", "both.splice"):
        archive = ns.Archive.open(tmp_path / name)
        results = [archive.search(query) for query in (source, compressed.path)]
        assert [[m.case.name for m in result.matches] for result in results] == [["other.tiff"]] * 2
        assert ["This is a lossy" in " ".join(r.notes) for r in results] == [False, True]
        assert results[0].matches[0].distance != results[1].matches[0].distance


def test_a_copy_and_its_original_are_found_by_content(compressed, source, tmp_path):
    other = write_slide(tmp_path / "slide.tiff", pixels()[::-1])
    with ns.open_slide(compressed.path) as copy, ns.open_slide(source) as original:
        with find_counterpart(copy, [other]) as found, find_counterpart(original, []) as its_copy:
            assert (found.path, its_copy.path) == (source, compressed.path)
        with pytest.raises(SlideError, match="not the original"):
            open_counterpart(copy, other)


def test_the_command_compresses_one_slide_or_a_folder(tmp_path):
    for name in ("a.tif", "a.tiff", "deep/b.ome.tif"):
        write_slide(tmp_path / "in" / name, tissue(160, 150 + len(name)))
    (tmp_path / "in" / "bad.svs").write_bytes(b"nothing")
    one = run(
        "compress", tmp_path / "in/a.tif", "--ratio", 32, "--out", tmp_path / "a.vaez", "--json"
    )
    figures = json.loads(one.stdout)
    assert (
        figures["bytes"] == (tmp_path / "a.vaez").stat().st_size and figures["tissue_ratio"] >= 32
    )
    for expected in ("3 written, 0 unchanged, 1 failed", "0 written, 3 unchanged, 1 failed"):
        result = run("compress", tmp_path / "in", "--out", tmp_path / "out")
        assert result.exit_code == 1 and expected in result.stdout and "bad.svs" in result.stderr
    names = sorted(
        path.relative_to(tmp_path / "out").as_posix() for path in (tmp_path / "out").rglob("*.vaez")
    )
    assert names == ["a.tif.vaez", "a.tiff.vaez", "deep/b.vaez"]
    assert (
        "exists already"
        in run("compress", tmp_path / "in", "--out", tmp_path / "out", "--ratio", 99).stderr
    )


def test_a_rerun_finds_its_copies_and_clears_up_after_a_kill(tmp_path):
    write_slide(tmp_path / "in/2023/a.tif", tissue(64, 64))
    out = tmp_path / "copies.old"
    assert "1 written" in run("compress", tmp_path / "in", "--out", out).stdout
    write_slide(tmp_path / "in/2024/b[1].tif", tissue(64, 80))
    (out / "2024").mkdir()
    (out / "2024/.partial-0123abcd-b[1].vaez").touch()
    assert "1 written, 1 unchanged" in run("compress", tmp_path / "in", "--out", out).stdout
    assert [path.name for path in (out / "2024").iterdir()] == ["b[1].vaez"]


def test_a_rerun_reports_a_corrected_calibration_and_a_damaged_copy(tmp_path):
    Image.fromarray(tissue(64, 64)).save(tmp_path / "a.png")
    out = tmp_path / "out" / "a.vaez"

    def rerun(**options):
        report = compress_slides(tmp_path / "a.png", out.parent, **options)
        return " ".join(failure.reason for failure in report.failed) or len(report.written)

    assert rerun() == 1
    assert "states no µm/px, but a.png now has 0.5" in rerun(mpp=0.5)
    assert [rerun(mpp=0.5, overwrite=True), rerun(mpp=0.5), rerun()] == [1, 0, 0]
    assert "states 0.5 µm/px, but a.png now has 0.25" in rerun(mpp=0.25)
    assert rerun(mpp=0.25, overwrite=True) == 1
    with ns.open_slide(out) as copy:
        assert copy.mpp == 0.25
    with_a_flipped_bit(out.rename(tmp_path / "good.vaez"), out)
    assert "a.vaez is damaged" in rerun(mpp=0.25)


def test_a_ratio_that_is_missed_is_said(tmp_path):
    path = write_slide(tmp_path / "a.tif", tissue(32, 32))
    remarks = ns.compress(path, tmp_path / "a.vaez", ratio=2048).remarks
    assert "The tissue of a.vaez does not reach 2048:1." in remarks
    assert "no smaller than its source" in remarks[0]


def test_a_file_that_appears_meanwhile_is_kept(compressed, tmp_path):
    out = tmp_path / "out.ome.tif"
    with pytest.raises(OutputError, match="exists already"):
        ns.decompress(compressed.path, out, progress=lambda *_: out.write_text("theirs"))
    assert out.read_text() == "theirs"


def test_decompressing_format_1_unpacks_each_tile_once(tmp_path, monkeypatch):
    calls, unpack = [], PieceCodec.unpack
    monkeypatch.setattr(first_format._LATENTS, "capacity", 0)
    monkeypatch.setattr(PieceCodec, "unpack", lambda *a: calls.append(a[1]) or unpack(*a))
    ns.decompress(RELEASED / "corrected.vaez", tmp_path / "out.ome.tif")
    assert len(calls) == len(set(calls)) > 1
    assert first_format._LATENTS.capacity == first_format._LATENTS.used == 0


def test_workers_write_what_this_process_would(compressed, source, tmp_path):
    pytest.importorskip("distributed")
    (written,) = compress_slides(source, tmp_path, ratio=64, workers=Workers(2)).written
    with ZipFile(written.path) as theirs, ZipFile(compressed.path) as ours:
        assert theirs.read("0/tiles/c/0") == ours.read("0/tiles/c/0")
