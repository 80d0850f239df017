"""The libraries side by side, each in a process of its own.

Only one works at a time. They take turns in short passes, so that a machine whose speed drifts treats them alike.
"""

import asyncio
import json
import os
import sys
import tempfile
import time
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from statistics import fmean, median

from libraries import CODE, QUIET, TOOL_CALLING, TOTEN
from table import print_head, print_row
from workloads import WORKLOADS, url

MAIN = "4 calls"
REPLY_SECONDS = 0.1
_ENVIRONMENT = os.environ | QUIET | {"PYTHONDONTWRITEBYTECODE": ""}  # or every start would compile its library


@asynccontextmanager
async def started(python, script, *arguments, pipe=None):
    """One of this folder's scripts, running in an empty folder."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(__file__).resolve().with_name(f"{script}.py")
        process = await asyncio.create_subprocess_exec(
            python,
            path,
            *arguments,
            cwd=folder,
            env=_ENVIRONMENT,
            stdin=pipe or asyncio.subprocess.DEVNULL,
            stdout=pipe,
        )
        try:
            yield process
        finally:
            if process.returncode is None:
                process.kill()
            await process.wait()


class Comparison:
    """Each public method but `print` is a part, and gives every library's figures by column."""

    def __init__(self, model, peers_python, libraries):
        self._model, self._peers_python, self._libraries = model, peers_python, libraries

    async def print(self, part):
        rows = await getattr(self, part)()
        print_head(*rows[self._libraries[0]])
        for library, row in rows.items():
            print_row(library, *row.values())
        for peers, group in (("the best tool-calling peer", TOOL_CALLING), ("the code agent", CODE)):
            theirs = [rows[name] for name in group if name in rows]
            for name in filter(rows.__contains__, TOTEN if theirs else ()):
                leads = (
                    min(ours / row[column] if "goals/s" in column else row[column] / ours for row in theirs)
                    for column, ours in rows[name].items()
                )
                print_row(f"{name}: lead over {peers}", *(f"{lead:.2f}×" for lead in leads))

    async def main(self):
        async def alone(library):
            found = await runners[library](MAIN, warm_up=2, seconds=0.25)
            return {"CPU ms": found["cpu_ms"], "model calls": found["requests"], "request KB": found["bytes"] / 1000}

        async def waiting(library):
            return {"latency ms": (await runners[library](MAIN, REPLY_SECONDS))["seconds"] * 1000}

        async def together(library):
            found = await runners[library](MAIN, REPLY_SECONDS, at_once=200, seconds=1.2)
            return {"goals/s, 200 at once": 200 / found["seconds"]}

        async with self._runners() as runners:
            return await self._figures((alone, 7), (waiting, 3), (together, 3))

    async def others(self):
        async def alone(library):
            run, names = runners[library], [name for name in WORKLOADS if name != MAIN]
            return {name: (await run(name, warm_up=1, seconds=0.3))["cpu_ms"] for name in names}

        async with self._runners() as runners:
            # A median of passes this short would leave out the pauses for full garbage collections.
            return await self._figures((alone, 10), average=fmean)

    async def start(self):
        async def first_answer(library):
            began = time.perf_counter()
            async with self._runner(library) as run:
                found = await run(MAIN)
                return {"start to first answer, ms": (time.perf_counter() - began) * 1000, "peak MB": found["peak"]}

        return await self._figures((first_answer, 5))

    async def crowd(self):
        async def together(library):
            async with self._runner(library) as run:
                found = await run("1 call", REPLY_SECONDS, at_once=2000, warm_up=1)
            row = {"CPU ms": found["cpu_ms"], "goals/s": 2000 / found["seconds"], "peak MB": found["peak"]}
            print(library, row, file=sys.stderr)  # this part takes minutes
            return row

        return await self._figures((together, 1))

    async def _figures(self, *measures, average=median):
        rows = {library: {} for library in self._libraries}
        for measure, passes in measures:
            for _ in range(passes):
                for library, row in rows.items():
                    for column, figure in (await measure(library)).items():
                        row.setdefault(column, []).append(figure)
        return {library: {column: average(row[column]) for column in row} for library, row in rows.items()}

    @asynccontextmanager
    async def _runners(self):
        async with AsyncExitStack() as stack:
            yield {library: await stack.enter_async_context(self._runner(library)) for library in self._libraries}

    @asynccontextmanager
    async def _runner(self, library):
        """A function that has the library's process do a job: see `runner.measure`."""

        async def run(workload, reply_seconds=0, **job):
            self._model.seen.clear()
            job.update(library=library, workload=workload, url=url(self._model.address, workload, reply_seconds))
            process.stdin.write(f"{json.dumps(job)}\n".encode())
            if not (line := await process.stdout.readline()):
                raise RuntimeError(f"{library} failed on {workload}")
            found = json.loads(line)
            return found | {name: total / found["goals"] for name, total in self._model.seen.items()}

        python, pipe = sys.executable if library in TOTEN else self._peers_python, asyncio.subprocess.PIPE
        async with started(python, "runner", pipe=pipe) as process:
            yield run
