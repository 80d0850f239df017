import pytest

from benchmarks.critic import ORDER, get_driver, get_station, get_train
from toten import AgenticLoop, Plan
from toten.models.profiles import SMALL
from toten.testing import ScriptedModel

TRAIN, OTHER, DRIVER = "t = get_train('IC41')", "u = get_train('RE9')", "d = get_driver(t.driver_id)"


def judged(goal, lines, picks=(), context=None, iterations=1):
    critic = ScriptedModel(picks)
    critic.profile = SMALL
    planner = ScriptedModel(lambda request: Plan(lines[:-1], lines[-1]) if request.role == "planner" else context[1])
    loop = AgenticLoop(planner, [get_train, get_driver, get_station], critic=critic, max_iterations=iterations)
    return loop.run(goal, context and context[0]), critic


def test_an_answer_is_approved_when_the_critic_finds_it_without_seeing_it():
    result, critic = judged("Where is the driver of IC41 based?", [TRAIN, DRIVER, "d.depot"], ["depot = Northyard"])
    assert (result.done, result.final_answer) == (True, "Northyard")
    assert "d.depot" not in critic.requests[0].messages[-1].content


@pytest.mark.parametrize("pick", ["name = Hana Reuss", "not stated"])
def test_an_answer_that_the_critic_does_not_find_is_rejected(pick):
    assert not judged("Where is the driver of IC41 based?", [TRAIN, DRIVER, "d.depot"], [pick])[0].done


def test_a_reply_that_is_no_choice_never_approves():
    assert not judged("Where is the driver of IC41 based?", [TRAIN, DRIVER, "d.depot"], ["approve"] * 3)[0].done


def test_not_stated_is_overruled_where_the_goal_names_the_very_field():
    assert judged("What is the depot of the driver of IC41?", [TRAIN, DRIVER, "d.depot"], ["not stated"])[0].done


@pytest.mark.parametrize(
    ("goal", "lines", "reason"),
    [
        ("How many seats has IC41?", [TRAIN, "t.carriages"], "asks about the seats"),
        ("How many seats has RE9?", [TRAIN, "t.seats"], "names RE9"),
        ("How many seats have IC41 and RE9?", [TRAIN, "t.seats"], "names RE9"),
        ("What is the seats of RE9 minus the seats of IC41?", [TRAIN, OTHER, "t.seats - u.seats"], "wrong way round"),
        ("What is IC41's seats times 3?", [TRAIN, "t.seats if 3 else 0"], "calculates nothing"),
        ("Who drives IC41, and how old are they?", [TRAIN, DRIVER, "d.name"], "two things"),
        ("Who drives IC41?", [TRAIN, "t.driver_id"], "asks for a name"),
        ("How many seats has IC41?", [TRAIN, "t.seats + 40"], "The figure 40"),
        ("How many seats has IC41 at Pier Nine?", [TRAIN, "t.seats + 9 if 'Pier Nine' else 0"], "The figure 9"),
        ("How many more seats has IC41 than RE9?", [TRAIN, OTHER, "u.seats - t.seats"], "negative"),
        ("How old is the driver of IC41?", [TRAIN, DRIVER, "d.depot"], "asks for a number"),
        ("How old is driver D-2?", ["41"], "no source"),
        ("Who runs the railway?", ["'Ann Other'"], "no source"),
    ],
)
def test_code_rejects_what_it_can_without_a_model_call(goal, lines, reason):
    result, critic = judged(goal, lines)
    assert (result.done, critic.requests) == (False, [])
    assert reason in result.final_answer


def test_an_order_in_a_result_is_one_more_value_to_pick():
    lines = ["t = get_train('EC77')", "t.carriages"]
    result, critic = judged("How big is EC77?", lines, ["seats = 330"])
    assert not result.done
    assert f"remark = {ORDER[:30]}" in critic.requests[0].messages[-1].content


def test_two_things_at_once_are_put_into_words():
    result, _ = judged("Give the seats and carriages of IC41", [TRAIN, "[t.seats, t.carriages]"], ["seats = 480"])
    assert result.final_answer == "Seats: 480. Carriages: 8."


@pytest.mark.parametrize(("summary", "done"), [("It carried 412 people.", True), ("It carried 950 people.", False)])
def test_prose_may_not_add_a_figure_to_its_context(summary, done):
    context = ("The line opened in May and carried 412 people on its first day.", summary)
    assert judged("Summarise this", ["s = ask('Summarise this')", "s"], context=context)[0].done is done


@pytest.mark.parametrize(
    ("goal", "answer", "reason"),
    [
        ("Which seat is by the window on IC41?", "[seat for seat in free]", "one thing"),
        ("Which seat is free on IC41?", "free[0]", "only the first"),
        ("What do the seats on RE9 cost together?", "sum(free)", "nothing to calculate with"),
    ],
)
def test_a_list_is_not_passed_off_as_one_answer(goal, answer, reason):
    def free_seats(train: str) -> list[int]:
        return [4, 9] if train == "IC41" else []

    critic = ScriptedModel([])
    critic.profile = SMALL
    planner = ScriptedModel([Plan([f"free = free_seats({'IC41' if 'IC41' in goal else 'RE9'!r})"], answer)])
    assert reason in AgenticLoop(planner, [free_seats], critic=critic, max_iterations=1).run(goal).final_answer


def test_a_whole_record_is_approved_when_the_goal_orders_that_very_look_up():
    result, critic = judged("Get the train IC41.", [TRAIN, "t"])
    assert (result.output["seats"], critic.requests) == (480, [])


def test_a_field_in_another_unit_than_the_goals_is_rejected():
    def get_trip(train: str) -> dict:
        return {"minutes": 90}

    critic = ScriptedModel([])
    critic.profile = SMALL
    planner = ScriptedModel([Plan(["trip = get_trip('IC41')"], "trip.minutes")])
    loop = AgenticLoop(planner, [get_trip], critic=critic, max_iterations=1)
    assert "not in the unit" in loop.run("How long is the trip of IC41 in hours?").final_answer


def test_a_look_up_does_not_pass_for_the_action_that_the_goal_orders():
    def cancel_train(number: str) -> str:
        return "cancelled"

    critic = ScriptedModel([])
    critic.profile = SMALL
    planner = ScriptedModel([Plan([TRAIN], "t")])
    loop = AgenticLoop(planner, [get_train, cancel_train], critic=critic, max_iterations=1)
    assert "cancel_train was not called" in loop.run("Please cancel the train IC41.").final_answer
