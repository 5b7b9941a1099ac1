"""The `napari-splice` command. Commands import the core when they run, so `--help` is quick."""

import typer

from napari_splice.cli.terminal import Commands

app = typer.Typer(
    cls=Commands,
    help="Browse slides, find similar cases and inspect compression. For research, not diagnosis.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
