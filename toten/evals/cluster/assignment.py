"""What a worker is told: the terms of a batch, and each of its rows."""

from dataclasses import fields
from importlib.metadata import version
from typing import Any

from pydantic import Field

from toten.errors import UsageError
from toten.evals.budget import Budget
from toten.evals.fingerprint import Fingerprint
from toten.evals.goals import UNSET, Goal
from toten.evals.options import Standing
from toten.evals.results import RowResult
from toten.evals.runner import Row, Runner
from toten.trace.plain import original
from toten.trace.values import Recipe, capture, rebuild
from toten.types import Data


def traits_of(runner: Runner) -> Fingerprint:
    """What a worker must have in common with a batch to be given its rows."""
    return runner.fingerprint() | {"scorers": runner.grader.digest, "version_of_toten": version("toten")}


class Terms(Data):
    """What the submitter decides for all rows."""

    traits: Fingerprint
    approve: Standing | None
    budget: Budget
    worker_timeout: float
    labels: dict[str, Any] = Field(default_factory=dict)


class Assignment(Data):
    """A row as JSON. `earlier` is the result that the new one replaces."""

    goal: dict[str, Any]
    recipe: Recipe | None
    repeat: int
    run_id: str
    earlier: RowResult | None
    only_score: bool

    @staticmethod
    def of(row: Row, earlier: RowResult | None, only_score: bool) -> "Assignment":
        given = {each.name: value for each in fields(Goal) if (value := getattr(row.goal, each.name)) is not UNSET}
        goal = capture(given)
        if goal.recipe and not goal.recipe.exact:
            raise UsageError(
                f"The goal {row.goal.id} holds an object or a secret that cannot be sent to a worker. "
                "Use plain data and Files, and give anything else to the workers as deps."
            )
        return Assignment(
            goal=goal.json,
            recipe=goal.recipe,
            repeat=row.repeat,
            run_id=row.run_id,
            earlier=earlier,
            only_score=only_score,
        )

    def row(self) -> Row:
        return Row(Goal(**original(rebuild(self.goal, self.recipe))), self.repeat, self.run_id)
