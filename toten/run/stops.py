"""Signals that end a run with a status, from wherever it stands."""

from collections.abc import Sequence

from toten.types import Pending, Status


class Stopped(Exception):
    """Ends the run. `reason` is one sentence for the caller."""

    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status = status
        self.reason = reason


class Paused(Stopped):
    """Ends the run until a person has decided on these calls."""

    def __init__(self, pending: Sequence[Pending]) -> None:
        super().__init__(Status.PAUSED, f"The run waits for a person: {pending[0].message}")
        self.pending = list(pending)


class LimitReached(Stopped):
    """Ends the run whose meter is `owner`, and every subagent beneath it."""

    def __init__(self, reason: str, owner: object) -> None:
        super().__init__(Status.LIMIT, reason)
        self.owner = owner
