"""How the planner asks a small model: for a one-line sketch, by which the likeliest plan is then chosen."""

import ast
import json
import re
from collections.abc import Mapping
from functools import partial

from toten.messages import Message
from toten.models.structured import Form
from toten.phases import briefing
from toten.phases.notes import given_text
from toten.phases.setup import Setup
from toten.phases.shortlist import shortlist
from toten.phases.small.answers import Answers
from toten.phases.small.blind import ASKS_FOR
from toten.phases.small.clues import Clues
from toten.phases.small.question import Question
from toten.phases.small.search import Search
from toten.phases.small.sketch import GRAMMAR, Sketch
from toten.phases.small.steps import Steps
from toten.phases.small.terms import DEEPEST, Terms, vocabulary
from toten.phases.small.tried import Tried, found_nothing, may_pass
from toten.phases.small.values import Value
from toten.phases.small.words import words
from toten.run.consult import Unusable, obtain
from toten.run.given import WHOLE
from toten.run.run import Run
from toten.tools.shape import Shape
from toten.types import Plan, Text

_MOST_SHOWN = 12
_MOST_SEARCHED = 20
_RIVALS_WITHIN = 2.5
_NONE = "none"


class Sketcher:
    """Plans for one run. A sketch lasts until a check or a person has something to add."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.model = setup.planner or setup.actor
        self._sketch: Sketch | None = None
        self._told: list[str] = []
        self._agreed: set[str] = set()

    async def plan(self, run: Run) -> Plan:
        if not self.setup.toolset.by_alias and not re.search(r"\d", run.state.goal) and len(run.names) <= 1:
            return _asking(run) if not run.earlier else _giving_up(run, None)
        tools, told = self._tools(run), _told(run)
        try:
            if self._sketch is None or told != self._told:
                form = Form(partial(Sketch, tools=tools), grammar=GRAMMAR)
                compose = partial(self._messages, run, tools, told)
                self._sketch = await obtain(run, f"{run.iteration}/plan", "planner", self.model, compose, form, tries=2)
                self._told = told
            question = Question(" ".join([run.state.goal, *told]), vocabulary(tools))
            tried = Tried(step for iteration in run.earlier for step in iteration.steps)
            clues = Clues(tools, question, self._sketch, tried, "\n".join([given_text(run), *told]))
            ranked = self._answers(run, clues)
            if not ranked[0].source:
                return self._without_tools(run, clues)
            steps = Steps(clues.tools, {*run.names, *(step.name for each in run.earlier for step in each.steps)})
            plan = self._written(run, clues, steps, ranked)
            await self._offer(run, clues, steps.tools)
        except Unusable:
            return _giving_up(run, None)
        return plan

    def _tools(self, run: Run) -> dict[str, Terms]:
        tools = self.setup.toolset.by_alias
        likely = shortlist(self.setup.toolset).likely(run) if len(tools) > _MOST_SHOWN else list(tools)
        return {alias: Terms(alias, tools[alias]) for alias in likely[:_MOST_SEARCHED]}

    def _answers(self, run: Run, clues: Clues) -> list[Value]:
        context = {name: value for name, value in run.context.items() if name.isidentifier() and name != WHOLE}
        rejected = [iteration.answer for iteration in run.earlier if iteration.answered]
        said = (each.verdict.feedback for each in run.earlier if each.verdict)
        picked = words(' '.join(each.removeprefix(ASKS_FOR) for each in said if each.startswith(ASKS_FOR)))
        return Answers(Search(clues, context), self._output, rejected, picked).ranked()

    @property
    def _output(self) -> Shape:
        return Shape(self.setup.output and self.setup.output.input_schema)

    def _written(self, run: Run, clues: Clues, steps: Steps, ranked: list[Value]) -> Plan:
        answer = ranked[0]
        acts = answer.calls and answer.calls[-1].may_change_things
        if answer.looks and not (acts and answer.looks == (answer.source,)) and run.iteration < run.max_iterations:
            rivals = [each for each in ranked if each.looks and each.worth > answer.worth - _RIVALS_WITHIN]
            rivals = [each for each in rivals if not each.calls[-1].may_change_things or each is answer]
            steps.look(answer.looks, [look for each in rivals for look in each.looks])
            return Plan(steps.lines, None, clues.sketch.wanted)
        expression = steps.add(answer.expression)
        if self._output.fields and not self._output.fields.keys() <= answer.shape.fields.keys():
            return _asking(run, steps.lines, expression)
        return Plan(steps.lines, expression, clues.sketch.wanted)

    def _without_tools(self, run: Run, clues: Clues) -> Plan:
        """The plan where no tool gives the answer."""
        sketch, question = clues.sketch, clues.question
        if run.earlier:
            return _giving_up(run, sketch)
        match sketch.statements:
            case [ast.Assign(_, ast.BinOp() | ast.Compare() as answer)] if not sketch.called:
                return Plan([], ast.unparse(answer), sketch.wanted)
        names = (terms.subject | terms.fields for terms in clues.tools.values())
        is_for_tools = any(question.words & each for each in names) or (sketch.tools and question.mentions)
        return _giving_up(run, sketch) if is_for_tools and sketch.tools and not run.context else _asking(run)

    async def _offer(self, run: Run, clues: Clues, tools: list[Terms]) -> None:
        """A tool that is not known to be read-only is called only once the model has named it."""
        self._agreed |= {*clues.sketch.tools}
        added = dict.fromkeys(each.alias for each in tools if not each.tool.read_only)
        if not (names := ", ".join(alias for alias in added if alias not in self._agreed)):
            return

        def compose(room: int) -> list[Message]:
            hint = f"That skips a step: it also needs {names}. Name the functions to add."
            said = [Message(role="assistant", content=clues.sketch.text), Message(role="user", content=hint)]
            return [*self._messages(run, clues.tools, self._told, room), *said]

        def read(text: str) -> None:
            if text.strip() != names:
                raise ValueError("The model declined.")

        form = Form(read, grammar=f"root ::= {json.dumps(names, ensure_ascii=False)} | {json.dumps(_NONE)}")
        await obtain(run, f"{run.iteration}/chain", "planner", self.model, compose, form, tries=1)
        self._agreed |= added.keys()

    def _messages(self, run: Run, tools: Mapping[str, Terms], told: list[str], room: int) -> list[Message]:
        entries = "\n".join(map(_entry, list(tools.values())[:_MOST_SHOWN]))
        functions = briefing.sections(briefing.titled("Functions", entries or "none"), run.instructions)
        question = briefing.sections(briefing.context(run, room), " ".join([f"Question: {run.state.goal}", *told]))
        messages = briefing.dialogue(self.setup.prompt("sketch"), self.model.profile.examples)
        if not run.history:
            return [*messages, Message(role="user", content=briefing.sections(functions, question))]
        opening = [Message(role="user", content=functions), Message(role="assistant", content="Ready.")]
        return [*messages, *opening, *run.history, Message(role="user", content=question)]


def _told(run: Run) -> list[str]:
    """What checks and people have added to the goal."""
    verdicts = [each.verdict for each in run.earlier if each.verdict and each.judged_by not in ("engine", "critic")]
    return list(dict.fromkeys([*(each.feedback for each in verdicts), *(each.message for each in run.steering.said)]))


def _entry(terms: Terms) -> str:
    def outline(shape: Shape, depth: int) -> str:
        if shape.fields and depth < DEEPEST:
            inner = ((name, outline(part, depth + 1)) for name, part in shape.fields.items())
            return "{" + ", ".join(f"{name}: {text}" if text[:1] in "{[" else name for name, text in inner) + "}"
        return f"[{outline(shape.item, depth + 1)}]" if shape.kinds == {"array"} and depth < DEEPEST else str(shape)

    output = terms.tool.output
    says_nothing = not (output.fields or output.item.fields) and (output.item if output.kinds == {"array"} else output).is_open
    gives = "" if says_nothing else f" -> {outline(output, 0)}"
    return f"{terms.alias}({', '.join(terms.parameters)}){gives}  # {terms.summary}"


def _asking(run: Run, steps: list[str] | None = None, *inputs: str) -> Plan:
    ask = f"reply = ask({', '.join(['question', *inputs])})"
    return Plan([*(steps or []), ask], "reply", texts=[Text(name="question", text=run.state.goal)])


def _giving_up(run: Run, sketch: Sketch | None) -> Plan:
    calls = [call for iteration in run.earlier for step in iteration.steps for call in step.calls]
    failed = sorted((call for call in calls if found_nothing(call) or call.result == []), key=may_pass)
    rejections = [each.verdict.feedback for each in run.earlier if each.answered and each.verdict]
    reasons = [f"{call.tool} gave {call.error or call.result}" for call in failed if not may_pass(call)]
    reasons += [*rejections, f"No function gives {sketch.wanted if sketch else 'the answer'}."]
    return Plan([], f"give_up({reasons[0][:400]!r})")
