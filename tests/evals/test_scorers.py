import json

import pytest
from pydantic import BaseModel

from tests.support.batches import APPROVE, answering, doubler
from toten import Plan, ProviderError, UsageError
from toten.evals import Exact, Json, Judge, Numeric, Regex, Score, ToolCalls, evaluate
from toten.evals.scoring.matching import matches
from toten.testing import ScriptedModel


def scored(answer, expected, scorer=None, **options):
    [row] = evaluate(answering(answer, **options), [{"goal": "Answer", "expected": expected}], scorer=scorer)
    return row


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (377.0, "377"),
        (0.1 + 0.2, 0.3),
        (3.14159, "3.14"),
        (0, 0),
        ("It costs $1,159.00.", "1159"),
        ("1 159,50 €", 1159.5),
        (1.5, "1,5"),
        ("−15 °C", "-15"),
        ("It is -15°C in Oslo", -15),
        ("12%", 0.12),
        (0.5, "1/2"),
        ("1.5 million", "1,500,000"),
        ("Order O-1893 of 2024-05-01 came to 61.", 61),
        ("16 - 3 - 4 = 9 eggs, and 9 * 2 = 18 dollars", 18),
        ("The total is 377 for 13 lanterns.", 377),
        ("It is 18, not 17.", 18),
        ("There are three.", 3),
        (377, "377 euros"),
        ("**LISBON**.", "Lisbon"),
        ("Amara lives in Lisbon, Portugal.", "lisbon"),
        ("a  kettle", "The kettle"),
        ("Cafe\u0301", "Café"),
        ("首都は東京です", "東京"),
        (True, "yes"),
        ("No, it is not prime.", False),
        ("The answer is B.", "B"),
        (["Lisbon"], "Lisbon"),
        ({"total": 72}, "72"),
        ([1, 2.0], "[1, 2]"),
        ("Oslo and Lima", ["oslo", "lima"]),
        ({"b": "X", "a": 1}, {"a": "1", "b": "x"}),
    ],
)
def test_the_default_accepts_what_a_careful_person_would(answer, expected):
    assert matches(answer, expected)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (15, "-15"),
        (-15, "15"),
        (1377, "377"),
        (377.4, "377"),
        (0.54, "0.5"),
        (3.146, "3.14"),
        (10**20 + 1, 10**20),
        (1_000_000_000_000.5, 1_000_000_000_000),
        ("1,377", "377"),
        ("P-46", "46"),
        ("7", "007"),
        ("17 or 18", "18"),
        ("The answer is 18 or 19", "18"),
        ("between 17 and 18", "18"),
        ("16, 17, 18", "18"),
        ("17-18", "18"),
        ("It is not 18.", "18"),
        ("more than 18", "18"),
        ("It was 18, and now it is 20.", "18"),
        ([17, 18], "18"),
        (True, 1),
        (None, "none"),
        ("", "Lisbon"),
        ("Lisbonne", "Lisbon"),
        ("She does not live in Lisbon.", "Lisbon"),
        ("Lisbon or Oslo", "Lisbon"),
        ("Lisbon is not the city.", "Lisbon"),
        (["Lisbon", "Oslo"], "Lisbon"),
        ("I have no idea", "no"),
        ("No idea.", "no"),
        ("It is a guess: C", "A"),
        ("C++", "C"),
        ("5 km", "5 kg"),
        ([2, 1], [1, 2]),
    ],
)
def test_the_default_refuses_what_a_careful_person_would(answer, expected):
    assert not matches(answer, expected)


def test_repeating_the_goal_is_no_answer():
    assert matches("317 times 47 makes 14899", 14899, "What is 317 times 47?")
    assert not matches("14899 is 317 times 47", 47, "What is 317 times 47?")
    assert matches("Oslo is colder than Lisbon.", "Oslo", "Which is colder, Lisbon or Oslo?")
    assert not matches("Compared with Lisbon, Oslo is colder.", "Lisbon", "Which is colder, Lisbon or Oslo?")


def test_every_gsm8k_answer_is_found_in_a_sentence_and_its_neighbour_is_not(shared):
    for line in (shared / "public/gsm8k.jsonl").read_bytes().splitlines():
        row = json.loads(line)
        number = int(row["expected"].replace(",", ""))
        for given in (number, number + 1):
            answer = f"{row['goal']} First {', then '.join(row['calculations'])}. So the answer is ${given:,}."
            assert matches(answer, row["expected"], row["goal"]) == (given == number), answer


@pytest.mark.parametrize(
    ("scorer", "expected", "right", "wrong"),
    [
        (Exact(), "Lisbon", "Lisbon ", "lisbon"),
        (Numeric(0.1), "10", "About 10.1", 10.11),
        (Numeric(relative=0.01), -200, -198, -197),
        (Numeric(), 5, 5.0, "five or six"),
        (Regex(), r"^O-\d{4}$", "O-1893", "O-18"),
        (Regex("(?i)sorry"), "", "Sorry!", "No."),
        (Json(), '{"a": [1, true], "b": 2}', {"b": 2.0, "a": [1, True]}, {"b": 2, "a": [1, 1]}),
        (Json(subset=True), {"a": 1}, '```json\n{"a": 1, "b": 2}\n```', {"b": 2}),
        (lambda a, e: a.startswith(e), "Lis", "Lisbon", "Oslo"),
        (lambda expected, actual: actual == expected, "Lisbon", "Lisbon", "Oslo"),
        (lambda goal, response: response == "Lisbon", "Lisbon", "Lisbon", "Oslo"),
        (lambda output, target: output == target, 1, 1, 2),
        (lambda output: output / 10, "", 7, 2),
        (lambda goal, state, output: Score(goal == state.goal and output > 1), "", 2, 1),
        ([Regex("^1"), Numeric(5)], 10, 12, 8),
    ],
)
def test_each_scorer_tells_right_from_wrong(scorer, expected, right, wrong):
    assert (scored(right, expected, scorer).passed, scored(wrong, expected, scorer).passed) == (True, False)


def test_a_function_gets_the_typed_output():
    class Order(BaseModel):
        total: int

    async def scorer(output, expected):
        return output.total == expected

    assert scored({"total": 3}, 3, scorer, output_type=Order).passed


@pytest.mark.parametrize("scorer", [lambda answer: 1 / 0, lambda answer: "wrong", lambda answer: None])
def test_a_scorer_that_breaks_is_not_a_wrong_answer(scorer):
    row = scored(1, 1, scorer)
    assert (row.outcome, row.passed) == ("judge_error", None)


@pytest.mark.parametrize(("scorer", "expected"), [(Numeric(), "Lisbon"), (Regex(), "("), (ToolCalls("expected"), [1])])
def test_a_goal_that_a_scorer_could_never_score_is_refused_before_any_run(scorer, expected):
    with pytest.raises(UsageError, match="The goal x"):
        evaluate(doubler([]), [{"id": "x", "goal": "Answer", "expected": expected}], scorer=scorer)


def call(number):
    return {"tool": "double", "arguments": {"number": number}}


@pytest.mark.parametrize(
    ("scorer", "calls", "passed"),
    [
        (ToolCalls(), "double, double", True),
        (ToolCalls(), [call(1), call(2)], True),
        (ToolCalls(), [call(2), call(1)], False),
        (ToolCalls(ordered=False), json.dumps(["double", call(1)]), True),
        (ToolCalls(), ["double"] * 3, False),
        (ToolCalls(only=True), [call(2)], False),
        (ToolCalls(), "", None),
    ],
)
def test_expected_tool_calls(scorer, calls, passed):
    loop = doubler([Plan(["a = double(1)", "b = double(a)"], "b"), APPROVE])
    [row] = evaluate(loop, [{"goal": "Double twice", "expected_calls": calls}], scorer=scorer)
    assert row.passed is passed


def test_b06_a_column_of_calls_is_found_in_any_spelling_and_refused_if_it_is_missing():
    goals = [{"goal": "Answer", "expected": 1, "Expected Calls": "double"}]
    assert evaluate(answering(1), goals, scorer=[Exact(), ToolCalls()]).pass_rate == 0
    with pytest.raises(UsageError, match=r'no column "calls".*Expected Calls'):
        evaluate(doubler([]), goals, scorer=[Exact(), ToolCalls("calls")])


def test_the_judge_sees_the_rubric_and_is_paid_for_apart():
    model = ScriptedModel([{"reasoning": "It is rude.", "verdict": "fail"}])
    row = scored("Go away", "", Judge(model, "Be polite."))
    assert (row.outcome, row.reason, row.usage.requests, row.judge_usage.requests) == ("failed", "It is rude.", 2, 1)
    assert model.requests[0].role == "judge"
    system, case = model.requests[0].messages
    assert "Be polite." in system.content
    assert json.loads(case.content) == {"goal": "Answer", "answer": "Go away"}


def test_b07_an_unreadable_judge_is_asked_again_and_then_counted_apart():
    assert scored(1, 1, Judge(ScriptedModel(["Hmm", {"verdict": "pass"}]))).passed
    model = ScriptedModel(lambda _: "Looks fine to me")
    done = evaluate(answering(1), [{"goal": "Answer", "expected": 1}], scorer=Judge(model))
    [row] = done
    assert (len(model.requests), row.passed, done.summary.judge_errors, done.summary.failed) == (3, None, 1, 0)
    assert "Looks fine to me" in row.reason


def test_b08_a_reply_with_no_verdict_accepts_nothing_from_judge_or_critic():
    assert scored(1, 1, Judge(ScriptedModel(lambda _: {"reason": "x"}))).outcome == "judge_error"
    row = scored(1, 1, critic=ScriptedModel(lambda _: {"reason": "x"}), max_iterations=1)
    assert (row.status, row.passed) == ("max_iterations", False)


def test_retrying_a_judge_error_asks_only_the_judge(tmp_path):
    goals, down, up = [{"goal": "Answer", "expected": 1}], [ProviderError("down")], [{"verdict": "pass"}]
    assert evaluate(answering(1), goals, out=tmp_path, scorer=Judge(ScriptedModel(down))).summary.provider_errors == 1
    assert evaluate(doubler([]), goals, out=tmp_path, scorer=Judge(ScriptedModel(up)), retry_errors=True).pass_rate == 1
