"""Self-contained HTML reports: no script, no link to anything, and every name stays text."""

import base64
import datetime
import io
import re
from collections import Counter
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from napari_splice.archive import Archive, Match, SearchResult
from napari_splice.embedding import Patch
from napari_splice.embedding.patches import THUMBNAIL
from napari_splice.errors import OutputError, SlideError
from napari_splice.evaluation import figures, tables
from napari_splice.evaluation.comparison import Comparison
from napari_splice.evaluation.votes import Evaluation, Outcome
from napari_splice.extras import require_extra
from napari_splice.files import refuse_existing, writing
from napari_splice.search import Signature, pair_patches

_LABELS_DRAWN = 24
_MISSES = 12
_PAIRS = 2
_MATCHES_ON_A_PAGE = 10


class Miss(NamedTuple):
    outcome: Outcome
    pairs: list[tuple[Patch, Patch]]


def check_report_path(path: Path, overwrite: bool = False) -> None:
    """Fail before long work whose report could not be written. It replaces nothing but HTML."""
    require_extra("jinja2", "report", "A report")
    if path.suffix.lower() not in (".html", ".htm"):
        raise OutputError(f"A report is an HTML file, so {path} should end in .html.")
    refuse_existing(path, overwrite)
    try:
        with path.open("rb") as file:
            start = file.read(64).strip()
    except OSError:
        return
    if start and not start.startswith(b"<"):
        raise OutputError(f"{path} holds something other than a report. Choose another name.")


def write_report(
    path: Path,
    archive: Archive,
    evaluation: Evaluation,
    comparison: Comparison | None = None,
    *,
    overwrite: bool = False,
    identify: bool = False,
) -> None:
    """An evaluation's tables, confusion matrix, chord diagram and worst misses.

    Slides are called by their case number, unless `identify` asks for their file names.
    """
    check_report_path(path, overwrite)
    names, confusion = _drawn_confusion(evaluation)
    _write(
        path,
        "evaluation.html",
        archive,
        evaluation=evaluation,
        comparison=comparison,
        tables=tables,
        identify=identify,
        names=names,
        confusion=confusion.tolist(),
        chords=figures.chords(names, confusion),
        curve=comparison and figures.percentile_curve(comparison),
        misses=[_pictured(archive, outcome) for outcome in worst_misses(evaluation)],
    )


def write_search_report(
    path: Path,
    archive: Archive,
    query: str,
    result: SearchResult,
    *,
    overwrite: bool = False,
    identify: bool = False,
) -> None:
    """One page on the search for the slide called `query`: the vote and ten matches at most.

    Other patients' numbers and file names are left out, unless `identify` asks for them.
    """
    check_report_path(path, overwrite)
    # Every voter is shown, in place of the farthest other matches.
    others = [match for match in result.matches if not match.votes]
    shown = [*result.voters, *others][:_MATCHES_ON_A_PAGE]
    matches = sorted(shown, key=lambda match: match.distance)
    if result.scale_um:
        matches = [_with_picture_of_hit(archive, match) for match in matches]
    _write(
        path, "search.html", archive, query=query, result=result, matches=matches, identify=identify
    )


def _with_picture_of_hit(archive: Archive, match: Match) -> Match:
    """From the slide itself, or if that is offline, cut from what the archive holds."""
    pair = match.pairs[0]
    try:
        picture = archive.picture(match.case, pair.match_box, THUMBNAIL)
    except SlideError:
        picture = pair.stored_picture
    return replace(match, pairs=[replace(pair, match_thumbnail=picture)])


def worst_misses(evaluation: Evaluation) -> list[Outcome]:
    """Wrong votes before withheld ones, nearest first, taking each kind of mistake in turn."""
    findable = {label.name for label in evaluation.labels if label.findable}
    rule = evaluation.rule
    missed = [o for o in evaluation.outcomes if o.said[rule] != o.truth != o.said["top1"]]
    seen: Counter[object] = Counter()
    keyed = []
    for outcome in sorted(missed, key=lambda outcome: outcome.distance):
        said = outcome.said[rule]
        patient, kind = outcome.case.patient or outcome.case.id, (outcome.truth, said)
        key = outcome.truth not in findable, said is None, seen[patient] + seen[kind]
        keyed.append((key, outcome))
        seen.update([patient, kind])
    return [outcome for _, outcome in sorted(keyed, key=lambda pair: pair[0])[:_MISSES]]


def _pictured(archive: Archive, outcome: Outcome) -> Miss:
    query, match = archive.patches(outcome.case), archive.patches(outcome.nearest)
    pairs = pair_patches(Signature.of(query), Signature.of(match), "barcode")[:_PAIRS]
    return Miss(outcome, [(query[pair.query], match[pair.match]) for pair in pairs])


def _drawn_confusion(evaluation: Evaluation) -> tuple[list[str], NDArray[np.int64]]:
    """The matrix and its columns' names, with the rarest of many labels taken together."""
    names, matrix = [label.name for label in evaluation.labels], evaluation.confusion()
    if len(names) > _LABELS_DRAWN + 1:
        starts = list(range(_LABELS_DRAWN + 1))
        matrix = np.add.reduceat(np.add.reduceat(matrix, starts), [*starts, len(names)], axis=1)
        names[_LABELS_DRAWN:] = [f"{len(names) - _LABELS_DRAWN} others, as one"]
    return [*names, "no vote"], matrix


def _picture(rgb: NDArray[np.uint8]) -> str:
    Image.fromarray(rgb).save(stream := io.BytesIO(), "JPEG", quality=90)
    return "data:image/jpeg;base64," + base64.b64encode(stream.getvalue()).decode()


def _without_file_name(note: str) -> str:
    """A note on one case starts with its file name and its number."""
    return re.sub(r"(?s)^.* \(case (\d+)\) ", r"Case \1 ", note)


def _write(path: Path, template: str, archive: Archive, **values: object) -> None:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("napari_splice.evaluation"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["picture"] = _picture
    environment.filters["note"] = str if values["identify"] else _without_file_name
    page = environment.get_template(template).render(
        archive=archive.path.name,
        slides=len(archive),
        encoder=archive.recipe.encoder,
        date=datetime.date.today().isoformat(),
        version=version("napari-splice"),
        **values,
    )
    with writing(path, overwrite=True) as partial:
        partial.write_text(page, encoding="utf-8", errors="replace")
