"""The Lightning loop. After each round of steps it validates and writes the run's folder."""

import copy
import logging
import math
import statistics
import warnings
from dataclasses import dataclass
from typing import Any

import lightning
import numpy as np
import torch
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.strategies import DDPStrategy
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from napari_splice.errors import TrainingError
from napari_splice.progress import Progress
from napari_splice.training.folder import Checkpoint, Round, RunFolder
from napari_splice.training.settings import TrainingSettings
from napari_splice.training.tasks import Batch, TrainingTask

_DIVERGED = 10
"""A validation loss this many times that at the start is past recovery."""
_VALIDATION_BATCH = 32
_SAMPLES = 8


@dataclass
class Job:
    task: TrainingTask
    settings: TrainingSettings
    folder: RunFolder
    checkpoint: Checkpoint

    @property
    def step(self) -> int:
        """The steps done by the last checkpoint."""
        return self.checkpoint.rounds[-1].step if self.checkpoint.rounds else 0

    @property
    def stale_rounds(self) -> int:
        losses = [row.validation for row in self.checkpoint.rounds[1:]]
        return len(losses) - 1 - int(np.argmin(losses)) if losses else 0

    @property
    def finished(self) -> bool:
        patience = self.task.patience or math.inf
        return self.step >= self.task.steps or self.stale_rounds >= patience


_Batch = tuple[int, int, Batch]
"""The step, the seed of its noise, and its batch."""


class _Batches(Dataset[_Batch]):
    def __init__(self, job: Job, rank: int) -> None:
        self._task = copy.copy(job.task)
        del self._task.network  # It may be on a GPU, and this goes to other processes.
        self._seed, self._rank = job.settings.seed, rank
        self._steps = range(job.step, job.task.steps)

    def __len__(self) -> int:
        return len(self._steps)

    def __getitem__(self, index: int) -> _Batch:
        step = self._steps[index]
        random = np.random.default_rng([self._seed, self._rank, step])
        return step, int(random.integers(2**62)), self._task.draw(step, self._rank, random)


class _Training(lightning.LightningModule):
    def __init__(self, job: Job, progress: Progress) -> None:
        super().__init__()
        self.network = job.task.network.train()
        self._job, self._progress = job, progress
        self._losses: list[float] = []

    def train_dataloader(self) -> DataLoader[Any]:
        # A GPU outruns one process that draws crops.
        workers = 0 if self.device.type == "cpu" else 2
        return DataLoader(_Batches(self._job, self.global_rank), None, num_workers=workers)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        self._optimiser = self._job.task.optimiser()
        if self._job.checkpoint.optimiser:
            self._optimiser.load_state_dict(self._job.checkpoint.optimiser)
        return self._optimiser

    def on_train_start(self) -> None:
        if not self._job.checkpoint.rounds:
            self._end_round(0)

    def training_step(self, batch: _Batch) -> Tensor:
        step, seed, drawn = batch
        task = self._job.task
        self._progress("Training", step, task.steps)
        torch.manual_seed(seed)
        self._optimiser.param_groups[0]["lr"] = task.learning_rate(step)
        objective, loss = task.loss(drawn, step)
        self._losses.append(loss.item())
        if not math.isfinite(self._losses[-1]):
            raise self._divergence(step)
        return objective

    def on_train_batch_end(self, outputs: Any, batch: _Batch, batch_idx: int) -> None:
        done, task = batch[0] + 1, self._job.task
        if done % task.round_steps == 0 or done == task.steps:
            self._end_round(done)

    @torch.no_grad()
    def _end_round(self, step: int) -> None:
        job, task = self._job, self._job.task
        rounds = job.checkpoint.rounds
        self.network.eval()
        torch.manual_seed(job.settings.seed)
        parts = [part.to(self.device).split(_VALIDATION_BATCH) for part in task.validation]
        total = sum(task.loss(b, 0)[1].item() * len(b[0]) for b in zip(*parts, strict=True))
        # All processes must come to the same decision.
        validation = self.trainer.strategy.broadcast(total / len(task.validation[0]))
        if rounds and not validation < _DIVERGED * rounds[0].validation:
            raise self._divergence(step)
        rounds.append(Round(step, statistics.fmean(self._losses) if step else None, validation))
        self._losses.clear()
        if self.trainer.is_global_zero:
            self._write_folder()
        self.network.train()
        self.trainer.should_stop = job.finished

    def _write_folder(self) -> None:
        job, task, folder = self._job, self._job.task, self._job.folder
        network, optimiser = self.network.state_dict(), self._optimiser.state_dict()
        if job.step and (task.patience is None or job.stale_rounds == 0):
            self.network.save(folder.model)
        folder.save(job.checkpoint._replace(network=network, optimiser=optimiser))
        folder.draw_losses(job.checkpoint.rounds)
        images = task.validation[0][:: -(-len(task.validation[0]) // _SAMPLES)].to(self.device)
        folder.draw_samples(images, task.illustrate(images))

    def _divergence(self, step: int) -> TrainingError:
        return TrainingError(
            f"The training diverged by step {step}. The last good checkpoint, of step "
            f"{self._job.step}, is kept in {self._job.folder.path}. "
            "To go on from it, run again with a lower learning rate."
        )


def fit(job: Job, progress: Progress) -> None:
    """Train in this process, which may be one of several."""
    settings = job.settings
    for package in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(package).setLevel(logging.ERROR)
    # The encoder has no gradient while a compact VAE is being finished.
    strategy = DDPStrategy(find_unused_parameters=True) if settings.devices > 1 else "auto"
    # Vanishing gradients would otherwise slow a CPU severalfold.
    torch.set_flush_denormal(True)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")  # Advice to programmers.
            lightning.Trainer(
                accelerator=settings.accelerator,
                devices=settings.devices,
                strategy=strategy,
                max_epochs=1,
                gradient_clip_val=job.task.clip,
                use_distributed_sampler=False,
                barebones=True,
            ).fit(_Training(job, progress))
    except MisconfigurationException as error:
        raise TrainingError(
            f"This computer lacks {settings.devices} {settings.accelerator} device(s): {error}"
        ) from error
    except torch.linalg.LinAlgError as error:  # type: ignore[attr-defined]
        raise TrainingError(f"The training diverged; {job.folder.checkpoint} is kept.") from error
    finally:
        torch.set_flush_denormal(False)
