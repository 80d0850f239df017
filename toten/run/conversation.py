"""What the user has said besides the goal: the earlier turns of a session, and messages that steer a run.

A steering message is recorded as it arrives. It bears only on work that the record does not hold yet, so a resumed run
retraces its steps unchanged.
"""

from collections.abc import Sequence
from itertools import count, takewhile

from toten.messages import Message
from toten.run.journal import Journal
from toten.trace.events import CallStarted, ModelStarted, Steered
from toten.trace.values import capture

OVERTAKEN = "The user sent a new message first. Go on with that message in mind."

EARLIER_TURNS = Message(role="system", content="[The conversation so far, which the session's earlier runs hold.]")


def abridged(messages: Sequence[Message], history: Sequence[Message]) -> Sequence[Message]:
    """A request as the record keeps it. If each turn stored its history, a store would grow with the turns squared."""
    if history and history[0] in messages:
        start = messages.index(history[0])
        if tuple(messages[start : start + len(history)]) == tuple(history):
            return (*messages[:start], EARLIER_TURNS, *messages[start + len(history) :])
    return messages


class Steering:
    """The messages that the user sent while one run was under way."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.said: list[Steered] = [
            event
            for event in takewhile(bool, (journal.find(Steered, f"steering/{number}") for number in count(1)))
            if event
        ]
        self._places: dict[tuple[str, str], int] = {}

    def add(self, message: str) -> None:
        """Record a message."""
        self.said.append(Steered(address=f"steering/{len(self.said) + 1}", message=capture(message).json))
        self._journal.record(self.said[-1])

    def into(self, address: str, messages: Sequence[Message]) -> Sequence[Message]:
        """A request with every steering message, each at the place where this exchange first heard it."""
        heard = list(messages)
        for event in reversed(self.said):
            place = self._places.setdefault((address.rpartition("/")[0], event.address), len(messages))
            place = min(place, len(messages))
            while place < len(heard) and heard[place].role == "tool":  # nothing may part a call from its result
                place += 1
            heard.insert(place, Message(role="user", content=f"New message from the user: {event.message}"))
        return _alternating(heard, messages) if self.said else messages

    def unheard(self, within: str | None = None) -> list[Steered]:
        """The messages that came after the latest request to a planner or an actor, or to the actor of one step."""
        return self._since_request(("planner", "actor"), f"{within}/" if within else "")

    def overtakes(self, address: str) -> bool:
        """Whether a message has come that the model which wrote this call had not heard."""
        if not self.said:
            return False
        while address := address.rpartition("/")[0]:
            if self._journal.find(CallStarted, address):
                return bool(self.unheard(address))
        return bool(self._since_request(("planner",), ""))

    def _since_request(self, roles: tuple[str, ...], prefix: str) -> list[Steered]:
        for event in reversed(self._journal.state.events) if self.said else ():
            if isinstance(event, ModelStarted) and event.role in roles and event.address.startswith(prefix):
                return [each for each in self.said if each.sequence > event.sequence]
        return []


def _alternating(heard: list[Message], own: Sequence[Message]) -> list[Message]:
    """Join each steering message to a user's message before it, since some servers refuse two in a row."""
    joined: list[Message] = []
    originals = set(map(id, own))
    for message in heard:
        if id(message) not in originals and joined and joined[-1].role == "user":
            joined[-1] = joined[-1].model_copy(update={"content": f"{joined[-1].content}\n\n{message.content}"})
        else:
            joined.append(message)
    return joined
