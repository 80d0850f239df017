"""Trace files: their format, what a crash or an editor does to them, and their size."""

import json
import random
import shutil
import warnings
from pathlib import Path

import pytest

from tests.support.fuzz import ODD_VALUES, places
from tests.trace.samples.make import TERMS, make_loop
from toten import AgenticLoop, AgentLoopState, Limits, Plan, Status, TotenError, TraceError, Verdict
from toten.testing import ScriptedModel
from toten.trace.store import RunFilter
from toten.trace.stores import find_run, open_store

SAMPLE = Path(__file__).parent / "samples" / "version-1.jsonl"


def echo(text: str) -> str:
    return text


def loop_for(steps, store=None):
    model = ScriptedModel(lambda request: Plan(steps, "len(a)") if request.role == "planner" else Verdict("approve"))
    return AgenticLoop(model, [echo], store=store)


def load(tmp_path, content):
    (tmp_path / "run.jsonl").write_bytes(content)
    return AgentLoopState.load(tmp_path / "run.jsonl")


def test_the_samples_of_version_1_open_and_replay(tmp_path):
    state = AgentLoopState.load(SAMPLE)

    assert (state.status, state.final_answer) == (Status.APPROVED, "Refunded 377.10 €, in five days")
    assert [call.tool for call in state.calls] == ["get_order", "reader", "refund"]
    assert state.iterations[0].steps[0].result["terms"] == TERMS
    assert make_loop().replay(state).done
    with open_store(shutil.copy(SAMPLE.with_suffix(".db"), tmp_path)) as store:
        assert find_run("sample", store) == state
        assert [run.usage for run in store.runs(RunFilter(tool="refund"))] == [state.usage]


def test_a_newer_format_is_refused(tmp_path):
    with pytest.raises(TraceError, match="format version 2; upgrade toten"):
        load(tmp_path, b'{"type": "anything", "version": 2}\n')


@pytest.mark.parametrize(
    "resave",
    [
        lambda content: content.replace(b"\n", b"\r\n"),
        lambda content: b"\xef\xbb\xbf" + content,
        lambda content: content.rstrip(),
        lambda content: b"\n" + content.replace(b"\n", b" \n\n"),
        lambda content: "\n".join(
            json.dumps(json.loads(line), sort_keys=True) for line in content.splitlines()
        ).encode(),
    ],
    ids=["crlf", "bom", "no last line end", "blank lines", "through another JSON writer"],
)
def test_b05_a_trace_that_an_editor_saved_reads_the_same(tmp_path, resave):
    text = "a\u2028b\u2029c\u0085d" * 200
    state = loop_for(["a = echo(text=text)"]).run("Echo\u2028this.", {"text": text}).state
    state.save(tmp_path / "run.jsonl")

    loaded = load(tmp_path, resave((tmp_path / "run.jsonl").read_bytes()))
    assert (loaded, loaded.calls[0].result) == (state, text)


@pytest.mark.parametrize("cut", [lambda line: line[:40], lambda line: line[: line.index("🙂".encode()) + 2]])
def test_l04_half_a_line_is_left_out_and_the_next_append_starts_afresh(tmp_path, cut):
    loop = loop_for(['a = echo(text="🙂")'], f"{tmp_path}/")
    run_id = loop.run("Go.").state.run_id
    file = tmp_path / f"{run_id}.jsonl"
    lines = file.read_bytes().splitlines(keepends=True)
    torn = next(number for number, line in enumerate(lines) if b"call_started" in line)
    file.write_bytes(b"".join(lines[:torn]) + cut(lines[torn]))

    with pytest.warns(UserWarning, match="half an event"):
        assert len(AgentLoopState.load(file).events) == torn
    with pytest.warns(UserWarning, match="half an event"):
        result = loop.resume(run_id)
    with warnings.catch_warnings(action="error"):
        assert (result.output, AgentLoopState.load(file)) == (1, result.state)


def test_l04_a_whole_line_with_no_line_end_is_kept(tmp_path):
    loop = loop_for(['a = echo(text="hi")'], f"{tmp_path}/")
    file = tmp_path / f"{loop.run('Go.', limits=Limits(tool_calls=0)).state.run_id}.jsonl"
    file.write_bytes(file.read_bytes().rstrip())

    result = loop.resume("last")
    assert (result.done, AgentLoopState.load(file)) == (True, result.state)


def test_damage_in_the_middle_is_named_by_its_line(tmp_path):
    lines = SAMPLE.read_bytes().split(b"\n")

    with pytest.raises(TraceError, match=r"run\.jsonl, line 4, is not a toten event"):
        load(tmp_path, b"\n".join([*lines[:3], lines[3][:30], *lines[4:]]))
    with pytest.raises(TraceError, match=r"event 3 of run .* is missing"):
        load(tmp_path, b"\n".join(lines[:3] + lines[4:]))


def test_references_cannot_make_a_small_file_huge_or_endless(tmp_path):
    first = json.loads(SAMPLE.read_bytes().split(b"\n")[0]) | {"goal": "g" * 2000}
    doubling = [[["context", n + 1, side], 0, ["context", n]] for n in range(60) for side in (0, 1)]

    for same in (doubling, [[["context", 0], 0, ["context"]]]):
        with pytest.raises(TraceError, match="line 1"):
            load(tmp_path, json.dumps(first | {"context": [[0, 0] for _ in range(61)], "same": same}).encode())


def size(tmp_path, steps, context=None):
    loop_for(steps).run("Go.", context).state.save(tmp_path / "run.jsonl")
    return (tmp_path / "run.jsonl").stat().st_size


@pytest.mark.parametrize(
    "steps",
    [
        lambda calls: [f'a = [echo(text=f"{{n}}") for n in range({calls})]'],
        lambda calls: ['a = echo(text="x")', *["a = echo(text=a)"] * (calls - 1)],
    ],
    ids=["side by side", "a chain"],
)
def test_a_trace_grows_in_line_with_its_calls(tmp_path, steps):
    assert size(tmp_path, steps(400)) < 4.1 * size(tmp_path, steps(100))


def test_a_large_value_is_stored_once(tmp_path):
    steps = ["a = echo(text=text)", *["a = echo(text=a)"] * 10]

    assert size(tmp_path, steps, {"text": "x" * 1_000_000}) < 1_200_000


def damaged(dice, content):
    lines = content.splitlines()
    at = dice.randrange(len(lines))
    match dice.randrange(8):
        case 0:
            return content[: dice.randrange(len(content))]
        case 1:
            at = dice.randrange(len(content))
            return content[:at] + dice.randbytes(dice.randrange(3)) + content[at + dice.randrange(3) :]
        case 2:
            lines.insert(dice.randrange(len(lines)), lines.pop(at) if dice.randrange(2) else lines[at])
        case _:
            event = json.loads(lines[at])
            holder, key = dice.choice(list(places(event)))
            other, other_key = dice.choice(list(places(json.loads(dice.choice(lines)))))
            holder[key] = dice.choice([dice.choice(ODD_VALUES), other[other_key]])
            if not dice.randrange(5):
                del holder[key]
            lines[at] = json.dumps(event).encode()
    return b"\n".join(lines)


@pytest.mark.filterwarnings("ignore:.*half an event")
@pytest.mark.parametrize("seeds", [range(150), pytest.param(range(150, 6000), marks=pytest.mark.slow)])
def test_a_damaged_trace_works_or_gives_a_clear_error(tmp_path, seeds):
    content, loop, outcomes = SAMPLE.read_bytes(), make_loop(), set()
    for seed in seeds:
        try:
            state = load(tmp_path, damaged(random.Random(seed), content))
            for event in state.events:
                if event.type == "model_started":
                    state.prompt(event)
            open_store(":memory:").writer(state.events)
            state.save(tmp_path / "again.jsonl")
            assert AgentLoopState.load(tmp_path / "again.jsonl") == state
            loop.replay(state)
            outcomes.add("worked")
        except TotenError:
            outcomes.add("refused")
        except Exception as error:
            error.add_note(f"with seed {seed}")
            raise
    assert outcomes == {"worked", "refused"}
