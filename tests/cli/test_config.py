import json
import stat

import pytest
from typer.testing import CliRunner

from tests.support.chat_server import error
from tests.support.provider_rules import RULES, behave
from toten import Plan, UsageError, Verdict
from toten.cli import saved_profiles
from toten.cli.app import build
from toten.cli.choose_model import choice

KEY = "sk-stored-0123456789"
SUM = {"Check": {"total": 5}}


def config(*arguments, typed=None):
    return CliRunner().invoke(build("config"), ["config", *arguments], input=typed, catch_exceptions=False)


def test_a_saved_profile_is_private_and_serves_a_run(serve, toten_command):
    server = serve([Plan([], "1"), Verdict("approve")])
    config("--profile", "work", "--base-url", server.url, "--model", "mine", "--api-key", "-", typed=f"{KEY}\n")
    assert stat.S_IMODE(saved_profiles.path().stat().st_mode) == 0o600
    assert toten_command("run", "Say one").stdout.strip() == "1"
    assert (server.requests[0]["model"], server.headers[0]["Authorization"]) == ("mine", f"Bearer {KEY}")
    listed = config("list").output
    assert "* work: mine" in listed and KEY not in listed


def test_the_wizard_takes_an_empty_key_and_asks_again_for_a_wrong_mode():
    config(typed="home\nhttp://127.0.0.1:1234/v1\nqwen\n\n\nmagic\nprompted\n")
    model = choice(None, None).model()
    assert (model.name, model.base_url, model.profile.native_tools) == ("qwen", "http://127.0.0.1:1234/v1", False)


def test_the_wizard_keeps_what_is_not_typed_again():
    config("--model", "groq:a", "--api-key", KEY, "--thinking", "low", "--tool-calling", "native")
    before = saved_profiles.load()
    config(typed="\n" * 6)
    assert saved_profiles.load() == before


def test_flags_beat_the_environment_which_beats_the_profile(monkeypatch):
    config("--base-url", "http://127.0.0.1:1/v1", "--model", "saved")
    monkeypatch.setenv("TOTEN_MODEL", "environment")
    assert (choice(None, None).name, choice(None, None).base_url) == ("environment", "http://127.0.0.1:1/v1")
    monkeypatch.setenv("TOTEN_BASE_URL", "http://127.0.0.1:2/v1")
    assert (choice("flag", None).name, choice("flag", None).base_url) == ("flag", "http://127.0.0.1:2/v1")
    assert choice(None, "http://127.0.0.1:3/v1").base_url == "http://127.0.0.1:3/v1"
    assert choice("ollama:x", None).base_url is None
    assert choice("mistral:7b", None).base_url == "http://127.0.0.1:2/v1"
    assert choice("ollama:x", None, exact=True).flags == {"model": "ollama:x", "base_url": None, "profile": None}


def test_a_profiles_key_goes_to_its_own_server_alone(serve, monkeypatch):
    own, other = serve(behave(RULES["vllm"], SUM)), serve(behave(RULES["vllm"], SUM))
    monkeypatch.setenv("MY_KEY", KEY)
    config("--base-url", own.url, "--model", "m", "--api-key-env", "MY_KEY")
    config("check")
    config("check", "--base-url", other.url)
    assert (own.headers[0]["Authorization"], other.headers[0]["Authorization"]) == (f"Bearer {KEY}", None)
    with pytest.raises(UsageError, match="another server"):
        config("--base-url", other.url)
    config("--base-url", other.url, "--api-key", "")
    assert saved_profiles.load().profiles["default"].key() is None


def test_profiles_can_be_chosen_and_removed_and_comments_stay():
    config("--profile", "a", "--model", "ollama:a")
    saved_profiles.path().write_text(f"\ufeff# mine\r\n{saved_profiles.path().read_text()}", encoding="utf-8")
    config("--profile", 'b "2".x', "--model", "ollama:b")
    config("use", 'b "2".x')
    assert (choice(None, None).name, choice(None, None, "a").name) == ("ollama:b", "ollama:a")
    config("remove", "a")
    assert saved_profiles.path().read_text().startswith("# mine")
    with pytest.raises(UsageError, match="no profile 'a'; they are b"):
        choice(None, None, "a")


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        (["--model", "gpt-5"], "PROVIDER:NAME"),
        (["--base-url", "http://127.0.0.1:1"], "model: Field required"),
        (["--model", "m", "--base-url", "127.0.0.1"], "whole address"),
        (["--model", "groq:m", "--api-key-env", KEY], "not its value"),
    ],
)
def test_a_wrong_flag_saves_nothing(flags, why):
    with pytest.raises(UsageError, match=why):
        config(*flags)
    assert not saved_profiles.path().exists()


@pytest.mark.parametrize(
    ("text", "why"), [(f"api_key = {KEY}", "line 1"), (f'[profiles.a]\nkey = "{KEY}"', "profiles.a.key")]
)
def test_a_damaged_file_is_named_and_kept_and_its_key_is_not_shown(text, why):
    saved_profiles.path().parent.mkdir(parents=True)
    saved_profiles.path().write_text(text)
    with pytest.raises(UsageError, match=why) as raised:
        config("--model", "ollama:a")
    assert KEY not in str(raised.value) and saved_profiles.path().read_text() == text


def test_check_makes_one_request_and_reports(serve):
    server = serve([{"total": 5}])
    report = config("check", "--base-url", server.url, "--model", "m").output
    assert "json_schema" in report and "100 in, 10 out" in report and "Streaming          yes" in report
    assert len(server.requests) == 1


def test_check_finds_the_mode_and_tries_tools(serve):
    server = serve(behave(RULES["mlx"], SUM))
    report = json.loads(config("check", "--base-url", server.url, "--model", "m", "--tool-calling", "--json").output)
    assert (report["structured"], report["native_tools"]) == ("json", True)


def test_check_exits_3_when_the_server_fails(serve, toten_command):
    server = serve([error(503, "loading")])
    done = toten_command("config", "check", "--base-url", server.url, "--model", "m")
    assert (done.returncode, len(server.requests)) == (3, 1) and "loading" in done.stderr


def test_a_default_that_names_no_profile_is_reported_and_can_be_mended():
    config("--profile", "work", "--model", "ollama:a")
    saved_profiles.path().write_text(saved_profiles.path().read_text().replace('"work"', '"Work"'))
    with pytest.raises(UsageError, match="no profile 'Work'; they are work"):
        config("list")
    config("use", "work")
    assert choice(None, None).name == "ollama:a"
