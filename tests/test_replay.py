import pytest

from toten import AgenticLoop, AgentLoopState, Allow, Limits, Plan, Status, UsageError, Verdict, tool
from toten.replay import Divergence
from toten.testing import ScriptedModel, tool_call
from toten.trace.store import RunFilter

FIRST = Plan(["cost = price(item=item)", "paid = pay(amount=cost * 2)"], "paid")
SECOND = Plan(['noted = note(text=f"{paid}!")'], "noted")
REPLIES = [FIRST, Verdict("revise", feedback="Note it."), SECOND, Verdict("approve")]


@pytest.fixture
def made():
    return []


@pytest.fixture
def tools(made):
    @tool(read_only=True)
    def price(item: str) -> int:
        made.append("price")
        return 21

    def pay(amount: int) -> str:
        made.append("pay")
        return f"paid {amount}"

    def note(text: str) -> str:
        made.append("note")
        return text

    return {"price": price, "pay": pay, "note": note}


@pytest.fixture
def recorded(tools, made, tmp_path):
    AgenticLoop(ScriptedModel(REPLIES), tools).run("Pay.", {"item": "pen"}).state.save(tmp_path / "run.jsonl")
    made.clear()
    return tmp_path / "run.jsonl"


def silent(tools, **options):
    return AgenticLoop(ScriptedModel([]), tools, **options)


def divergence(loop, run):
    with pytest.raises(Divergence) as caught:
        loop.replay(run)
    assert not loop.model.requests
    return caught.value


def tampered(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    return path


def test_a_replay_calls_no_model_and_no_tool_and_stores_nothing(tools, made, recorded):
    loop = silent(tools, store=":memory:")

    result = loop.replay(recorded)
    assert (result.done, result.output) == (True, "paid 42!")
    assert (made, loop.model.requests, loop.store.runs()) == ([], [], [])


def test_a_tool_whose_parameters_changed_diverges_at_the_plan(tools, made, recorded):
    def note(message: str) -> str: ...

    found = divergence(silent(tools | {"note": note}), recorded)
    assert (found.address, found.recorded, made) == ("2/plan/1", "the plan passes", [])
    assert 'no argument "text"' in str(found)


def test_a_new_check_diverges_at_the_first_verdict_that_it_changes(tools, recorded):
    found = divergence(silent(tools, checks=[lambda output: "No shouting." if "!" in output else None]), recorded)

    assert (found.address, found.recorded) == ("2/verdict", "approve, by the critic")
    assert found.now == "revise, by the checks: No shouting."


@pytest.mark.parametrize(
    ("old", "new", "address", "shown"),
    [
        ('{"item":"pen"},"context_recipes', '{"item":"ink"},"context_recipes', "1/1", "ink"),
        ("cost * 2", "cost * 3", "1/2", "63"),
        ('"value":"paid 42!"', '"value":"paid 43!"', "2/answer", "paid 42!"),
        ('"final_answer":"paid 42!"', '"final_answer":"paid"', "the end", '"final_answer": "paid 42!"'),
    ],
)
def test_the_first_value_that_differs_is_named(tools, made, recorded, old, new, address, shown):
    found = divergence(silent(tools), tampered(recorded, old, new))

    assert (found.address, shown in found.now, shown in found.recorded, made) == (address, True, False, [])


def test_a_recorded_call_that_is_no_longer_made_is_a_divergence(tools, tmp_path):
    plan = Plan(['a = [price(item=i) for i in ["x", "y"]][0]'], "a")
    AgenticLoop(ScriptedModel([plan]), tools, critic=None).run("Go.").state.save(tmp_path / "run.jsonl")

    found = divergence(silent(tools, critic=None), tampered(tmp_path / "run.jsonl", "]][0]", "][:1]][0]"))
    assert (found.now, '"y"' in found.recorded or "'y'" in found.recorded) == ("nothing", True)


def test_every_beginning_of_a_trace_replays_without_new_work(tools, made, recorded):
    events = AgentLoopState.load(recorded).events

    for end in range(1, len(events)):
        assert not silent(tools).replay(AgentLoopState.from_events(events[:end])).done
    assert made == []


@pytest.mark.parametrize("options", [{"max_iterations": 1}, {"limits": Limits(tool_calls=1)}, {"review_plans": True}])
def test_a_run_that_was_not_approved_replays_to_the_same_end(tools, options):
    result = AgenticLoop(ScriptedModel(REPLIES), tools, **options).run("Pay.", {"item": "pen"})

    replayed = silent(tools, approve=lambda pending: pytest.fail("a person was asked")).replay(result.state)
    assert (replayed.status, replayed.final_answer, replayed.done) == (result.status, result.final_answer, False)


def test_a_run_with_pauses_objects_open_steps_and_questions_to_a_model_replays(tools, made):
    @tool(needs_approval=True)
    def connect() -> object:
        return object()

    plan = Plan(["db = connect()", 'a = ask("Name it", db)', 'b = task("Pay")'], "[a, b]")
    model = ScriptedModel([plan, "db", tool_call("pay", amount=1), "Paid.", Verdict("approve")])
    state = AgenticLoop(model, tools | {"connect": connect}, approve=lambda _: Allow()).run("Go.").state

    assert silent(tools | {"connect": connect}).replay(state).output == ["db", "Paid."]
    assert made == ["pay"]


def test_a_fork_keeps_earlier_work_and_goes_on_with_another_model_and_tool(tools, made, recorded):
    def shout(text: str) -> str:
        return text.upper()

    model = ScriptedModel([Plan(["loud = shout(text=paid)"], "loud"), Verdict("approve")])
    loop = AgenticLoop(model, [tools["price"], tools["pay"], shout], store=":memory:")
    parent = AgentLoopState.load(recorded)

    fork = loop.fork(recorded, 2)
    assert (fork.output, made) == ("PAID 42", [])
    assert "Note it." in model.requests[0].messages[-1].content
    assert fork.state.iterations[0] == parent.iterations[0]
    assert fork.state.run_id != parent.run_id == fork.state.started.parent_run_id
    assert [run.run_id for run in loop.store.runs(RunFilter(parent_run_id=parent.run_id))] == [fork.state.run_id]
    assert loop.replay(fork.state.run_id).output == "PAID 42"


def test_a_fork_does_not_repeat_a_kept_effect_by_accident(tools, made, recorded):
    fork = AgenticLoop(ScriptedModel([FIRST, Verdict("approve")]), tools).fork(recorded)

    assert (fork.output, made) == ("paid 42", ["price"])


def test_a_fork_takes_another_context_as_it_was_given(tools, recorded):
    marker = object()
    loop = AgenticLoop(ScriptedModel([Plan([], "thing"), Verdict("approve")]), tools)

    assert loop.fork(recorded, 2, {"item": "pen", "thing": marker}).output is marker


def test_a_fork_at_the_first_iteration_starts_afresh(tools, made, recorded):
    fork = AgenticLoop(ScriptedModel([FIRST, Verdict("approve")]), tools).fork(recorded, 1, {"item": "ink"})

    assert (fork.state.calls[0].arguments, made) == ({"item": "ink"}, ["price", "pay"])


def test_a_fork_goes_on_where_the_iterations_ran_out(tools):
    state = AgenticLoop(ScriptedModel(REPLIES), tools, max_iterations=1).run("Pay.", {"item": "pen"}).state

    assert state.status is Status.MAX_ITERATIONS
    assert AgenticLoop(ScriptedModel(REPLIES[2:]), tools).fork(state, 2).output == "paid 42!"


def test_a_fork_that_would_change_the_kept_iterations_is_refused(tools, made, recorded):
    loop = silent(tools, store=":memory:")

    with pytest.raises(UsageError, match=r"fork earlier.* at 1/1"):
        loop.fork(recorded, 2, {"item": "ink"})
    with pytest.raises(UsageError, match=r"fork earlier.* at 1/plan/1"):
        silent([]).fork(recorded, 2)
    with pytest.raises(UsageError, match="from 1 to 2, not 3"):
        loop.fork(recorded, 3)
    assert (made, loop.store.runs()) == ([], [])


@pytest.fixture
def conversation(tools, made):
    replies = [Plan(['cost = price(item="pen")'], "cost"), Verdict("approve")]
    replies += [Plan(["paid = pay(amount=cost * 2)"], "paid"), *REPLIES[1:]]
    loop = AgenticLoop(ScriptedModel(replies), tools, store=":memory:")
    session = loop.session("s")
    session.prompt("Price?")
    session.prompt("Pay.")
    made.clear()
    return loop


def test_a_turn_replays_with_the_names_of_the_turns_before_it(tools, made, conversation):
    turns = conversation.session("s").turns
    assert [silent(tools, store=conversation.store).replay(turn.run_id).output for turn in turns] == [21, "paid 42!"]
    assert not made


@pytest.mark.parametrize("iteration", [1, 2])
def test_a_fork_of_a_turn_has_its_history_and_stays_out_of_the_session(tools, made, conversation, iteration):
    model = ScriptedModel([Plan([], "cost + answer_1"), Verdict("approve")])
    turns = conversation.session("s").turns
    fork = AgenticLoop(model, tools, store=conversation.store).fork(turns[1].run_id, iteration)
    assert (fork.output, made) == (42, [])
    assert model.requests[0].messages[1].content.startswith("Price?")
    assert conversation.session("s").turns == turns
    assert conversation.replay(fork.state.run_id).output == 42


@pytest.mark.parametrize("during", [0, 1, 2, 3])
@pytest.mark.parametrize("most", [2, 6])
def test_a_steered_turn_replays(tools, during, most):
    def reply(request):
        if len(model.requests) == during + 1:
            session.steer("In French")
        if request.role == "planner":
            return Plan([], str(len(model.requests)))
        return Verdict("revise" if len(model.requests) == 2 else "approve")

    model = ScriptedModel(reply)
    session = AgenticLoop(model, tools, max_iterations=most).session()
    result = session.prompt("Greet")
    session.wait_for_idle()
    again = silent(tools).replay(result.state)
    assert (again.status, again.output) == (result.status, result.output)


def test_a_fork_of_a_turn_keeps_what_the_user_said_to_steer_it(tools):
    def steering(_):
        session.steer("Pay nothing after all")
        return Plan([], "1")

    session = AgenticLoop(ScriptedModel([steering, Plan([], "2"), Verdict("approve")]), tools).session()
    state = session.prompt("Pay.").state
    for iteration in (1, 2):
        model = ScriptedModel([Plan([], "3"), Verdict("approve")])
        assert AgenticLoop(model, tools).fork(state, iteration).output == 3
        assert "Pay nothing after all" in model.requests[0].messages[-1].content


def test_a_templates_runs_replay_and_fork(tools, made):
    job = AgenticLoop(ScriptedModel([FIRST, Verdict("approve"), *REPLIES[1:]]), tools).template("Pay for {item}.")
    planned, reused = job.run(item="pen").state, job.run(item="ink").state
    made.clear()
    assert [silent(tools).replay(state).output for state in (planned, reused)] == ["paid 42", "paid 42!"]
    for iteration, answer, output in [(1, "item", "ink"), (2, "[item, paid]", ["ink", "paid 42"])]:
        loop = AgenticLoop(ScriptedModel([Plan([], answer), Verdict("approve")]), tools)
        assert loop.fork(reused, iteration).output == output
    assert not made
