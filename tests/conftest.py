import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.chat_server import ChatServer

ROOT = Path(__file__).parent.parent
TINY_MODEL = "local:HuggingFaceTB/SmolLM2-135M-Instruct"


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests that are marked slow")
    parser.addoption("--strict-programs", action="store_true", help="fail where an outside program is absent")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.fixture(autouse=True)
def own_folders(tmp_path_factory, monkeypatch):
    """No test sees the user's settings, keys or stored runs. The cache of models is shared."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "config"))
    monkeypatch.setenv("XDG_DATA_HOME", str(home / "data"))
    for name in list(os.environ):
        if name.startswith("TOTEN_") or name.endswith("_API_KEY"):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def absent(pytestconfig):
    """`absent("chromium is not installed")` skips the test or, with --strict-programs, fails it."""
    return pytest.fail if pytestconfig.getoption("--strict-programs") else pytest.skip


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets and goals, beside the checkout."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("the data sets are not beside the checkout")
    return folder


@pytest.fixture(scope="session")
def tiny_model():
    return TINY_MODEL


@pytest.fixture
def serve():
    """`serve(replies)` starts a loopback server that speaks OpenAI's chat protocol."""
    servers = []

    def start(replies):
        servers.append(ChatServer(replies))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture
def toten_command():
    """Runs the real command line, and returns the finished process."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "toten", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, **options)

    return run
