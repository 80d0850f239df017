import asyncio
import time

import pytest

from toten.tools.monty import CodeError, Sandbox


async def test_variables_last_and_output_is_kept_up_to_an_error():
    async with Sandbox(names={"start": 2}) as sandbox:
        assert "SyntaxError" in (await sandbox.run("def(")).error
        assert (await sandbox.run("x = start * 3\nx")).value == 6
        ran = await sandbox.run("print(x)\n1 / 0")
        assert ran.printed == "6\n" and "ZeroDivisionError" in ran.error
        assert (await sandbox.run("x")).value == 6


async def test_a_host_function_is_a_plain_function_and_wins_over_a_builtin():
    async def total(a, b):
        if b < 0:
            raise CodeError("negative")
        return a + b

    async with Sandbox({"sum": total}) as sandbox:
        assert (await sandbox.run("sum(1, b=2)")).value == 3
        assert (await sandbox.run("add = sum\nadd(2, 2)")).value == 4
        assert "RuntimeError: negative" in (await sandbox.run("sum(1, -1)")).error
        assert "the functions given are sum" in (await sandbox.run("summ(1)")).error


@pytest.mark.parametrize(
    ("code", "error"),
    [("while True: pass", "TimeoutError"), ("'a' * 10**9", "MemoryError"), ("import time\ntime.sleep(60)", "Timeout")],
)
async def test_a_limit_stops_the_code_and_the_sandbox_starts_afresh(code, error):
    async with Sandbox(names={"given": 1}, seconds=0.2, memory=50_000_000) as sandbox:
        ran = await sandbox.run(code)
        assert error in ran.error and "variables are lost" in ran.error
        assert (await sandbox.run("given")).value == 1


async def test_endless_output_is_stopped_long_before_the_time_limit():
    async with Sandbox(seconds=250) as sandbox:
        ran = await sandbox.run("while True: print('y' * 10000)")
    assert "too much output" in ran.error and ran.printed.startswith("yyy")


async def test_the_code_cannot_reach_files_or_the_environment(tmp_path):
    (tmp_path / "secret").write_text("x")
    async with Sandbox() as sandbox:
        for code in [f"open({str(tmp_path / 'secret')!r}).read()", "import os\nos.environ['PATH']", "import socket"]:
            assert (await sandbox.run(code)).error


async def test_the_clock_sleep_and_random_numbers_work():
    code = "import datetime, random, time\ntime.sleep(0.01)\ntime.time(), datetime.datetime.now(), random.random()"
    async with Sandbox() as sandbox:
        seconds, now, number = (await sandbox.run(code)).value
    assert abs(seconds - time.time()) < 60 and now.year == time.gmtime(seconds).tm_year and 0 <= number < 1


async def test_cancelling_does_not_wait_for_the_code():
    async with Sandbox(seconds=250) as sandbox:
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(sandbox.run("while True: pass"), 0.2)
        assert (await sandbox.run("1")).value == 1
