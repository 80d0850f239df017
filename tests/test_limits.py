"""docs/limits.md says what the code does, and what is past a limit is refused with its cause."""

import inspect
import itertools
import re
from functools import reduce
from importlib import import_module
from pathlib import Path

import pytest

from tests.support.chat_server import Stream, reply_of
from tests.support.plans import run_plan, value_of
from tests.support.workspaces import Failed, call
from toten import AgenticLoop, File, HostRuntime, ProviderError, UsageError, evaluate, search_tool
from toten.evals import load_goals
from toten.testing import ScriptedModel

ROOT = Path(__file__).parent.parent
UNITS = {"": 1, "kB": 1000, "MiB": 2**20, "GiB": 2**30}

# Where the figures of each row come from: `module:NAME`, `module:Class.field` or `module:function(parameter)`.
SOURCES = {
    "Iterations": "loop:AgenticLoop(max_iterations)",
    "Model requests": "run.limits:Limits.model_calls",
    "Tool calls": "run.limits:Limits.tool_calls",
    "Tokens, dollars and time": "run.limits:Limits.tokens run.limits:Limits.cost run.limits:Limits.seconds",
    "One tool call": "run.limits:Limits.tool_timeout",
    "Reads at once": "run.limits:Limits.parallel_calls",
    "Replies in an open step": "phases.task.actors:ToolActor.max_steps",
    "Levels of subagents": "subagent:MAX_DEPTH",
    "A goal, or a session's message": "launch:MAX_GOAL_CHARS",
    "A session's id": "session.session:MAX_ID_CHARS",
    "An image or PDF": "files:MAX_FILE_BYTES",
    "A template's value, to be written into the goal": "template:MAX_FILLED_CHARS",
    "Items that a tool yields": "trace.plain:MAX_YIELDED",
    "Nesting of a value": "trace.plain:MAX_DEPTH",
    "A plan": "plan.parse:MAX_STEPS plan.parse:MAX_PLAN_CHARS",
    "Nesting of an expression, where each `+` of a sum is a level": "plan.expressions:MAX_NESTING",
    "An integer": "trace.plain:MAX_INT_BITS",
    "A format": "plan.formatting:MAX_WIDTH plan.formatting:_MAX_FORMATTED",
    "Work of one plan's expressions": (
        "plan.budget:BASE_WORK plan.budget:WORK_PER_UNIT_OF_DATA plan.budget:CHARS_PER_UNIT"
    ),
    "Problems that the checker reports at once": "plan.check:MAX_PROBLEMS",
    "Attempts at a request": "models.retries:Retries.attempts models.retries:_ATTEMPTS_IF_UNREACHED",
    "The wait between attempts": "models.retries:Retries.first_wait models.retries:_LONGEST_BACKOFF",
    "A wait that the server asks for": "models.retries:Retries.longest_wait",
    "Requests a minute": "models.openai:OpenAIModel(requests_per_minute)",
    "Connecting": "models.wire.sdk:_CONNECT_SECONDS",
    "Silence from the server": "models.openai:OpenAIModel(timeout)",
    "A reply": "models.wire.connection:MAX_REPLY_BYTES",
    "A reply of the embedded model": "models.local.model:MAX_REPLY_TOKENS",
    "Tries at a valid plan or verdict": "run.consult:TRIES",
    "A model's context": "models.profiles:Profile.context_tokens",
    "Previews of results in a prompt": "models.profiles:Profile.preview_chars",
    "Tool descriptions for the planner": "phases.shortlist:MOST_CHARS phases.shortlist:_FEW",
    "Tools offered to an open step": "phases.task.offer:MOST_TOOLS",
    "A block of the code actor": "phases.task.actors:CodeActor.seconds phases.task.actors:CodeActor.memory",
    "Tool calls from one sandbox": "tools.monty:MAX_HOST_CALLS",
    "A call of `python` or `javascript`": "tools.builtin.evaluated:SECONDS tools.builtin.evaluated:MEMORY_BYTES",
    "What code prints": "tools.monty:MAX_PRINTED_CHARS tools.builtin.javascript:_MAX_PRINTED_BYTES",
    "A command's time": "tools.builtin.shell:shell(timeout)",
    "A command's output that is kept": "tools.runtimes.output:KEPT_BYTES",
    "A command's output in all": "tools.runtimes.output:MAX_BYTES tools.runtimes.memory:_MAX_OUTPUT_BYTES",
    "A confined command": "tools.runtimes:ConfinedRuntime(memory) tools.runtimes:ConfinedRuntime(processes)",
    "The memory runtime's files": "tools.runtimes:MemoryRuntime(memory)",
    "One `read`": "tools.builtin.files:PAGE_BYTES",
    "A file to `edit`": "tools.builtin.files:MAX_EDIT_BYTES",
    "A search": "tools.builtin.search:SECONDS tools.builtin.scan:MATCH_SECONDS",
    "Results of a search": "tools.builtin.search:glob(limit) tools.builtin.search:grep(limit)",
    "A line that `grep` shows": "tools.builtin.search:LINE_CHARACTERS",
    "Alternatives in a glob": "tools.builtin.wildcards:_MAX_ALTERNATIVES",
    "A web call, with its redirects": "tools.builtin.web.pages:SECONDS",
    "Redirects": "tools.builtin.web.pages:MAX_REDIRECTS",
    "Text in one result of `fetch` or `post`": "tools.builtin.web.pages:PAGE_BYTES",
    "A download, once decompressed": "tools.builtin.http:MAX_DOWNLOAD_BYTES",
    "Reading a PDF": "tools.builtin.web.reading:PDF_SECONDS",
    "A recording": "tools.builtin.speech:MAX_AUDIO_BYTES tools.builtin.speech:MAX_AUDIO_HOURS",
    "A call of `transcribe`": "tools.builtin.speech:SECONDS",
    "Connecting to an MCP server": "tools.mcp.server:MCPServer(start_timeout)",
    "Tools of one MCP server": "tools.mcp.link:MAX_TOOLS",
    "One streamed event from an MCP server": "tools.mcp.server:MAX_EVENT_BYTES",
    "The token of `toten mcp --port`": "serving:SHORTEST_TOKEN",
    "One event, with the values that it refers to": "trace.lines:MAX_EVENT_BYTES trace.lines:MAX_EVENT_DEPTH",
    "The wait for another process's lock on SQLite": "trace.stores.sqlite:BUSY_SECONDS",
    "Origins that an [untrusted](safety.md) mark names": "trace.state:MOST_ORIGINS",
    "Lines of `toten trace show`": "cli.trace.tree:MOST_CALLS cli.trace.tree:MOST_STEPS",
    "Runs in the viewer's list": "trace.viewer.server:MOST_LISTED",
    "The page inside a notebook's output": "trace.viewer.notebook:MOST_PAGE_CHARS",
    "A [worker's](scaling.md) silence": "evals.options:Options.worker_timeout evals.options:MAX_WORKER_TIMEOUT",
    "Rows of a batch at once, over all workers": (
        "evals.cluster.workflows:PARTS_AT_ONCE evals.cluster.workflows:TASKS_IN_A_PART"
    ),
    "Workers that try one row": "evals.cluster.worker:MAX_TRIES",
    "Connecting to Temporal": "evals.cluster.connection:PATIENCE_SECONDS",
    "A batch": "evals.goals:MAX_GOALS evals.options:MAX_REPEATS",
    "A file of goals": "evals.reading.source:MAX_FILE_BYTES",
    "Nesting of a goal's values": "evals.goals:MAX_DEPTH",
    "What YAML aliases expand to": "evals.reading.documents:_MOST_YAML_NODES_PER_CHAR",
    "The place of a table's header": "evals.reading.tables:HEADER_WITHIN_ROWS",
    "Rows in the HTML report": "evals.reports.page:MOST_ROWS",
    "Extra columns in `results.csv`": "evals.reports.exports:MOST_EXTRA_COLUMNS",
    "Tags in the terminal's summary": "evals.reports.text:MOST_TAGS",
}
GRAPH = "Steps in the viewer's graph of a plan"
TRIED_BELOW = {"A correlation id", "The largest `limit` of a search", "A web search", GRAPH}


def figures(cell):
    found = re.findall(r"(\d+(?:[,.]\d+)*)(?: (kB|MiB|GiB))?", cell)
    return [float(number.replace(",", "")) * UNITS[unit] for number, unit in found]


ROWS = re.findall(r"^\| (?!What \||---)(.+?) \| (.+?) \|", (ROOT / "docs/limits.md").read_text("utf-8"), re.MULTILINE)
STATED = {what: figures(cell) for what, cell in ROWS}


def stated(what, which=0):
    return int(STATED[what][which])


def in_code(source):
    module, name, parameter = re.fullmatch(r"([\w.]+):([\w.]+)(?:\((\w+)\))?", source).groups()
    value = reduce(getattr, name.split("."), import_module(f"toten.{module}"))
    return inspect.signature(value).parameters[parameter].default if parameter else value


def test_every_figure_on_the_page_is_the_codes():
    assert len(STATED) == len(ROWS) and STATED.keys() == SOURCES.keys() | TRIED_BELOW
    for what, sources in SOURCES.items():
        values = [value for value in map(in_code, sources.split()) if value is not None]
        assert STATED[what] == pytest.approx(values, rel=1e-6), what


def test_every_public_maximum_in_the_code_is_on_the_page():
    maxima = {
        f"{'.'.join(path.relative_to(ROOT / 'toten').with_suffix('').parts)}:{name}"
        for path in ROOT.glob("toten/**/*.py")
        for name in re.findall(r"^MAX_\w+", path.read_text("utf-8"), re.MULTILINE)
    }
    assert maxima and not maxima - set(" ".join(SOURCES.values()).split())


@pytest.mark.parametrize(
    ("what", "start"),
    [
        ("A goal, or a session's message", lambda loop, text: loop.run(text)),
        ("A goal, or a session's message", lambda loop, text: loop.session().prompt(text)),
        ("A correlation id", lambda loop, text: loop.run("Go", correlation_id=text)),
        ("A session's id", lambda loop, text: loop.session(text).prompt("Go")),
    ],
)
def test_text_is_taken_up_to_its_limit_and_refused_past_it_before_any_request(what, start):
    most, model = stated(what), ScriptedModel([{"steps": [], "answer": "1"}])
    loop = AgenticLoop(model, critic=None)
    with pytest.raises(UsageError, match=f"{most:,} characters"):
        start(loop, "x" * (most + 1))
    assert not model.requests
    assert start(loop, "x" * most).done


def sparse(path, size):
    with path.open("wb") as file:
        file.truncate(size)
    return path


def test_too_large_an_image_is_refused(tmp_path):
    with pytest.raises(UsageError, match=r"huge\.png is larger than 50 MB"):
        File(sparse(tmp_path / "huge.png", stated("An image or PDF") + 1))


def test_too_large_a_file_of_goals_is_refused(tmp_path):
    with pytest.raises(UsageError, match=r"goals\.csv is larger than 1 GB; split it"):
        load_goals(sparse(tmp_path / "goals.csv", stated("A file of goals") + 1))


@pytest.mark.slow
def test_endless_goals_are_refused():
    with pytest.raises(UsageError, match=f"at most {stated('A batch'):,} goals; split"):
        load_goals(f"Goal {number}" for number in itertools.count())


def test_too_many_repeats_are_refused():
    most = stated("A batch", 1)
    with pytest.raises(UsageError, match=f"repeats must be from 1 to {most:,}"):
        evaluate(AgenticLoop(ScriptedModel([])), ["Go"], repeats=most + 1)


def test_a_header_is_found_only_within_the_first_rows(tmp_path):
    path, most = tmp_path / "goals.csv", stated("The place of a table's header")
    path.write_text("A title\n" * (most - 1) + "goal,expected\nGo,1\n")
    assert [each.goal for each in load_goals(path)] == ["Go"]
    path.write_text("A title\n" * most + "goal,expected\nGo,1\n")
    with pytest.raises(UsageError, match=r'goals\.csv.*"goal"'):
        load_goals(path)


def test_a_tool_that_yields_without_end_fails():
    def endless():
        yield from itertools.repeat(0)

    [made] = run_plan("endless()", tools=[endless]).state.calls
    assert f"yielded more than {stated('Items that a tool yields'):,} items" in made.error


def test_a_value_nested_too_deeply_for_the_trace_reaches_the_next_tool_whole():
    deep = reduce(lambda inner, _: [inner], range(stated("Nesting of a value") * 3), [])

    def nest():
        return deep

    def is_whole(value):
        return value == deep

    result = run_plan("is_whole(nest())", tools=[nest, is_whole])
    assert result.output is True and "nested too deeply" in str(result.state.calls[0].result)


def test_a_plan_cannot_build_a_value_that_is_nested_too_deeply():
    most = stated("Nesting of a value")
    assert value_of("a = 1", *["a = [a]"] * most, "len(a)") == 1
    assert f"nested more than {most} deep" in run_plan("a = 1", *["a = [a]"] * 2 * most, "len(a)").final_answer


@pytest.mark.slow
async def test_a_reply_without_end_is_refused_and_not_asked_for_again(serve):
    server = serve(lambda _: Stream(itertools.repeat(b"x" * 2**20)))
    with pytest.raises(ProviderError, match=f"a reply of over {stated('A reply') >> 20} MB; set max_tokens"):
        await reply_of(server.model())
    assert len(server.requests) == 1


def test_too_large_a_file_is_not_edited(tmp_path):
    most = stated("A file to `edit`")
    sparse(tmp_path / "huge", most + 1)
    with pytest.raises(Failed, match=f"huge is larger than the {most:,} bytes"):
        call(HostRuntime(tmp_path), "edit", path="huge", old="a", new="b")


def test_a_search_takes_no_larger_limit_than_its_largest(tmp_path):
    most = stated("The largest `limit` of a search")
    assert call(HostRuntime(tmp_path), "glob", pattern="*", limit=most)
    with pytest.raises(Failed, match=f"less than or equal to {most}"):
        call(HostRuntime(tmp_path), "glob", pattern="*", limit=most + 1)


def test_a_web_search_states_its_limits_to_the_checker():
    [search] = AgenticLoop(ScriptedModel([]), [search_tool("searxng", url="http://127.0.0.1:1")]).tools.values()
    query, limit = (search.parameters["properties"][name] for name in ("query", "limit"))
    assert [query["maxLength"], limit["maximum"]] == STATED["A web search"]


def test_the_viewer_draws_as_many_steps_as_stated():
    assert f"MOST_DRAWN = {stated(GRAPH)};" in (ROOT / "toten/trace/viewer/assets/graph.js").read_text("utf-8")
