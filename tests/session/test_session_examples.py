import json
import runpy
import socket
import threading
from pathlib import Path

import httpx
import pytest
import uvicorn

from toten import AgenticLoop, Plan, ProviderError, Verdict
from toten.testing import ScriptedModel

EXAMPLES = Path(__file__).parents[2] / "examples"
APPROVE = Verdict("approve")


def test_a_memo_is_stored_in_one_turn_and_recalled_in_the_next(capsys):
    plans = Plan(["s = save_memo('flight', 'Gate B12')"], "s"), Plan(["memo = read_memo('flight')"], "memo")
    model = ScriptedModel([plans[0], APPROVE, plans[1], APPROVE])
    runpy.run_path(str(EXAMPLES / "memo.py"))["main"](model)
    assert capsys.readouterr().out.endswith("approved: Gate B12\n")
    assert "flight" in model.requests[2].messages[1].content


def test_the_fastapi_endpoint_streams_each_turn_of_a_stored_session(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    replies = [Plan(["p = multiply(17, 19)"], "p"), APPROVE, Plan([], "p + 1"), APPROVE, ProviderError("down")]
    app = runpy.run_path(str(EXAMPLES / "fastapi_stream.py"))["make_app"](ScriptedModel(replies))
    server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
    with socket.create_server(("127.0.0.1", 0)) as listening, httpx.Client(trust_env=False, timeout=30) as client:
        serving = threading.Thread(target=server.run, args=[[listening]], daemon=True)
        serving.start()

        def say(message):
            url = f"http://127.0.0.1:{listening.getsockname()[1]}/sessions/demo"
            blocks = [block.split("\n") for block in client.post(url, json={"message": message}).text.split("\n\n")]
            return [(kind.removeprefix("event: "), json.loads(data[6:])) for kind, data in blocks[:-1]]

        try:
            first, second, third = say("17 * 19?"), say("Plus one?"), say("More")
        finally:
            server.should_exit = True
            serving.join(30)
    assert [kind for kind, _ in first][:2] == ["plan_written", "step_finished"]
    assert (first[-1][1]["output"], second[-1][1]["output"]) == (323, 324)
    assert third[-1] == ("error", "down")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.embedded
def test_a_two_turn_session_on_the_embedded_model():
    memo = runpy.run_path(str(EXAMPLES / "memo.py"))
    session = AgenticLoop("local", memo["TOOLS"], max_iterations=2).session()
    assert session.prompt('Save the memo "Gate B12" under the topic "flight".').done
    result = session.prompt("Read me that memo.")
    assert result.done and "Gate B12" in result.final_answer
