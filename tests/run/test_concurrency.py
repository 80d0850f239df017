"""Threads, event loops and cancellation."""

import asyncio
import contextvars
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.chat_server import schema_name
from tests.support.plans import APPROVE, value_of
from toten import AgenticLoop, OpenAIModel, Plan, RunContext, Status, tool
from toten.testing import ScriptedModel

USER = contextvars.ContextVar("user")


def loop_for(answer, *tools, **settings):
    return AgenticLoop(ScriptedModel(lambda _: Plan([], answer)), tools, critic=None, max_iterations=1, **settings)


async def test_l05_runs_on_one_loop_share_nothing():
    together = asyncio.Barrier(2)

    async def echo(ctx: RunContext) -> str:
        await together.wait()
        return ctx.goal

    model = ScriptedModel(lambda request: Plan(["a = echo()"], "a") if request.role == "planner" else APPROVE)
    loop = AgenticLoop(model, [echo])
    for _ in range(2):
        results = await asyncio.gather(loop.arun("marker-A"), loop.arun("marker-B"))
        for result, other in zip(results, ["marker-B", "marker-A"], strict=True):
            own = [request for request in model.requests if request.correlation_id == result.state.correlation_id]
            assert (result.output, result.usage.requests, len(own)) == (result.state.goal, 2, 2)
            assert other not in repr(own) + result.state.model_dump_json()


async def test_l06_run_works_inside_a_running_event_loop():
    assert value_of("1 + 1") == 2


def test_l06_runs_nest_through_async_and_sync_tools():
    def innermost() -> int:
        return value_of("1")

    async def outer() -> int:
        return value_of("innermost() + 1", tools=[innermost])

    assert value_of("outer() + 1", tools=[tool(outer, timeout=20)]) == 3


def test_l07_one_model_serves_many_threads_and_event_loops(serve):
    server = serve(lambda body: Plan([], "1") if schema_name(body) == "Plan" else APPROVE)
    loop = AgenticLoop(OpenAIModel("any", base_url=server.url))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda n: loop.run("Go") if n % 2 else asyncio.run(loop.arun("Go")), range(8)))
    assert ([result.output for result in results], len(server.requests)) == ([1] * 8, 16)


async def test_l08_sync_tools_run_in_threads_with_the_callers_context():
    everyone = threading.Barrier(4, timeout=20)

    @tool(read_only=True)
    def block(n: int) -> str:
        everyone.wait()
        return USER.get()

    USER.set("amara")
    running = asyncio.create_task(loop_for("[block(n) for n in range(3)]", block).arun("Go"))
    while everyone.n_waiting < 3 and not running.done():  # a heartbeat, which a blocked loop would stop
        await asyncio.sleep(0.001)
    everyone.wait()
    assert (await running).output == ["amara"] * 3


def test_a_sync_caller_lends_its_context_too():
    USER.set("bruno")
    assert value_of("user()", tools={"user": lambda: USER.get()}) == "bruno"


async def test_l09_cancelling_a_run_ends_its_calls_and_is_recorded():
    waiting, ended, seen = asyncio.Barrier(3), [], []

    @tool(read_only=True)
    async def hang(n: int) -> None:
        try:
            await waiting.wait()
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0)
            ended.append(n)

    before = asyncio.all_tasks()
    running = asyncio.create_task(loop_for("[hang(1), hang(2)]", hang, on_event=seen.append).arun("Go"))
    await waiting.wait()
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert (sorted(ended), seen[-1].status, asyncio.all_tasks()) == ([1, 2], Status.CANCELLED, before)


async def test_l09_no_call_outlives_a_run_in_which_another_failed():
    @tool(read_only=True)
    async def fetch(n: int) -> float:
        await asyncio.sleep(n / 100)
        return 1 / n

    before = asyncio.all_tasks()
    result = await loop_for("[fetch(1), fetch(0)]", fetch).arun("Go")
    assert ([call.outcome for call in result.state.calls], asyncio.all_tasks()) == (["ok", "error"], before)


async def test_leaving_a_stream_cancels_its_run():
    async def hang() -> None:
        await asyncio.Event().wait()

    seen = []
    stream = loop_for("hang()", hang, on_event=seen.append).stream("Go")
    while (await anext(stream)).type != "call_started":
        pass
    await stream.aclose()
    assert seen[-1].status is Status.CANCELLED


def test_an_interrupt_inside_a_parallel_call_leaves_later_runs_working():
    @tool(read_only=True)
    async def interrupt() -> None:
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        value_of("[interrupt(), interrupt()]", tools=[interrupt])
    assert value_of("1") == 1


HUNG = """
import json, logging, threading, structlog
from toten import AgenticLoop, Plan, tool
from toten.testing import ScriptedModel

hang = tool(lambda: threading.Event().wait(), name="hang", timeout=0.05)
result = AgenticLoop(ScriptedModel([Plan([], "hang()"), Plan([], "1")]), [hang], critic=None).run("Go")
logging.getLogger("toten").setLevel(logging.DEBUG)
AgenticLoop(ScriptedModel([Plan([], "1")]), critic=None).run("Go")
root = logging.getLogger()
print(json.dumps({
    "run": [result.done, result.state.calls[0].outcome],
    "logging": [len(root.handlers), root.level, structlog.is_configured()],
}))
"""


@pytest.fixture(scope="module")
def program():
    return subprocess.run([sys.executable, "-c", HUNG], capture_output=True, text=True, timeout=60, check=True)


def test_t14_a_hung_call_has_an_unknown_outcome_and_the_process_exits(program):
    assert json.loads(program.stdout)["run"] == [True, "unknown"]


def test_l14_importing_and_running_leave_logging_alone(program):
    assert (json.loads(program.stdout)["logging"], program.stderr) == ([0, 30, False], "")
