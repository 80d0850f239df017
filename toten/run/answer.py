"""The answer's own text as live events: shown as soon as it exists, and withdrawn if it does not stand."""

from toten.run.journal import Journal
from toten.trace import events as ev
from toten.trace.values import as_text
from toten.types import Status


class AnswerStream:
    """Follows a run's events. The deltas since its last withdrawal add up to an approved run's final answer."""

    def __init__(self, journal: Journal, actor_writes_text: bool) -> None:
        self._journal = journal
        self._writers = ("ask", "actor") if actor_writes_text else ("ask",)
        schema = journal.state.started.output_schema
        self._wants_text = schema is None or schema.get("type") == "string"
        self._shown: list[str] = []
        self._address = ""
        self._step: str | None = None
        """The address of the step whose value is the answer."""
        self._request: str | None = None
        """The model call that may be writing the answer."""

    @staticmethod
    def follow(journal: Journal, actor_writes_text: bool = True) -> None:
        """Listen before all others, so that the answer is whole by the time that they hear of the run's end.

        An actor that writes code, or its calls as text, gives an answer that is shown only once it is whole.
        """
        journal.listeners.insert(0, AnswerStream(journal, actor_writes_text))

    def __call__(self, event: ev.Event) -> None:
        match event:
            case ev.TextDelta() if event.address == self._request:
                self._add(event.text)
            case ev.ModelStarted() if event.role in self._writers and event.address.startswith(
                f"{self._step}/{event.role}/"
            ):
                self._withdraw("The model is asked again.")
                self._request = event.address
            case ev.ModelReplied() if event.address == self._request and event.reply.tool_calls:
                self._withdraw("The model calls tools first.")
            case ev.ReplyWithdrawn() if event.address == self._request:
                self._withdraw(event.reason)
            case ev.PlanWritten():
                self._address = f"{event.iteration}/answer"
                self._step = _answering_step(event) if self._wants_text else None
            case ev.AnswerProposed():
                self._address = event.address
                self._show(as_text(event.value), "The answer is not that text.")
            case ev.VerdictGiven() if event.verdict.decision != "approve":
                self._withdraw(event.verdict.feedback or event.verdict.reasoning or "The answer was not approved.")
            case ev.RunFinished() if event.status is Status.APPROVED:
                self._show(event.final_answer, "The answer was put into words.")
            case ev.RunFinished():
                self._withdraw(event.final_answer)

    def _show(self, text: str, why_not_the_last: str) -> None:
        if not text.startswith(shown := "".join(self._shown)):
            self._withdraw(why_not_the_last)
            shown = ""
        self._add(text[len(shown) :])

    def _add(self, text: str) -> None:
        if text:
            self._shown.append(text)
            self._journal.record(ev.AnswerDelta(address=self._address, text=text))

    def _withdraw(self, reason: str) -> None:
        if self._shown:
            self._shown.clear()
            self._journal.record(ev.AnswerWithdrawn(address=self._address, reason=reason))


def _answering_step(written: ev.PlanWritten) -> str | None:
    """The step that the answer is, or names, if that step is one `ask` or `task`."""
    named = (step for step in reversed(written.steps) if step.name in ((written.plan.answer or "").strip(), "answer"))
    step = next(named, None)
    if step is None or written.plan.answer is None:
        return None
    expression = step.source.removeprefix(step.name).lstrip(" =")
    return step.address if expression.startswith(("ask(", "task(")) else None
