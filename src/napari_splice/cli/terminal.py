"""What commands print: results to standard output, progress and errors to standard error."""

import io
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import rich.progress
import typer
from rich.console import Console
from rich.table import Table
from typer.core import TyperGroup

from napari_splice.batch import Failure
from napari_splice.errors import SpliceError
from napari_splice.progress import Progress


class Commands(TyperGroup):
    """Turns an expected failure of any command into one sentence and exit status 1."""

    def invoke(self, ctx: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            # Windows redirects output in a code page, which lacks most letters.
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except SpliceError as error:
            _note_error(str(error))
            raise typer.Exit(1) from error
        except BrokenPipeError:
            raise  # Typer ends quietly.
        except OSError as error:
            place = f"Cannot use {error.filename}: " if error.filename else ""
            note(f"Error: {place}{error.strerror or error}.")
            raise typer.Exit(1) from error


def _console(*, stderr: bool = False) -> Console:
    # File names and diagnoses are text, never markup.
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(text: str) -> None:
    """Print a line of the result."""
    _console().print(text, soft_wrap=True)


def note(text: str) -> None:
    """Print a remark or an error, apart from the result."""
    _console(stderr=True).print(text, soft_wrap=True)


def print_json(result: object) -> None:
    typer.echo(json.dumps(result, indent=2, allow_nan=False))


def failures_json(failed: Sequence[Failure]) -> list[dict[str, str]]:
    return [{"slide": path.name, "path": str(path), "reason": reason} for path, reason in failed]


def exit_if_failed(failed: Sequence[Failure]) -> None:
    for failure in failed:
        _note_error(failure.reason)
    if failed:
        raise typer.Exit(1)


def _note_error(reason: str) -> None:
    # Known by its words, since a batch and a worker hand back only the sentence.
    hint = " Give it with --mpp." if " is uncalibrated " in reason else ""
    note(f"Error: {reason}{hint}")


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=None, pad_edge=False)
    for column in columns:
        table.add_column(column, overflow="fold")
    for row in rows:
        table.add_row(*("" if cell is None else str(cell) for cell in row))
    console = _console()
    if not console.is_terminal:
        console.width = 10_000  # A pipe gets one line a row.
    console.print(table)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A callback that draws a bar while standard error is a terminal."""
    console = _console(stderr=True)
    with rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.TaskProgressColumn(),
        rich.progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task("", total=None)
        yield lambda stage, done, total: bar.update(
            task, description=stage, completed=done, total=total or None
        )
