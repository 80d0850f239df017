"""What is said to a model and what it says back, in no provider's own terms."""

from typing import Any, Literal

from pydantic import Field

from toten.files import File
from toten.types import Data, Usage

Role = Literal["planner", "actor", "critic", "ask", "summary", "judge"]


class ToolCall(Data):
    """A model's request for a tool. `arguments` is the JSON text as it came."""

    id: str = ""
    name: str
    arguments: str = "{}"
    opaque: dict[str, Any] = Field(default_factory=dict, description="Provider fields to send back unchanged.")


class Message(Data):
    """One message of a request."""

    role: Literal["system", "user", "assistant", "tool"]
    content: str
    files: tuple[File, ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    opaque: dict[str, Any] | None = Field(default=None, description="Provider fields to send back unchanged.")


class Reply(Data):
    """A model's whole reply."""

    text: str = ""
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    refusal: str | None = None
    truncated: bool = False
    usage: Usage = Field(default_factory=Usage)
    model: str | None = Field(default=None, description="The model that answered, where the server says.")
    opaque: dict[str, Any] | None = Field(default=None, description="Provider fields to send back unchanged.")

    def as_message(self) -> Message:
        """This reply, for the history of the next request."""
        return Message(role="assistant", content=self.text, tool_calls=self.tool_calls, opaque=self.opaque)
