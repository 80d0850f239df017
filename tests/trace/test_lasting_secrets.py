import gc

import pytest
from pydantic import SecretStr

from toten import AgenticLoop, Allow, Plan, RunContext, TotenError, tool
from toten.testing import ScriptedModel

TOKEN = "lasting-token-"


@tool(read_only=True)
def greet(token: SecretStr) -> str:
    return f"hi {token.get_secret_value()}"


@tool(needs_approval=True)
def pay() -> str:
    return "paid"


def loop_of(plans, tools=(greet, pay), **options):
    return AgenticLoop(ScriptedModel(plans), tools, critic=None, store=":memory:", **options)


@pytest.mark.parametrize("way", ["resume", "fork"])
def test_a_secret_stays_masked_once_its_object_is_gone(way):
    def whoami(ctx: RunContext) -> str:
        return ctx.deps.get_secret_value()

    loop = loop_of([Plan(["a = whoami()"], None), Plan(["b = pay()"], "b"), Plan([], "1")], [whoami, pay])
    paused = loop.run("Pay.", deps=SecretStr(f"{TOKEN}{way}"))
    loop_of([Plan([], "1")]).run("Other work, after which no thread holds the first run.")
    gc.collect()
    decisions = {paused.pending[0].id: Allow()}
    result = loop.resume(paused.state, decisions=decisions) if way == "resume" else loop.fork(paused.state)
    assert result.done
    assert TOKEN not in f"{result.state.events} {loop.store.lines(result.state.run_id, 0)}"


def test_an_earlier_turns_secret_stays_masked():
    loop = loop_of([Plan(["a = greet(token=token)"], "1"), *[Plan([], "1")] * 3, Plan([], "a")])
    session = loop.session()
    for number in range(5):
        result = session.prompt("Go.", {"token": SecretStr(f"{TOKEN}{number}")})
        gc.collect()
    assert result.output == f"hi {TOKEN}0"
    assert TOKEN not in str(loop.store.lines(result.state.run_id, 0))


def test_a_templates_plan_with_a_mask_in_it_is_not_resumed():
    sent = []
    mail = tool(lambda to: sent.append(to), name="mail")
    loop = loop_of([], [pay, mail], redact=lambda text: text.replace("boss@example.com", "*"))
    job = loop.template("Pay {who}.")
    job.pin(Plan(["a = pay()", 'b = mail(to="boss@example.com")'], "a"))
    paused = job.run(who="Ada")
    with pytest.raises(TotenError, match="the plan at 1/plan/1 was redacted"):
        loop.resume(paused.state.run_id, decisions={paused.pending[0].id: Allow()})
    assert not sent
