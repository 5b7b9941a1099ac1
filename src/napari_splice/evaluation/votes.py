"""How often an archive's vote is right on its own cases."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_splice.archive import LOSSY_COLUMN, Archive, Case, Query, Ranking
from napari_splice.errors import ArchiveError
from napari_splice.evaluation import leave_out
from napari_splice.evaluation.leave_out import REFINED_RULES, Answer, Rule
from napari_splice.evaluation.metrics import NO_VOTE, Metrics, Scores, score
from napari_splice.progress import Progress, silent
from napari_splice.search import FEWEST_SEARCHES, PAPER_VOTERS, SlideLabels
from napari_splice.words import counted

MAX_LABELS = 1000


class Label(NamedTuple):
    """A diagnosis, or a value of whichever column is scored."""

    name: str
    slides: int
    patients: int

    @property
    def findable(self) -> bool:
        """With its only patient left out, nothing has it."""
        return self.patients > 1


class Outcome(NamedTuple):
    case: Case
    truth: str
    said: dict[Rule, str | None]
    nearest: Case
    distance: float


class SameLab(NamedTuple):
    """How often the top match is from the query's lab, and how often a random one would be."""

    observed: float
    by_chance: float


@dataclass(frozen=True)
class Evaluation:
    column: str
    ranking: Ranking
    labels: list[Label]
    """Commonest first: the order of `Scores.by_label` and of the confusion matrix."""
    outcomes: list[Outcome]
    scores: dict[Rule, Scores]
    baseline: Metrics
    """The score of always guessing the commonest label."""
    same_lab: SameLab | None
    notes: list[str]

    @property
    def rules(self) -> dict[Rule, str]:
        """The title of each rule that was scored."""
        return {rule: REFINED_RULES[rule] for rule in self.scores}

    @property
    def rule(self) -> Rule:
        """The rule by which a search with this ranking votes."""
        return "vote" if "vote" in self.scores else "mv5"

    @property
    def right_when_given(self) -> float | None:
        """The part of the votes given that were right; None if none was given."""
        given = [o.said[self.rule] == o.truth for o in self.outcomes if o.said[self.rule]]
        return float(np.mean(given)) if given else None

    @property
    def summary(self) -> str:
        """The result in a few sentences."""
        slides, right = f"{len(self.outcomes):,} slides", self.right_when_given
        vote = f"No vote on {self.column} was given for any of {slides}."
        if right is not None:
            given = 1 - self.scores[self.rule].no_vote
            vote = (
                f"A vote on {self.column} was given for {given:.0%} of {slides}, "
                f"and {right:.0%} of those votes were right."
            )
        top = self.scores["top1"]
        return (
            f"{vote} The nearest case was right for {top.metrics.accuracy:.0%} (95% interval "
            f"{top.low.accuracy:.0%} to {top.high.accuracy:.0%}). Always guessing "
            f"“{self.labels[0].name}” is right for {self.baseline.accuracy:.0%}."
        )

    def confusion(self, rule: Rule | None = None) -> NDArray[np.int64]:
        """Slides by true label (rows) and by vote (columns, the last for no vote)."""
        position = {label.name: number for number, label in enumerate(self.labels)}
        matrix = np.zeros((len(position), len(position) + 1), np.int64)
        for (truth, said), cases in self._cells[rule or self.rule].items():
            matrix[position[truth], NO_VOTE if said is None else position[said]] = len(cases)
        return matrix

    def cases(self, truth: str, said: str | None, rule: Rule | None = None) -> list[Case]:
        """The cases in one cell of the confusion matrix; `said` is None for no vote."""
        return self._cells[rule or self.rule].get((truth, said), [])

    @cached_property
    def _cells(self) -> dict[Rule, dict[tuple[str, str | None], list[Case]]]:
        cells: dict[Rule, dict[tuple[str, str | None], list[Case]]] = {r: {} for r in self.scores}
        for outcome in self.outcomes:
            for rule, said in outcome.said.items():
                cells[rule].setdefault((outcome.truth, said), []).append(outcome.case)
        return cells


def evaluate(
    archive: Archive,
    label: str = "diagnosis",
    ranking: Ranking = "refined",
    progress: Progress = silent,
) -> Evaluation:
    """Search with each slide that has a value in the column `label`, its patient left out."""
    column = archive.column(Query(ranking=ranking, column=label).column)
    progress("Reading the archive", 0, 0)
    snapshot = archive.snapshot()
    cases, by_slide = snapshot.cases, labels_to_score(snapshot.cases, column, snapshot.patients)
    if ranking == "barcode":
        answers = leave_out.by_barcode(snapshot.barcodes, by_slide, progress)
    else:
        answers = leave_out.refined(snapshot.leave_out(by_slide), by_slide, progress)
    evaluation = summarise(cases, by_slide, column, ranking, answers)
    evaluation.notes.extend(snapshot.damage)
    return evaluation


def labels_to_score(
    cases: Sequence[Case], column: str, patients: Sequence[Hashable | None]
) -> SlideLabels:
    """The cases' labels and patients, or the reason why they cannot be evaluated."""
    by_slide = SlideLabels([case.value(column) for case in cases], patients)
    labels = _labels(by_slide)
    slides = sum(label.slides for label in labels)
    if not labels:
        raise ArchiveError(f"No slide has a {column}. Import a case table first.")
    if len(labels) == 1:
        raise ArchiveError(
            f"Every labelled slide has the {column} “{labels[0].name}”, so there is nothing to "
            "tell apart."
        )
    if slides <= PAPER_VOTERS:
        raise ArchiveError(
            f"Only {counted(slides, 'slide')} have a {column}, and a vote of {PAPER_VOTERS} others "
            f"needs at least {PAPER_VOTERS + 1}."
        )
    if not any(label.findable for label in labels):
        raise ArchiveError(
            f"Each {column} has only one patient, so none can be found with that patient left out."
        )
    if len(labels) > MAX_LABELS:
        raise ArchiveError(f"“{column}” has over {MAX_LABELS:,} values. Choose a coarser column.")
    return by_slide


def summarise(
    cases: Sequence[Case],
    by_slide: SlideLabels,
    column: str,
    ranking: Ranking,
    answers: Iterable[Answer],
) -> Evaluation:
    labels = _labels(by_slide)
    outcomes = [
        Outcome(cases[query], by_slide.values[query] or "", said, cases[nearest], distance)
        for query, nearest, distance, said in answers
    ]
    code: dict[str | None, int] = {label.name: number for number, label in enumerate(labels)}
    code[None] = NO_VOTE
    truth = np.array([code[outcome.truth] for outcome in outcomes])
    patients = by_slide.groups[by_slide.labelled]

    def scored(said: Iterable[int]) -> Scores:
        return score(truth, np.fromiter(said, np.intp), patients, len(labels))

    same_lab = _same_lab(outcomes, patients.tolist())
    notes = list(_notes(by_slide, labels, column, ranking))
    if copies := sum(bool(case.value(LOSSY_COLUMN)) for case in cases):
        notes.append(f"Slides that were indexed from lossy copies: {copies:,}.")
    if same_lab:
        notes.append(
            f"The top match came from the same lab for {same_lab.observed:.0%} of the slides; "
            f"by chance it would for {same_lab.by_chance:.0%}."
        )
    return Evaluation(
        column,
        ranking,
        labels,
        outcomes,
        {
            rule: scored(code[outcome.said[rule]] for outcome in outcomes)
            for rule in outcomes[0].said
        },
        scored([0] * len(truth)).metrics,
        same_lab,
        notes,
    )


def _labels(by_slide: SlideLabels) -> list[Label]:
    patients: dict[str, list[int]] = defaultdict(list)
    for name, group in zip(by_slide.values, by_slide.groups.tolist(), strict=True):
        if name:
            patients[name].append(group)
    labels = (Label(name, len(groups), len(set(groups))) for name, groups in patients.items())
    return sorted(labels, key=lambda label: (-label.slides, label.name))


def _same_lab(outcomes: list[Outcome], patients: list[int]) -> SameLab | None:
    known = [(o, patient) for o, patient in zip(outcomes, patients, strict=True) if o.case.lab]
    labs = Counter(outcome.case.lab for outcome, _ in known)
    own = Counter(patient for _, patient in known)
    own_in_lab = Counter((patient, outcome.case.lab) for outcome, patient in known)
    rows = [
        (o.case.lab == o.nearest.lab, (labs[o.case.lab] - own_in_lab[p, o.case.lab]) / others)
        for o, p in known
        if o.nearest.lab and (others := len(known) - own[p])
    ]
    return SameLab(*np.mean(rows, axis=0).tolist()) if rows and len(labs) > 1 else None


def _notes(
    by_slide: SlideLabels, labels: list[Label], column: str, ranking: Ranking
) -> Iterable[str]:
    scored = int(by_slide.labelled.sum())
    unknown = sum(
        bool(v) and not p for v, p in zip(by_slide.values, by_slide.patients, strict=True)
    )
    if not unknown:
        yield "Each slide was searched with all slides of its patient left out."
    else:
        which = (
            "Patients are"
            if unknown == scored
            else f"For {counted(unknown, 'slide')} the patient is"
        )
        yield (
            f"{which} unknown, so only the slide itself was left out. If such a patient has "
            "other slides here, the scores are too high."
        )
    if unlabelled := len(by_slide.values) - scored:
        yield f"Not scored, for lack of a {column}: {counted(unlabelled, 'slide')}."
    if alone := [label.name for label in labels if not label.findable]:
        yield f"Cannot be found, having one patient only: {_some(alone)}."
    if ranking == "barcode":
        yield "These are the paper's counts. A search withholds one whose slides are not close."
    elif len(np.unique(by_slide.groups[by_slide.labelled])) <= FEWEST_SEARCHES:
        yield f"A vote needs over {FEWEST_SEARCHES} patients with a {column}, to be tested on."


def _some(names: list[str], most: int = 12) -> str:
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return "; ".join(names[:most]) + rest
