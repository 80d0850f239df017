"""toten beside other agent libraries, on a loopback server that plays a perfect model. Linux only.

python -m venv .peers && .peers/bin/pip install -r benchmarks/requirements.txt
python benchmarks/peers .peers/bin/python
"""

import argparse
import asyncio
import json
import os
import resource
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path
from statistics import median

from libraries import CODE, LIBRARIES, QUIET, TOOL_CALLING, TOTEN
from perfect_model import PerfectModel
from workloads import WORKLOADS

MAIN = "4 calls"
REPLY_SECONDS = 0.1
STARTS = 5
ENVIRONMENT = os.environ | QUIET | {"PYTHONDONTWRITEBYTECODE": ""}  # or every start would compile its library


class Bench:
    """Measures one library at a time, each in processes of its own."""

    def __init__(self, model, peers_python):
        self.model, self.peers_python = model, peers_python

    @asynccontextmanager
    async def process(self, library):
        """A function that has a new process do a job: see `runner.measure`."""

        async def do(workload, reply_seconds=0, **job):
            self.model.seen.clear()
            job.update(library=library, workload=workload, url=self.model.url(workload, reply_seconds))
            process.stdin.write(f"{json.dumps(job)}\n".encode())
            if not (line := await process.stdout.readline()):
                raise RuntimeError(f"{library} failed on {workload}")
            found = json.loads(line)
            return found | {name: total / found["goals"] for name, total in self.model.seen.items()}

        python, pipe = sys.executable if library in TOTEN else self.peers_python, asyncio.subprocess.PIPE
        with tempfile.TemporaryDirectory() as folder:
            runner = Path(__file__).resolve().with_name("runner.py")
            process = await asyncio.create_subprocess_exec(
                python, runner, stdin=pipe, stdout=pipe, cwd=folder, env=ENVIRONMENT, limit=2**22
            )
            try:
                yield do
            finally:
                if process.returncode is None:
                    process.kill()
                await process.wait()

    async def main(self, library):
        async with self.process(library) as do:
            alone = await do(MAIN, warm_up=3, seconds=2)
            waiting = await do(MAIN, REPLY_SECONDS, warm_up=1, least=3)
            crowd = await do(MAIN, REPLY_SECONDS, at_once=200, warm_up=1, seconds=2)
        return {
            "CPU ms a goal": alone["cpu"] * 1000,
            "model calls": alone["requests"],
            "request KB": alone["bytes"] / 1000,
            "latency ms": median(waiting["walls"]) * 1000,
            "goals/s, 200 at once": 200 / median(crowd["walls"]),
        }

    async def start(self, library):
        seconds, megabytes = [], []
        for _ in range(STARTS):
            began = time.perf_counter()
            async with self.process(library) as do:
                megabytes.append((await do(MAIN))["megabytes"])
                seconds.append(time.perf_counter() - began)
        return {"start to first answer, ms": median(seconds) * 1000, "peak MB": median(megabytes)}

    async def others(self, library):
        async with self.process(library) as do:
            jobs = [name for name in WORKLOADS if name != MAIN]
            return {f"{name}, CPU ms": (await do(name, warm_up=2, seconds=0.7, least=3))["cpu"] * 1000 for name in jobs}

    async def crowd(self, library):
        async with self.process(library) as do:
            crowd = await do(MAIN, REPLY_SECONDS, at_once=2000, warm_up=1)
        return {
            "CPU ms a goal": crowd["cpu"] * 1000,
            "goals/s, 2,000 at once": 2000 / crowd["walls"][0],
            "peak MB": crowd["megabytes"],
        }


def print_row(*cells):
    figures = (each if isinstance(each, str) else f"{each:.3g}" if each < 100 else f"{each:,.0f}" for each in cells)
    print("|", " | ".join(figures), "|", flush=True)


def print_leads(rows):
    """How many times better toten is than the best of a group of peers. Below 1, it loses."""
    for peers, group in (("the best tool-calling peer", TOOL_CALLING), ("the code agent", CODE)):
        theirs = [rows[name] for name in group if name in rows]
        for name in filter(rows.__contains__, TOTEN if theirs else ()):
            leads = (
                min(ours / row[column] if column.startswith("goals/s") else row[column] / ours for row in theirs)
                for column, ours in rows[name].items()
            )
            print_row(f"{name} against {peers}", *(f"{lead:.2f}×" for lead in leads))


async def main():
    parts = ["main", "others", "start", "crowd"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("python", type=os.path.abspath, help="the Python that has benchmarks/requirements.txt")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--libraries", nargs="+", choices=LIBRARIES, default=LIBRARIES)
    arguments = parser.parse_args()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    async with PerfectModel().serving() as model:
        for part in arguments.parts:
            rows = {}
            for library in arguments.libraries:
                rows[library] = row = await getattr(Bench(model, arguments.python), part)(library)
                if len(rows) == 1:
                    print_row("", *row)
                    print_row("---", *["---:"] * len(row))
                print_row(library, *row.values())
            print_leads(rows)
            print()


asyncio.run(main())
