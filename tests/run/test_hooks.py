import pytest
from pydantic import SecretStr

from tests.support.callers import WAYS, calling, every_call, helper, loop_of, saved
from toten import (
    Allow,
    Continue,
    Deny,
    Edit,
    Hooks,
    Message,
    Plan,
    Result,
    RunContext,
    Status,
    TotenError,
    UsageError,
    events,
    tool,
)

PAY = ("pay", {"amount": "30"})


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(paid):
    def pay(amount: int, note: str = "") -> str:
        paid.append(amount)
        return "card " + "4242" * 4

    return pay


def on_pay(decide):
    return lambda call: decide(call) if call.tool == "pay" else None


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("decide", "expected", "error"),
    [
        (lambda call: Allow(), [30], ""),
        (lambda call: Deny("Not today."), [], "A hook denied the call. Not today."),
        (lambda call: Edit(call.arguments | {"amount": call.arguments["amount"] - 20}), [10], ""),
        (lambda call: Edit({"amount": "many"}), [], 'wrong value for "amount"'),
        (lambda call: Result("cached"), [], ""),
        (lambda call: 1 / 0, [], "ZeroDivisionError"),
        (lambda call: call.arguments.update(amount=999), [30], ""),
    ],
    ids=["allow", "deny", "edit", "bad edit", "result", "raises", "changes in place"],
)
def test_before_a_call(way, decide, expected, error, pay, paid):
    result = calling(way, [pay], PAY, hooks=Hooks(before_call=on_pay(decide))).run("Pay")
    assert paid == expected
    assert error in (every_call(result.state)[-1].error or "")


def test_a_hook_that_returns_no_decision_is_an_error_and_lets_nothing_through(pay, paid):
    with pytest.raises(UsageError, match="returned bool; it must return Allow, Deny, Edit, Result or None"):
        calling("open step", [pay], PAY, hooks=Hooks(before_call=lambda call: False)).run("Pay")
    assert not paid


def test_hooks_see_tools_and_subagents_but_not_the_engines_forms(pay):
    seen = []

    async def note(call, ctx):
        seen.append((call.tool, ctx.deps))

    calling("subagent in an open step", [pay], PAY, hooks=Hooks(before_call=note)).run("Pay", deps="db")
    assert seen == [("helper", "db"), ("pay", "db")]


def test_a_parents_hook_sees_what_the_subagents_hook_made_of_the_call(pay, paid):
    inner = helper(Plan(["x = pay(1)"], "x"), tools=[pay], hooks=Hooks(before_call=lambda _: Edit({"amount": 500})))
    cap = Hooks(before_call=on_pay(lambda call: Deny() if call.arguments["amount"] > 100 else None))
    loop_of(Plan(['x = helper("Pay")'], "x"), tools=[inner], hooks=cap).run("Pay")
    assert not paid


def test_a_hook_cannot_waive_an_approval_and_is_not_asked_again_after_it(pay, paid, tmp_path):
    seen = []
    hooks = Hooks(before_call=lambda call: seen.append(call) or Edit({"amount": 10}))
    loop = calling(
        "plan step", [tool(pay, needs_approval=True)], PAY, hooks=[hooks, Hooks(before_call=lambda _: Allow())]
    )
    paused = loop.run("Pay")
    assert paused.pending[0].arguments == {"amount": 10, "note": ""}
    assert loop.resume(saved(paused.state, tmp_path), decisions={"1/1": Allow()}).done
    assert (paid, len(seen)) == ([10], 1)


def test_a_hook_can_deny_a_persons_edit(pay, paid):
    cap = Hooks(before_call=lambda call: Deny() if call.arguments["amount"] > 100 else None)
    guarded = tool(pay, needs_approval=True)
    calling("plan step", [guarded], PAY, hooks=cap, approve=lambda _: Edit({"amount": 500})).run("Pay")
    assert not paid


def test_a_secret_from_a_hook_reaches_the_tool_whole_after_a_restart(tmp_path):
    got = []

    @tool(needs_approval=True)
    def sign(key: SecretStr | None = None) -> None:
        got.append(key.get_secret_value())

    loop = calling(
        "plan step", [sign], ("sign", {}), hooks=Hooks(before_call=lambda _: Edit({"key": SecretStr("k3y")}))
    )
    loop.resume(saved(loop.run("Sign").state, tmp_path), decisions={"1/1": Allow()})
    assert got == ["k3y"]


@pytest.mark.parametrize("way", WAYS)
def test_after_a_call_only_the_changed_result_is_recorded(way, pay):
    hooks = Hooks(after_call=lambda call, result: Result(result.replace("4242" * 3, "…")))
    result = calling(way, [pay], PAY, hooks=hooks).run("Pay")
    assert every_call(result.state)[-1].result == "card …4242"
    assert "4242" * 4 not in result.state.model_dump_json()


def test_a_result_is_withheld_when_its_hook_raises_and_the_effect_is_not_repeated(pay, paid):
    plan = Plan(["x = pay(30)"], "x")
    result = loop_of(plan, plan, tools=[pay], hooks=Hooks(after_call=lambda call, result: int(result))).run("Pay")
    assert paid == [30]
    assert all("ran, but its result is withheld" in call.error for call in result.state.calls)
    assert "4242" * 4 not in result.state.model_dump_json()


def test_before_a_model_call_the_changed_messages_are_sent_and_recorded():
    extra = Message(role="user", content="Be brief.")
    inner = helper(Plan([], "1"))
    hooks = Hooks(before_model=lambda request: [*request.messages, extra])
    loop = loop_of(Plan(['x = helper("Count")'], "x"), tools=[inner], hooks=hooks)
    state = loop.run("Count").state
    assert loop.model.requests[0].messages[-1] == inner.model.requests[0].messages[-1] == extra
    assert state.prompt(state.events[1])[-1] == extra


@pytest.mark.parametrize("hook", [lambda request: 1 / 0, lambda request: ["text"]])
def test_a_broken_before_model_hook_sends_nothing(hook):
    loop = loop_of(Plan([], "1"), hooks=Hooks(before_model=hook))
    with pytest.raises(TotenError):
        loop.run("Count")
    assert not loop.model.requests


def test_before_stopping_a_hook_can_send_the_run_on(pay, tmp_path):
    seen = []
    hooks = Hooks(before_stop=lambda output: seen.append(output) or (Continue("Pay too.") if output == 1 else None))
    loop = loop_of(Plan([], "1"), Plan(["x = pay(3)"], "2"), tools=[tool(pay, needs_approval=True)], hooks=hooks)
    paused = loop.run("Count")
    assert "Pay too." in loop.model.requests[1].messages[-1].content
    result = loop.resume(saved(paused.state, tmp_path), decisions={"2/1": Allow()})
    assert (result.output, seen, result.state.iterations[0].judged_by) == (2, [1, 2], "hook")


def test_a_hook_that_never_lets_the_run_stop_leaves_it_not_done():
    result = loop_of(hooks=Hooks(before_stop=lambda _: Continue("More.")), max_iterations=3).run("Count")
    assert (result.status, result.output) == (Status.MAX_ITERATIONS, None)


def test_a_tool_reports_progress_and_metadata_from_any_depth():
    def copy(ctx: RunContext) -> None:
        ctx.progress("half way", files=5)

    heard = []
    calling("subagent's subagent", [copy], ("copy", {}), on_event=heard.append).run("Copy")
    [event] = [event for event in heard if isinstance(events.innermost(event), events.Progress)]
    assert (event.names, events.innermost(event).metadata) == (["helper", "helper"], {"files": 5})


@pytest.mark.parametrize("settings", [{"hooks": [print]}, {"hooks": print}, {"approve": True}, {"trust": ["a.org"]}])
def test_a_wrong_setting_is_refused(settings):
    with pytest.raises(UsageError, match=f"{next(iter(settings))} must be"):
        loop_of(**settings)


def test_any_callable_is_a_hook(pay, capsys):
    hooks = Hooks(before_call=print, after_call=lambda call, result, **_: None)
    assert calling("plan step", [pay], PAY, hooks=hooks).run("Pay").state.calls[0].error is None
    assert "tool='pay'" in capsys.readouterr().out
