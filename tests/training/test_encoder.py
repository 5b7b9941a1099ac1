import json
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from napari_splice.cli import app
from napari_splice.demo import write_slide
from napari_splice.embedding import load_encoder, make_recipe, usable_encoders
from napari_splice.errors import TrainingError
from napari_splice.neural import read_weights
from napari_splice.training import TrainingSettings, train
from tests.embedding.images import cosines
from tests.embedding.tiny import tiny_encoder

torch = pytest.importorskip("torch")
pytest.importorskip("lightning")

from napari_splice.neural.torch_layers import to_tensor  # noqa: E402
from napari_splice.progress import Cancelled  # noqa: E402
from napari_splice.training.encoder.task import TrainableEncoder  # noqa: E402
from tests.training.test_train import stop_at  # noqa: E402


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slides")
    for seed, pattern in enumerate(["lymphoid", "stroma"] * 3):
        write_slide(folder / f"{seed}.tiff", pattern, seed, (1280, 1024))
    return folder


@pytest.fixture(scope="module")
def brief(tmp_path_factory):
    teacher = tiny_encoder(tmp_path_factory.mktemp("teacher"))
    return TrainingSettings("encoder", steps=4, batch_size=4, patches=4, teacher=teacher)


def test_an_encoder_learns_from_its_teacher_and_then_searches(folder, brief, tmp_path, fresh_home):
    options = ["--architecture", "encoder", "--teacher", brief.teacher, "--patches", "4"]
    options += ["--steps", "80", "--batch-size", "8", "--json"]
    result = CliRunner().invoke(
        app, ["train", str(folder), "--out", str(tmp_path / "lab"), *options]
    )
    assert json.loads(result.stdout)["steps"] == 80
    losses = np.genfromtxt(tmp_path / "lab" / "losses.csv", delimiter=",", names=True)["training"]
    assert losses[-1] < losses[1] - 0.1
    assert usable_encoders()[-1] == "lab"

    recipe = make_recipe("lab")
    assert recipe == make_recipe(str(tmp_path / "lab"))
    assert (recipe.mpp, recipe.lower_powers, recipe.colour) == (1, (2, 4), "normalised")
    network, file = TrainableEncoder(), tmp_path / "lab" / "model.safetensors"
    network.load_arrays(read_weights(file.read_bytes(), "").tensors)
    tiles = np.random.default_rng(0).integers(60, 255, (2, 128, 128, 3), np.uint8)
    with torch.no_grad():
        trained = network(to_tensor(tiles))
    assert cosines(load_encoder(recipe).encode_tiles(list(tiles)), trained).min() > 0.999


def test_an_interrupted_training_ends_with_the_same_weights(folder, brief, tmp_path, fresh_home):
    whole = train([folder], tmp_path / "whole", brief)
    with pytest.raises(Cancelled):
        train([folder], tmp_path / "halted", brief, stop_at(3))
    halted = train([folder], tmp_path / "halted", brief)
    assert halted.resumed_from == 3
    assert halted.path.read_bytes() == whole.path.read_bytes()


def test_what_cannot_be_trained_is_refused(folder, brief, tmp_path, fresh_home):
    with pytest.raises(TrainingError, match="from two slides"):
        train([folder / "0.tiff"], tmp_path / "one", brief)
    with pytest.raises(TrainingError, match="cannot be fine-tuned"):
        train([folder], tmp_path / "vit", replace(brief, start=brief.teacher))
