"""What a loop's `actor` can be besides a model: a way to work through open steps, with its limits."""

from dataclasses import KW_ONLY, dataclass

from toten.errors import UsageError
from toten.models.named import ModelLike


@dataclass(frozen=True)
class OpenActor:
    """`model` defaults to the loop's. `max_steps` is how many replies it may take for one open step."""

    model: ModelLike | None = None
    _: KW_ONLY
    max_steps: int = 25

    def __post_init__(self) -> None:
        if not isinstance(self.max_steps, int) or self.max_steps < 1:
            raise UsageError(f"max_steps must be 1 or more, not {self.max_steps!r}")


@dataclass(frozen=True)
class ToolActor(OpenActor):
    """The model calls tools, reply by reply. A plain model as `actor` works this way."""


@dataclass(frozen=True, kw_only=True)
class CodeActor(OpenActor):
    """The model writes Python in which tools are functions. It runs in a sandbox, never in this interpreter.

    `seconds` is the computing time of one piece of code, its tool calls aside, and `memory` is in bytes.
    """

    seconds: float = 30
    memory: int = 512 * 2**20

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(isinstance(limit, int | float) and limit > 0 for limit in (self.seconds, self.memory)):
            raise UsageError(f"seconds and memory must be positive numbers, not {self.seconds!r} and {self.memory!r}")
