import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from napari_splice.cli import app
from napari_splice.embedding import (
    ENCODERS,
    Recipe,
    install_weights,
    load_encoder,
    make_recipe,
    portable_weights,
    uses_encoder,
)
from napari_splice.embedding.encoders import loading, naming
from napari_splice.errors import ModelError
from napari_splice.extras import is_installed
from napari_splice.patching import CollageSettings
from tests.embedding.tiny import tiny_encoder


def test_a_recipe_survives_json_and_holds_no_path(tmp_path):
    recipe = make_recipe(tiny_encoder(tmp_path), CollageSettings(percentile=45))
    assert Recipe.from_json(recipe.to_json()) == recipe != make_recipe(tiny_encoder(tmp_path))
    assert tmp_path.name not in recipe.to_json()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"format": 3}, "newer"),
        ({"colour": "sepia"}, "damaged"),
        ({"weights": "../x"}, "damaged"),
        ({"network": 3}, "damaged"),
    ],
)
def test_a_newer_or_damaged_recipe_is_refused(tiny, change, words):
    with pytest.raises(ModelError, match=words):
        Recipe.from_json(json.dumps(json.loads(tiny.to_json()) | change))


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        (" DINO-s16 ", "dino-s16"),
        ("timm/vit_small_patch16_224.dino", "dino-s16"),
        ("hf-hub:owkin/phikon", "phikon"),
        ("timm/resnet18.a1_in1k", "resnet18.a1_in1k"),
    ],
)
def test_names_as_people_type_them(typed, name):
    assert naming.encoder_name(typed) == (name, None)


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("dino", "The encoders are .*dino-s16"),
        ("", "The encoders are"),
        ("kimianet", "kimianet=FILE"),
        ("kimianet={}/absent.pth", "no file of weights"),
        ("{}/absent.pth", "no file of weights"),
        ("{}", "no file of weights"),
        ("{}/some.pth", "Say which network"),
        ("resnet18={}/some.pth", "some.pth is damaged" if is_installed("timm") else "needs timm"),
    ],
)
def test_a_bad_name_says_what_to_type(tmp_path, typed, words):
    (tmp_path / "some.pth").write_text("no weights")
    with pytest.raises(ModelError, match=words):
        make_recipe(typed.format(tmp_path))


def test_other_weights_are_refused_and_moved_ones_found_again(tmp_path, fresh_home, unloaded):
    folder, other = Path(tiny_encoder(tmp_path)), Path(tiny_encoder(tmp_path, seed=1))
    recipe = make_recipe(str(folder))
    copy = shutil.copytree(folder, tmp_path / "moved")
    shutil.copy(other / "model.safetensors", folder)
    shutil.rmtree(fresh_home / "cache")
    unloaded.clear()
    assert not uses_encoder(recipe, str(folder))
    with pytest.raises(ModelError, match="moved or changed"):
        load_encoder(recipe)

    result = CliRunner().invoke(app, ["encoders", "--fetch", f"{recipe.encoder}={copy}"])
    assert "is ready" in result.stdout
    shutil.rmtree(fresh_home / "cache")
    unloaded.clear()
    assert load_encoder(recipe).network == recipe.network


def test_an_archives_vae_outlives_the_shipped_one(tiles, tmp_path, monkeypatch, unloaded, tiny):
    shipped = shutil.copy(ENCODERS["vae"].file, tmp_path)
    monkeypatch.setitem(ENCODERS, "vae", replace(ENCODERS["vae"], file=Path(shipped)))
    monkeypatch.setenv("NAPARI_SPLICE_HOME", str(tmp_path / "home"))
    recipe = make_recipe("vae")
    vectors, stored = load_encoder(recipe).encode_tiles(tiles), portable_weights(recipe)
    assert vectors.shape == (3, ENCODERS["vae"].features)
    assert portable_weights(tiny) is None

    Path(shipped).write_bytes(b"a later version")
    unloaded.clear()
    with pytest.raises(ModelError, match="damaged"):
        install_weights(recipe, stored[:-1])
    install_weights(recipe, stored)
    assert np.array_equal(load_encoder(recipe).encode_tiles(tiles[1:2]), vectors[1:2])


def test_the_command_lists_licence_size_and_gating():
    listed = json.loads(CliRunner().invoke(app, ["encoders", "--json"]).stdout)["encoders"]
    assert [row["name"] for row in listed if row["gated"]] == ["uni2-h", "virchow2"]
    lines = CliRunner().invoke(app, ["encoders"]).stdout.splitlines()
    assert lines[1].split()[:4] == ["tissue-cnn", "BSD-3-Clause", "3", "built"]


def test_a_plain_vit_needs_no_torch(tmp_path):
    script = (
        "import sys; from napari_splice.embedding import make_recipe;"
        "from napari_splice.embedding.encoders import loading;"
        "loading.best_device = lambda: 'cpu';"
        "make_recipe(sys.argv[1]); print('torch' in sys.modules)"
    )
    command = [sys.executable, "-c", script, tiny_encoder(tmp_path)]
    assert subprocess.check_output(command, text=True).strip() == "False"


def test_a_light_install_offers_only_what_it_can_run(monkeypatch, fresh_home):
    monkeypatch.setattr(loading, "is_installed", lambda module: False)
    assert {"tissue-cnn", "dino-s16", "vae"} < set(loading.usable_encoders())
    assert not {"densenet121", "phikon", "uni2-h"} & set(loading.usable_encoders())
