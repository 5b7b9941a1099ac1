"""A training from start to end."""

import shutil
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from napari_splice.errors import OutputError, TrainingError
from napari_splice.extras import require_extra
from napari_splice.files import writing
from napari_splice.progress import Progress, silent
from napari_splice.training.sampling import sample_slides
from napari_splice.training.settings import TrainingSettings
from napari_splice.vae import find_model
from napari_splice.vae.catalogue import trained_path

if TYPE_CHECKING:
    from napari_splice.vae.networks import TrainableVAE

_MAY_CHANGE_ON_RESUMING = ("steps", "learning_rate", "accelerator", "devices")
_USUAL = TrainingSettings()


@dataclass(frozen=True)
class Trained:
    """`name` is what `--model` and the window call it; `loss` is on the validation slides."""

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
    """Train a VAE on slides and folders of slides, or go on with the training in `out`."""
    for module in ("lightning", "matplotlib"):
        require_extra(module, "train", "Training")
    from napari_splice.training.folder import Checkpoint, RunFolder
    from napari_splice.training.loop import Job, fit
    from napari_splice.training.processes import fit_in_processes
    from napari_splice.training.tasks import CompactTask, PaperTask
    from napari_splice.vae.networks import TrainableCompactVAE

    folder = RunFolder(Path(out).resolve())
    checkpoint = folder.load()
    if checkpoint is None:
        _refuse_taken(folder.path)
    network = _first_network(settings)
    kind = CompactTask if isinstance(network, TrainableCompactVAE) else PaperTask
    sampling = kind.sampling._replace(total=settings.patches or kind.sampling.total)
    samples = sample_slides(map(Path, slides), sampling, settings.seed, progress)
    task = kind(network, samples, settings)  # type: ignore[arg-type]
    origin = {
        name: str(value)
        for name, value in {**asdict(settings), "slides": samples.slides}.items()
        if name not in _MAY_CHANGE_ON_RESUMING
    }
    if checkpoint is None:
        checkpoint = Checkpoint(origin, [], {}, {})
        if settings.start is None:
            task.initialise()
    elif changed := [name for name in origin if origin[name] != checkpoint.origin.get(name)]:
        raise TrainingError(
            f"The training in {folder.path} differs in its {', '.join(changed).replace('_', ' ')}. "
            "Repeat its command to go on with it, or choose a new folder."
        )
    else:
        network.load_state_dict(checkpoint.network)
    job = Job(task, settings, folder, checkpoint)
    resumed_from = job.step
    if not job.finished:
        (fit_in_processes if settings.devices > 1 else fit)(job, progress)
    with writing(trained_path(folder.path.name), overwrite=True) as partial:
        shutil.copyfile(folder.model, partial)
    rounds = (folder.load() or checkpoint).rounds
    loss = min(row.validation for row in rounds[1:]) if task.patience else rounds[-1].validation
    return Trained(folder.path.name, folder.model, rounds[-1].step, resumed_from, loss)


def _refuse_taken(folder: Path) -> None:
    # Hidden files are what a kill, or the Finder, leaves behind.
    if folder.is_file() or any(folder.glob("[!.]*")):
        raise OutputError(f"{folder} exists already and is no training. Choose a new folder.")
    if folder.name == "shipped" or trained_path(folder.name).exists():
        raise OutputError(
            f"There is a model named {folder.name} already ({find_model(folder.name)}). "
            "Choose a folder of another name."
        )


def _first_network(settings: TrainingSettings) -> "TrainableVAE":
    import torch

    from napari_splice.vae.networks import TrainableCompactVAE, TrainablePaperVAE, load_trainable

    if settings.start is not None:
        return load_trainable(settings.start)
    torch.manual_seed(settings.seed)
    if settings.architecture == "compact":
        return TrainableCompactVAE(settings.width)
    depth = 18 if settings.architecture == "resnet18" else 50
    return TrainablePaperVAE(settings.latent_size, depth, settings.channels)
