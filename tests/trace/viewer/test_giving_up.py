from toten import AgenticLoop, Plan
from toten.testing import ScriptedModel


def test_giving_up_is_shown_as_what_ended_the_run_and_not_as_a_step_that_never_ran():
    result = AgenticLoop(ScriptedModel([Plan([], "give_up('No tool reads phones.')")])).run("Whose phone is it?")
    page = result._repr_html_()
    assert "give_up(" in page
    assert "not run" not in page
