"""`RowResult`: one line of `results.jsonl`."""

from enum import StrEnum
from typing import Any

from pydantic import Field

from toten.types import Data, Status, Usage


class Outcome(StrEnum):
    """What became of a row."""

    PASSED = "passed"
    FAILED = "failed"
    UNSCORED = "unscored"
    ERROR = "error"
    JUDGE_ERROR = "judge_error"


class Draft(Data):
    """One iteration's answer: whether it was approved, by whom, and whether it was right."""

    iteration: int
    approved: bool
    by: str
    right: bool


class RowResult(Data):
    """One try at one goal. `passed` is null where the answer could not be, or need not be, scored."""

    id: str
    repeat: int = 1
    status: Status
    passed: bool | None
    outcome: Outcome
    final_answer: str
    run_id: str
    goal: str
    expected: Any = None
    output: Any = None
    scorable: bool = Field(default=True, description="Whether the row counts in the pass rate.")
    should_fail: bool = Field(default=False, description="True for `expected: null`.")
    score: float | None = None
    cause: str | None = Field(default=None, description="The kind of failure, which groups rows in the report.")
    reason: str = ""
    provider_error: bool = False
    tags: list[str] = Field(default_factory=list)
    fields: dict[str, Any] = Field(default_factory=dict)
    iterations: int = 0
    seconds: float = 0.0
    usage: Usage = Field(default_factory=Usage.nothing)
    judge_usage: Usage | None = None
    drafts: list[Draft] = Field(default_factory=list)
    content: str = Field(default="", description="A digest of what was asked.")
    scoring: str = Field(default="", description="A digest of the scorers, and of what they were given to go by.")

    @property
    def is_error(self) -> bool:
        return self.outcome in (Outcome.ERROR, Outcome.JUDGE_ERROR)
