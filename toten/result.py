"""`AgentLoopResult`: what a run gives back."""

from dataclasses import dataclass, field
from typing import Any, Generic

from typing_extensions import TypeVar

from toten.trace.redaction import unredacted
from toten.trace.state import AgentLoopState
from toten.types import Pending, Status, Usage

Output = TypeVar("Output", default=Any, covariant=True)

ENDED = (Status.APPROVED, Status.IMPOSSIBLE, Status.REFUSED, Status.STALLED)
"""The outcomes that a resume would only repeat."""


@dataclass(frozen=True)
class AgentLoopResult(Generic[Output]):
    """`final_answer` is the answer as text or, when the run is not done, why it stopped."""

    status: Status
    final_answer: str
    output: Output | None
    state: AgentLoopState = field(repr=False)

    @property
    def done(self) -> bool:
        """True only when every check, and the critic, approved."""
        return self.status is Status.APPROVED

    @property
    def draft(self) -> Any:
        """When not done, the last answer that was not approved."""
        answers = [iteration.answer for iteration in unredacted(self.state).iterations if iteration.answered]
        return answers[-1] if answers and not self.done else None

    @property
    def pending(self) -> list[Pending]:
        """When paused, the calls that wait for a person."""
        return unredacted(self.state).pending

    @property
    def usage(self) -> Usage:
        return self.state.usage

    def __str__(self) -> str:
        return self.final_answer

    def _repr_html_(self) -> str:
        """What a notebook shows. Notebooks get saved and shared, so it draws on the record, which has no secrets."""
        from toten.trace.viewer.notebook import notebook_html

        return notebook_html(self.state)
