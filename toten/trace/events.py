"""The events that make up a run.

An address is a path that timing cannot change: `2` is the second iteration, `2/plan/0` its first request for a plan,
`2/3` its third step and that step's outermost call, and `2/3/7/c1` a call for element 7 of that step's list.
A source is the address of a call or a step, and covers every call beneath it.
"""

from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, SerializeAsAny
from pydantic.json_schema import SkipJsonSchema

from toten.messages import Message, Reply, Role
from toten.trace.values import Recipe
from toten.types import Data, Pending, Plan, Status, Verdict

FORMAT_VERSION = 1


class Event(Data):
    """What every event has. The journal fills in the ids, the sequence number and the time."""

    stored: ClassVar[bool] = True

    type: str
    version: int = FORMAT_VERSION
    run_id: str = ""
    correlation_id: str = ""
    sequence: int = 0
    time: datetime = datetime.min.replace(tzinfo=UTC)
    address: str = ""
    redacted: list[str] | None = Field(default=None, description="The fields that had secrets taken out.")

    @property
    def iteration(self) -> int | None:
        """The iteration that the event belongs to, counted from 1."""
        head = self.address.partition("/")[0]
        return int(head) if head.isdecimal() and len(head) < 10 else None


class RunStarted(Event):
    """The goal, and what the run was set up with."""

    type: Literal["run_started"] = "run_started"
    goal: str
    context: Any = None
    context_recipes: dict[str, Recipe] = Field(default_factory=dict)
    name: str | None = None
    models: dict[str, str] = Field(default_factory=dict, description="The model of each phase.")
    tools: dict[str, str] = Field(default_factory=dict, description="A digest of each tool's schemas.")
    output_schema: dict[str, Any] | None = None
    runtime: str | None = Field(default=None, description="Its runtime's identity, unless that is its parent's.")
    max_iterations: int
    parent_run_id: str | None = None
    parent_address: str | None = None
    untrusted: list[str] = Field(
        default_factory=list, description="Origins of untrusted data that the run starts with."
    )
    review_plans: bool = False
    labels: dict[str, Any] = Field(default_factory=dict, description="Notes from whatever started the run.")


class RunResumed(Event):
    """A new owner took the run up."""

    type: Literal["run_resumed"] = "run_resumed"
    max_iterations: int


class ModelStarted(Event):
    """A request. It opens with the first `shared` messages of the request at `follows`, and goes on with `messages`."""

    type: Literal["model_started"] = "model_started"
    role: Role
    model: str
    provider: str | None = None
    follows: int | None = Field(default=None, description="The sequence number of an earlier request.")
    shared: int = 0
    messages: list[Message]


class ModelReplied(Event):
    """A reply, whether or not it could be used."""

    type: Literal["model_replied"] = "model_replied"
    role: Role
    model: str
    reply: Reply
    seconds: float


class StepOutline(Data):
    """One statement of a plan."""

    address: str
    name: str
    source: str


class PlanWritten(Event):
    """A plan and what the checker found. Only a plan with no problems runs."""

    type: Literal["plan_written"] = "plan_written"
    plan: Plan
    steps: list[StepOutline] = Field(default_factory=list)
    problems: list[str] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)


class CallEvent(Event):
    """What both ends of a call say about it."""

    tool: str
    arguments: dict[str, Any]
    sources: list[str] = Field(default_factory=list, description="Where the arguments and conditions came from.")
    repeatable: bool = Field(default=False, description="True for read-only and idempotent tools.")
    written: dict[str, Any] | None = Field(
        default=None, description="The arguments as the model wrote them, if a person or a hook changed them."
    )
    untrusted: list[str] = Field(
        default_factory=list, description="Origins of untrusted data behind the call and, at its end, in its result."
    )

    @property
    def edited(self) -> bool:
        return self.written is not None


class CallStarted(CallEvent):
    """Recorded before the tool is called."""

    type: Literal["call_started"] = "call_started"
    spills: bool = Field(default=False, description="True for an effect on untrusted data, which it may store.")


Outcome = Literal["ok", "error", "unknown", "refused"]


class CallFinished(CallEvent):
    """How a call ended. One that was refused or reused never started."""

    type: Literal["call_finished"] = "call_finished"
    outcome: Outcome = "ok"
    result: Any = None
    recipe: Recipe | None = None
    error: str | None = None
    reused_from: str | None = None
    web: bool = Field(default=False, description="True when the result is public web content.")
    runtime: str | None = Field(default=None, description="The runtime's identity, once the run has used it.")
    seconds: float = 0.0


class Asked(Event):
    """The run needs a person's decision."""

    type: Literal["asked"] = "asked"
    pending: Pending
    about: str = Field(description="A digest of the arguments that the decision will cover.")


class Decided(Event):
    """A person's decision on what is pending at this address, or the decision of the hooks."""

    type: Literal["decided"] = "decided"
    decision: Literal["allow", "edit", "deny", "result"]
    value: Any = Field(default=None, description="The arguments, the reason or the result.")
    recipe: Recipe | None = None
    by: Literal["person", "hook"] = "person"
    about: str | None = Field(default=None, description="A digest of the call that the hooks decided on.")


class Steered(Event):
    """Something that the person said while the run was under way."""

    type: Literal["steered"] = "steered"
    message: str


class SubagentEvent(Event):
    """An event of the subagent's run that the call at this address started."""

    type: Literal["subagent_event"] = "subagent_event"
    name: str
    event: "StoredEvent"

    @property
    def names(self) -> list[str]:
        """The subagents that the event came up through, outermost first."""
        return [self.name, *(self.event.names if isinstance(self.event, SubagentEvent) else ())]


class LiveSubagentEvent(SubagentEvent):
    """A subagent's `LiveEvent`."""

    stored: ClassVar[bool] = False

    event: SerializeAsAny[Event]  # type: ignore[assignment]


def innermost(event: Event) -> Event:
    """The event itself or, for a subagent's at any depth, the event as that subagent recorded it."""
    while isinstance(event, SubagentEvent):
        event = event.event
    return event


class StepFinished(Event):
    """A step's value, or why it has none."""

    type: Literal["step_finished"] = "step_finished"
    name: str
    result: Any = None
    recipe: Recipe | None = None
    error: str | None = None
    skipped: bool = False
    sources: list[str] = Field(default_factory=list)


class AnswerProposed(Event):
    """The value of the plan's answer, before anything has judged it."""

    type: Literal["answer_proposed"] = "answer_proposed"
    value: Any
    sources: list[str] = Field(default_factory=list)


Judge = Literal["engine", "checks", "critic", "hook", "person"]


class VerdictGiven(Event):
    """The end of an iteration. An approval `by` anything but the critic means that no critic was set."""

    type: Literal["verdict_given"] = "verdict_given"
    verdict: Verdict
    by: Judge


class RunFinished(Event):
    """How the run ended, until it is resumed. In a stream, `result` is the `AgentLoopResult`."""

    type: Literal["run_finished"] = "run_finished"
    status: Status
    final_answer: str
    output: Any = None
    output_recipe: Recipe | None = None
    pending: list[Pending] = Field(default_factory=list)
    result: SkipJsonSchema[Any] = Field(default=None, exclude=True, repr=False)


class LiveEvent(Event):
    """Sent to listeners and never stored. It repeats the sequence number of the last stored event."""

    stored: ClassVar[bool] = False


class TextDelta(LiveEvent):
    """A piece of a model's reply."""

    type: Literal["text_delta"] = "text_delta"
    role: Role
    text: str


class ReasoningDelta(LiveEvent):
    """A piece of a model's reasoning."""

    type: Literal["reasoning_delta"] = "reasoning_delta"
    role: Role
    text: str


class ReplyWithdrawn(LiveEvent):
    """The deltas sent so far at this address came from a request that broke off. It is being made again."""

    type: Literal["reply_withdrawn"] = "reply_withdrawn"
    reason: str


class AnswerDelta(LiveEvent):
    """A piece of the answer, not yet judged. Those since the last withdrawal add up to an approved `final_answer`."""

    type: Literal["answer_delta"] = "answer_delta"
    text: str


class AnswerWithdrawn(LiveEvent):
    """The answer's text so far no longer stands; clear it."""

    type: Literal["answer_withdrawn"] = "answer_withdrawn"
    reason: str


class Progress(LiveEvent):
    """What a running tool, or a model that is loading, says about itself."""

    type: Literal["progress"] = "progress"
    message: str
    metadata: dict[str, Any] = Field(default_factory=dict)


StoredEvent = Annotated[
    RunStarted
    | RunResumed
    | ModelStarted
    | ModelReplied
    | PlanWritten
    | CallStarted
    | CallFinished
    | Asked
    | Decided
    | Steered
    | SubagentEvent
    | StepFinished
    | AnswerProposed
    | VerdictGiven
    | RunFinished,
    Field(discriminator="type"),
]
