import io
import re
import shutil
import subprocess
import wave
from email import message_from_bytes

import pytest

from tests.support.sites import reply, use
from tests.support.workspaces import Failed
from toten import HostRuntime
from toten.tools.builtin.speech import transcribe_tool

WORDS = "the weather is very good today and we are going to the park"


@pytest.fixture
def runtime(workspace, absent):
    if not shutil.which("espeak-ng"):
        absent("espeak-ng is not installed")
    subprocess.run(["espeak-ng", "-v", "en-us", "-s", "140", "-w", workspace / "note.wav", WORDS], check=True)
    return HostRuntime(workspace)


def test_an_endpoint_gets_the_audio_and_the_key(web, runtime, workspace, monkeypatch):
    segment = {"id": 0, "start": 0.0, "end": 2.5, "text": " Hello."}
    server = web.site(reply({"text": " Hello.", "language": "english", "segments": [segment]}))
    monkeypatch.setenv("TOTEN_SPEECH_URL", f"{server.url}/v1/")
    monkeypatch.setenv("TOTEN_SPEECH_API_KEY", "speech-key-123")
    heard = use("transcribe", "note.wav", "en", runtime=runtime)
    assert heard == {"text": "Hello.", "language": "english", "segments": [{"start": 0, "end": 2.5, "text": "Hello."}]}
    [visit] = server.visits
    assert (visit.path, visit.headers["Authorization"]) == ("/v1/audio/transcriptions", "Bearer speech-key-123")
    form = message_from_bytes(f"Content-Type: {visit.headers['Content-Type']}\r\n\r\n".encode() + visit.body)
    assert {
        part.get_param("name", header="Content-Disposition"): part.get_payload(decode=True)
        for part in form.get_payload()
    } == {
        "model": b"whisper-1",
        "response_format": b"verbose_json",
        "language": b"en",
        "file": (workspace / "note.wav").read_bytes(),
    }


def test_an_endpoints_refusal_is_passed_on_and_no_file_outside_the_workspace_is_sent(web, runtime, workspace):
    server = web.site(reply({"error": {"message": "Too long"}}, status=413))
    transcribe = transcribe_tool(base_url=server.url)
    shutil.copy(workspace / "note.wav", workspace.parent)
    with pytest.raises(Failed, match="outside the workspace"):
        use(transcribe, "../note.wav", runtime=runtime)
    assert not server.visits
    with pytest.raises(Failed, match=r"413.*Too long"):
        use(transcribe, "note.wav", runtime=runtime)


@pytest.mark.parametrize(
    ("content", "error"),
    [("", "empty"), ("notes", "not audio"), ("ffconcat version 1.0\nfile note.wav\n", "not audio")],
)
def test_a_file_that_is_not_audio_is_refused_before_a_model_loads(content, error, runtime, workspace, web):
    (workspace / "other.wav").write_text(content)
    with pytest.raises(Failed, match=error):
        use(transcribe_tool(str(workspace)), "other.wav", runtime=runtime)


@pytest.mark.slow
def test_whisper_hears_speech_and_nothing_in_silence(runtime, workspace, tmp_path_factory):
    from tests.support.whisper import convert

    transcribe = transcribe_tool(str(convert("openai/whisper-tiny", tmp_path_factory.mktemp("whisper"))))
    heard = use(transcribe, "note.wav", runtime=runtime)
    assert len(set(re.findall(r"\w+", heard["text"].lower())) & set(WORDS.split())) >= 10, heard
    assert heard["language"] == "en" and heard["segments"][-1]["end"] > 2

    with wave.open(silence := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes(bytes(96_000))
    (workspace / "silence.wav").write_bytes(silence.getvalue())
    assert use(transcribe, "silence.wav", runtime=runtime) == {"text": "", "language": None, "segments": []}
