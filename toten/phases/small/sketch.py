"""How the planner asks a small model: for a one-line sketch, which the schemas then turn into a plan."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from toten.messages import Message
from toten.models.structured import Form
from toten.phases import briefing
from toten.phases.notes import given_text
from toten.phases.setup import Setup
from toten.phases.shortlist import shortlist
from toten.phases.small.chains import Attempt, Chains
from toten.phases.small.idioms import Unmendable
from toten.phases.small.mend import LookFirst, Mender
from toten.phases.small.steps import Steps
from toten.phases.small.terms import Terms, gave_something, terms_of, vocabulary
from toten.phases.small.words import Question
from toten.plan.nodes import Program
from toten.run.consult import Unusable, obtain
from toten.run.run import Run
from toten.tools.shape import Shape
from toten.trace.state import Call, Step
from toten.types import Plan, Text

_WANTED = "# Wanted: "
_GRAMMAR = rf"""root ::= "{_WANTED}" [^\n]{{1,160}} "\n" ([a-z] [a-zA-Z0-9_]* " = " code "\n"){{0,4}} "answer = " code
code ::= [^\n]{{1,400}}"""
_DECLINE = "answer = None"
_PASSING = re.compile(r"(?i)time ?out|timed out|temporar|try again|retry|unavailable|connection|busy|\b(429|503)\b")
_MOST_TOOLS = 12
_MOST_RIVALS = 6


@dataclass(frozen=True)
class _Sketch:
    text: str
    wanted: str
    code: str


@dataclass(frozen=True)
class _Draft:
    """The plans that a sketch may mean. Unless it is `settled`, the model must choose one, or decline."""

    plans: list[Plan]
    settled: bool


class Sketcher:
    """Plans for one run. A sketch lasts for as long as the results give new ways to carry it out."""

    def __init__(self, setup: Setup, accept: Callable[[Run, str, Plan], Program]) -> None:
        self.setup = setup
        self.model = setup.planner or setup.actor
        self._accept = accept
        self._sketches: list[tuple[int, _Sketch]] = []

    async def plan(self, run: Run) -> Program | Unusable:
        try:
            plan = await self._choose(run, self._carried_on(run) or await self._sketch(run))
        except (Unusable, Unmendable) as error:
            plan = _asking(run) if _is_for_the_model(run, self._tools(run)) else _giving_up(run, str(error))
        try:
            return self._accept(run, f"{run.iteration}/plan/1", plan)
        except ValueError as error:
            return Unusable(str(error))

    def _carried_on(self, run: Run) -> _Draft | None:
        """The last sketch, mended again, if its plan stopped for a look at a result or at a call that failed."""
        last = run.earlier[-1] if run.earlier and self._sketches else None
        if last is None or last.problems or last.plan is None or run.steering.said:
            return None
        failures = [call for step in last.steps for call in step.calls if _is_dead_end(call)]
        if any(call.outcome in ("refused", "unknown") for call in failures):
            return None
        if failures:
            return self._draft(run, self._sketches[-1][1])
        with suppress(Unmendable):
            return self._draft(run, self._sketches[-1][1]) if last.plan.answer is None else None
        return None

    async def _sketch(self, run: Run) -> _Draft:
        if not self.setup.toolset.by_alias and not re.search(r"\d", run.state.goal) and len(run.names) <= 1:
            return _Draft([_asking(run)], settled=True)

        def read(text: str) -> _Draft:
            wanted, _, code = text.strip().removeprefix(_WANTED).partition("\n")
            sketch = _Sketch(text, wanted, code)
            draft = self._draft(run, sketch)
            self._sketches.append((run.iteration, sketch))
            return draft

        form, compose = Form(read, grammar=_GRAMMAR), partial(self._messages, run)
        draft = await obtain(run, f"{run.iteration}/plan", "planner", self.model, compose, form, tries=2)
        plan = draft.plans[0]
        turned_down = [each.plan for each in run.earlier if each.answered or each.problems or not each.steps]
        if any(each and each.answer == plan.answer and plan.steps in ([], each.steps) for each in turned_down):
            raise Unmendable(_feedback(run, run.iteration - 1))
        return draft

    def _tools(self, run: Run) -> dict[str, Terms]:
        return terms_of(self.setup.toolset.by_alias, [call for step in _steps(run) for call in step.calls])

    def _draft(self, run: Run, sketch: _Sketch) -> _Draft:
        tools = self._tools(run)
        chains = Chains(tools, Question(run.state.goal, vocabulary(tools)), *_attempts(run, tools))
        told = [e.verdict.feedback for e in run.earlier if e.verdict and e.judged_by not in ("engine", "critic")]
        mender = partial(
            Mender, chains, run.names, "\n".join([given_text(run), *told]), ", ".join([sketch.wanted, *told])
        )
        plans = [self._mended(run, sketch, first := mender())]
        plans += [self._mended(run, sketch, mender(pick)) for pick in range(1, min(first.rivals, _MOST_RIVALS))]
        plans = list({_code(plan): plan for plan in plans}.values())
        added = [each for each in first.added if f"{each.alias}(" in _code(plans[0])]
        agreed = {call.tool for step in _steps(run) for call in step.calls}
        return _Draft(plans, len(plans) == 1 and all(each.tool.read_only or each.tool.name in agreed for each in added))

    def _mended(self, run: Run, sketch: _Sketch, mender: Mender) -> Plan:
        steps = Steps(mender.chains.tools, {*run.names, *(step.name for step in _steps(run))}, _steps(run))
        try:
            *others, answer = mender.mend(sketch.code, Shape(self.setup.output and self.setup.output.input_schema))
        except LookFirst as look:
            if (rest := steps.add(look.args[0])) and not rest.isidentifier():
                steps.lines.append(f"results{run.iteration} = {rest}")
            return Plan(steps.lines, None, sketch.wanted)
        except (SyntaxError, RecursionError):
            raise Unmendable("That is not valid Python.") from None
        steps.lines += [rest for each in others if not (rest := steps.add(each)).isidentifier()]
        answer = steps.add(answer)
        asks = any(re.search(r"\bquestion\b", line) for line in (*steps.lines, answer)) and "question" not in run.names
        return Plan(steps.lines, answer, sketch.wanted, _asking(run).texts if asks else ())

    async def _choose(self, run: Run, draft: _Draft) -> Plan:
        """Offer the chain as a hint. Only the model may call a tool that is not known to be read-only."""
        if draft.settled:
            return draft.plans[0]
        offers = {_code(plan): plan for plan in draft.plans}
        grammar = "root ::= " + " | ".join(json.dumps(code, ensure_ascii=False) for code in (*offers, _DECLINE))

        def compose(room: int) -> list[Message]:
            hint = f"That skips a step. Write this in full:\n{_with_blanks(list(offers))}"
            said = Message(role="assistant", content=self._sketches[-1][1].text)
            return [*self._messages(run, room, len(self._sketches) - 1), said, Message(role="user", content=hint)]

        def read(text: str) -> Plan:
            if text.strip() not in offers:
                raise ValueError("No chain of calls leads to the answer.")
            return offers[text.strip()]

        form = Form(read, grammar=grammar)
        return await obtain(run, f"{run.iteration}/chain", "planner", self.model, compose, form, tries=1)

    def _messages(self, run: Run, room: int, sketches: int | None = None) -> list[Message]:
        tools = self.setup.toolset.by_alias
        shown = shortlist(self.setup.toolset).likely(run)[:_MOST_TOOLS] if len(tools) > _MOST_TOOLS else tools
        functions = briefing.sections(
            briefing.titled("Functions", "\n".join(_entry(Terms(alias, tools[alias])) for alias in shown) or "none"),
            run.instructions,
        )
        question = briefing.sections(briefing.context(run, room), f"Question: {run.state.goal}")
        messages = briefing.dialogue(self.setup.prompt("sketch"), self.model.profile.examples)
        if run.history:
            messages += [Message(role="user", content=functions), Message(role="assistant", content="Ready.")]
            messages += [*run.history, Message(role="user", content=question)]
        else:
            messages.append(Message(role="user", content=briefing.sections(functions, question)))
        earlier = self._sketches[:sketches]
        for (_, sketch), until in zip(earlier, [*(at for at, _ in self._sketches[1:]), run.iteration], strict=False):
            results = briefing.evidence(run.earlier[until - 2].steps, room // 2)
            retry = briefing.sections(results, f"{_feedback(run, until - 1)} Try another way.", question)
            messages += [Message(role="assistant", content=sketch.text), Message(role="user", content=retry)]
        return messages


def _steps(run: Run) -> list[Step]:
    return [step for iteration in run.earlier for step in iteration.steps]


def _feedback(run: Run, iteration: int) -> str:
    earlier = run.earlier[iteration - 1]
    if earlier.plan and earlier.plan.answer is None and not earlier.problems:
        return "Use only the fields above."
    return (earlier.verdict.feedback or earlier.verdict.reasoning)[:400] if earlier.verdict else ""


def _attempts(run: Run, tools: Mapping[str, Terms]) -> tuple[set[Attempt], set[Attempt]]:
    """What has failed, and what has worked. A failure that may pass counts only the second time."""
    aliases = {each.tool.name: alias for alias, each in tools.items()}
    failed: set[Attempt] = set()
    worked: set[Attempt] = set()
    excused: set[Attempt] = set()
    made_by = {step.name: aliases.get(step.tool or "", step.name) for step in _steps(run)}
    for step in _steps(run):
        for call in step.calls:
            tried = {(aliases.get(call.tool, ""), made_by.get(label, label)) for label in _labels(step, call)}
            if not _is_dead_end(call):
                worked |= tried
            elif _PASSING.search(call.error or "") and not tried <= excused:
                excused |= tried
            else:
                failed |= tried
    return failed, worked


def _is_dead_end(call: Call) -> bool:
    return call.result == [] or not gave_something(call)


def _labels(step: Step, call: Call) -> Iterator[str]:
    """What a call's arguments were: literals, or the names of fields."""
    yield from map(str, call.arguments.values())
    yield from re.findall(r"=item\).* for item in [\w.\[\]]*?(\w+)\]", step.source)
    for alias in call.arguments:
        yield from re.findall(rf"\b{re.escape(alias)}=[\w.\[\]]*?(\w+)[,)]", step.source)


def _entry(terms: Terms) -> str:
    def outline(shape: Shape, depth: int) -> str:
        if shape.fields and depth < 3:
            inner = ((name, outline(part, depth + 1)) for name, part in shape.fields.items())
            return "{" + ", ".join(f"{name}: {text}" if text[:1] in "{[" else name for name, text in inner) + "}"
        return f"[{outline(shape.item, depth + 1)}]" if shape.kinds == {"array"} and depth < 3 else str(shape)

    gives = "" if terms.is_unseen else f" -> {outline(terms.output, 0)}"
    return f"{terms.alias}({', '.join(terms.parameters)}){gives}  # {terms.summary}"


def _code(plan: Plan) -> str:
    return "\n".join([*plan.steps, *([f"answer = {plan.answer}"] if plan.answer else [])])


def _with_blanks(codes: list[str]) -> str:
    columns = zip(*(re.split(r"(\w+)", code) for code in codes), strict=False)
    return "".join(parts[0] if len(set(parts)) == 1 else "..." for parts in columns)


def _is_for_the_model(run: Run, tools: Mapping[str, Terms]) -> bool:
    """Whether the goal has nothing to do with the tools, and has not been put to the model yet."""
    question = Question(run.state.goal, vocabulary(tools))
    is_about_tools = any(question.words & each.names for each in tools.values()) or (tools and question.mentions)
    return not run.earlier and not (is_about_tools and not run.context)


def _asking(run: Run) -> Plan:
    return Plan(["reply = ask(question)"], "reply", texts=[Text(name="question", text=run.state.goal)])


def _giving_up(run: Run, why: str) -> Plan:
    dead_ends = [call for step in _steps(run) for call in step.calls if _is_dead_end(call)]
    errors = [f"{call.tool} gave {call.error or call.result}" for call in dead_ends]
    why = next((error for error in errors if not _PASSING.search(error)), why)
    return Plan([], f"give_up({why[:400]!r})")
