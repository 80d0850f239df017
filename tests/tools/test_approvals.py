import asyncio
import os
import signal
import subprocess
import sys
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

import pytest
from pydantic import SecretStr

from tests.support.callers import WAYS, calling, every_call, loop_of, saved
from toten import Allow, Deny, Edit, Plan, Result, RunContext, Status, TotenError, UsageError, ask_user, events, tool

REFUND = ("refund", {"order": 7, "amount": 30})


@pytest.fixture
def paid():
    return []


@pytest.fixture
def refund(paid):
    @tool(needs_approval=True)
    def refund(order: int, amount: float, currency: str = "EUR") -> str:
        paid.append((order, amount))
        return "refunded"

    return refund


DECISIONS = [
    (Allow(), [(7, 30)]),
    (Deny("too much"), []),
    (Edit({"order": 7, "amount": "10"}), [(7, 10)]),
    (Edit({"order": 7, "amount": "ten"}), []),
    (Result("done by hand"), []),
]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("decided", ["at once", "after a restart"])
@pytest.mark.parametrize(("decision", "expected"), DECISIONS, ids=["allow", "deny", "edit", "bad edit", "result"])
def test_l12_a_denied_call_never_runs_and_an_approved_one_runs_once(
    way, decided, decision, expected, refund, paid, tmp_path
):
    asked = []
    if decided == "at once":
        result = calling(way, [refund], REFUND, approve=lambda pending: asked.append(pending) or decision).run("Refund")
    else:
        paused = calling(way, [refund], REFUND).run("Refund")
        still = calling(way, [refund], REFUND).resume(saved(paused.state, tmp_path))
        assert (paused.status, still.pending, paid) == (Status.PAUSED, paused.pending, [])
        asked = still.pending
        result = calling(way, [refund], REFUND).resume(saved(still.state, tmp_path), decisions={asked[0].id: decision})
    assert [(each.tool, each.arguments) for each in asked] == [
        ("refund", {"order": 7, "amount": 30, "currency": "EUR"})
    ]
    assert result.done
    assert paid == expected
    [call] = [call for call in every_call(result.state) if call.tool == "refund"]
    assert call.outcome == ("ok" if expected or isinstance(decision, Result) else "refused")


@pytest.mark.parametrize("way", WAYS)
def test_l03_l12_a_crash_at_any_event_neither_repeats_the_call_nor_loses_the_decision(way, refund, paid):
    record = calling(way, [refund], REFUND, approve=lambda _: True).run("Refund").state
    for end in range(1, len(record.events)):
        seen = [event for event in map(events.innermost, record.events[:end]) if getattr(event, "tool", "") == "refund"]
        decided = any(isinstance(events.innermost(event), events.Decided) for event in record.events[:end])
        paid.clear()
        result = calling(way, [refund], REFUND).resume(type(record).from_events(record.events[:end]))
        waits = {0: [] if decided else ["approval"], 1: ["unknown_outcome"], 2: []}[len(seen)]
        assert [pending.reason for pending in result.pending] == waits, end
        assert len(paid) == (decided and not seen), end


RESTART = """
import os, sys
from tests.support.callers import calling
from toten import Allow, Deny, tool
from toten.trace.stores import find_run

@tool(needs_approval=True)
def refund(order: int) -> None:
    print("paid", order, flush=True)

def crash() -> None:
    if sys.argv[3] == "crash":
        os.kill(os.getpid(), 9)

calls = ("refund", {"order": 1}), ("crash", {}), ("refund", {"order": 2})
loop = calling(sys.argv[1], [refund, tool(crash, idempotent=True)], *calls, store=sys.argv[2])
if sys.argv[3] == "start":
    print(loop.run("Refund", correlation_id="it").status)
else:
    waiting = find_run("it", loop.store).pending
    decisions = {each.id: Deny() if sys.argv[3] == "deny" else Allow() for each in waiting}
    print(loop.resume("it", decisions=decisions).status)
"""


@pytest.mark.slow
@pytest.mark.parametrize("way", WAYS)
def test_l12_across_real_processes_one_of_which_is_killed(way, tmp_path):
    root = Path(__file__).parents[2]

    def process(step):
        command = [sys.executable, "-c", RESTART, way, tmp_path / "runs.db", step]
        ended = subprocess.run(command, stdout=subprocess.PIPE, text=True, env={**os.environ, "PYTHONPATH": str(root)})
        return ended.returncode, ended.stdout.splitlines()

    assert process("start") == (0, ["paused"])
    assert process("crash") == (-signal.SIGKILL, ["paid 1"])
    assert process("go on") == (0, ["paused"])
    assert process("deny") == (0, ["approved"])


@pytest.mark.parametrize(("amount", "status"), [(5, "approved"), ('"500"', "paused"), (None, "paused")])
def test_a_rule_sees_validated_arguments_and_defaults(amount, status):
    @tool(needs_approval=lambda amount: amount > 100)
    def pay(to: str, amount: float = 1000) -> None: ...

    step = 'pay("Ana")' if amount is None else f'pay("Ana", {amount})'
    assert loop_of(Plan([f"x = {step}"], "1"), tools=[pay]).run("Pay").status == status


def test_a_rule_can_be_async_use_deps_and_give_its_reason():
    async def over_limit(ctx: RunContext, **arguments):
        return arguments["amount"] > ctx.deps and "over your limit"

    loop = calling("plan step", [tool(lambda amount: 1, name="pay", needs_approval=over_limit)], ("pay", {"amount": 9}))
    assert loop.run("Pay", deps=10).done
    assert loop.run("Pay", deps=5).pending[0].message == "pay needs approval (over your limit)."


def test_a_rule_that_raises_asks():
    loop = calling("plan step", [tool(lambda: 1, name="pay", needs_approval=lambda: 1 / 0)], ("pay", {}))
    assert "ZeroDivisionError" in loop.run("Pay").pending[0].message


def test_a_rule_that_names_no_argument_of_the_tool_is_refused():
    with pytest.raises(UsageError, match='"amout", but pay takes amount'):
        loop_of(tools=[tool(lambda amount: 1, name="pay", needs_approval=lambda amout: True)])


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("approve", [lambda _: 1 / 0, lambda _: "yes"], ids=["raises", "returns text"])
def test_a_broken_approver_fails_the_run_and_lets_nothing_through(way, approve, refund, paid):
    with pytest.raises(TotenError, match=r"ZeroDivisionError|returned str") as raised:
        calling(way, [refund], REFUND, approve=approve).run("Refund")
    assert not paid
    assert calling(way, [refund], REFUND, approve=lambda _: True).resume(raised.value.state).done
    assert paid == [(7, 30)]


def test_an_approver_can_leave_the_call_for_later(refund):
    assert calling("plan step", [refund], REFUND, approve=lambda _: None).run("Refund").status is Status.PAUSED


def test_each_call_of_a_loop_needs_its_own_approval(refund, paid):
    loop = loop_of(Plan(["x = [refund(1, 5) for _ in [1, 2]]"], "x"), tools=[refund])
    first = loop.run("Refund")
    second = loop.resume(first.state, decisions={first.pending[0].id: Allow()})
    assert (second.status, len(paid)) == (Status.PAUSED, 1)


def test_an_approval_does_not_cover_arguments_that_changed_during_the_pause(refund, paid):
    @dataclass
    class Quote:
        amount: int
        connection: object = field(default_factory=object)

    amounts = iter([30, 3000])
    quote = tool(lambda: Quote(next(amounts)), name="quote", read_only=True)
    loop = loop_of(Plan(["q = quote()", "x = refund(7, q.amount)"], "x"), tools=[quote, refund])
    paused = loop.run("Refund")
    again = loop.resume(paused.state, decisions={paused.pending[0].id: Allow()})
    assert (again.pending[0].arguments["amount"], paid) == (3000, [])


def test_an_edit_keeps_the_objects_that_it_did_not_change():
    got = []

    @tool(needs_approval=True)
    def book(day: date, key: SecretStr, seats: int) -> None:
        got.append((day, key.get_secret_value(), seats))

    def fewer(pending):
        assert "hunter2" not in str(pending)
        return Edit(pending.arguments | {"seats": 1})

    loop = loop_of(Plan(["x = book(day, key, 9)"], "x"), tools=[book], approve=fewer)
    loop.run("Book", {"day": date(2027, 1, 4), "key": SecretStr("hunter2")})
    assert got == [(date(2027, 1, 4), "hunter2", 1)]


def test_reads_wait_together_and_are_asked_one_at_a_time():
    peek = tool(lambda n: n, name="peek", read_only=True, needs_approval=True)
    plan, asking = Plan(["x = [peek(n) for n in [1, 2, 3]]"], "x"), []

    async def approve(pending):
        asking.append(pending.id)
        await asyncio.sleep(0.001)
        return asking.pop() == pending.id and not asking

    assert loop_of(plan, tools=[peek], approve=approve).run("Peek").output == [1, 2, 3]
    paused = loop_of(plan, tools=[peek]).run("Peek")
    partly = loop_of(plan, tools=[peek]).resume(paused.state, decisions={paused.pending[1].id: Allow()})
    assert [each.arguments["n"] for each in partly.pending] == [1, 3]


def test_the_planner_is_told_why_a_call_was_denied(refund):
    loop = calling("plan step", [refund], REFUND, approve=lambda _: Deny("The order is too old."))
    loop.run("Refund")
    assert "A person denied the call. The order is too old." in loop.model.requests[-1].messages[-1].content


def test_a_standing_allow_does_not_repeat_an_effect_in_doubt():
    @tool(timeout=0.01)
    async def pay() -> None:
        await asyncio.sleep(5)

    loop = loop_of(Plan(["x = pay()"], "x"), Plan(["x = again(pay())"], "x"), tools=[pay], approve=lambda _: True)
    assert loop.run("Pay").pending[0].reason == "unknown_outcome"


@pytest.mark.parametrize("decisions", [{"9/9": Allow()}, {"1/1": True}, {"1/1": Edit("amount=1")}, [Allow()]])
def test_a_wrong_decision_is_refused_and_the_run_stays_paused(decisions, refund):
    loop = calling("plan step", [refund], REFUND, store=":memory:")
    paused = loop.run("Refund")
    with pytest.raises(UsageError):
        loop.resume("last", decisions=decisions)
    assert loop.store.load(paused.state.run_id).pending == paused.pending


@pytest.mark.parametrize("way", WAYS)
def test_ask_user_waits_for_an_answer(way, tmp_path):
    loop = calling(way, [ask_user], ("ask_user", {"question": "Which size?"}))
    [pending] = (paused := loop.run("Order")).pending
    assert (pending.reason, pending.message) == ("question", "Which size?")
    with pytest.raises(UsageError, match="takes Result"):
        loop.resume(paused.state, decisions={pending.id: Allow()})
    result = loop.resume(saved(paused.state, tmp_path), decisions={pending.id: Result("large")})
    assert every_call(result.state)[-1].result == "large"


@pytest.mark.parametrize(("answer", "output"), [("large", "large"), (True, "gave way")])
def test_an_approver_answers_a_question_with_text(answer, output):
    loop = loop_of(Plan(['x = ask_user("Which size?")'], "x"), tools=[ask_user], approve=lambda _: answer)
    assert loop.run("Order").output == output


class TestPlanReview:
    PLAN = Plan(["x = pay(5)"], "x")

    @pytest.fixture
    def pay(self, paid):
        return tool(lambda amount: paid.append(amount), name="pay")

    @pytest.mark.parametrize(
        ("decision", "expected"),
        [(Allow(), [5]), (Deny("No"), []), (Edit({"steps": ["x = pay(1)"]}), [1]), (Edit({"steps": ["x = no()"]}), [])],
    )
    def test_nothing_runs_before_the_decision(self, decision, expected, pay, paid, tmp_path):
        paused = loop_of(self.PLAN, tools=[pay], review_plans=True).run("Pay")
        assert (paused.pending[0].arguments["steps"], paid) == (["x = pay(5)"], [])
        later = loop_of(self.PLAN, tools=[pay])
        result = later.resume(saved(paused.state, tmp_path), decisions={"1/plan": decision})
        assert paid == expected
        assert [pending.id for pending in result.pending] == ([] if expected else ["2/plan"])

    def test_an_edited_plan_is_not_reviewed_again_after_a_later_pause(self, refund, paid):
        loop = loop_of(Plan(["x = 1"], "x"), tools=[refund], review_plans=True)
        edited = loop.resume(loop.run("Pay").state, decisions={"1/plan": Edit({"steps": ["x = refund(1, 2)"]})})
        assert loop.resume(edited.state, decisions={"1/1": Allow()}).done
        assert paid == [(1, 2)]

    def test_a_subagents_plan_is_reviewed_too(self, pay):
        asked = []
        approve = lambda pending: asked.append(pending.id) or True  # noqa: E731
        assert calling("subagent", [pay], ("pay", {"amount": 5}), review_plans=True, approve=approve).run("Pay").done
        assert asked == ["1/plan", "1/1:1/plan"]
