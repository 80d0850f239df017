import asyncio
import gc
import threading
import weakref

import pytest

from toten import AgenticLoop, Plan, Verdict
from toten.run import threads
from toten.testing import ScriptedModel


async def test_blocking_calls_that_come_together_all_run_at_once():
    everyone = threading.Barrier(60)
    places = await asyncio.gather(*(threads.call(everyone.wait, 30) for _ in range(60)))
    assert sorted(places) == list(range(60))


def test_bursts_from_several_event_loops_each_get_their_own_results():
    async def bursts(start):
        for size in range(1, 40):
            numbers = range(start, start + size)
            assert await asyncio.gather(*(threads.call(str, n) for n in numbers)) == list(map(str, numbers))
        return start

    async def from_threads():
        return await asyncio.gather(*(threads.call(asyncio.run, bursts(start)) for start in (0, 100, 200)))

    assert asyncio.run(from_threads()) == [0, 100, 200]


async def test_a_call_that_gets_no_thread_fails_and_is_not_made_later(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    made = []
    monkeypatch.setattr(threads, "_pool", threads._Pool())
    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match="new thread"):
        patch.setattr(threading.Thread, "start", refuse)
        await threads.call(made.append, "refused")
    await threads.call(made.append, "next")
    assert made == ["next"]


async def test_a_finished_run_is_freed_without_the_garbage_collector():
    def double(number: int) -> int:
        return 2 * number

    loop = AgenticLoop(ScriptedModel([Plan(["a = double(2)"], "a"), Verdict("approve")]), [double])
    gc.disable()
    try:
        state = weakref.ref((await asyncio.create_task(loop.arun("Double 2"))).state)
        await asyncio.sleep(0.01)
        assert state() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("way", ["run", "arun", "stream"])
async def test_the_connections_and_timers_of_a_finished_run_do_not_keep_it_alive(serve, way):
    class Deps:
        pass

    loop = AgenticLoop(serve([Plan([], "1")]).model(), critic=None)
    known = weakref.ref(deps := Deps())
    if way == "stream":
        assert [event async for event in loop.stream("Go", deps=deps)][-1].result.done
    else:
        assert (loop.run("Go", deps=deps) if way == "run" else await loop.arun("Go", deps=deps)).done
    del deps
    await asyncio.sleep(0.05)
    gc.collect()
    assert known() is None
