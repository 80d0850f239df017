"""A real PostgreSQL server on loopback. Import both fixtures into a test module, and use `postgres_url`."""

import os
import shutil
import socket
import subprocess
import tempfile
from itertools import count
from pathlib import Path

import pytest


class PostgresServer:
    def __init__(self, programs):
        self._programs, self._databases = programs, count()
        self.folder = Path(tempfile.mkdtemp(prefix="toten-postgres-"))
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self.folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._run("initdb", "--username=toten", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
        self.start()

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        self._run("pg_ctl", "start", "--wait", "--log=log", f"--options={options}")

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def new_database(self):
        """The URL of an empty database."""
        name = f"runs_{next(self._databases)}"
        self._run("createdb", "--host=127.0.0.1", f"--port={self.port}", "--username=toten", name)
        return f"postgresql://toten@127.0.0.1:{self.port}/{name}"

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)

    def _run(self, program, *arguments):
        environment = {"PGDATA": str(self.folder / "data"), "PATH": os.defpath}
        command = [self._programs / program, *arguments]
        done = subprocess.run(command, user=self._user, cwd=self.folder, env=environment, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()


def find_programs():
    """The folder of PostgreSQL's server programs, which Debian keeps off the PATH."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return initdb and Path(initdb).resolve().parent


@pytest.fixture(scope="session")
def postgres_server(absent):
    if not (programs := find_programs()):
        absent("PostgreSQL is not installed")
    server = PostgresServer(programs)
    yield server
    server.close()


@pytest.fixture
def postgres_url(postgres_server):
    return postgres_server.new_database()
