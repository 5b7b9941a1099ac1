"""How often an archive's vote is right, the SPLICE paper's comparisons, and reports."""

from napari_splice.evaluation.comparison import Comparison, Trial, compare
from napari_splice.evaluation.leave_out import RULES, Rule
from napari_splice.evaluation.report import check_report_path, write_report, write_search_report
from napari_splice.evaluation.tables import (
    Table,
    comparison_table,
    costs_table,
    labels_table,
    scores_table,
)
from napari_splice.evaluation.votes import Evaluation, evaluate

__all__ = [
    "RULES",
    "Comparison",
    "Evaluation",
    "Rule",
    "Table",
    "Trial",
    "check_report_path",
    "compare",
    "comparison_table",
    "costs_table",
    "evaluate",
    "labels_table",
    "scores_table",
    "write_report",
    "write_search_report",
]
