from pathlib import Path

import pytest
from pydantic import SecretStr

from tests.support import traces
from tests.support.traces import APPROVE, loop_of
from toten import AgentLoopState, Plan
from toten.trace.viewer import notebook, page


def test_a_large_value_is_in_the_page_once_however_many_calls_had_it():
    plan = Plan(["all = [len(echo(value=text)) for n in range(50)]"], "sum(all)")
    state = loop_of(plan, critic=None).run("Go.", {"text": "x" * 100_000}).state
    assert page(state).count("x" * 100_000) == 2  # the context, and the text by itself


def test_nothing_in_a_run_can_close_the_pages_script():
    assert page(traces.hostile().state).count("</script") == 2


@pytest.mark.parametrize("run", [traces.revised, traces.delegated, lambda: traces.paused()[1]])
def test_a_run_that_was_cut_short_anywhere_still_makes_a_page(run):
    events = run().state.events
    for count in range(1, len(events)):
        assert '"status":"unfinished"' in page(AgentLoopState.from_events(events[:count]))


def test_the_sample_of_the_first_format_makes_a_page():
    assert "Refunded 377.10" in page(AgentLoopState.load(Path(__file__).parent.parent / "samples/version-1.jsonl"))


def test_a_notebook_shows_the_record_and_so_no_secret():
    loop = loop_of(Plan([], '"ann@example.com"'), APPROVE, redact=lambda text: text.replace("ann@", "…@"))
    html = loop.run("Who?", {"key": SecretStr("hunter2hunter2")})._repr_html_()
    assert ("…@example.com" in html, "ann@" in html, "hunter2" in html) == (True, False, False)


def test_a_notebook_leaves_a_large_trace_out(monkeypatch):
    monkeypatch.setattr(notebook, "MOST_PAGE_CHARS", 1000)
    html = traces.revised()._repr_html_()
    assert ("377.0" in html, "too large" in html, "<iframe" in html) == (True, True, False)
