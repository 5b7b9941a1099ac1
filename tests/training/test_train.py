import csv
import json
from dataclasses import replace

import pytest
from PIL import Image
from typer.testing import CliRunner

import napari_splice as ns
from napari_splice.cli import app
from napari_splice.errors import OutputError, SettingError, TrainingError
from napari_splice.progress import Cancelled
from napari_splice.training import TrainingSettings, train
from napari_splice.vae import load_codec, trained_models
from tests.vae.images import tissue

torch = pytest.importorskip("torch")
pytest.importorskip("lightning")

from napari_splice.training.compact_task import CompactTask  # noqa: E402
from napari_splice.training.folder import RunFolder  # noqa: E402
from napari_splice.training.paper_task import PaperTask  # noqa: E402
from napari_splice.vae.networks import load_trainable  # noqa: E402

pytestmark = pytest.mark.usefixtures("fresh_home")
BRIEF = TrainingSettings(start="shipped", steps=4, batch_size=2, learning_rate=0.01)


@pytest.fixture(autouse=True)
def _small_crops(monkeypatch):
    monkeypatch.setattr(CompactTask, "_SIDE", 80)
    monkeypatch.setattr(CompactTask, "_FINISHING_SIDE", 96)


def validation_losses(folder):
    with (folder / "losses.csv").open() as file:
        return [float(row["validation"]) for row in csv.DictReader(file)]


def stop_at(step):
    def progress(stage, done, total):
        if (stage, done) == ("Training", step):
            raise Cancelled

    return progress


def test_the_compact_vae_learns_from_scratch_and_is_then_offered(slides, tmp_path):
    options = ["--steps", "96", "--batch-size", "2", "--json"]
    result = CliRunner().invoke(
        app, ["train", str(slides), "--out", str(tmp_path / "lab"), *options]
    )
    assert json.loads(result.stdout)["steps"] == 96
    losses = validation_losses(tmp_path / "lab")
    assert losses[-1] < 0.99 * losses[0]
    for name in ("losses.png", "samples.png"):
        with Image.open(tmp_path / "lab" / name) as figure:
            assert figure.entropy() > 1
    assert list(trained_models()) == ["lab"]
    assert ns.reconstruct(tissue(256, 256), model="lab").psnr > 25


def test_an_interrupted_training_resumes_to_the_same_weights(slides, tmp_path):
    settings = replace(BRIEF, steps=8)
    whole = train([slides], tmp_path / "whole", settings)
    with pytest.raises(Cancelled):
        train([slides], tmp_path / "cut", settings, stop_at(5))
    with pytest.raises(TrainingError, match="differs in its seed"):
        train([slides], tmp_path / "cut", replace(settings, seed=1))
    resumed = train([slides], tmp_path / "cut", settings)
    assert resumed.resumed_from == 4
    assert load_codec("cut").digest == load_codec("whole").digest != load_codec().digest
    assert train([slides], tmp_path / "whole", settings) == replace(whole, resumed_from=8)


def test_two_processes_train_one_model(slides, tmp_path):
    reports = []
    settings = replace(BRIEF, steps=17, devices=2)  # The last step leaves the encoder out.
    both = train([slides], tmp_path / "two", settings, lambda *report: reports.append(report))
    assert both.steps == 17
    assert ("Training", 16, 17) in reports
    # The first process sees the batches of a lone one, so only the second can make a difference.
    with pytest.raises(Cancelled):
        train([slides], tmp_path / "one", replace(settings, devices=1), stop_at(5))
    one, two = (validation_losses(tmp_path / name) for name in ("one", "two"))
    assert one[0] == pytest.approx(two[0], rel=1e-4)
    assert one[1] != pytest.approx(two[1], rel=1e-4)


def test_a_diverging_training_keeps_its_last_good_checkpoint(slides, tmp_path):
    with pytest.raises(Cancelled):
        train([slides], tmp_path / "run", BRIEF, stop_at(2))
    folder = RunFolder(tmp_path / "run")
    good = folder.checkpoint.read_bytes(), folder.model.read_bytes()
    with pytest.raises(TrainingError, match=r"diverged.*of step 2, is kept"):
        train([slides], folder.path, replace(BRIEF, learning_rate=100))
    assert (folder.checkpoint.read_bytes(), folder.model.read_bytes()) == good
    assert not trained_models()
    assert train([slides], folder.path, BRIEF).steps == 4


def test_the_papers_vae_stops_early_and_keeps_its_best(slides, tmp_path, monkeypatch):
    scripted, biases, loss = iter([9, 5, 3, 4, 4, 3.5, 4, 4, 1]), [], PaperTask.loss

    def scripted_loss(self, images, step):
        if self.network.training:
            return loss(self, images, step)
        biases.append(self.network.get_submodule("decoder.0").bias.clone())
        return None, torch.tensor(next(scripted))

    monkeypatch.setattr(PaperTask, "loss", scripted_loss)
    settings = TrainingSettings("resnet18", latent_size=8, channels=2, batch_size=2, patches=3)
    trained = train([slides], tmp_path / "paper", settings)
    assert (trained.steps, trained.loss) == (7, 3)
    network = load_trainable("paper")
    assert torch.equal(network.get_submodule("decoder.0").bias, biases[2])
    assert network.mean.min() > 50 and network.deviation.min() > 5
    assert ns.reconstruct(tissue(), model="paper").ratio == pytest.approx(384, rel=0.01)
    with pytest.raises(SettingError, match="beyond 381:1"):
        ns.reconstruct(tissue(), model="paper", ratio=512)


def test_the_published_recipe_is_another_training(slides, tmp_path):
    settings = TrainingSettings("resnet18", channels=2, batch_size=2, patches=3, steps=1)
    train([slides], tmp_path / "paper", replace(settings, as_published=True))
    assert load_trainable("paper").kl_weight == 0.1
    with pytest.raises(TrainingError, match="differs in its recipe"):
        train([slides], tmp_path / "paper", settings)


def test_too_few_patches_are_refused(slides, tmp_path):
    Image.new("RGB", (640, 640), "white").save(tmp_path / "glass.png")
    for path, settings in (
        (slides / "0.png", BRIEF),
        (tmp_path / "glass.png", TrainingSettings("resnet18")),
    ):
        with pytest.raises(TrainingError, match="Too few training patches"):
            train([path], tmp_path / "run", settings)
    assert not (tmp_path / "run").exists()


def test_nothing_of_the_users_is_replaced(slides, tmp_path):
    for taken in (slides, slides / "0.png", tmp_path / "shipped"):
        with pytest.raises(OutputError, match="already"):
            train([slides], taken, BRIEF)
    (tmp_path / "checkpoint.pt").write_bytes(b"not a checkpoint")
    with pytest.raises(TrainingError, match="damaged"):
        train([slides], tmp_path, BRIEF)
    torch.save({"version": 99}, tmp_path / "checkpoint.pt")
    with pytest.raises(TrainingError, match="newer"):
        train([slides], tmp_path, BRIEF)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--steps", "0"], "steps must be"),
        (["--latent-size", "8"], "for ResNets"),
        (["--fine-tune", "shipped", "--width", "2"], "keeps its shape"),
        (["--fine-tune", "absent"], "no model absent"),
    ],
)
def test_contradictory_options_are_refused(slides, tmp_path, options, message):
    result = CliRunner().invoke(app, ["train", str(slides), "--out", str(tmp_path / "x"), *options])
    assert result.exit_code != 0
    assert message in result.stderr
