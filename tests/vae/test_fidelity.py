import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from napari_splice.vae import error_map, psnr, ssim
from tests.vae.images import tissue


@pytest.mark.parametrize("size", [(16, 16), (300, 90)])
def test_figures_agree_with_scikit_image(size):
    original = tissue(*size)
    other = np.roll(original, 1, 1) // 8 * 8
    expected = structural_similarity(
        original, other, channel_axis=2, gaussian_weights=True, use_sample_covariance=False
    )
    assert ssim(original, other) == pytest.approx(expected, abs=1e-4)
    assert psnr(original, other) == pytest.approx(peak_signal_noise_ratio(original, other))
    assert np.array_equal(error_map(original, other), np.abs(original - other.astype(int)).max(2))


def test_identical_images_have_finite_figures():
    assert 80 < psnr(tissue(), tissue()) < 200
    assert ssim(tissue(), tissue()) == pytest.approx(1)
