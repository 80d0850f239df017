import threading

import pytest
from playwright.sync_api import expect

from tests.support import traces
from tests.support.traces import APPROVE, loop_of
from toten import Allow, CodeActor, File, Plan
from toten.testing import tool_call

pytestmark = pytest.mark.slow

PIXEL = bytes.fromhex(
    "89504e470d0a1a0a0000000d49484452000000010000000108060000001f15c4890000000d49444154789c63f8cfc0f01f00050001ff"
    "89993d1d0000000049454e44ae426082"
)


def row(tab, address):
    return tab.locator(f'.row[data-id="{address}"]')


def lit(tab):
    return tab.locator(".row.lit").evaluate_all("rows => rows.map(row => row.dataset.id)")


def test_the_page_has_the_outcome_then_graphs_verdicts_and_changes(opened):
    tab = opened(traces.revised())
    expect(tab.locator("#outcome")).to_contain_text("377.0")
    first, second = tab.locator("article").all()
    edges = first.locator("path").evaluate_all("paths => paths.map(p => `${p.dataset.from} ${p.dataset.to}`)")
    assert edges == ["1/1 1/2", "1/3 1/answer"]
    expect(first).to_contain_text('unknown tool "get_orders"')
    expect(first.locator(".verdict")).to_contain_text("The toaster is missing.")
    expect(second.locator("ins").last).to_have_text("+ answer: sum(prices)")
    expect(second.locator(".box.given")).to_contain_text("from iteration 1")


def test_selecting_the_answer_lights_the_calls_that_it_came_from_and_no_others(opened):
    tab = opened(traces.revised())
    tab.locator("#outcome .text").click()
    assert lit(tab) == ["1/1", "1/2", "2/1", "2/1/0/c1", "2/1/1/c1"]


def test_a_call_shows_its_values_as_they_were_and_a_request_its_whole_prompt(opened):
    tab = opened(result := traces.revised())
    row(tab, "1/1").click()
    expect(tab.locator("aside")).to_contain_text("id: 9007199254740993")
    row(tab, "1/plan/1").click()
    for closed in tab.locator(".message:not([open]) summary b").element_handles():
        closed.click()
    request = next(e for e in result.state.events if e.type == "model_started" and e.address == "1/plan/1")
    sent = [message.content for message in result.state.prompt(request)]
    assert request.shared
    expect(tab.locator(".message .text")).to_have_count(len(sent) + 1)
    assert tab.locator(".message .text").all_text_contents()[1:] == sent


def test_markup_and_escapes_stay_text_and_nothing_is_fetched(opened, tab):
    requests = []
    tab.on("request", lambda request: requests.append(request.url))
    opened(result := traces.hostile(), traces.revised())
    assert result.done
    for address in tab.locator("main [data-id]").evaluate_all("all => all.map(each => each.dataset.key)"):
        tab.locator(f'main [data-key="{address}"]').click()
        assert tab.locator("img").count() == 0
        assert not {"\x1b", "\x07", "\x9b", "\u202e"} & set(tab.locator("aside").text_content())
    for place in ("h1", "#outcome", "nav", ".verdict >> nth=1"):
        expect(tab.locator(place)).to_contain_text("</script><img src=x onerror=")
        expect(tab.locator(place)).to_contain_text(r"\x1b[2J")
    assert tab.title() != "hacked"
    assert len(requests) == 1


def test_a_subagents_run_and_its_open_step_nest_under_the_call(opened):
    tab = opened(traces.delegated())
    expect(row(tab, "1/1:1/1/1/0")).to_have_attribute("aria-level", "4")
    tab.keyboard.press("a")
    assert {"1/1", "1/1:1/1", "1/1:1/1/1/0"} <= set(lit(tab))
    row(tab, "1/1:1").click()
    expect(tab.locator("aside .box")).to_have_count(2)


def test_a_call_in_an_open_step_came_only_from_the_calls_before_it(opened):
    calls = [tool_call("echo", value=number) for number in range(3)]
    tab = opened(loop_of(*calls, "Done.", APPROVE, planner=None).run("Echo."))
    row(tab, "1/1/2/0").click()
    assert {"1/1/1/0", "1/1/3/0"} & set(lit(tab)) == {"1/1/1/0"}


def test_a_paused_run_says_what_waits_and_why(opened):
    tab = opened(traces.paused()[1])
    tab.locator("#outcome .link").click()
    expect(tab.locator("aside")).to_contain_text("the courier through track")
    expect(tab.locator("#outcome")).to_contain_text("toten resume")


def test_code_and_pictures_in_prompts_show(opened):
    loop = loop_of("```python\nfinal_answer(echo(value=2))\n```", APPROVE, planner=None, actor=CodeActor())
    tab = opened(loop.run("Look.", [File(PIXEL)]))
    row(tab, "1/1/actor/1").click()
    expect(tab.locator("aside")).to_contain_text("final_answer(echo(value=2))")
    expect(tab.locator("aside img")).to_have_js_property("naturalWidth", 1)


def test_the_keyboard_moves_folds_and_finds(opened):
    tab = opened(traces.revised())
    for key in ("j", "End", "ArrowUp", "ArrowUp", "ArrowUp", "ArrowLeft"):
        tab.keyboard.press(key)
    expect(row(tab, "2/1")).to_be_focused()
    tab.keyboard.press("ArrowLeft")
    expect(row(tab, "2/1/0/c1")).to_have_count(0)
    tab.keyboard.press("/")
    tab.keyboard.type("OSLO\n")
    expect(tab.locator(".row")).to_have_count(2)  # the planner's reply, and the step
    tab.keyboard.press("ArrowDown")
    expect(tab.locator("aside")).to_contain_text("rain")


def test_the_address_keeps_the_run_and_the_selection(opened):
    first, second = traces.delegated(), traces.revised()
    tab = opened(first, second, address=f"#{second.state.run_id}")
    row(tab, "2/2").click()
    tab.reload()
    expect(row(tab, "2/2")).to_have_attribute("aria-selected", "true")


def test_a_large_run_draws_few_rows_and_its_failures_are_among_them(opened):
    tab = opened(traces.many(3000))
    row(tab, "1/1").locator(".twist").click()
    expect(row(tab, "1/1/2777/c1")).to_contain_text("unlucky")
    assert tab.locator(".row").count() < 150
    tab.locator(".row.rest").click()
    expect(row(tab, "1/1/399/c1")).to_be_attached()


def test_it_fits_a_phone_and_follows_the_dark_setting(opened, tab):
    tab.set_viewport_size({"width": 360, "height": 700})
    opened(traces.hostile(), traces.revised())
    background = "getComputedStyle(document.body).backgroundColor"
    light = tab.evaluate(background)
    tab.emulate_media(color_scheme="dark")
    assert tab.evaluate(background) != light
    row(tab, "1/2").click()
    expect(tab.locator("aside")).to_be_in_viewport()
    assert tab.locator("html, main, aside").evaluate_all("all => all.every(e => e.scrollWidth <= 360)")
    tab.get_by_text("☰ Runs").click()
    tab.get_by_text("last order cost?").click()
    expect(tab.locator("#outcome")).to_contain_text("377.0")


def test_a_live_run_appears_and_updates_with_its_selection_kept(viewer, tab):
    tab.goto(viewer.url(once=True))
    expect(tab.locator("main")).to_contain_text("No runs yet")
    release = threading.Event()
    (thread := threading.Thread(target=traces.held(viewer.store, release).run, args=["Wait."])).start()
    try:
        expect(row(tab, "1/2").get_by_label("running")).to_be_visible()
        row(tab, "1/2").click()
    finally:
        release.set()
        thread.join()
    expect(tab.locator("#outcome")).to_contain_text("approved")
    expect(tab.locator("aside")).to_contain_text("released")
    expect(tab.locator("nav").get_by_label("approved")).to_be_visible()


def test_a_paused_run_updates_when_it_is_resumed(viewer, tab):
    loop, waiting = traces.paused(viewer.store)
    tab.goto(viewer.url())
    expect(tab.locator("#outcome")).to_contain_text("paused")
    loop.resume(waiting.state, decisions={waiting.pending[0].id: Allow()})
    expect(row(tab, "1/2/c1")).to_contain_text("allowed by a person")


def test_forks_and_sessions_link_up_and_runs_compare(viewer, tab):
    parent = traces.revised(viewer.store)
    fork = loop_of(Plan([], "prices"), APPROVE, store=viewer.store).fork(parent.state, 2)
    session = loop_of(Plan([], "1"), APPROVE, Plan([], "2"), APPROVE, store=viewer.store).session()
    session.prompt("One?")
    session.prompt("Two?")
    tab.goto(viewer.url())
    tab.get_by_text("‹ earlier").click()
    expect(tab.locator("h1")).to_have_text("One?")
    tab.get_by_label("Search runs").fill(parent.state.correlation_id)
    tab.locator(f'nav a[data-key="{parent.state.run_id}"]').click()
    tab.get_by_role("link", name=fork.state.run_id[:10]).click()
    expect(tab.locator("article").first).to_contain_text("kept from the parent")
    tab.get_by_text("what differs").click()
    expect(tab.locator("main")).to_contain_text('+ final answer: "129.0"')


def test_a_result_draws_itself_in_a_notebook(tab):
    tab.set_content(traces.hostile()._repr_html_() + traces.revised()._repr_html_())
    expect(tab.locator("body")).to_contain_text(r"\x1b[2J")
    assert tab.locator("img").count() == 0
    tab.get_by_text("The whole trace").last.click()
    frame = tab.frame_locator("iframe >> nth=1")
    frame.locator("#outcome .text").click()
    expect(frame.locator(".row.lit")).to_have_count(5)
