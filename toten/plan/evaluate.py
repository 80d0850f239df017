"""Evaluates one step, making its calls: side by side where they only read, and otherwise in the order written."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from functools import partial
from typing import Any, Protocol, TypeVar

from toten.plan import nodes as n
from toten.plan.budget import Budget
from toten.plan.nodes import Reach
from toten.plan.pure import EvaluationError, Pure, Scope, apply, bind, items_of
from toten.run.given import Binding
from toten.run.relay import home, relay
from toten.run.stops import Paused
from toten.tools.gate import CallFailed, Lost
from toten.trace.values import Captured

T = TypeVar("T")
Sources = frozenset[str]

NO_SOURCES: Sources = frozenset()
_MOST_SOURCES = 8
_MOST_TASKS = 256
_LEFT_OUT = object()
FAILURES = (EvaluationError, CallFailed)


class Caller(Protocol):
    """A plan's way out to the world."""

    def __call__(
        self, node: n.Call | n.Delegate, address: str, arguments: dict[str, Any], sources: Sources, /
    ) -> Awaitable[Captured]: ...


async def side_by_side(jobs: Sequence[Callable[[], Coroutine[Any, Any, T]]], most: int = _MOST_TASKS) -> list[T]:
    """Every job's result. A failure or a pause waits for the others, so what happens does not depend on timing.

    One task takes the jobs in turn, and the others join it as soon as it has to wait.
    """
    results: dict[int, T] = {}
    errors: dict[int, Exception] = {}
    queue = iter(enumerate(jobs))

    async def work() -> None:
        for index, job in queue:
            try:
                results[index] = await job()
            except (*FAILURES, Paused) as error:
                errors[index] = error

    async def worker() -> None:
        try:
            await relay(work(), waits=wake.set)
        finally:
            wake.set()

    await home()
    wake = asyncio.Event()
    workers = [asyncio.create_task(worker())]
    try:
        await wake.wait()
        if not workers[0].done():
            workers += [asyncio.create_task(worker()) for _ in range(min(len(jobs), most) - 1)]
        await asyncio.gather(*workers)
    except BaseException:
        for task in workers:
            task.cancel()
        await asyncio.gather(*workers, return_exceptions=True)
        raise
    ordered = [errors[index] for index in sorted(errors)]
    if pending := {each.id: each for error in ordered if isinstance(error, Paused) for each in error.pending}:
        raise Paused(list(pending.values()))
    if ordered:
        raise ordered[0]
    return [results[index] for index in range(len(jobs))]


class Evaluation:
    """One step's evaluation. `captured` is the result of its outermost call, if that is all the step is."""

    def __init__(
        self,
        root: n.Node,
        address: str,
        look_up: Callable[[n.Reference], Binding],
        call: Caller,
        budget: Budget,
        at_once: int,
    ) -> None:
        self._root, self._address, self._at_once = root, address, at_once
        self._look_up, self._call, self._budget = look_up, call, budget
        self._pure = Pure(look_up, budget)
        self._outermost = root.inner if isinstance(root, n.Attempt) else root
        self.captured: Captured | None = None

    async def result(self) -> Binding:
        return await self._evaluate(self._root, {}, self._address, NO_SOURCES)

    async def _evaluate(self, node: n.Node, scope: Scope, at: str, given: Sources) -> Binding:
        """`given` is where the conditions came from under which this node runs."""
        if not node.reach:
            [value], sources = self._pure.values([node], scope)
            return Binding(value, sources)
        match node:
            case n.Call() | n.Delegate():
                return await self._invoke(node, scope, at, given)
            case n.Apply():
                values, sources = await self._parts([*node.arguments, *node.keywords.values()], scope, at, given)
                count = len(node.arguments)
                keywords = dict(zip(node.keywords, values[count:], strict=True))
                return Binding(apply(node, values[:count], keywords, self._budget), sources)
            case n.Choice():
                test = await self._evaluate(node.test, scope, at, given)
                taken = await self._evaluate(
                    node.then if test.value else node.otherwise, scope, at, given | test.sources
                )
                return Binding(taken.value, taken.sources | test.sources)
            case n.Logic():
                sources = NO_SOURCES
                for operand in node.operands:
                    last = await self._evaluate(operand, scope, at, given | sources)
                    sources |= last.sources
                    if bool(last.value) == node.stops_at:
                        break
                return Binding(last.value, sources)
            case n.Each():
                return await self._each(node, scope, at, given)
            case n.Attempt():
                try:
                    return await self._evaluate(node.inner, scope, at, given)
                except FAILURES:
                    return Binding(None, given.union([at], *(self._look_up(each).sources for each in node.references)))
        raise AssertionError(node)

    async def _parts(self, nodes: Sequence[n.Node], scope: Scope, at: str, given: Sources) -> tuple[list[Any], Sources]:
        reaches = [node.reach for node in nodes if node.reach]
        if len(reaches) > 1 and Reach.EFFECTS not in reaches:
            parts = await side_by_side([partial(self._evaluate, node, scope, at, given) for node in nodes])
        else:
            parts = [await self._evaluate(node, scope, at, given) for node in nodes]
        return [part.value for part in parts], NO_SOURCES.union(*(part.sources for part in parts))

    def _place(self, node: n.Node, number: int, at: str) -> str:
        return at if node is self._outermost else f"{at}/c{number}"

    async def _invoke(self, node: n.Call | n.Delegate, scope: Scope, at: str, given: Sources) -> Binding:
        if node.nests_calls:
            values, sources = await self._parts(node.parts, scope, at, given)
        else:
            values, sources = self._pure.values(node.parts, scope)
        arguments = dict(zip(node.arguments, values, strict=False))
        if isinstance(node, n.Call) and node.more:
            for key, value in values[-1].items():
                name = node.tool.parameter_names.get(key, str(key))
                if name in arguments:
                    raise EvaluationError(f'{node.tool.name} got the argument "{name}" twice')
                arguments[name] = value
        address = self._place(node, node.number, at)
        result = await self._call(node, address, arguments, sources | given)
        if node is self._root:
            self.captured = result
        elif isinstance(result.data, Lost):
            raise Paused([result.data.pending])
        self._budget.grant(result.json)
        return Binding(result.data, frozenset([address]))

    async def _each(self, node: n.Each, scope: Scope, at: str, given: Sources) -> Binding:
        listed = await self._evaluate(node.items, scope, at, given)
        items, place = list(items_of(listed.value, self._budget)), self._place(node, node.number, at)
        # Thousands of calls that each named thousands of sources would make the record quadratic.
        origin = listed.sources if len(listed.sources) <= _MOST_SOURCES else _beyond(listed.sources, at) | {at}
        given |= origin

        async def one(index: int, given: Sources) -> Binding:
            inner, here = scope | bind(node.target, items[index]), f"{place}/{index}"
            if node.test is None:
                return await self._evaluate(node.element, inner, here, given)
            test = await self._evaluate(node.test, inner, here, given)
            if not test.value:
                return Binding(_LEFT_OUT, test.sources)
            made = await self._evaluate(node.element, inner, here, given | test.sources)
            return Binding(made.value, made.sources | test.sources)

        def parts(made: Binding) -> Sequence[Any]:
            return () if made.value is _LEFT_OUT else made.value if node.flatten else (made.value,)

        if max(node.element.reach, node.test.reach if node.test else Reach.PURE) is Reach.READS and not node.until:
            made = await side_by_side([partial(one, index, given) for index in range(len(items))], self._at_once)
        else:
            made = []
            for index in range(len(items)):
                # A loop that may stop gets this far only because of what its earlier calls returned.
                made.append(await one(index, given | {place} if node.until and index else given))
                if node.until and node.ends_with(parts(made[-1])):
                    break
        sources = NO_SOURCES.union(*(each.sources for each in made))
        if len(sources) > _MOST_SOURCES:
            sources = _beyond(sources, place) | {place}
        self._budget.weigh(values := [value for each in made for value in parts(each)])
        return Binding(values, sources | origin)


def _beyond(sources: Sources, address: str) -> Sources:
    return frozenset(source for source in sources if not source.startswith(f"{address}/"))


def summarise(sources: Sources, step: str) -> Sources:
    """The sources by which later steps know a step's value: its own few, or else the step, whose record lists them."""
    return sources if len(sources) <= _MOST_SOURCES else frozenset([step])
