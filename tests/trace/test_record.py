"""The record: ids, logs, saving, loading and resuming."""

import asyncio
import json
import logging
import math
import random
from collections import Counter
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pytest
import structlog
from pydantic import BaseModel

from tests.support.plans import APPROVE, run_plan, text_of
from toten import AgenticLoop, AgentLoopState, OpenAIModel, Plan, Result, RunContext, Status, Verdict, tool
from toten.testing import ScriptedModel

SEEDS = [pytest.param(range(2), id="quick"), pytest.param(range(2, 40), id="long", marks=pytest.mark.slow)]


@pytest.fixture
def reloaded(tmp_path):
    def save_and_load(state):
        state.save(path := tmp_path / "trace.jsonl")
        for line in path.read_text(encoding="utf-8").split("\n")[:-1]:
            json.loads(line, parse_constant=pytest.fail)
        return AgentLoopState.load(path)

    return save_and_load


@pytest.mark.parametrize("given", ["order-17", None])
def test_the_correlation_id_is_on_every_event_log_line_tool_and_request(given, serve, caplog):
    def ids(ctx: RunContext) -> list[str]:
        return [ctx.correlation_id, structlog.contextvars.get_contextvars()["correlation_id"]]

    server = serve([Plan([], "ids()"), APPROVE])
    with caplog.at_level(logging.INFO, "toten"):
        result = AgenticLoop(OpenAIModel("any", base_url=server.url), [ids]).run("A secret", correlation_id=given)
    expected = given or result.state.correlation_id
    lines = [record.getMessage() for record in caplog.records if record.name == "toten"]
    assert expected
    assert result.output == [expected] * 2
    assert {event.correlation_id for event in result.state.events} == {expected}
    assert [headers["X-Correlation-ID"] for headers in server.headers] == [expected] * 2
    assert len(lines) == len(result.state.events)
    assert all(f"correlation_id={expected} " in line and "secret" not in line for line in lines)
    assert all(any(f"iteration=1 phase={phase}" in line for line in lines) for phase in ("planner", "actor", "critic"))


def test_a_run_writes_nothing_to_disk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    assert run_plan("1").done
    assert not list(tmp_path.iterdir())


def table():
    import pandas

    return pandas.DataFrame({"when": pandas.to_datetime(["2030-01-02", None]), "n": [1.0, None]})


@pytest.mark.parametrize(
    "make", [lambda: datetime(2030, 1, 2, tzinfo=UTC), lambda: b"\xff\x00", table, lambda: Counter]
)
def test_t08_any_result_saves_loads_and_resumes(make, reloaded):
    def kind(value) -> str:
        return type(value).__name__

    tools = {"make": tool(lambda: make(), read_only=True), "kind": kind}
    model = ScriptedModel(lambda request: Plan(["a = make()"], "kind(a)") if request.role == "planner" else APPROVE)
    loop = AgenticLoop(model, tools)
    state = reloaded(loop.run("Go").state)
    cut = next(event.sequence for event in state.events if event.type == "step_finished")
    assert loop.resume(AgentLoopState.from_events(state.events[:cut])).output == type(make()).__name__


def test_a_stand_in_for_an_effects_result_never_reaches_a_tool(reloaded):
    class Connection: ...

    connection = Connection()
    loop = AgenticLoop(
        ScriptedModel([Plan(["c = connect()"], "use(c)")]),
        {"connect": lambda: connection, "use": lambda it: it is connection},
        critic=None,
    )
    events = reloaded(loop.run("Go").state).events
    cut = next(event.sequence for event in events if event.type == "step_finished")
    paused = loop.resume(AgentLoopState.from_events(events[:cut]))
    assert [pending.reason for pending in paused.pending] == ["lost_value"]
    assert loop.resume(paused.state, decisions={paused.pending[0].id: Result(connection)}).output is True


def test_t09_nan_and_infinity_are_standard_json_and_recognisable(reloaded):
    model = ScriptedModel([Plan([], "measure()"), APPROVE])
    result = AgenticLoop(model, {"measure": lambda: {"x": math.nan, "y": -math.inf}}).run("Go")
    assert math.isnan(result.output["x"])
    assert reloaded(result.state).calls[0].result == {"x": "NaN", "y": "-Infinity"}
    assert '"NaN"' in text_of(model.requests[1])


class Item(BaseModel):
    price: Decimal


LEAVES = [None, True, 0, -0.0, 1e-320, 2**200, math.nan, math.inf, "", "\0\n\u2028😀", "\ud800", "x" * 5000, b"\xff"]
LEAVES += [Decimal("1.10"), datetime(2030, 1, 2), Path("a"), Item(price=1), object(), {1, "a"}, {(1, 2): 3}, 1j]


def any_value(dice, depth=3):
    if not depth or dice.random() < 0.3:
        return dice.choice(LEAVES)
    parts = [any_value(dice, depth - 1) for _ in range(dice.randrange(4))]
    keys = dice.sample(["a", "", "$ref", "type", 1, "1", None, "\ud800"], len(parts))
    return dice.choice([parts, tuple(parts), dict(zip(keys, parts, strict=True))])


@pytest.mark.parametrize("seeds", SEEDS)
def test_loading_what_was_saved_gives_an_equal_state(seeds, reloaded):
    for dice in map(random.Random, seeds):
        values = [any_value(dice) for _ in range(12)]
        tools = {"get": lambda n, values=values: values[n], "same": lambda value: value}
        steps = ["a = [same(get(n)) for n in range(12)]", "b = attempt(get(99))", "[a, given]"]
        result = run_plan(*steps, tools=tools, context={"given": any_value(dice)})
        assert result.done
        assert reloaded(result.state) == result.state


FORMS = """write(#); read(#); write(read(#)); read(# + @); sum([read(# + x) for x in range(3)]); @ + 1; ask('#') + 0
    sum([write(# + x) for x in range(2)]); attempt(write(-#)) or 0; write(#) if @ % 2 else read(#)
    read(#) + read(# + 1)"""


class Job:
    """Three seeded plans, of which the first may fail, and tools that note each call."""

    def __init__(self, dice):
        self.dice, self.made, self.plans = dice, [], []
        for iteration in range(3):
            steps = ["s = 1"]
            for index in range(4):
                form = dice.choice(FORMS.replace("\n", ";").split(";")).strip()
                steps.append("s = " + form.replace("#", f"{iteration + 1}{index}00").replace("@", "s"))
            steps += ["write(-1)"] * (iteration == 0 and dice.random() < 0.5)
            self.plans.append(Plan(steps, "s" if iteration else None))
        self.model = ScriptedModel(self.reply)
        self.loop = AgenticLoop(self.model, [self.write, self.read], on_event=self.watch)

    def watch(self, event):
        self.iteration = event.iteration

    def reply(self, request):
        verdict = APPROVE if self.iteration == 3 else Verdict("revise", feedback="Again.")
        return {"planner": self.plans[self.iteration - 1], "critic": verdict, "ask": "7"}[request.role]

    async def write(self, ctx: RunContext, n: int) -> int:
        self.made.append(ctx.address)
        return math.isqrt(n) * 0 + n

    @tool(read_only=True)
    async def read(self, ctx: RunContext, n: int) -> int:
        self.made.append(ctx.address)
        for _ in range(self.dice.randrange(4)):
            await asyncio.sleep(0)
        return n % 97


def summary(result):
    calls = sorted((call.address, call.tool, call.result) for call in result.state.calls)
    return result.status, result.output, calls, result.usage.requests


@pytest.mark.parametrize("seeds", SEEDS)
def test_a_run_cut_after_any_event_resumes_without_repeating_finished_work(seeds, reloaded):
    for job in (Job(random.Random(seed)) for seed in seeds):
        whole = job.loop.run("Go")
        assert whole.done
        events, all_calls = reloaded(whole.state).events, set(job.made)
        results = {call.address: call.result for call in whole.state.calls}
        for cut in range(1, len(events) + 1):
            job.made.clear()
            job.model.requests.clear()
            state = AgentLoopState.from_events(events[:cut])
            resumed = job.loop.resume(state)
            in_doubt = {call.address for call in state.calls if call.outcome is None and call.tool == "write"}
            assert {pending.id for pending in resumed.pending} == in_doubt
            if resumed.status is Status.PAUSED:
                resumed = job.loop.resume(resumed.state, decisions={id: Result(results[id]) for id in in_doubt})
                if any(results[id] is None for id in in_doubt):  # the person's result replaces a failure
                    continue
            finished = {call.address for call in state.calls if call.outcome}
            assert sorted(job.made) == sorted(all_calls - finished - in_doubt)
            assert len(job.model.requests) == whole.usage.requests - state.usage.requests
            assert summary(resumed) == summary(whole)
