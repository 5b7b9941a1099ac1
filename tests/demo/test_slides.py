import numpy as np
import openslide
import pytest

from napari_splice.demo import PATTERNS, write_large_slide, write_slide
from napari_splice.demo.canvas import GLASS
from napari_splice.errors import OutputError
from napari_splice.slide import open_slide
from tests.slide.samples import error, picture, shrink

SIZE = (800, 600)


def test_a_seed_gives_one_slide(tmp_path):
    first, again, other = (
        write_slide(tmp_path / f"{name}.tiff", "glands", seed, SIZE).read_bytes()
        for name, seed in (("a", 1), ("b", 1), ("c", 2))
    )
    assert first == again != other


def test_an_existing_file_is_kept(tmp_path):
    (tmp_path / "a.tiff").write_text("mine")
    with pytest.raises(OutputError):
        write_slide(tmp_path / "a.tiff", "fat", 0, (64, 48))
    assert (tmp_path / "a.tiff").read_text() == "mine"


@pytest.mark.parametrize("pattern", PATTERNS)
def test_stained_tissue_on_glass_marked_synthetic(tmp_path, pattern):
    with open_slide(write_slide(tmp_path / "a.tiff", pattern, 3, SIZE)) as slide:
        assert (slide.size, slide.mpp) == (SIZE, 0.5)
        red, green, blue = slide.read(200, 150, 400, 300).mean(axis=(0, 1))
        assert green < min(red, blue) - 5
        assert np.abs(slide.read(0, 0, 32, 32).astype(int) - GLASS).max() < 4
        lettering = slide.read(8, 572, 110, 24)
        assert 0.05 < (lettering.max(axis=2) < 210).mean() < 0.6


@pytest.mark.parametrize("size", [(21_001, 9_003), (1000, 900)])
def test_large_slide_agrees_across_levels_in_openslide(tmp_path, size):
    path = write_large_slide(tmp_path / "a.tiff", size, [picture(), picture(300, 200, seed=1)])
    assert path.stat().st_size < 20_000_000
    with openslide.OpenSlide(path) as reference, open_slide(path) as slide:
        assert (reference.dimensions, reference.level_count, slide.mpp) == (size, 3, 0.5)
        corner = size[0] // 64 * 16, 0
        expected = reference.read_region(corner, 0, (512, 896)).convert("RGB")
        assert np.array_equal(slide.read(*corner, 512, 896), expected)
        box = size[0] // 64 * 16, size[1] // 96 * 16, 512, 512
        for factor in (4, 16):
            grey = slide.read(*box, downsample=factor) @ (0.299, 0.587, 0.114)
            assert error(grey, shrink(slide.read(*box), factor) @ (0.299, 0.587, 0.114)) < 8
