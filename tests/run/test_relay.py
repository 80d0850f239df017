"""A run stays in its tool's thread between quick calls. Nothing that a user can see may depend on that."""

import asyncio
import contextvars
import gc
import logging
import signal
import threading
import time
import weakref
from collections import Counter
from contextlib import closing
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, Field

from toten import AgenticLoop, Hooks, Limits, Plan, RunContext, tool
from toten.run import pace, relay
from toten.testing import ScriptedModel
from toten.trace.stores.memory import MemoryStore


@pytest.fixture(params=["as it is", "never on time", "always on time"], autouse=True)
def timing(request, monkeypatch):
    """Takes the machine's speed out of whether a call is an errand, and whether the loop waits it out."""
    if request.param != "as it is":
        monkeypatch.setattr("toten.run.threads._QUICK_SECONDS", 60)
        monkeypatch.setattr(pace, "_IDLE_ROUND_SECONDS", 60)
        monkeypatch.setattr(relay, "_PATIENCE_SECONDS", 0.1 if request.param == "always on time" else 0)
    return request.param


def quick_calls(count, function, *later, tools=(), **settings):
    plan = Plan([f"a = [step(n) for n in range({count})]", *later], "b" if later else "len(a)")
    tools = [tool(function, name="step"), *tools]
    return AgenticLoop(ScriptedModel([plan]), tools, critic=None, max_iterations=1, **settings)


async def test_a_tool_that_has_been_quick_and_then_hangs_still_times_out():
    release = threading.Event()
    result = await quick_calls(30, tool(lambda n: n < 20 or release.wait(), name="step", timeout=0.3)).arun("Go")
    release.set()
    assert [call.outcome for call in result.state.calls] == ["ok"] * 20 + ["unknown"]


async def test_a_long_row_of_quick_calls_lets_a_cancellation_in():
    made, loop = [], asyncio.get_running_loop()

    def step(n: int) -> None:
        made.append(threading.current_thread())
        if n == 20:
            loop.call_soon_threadsafe(running.cancel)

    running = asyncio.create_task(quick_calls(20_000, step).arun("Go"))
    with pytest.raises(asyncio.CancelledError):
        await running
    assert (len(made) < 500, threading.current_thread() in made) == (True, False)


async def test_a_watcher_that_cancels_after_a_quick_call_stops_the_next():
    made = []

    def watch(event):
        if event.type == "call_finished" and event.arguments == {"n": 20}:
            running.cancel()

    running = asyncio.create_task(quick_calls(99, lambda n: made.append(n), on_event=watch).arun("Go"))
    with pytest.raises(asyncio.CancelledError):
        await running
    assert made == list(range(21))


@pytest.mark.parametrize("how", ["steer", "cancel"])
def test_a_message_or_a_cancellation_that_comes_during_a_quick_call_stops_the_next(how):
    made = []

    def step(n: int) -> None:
        made.append(n)
        if n == 20:
            session.steer("Stop.") if how == "steer" else session.cancel()

    session = quick_calls(99, step).session()
    session.prompt("Go")
    assert made == list(range(21))


@pytest.mark.parametrize("timing", ["always on time"], indirect=True)
async def test_the_run_goes_on_in_the_thread_of_a_quick_call_and_the_event_loop_stands_still():
    loop, in_thread, overlaps = asyncio.get_running_loop(), [], []

    class Watched(MemoryStore):
        needs_loop_thread = False

        def append(self, *event):
            if threading.current_thread() is not threading.main_thread():
                in_thread.append(event)
                loop.call_soon_threadsafe((ran := threading.Event()).set)
                overlaps.append(ran.wait(0.001))
            super().append(*event)

    result = await quick_calls(20, lambda n: n, store=Watched()).arun("Go")
    assert (result.output, bool(in_thread), any(overlaps)) == (20, True, False)


async def test_every_call_is_made_once_in_order_and_recorded_whether_it_is_slow_or_raises():
    made = []

    def step(n: int) -> int:
        made.append(n)
        if n % 7 == 3:
            time.sleep(0.002)
        return 1 // (n % 5)

    plan = Plan(["a = [attempt(step(n)) for n in range(300)]"], "a")
    result = await AgenticLoop(ScriptedModel([plan]), [step], critic=None).arun("Go")
    assert made == list(range(300))
    assert result.output == [1 // (n % 5) if n % 5 else None for n in made]
    assert [event.type for event in result.state.events if event.type.startswith("call")] == [
        "call_started",
        "call_finished",
    ] * 300


async def test_reads_that_have_been_quick_still_overlap_once_they_are_slow():
    together = threading.Barrier(3)
    step = tool(lambda n: n < 9 or together.wait(30) >= 0, read_only=True)
    assert (await quick_calls(12, step, "b = all(a)").arun("Go")).output is True


@pytest.mark.parametrize("slots", [1, 3, 16])
async def test_quick_and_slow_reads_share_their_slots_and_wait_for_their_inputs(slots):
    asyncio.get_running_loop().set_debug(True)  # which refuses any use of the loop from another thread
    running, most, tries = set(), [], Counter()

    def read(n: int) -> int:
        running.add(n)
        most.append(len(running))
        time.sleep(0.003 * (n % 9 == 4))
        running.remove(n)
        tries[n] += 1
        return n + 0 // (n != 13 or tries[n] > 1)

    steps = ["a = [read(n) for n in range(30)]", "b = [read(n) for n in range(30, 60)]", "c = read(a[-1] + 100)"]
    plan = Plan([*steps, "d = read(200)", "e = read(c + d) + sum(b)"], "e")
    tools, limits = [tool(read, read_only=True, retries=1)], Limits(parallel_calls=slots)
    result = await AgenticLoop(ScriptedModel([plan]), tools, critic=None, limits=limits).arun("Go")
    assert (result.output, max(most) <= slots, tries.total()) == (329 + sum(range(30, 60)), True, 64)


async def test_reads_that_only_yield_to_each_other_overlap():
    arrived = []

    async def step(n: int) -> None:
        arrived.append(n)
        while len(arrived) < 3:
            await asyncio.sleep(0)

    assert (await quick_calls(3, tool(step, read_only=True, timeout=30)).arun("Go")).output == 3


async def later(n: int) -> int:
    await asyncio.sleep(0.001)
    return n


def with_context(ctx: RunContext, n: int) -> int:
    ctx.progress("working")
    return n


def broken_stream(n: int):
    return map(int, ["1", "x"] if n else [])


@pytest.mark.parametrize(
    ("other", "step", "value"),
    [
        (later, "b = other(4)", 4),
        (lambda n: later(n), "b = [other(n) for n in range(3)]", [0, 1, 2]),
        (with_context, "b = [other(n) for n in range(3)]", [0, 1, 2]),
        (tool(lambda n: n, read_only=True), "b = [other(n) for n in range(3)]", [0, 1, 2]),
        (tool(lambda n: n, read_only=True), "b = other(1); c = other(2)", 1),
        (tool(lambda n: n, retries=1), "b = [other(n) for n in range(3)]", [0, 1, 2]),
        (broken_stream, "b = [attempt(other(n)) for n in [0, 0, 1, 0]]", [[], [], None, []]),
        (tool(lambda n: n, untrusted=True), "b = [step(other(n)) for n in range(3)]", [0, 1, 2]),
    ],
)
async def test_any_kind_of_work_may_follow_quick_calls(other, step, value):
    loop = quick_calls(5, lambda n: n, step, tools=[tool(other, name="other")], approve=lambda pending: True)
    assert (await loop.arun("Go")).output == value


CALLBACKS = "listener redact store log before_call after_call needs_approval validator default_factory returned"


@pytest.mark.parametrize("kind", CALLBACKS.split())
async def test_the_users_callbacks_always_run_in_the_event_loops_thread(kind, caplog):
    seen = set()

    def note(value=0):
        seen.add(threading.current_thread())
        return value

    async def hook(call=None, result=None):
        note()

    class Own(MemoryStore):
        append = staticmethod(lambda *event: note())

    class Box(BaseModel):
        n: int
        other: int = Field(default_factory=lambda: note())

    class Checked(BaseModel):
        n: Annotated[int, AfterValidator(note)]

    def plain(box: dict) -> dict:
        return box

    def validator(box: Checked) -> dict:
        return {"n": box.n}

    def default_factory(box: Box) -> dict:
        return {"n": box.n}

    def returned(box: dict) -> Checked:
        return Checked.model_construct(**box)

    others = {"validator": validator, "default_factory": default_factory, "returned": returned}
    other = tool(others.get(kind, plain), name="other", needs_approval=kind == "needs_approval" and hook)
    settings = {
        "listener": {"on_event": note},
        "redact": {"redact": note},
        "store": {"store": Own()},
        "before_call": {"hooks": Hooks(before_call=hook)},
        "after_call": {"hooks": Hooks(after_call=hook)},
    }.get(kind, {})
    if kind == "log":
        caplog.set_level(logging.INFO, "toten")
        caplog.handler.addFilter(note)
    loop = quick_calls(5, lambda n: n, "b = sum(other({'n': step(n)}).n for n in range(9))", tools=[other], **settings)
    try:
        assert ((await loop.arun("Go")).output, seen) == (36, {threading.current_thread()})
    finally:
        caplog.handler.removeFilter(note)


async def test_one_who_subscribes_while_a_subagent_runs_is_called_in_the_event_loops_thread():
    seen = set()

    async def subscribe() -> None:
        session.subscribe(lambda event: seen.add(threading.current_thread()))

    plan = Plan(["subscribe()", "a = [step(n) for n in range(9)]"], "len(a)")
    tools = {"subscribe": subscribe, "step": lambda n: n}
    inner = AgenticLoop(ScriptedModel([plan]), tools, critic=None, name="inner", description="Counts.")
    session = AgenticLoop(ScriptedModel([Plan([], "inner('Count')")]), [inner], critic=None).session()
    assert ((await session.send("Go")).done, seen) == (True, {threading.current_thread()})


async def test_each_call_sees_the_callers_context_variables_and_not_an_earlier_calls():
    who = contextvars.ContextVar("who")
    who.set("caller")
    loop = quick_calls(9, lambda n: who.set("tool").old_value, "b = set(a)")
    assert ((await loop.arun("Go")).output, who.get()) == ({"caller"}, "caller")


async def test_a_tool_may_run_a_loop_of_its_own():
    loop = quick_calls(3, lambda n: n and asyncio.run(quick_calls(n, lambda n: n).arun("In")).output, "b = a")
    assert (await loop.arun("Go")).output == [0, 1, 2]


@pytest.mark.parametrize("timing", ["always on time"], indirect=True)
@pytest.mark.parametrize(("where", "seconds"), [("tool", 0.01), ("store", 0.3)])
def test_ctrl_c_amid_quick_calls_ends_the_run_as_cancelled(where, seconds, monkeypatch):
    monkeypatch.setattr(pace, "STRETCH_SECONDS", 1)
    monkeypatch.setattr(relay, "_PATIENCE_SECONDS", 30 if where == "tool" else 0.1)

    def interrupt(place):
        if place == where:
            time.sleep(seconds)
            for _ in range(2 if where == "store" else 1):
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                time.sleep(0.05)

    class Slow(MemoryStore):
        needs_loop_thread = False

        def append(self, run_id, sequence, line, summary):
            if sequence == 21:
                interrupt("store")
            super().append(run_id, sequence, line, summary)

    run = quick_calls(9999, lambda n: n == 9 and interrupt("tool"), store=Slow()).arun("Go")
    loop = asyncio.new_event_loop()  # `asyncio.run` would turn the signal into a cancellation
    with closing(loop), pytest.raises(KeyboardInterrupt) as raised:
        loop.run_until_complete(run)
    assert raised.value.state.status == "cancelled"


async def test_a_run_of_quick_calls_is_freed_without_the_garbage_collector():
    gc.disable()
    try:
        state = weakref.ref((await asyncio.create_task(quick_calls(9, lambda n: n).arun("Go"))).state)
        await asyncio.sleep(0.01)
        assert state() is None
    finally:
        gc.enable()
