"""Takes secrets out of events on their way to a store, a listener or the caller.

The run itself works on the events as they are. A redacted copy names the fields that were changed, and marks the values
among them as inexact, so that a resume never takes a mask for the real thing.
"""

from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from typing import Any, TypeVar

from pydantic import BaseModel, PrivateAttr
from pydantic_core import to_json

from toten.errors import TraceError, UsageError
from toten.trace import events as ev
from toten.trace import secrets
from toten.trace.state import AgentLoopState
from toten.trace.summary import SESSION
from toten.trace.values import Recipe
from toten.types import Status

E = TypeVar("E", bound=ev.Event)
Redact = Callable[[str], str]

_STRUCTURE = frozenset(
    """about address base64 by correlation_id decision id media_type model models name outcome output_schema
    parent_address parent_run_id provider reason redacted reused_from role run_id runtime sources status tool
    tool_call_id tools type types""".split()  # noqa: SIM905
)
"""The fields that hold a trace together, as opposed to what people, models and tools said."""
_SAID: dict[type, Callable[[ev.Event], object]] = {
    kind: attrgetter(*kind.model_fields.keys() - _STRUCTURE - {"version", "sequence", "time", "seconds"})
    for kind in (ev.CallStarted, ev.CallFinished)
}
"""The other fields of the commonest events, which are mostly structure."""
_PLACING_LABELS = (SESSION, "run", "place", "turn", "summarises", "given")
_LONG_TEXT = 10_000
_WHOLE_CONTEXT = "context"


class RedactedState(AgentLoopState):
    """A state with secrets left out. It keeps the real events in memory, so that this process can resume it."""

    _real: AgentLoopState = PrivateAttr()
    _masked: dict[str, bytes] = PrivateAttr()
    """The secrets in the real events, which outlive the `SecretStr` that they came from."""

    @staticmethod
    def of(real: AgentLoopState, events: Iterable[ev.Event]) -> "RedactedState":
        shown = RedactedState.model_construct(**vars(AgentLoopState.from_events(events)))
        shown._real, fleeting = real, secrets.short_lived()
        changed = (old for old, new in zip(real.events, shown.events, strict=True) if fleeting and old is not new)
        shown._masked = {text: json for event in changed for text, json in _within(event, fleeting).items()}
        return shown


def unredacted(state: AgentLoopState) -> AgentLoopState:
    """The state with its secrets, if this process still has them."""
    if not isinstance(state, RedactedState):
        return state
    secrets.protect_while(state, state._masked)
    return state._real


def _within(event: ev.Event, known: dict[str, bytes], skip: set[str] | None = None) -> dict[str, bytes]:
    """The spellings that an event may hold."""
    try:
        if not skip and (said := _SAID.get(type(event))) and not vars(event).get("recipe"):
            json = to_json(said(event))
        else:
            json = event.__pydantic_serializer__.to_json(event, exclude=skip)
    except ValueError:  # what cannot be written as JSON is searched field by field
        return known
    found = set(filter(json.__contains__, set(known.values())))
    return {text: sign for text, sign in known.items() if sign in found} if found else {}


class Redaction:
    """Redacts the events of one run."""

    def __init__(self, redact: Redact | None) -> None:
        self._redact = redact
        self._clean: tuple[Any, dict[str, bytes]] = None, {}
        """The latest result, which its step often repeats, and the secrets that it is known not to hold."""

    def shown(self, event: E) -> E:
        """The event itself if it holds nothing to hide, and otherwise a copy."""
        found = known = secrets.known()
        if known and not (found := self._search(event, known)):
            self._clean = vars(event).get("result"), known
        if not found and self._redact is None:
            return event
        shown: E = _Redactor(sorted(found, key=len, reverse=True), self._redact).copy(event)
        return shown

    def _search(self, event: ev.Event, known: dict[str, bytes]) -> dict[str, bytes]:
        result, (clean, clean_of) = vars(event).get("result"), self._clean
        if result is not None and result is clean and event.type == "step_finished" and known == clean_of:
            return _within(event, known, {"result"})
        if isinstance(result, str) and len(result) > _LONG_TEXT:  # its JSON would be a second copy
            return _within(event, known, {"result"}) | {text: sign for text, sign in known.items() if text in result}
        return _within(event, known)


class _Redactor:
    def __init__(self, known: Sequence[str], redact: Redact | None) -> None:
        self._known, self._redact = known, redact

    def copy(self, value: Any) -> Any:
        """The very same object where nothing in it changes."""
        if isinstance(value, str):
            return self._text(value)
        if isinstance(value, list | tuple):
            items = type(value)(map(self.copy, value))
            return value if all(new is old for new, old in zip(items, value, strict=True)) else items
        if isinstance(value, dict):
            keys, items = self.copy(old_keys := list(value)), self.copy(old_items := list(value.values()))
            return value if keys is old_keys and items is old_items else dict(zip(keys, items, strict=True))
        return self._record(value) if isinstance(value, BaseModel) else value

    def _text(self, text: str) -> str:
        shown = text
        for secret in self._known:
            shown = shown.replace(secret, secrets.MASK)
        if self._redact and not isinstance(shown := self._redact(shown), str):
            raise UsageError(f"redact must return the text to keep, not {type(shown).__name__}")
        return text if shown == text else shown

    def _record(self, record: BaseModel) -> BaseModel:
        fields = ((name, old) for name, old in vars(record).items() if name not in _STRUCTURE)
        changes = {name: new for name, old in fields if (new := self.copy(old)) is not old}
        if changes and isinstance(record, Recipe):
            changes["exact"] = False
        if changes and isinstance(record, ev.Event):
            changes |= {"redacted": sorted({*(record.redacted or ()), *changes}), **_repairs(record, changes)}
        return record.model_copy(update=changes) if changes else record


def _repairs(event: ev.Event, changes: dict[str, Any]) -> dict[str, Any]:
    """What else must change in an event, now that these fields have."""
    if isinstance(event, ev.RunStarted):
        repairs: dict[str, Any] = {}
        if "context" in changes:
            lost = {name: Recipe(exact=False) for name in _changed_entries(event, changes["context"])}
            repairs["context_recipes"] = changes.get("context_recipes", event.context_recipes) | lost
        if "labels" in changes:
            repairs["labels"] = changes["labels"] | {k: v for k, v in event.labels.items() if k in _PLACING_LABELS}
        return repairs
    recipe = "output_recipe" if isinstance(event, ev.RunFinished) else "recipe"
    return (
        {recipe: Recipe(exact=False)}
        if recipe in vars(event) and changes.keys() & {"result", "value", "output"}
        else {}
    )


def _changed_entries(started: ev.RunStarted, context: Any) -> list[str]:
    if not isinstance(context, dict) or (_WHOLE_CONTEXT in started.context_recipes and _WHOLE_CONTEXT not in context):
        return [_WHOLE_CONTEXT]
    return [name for name, value in context.items() if name not in started.context or value != started.context[name]]


def require_resumable(state: AgentLoopState) -> None:
    """Refuse a run that could only go on by handing a mask to a tool, or by giving one as its answer."""
    for event in state.events[-1:] if state.status is Status.APPROVED else state.events:
        if event.redacted and (what := _irreplaceable(event, event.redacted)):
            raise TraceError(
                f"Cannot resume run {state.run_id} from its record, because {what} was redacted there. "
                "Resume from result.state in the process that ran it, or pass secrets as context or deps instead."
            )


def must_be_redone(event: ev.Event) -> bool:
    """Whether a redacted event could put a mask into the answer, so that its model must be asked again."""
    return isinstance(event, ev.ModelReplied) or (isinstance(event, ev.VerdictGiven) and bool(event.verdict.answer))


def _irreplaceable(event: ev.Event, fields: Sequence[str]) -> str | None:
    match event:
        case ev.RunStarted() if "goal" in fields:
            return "its goal"
        case ev.Steered():
            return "a steering message"
        case ev.ModelReplied(role="planner" | "actor"):
            return f"the {event.role}'s reply at {event.address}"
        case ev.PlanWritten() if "plan" in fields:  # a template's, which no reply holds
            return f"the plan at {event.address}"
        case ev.CallStarted(edited=True) if "arguments" in fields:
            return f"an edited argument of call {event.address}"
        case ev.RunFinished(status=Status.APPROVED):
            return "its answer"
    return None
