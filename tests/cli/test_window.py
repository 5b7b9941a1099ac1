import json
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from napari_splice.cli import app
from napari_splice.demo import write_slide


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can be without a display")
def test_the_demo_without_a_display_saves_a_screenshot_and_prints_the_matches(tmp_path):
    (tmp_path / "demo.png").write_text("the user's own")
    environment = {key: value for key, value in os.environ.items() if "DISPLAY" not in key}
    environment["NAPARI_CONFIG"] = str(tmp_path / "napari.yaml")
    command = [sys.executable, "-m", "napari_splice", "demo", "--json"]
    result = json.loads(subprocess.check_output(command, cwd=tmp_path, env=environment))

    assert result["vote"] == result["matches"][0]["diagnosis"] == "Synthetic glands"
    assert (tmp_path / "demo.png").read_text() == "the user's own"
    with Image.open(tmp_path / "demo-2.png") as picture:
        red, green, _ = np.moveaxis(np.asarray(picture.convert("RGB"), int), -1, 0)
    stained = red - green > 40
    assert stained[:500, 300:900].mean() > 0.05  # The slide.
    assert stained[-220:-80, :900].mean() > 0.3  # The gallery.


def test_view_refuses_bad_files_before_it_opens_a_window(tmp_path):
    (tmp_path / "empty.svs").touch()
    slide = write_slide(tmp_path / "good.tiff", "fat", 0, (512, 512))
    for arguments, culprit in (
        ([tmp_path / "empty.svs"], "empty.svs"),
        ([slide, "--archive", tmp_path / "none.splice"], "none.splice"),
    ):
        result = CliRunner().invoke(app, ["view", *map(str, arguments)])
        assert result.exit_code == 1 and culprit in result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["empty.svs", "good.tiff"]


def test_view_opens_a_folder_at_its_first_slide(tmp_path, monkeypatch, qapp):
    from napari_splice.gui import launch

    for name in ("10.tiff", "2.tiff"):
        write_slide(tmp_path / name, "fat", 0, (512, 512))
    opened = []
    monkeypatch.setattr(launch, "open_window", lambda slide, _: opened.append(slide))
    monkeypatch.setattr(launch, "run", lambda: None)
    assert CliRunner().invoke(app, ["view", str(tmp_path)]).exit_code == 0
    with opened[0] as slide:
        assert slide.name == "2.tiff"


def test_a_screenshot_never_replaces_an_image(tmp_path):
    Image.new("RGB", (8, 8)).save(slide := tmp_path / "slide.png")
    result = CliRunner().invoke(app, ["demo", "--screenshot", str(slide)])
    assert result.exit_code == 1 and "never replaced" in result.stderr
