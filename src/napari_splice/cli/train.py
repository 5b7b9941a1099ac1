"""`napari-splice train`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from napari_splice.cli.options import JsonOption
from napari_splice.cli.terminal import note, print_json, progress_bar, say


class NetworkKind(StrEnum):
    COMPACT = "compact"
    RESNET18 = "resnet18"
    RESNET50 = "resnet50"
    ENCODER = "encoder"


class Accelerator(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    GPU = "gpu"


def train(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Slides, or folders.")],
    out: Annotated[Path, typer.Option(help="The training's folder; its name is the model's.")],
    architecture: Annotated[
        NetworkKind | None,
        typer.Option(
            help="compact (the default) is the shipped VAE's and the ResNets are the paper's; "
            "encoder is the network that searches."
        ),
    ] = None,
    fine_tune: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Start from 'shipped' or another model.")
    ] = None,
    width: Annotated[int | None, typer.Option(help="Compact: times as wide as shipped.")] = None,
    latent_size: Annotated[
        int | None, typer.Option(help="ResNets: 64 (the default) is the paper's 1:64, 8 its 1:512.")
    ] = None,
    channels: Annotated[
        int | None, typer.Option(help="ResNets: 64 is the paper's width; 8 suits a CPU.")
    ] = None,
    as_published: Annotated[
        bool, typer.Option("--as-published", help="ResNets: the paper's own, far slower, recipe.")
    ] = False,
    teacher: Annotated[
        str | None, typer.Option(metavar="ENCODER", help="Encoder: which to learn from (dino-s16).")
    ] = None,
    mpp: Annotated[
        float | None, typer.Option(help="Encoder: µm/px of slides that state none.")
    ] = None,
    steps: Annotated[int | None, typer.Option(help="Batches to train on, at most.")] = None,
    batch_size: Annotated[int | None, typer.Option(help="Patches a step and device.")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="The highest learning rate.")] = None,
    patches: Annotated[
        int | None, typer.Option(help="Patches from all slides; encoder: places on each.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Decides patches, batches and first weights.")] = 0,
    devices: Annotated[int, typer.Option(help="GPUs, or CPU processes, to train on.")] = 1,
    accelerator: Annotated[Accelerator, typer.Option(help="Where to train.")] = Accelerator.AUTO,
    as_json: JsonOption = False,
) -> None:
    """Train a VAE or an encoder on your own slides. Repeat the command to resume."""
    from napari_splice import training

    compact = architecture in (None, NetworkKind.COMPACT)
    encoder = architecture == "encoder"
    if ({width, latent_size, channels} if encoder else {teacher, mpp}) != {None}:
        raise typer.BadParameter("--teacher and --mpp are for the encoder, which has one shape.")
    if (
        fine_tune is not None
        and not encoder
        and {architecture, width, latent_size, channels} != {None}
    ):
        raise typer.BadParameter("A fine-tuned model keeps its shape.", param_hint="--fine-tune")
    if ({latent_size, channels} if compact else {width}) != {None}:
        raise typer.BadParameter("--latent-size and --channels are for ResNets, --width is not.")
    if as_published and (compact or encoder):
        raise typer.BadParameter("It is for ResNets.", param_hint="--as-published")
    usual = training.TrainingSettings()
    settings = training.TrainingSettings(
        architecture=str(architecture or usual.architecture),
        start=fine_tune,
        width=usual.width if width is None else width,
        latent_size=usual.latent_size if latent_size is None else latent_size,
        channels=usual.channels if channels is None else channels,
        steps=steps,
        batch_size=batch_size,
        learning_rate=learning_rate,
        patches=patches,
        seed=seed,
        devices=devices,
        accelerator=accelerator.value,
        teacher=teacher,
        mpp=mpp,
        as_published=as_published,
    )
    note(f"Loss curves and samples will be kept up to date in {out}.")
    with progress_bar() as progress:
        trained = training.train(paths, out, settings, progress)
    if as_json:
        print_json({**vars(trained), "path": str(trained.path)})
        return
    resumed = f", resumed from step {trained.resumed_from}" if trained.resumed_from else ""
    say(f"Trained for {trained.steps} steps{resumed}; validation loss {trained.loss:.4f}.")
    option, part = ("--encoder", "Archive") if encoder else ("--model", "Reconstruction")
    say(f"Use it with {option} {trained.name}, or choose it under {part}: {trained.path}")
