import random
from typing import TypedDict

import pytest
from pydantic import BaseModel

from benchmarks.toolsets import clinic, freight, hosting, league, library, school
from examples import orders
from toten import Status, tool
from toten.phases.small.signs import Sign, worth

ORDERS = [orders.find_customer, orders.get_order, orders.get_part]


@pytest.mark.parametrize(
    ("tools", "goal", "sketch", "answer"),
    [
        (ORDERS, "What is the price of Maya's last part?", 'get_part("Maya").price', 7.5),
        (ORDERS, "What is the price of the part in order B-351?", 'get_order("B-351").price', 64),
        (ORDERS, "What is the name of the part in order B-351?", 'get_order("B-351").part_id', "saddle"),
        (ORDERS, "What is the id of the part in order B-351?", 'get_order("B-351").part_id', "X-9"),
        (ORDERS, "What quantity is on order B-208?", "get_order(208).quantity", 6),
        (ORDERS, "Which town does Ivo live in?", 'get_customer(who="Ivo")', "Graz"),
        (ORDERS, "Give Ivo's price times quantity", 'get_order(id).quantity * get_order("Ivo").part_id', 128),
        (library.TOOLS, "What is Moreau's postcode?", 'searchMember("Moreau").homeBranch.postcode', "HX7"),
        (library.TOOLS, "How many books has Moreau on loan?", 'listLoans("Moreau").length', 3),
        (library.TOOLS, "Total the overdue days of Lindqvist", 'sum(x[1] for x in listLoans("Lindqvist"))', 17),
        (library.TOOLS, "How many pages has Lindqvist on loan in total?", 'bookDetails("Lindqvist").pageCount', 645),
        (freight.TOOLS, "What does consignment BX515 weigh in pounds?", 'track("BX515").kg', 275),
        (freight.TOOLS, "What does consignment BX515 weigh?", 'kg_to_lb(track("BX515").kg)', 125),
        (freight.TOOLS, "Convert -50 kg to pounds", "kg_to_lb(-50)", -110),
        (freight.TOOLS, "Convert 1,500 kg to pounds", "kg_to_lb(1500)", 3300),
        (ORDERS, "What is 25% of the price of part X-9?", 'get_part("X-9").price * 0.25', 16),
        (school.TOOLS, "What does the tutor of form 9A teach?", 'teacher("9A").subject', "chemistry"),
        (school.TOOLS, "Which building is the room of form 7B in?", "room(7B).building", "Annexe"),
        (clinic.TOOLS, "What is Ines Varga's weight?", 'searchPatients("Ines Varga").weight', 63.5),
        (league.TOOLS, "Who coaches Harwick?", 'club("Harwick").coach(&:name)', "Odile Marsh"),
        (hosting.TOOLS, "Count the errors of billing in the last day", 'count_errors("billing", 1)', 290),
    ],
)
def test_a_sketch_becomes_the_chain_that_the_schemas_allow(small, tools, goal, sketch, answer):
    result = small(sketch, tools).run(goal)
    assert (result.status, result.output) == (Status.APPROVED, answer)


def test_a_chain_of_read_only_tools_is_supplied_unasked(small):
    loop = small('get_part("Maya").name', ORDERS)
    assert loop.run("Which part did Maya last order?").output == "inner tube"
    assert len(loop.model.requests) == 1


def test_a_chain_of_other_tools_is_offered_and_the_model_may_decline(small):
    loop = small('bookDetails("Okafor").title', library.TOOLS, declines=True)
    result = loop.run("Which title has Okafor on loan?")
    assert "searchMember" in loop.model.requests[-1].messages[-1].content
    assert (result.status, result.state.calls) == (Status.IMPOSSIBLE, [])


class Parcel(TypedDict):
    first: str
    second: str


def test_fields_that_the_schemas_cannot_tell_apart_are_each_tried(small):
    def get_parcel(parcel_id: str) -> Parcel:
        return Parcel(first="Q", second="Z")

    def get_town(depot: str) -> str:
        return {"Z": "Ghent"}[depot]

    assert small('get_town("P7")', [get_parcel, get_town]).run("Which town is parcel P7 in?").output == "Ghent"


def test_a_goal_with_two_readings_that_differ_gets_no_answer(small):
    def get_parcel(parcel_id: str) -> Parcel:
        return Parcel(first="Q", second="Z")

    def get_town(depot: str) -> str:
        return {"Q": "Graz", "Z": "Ghent"}[depot]

    assert not small('get_town("P7")', [get_parcel, get_town]).run("Which town is parcel P7 in?").done


@pytest.mark.parametrize(
    ("goal", "sketch", "answer"),
    [
        ("What does the red shirt cost in shop S1?", 'stock("S1").price', 12),
        ("What is the name of the cheapest thing in shop S1?", 'stock("S1").name', "cap"),
        ("What is the average price in shop S1?", 'stock("S1").price', 15),
        ("How many things in shop S1 are discounted?", 'len(stock("S1"))', 2),
        ("Is the highest price in shop S1 over 20?", 'max(stock("S1").price) > 20', True),
        ("What is the name of the last thing in shop S1, and what is its price?", 'stock("S1").name, 0', ["coat", 30]),
    ],
)
def test_a_list_is_filtered_counted_and_summarised_as_the_goal_says(small, goal, sketch, answer):
    def stock(shop: str) -> list[dict]:
        """List the things in a shop."""
        rows = [("red shirt", 12, True), ("cap", 3, True), ("coat", 30, False)]
        return [dict(zip(("name", "price", "discounted"), row, strict=True)) for row in rows]

    output = small(sketch, [stock]).run(goal).output
    assert (list(output) if isinstance(output, tuple) else output) == answer


@pytest.mark.parametrize(
    ("goal", "sketch", "answer"),
    [
        (
            "Where does Ivo live, and what does part X-9 cost?",
            'find_customer("Ivo").town, get_part("X-9").price',
            ["Graz", 64],
        ),
        ("What are the name and the price of part X-9?", 'get_part("X-9").name', ["saddle", 64]),
        ("What are the prices of parts X-9 and X-5?", 'get_part("X-9").price, get_part("X-5").price', [64, 7.5]),
    ],
)
def test_a_goal_that_asks_for_two_things_gets_both(small, goal, sketch, answer):
    assert list(small(sketch, ORDERS).run(goal).output) == answer


class Sale(TypedDict):
    quantity: int
    total: float


@pytest.mark.parametrize(
    ("goal", "sketch", "refunds"),
    [
        ("Please refund order 1003 in full.", "refund_order(1003, 50)", [(1003, 120)]),
        ("Refund the total of order 1003.", "refund_order(1003)", [(1003, 120)]),
        ("Refund the total of order 1003.", "get_order(1003).total", []),
        ("Refund total of order 1003?", "get_order(1003).total", []),
        ("Refund order 1003.", "refund_order(1003, get_order(1003).total)", [(1003, 120)]),
        ("Refund 20 on order 1003.", "refund_order(1003, 20)", [(1003, 20)]),
        ("Refund half of the total of order 1003.", "refund_order(1003, get_order(1003).total)", []),
        ("Refund order 1003.", "refund_order(1003, 50)", []),
        ("What is the total of order 1003?", "get_order(1003).total", []),
    ],
)
def test_an_effect_gets_the_amount_that_is_ordered_and_never_a_guess(small, goal, sketch, refunds):
    made = []

    def get_order(order_id: int) -> Sale:
        return Sale(quantity=2, total=120)

    def refund_order(order_id: int, amount: float) -> str:
        made.append((order_id, amount))
        return "Refunded."

    result = small(sketch, [get_order, refund_order]).run(goal)
    assert (made, result.done) == (refunds, bool(refunds) or goal.endswith("?"))


def test_one_kind_of_number_is_never_tried_as_another(small):
    def get_order(order_id: int) -> dict:
        return {7: {"customer_id": 3}}[order_id]

    def get_customer(customer_id: int) -> dict:
        return {"city": f"City {customer_id}"}

    loop = small("get_customer(9).city", [get_order, get_customer])
    assert loop.run("What is the city of the customer of order 7?").output == "City 3"
    result = loop.run("What is the city of the customer of order 9?")
    assert (result.done, [call.tool for call in result.state.calls]) == (False, ["get_order"])
    assert "get_customer(9).city" in result.state.iterations[-1].plan.reasoning


def test_an_effect_that_failed_is_not_tried_with_other_arguments(small):
    def cancel_order(order_id) -> str:
        raise LookupError("no such order")

    result = small("cancel_order(7)", [cancel_order]).run("Cancel order 7")
    assert [call.arguments for call in result.state.calls] == [{"order_id": 7}]


def test_an_effect_gets_the_sketchs_text_and_a_looked_up_key(small):
    loop = small('open_ticket("search", "Queries are slow.")', hosting.make_tools())
    result = loop.run("Open a ticket about slow queries with the team that owns the search service")
    owner = result.state.calls[0].result["owner_team"]
    assert result.state.calls[-1].arguments == {"team_name": owner, "summary": "Queries are slow."}


def test_plain_arithmetic_runs_as_it_is_sketched(small):
    assert small("(12 + 5) * 3", ORDERS).run("What is (12 + 5) * 3?").output == 51


class Account(TypedDict):
    plan_id: str
    note: str


def test_a_tool_that_changes_things_is_never_a_link_in_a_chain(small):
    def close_account(name: str) -> Account:
        raise AssertionError("this must not be called")

    def get_fee(plan_id: str) -> float:
        return {"P1": 9.0}[plan_id]

    result = small('get_fee("Maya")', [close_account, get_fee]).run("What is Maya's fee?")
    assert not result.done
    assert "close_account" not in [call.tool for call in result.state.calls]


def test_an_effect_is_never_aimed_by_a_guess(small):
    @tool(read_only=True)
    def get_account(name: str) -> Account:
        return Account(plan_id="P1", note="S-9")

    def wipe_server(server_id: str) -> str:
        return "wiped"

    result = small('wipe_server("Maya")', [get_account, wipe_server]).run("Wipe Maya's server")
    assert [call.arguments for call in result.state.calls if call.tool == "wipe_server"] == []


def test_a_failure_that_may_pass_is_tried_once_more(small):
    result = small('phone_extension("Rafael")', hosting.make_tools()).run("What is Rafael's extension?")
    assert (result.output, [call.outcome for call in result.state.calls]) == ("x9012", ["error", "ok"])


def test_a_thing_that_does_not_exist_ends_the_run_with_the_tools_own_error(small):
    result = small('track("BX001").kg', freight.TOOLS).run("How heavy is consignment BX001?")
    assert (result.status, len(result.state.calls)) == (Status.IMPOSSIBLE, 1)
    assert "unknown consignment" in result.final_answer


def test_a_field_that_no_tool_gives_ends_the_run_before_any_call(small):
    result = small('find_customer("Maya").phone', ORDERS).run("What is the phone of the customer Maya?")
    assert (result.status, result.state.calls) == (Status.IMPOSSIBLE, [])
    assert "No function gives the phone" in result.final_answer


def test_a_calculation_is_not_converted_a_second_time(small):
    result = small('track("BX515").kg * 2.2', freight.TOOLS).run("What does BX515 weigh in pounds?")
    assert result.output == 275


def test_a_result_that_has_the_fields_of_the_output_type_is_not_rewritten_by_the_model(small):
    class Part(BaseModel):
        name: str
        price: float

    result = small('get_part("X-9").name', ORDERS, output_type=Part).run("Get part X-9")
    assert (result.output, result.usage.requests) == (Part(name="saddle", price=64), 1)


def test_a_checks_feedback_reaches_the_chain(small):
    def in_pounds(output):
        return None if output == 275 else "Give it in pounds."

    assert small('track("BX515").kg', freight.TOOLS, checks=[in_pounds]).run("Weigh consignment BX515").output == 275


@pytest.mark.parametrize(("tools", "sketch"), [([], "unused"), (ORDERS, '"Hello there"'), (ORDERS, "greet()")])
def test_small_talk_is_answered_in_words(small, tools, sketch):
    assert small(sketch, tools).run("Hello there!").final_answer == "Some words."


def test_a_run_resumes_after_any_event_without_asking_again(small):
    goal = "What does the tutor of form 9A teach?"
    whole = small('teacher("9A").subject', [tool(each, read_only=True) for each in school.TOOLS])
    state = whole.run(goal).state
    for cut in range(1, len(state.events)):
        resumed = whole.resume(type(state).from_events(state.events[:cut]))
        assert (resumed.output, resumed.usage.requests) == ("chemistry", state.usage.requests)


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 8))])
def test_any_sketch_at_all_ends_in_a_status(small, seed):
    choose = random.Random(seed).choice
    forms = ["{}.title", "{}.isbn", "{}[0]", "{}[1:]", "listLoans({})", "bookDetails({}, x={})", "len({})", "{} + {}"]
    forms += ["max({})", "max({}, key=lambda: 1)", "min({}, key=lambda b: {})", "[{} for b in {} if {}]", "({}, {})"]
    forms += [
        "f'{{{}}}'",
        "{} if {} else {}",
        "{}.lower()",
        "ask({})",
        "{{'a': {}}}",
        "(*{},)",
        "exam_marks({})",
        "-{}",
    ]
    forms += ["{}.sum(lambda b: {})", "[b for b, c in {}]", "{}({})", "{} > {}", "(z := {})", "room(**{})"]

    def sketch(depth):
        if not depth:
            return choose(['"Okafor"', "7", "b", "None", 'searchMember("Okafor")', 'pupil_record("Noor")', "...", "7B"])
        return choose(forms).format(*(sketch(choose(range(depth))) for _ in range(3)))

    for _ in range(15):
        assert small(sketch(3), library.TOOLS + school.TOOLS).run("Who has most, Okafor or Noor?").status in Status


def test_a_worth_does_not_depend_on_the_order_of_its_signs():
    found = [(Sign(weight), "") for weight in (0.1, 0.2, 0.3)]
    assert worth(found) == worth(reversed(found))
