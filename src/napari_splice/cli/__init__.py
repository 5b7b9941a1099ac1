"""The `napari-splice` command. Commands import the core when they run, so `--help` is quick."""

import typer

from napari_splice.cli import (
    align,
    annotations,
    archive,
    collage,
    compress,
    encoders,
    evaluate,
    info,
    labels,
    latent_map,
    reconstruct,
    search,
    train,
    validate,
    window,
)
from napari_splice.cli.terminal import Commands

app = typer.Typer(
    cls=Commands,
    help="Browse slides, find similar cases and inspect compression. For research, not diagnosis.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(window.demo)
app.command()(window.view)
app.command()(info.info)
app.command()(align.align)
app.command()(annotations.annotations)
app.command()(collage.collage)
app.command()(archive.index)
app.command()(search.search)
app.command("list")(archive.list_cases)
app.command()(labels.label)
app.command()(labels.edit)
app.command()(labels.merge)
app.command()(labels.history)
app.command()(labels.undo)
app.command()(archive.remove)
app.command()(archive.relink)
app.command()(archive.reembed)
app.command()(archive.check)
app.command()(evaluate.evaluate)
app.command()(evaluate.compare)
app.command()(encoders.encoders)
app.command()(reconstruct.reconstruct)
app.command()(compress.compress)
app.command()(compress.decompress)
app.command("map")(latent_map.draw_map)
app.command()(validate.validate)
app.command()(train.train)
app.command()(collage.export)
