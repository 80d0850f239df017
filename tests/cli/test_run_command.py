"""`toten run`, as a real process."""

import json
import signal
import socket
import subprocess
import sys

import pytest

from tests.support.plans import APPROVE
from toten import Plan, Verdict

TOOLS = '''
import pathlib, time

def double(number: int) -> int:
    """Double a number."""
    print("noise from a tool")
    return 2 * number

def wait() -> None:
    print("waiting now", flush=True)
    time.sleep(100)

async def wait_rudely() -> None:
    wait()
'''
DOUBLE = Plan(["a = double(21)"], "a")


@pytest.fixture
def arguments(serve, tmp_path):
    def for_replies(*replies):
        (tools := tmp_path / "tools.py").write_text(TOOLS)
        return ["run", "Double 21", "--tools", str(tools), "--base-url", serve(replies).url, "--model", "any"]

    return for_replies


def test_the_answer_goes_to_standard_output_and_plain_progress_to_standard_error(toten_command, arguments):
    ran = toten_command(*arguments(Plan(DOUBLE.steps, "f'{a}\\x1b[2J'"), APPROVE))
    assert (ran.returncode, ran.stdout) == (0, "42\\x1b[2J\n")
    assert ran.stderr.index("a = double(21)") < ran.stderr.index("✓") < ran.stderr.index("approve")
    assert "\x1b" not in ran.stderr


@pytest.mark.slow
def test_json_is_one_object_whatever_the_tools_print(toten_command, arguments):
    ran = toten_command(*arguments(DOUBLE, APPROVE), "--json")
    printed = json.loads(ran.stdout)
    assert [printed[key] for key in ("done", "status", "final_answer", "output")] == [True, "approved", "42", 42]
    assert printed["state"]["iterations"][0]["steps"][0]["result"] == 42


@pytest.mark.slow
def test_l01_a_run_that_is_not_approved_exits_with_1(toten_command, arguments):
    ran = toten_command(*arguments(DOUBLE, Verdict("revise")), "--json", "--max-iterations", 1)
    printed = json.loads(ran.stdout)
    assert (ran.returncode, printed["done"], printed["status"], printed["output"]) == (1, False, "max_iterations", None)


@pytest.fixture
def dead_url():
    with socket.socket() as bound:  # bound, so that nothing else takes the port, and not listening
        bound.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound.getsockname()[1]}/v1"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("given", "code", "words"),
    [
        ([" ", "--base-url", "URL", "--model", "any"], 2, "goal is empty"),
        (["Go", "--tools", "broken.py", "--base-url", "URL", "--model", "any"], 2, "line 2: ModuleNotFoundError"),
        (["Go", "--tools", "absent.py", "--base-url", "URL", "--model", "any"], 2, "absent.py"),
        (["Go", "--model", "nobody:nothing"], 2, "nobody"),
        (["Go", "--base-url", "URL", "--model", "any"], 3, "127.0.0.1"),
    ],
)
def test_bad_input_gets_one_message_and_its_exit_code(given, code, words, toten_command, tmp_path, dead_url):
    (tmp_path / "broken.py").write_text("\nimport no_such_module\n")
    ran = toten_command("run", *(dead_url if each == "URL" else each for each in given), cwd=tmp_path)
    (message,) = [line for line in ran.stderr.splitlines() if line.startswith("Error")]
    assert (ran.returncode, ran.stdout, words in message, "Traceback" in ran.stderr) == (code, "", True, False)


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.parametrize("waiter", ["wait", pytest.param("wait_rudely", marks=pytest.mark.slow)])
def test_ctrl_c_exits_with_130_and_prints_the_state_so_far(waiter, arguments):
    command = [sys.executable, "-m", "toten", *arguments(Plan([*DOUBLE.steps, f"{waiter}()"], "a")), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert any("waiting now" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate(timeout=30)
    printed = json.loads(output)
    assert (process.returncode, printed["done"], "Traceback" in errors) == (130, False, False)
    assert printed["state"]["iterations"][0]["steps"][0]["result"] == 42
    assert printed["status"] == "cancelled" or waiter == "wait_rudely"


@pytest.mark.parametrize("program", [["-c", "import toten"], ["-m", "toten", "--help"]])
def test_starting_loads_no_heavy_library(program):
    ran = subprocess.run([sys.executable, "-X", "importtime", *program], capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "toten" in loaded
    assert not loaded & {"openai", "instructor", "scipy", "numpy", "structlog", "jsonschema", "xllamacpp"}
