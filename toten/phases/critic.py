"""The critic: code judges whatever code can, and a model judges the rest from the evidence."""

from dataclasses import dataclass
from typing import Any

from toten.errors import TotenError, UsageError, describe
from toten.messages import Message
from toten.models.model import Model
from toten.models.structured import Form, model_form
from toten.phases import briefing
from toten.phases.actor import Evidence
from toten.phases.notes import given_text
from toten.phases.setup import Check, Setup
from toten.phases.wording import is_faithful
from toten.run.consult import Unusable, obtain
from toten.run.context import RunContext, call_with
from toten.run.conversation import OVERTAKEN
from toten.run.run import Run
from toten.run.stops import Stopped
from toten.trace.events import Judge, VerdictGiven
from toten.trace.plain import original
from toten.trace.preview import preview
from toten.trace.values import Captured, as_text, capture, fit
from toten.types import Status, Verdict

_STALL_WARNING = "This repeats an earlier plan, with the same results. Do something different, or the run will stop."


@dataclass
class Ending:
    """How a run ends."""

    status: Status
    final_answer: str
    output: Any = None


class Critic:
    """Judges each iteration of one run."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self._seen: list[object] = []

    async def judge(self, run: Run, evidence: Evidence) -> Ending | None:
        """The run's ending, or `None` to plan again."""
        output = self._output(evidence)
        address, repeats = f"{run.iteration}/verdict", self._repeats(run, evidence)

        async def decide() -> VerdictGiven:
            judged = None if run.steering.unheard() else await self._verdict(run, evidence, output)
            if judged is None or run.steering.unheard():  # a message may come while the critic thinks
                return VerdictGiven(address=address, verdict=Verdict("revise", feedback=OVERTAKEN), by="engine")
            verdict, by = judged
            if repeats and verdict.decision == "revise":
                verdict.feedback = f"{verdict.feedback or verdict.reasoning} {_STALL_WARNING}"
            return VerdictGiven(address=address, verdict=verdict, by=by)

        verdict = (await run.journal.once(VerdictGiven, address, decide)).verdict
        if verdict.decision == "approve" and evidence.answer and not evidence.failure:
            return Ending(Status.APPROVED, self._final_answer(run, evidence, output, verdict), output)
        if verdict.decision == "impossible":
            return Ending(Status.IMPOSSIBLE, f"The goal cannot be reached: {verdict.reasoning or verdict.feedback}")
        if repeats > 1:
            return Ending(Status.STALLED, f"The run kept making the same calls with the same results. {why_not(run)}")
        return None

    def _output(self, evidence: Evidence) -> Any:
        if evidence.answer is None or evidence.failure:
            return None
        try:
            return (
                fit(evidence.answer.data, self.setup.output.validate)
                if self.setup.output
                else original(evidence.answer.data)
            )
        except ValueError as error:
            evidence.failure = f"The answer does not fit the output type: {error}"
            return None

    def _repeats(self, run: Run, evidence: Evidence) -> int:
        """How many earlier iterations did just what this one did."""
        calls = [(c.tool, c.arguments, c.result, c.error) for step in run.current.steps for c in step.calls]
        work = (calls or [step.result for step in run.current.steps], evidence.answer and evidence.answer.json)
        self._seen.append((work, None if calls else evidence.failure))
        return self._seen.count(self._seen[-1]) - 1

    async def _verdict(self, run: Run, evidence: Evidence, output: Any) -> tuple[Verdict, Judge]:
        if evidence.failure:
            return Verdict("revise", feedback=evidence.failure), "engine"
        if evidence.answer is None:
            return Verdict("revise", feedback="The plan gave no answer yet; plan on from its results."), "engine"
        for check in self.setup.checks:
            if (feedback := await _run_check(check, output, run)) is not None:
                return Verdict("revise", feedback=feedback), "checks"
        if self.setup.critic is None:
            return Verdict("approve", "Every step finished and every check passed. No critic is set."), "checks"
        try:
            if self.setup.critic.profile.verdict == "blind":
                from toten.phases.small.blind import judge_blind

                return await judge_blind(self.setup, run, self.setup.critic, evidence), "critic"
            return await self._consult(run, self.setup.critic, evidence.answer), "critic"
        except Unusable as unusable:
            return Verdict("revise", feedback=f"The critic gave no readable verdict. {unusable}"), "engine"

    async def _consult(self, run: Run, model: Model, answer: Captured) -> Verdict:
        def messages(room: int) -> list[Message]:
            iteration = run.current
            expression = str(iteration.plan and iteration.plan.answer)
            request = briefing.sections(
                briefing.context(run, room),
                f"Goal: {run.state.goal}",
                briefing.titled("Steps", briefing.evidence(steps_so_far(run), room) or "none"),
                briefing.titled("Notes", "\n".join(iteration.notes)),
                f"Answer: {expression[:500]} → {preview(answer.json, room)}",
            )
            system = briefing.sections(
                self.setup.prompt("critic"),
                self.setup.prompt("critic_in_conversation") if briefing.is_conversation(run) else None,
                briefing.titled("Instructions", run.instructions),
            )
            return [
                Message(role="system", content=system),
                *run.history,
                Message(role="user", content=request, files=tuple(run.files)),
            ]

        form: Form[Verdict] = model_form(Verdict)
        return await obtain(run, f"{run.iteration}/critic", "critic", model, messages, form)

    def _final_answer(self, run: Run, evidence: Evidence, output: Any, verdict: Verdict) -> str:
        value = evidence.answer.json if evidence.answer and not self.setup.output else capture(output).json
        if verdict.answer and not evidence.written and is_faithful(verdict.answer, value, given_text(run)):
            return verdict.answer
        return as_text(value)


def steps_so_far(run: Run) -> list[Any]:
    """This iteration's steps, after those of earlier ones that ran."""
    earlier = [step for iteration in run.earlier for step in iteration.steps if step.status != "skipped"]
    return [*earlier, *run.current.steps]


def why_not(run: Run) -> str:
    """Why the latest iteration was not approved, in one line."""
    verdict = run.current.verdict
    reason = (verdict.feedback or verdict.reasoning) if verdict else ""
    return " ".join(reason.removesuffix(_STALL_WARNING).split())[:400]


async def _run_check(check: Check, output: Any, run: Run) -> str | None:
    name = getattr(check, "__name__", "check")
    try:
        feedback = await call_with(RunContext(run, f"{run.iteration}/checks"), check, output)
    except (Stopped, TotenError):
        raise
    except Exception as error:
        # An answer of a shape that the check did not expect is the planner's to mend.
        return f"The check {name} could not judge this answer: {describe(error)}"
    if feedback is not None and not isinstance(feedback, str):
        raise UsageError(f"The check {name} returned {feedback!r}; a check returns None to pass, or text to reject")
    return feedback if feedback is None else capture(feedback).json or f"The check {name} rejected the answer."
