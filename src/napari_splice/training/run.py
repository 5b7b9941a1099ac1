"""A training from start to end."""

import shutil
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from napari_splice.embedding import DEFAULT_ENCODER, ENCODERS
from napari_splice.embedding.encoders.naming import resolve
from napari_splice.embedding.encoders.tissue_cnn import trained_encoder_path
from napari_splice.errors import OutputError, TrainingError
from napari_splice.extras import require_extra
from napari_splice.files import writing
from napari_splice.neural import read_weights
from napari_splice.progress import Progress, silent
from napari_splice.training.sampling import sample_slides
from napari_splice.training.settings import TrainingSettings
from napari_splice.vae.catalogue import trained_path
from napari_splice.vae.paper import STRIDE

if TYPE_CHECKING:
    from napari_splice.training.tasks import TrainingTask
    from napari_splice.vae.networks import TrainableVAE

_MAY_CHANGE_ON_RESUMING = ("steps", "learning_rate", "accelerator", "devices", "as_published")
_USUAL = TrainingSettings()


@dataclass(frozen=True)
class Trained:
    """`name` is what the commands and the window call it; `loss` is on the validation slides."""

    name: str
    path: Path
    steps: int
    resumed_from: int
    loss: float


def train(
    slides: Iterable[str | Path],
    out: str | Path,
    settings: TrainingSettings = _USUAL,
    progress: Progress = silent,
) -> Trained:
    """Train a VAE or an encoder on slides and folders, or go on with the training in `out`."""
    for module in ("lightning", "matplotlib"):
        require_extra(module, "train", "Training")
    from napari_splice.training.folder import Checkpoint, RunFolder
    from napari_splice.training.loop import Job, fit
    from napari_splice.training.processes import fit_in_processes

    folder = RunFolder(Path(out).resolve())
    encoder = settings.architecture == "encoder"
    kept = (trained_encoder_path if encoder else trained_path)(folder.path.name)
    checkpoint = folder.load()
    if checkpoint is None:
        _refuse_taken(folder.path, kept)
    task, digest = (_encoder_task if encoder else _vae_task)(map(Path, slides), settings, progress)
    origin = {
        name: str(value)
        for name, value in {**asdict(settings), "slides": digest, "recipe": task.recipe}.items()
        if name not in _MAY_CHANGE_ON_RESUMING
    }
    if checkpoint is None:
        checkpoint = Checkpoint(origin, [], {}, {})
        if settings.start is None:
            task.initialise()
    elif changed := [
        name for name in origin if origin[name] != checkpoint.origin.get(name, "None")
    ]:
        raise TrainingError(
            f"The training in {folder.path} differs in its {', '.join(changed).replace('_', ' ')}. "
            "Repeat its command to go on with it, or choose a new folder."
        )
    else:
        task.network.load_state_dict(checkpoint.network)
    job = Job(task, settings, folder, checkpoint)
    resumed_from = job.step
    if not job.finished:
        (fit_in_processes if settings.devices > 1 else fit)(job, progress)
    with writing(kept, overwrite=True) as partial:
        shutil.copyfile(folder.model, partial)
    rounds = (folder.load() or checkpoint).rounds
    loss = min(row.validation for row in rounds[1:]) if task.patience else rounds[-1].validation
    return Trained(folder.path.name, folder.model, rounds[-1].step, resumed_from, loss)


def _refuse_taken(folder: Path, kept: Path) -> None:
    # Hidden files are what a kill, or the Finder, leaves behind.
    if folder.is_file() or any(folder.glob("[!.]*")):
        raise OutputError(f"{folder} exists already and is no training. Choose a new folder.")
    if folder.name.lower() in ("shipped", *ENCODERS) or kept.exists():
        raise OutputError(
            f"There is a model named {folder.name} already. Choose a folder of another name."
        )


def _encoder_task(
    slides: Iterable[Path], settings: TrainingSettings, progress: Progress
) -> tuple["TrainingTask", str]:
    import torch

    from napari_splice.training.encoder.examples import sample_examples
    from napari_splice.training.encoder.task import EncoderTask, TrainableEncoder

    torch.manual_seed(settings.seed)
    network = TrainableEncoder()
    if settings.start is not None:
        start = resolve(
            DEFAULT_ENCODER if settings.start == "shipped" else settings.start, progress
        )
        if start.network.library != "cnn":
            raise TrainingError(f"{start.name} can be a teacher, but cannot be fine-tuned.")
        network.load_arrays(read_weights(start.file.read_bytes(), str(start.file)).tensors)
    samples = sample_examples(slides, settings, progress)
    return EncoderTask(network, samples, settings), samples.slides


def _vae_task(
    slides: Iterable[Path], settings: TrainingSettings, progress: Progress
) -> tuple["TrainingTask", str]:
    from napari_splice.training.compact_task import CompactTask
    from napari_splice.training.paper_task import PaperTask
    from napari_splice.vae.networks import TrainableCompactVAE

    network = _first_vae(settings)
    kind = CompactTask if isinstance(network, TrainableCompactVAE) else PaperTask
    sampling = kind.sampling._replace(total=settings.patches or kind.sampling.total)
    samples = sample_slides(slides, sampling, settings.seed, progress)
    return kind(network, samples, settings), samples.slides  # type: ignore[arg-type]


def _first_vae(settings: TrainingSettings) -> "TrainableVAE":
    import torch

    from napari_splice.vae.networks import TrainableCompactVAE, TrainablePaperVAE, load_trainable

    if settings.start is not None:
        return load_trainable(settings.start)
    torch.manual_seed(settings.seed)
    if settings.architecture == "compact":
        return TrainableCompactVAE(settings.width)
    depth = 18 if settings.architecture == "resnet18" else 50
    stride = 1 if settings.as_published else STRIDE
    return TrainablePaperVAE(settings.latent_size, depth, settings.channels, stride=stride)
