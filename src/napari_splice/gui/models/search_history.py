"""What has been asked with one slide, in order."""

from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from napari_splice.archive import Example
from napari_splice.embedding.regions import Region, frozen_region


class Question(NamedTuple):
    """The fields of a `Query` that say what tissue is sought."""

    region: Region | None = None
    like: tuple[Example, ...] = ()
    unlike: tuple[Example, ...] = ()

    def marked(self, example: Example, like: bool | None) -> Self:
        """A case is an example once, by the place in it that was marked last."""
        others = (
            tuple(e for e in side if (e.case_id or e) != (example.case_id or example))
            for side in (self.like, self.unlike)
        )
        return self._replace(
            like=next(others) + (example,) * (like is True),
            unlike=next(others) + (example,) * (like is False),
        )

    def mark_of(self, case_id: int) -> bool | None:
        sides = (True, self.like), (False, self.unlike)
        return next((like for like, side in sides for e in side if e.case_id == case_id), None)


@dataclass
class History:
    steps: list[Question | None] = field(default_factory=lambda: [None])
    """None is the slide without a search."""
    position: int = 0
    patient: str | None = None
    only_patient: bool = False
    """Whether only that patient's slides are searched, instead of being left out."""

    @property
    def question(self) -> Question | None:
        return self.steps[self.position]

    def can_go(self, steps: int) -> bool:
        return 0 < self.position + steps < len(self.steps)

    def add(self, question: Question | None, *, replacing: bool = False) -> None:
        """As in a browser, what lay ahead is forgotten. `replacing` forgets the present too."""
        if question != self.question:
            stays = not self.position or (self.question is not None and not replacing)
            self.steps[self.position + stays :] = [question]
            self.position = len(self.steps) - 1

    def keep_cases(self, case_ids: Container[int]) -> None:
        """Forget the examples from any other case."""
        for position, question in enumerate(self.steps):
            if question is not None:
                like, unlike = (
                    tuple(e for e in side if e.case_id is None or e.case_id in case_ids)
                    for side in (question.like, question.unlike)
                )
                self.steps[position] = Question(question.region, like, unlike)

    def to_json(self) -> dict[str, Any]:
        """The present question only."""
        stored: dict[str, Any] = {"patient": self.patient, "only": self.only_patient}
        if (question := self.question) is not None:
            stored["region"] = question.region
            for name, side in (("like", question.like), ("unlike", question.unlike)):
                stored[name] = [(example.region, example.case_id) for example in side]
        return stored

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        history = cls(patient=stored["patient"], only_patient=stored["only"])
        if "region" in stored:
            like, unlike = (tuple(Example(*e) for e in stored[side]) for side in ("like", "unlike"))
            region = stored["region"] and frozen_region(stored["region"])
            history.add(Question(region, like, unlike))
        return history
