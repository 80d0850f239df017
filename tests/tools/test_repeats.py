"""An effect is never repeated by accident."""

import asyncio

import pytest

from tests.support.plans import APPROVE, text_of
from toten import AgenticLoop, Allow, Deny, Edit, Plan, Result, Status, UsageError, tool
from toten.testing import ScriptedModel


class Bank:
    def __init__(self, *plans, **options):
        self.paid = []
        self.model = ScriptedModel([*(Plan(steps, answer) for *steps, answer in plans), APPROVE])
        self.loop = AgenticLoop(self.model, [tool(self.pay, **options), self.fail])
        self.result = self.loop.run("Pay")

    async def pay(self, amount: int, currency: str = "EUR") -> str:
        self.paid.append(amount)
        if self.paid == [13]:
            await asyncio.Event().wait()
        return f"receipt {len(self.paid)}"

    def fail(self) -> None:
        raise OSError("the printer is on fire")


@pytest.mark.parametrize("retry", ["r = pay(5)", "r = pay(amount='5', currency='EUR')"])
def test_l15_a_finished_payment_is_not_repeated_after_a_replan(retry):
    bank = Bank(["r = pay(5)", "fail()", "r"], [retry, "s = pay(6)", "[r, s]"])
    assert (bank.paid, bank.result.output) == ([5, 6], ["receipt 1", "receipt 2"])
    assert [step.reused for step in bank.result.state.iterations[1].steps] == [True, False]
    assert "receipt 1" in text_of(bank.model.requests[1])
    assert "reused" in text_of(bank.model.requests[2])


@pytest.mark.parametrize(
    "repeat", [["pay(3)", "pay(1)"], ["pay(1)"], ["pay(2)", "pay(1)"], ["pay(3)", "attempt(pay(2))"]]
)
def test_any_other_repeat_is_refused(repeat):
    bank = Bank(["pay(1)", "pay(2)", None], [*repeat, "0"], ["0"])
    assert bank.paid.count(1) == bank.paid.count(2) == 1
    assert "again(" in text_of(bank.model.requests[2])


def test_again_repeats_on_purpose():
    assert Bank(["pay(5)", None], ["again(pay(5))"]).paid == [5, 5]


def test_one_plan_may_repeat_itself():
    assert Bank(["pay(5)", "pay(5)"]).paid == [5, 5]


@pytest.mark.parametrize("mark", ["read_only", "idempotent"])
def test_a_harmless_call_always_runs_afresh(mark):
    assert Bank(["pay(5)", None], ["pay(5)"], **{mark: True}).result.output == "receipt 2"


@pytest.mark.parametrize(
    ("decision", "paid", "output"),
    [
        (Allow(), [13, 13], "receipt 2"),
        (Edit({"amount": 14}), [13, 14], "receipt 2"),
        (Result("receipt from the bank"), [13], "receipt from the bank"),
        (Deny("It went through."), [13], None),
    ],
)
def test_repeating_an_effect_that_timed_out_waits_for_a_person(decision, paid, output):
    bank = Bank(["pay(13)"], ["attempt(again(pay(13)))"], timeout=0.02)
    (pending,) = bank.result.pending
    assert (bank.result.status, bank.paid, bank.result.state.calls[0].outcome) == (Status.PAUSED, [13], "unknown")
    assert (pending.tool, pending.arguments, pending.reason) == ("pay", {"amount": 13}, "unknown_outcome")
    assert bank.loop.resume(bank.result.state).pending == [pending]
    with pytest.raises(UsageError, match=pending.id):
        bank.loop.resume(bank.result.state, decisions={"another": decision})
    resumed = bank.loop.resume(bank.result.state, decisions={pending.id: decision})
    assert (resumed.done, bank.paid, resumed.output) == (True, paid, output)
