import cv2
import numpy as np
import pytest
from PIL import Image

from napari_splice.errors import TrainingError
from napari_splice.slide import open_slide
from napari_splice.training.augment import Crops
from napari_splice.training.sampling import Sampling, sample_patches, sample_slides
from tests.vae.images import tissue

SAMPLING = Sampling(side=64, white=0.82, total=20, whole=0, held_out=5)


def test_patches_are_not_blank_and_do_not_overlap(tmp_path):
    rgb = np.full((250, 700, 3), 245, np.uint8)
    rgb[:, :250] = np.dstack([*np.mgrid[:250, :250], np.zeros((250, 250))])
    Image.fromarray(rgb).save(tmp_path / "slide.png")
    with open_slide(tmp_path / "slide.png") as slide:
        patches = list(sample_patches(slide, 64, 0.82, np.random.default_rng(0)))
    assert len(patches) >= 9
    assert all(patch.mean() / 255 < 0.82 for patch in patches)
    places = np.concatenate([patch[patch[..., 2] == 0] for patch in patches])
    assert len(np.unique(places, axis=0)) == len(places)


def test_slides_not_patches_are_split(tmp_path):
    for shade in range(5):
        Image.new("RGB", (200, 200), (shade, 90, 90)).save(tmp_path / f"{shade}.png")
    samples = sample_slides([tmp_path], SAMPLING, 0)
    training, validation = ({patch[0, 0, 0] for patch in part} for part in samples[:2])
    assert (len(samples.training), len(samples.validation)) == (16, 4)
    assert len(validation) == 1
    assert not training & validation


def test_the_seed_decides_the_patches(slides):
    first, again, other = (sample_slides([slides], SAMPLING, seed) for seed in (0, 0, 1))
    assert np.array_equal(first.training, again.training)
    assert not np.array_equal(first.training, other.training)


def test_a_lone_slide_validates_with_some_of_its_patches(slides):
    samples = sample_slides([slides / "0.png"], SAMPLING, 0)
    assert (len(samples.training), len(samples.validation)) == (16, 4)


def test_an_empty_folder_is_refused(tmp_path):
    with pytest.raises(TrainingError, match="no slides"):
        sample_slides([tmp_path], SAMPLING, 0)


def test_crops_vary_in_stain_and_include_glass():
    crops, random = Crops([tissue(), tissue(20, 20)], 48), np.random.default_rng(0)
    drawn = np.stack([crops.draw(random) for _ in range(200)])
    assert drawn.shape == (200, 48, 48, 3)
    assert (drawn.min((1, 2, 3)) > 220).any()
    redder = drawn[..., 0].mean((1, 2)) - drawn[..., 2].mean((1, 2))
    assert redder.min() < -15 < 15 < redder.max()


def test_a_rare_stain_is_drawn_more_often_than_its_share():
    pink = tissue(96, 96)
    shares = Crops([pink] * 19 + [pink[..., [1, 0, 2]]], 64)._shares
    assert shares[-1] > 3 * shares[0]


def test_texture_in_the_wrong_place_raises_the_loss():
    torch = pytest.importorskip("torch")
    from napari_splice.neural.torch_layers import to_tensor
    from napari_splice.training.features import FeatureError

    original = tissue(144, 144)
    blurred = cv2.GaussianBlur(original, None, 2)
    texture = (original - blurred.astype(float))[::-1, ::-1]
    copies = to_tensor(np.stack([blurred + amount * texture for amount in (0, 0.2, 0.5, 1)]))
    originals = to_tensor(original[None]).expand_as(copies)
    torch.manual_seed(0)
    squares = (copies - originals).square().mean((1, 2, 3))
    losses = FeatureError().mixed_with(squares, copies, originals).tolist()
    assert losses == sorted(losses)
