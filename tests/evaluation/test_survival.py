import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from napari_splice.cli import app
from napari_splice.compression import STANDARD_CODECS
from napari_splice.errors import EvaluationError
from napari_splice.evaluation.survival import (
    copies,
    remember,
    supported_ratios,
    validate,
)
from napari_splice.evaluation.survival.judging import folds
from napari_splice.evaluation.survival.support import Study, Support
from tests.vae.images import tissue


def test_attention_finds_the_one_tile_that_matters():
    pytest.importorskip("torch")
    from napari_splice.evaluation.survival.classifier import Classifier

    random = np.random.default_rng(0)
    truth = np.arange(200) % 2
    bags = random.normal(size=(200, 12, 8))
    bags[np.arange(200), random.integers(12, size=200), 0] += 6 * truth
    trained = Classifier(bags[:140], truth[:140], 2, lambda: None)
    assert np.mean(trained.probabilities(bags[140:]).argmax(1) == truth[140:]) > 0.9


@given(st.integers(0, 999), st.integers(10, 30), st.integers(2, 12))
def test_folds_keep_patients_apart(seed, count, labels):
    random = np.random.default_rng(seed)
    patients = np.concatenate([np.arange(count), random.integers(count, size=count // 2)])
    parts = folds(random.integers(labels, size=count)[patients], patients)
    assert sorted(np.concatenate(parts)) == list(range(len(patients)))
    assert sum(len(set(patients[part])) for part in parts) == count


@pytest.mark.parametrize("codec", STANDARD_CODECS.values(), ids=STANDARD_CODECS)
def test_a_standard_codecs_header_can_be_left_out_of_its_budget(codec):
    file = codec.encode(tissue(256, 256), 2500, headers=False)
    assert 2200 <= len(codec.payload(file)) <= 2500 < len(file) + 200


def test_the_command_and_what_it_supports(archive, fresh_home):
    pytest.importorskip("torch")
    command = ["validate", "--archive", str(archive.path), "--ratio", "48", "--compare", "jpeg2000"]
    result = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)
    original, *others = result["trials"]
    assert (original["accuracy"], [trial["codec"] for trial in others]) == (1, ["vae", "jpeg2000"])
    for trial in others:
        assert 48 <= trial["reached"] < 53 and 25 < trial["psnr"] < 60
        assert (trial["same_label"], trial["same_match"], trial["changed"]) == (1, 1, 0)
    assert Study("lab.splice, diagnosis", {48: 1}) in supported_ratios().studies


def test_a_codec_that_spoils_the_stain_changes_labels(archive, fresh_home, monkeypatch):
    pytest.importorskip("torch")

    def all_pink(rgb, treatment, *_):
        pink = rgb - rgb.mean((0, 1)) + (215, 110, 165)
        return (pink.clip(0, 255).astype(np.uint8) if treatment.codec else rgb), 100

    monkeypatch.setattr(copies, "treat", all_pink)
    result = validate(archive, ratios=[64, None], peers=[])
    original, trial, _ = result.trials
    milder = replace(trial, treatment=copies.Treatment("vae", 32), same_label=1)
    remember(result, "pink")
    remember(replace(result, trials=[original, milder]), "pink")
    remember(replace(result, commonest=original.accuracy), "guessing")
    remember(replace(result, blind_encoder=True), "blind")
    studies = dict(supported_ratios().studies)
    assert (
        studies["pink"] == {0: 0.5, 32: 1, 64: 0.5} and not {"guessing", "blind"} & studies.keys()
    )
    assert (trial.changed, trial.same_label, trial.accuracy, trial.same_match) == (
        12,
        0.5,
        0.5,
        0.5,
    )
    archive.remove(range(5, 21))
    with pytest.raises(EvaluationError, match="10 patients"):
        validate(archive)


def test_no_ratio_is_supported_beyond_a_failure():
    first = Study("a", {0: 1, 32: 1, 64: 0.97, 128: 0.9, 256: 0.99})
    verdict = Support([first, Study("b", {256: 1})]).verdict
    supported = [verdict(ratio).supported for ratio in (None, 32, 64, 65, 256, 512)]
    assert supported == [True, True, True, False, False, False]
    assert verdict(None).sentence == "In tests, this quality changed no automatic diagnosis."
    assert "128:1 changed 10 in 100" in verdict(256).sentence
    assert "this quality changed 3 in 100" in verdict(64).sentence
    assert Support([first, Study("c", {32: 0.9})]).verdict(None).supported is False
    untested = Support([Study("b", {256: 1})]).verdict
    assert untested(512).supported is untested(None).supported is None


def test_the_shipped_studies_are_of_the_shipped_weights(fresh_home):
    assert len(supported_ratios().studies) == 3
