"""A real Temporal server on loopback, and real `toten` processes around it."""

import asyncio
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from itertools import count
from pathlib import Path

ROOT = Path(__file__).parent.parent.parent


def until(condition, seconds=60):
    """Wait for a function to return something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s in vain"
        time.sleep(0.05)
    return found


class TemporalServer:
    def __init__(self, folder):
        self._folder = folder
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._port = probe.getsockname()[1]
        self.address = f"127.0.0.1:{self._port}"
        self.start()

    def start(self):
        command = ["temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(self._port)]
        command += ["--db-filename", self._folder / "temporal.db", "--disable-config-file", "--disable-config-env"]
        # Without these the server asks temporal.io for newer versions.
        command += ["--dynamic-config-value", "frontend.enableServerVersionCheck=false"]
        environment = {"PATH": os.environ["PATH"], "HOME": str(self._folder), "TEMPORAL_VERSION_CHECK_DISABLED": "1"}
        log = self._folder / "temporal.log"
        with log.open("w") as file:
            self._process = subprocess.Popen(command, env=environment, stdout=file, stderr=file)
        try:
            until(lambda: "Temporal Server:" in log.read_text() or self._process.poll() is not None)
            assert self._process.poll() is None, log.read_text()
        except BaseException:
            self.kill()
            raise

    def kill(self):
        self._process.kill()
        self._process.wait()

    def ask(self, question):
        """What an async function of a client returns."""
        from toten.evals.cluster.connection import connect

        async def asking():
            return await question(await connect(self.address))

        return asyncio.run(asking())

    def histories(self, batch):
        """The history of each of a batch's workflows, the first one first, and each before its parts."""

        async def read(client):
            found, waiting = [], [(batch, (await client.get_workflow_handle(batch).describe()).raw_info.first_run_id)]
            for name, run in waiting:
                found.append(await client.get_workflow_handle(name, run_id=run).fetch_history())
                for event in found[-1].events:
                    child = event.child_workflow_execution_started_event_attributes.workflow_execution
                    following = event.workflow_execution_continued_as_new_event_attributes.new_execution_run_id
                    if child.run_id or following:
                        waiting.append((child.workflow_id or name, child.run_id or following))
            return found

        return self.ask(read)

    def status(self, batch):
        return self.ask(lambda client: client.get_workflow_handle(batch).describe()).status.name


class Process(subprocess.Popen):
    """A `toten` command, with all that it prints in a file."""

    def __init__(self, log, arguments, environment):
        self._log = log
        command = [sys.executable, "-m", "toten", *map(str, arguments)]
        with log.open("w") as file:
            environment = {**os.environ, "PYTHONPATH": str(ROOT), **environment}
            super().__init__(command, cwd=log.parent, env=environment, stdout=file, stderr=file)

    @property
    def said(self):
        return self._log.read_text()

    def until_it_says(self, text, seconds=60):
        until(lambda: self.poll() is not None or text in self.said, seconds)
        assert text in self.said, self.said
        return self

    def ends_with(self, code, seconds=120):
        assert self.wait(seconds) == code, self.said
        return self


class Cluster(ExitStack):
    """Starts workers and submitters in a folder, and kills those that are left at the end."""

    def __init__(self, folder, temporal, store):
        super().__init__()
        self.folder, self.temporal, self.store, self._numbers = folder, temporal, store, count()
        self.out = folder / "out"

    def start(self, *arguments, **environment):
        process = Process(self.folder / f"{arguments[0]}-{next(self._numbers)}.log", arguments, environment)
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def worker(self, *arguments, **environment):
        return self.start(
            "worker", "--temporal", self.temporal.address, "--store", self.store, *arguments, **environment
        )

    def submit(self, *arguments, **environment):
        where = ["--temporal", self.temporal.address, "--store", self.store, "--out", self.out]
        return self.start("eval", "goals.jsonl", *where, *arguments, **environment)
