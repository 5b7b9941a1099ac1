"""`napari-splice encoders`."""

from typing import Annotated

import typer

from napari_splice.cli.options import JsonOption
from napari_splice.cli.terminal import print_json, print_table, progress_bar, say


def encoders(
    fetch: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Get an encoder ready for use without a network. NAME=FILE takes local weights.",
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """List the encoders that turn tissue into barcodes, with licence, size and access."""
    if fetch is None:
        _list(as_json)
    else:
        _fetch(fetch, as_json)


def _list(as_json: bool) -> None:
    from napari_splice.embedding import DEFAULT_ENCODER, ENCODERS

    if as_json:
        facts = ("name", "title", "licence", "megabytes", "features", "gated", "access")
        rows = [{fact: getattr(spec, fact) for fact in facts} for spec in ENCODERS.values()]
        print_json({"default": DEFAULT_ENCODER, "encoders": rows})
        return
    print_table(
        ("Name", "Licence", "MB", "Access", "What it is"),
        ((s.name, s.licence, s.megabytes, s.access, s.title) for s in ENCODERS.values()),
    )
    say(f"\nThe default is {DEFAULT_ENCODER}. Any timm model, model folder or NAME=FILE works too.")


def _fetch(encoder: str, as_json: bool) -> None:
    from napari_splice.embedding import load_encoder, make_recipe

    with progress_bar() as progress:
        recipe = make_recipe(encoder, progress=progress)
    runs_as = load_encoder(recipe).runs_as
    if as_json:
        print_json({"name": recipe.encoder, "weights": recipe.weights, "runs_as": runs_as})
    else:
        say(f"{recipe.encoder} is ready, and runs as {runs_as}.")
