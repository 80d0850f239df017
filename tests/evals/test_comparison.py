from toten import AgenticLoop, Plan, compare, evaluate
from toten.testing import ScriptedModel


def test_a_comparison_shows_that_a_change_costs_iterations():
    def batch(*plans):
        return evaluate(AgenticLoop(ScriptedModel(plans), critic=None), [{"goal": "Add 1 and 1", "expected": "2"}])

    comparison = compare(batch(Plan([], "1 + 1")), batch(Plan(["one = 1"], None), Plan([], "one + one")))
    assert (comparison.iterations.a, comparison.iterations.b) == (1, 2)
    assert "Iterations a run" in str(comparison)
