import logging
import re
from dataclasses import dataclass
from urllib.parse import quote

import pytest
from pydantic import BaseModel, SecretStr

from toten import AgenticLoop, Allow, Limits, OpenAIModel, Plan, Result, RunContext, TraceError, Verdict, tool
from toten.testing import ScriptedModel

TOKEN = 'tok-"93b1c7e2'
EMAIL = "bruno@example.com"


class Login(BaseModel):
    user: str
    token: SecretStr


def no_emails(text):
    return re.sub(r"\w+@[\w.]+\w", "[email]", text)


def loop_for(steps, answer, tools, **options):
    model = ScriptedModel(lambda request: Plan(steps, answer) if request.role == "planner" else Verdict("approve"))
    return AgenticLoop(model, tools, **options)


@pytest.fixture
def everything_shown(tmp_path, caplog):
    """Runs a goal, and gives its result with all the text that reached a store, a listener, a log or a saved file."""

    def run(make_loop, *arguments, **options):
        heard = []
        with caplog.at_level(logging.DEBUG, "toten"):
            result = make_loop(store=tmp_path / "runs.db", on_event=heard.append).run(*arguments, **options)
        result.state.save(tmp_path / "saved.jsonl")
        files = [path.read_bytes().decode(errors="replace") for path in tmp_path.iterdir()]
        return result, "".join([*files, repr(heard), caplog.text, result.state.model_dump_json()])

    return run


def test_a_secret_reaches_the_next_tool_and_nothing_else_even_when_echoed(everything_shown):
    got = []

    def log_in() -> Login:
        return Login(user="bruno", token=TOKEN)

    def fetch(token: SecretStr) -> dict:
        got.append(token.get_secret_value())
        return {"headers": [f"Bearer {got[0]}"], got[0]: 1}

    steps = ["login = log_in()", "page = fetch(token=login.token)"]
    result, shown = everything_shown(lambda **kept: loop_for(steps, "len(page)", [log_in, fetch], **kept), "Fetch.")

    assert (result.output, got) == (2, [TOKEN])
    assert "93b1c7e2" not in shown
    assert "Bearer **********" in shown


def test_a_secret_in_deps_or_the_context_is_masked_in_an_error(everything_shown):
    @dataclass
    class Deps:
        login: Login

    def fetch(ctx: RunContext, key: SecretStr) -> str:
        raise OSError(f"{ctx.deps.login.token.get_secret_value()} and {key.get_secret_value()} were refused")

    _, shown = everything_shown(
        lambda **kept: loop_for(["a = attempt(fetch(key=key))"], "a", [fetch], **kept),
        "Fetch.",
        {"key": SecretStr("swordfish")},
        deps=Deps(Login(user="bruno", token=TOKEN)),
    )

    assert "********** and ********** were refused" in shown
    assert "93b1c7e2" not in shown and "swordfish" not in shown


@pytest.mark.parametrize("before", ["", "# a long file\n" * 2000], ids=["short", "long"])
def test_a_models_key_is_masked_when_a_tool_comes_across_it(everything_shown, serve, before):
    def read_env() -> str:
        return f"{before}KEY=sk-live-5f2a9d0c41"

    server = serve([Plan(["a = read_env()"], "a"), Verdict("approve")])
    model = OpenAIModel("m", base_url=server.url, api_key="sk-live-5f2a9d0c41")
    result, shown = everything_shown(lambda **kept: AgenticLoop(model, [read_env], **kept), "Read.")

    assert (result.done, "5f2a9d0c41" in shown, "KEY=**********" in shown) == (True, False, True)


def test_a_secret_that_is_cut_or_put_in_a_url_is_masked_too():
    key = SecretStr("AAAA/1111+BBBB/2222+CCCC/3333")

    def echo(key: SecretStr) -> list[str]:
        text = key.get_secret_value()
        return [f"{text[:15]}…", f"…{text[-15:]}", f"?key={quote(text, safe='')}"]

    state = loop_for(["a = echo(key=key)"], "a", [echo]).run("Echo.", {"key": key}).state
    assert state.calls[0].result == ["**********/…", "…**********", "?key=**********"]


def test_a_mask_is_never_passed_to_a_tool_that_takes_plain_text():
    sent = []

    def send(text: str) -> None:
        sent.append(text)

    result = loop_for(["a = send(text=key)"], "a", [send], max_iterations=1).run("Send.", {"key": SecretStr(TOKEN)})
    assert (result.done, sent) == (False, [])


@pytest.fixture
def mailer():
    sent, looked_up = [], []

    def make(steps, read_only=True, **options):
        @tool(read_only=read_only)
        def address_of(name: str) -> str:
            looked_up.append(name)
            return EMAIL

        @tool(needs_approval=options.pop("needs_approval", False))
        def send(to: str) -> int:
            sent.append(to)
            return len(sent)

        return loop_for(steps, "done", [address_of, send], redact=no_emails, **options)

    make.sent, make.looked_up = sent, looked_up
    return make


LOOK_UP_AND_SEND = ['to = address_of(name="Bruno")', "done = send(to=to)"]


def test_redact_changes_the_trace_and_not_the_run(everything_shown, mailer):
    steps = [*LOOK_UP_AND_SEND, f'done = [send(to="{EMAIL}"), to]']
    result, shown = everything_shown(lambda **kept: mailer(steps, **kept), f"Mail {EMAIL}.", {EMAIL: [EMAIL]})

    assert (result.output, mailer.sent) == ([2, EMAIL], [EMAIL, EMAIL])
    assert EMAIL in result.final_answer
    assert (EMAIL in shown, result.state.goal) == (False, "Mail [email].")


def test_a_subagents_events_are_redacted_too(everything_shown):
    helper = loop_for([], f'"{EMAIL}"', [], name="helper", description="Finds addresses.")
    result, shown = everything_shown(
        lambda **kept: loop_for(['a = helper("Find it")'], "a", [helper], redact=no_emails, **kept), "Find."
    )

    assert (result.output, EMAIL in shown) == (EMAIL, False)


def test_a_redact_that_rewrites_everything_leaves_a_trace_that_loads():
    helper = loop_for([], "1", [], name="helper", description="One.")
    loop = loop_for(['a = helper("Go")'], "a", [helper], store=":memory:", redact=lambda _: "x")
    result = loop.run("Go.")

    assert (result.output, loop.store.load(result.state.run_id).calls[0].tool) == (1, "helper")


def test_a_redact_that_fails_lets_nothing_through(tmp_path):
    with pytest.raises(ValueError, match="redact must return the text"):
        loop_for([], "1", [], store=tmp_path / "runs.db", redact=lambda text: None).run(f"Mail {EMAIL}.")
    assert not list(tmp_path.iterdir())


def test_a_redacted_read_runs_again_on_resuming(mailer):
    loop = mailer(LOOK_UP_AND_SEND, store=":memory:")
    loop.run("Mail Bruno.", limits=Limits(tool_calls=1))

    assert (loop.resume("last").done, mailer.looked_up, mailer.sent) == (True, ["Bruno", "Bruno"], [EMAIL])


def test_a_finished_effect_with_redacted_arguments_is_not_repeated(mailer):
    loop = mailer(LOOK_UP_AND_SEND, store=":memory:")
    loop.run("Mail Bruno.", limits=Limits(model_calls=1))

    assert (loop.resume("last").done, mailer.sent) == (True, [EMAIL])
    assert loop.replay("last").done


@pytest.mark.parametrize("source", ["effect", "context"])
def test_any_other_redacted_value_pauses_a_resume_until_it_is_given(mailer, source):
    loop = mailer(LOOK_UP_AND_SEND[source == "context" :], read_only=False, store=":memory:")
    loop.run("Mail Bruno.", {"to": EMAIL}, limits=Limits(tool_calls=int(source == "effect")))

    (pending,) = loop.resume("last").pending
    assert (pending.reason, mailer.sent) == ("lost_value", [])
    assert (loop.resume("last", decisions={pending.id: Result(EMAIL)}).done, mailer.sent) == (True, [EMAIL])


@pytest.mark.parametrize(("goal", "cause"), [(f"Mail {EMAIL}.", "its goal"), ("Mail Bruno.", "the planner's reply")])
def test_a_redacted_goal_or_plan_resumes_only_from_the_state_in_memory(mailer, goal, cause):
    loop = mailer([f'done = send(to="{EMAIL}")'], needs_approval=True, store=":memory:")
    paused = loop.run(goal)
    decisions = {paused.pending[0].id: Allow()}

    with pytest.raises(TraceError, match=cause):
        loop.resume("last", decisions=decisions)
    result = loop.resume(paused.state, decisions=decisions)
    assert (result.done, mailer.sent) == (True, [EMAIL])
    assert EMAIL not in loop.store.load(result.state.run_id).model_dump_json()


def test_the_person_who_approves_sees_the_real_arguments(mailer):
    paused = mailer(LOOK_UP_AND_SEND, needs_approval=True).run("Mail Bruno.")

    assert paused.pending[0].arguments == {"to": EMAIL}
    assert paused.state.pending[0].arguments == {"to": "[email]"}
