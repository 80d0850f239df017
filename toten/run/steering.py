"""What a person says while a run is under way."""

from collections import deque

from toten.messages import Message
from toten.run.journal import Journal
from toten.trace.events import Steered
from toten.trace.values import capture


class Steering:
    """Serves a run and its subagents. Any thread may append to `inbox`.

    A message changes only replies and calls that are still to be made, and those are recorded in their turn. So a
    resume need not know at which point each message was heard.
    """

    def __init__(self, journal: Journal) -> None:
        self.inbox: deque[str] = deque()
        self._journal = journal
        self._heard = [event.text for event in journal.state.events if isinstance(event, Steered)]
        self._at_start = len(self._heard)
        self._told: dict[tuple[str, str], int] = {}

    def tell(self, run_id: str, role: str) -> list[Message]:
        """Everything that was said, to close a request with."""
        self._hear()
        if self._heard:
            self._told[run_id, role] = len(self._heard)
        return [Message(role="user", content=text) for text in self._heard]

    def is_news_to(self, run_id: str, *roles: str) -> bool:
        """Whether something was said that the models in these roles have yet to be told."""
        self._hear()
        return bool(self._heard) and all(
            self._told.get((run_id, role), self._at_start) < len(self._heard) for role in roles
        )

    def _hear(self) -> None:
        while self.inbox:
            self._heard.append(capture(self.inbox.popleft()).json)
            self._journal.record(Steered(address=f"steer/{len(self._heard)}", text=self._heard[-1]))
