import runpy
from pathlib import Path

import pytest

from toten import Plan, Verdict
from toten.testing import ScriptedModel

EXAMPLES = Path(__file__).parent.parent / "examples"
APPROVE = Verdict("approve")


@pytest.fixture
def printed_by(capsys):
    def run(name, *replies):
        model = ScriptedModel(replies)
        runpy.run_path(str(EXAMPLES / name))["main"](model)
        assert not model.replies
        return capsys.readouterr().out

    return run


def test_weather_and_time(printed_by):
    weather = Plan(["c = get_temperature('Lisbon')", "f = celsius_to_fahrenheit(c)"], "f")
    printed = printed_by("weather.py", weather, APPROVE, Plan(["t = get_time('Tokyo')"], "t"), APPROVE)
    assert "approved: 95.0" in printed
    assert "approved: 23:05" in printed


def test_typed_output(printed_by):
    plan = Plan(["number = find_tracking_number('Bruno')", "parcel = track_parcel(number)"], "parcel")
    assert printed_by("typed_output.py", plan, APPROVE) == "Fjord Freight delivers on a Friday.\n"


def test_a_custom_check_forces_a_second_iteration(printed_by):
    plans = Plan(["price = get_price('kettle')"], "price"), Plan(["total = add_tax(price)"], "total")
    first, second, last = printed_by("custom_check.py", *plans, APPROVE).splitlines()
    assert first.startswith("Iteration 1: 40.0 -> revise. Prices must include tax.")
    assert (second.strip(), last) == ("Iteration 2: 50.0 -> approve.", "approved: 50.0")
