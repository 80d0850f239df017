"""The interface of a way to work through an open step."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from toten.messages import Reply
from toten.models.model import ToolSchema
from toten.phases.task.calls import Calls
from toten.phases.task.rounds import Finished, Round
from toten.phases.task.wanted import Wanted

CUT_OFF = "The reply was cut off at the length limit, so nothing was run. Write a shorter one."


class Dialect(ABC):
    """How the model of one open step is told of its tools, and how its replies are carried out."""

    prompt: str
    """The name of the prompt that explains this way of working."""
    examples: Sequence[str] = ()
    """Exchanges to show a model whose profile asks for examples."""

    def __init__(self, calls: Calls, wanted: Wanted) -> None:
        self.calls, self.wanted = calls, wanted

    def listing(self) -> str | None:
        """The tools, where they go in the prompt."""
        return None

    def tools(self) -> Sequence[ToolSchema]:
        """The tools, where they go in the request."""
        return ()

    def grammar(self, stuck: bool) -> str | None:
        """GBNF for the next reply. `stuck` says that the last one only repeated an earlier one."""
        return None

    @abstractmethod
    async def take(self, reply: Reply, address: str) -> Round | Finished:
        """Do what a reply asks, making its calls beneath the address."""

    def without_calls(self, reply: Reply) -> Round | Finished:
        """A reply that runs nothing is the result, if it is whole and of the wanted type."""
        if reply.truncated:
            return Round.unusable(reply, CUT_OFF)
        try:
            return self.wanted.from_text(reply.text, self.calls.finish)
        except ValueError as error:
            return Round.unusable(reply, str(error))

    async def aclose(self) -> None:  # noqa: B027
        """Let go of whatever the step held."""
