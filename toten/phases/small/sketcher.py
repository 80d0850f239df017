"""How the planner asks a small model: for a one-line sketch, by which the likeliest plan is then chosen."""

import ast
import json
from collections.abc import Collection, Mapping
from functools import partial

from toten.messages import Message
from toten.models.structured import Form
from toten.phases import briefing
from toten.phases.notes import figures, given_text
from toten.phases.setup import Setup
from toten.phases.shortlist import shortlist
from toten.phases.small.answers import Answers, together
from toten.phases.small.blind import NOT_FOUND
from toten.phases.small.clues import Clues
from toten.phases.small.halves import halves
from toten.phases.small.question import Question
from toten.phases.small.request import request
from toten.phases.small.search import Search
from toten.phases.small.sketch import GRAMMAR, Sketch
from toten.phases.small.steps import Steps
from toten.phases.small.terms import Terms, vocabulary
from toten.phases.small.tried import Tried
from toten.phases.small.values import Value
from toten.run.consult import Compose, Unusable, obtain
from toten.run.run import Run
from toten.tools.shape import Shape
from toten.types import Plan, Text

_MOST_SHOWN = 12
_MOST_SEARCHED = 20
_RIVALS_WITHIN = 2.0


class Sketcher:
    """Plans for one run. A sketch lasts until a check or a person adds something to the goal."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.model = setup.planner or setup.actor
        self._output = Shape(setup.output and setup.output.input_schema)
        self._sketches: dict[str, Sketch] = {}
        self._named: set[str] = set()
        """The tools that the model has named."""

    async def plan(self, run: Run) -> Plan:
        tools, goal = self._tools(run), " ".join([run.state.goal, *_told(run)])
        if not tools and not figures(goal) and len(run.names) <= 1:
            return _asking(run, goal)
        examples = briefing.dialogue(self.setup.prompt("sketch"), self.model.profile.examples)
        compose = partial(request, run, examples, list(tools.values())[:_MOST_SHOWN], goal)
        try:
            clues = self._clues(run, tools, goal, await self._sketch(run, tools, goal, compose))
            if not clues.is_for_tools:
                return _without_tools(run, goal, clues.sketch)
            if not (ranked := self._answers(run, clues)):
                return _giving_up(run, clues) if run.earlier or not run.context else _asking(run, goal)
            steps = Steps(tools, {*run.names, *(step.name for each in run.earlier for step in each.steps)})
            plan = self._written(run, goal, clues.sketch, steps, ranked)
            await self._offer(run, compose, clues.sketch, steps.tools)
        except Unusable as unusable:
            return Plan([], f"give_up({str(unusable)!r})")
        return plan

    def _tools(self, run: Run) -> dict[str, Terms]:
        tools = self.setup.toolset.by_alias
        likely = shortlist(self.setup.toolset).likely(run) if len(tools) > _MOST_SHOWN else list(tools)
        return {alias: Terms(alias, tools[alias]) for alias in likely[:_MOST_SEARCHED]}

    async def _sketch(self, run: Run, tools: Mapping[str, Terms], goal: str, compose: Compose) -> Sketch:
        if goal not in self._sketches:
            form = Form(partial(Sketch, tools=tools), grammar=GRAMMAR)
            self._sketches[goal] = await obtain(run, f"{run.iteration}/plan", "planner", self.model, compose, form)
            self._named.update(self._sketches[goal].tools)
        return self._sketches[goal]

    def _clues(self, run: Run, tools: Mapping[str, Terms], goal: str, sketch: Sketch) -> Clues:
        tried = Tried(step for iteration in run.earlier for step in iteration.steps)
        return Clues(tools, Question(goal, vocabulary(tools)), sketch, tried, f"{goal}\n{given_text(run)}")

    def _answers(self, run: Run, clues: Clues) -> list[Value]:
        answered = [each for each in run.earlier if each.answered]
        rejected = [each.answer for each in answered]
        not_found = [each.answer for each in answered if each.verdict and each.verdict.reasoning == NOT_FOUND]
        may_look = run.iteration < run.max_iterations
        searches = (Search(half, run.context) for half in halves(clues))
        first, *second = (Answers(each, self._output, rejected, not_found, may_look).ranked() for each in searches)
        if not second:
            return first
        pairs = map(together, first[:1], second[0])
        return [pair for pair in pairs if not (pair.seen and pair.whole_seen in rejected)]

    def _written(self, run: Run, goal: str, sketch: Sketch, steps: Steps, ranked: list[Value]) -> Plan:
        answer = ranked[0]
        if answer.looks:
            rivals = [each for each in ranked if each.worth > answer.worth - _RIVALS_WITHIN and not each.acts]
            steps.look(answer.looks, [look for each in rivals for look in each.looks])
            return Plan(steps.lines, None, str(sketch))
        expression = steps.add(answer.expression)
        if "ask" in sketch.called or not self._output.fields.keys() <= answer.shape.fields.keys():
            return _asking(run, goal, steps.lines, expression)
        return Plan(steps.lines, expression, str(sketch))

    async def _offer(self, run: Run, compose: Compose, sketch: Sketch, tools: Collection[Terms]) -> None:
        """A tool that is not known to be read-only is called only once the model has named it."""
        added = dict.fromkeys(each.alias for each in tools if not each.tool.read_only and each.alias not in self._named)
        if not (names := ", ".join(added)):
            return
        hint = f"That skips a step: it also needs {names}. Name the functions to add."
        said = [Message(role="assistant", content=sketch.text), Message(role="user", content=hint)]

        def read(text: str) -> None:
            if text.strip() != names:
                raise ValueError(f"The answer needs {names}, which the model would not call.")

        form = Form(read, grammar=f'root ::= {json.dumps(names, ensure_ascii=False)} | "none"')
        address = f"{run.iteration}/chain"
        await obtain(run, address, "planner", self.model, lambda room: [*compose(room), *said], form, tries=1)
        self._named.update(added)


def _told(run: Run) -> list[str]:
    """What checks and people have added to the goal."""
    verdicts = [each.verdict for each in run.earlier if each.verdict and each.judged_by not in ("engine", "critic")]
    return list(dict.fromkeys([*(each.feedback for each in verdicts), *(each.message for each in run.steering.said)]))


def _without_tools(run: Run, goal: str, sketch: Sketch) -> Plan:
    """The sketch itself if it calculates, and otherwise a reply in words."""
    match sketch.statements:
        case [ast.Assign(_, ast.BinOp() | ast.Compare() | ast.Call() | ast.Subscript() as answer)] if not run.earlier:
            if sketch.calls_only_builtins:
                return Plan([], ast.unparse(answer), sketch.wanted)
    return _asking(run, goal)


def _asking(run: Run, goal: str, steps: Collection[str] = (), *inputs: str) -> Plan:
    """A plan that has the model answer in words. It would give the same words again, so it is asked once."""
    ask = f"reply = ask({', '.join(['question', *inputs])})"
    plan = Plan([*steps, ask], "reply", texts=[Text(name="question", text=goal)])
    same = [each.verdict for each in run.earlier if each.plan == plan and each.answered and each.verdict]
    return Plan([], f"give_up({same[0].feedback[:400]!r})") if same else plan


def _giving_up(run: Run, clues: Clues) -> Plan:
    rejections = [each.verdict.feedback for each in run.earlier if each.answered and each.verdict]
    unsure = [f"It is not clear what to pass to {alias}. Say each argument in the goal." for alias in clues.ordered]
    none = f"No function gives {clues.sketch.wanted}."
    failures = clues.tried.why_not()
    if clues.tried.has_found_something and not clues.ordered:  # then a failure may only be that of a guess
        failures = [f"{none} {each}" for each in failures]
    return Plan([], f"give_up({[*rejections, *failures, *unsure, none][0][:400]!r})", str(clues.sketch))
