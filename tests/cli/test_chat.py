import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.chat_server import schema_name
from tests.support.terminal import Terminal
from toten import Plan, Verdict

TOOLS = '''
import time
from pathlib import Path
from toten import tool

HERE = Path(__file__).parent

def wait() -> str:
    """Wait for a file."""
    while not (HERE / "go").exists():
        time.sleep(0.02)
    return "waited"

def write(text: str) -> str:
    """Append to the log."""
    with (HERE / "log").open("a") as log:
        log.write(text)
    return text

@tool(needs_approval=True)
def pay(amount: int) -> str:
    """Pay."""
    return write(f"paid {amount}")
'''
CTRL_C, CTRL_D, UP = "\x03", "\x04", "\x1b[A"


def say(text):
    return Plan([], repr(text))


@pytest.fixture
def flags(serve, tmp_path):
    """`flags(plans)` serves these plans, approves every answer, and gives the flags that lead there."""
    (tmp_path / "kit.py").write_text(TOOLS)

    def make(*plans):
        queue = list(plans)
        replies = {"Verdict": lambda: Verdict("approve"), "Plan": lambda: queue.pop(0), None: lambda: "THE GIST"}
        make.server = serve(lambda body: replies[schema_name(body)]())
        return ["--base-url", make.server.url, "--model", "m", "--tools", tmp_path / "kit.py"]

    return make


@pytest.fixture
def chat():
    opened = []

    def start(*arguments, **size):
        opened.append(Terminal("chat", *arguments, **size))
        opened[-1].wait_until(lambda text: text.endswith("›"))
        return opened[-1]

    yield start
    for terminal in opened:
        terminal.close()


def test_a_chat_shows_live_steps_is_steered_asks_for_approval_and_renders_markdown(chat, flags, tmp_path):
    answer = "# Done\n\n**Paid** List<int> \x1b]0;title\x07\n- one\n- two"
    terminal = chat(*flags(Plan(["w = wait()", "write('wrong')"], "w"), Plan(["p = pay(amount=5)"], repr(answer))))
    terminal.enter("Do it")
    terminal.wait_for("calling wait")
    assert "▸ w = wait()" in terminal.text and "· write('wrong')" in terminal.text
    terminal.enter("Pay instead")
    terminal.wait_for("Steered: Pay instead")
    terminal.press("y")  # typed before the question, so it must not answer it
    terminal.wait_for("› y")
    (tmp_path / "go").touch()
    terminal.wait_for("amount = 5")
    terminal.enter("")
    terminal.enter("maybe")
    terminal.wait_for("Type y to allow", 2)
    terminal.enter("e amount=3")
    terminal.wait_until(lambda text: "Verdict: approve" in text and "two" in text.rpartition("Verdict")[2])
    assert (tmp_path / "log").read_text() == "paid 3"
    assert "Paid List<int> \\x1b]0;title\\x07" in terminal.text and "• one" in terminal.text
    assert "**" not in terminal.text and terminal.screen.title == ""
    assert "Pay instead" in flags.server.requests[1]["messages"][-1]["content"]
    terminal.wait_until(lambda text: text.endswith("› y"))
    terminal.press(CTRL_C + CTRL_D)
    assert terminal.exit_code() == 0 and "--session" in terminal.text


@pytest.mark.slow
def test_ctrl_c_cancels_the_turn_and_not_the_chat(chat, flags, tmp_path):
    terminal = chat(*flags(Plan(["w = wait()", "write('late')"], "w"), say("still here"), 401, say("back")))
    terminal.enter("Wait")
    terminal.wait_for("calling wait")
    terminal.press(CTRL_C)
    terminal.wait_for("Cancelled.")
    terminal.enter("Hello")
    terminal.wait_until(lambda text: text.endswith("still here\n\n›"))
    terminal.enter("Fail")
    terminal.wait_for("Not approved (failed)")
    terminal.enter("/continue")
    terminal.wait_for("back")
    terminal.enter("/quit")
    assert terminal.exit_code() == 0 and not (tmp_path / "log").exists() and "Traceback" not in terminal.text


@pytest.mark.slow
def test_an_approval_left_for_later_is_decided_in_another_process_with_its_history(chat, flags, tmp_path):
    arguments = flags(Plan(["n = 7"], "f'chose {n}'"), Plan(["p = pay(amount=n)"], "p"))
    first = chat(*arguments)
    first.enter("Choose a number")
    first.wait_until(lambda text: text.endswith("chose 7\n\n›"))
    first.enter("Pay it")
    first.wait_for("amount = 7")
    first.press(CTRL_D)
    first.wait_for("Not approved (paused)")
    first.press(CTRL_D)
    assert first.exit_code() == 0
    second = chat(*arguments, "--session", "last")
    assert "chose 7" in second.text and "/continue" in second.text
    second.press(UP + UP)
    second.wait_until(lambda text: text.endswith("› Choose a number"))
    second.press(CTRL_C)
    second.enter("/continue")
    second.wait_for("amount = 7")
    second.enter("y")
    second.wait_for("Verdict: approve")
    assert (tmp_path / "log").read_text() == "paid 7"


@pytest.mark.slow
def test_commands_change_the_model_and_tools_compact_and_reopen(chat, flags):
    terminal = chat(*flags(say("first answer"), say("second answer")), "--session", "work")
    terminal.enter("one")
    terminal.wait_until(lambda text: text.endswith("first answer\n\n›"))
    for line, shown in [
        ("/usage", "Turns: 1 · requests: 2 · tokens: 200 in, 20 out"),
        ("/compact 0", "Older turns were summarised.\nTHE GIST"),
        ("/model other", "Model: other"),
        ("/thinking loud", "minimal"),
        ("/tools -pay", "Append to the log."),
        ("/nonsense", "There is no command /nonsense"),
        ("/new", "other · 2 tools · session"),
        ("/sessions", "  one"),
        ("/open wo", "other · 2 tools · session work"),
        ("/help", "/compact [N]"),
        ("/etc/hosts is what?", "second answer"),
    ]:
        terminal.enter(line)
        terminal.wait_for(shown)
    request = [body for body in flags.server.requests if schema_name(body) == "Plan"][-1]
    assert request["model"] == "other" and "pay(" not in request["messages"][0]["content"]
    assert "THE GIST" in request["messages"][1]["content"]


@pytest.mark.slow
def test_an_answer_is_shown_as_it_is_written_and_then_stands_once(chat):
    go_on = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            whole = {"Plan": Plan(["story = ask('Write')"], "story"), "Verdict": Verdict("approve")}.get(
                schema_name(body)
            )
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for piece in [whole.model_dump_json()] if whole else ["**Once** upon\n\n", None, "- a time\n" * 30]:
                self.send({"delta": {"content": piece}}) if piece else go_on.wait(60)
            self.send({"delta": {}, "finish_reason": "stop"})
            self.wfile.write(b"data: [DONE]\n\n")

        def send(self, choice):
            self.wfile.write(f"data: {json.dumps({'choices': [{'index': 0, **choice}]})}\n\n".encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        terminal = chat("--base-url", f"http://127.0.0.1:{server.server_port}/v1", "--model", "m", rows=15)
        terminal.enter("A story")
        terminal.wait_for("Once upon")
        assert "Verdict" not in terminal.text
        go_on.set()
        terminal.wait_until(lambda text: "Verdict: approve" in text and text.endswith("a time\n\n›"))
        assert (terminal.text.count("\nOnce upon"), terminal.text.count("• a time")) == (1, 30)
        server.shutdown()


def test_from_a_pipe_each_line_is_a_turn_and_only_answers_reach_standard_output(toten_command, flags):
    plans = Plan(["n = 7"], "n"), Plan([], "n + 1"), Plan(["pay(amount=n)"], "'paid'")
    done = toten_command("chat", *flags(*plans), input="\ufeffSeven\u2028please\r\n\r\n/usage\nAdd one\nPay\nUnread\n")
    assert (done.stdout, done.returncode) == ("7\n8\n", 4)
    assert "Turns: 1" in done.stderr and "amount = 7" in done.stderr and "\x1b" not in done.stderr
    assert flags.server.requests[2]["messages"][1]["content"].startswith("Seven\u2028please\n")


@pytest.mark.slow
def test_a_tool_that_a_chat_took_away_stays_away_when_its_turn_is_resumed(toten_command, flags):
    arguments = flags(Plan(["p = pay(amount=1)"], None), Plan([], "p"))
    assert toten_command("chat", *arguments, input="/tools -wait\nPay\n").returncode == 4
    assert toten_command("resume", "--approve", "allow").stdout == "paid 1\n"
    assert "Wait for a file" not in json.dumps(flags.server.requests)


@pytest.mark.slow
def test_a_reopened_chat_says_that_its_files_in_memory_are_gone(toten_command, flags):
    plans = Plan(['s = shell("echo new > a")'], "1"), Plan(['s = shell("cat a")'], "s.stdout")
    arguments = ["chat", *flags(*plans), "--tools", "shell", "--runtime", "memory", "--session", "s"]
    assert toten_command(*arguments, input="Write\n").returncode == 0
    again = toten_command(*arguments, input="Read\n")
    assert (again.returncode, again.stdout, "those files are gone" in again.stderr) == (2, "", True)
