"""A run as one tree of iterations, requests, steps, calls and verdicts, which the terminal and the page both draw."""

import ast
import warnings
from functools import partial, reduce
from operator import add
from typing import Any

from toten.trace import events as ev
from toten.trace.state import AgentLoopState
from toten.trace.summary import UNFINISHED
from toten.trace.values import as_text
from toten.trace.viewer.changes import plan_changes
from toten.trace.viewer.node import RESULT, RUNNING, Exchange, Kind, Node
from toten.types import Status

_NOT_RUN = "not run"
_DECIDED = {"allow": "allowed", "edit": "edited", "deny": "denied", "result": "answered"}
_JUDGES = {"hook": "a hook", "person": "a person"}


def outline(state: AgentLoopState) -> Node:
    """The run's node, with everything else beneath it."""
    started = state.started
    root = Node("run", "run", state.goal, state.status or UNFINISHED, start=0.0, untrusted=state.untrusted)
    root.text = state.final_answer or ""
    setup = {"context": state.context, "models": started.models, "tools": list(started.tools), "labels": started.labels}
    root.values = {name: value for name, value in setup.items() if value}
    root.files = [file for recipe in started.context_recipes.values() for file in recipe.files]
    reader, now, last = _Reader(root, "", started), 0.0, started.time
    for event in state.events:
        if event.type != "run_resumed":
            now += max((event.time - last).total_seconds(), 0)
        last = event.time
        reader.read(event, now)
    root.reach(now)
    _close(root, {None: RUNNING, Status.PAUSED: "paused"}.get(state.status, "interrupted"), now)
    if state.status and root.children and root.children[-1].state == "interrupted":
        root.children[-1].state = state.status
    if isinstance(kept := started.labels.get("forked_at"), int):
        for node in root.children:
            node.mark("kept from the parent", node.kind == "iteration" and int(node.id) < kept)
    return root


def _close(node: Node, unfinished: str, now: float) -> None:
    """Say what became of work that has no recorded end, and add usage up."""
    if node.state == RUNNING:
        node.state = unfinished
        node.reach(now)
    for child in node.children:
        _close(child, unfinished if node.kind == "run" or node.state == unfinished else "interrupted", now)
    if usages := [child.usage for child in node.children if child.usage]:
        node.usage = reduce(add, usages)


class _Reader:
    """Puts the events of one run, or of one subagent's run, beneath a node."""

    def __init__(self, root: Node, prefix: str, started: ev.RunStarted) -> None:
        self._root, self._prefix, self._now = root, prefix, 0.0
        self._record = AgentLoopState(run_id=started.run_id, correlation_id="", goal="")
        """Only the events, from which prompts are rebuilt."""
        self._nodes: dict[str, Node] = {}
        self._requests: dict[int | None, Node] = {}
        self._subagents: dict[str, _Reader] = {}
        self._iteration: Node | None = None
        self._plans: dict[int | None, list[tuple[str, str]]] = {}
        keys = started.context if isinstance(started.context, dict) else ["context"] * bool(started.context)
        self._names = {name: f"${name}" for name in keys}

    def read(self, event: ev.StoredEvent, now: float) -> None:
        self._now = now
        self._record.events.append(event)
        if event.iteration:
            self._enter(event.iteration).reach(now)
        if method := getattr(self, f"_{event.type}", None):
            method(event)

    def _enter(self, number: int) -> Node:
        if str(number) not in self._nodes:
            if self._iteration and self._iteration.state == RUNNING:  # it gave no answer, so nothing judged it
                self._iteration.state = "continued"
            self._iteration = self._add(str(number), "iteration", f"Iteration {number}", self._root)
        return self._nodes[str(number)]

    def _add(self, address: str, kind: Kind, title: str, parent: Node | None = None) -> Node:
        parent = parent or self._above(address)
        if parent.state == _NOT_RUN:
            parent.state, parent.start = RUNNING, self._now
        node = self._nodes[address] = Node(self._prefix + address, kind, title, start=self._now)
        parent.children.append(node)
        return node

    def _above(self, address: str) -> Node:
        while address := address.rpartition("/")[0]:
            if address in self._nodes:
                return self._nodes[address]
        return self._iteration or self._root

    def _remark(self, event: ev.Event, title: str, state: str, text: str = "") -> Node:
        """A line that stands before the steps that are still to come."""
        node = Node(f"{self._prefix}event/{event.sequence}", "remark", title, state, start=self._now, text=text)
        siblings = (self._iteration or self._root).children
        siblings.insert(next((at for at, each in enumerate(siblings) if each.state == _NOT_RUN), len(siblings)), node)
        return node

    def _sources(self, addresses: list[str]) -> list[str]:
        return [self._prefix + address for address in addresses] if self._prefix else addresses

    def _model_started(self, event: ev.ModelStarted) -> None:
        earlier, follows = self._nodes.get(event.address), self._requests.get(event.follows)
        node = self._requests[event.sequence] = self._add(event.address, "request", event.role)
        if earlier:  # asked again after a resume
            node.id += f"~{event.sequence}"
            earlier.state = "interrupted" if earlier.state == RUNNING else earlier.state
        node.name = event.model
        node.exchange = Exchange(follows, event.shared, event.messages, partial(self._record.prompt, event))

    def _model_replied(self, event: ev.ModelReplied) -> None:
        if (node := self._nodes.get(event.address)) and node.exchange:
            reply = node.exchange.reply = event.reply
            node.state, node.error = "refused" if reply.refusal else "ok", reply.refusal
            node.seconds, node.usage, node.name = event.seconds, reply.usage, event.model
            node.mark("cut off", reply.truncated)
            node.mark("redacted", event.redacted)

    def _plan_written(self, event: ev.PlanWritten) -> None:
        plan, iteration = event.plan, self._above(f"{event.iteration}/")
        if event.problems:
            node = self._remark(event, "Plan sent back", "revise", "\n".join(event.problems))
            node.values = {"plan": "\n".join([*plan.steps, f"answer: {plan.answer}"])}
            return
        iteration.text, iteration.notes = plan.reasoning, tuple(event.notes)
        iteration.values = {text.name: text.text for text in plan.texts}
        # A person who edits a plan replaces its steps.
        iteration.children = [node for node in iteration.children if node.kind not in ("step", "answer")]
        self._names |= {text.name: f"${text.name}" for text in plan.texts}
        steps = [self._planned(step.address, "step", step.name, step.source) for step in event.steps]
        lines = [(step.name, step.title) for step in steps if step.title != plan.answer]
        if len(steps) == 1 and steps[0].title == plan.answer and steps[0].title.startswith("give_up("):
            steps[0].state, steps[0].start = "impossible", self._now  # it ends the run, and so records no end itself
            lines.append(("", plan.answer))
        elif plan.answer is not None:
            answer = self._planned(f"{event.iteration}/answer", "answer", "", plan.answer)
            if steps and steps[-1].title == plan.answer:  # an answer that makes calls is a step too
                answer.uses = [steps[-1].id]
            lines.append(("", f"answer: {plan.answer}"))
        before = [lines for number, lines in self._plans.items() if number != event.iteration]
        iteration.changes = plan_changes(before[-1], lines) if before else ()
        self._plans[event.iteration] = lines

    def _planned(self, address: str, kind: Kind, name: str, source: str) -> Node:
        node = self._add(address, kind, source)
        node.state, node.start, node.name = _NOT_RUN, None, name
        used, assigned = _names_in(source)
        node.uses = [self._names[each] for each in used if each in self._names]
        self._names |= dict.fromkeys(assigned, node.id)
        return node

    def _call(self, address: str, tool: str, arguments: dict[str, Any]) -> Node:
        node = self._nodes.get(address) or self._add(address, "call", tool)
        node.tool, node.arguments = tool, arguments
        return node

    def _call_started(self, event: ev.CallEvent) -> Node:
        node = self._call(event.address, event.tool, event.arguments)
        if event.type == "call_started" and not node.children:
            node.start = self._now
        node.state, node.sources, node.untrusted = RUNNING, self._sources(event.sources), event.untrusted
        node.mark("effect", not event.repeatable)
        node.mark("untrusted", event.untrusted)
        node.mark("redacted", event.redacted)
        if event.written is not None:
            node.values["arguments as the model wrote them"] = event.written
        return node

    def _call_finished(self, event: ev.CallFinished) -> None:
        node = self._call_started(event)
        node.reach(self._now)
        node.seconds = node.seconds if node.children and node.seconds else event.seconds
        node.state, node.error = event.outcome, event.error
        if event.error is None:
            node.values[RESULT] = event.result
        if event.recipe:
            node.files = event.recipe.files
            node.mark("stand-in", not event.recipe.exact and not event.redacted)
        if event.reused_from:
            node.mark("reused")
            node.sources = [*node.sources, self._prefix + event.reused_from]
            node.notes += (f"It was not run again: this is the result of call {event.reused_from}.",)

    def _step_finished(self, event: ev.StepFinished) -> None:
        if (node := self._nodes.get(event.address)) is None:
            return
        if event.skipped:
            node.state, node.text = "skipped", event.error or ""
            return
        if node.tool is None:
            node.reach(self._now)
            node.sources = [each for each in self._sources(event.sources) if not each.startswith(f"{node.id}/")]
        node.mark("untrusted", any(child.untrusted for child in node.children))
        if event.error is not None:
            node.state, node.error = node.state if node.error else "error", event.error
        elif node.state != "ok" or node.values.get(RESULT) != event.result:
            node.values["the step's value" if node.tool else RESULT] = event.result
            node.state = node.state if node.tool else "ok"

    def _answer_proposed(self, event: ev.AnswerProposed) -> None:
        node = self._nodes.get(event.address) or self._add(event.address, "answer", "")
        node.state, node.start, node.sources = "ok", self._now, self._sources(event.sources)
        node.values[RESULT] = event.value

    def _verdict_given(self, event: ev.VerdictGiven) -> None:
        verdict, judge = event.verdict, _JUDGES.get(event.by, f"the {event.by}")
        node = self._add(event.address, "verdict", f"{verdict.decision}, by {judge}")
        node.state = self._above(event.address).state = verdict.decision
        node.text = verdict.feedback or verdict.reasoning
        if verdict.decision == "approve" and event.by != "critic":
            node.text = node.text or "No critic was set, so only code checked this answer."
        more = {"reasoning": verdict.feedback and verdict.reasoning, "the answer in words": verdict.answer}
        node.values = {name: text for name, text in more.items() if text}

    def _asked(self, event: ev.Asked) -> None:
        pending = event.pending
        if pending.reason == "plan":
            self._remark(event, "Plan put to a person", "asked", pending.message)
        elif ":" not in event.address:  # a subagent's own record has it too
            node = self._call(event.address, pending.tool, pending.arguments)
            node.state, node.untrusted = "paused", pending.untrusted
            node.notes += (f"Asked: {pending.message}",)
            node.mark("untrusted", pending.untrusted)

    def _decided(self, event: ev.Decided) -> None:
        done, node = f"{_DECIDED[event.decision]} by {_JUDGES[event.by]}", self._nodes.get(event.address)
        if ":" in event.address or (event.by == "hook" and event.decision == "allow"):
            return
        said = as_text(event.value) if event.value else ""
        if node and node.kind in ("step", "call"):
            node.mark(done)
            node.notes += (f"{done.capitalize()}{': ' if said else '.'}{said}",)
        else:
            what = "Plan" if event.address.endswith("/plan") else event.address
            self._remark(event, f"{what} {done}", "decided", said)

    def _steered(self, event: ev.Steered) -> None:
        self._remark(event, "Steered", "said", event.message)

    def _run_resumed(self, event: ev.RunResumed) -> None:
        if not self._prefix and self._iteration and self._iteration.state == RUNNING:
            self._remark(event, "Resumed", "said")

    def _subagent_event(self, event: ev.SubagentEvent) -> None:
        if isinstance(event.event, ev.RunStarted):
            call = self._nodes[event.address]
            call.children = [node for node in call.children if node.kind != "iteration"]  # if it has begun afresh
            call.mark("subagent")
            self._subagents[event.address] = _Reader(call, f"{call.id}:", event.event)
        self._subagents[event.address].read(event.event, self._now)


def _names_in(source: str) -> tuple[list[str], list[str]]:
    """The names that a step reads, and those that it assigns."""
    try:
        with warnings.catch_warnings(action="ignore"):
            statement = ast.parse(source.strip()).body[0]
    except (SyntaxError, ValueError, IndexError, RecursionError, MemoryError):
        return [], []
    value = getattr(statement, "value", None) or statement
    parts = list(ast.walk(value))
    names = [part for part in parts if isinstance(part, ast.Name)]
    own = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    own |= {part.arg for part in parts if isinstance(part, ast.arg)}
    targets = getattr(statement, "targets", None) or [getattr(statement, "target", ast.Pass())]
    assigned = [part.id for target in targets for part in ast.walk(target) if isinstance(part, ast.Name)]
    return list(dict.fromkeys(name.id for name in names if name.id not in own)), assigned
