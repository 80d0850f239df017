import json
import os
import signal
import subprocess
import sys
import urllib.error
import urllib.request

import pytest

from toten import AgenticLoop, UsageError
from toten.models.local import local_model
from toten.models.profiles import local_profile

WEATHER = os.path.join(os.path.dirname(__file__), "..", "..", "examples", "weather.py")


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("HuggingFaceTB/SmolLM2-1.7B-Instruct", "blind"),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", "blind"),
        ("models/mine.gguf", "blind"),
        ("Qwen/Qwen3-8B-GGUF", "direct"),
        ("llama_3.1_70b_q4.gguf", "direct"),
    ],
)
def test_a_models_size_chooses_its_profile(name, verdict):
    assert local_profile(name).verdict == verdict


@pytest.mark.parametrize("name", ["absent.gguf", "one/two/three", "../up"])
def test_a_name_that_is_neither_a_file_nor_a_repository_is_refused(name):
    with pytest.raises(UsageError, match="There is no model file"):
        AgenticLoop(f"local:{name}").run("Hello")


@pytest.mark.slow
def test_a_file_that_is_no_model_gets_one_clear_message(toten_command, tmp_path):
    (tmp_path / "notes.gguf").write_text("not a model")
    done = toten_command("run", "Hello", "--model", f"local:{tmp_path / 'notes.gguf'}")
    assert done.returncode == 3
    assert "Cannot load the model" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.slow
@pytest.mark.embedded
def test_the_real_path_survives_a_killed_download_and_converts_once(toten_command, tiny_model, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    arguments = ["run", "What is the temperature in Oslo?", "--tools", WEATHER, "--model", tiny_model, "--json"]
    with subprocess.Popen([sys.executable, "-m", "toten", *arguments], stderr=subprocess.PIPE, text=True) as first:
        announcement = next(line for line in first.stderr if "Downloading" in line)
        first.send_signal(signal.SIGKILL)
    assert "0.3 GB" in announcement
    assert not list(tmp_path.glob("toten/models/*.gguf"))

    second, third = toten_command(*arguments), toten_command(*arguments)
    assert "Converting" in second.stderr
    assert "Downloading" not in third.stderr
    assert "Converting" not in third.stderr
    events = json.loads(third.stdout)["state"]["events"]
    assert {event["role"] for event in events if event["type"] == "model_replied"} == {"planner", "critic"}
    assert ("get_temperature", -15) in [(e["tool"], e["result"]) for e in events if e["type"] == "call_finished"]


@pytest.mark.slow
@pytest.mark.embedded
def test_the_server_refuses_a_request_without_its_key(tiny_model):
    assert AgenticLoop(tiny_model).run("Say hello").usage.cost == 0
    address = local_model(tiny_model.removeprefix("local:"))._server.listening_address
    with pytest.raises(urllib.error.HTTPError, match="401"):
        urllib.request.urlopen(f"{address}/v1/chat/completions", b"{}")
