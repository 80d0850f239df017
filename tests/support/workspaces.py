"""Fixtures that give each runtime, and a way to call a built-in tool as a plan does."""

import shutil

import pytest

from tests.support import sshd
from toten import AgenticLoop, Plan
from toten.run.runtime import Unavailable
from toten.testing import ScriptedModel
from toten.tools.runtimes import ConfinedRuntime, HostRuntime, MemoryRuntime, SSHRuntime

EVERYTHING = ["files", "shell", "python", "javascript", "clock"]
ON_DISK = ["confined", "host", pytest.param("ssh", marks=pytest.mark.slow)]


@pytest.fixture
def workspace(tmp_path):
    (folder := tmp_path / "work space").mkdir()
    return folder


@pytest.fixture
def confined(workspace, absent):
    """`confined(**options)` makes a confined runtime in the workspace."""

    def make(**options):
        try:
            return ConfinedRuntime(workspace, **options)
        except Unavailable as error:
            absent(str(error))

    return make


@pytest.fixture(scope="session")
def ssh_options(tmp_path_factory, absent):
    if not sshd.PROGRAM or not shutil.which("ssh"):
        absent("OpenSSH is not installed")
    with sshd.sshd(tmp_path_factory.mktemp("sshd")) as options:
        yield options


@pytest.fixture(params=["memory", *ON_DISK])
def runtime(request, workspace, confined):
    match request.param:
        case "memory":
            yield MemoryRuntime()
        case "confined":
            yield confined()
        case "host":
            yield HostRuntime(workspace, needs_approval=False)
        case "ssh":
            options = request.getfixturevalue("ssh_options")
            remote = SSHRuntime("127.0.0.1", str(workspace), needs_approval=False, options=options)
            yield remote
            remote.close()


class Failed(Exception):
    """The error that the planner would see."""


def run_plan(runtime, *steps, context=None, **options):
    """The result of a run with this one plan, whose answer is its last step."""
    model = ScriptedModel([Plan(list(steps), steps[-1].partition(" ")[0])])
    loop = AgenticLoop(model, EVERYTHING, runtime=runtime, critic=None, max_iterations=1, **options)
    return loop.run("Use the tools", context)


def call(runtime, tool, **arguments):
    """One call's result, as the trace holds it."""
    spelled = ", ".join(f"{name}=given_{name}" for name in arguments)
    context = {f"given_{name}": value for name, value in arguments.items()}
    result = run_plan(runtime, f"result = {tool}({spelled})", context=context)
    [step] = result.state.iterations[0].steps
    if step.error:
        raise Failed(step.error)
    assert result.done, result.final_answer
    return step.result
