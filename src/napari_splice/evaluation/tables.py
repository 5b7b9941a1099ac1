"""Results as rows of text, the same in the terminal, the window and the report."""

from typing import NamedTuple

from napari_splice.evaluation.comparison import Comparison
from napari_splice.evaluation.leave_out import RULES
from napari_splice.evaluation.votes import Evaluation


class Table(NamedTuple):
    columns: list[str]
    rows: list[list[str]]


def scores_table(evaluation: Evaluation) -> Table:
    """Each rule's metrics with their 95% intervals, and the baseline."""
    rows = []
    for rule, title in evaluation.rules.items():
        scores = evaluation.scores[rule]
        cells = zip(scores.metrics, scores.low, scores.high, strict=True)
        intervals = [f"{value:.2f} ({low:.2f}–{high:.2f})" for value, low, high in cells]
        rows.append([title, *intervals, f"{scores.no_vote:.2f}"])
    rows.append(["Commonest", *(f"{value:.2f}" for value in evaluation.baseline), ""])
    return Table(["Rule", "Accuracy", "Precision", "Recall", "F1", "No vote"], rows)


def labels_table(evaluation: Evaluation) -> Table:
    """For each label, F1 under each rule, and the precision and recall of the vote."""
    rows = []
    for number, label in enumerate(evaluation.labels):
        vote = evaluation.scores[evaluation.rule].by_label[number]
        f1 = [evaluation.scores[rule].by_label[number].f1 for rule in RULES]
        values = [f"{value:.2f}" for value in (*f1, vote.precision, vote.recall)]
        name = label.name if label.findable else f"{label.name} (one patient)"
        rows.append([name, f"{label.slides:,}", f"{label.patients:,}", *values])
    f1_titles = [f"{title} F1" for title in RULES.values()]
    heading = evaluation.column[0].upper() + evaluation.column[1:]
    of_vote = [
        f"{evaluation.rules[evaluation.rule]} {metric}" for metric in ("precision", "recall")
    ]
    return Table([heading, "Slides", "Patients", *f1_titles, *of_vote], rows)


def comparison_table(comparison: Comparison) -> Table:
    """Accuracy and macro F1 under each rule."""
    rows = []
    for trial in comparison.trials:
        metrics = [trial.evaluation.scores[rule].metrics for rule in RULES]
        values = (f"{value:.2f}" for one in metrics for value in (one.accuracy, one.f1))
        rows.append([trial.method.title, *values])
    titles = (f"{title} {metric}" for title in RULES.values() for metric in ("accuracy", "F1"))
    return Table(["Method", *titles], rows)


def costs_table(comparison: Comparison) -> Table:
    """Patches, bytes and seconds a slide, and the seconds of the whole leave-one-out."""
    rows = [
        [
            trial.method.title,
            f"{trial.patches:.1f} ± {trial.patches_deviation:.1f}",
            f"{trial.barcode_bytes:,.0f}",
            f"{trial.vector_bytes:,.0f}",
            f"{trial.selecting:.3f}",
            f"{trial.embedding:.2f}",
            f"{trial.searching:.3f}",
        ]
        for trial in comparison.trials
    ]
    costs = ["Patches", "Barcode bytes", "Vector bytes", "Select (s)", "Embed (s)"]
    return Table(["Method", *costs, "All searches (s)"], rows)
