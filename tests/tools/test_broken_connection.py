from toten import AgenticLoop, Plan, Status
from toten.testing import ScriptedModel


def test_an_effect_whose_connection_broke_is_not_repeated_without_a_person():
    sent = []

    def pay(amount: int) -> str:
        sent.append(amount)
        raise ConnectionResetError("the server hung up")

    result = AgenticLoop(ScriptedModel(lambda _: Plan(["paid = pay(5)"], "paid")), [pay]).run("Pay 5")
    assert (result.status, sent, result.state.calls[0].outcome) == (Status.PAUSED, [5], "unknown")
