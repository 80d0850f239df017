import csv
import json
import shutil
from xml.etree import ElementTree

import pytest

from tests.support.batches import answering, asked, doubler, doubling, number_in, reply
from toten.evals import evaluate
from toten.evals.reports import page

MARKUP = "<img src=x onerror=\"document.title='run'\"></script>\x1b[2J\x01 & ]]>"


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """A batch with a row of each kind."""
    folder = tmp_path_factory.mktemp("batch")
    goals = doubling(4)
    goals[1] |= {"expected": MARKUP, "goal": f"{MARKUP} Double 1", "tags": [MARKUP]}
    goals[2] |= {"expected": ""}
    evaluate(doubler(lambda r: RuntimeError(MARKUP) if number_in(asked(r)) == 3 else reply(r)), goals, out=folder)
    return folder


@pytest.mark.parametrize("text", ["=1+1", "+49 30 1234", "-1+2", "@SUM(A1)", "- a point", "\t=1", " =1"])
def test_text_that_looks_like_a_formula_stays_text_in_a_spreadsheet(tmp_path, text):
    evaluate(answering(text), [{"goal": "Say it", "note": text, "=name": 1}], out=tmp_path)
    with open(tmp_path / "results.csv", encoding="utf-8-sig", newline="") as file:
        [row] = csv.DictReader(file)
    assert row["final_answer"] == row["note"] == f"'{text}"
    assert "'=name" in row


def test_negative_numbers_stay_numbers_in_a_spreadsheet(tmp_path):
    evaluate(answering(-1.5), [{"goal": "Say it", "expected": -1.5, "low": "-15"}], out=tmp_path)
    with open(tmp_path / "results.csv", encoding="utf-8-sig", newline="") as file:
        [row] = csv.DictReader(file)
    assert (row["final_answer"], row["expected"], row["low"]) == ("-1.5", "-1.5", "-15")


def test_junit_has_a_case_for_each_row_whatever_its_text(out):
    suite = ElementTree.parse(out / "junit.xml").find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["4", "1", "1", "1"]
    kinds = {case.get("name"): [child.tag for child in case] for case in suite}
    assert kinds == {"g0": [], "g1": ["failure"], "g2": ["skipped"], "g3": ["error"]}


def test_the_summary_is_json(out):
    summary = json.loads((out / "summary.json").read_bytes())
    assert (summary["rows"], summary["pass_rate"]["value"], summary["usage"]["requests"]) == (4, 1 / 3, 6)


def test_the_printed_summary_holds_no_control_characters():
    goals = [{"id": MARKUP, "goal": "Say it", "expected": "x", "tags": [MARKUP]}]
    assert str(evaluate(answering(MARKUP), goals)).replace("\n", "").isprintable()


def test_a_large_batch_lists_the_rows_that_did_not_pass_first(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "MOST_ROWS", 2)
    evaluate(doubler(), [*doubling(4), {"id": "last", "goal": "Double 1", "expected": 0}], out=tmp_path)
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert ("These are 2 of 5" in html, ">last</a>" in html, ">g1</a>" in html) == (True, True, False)


@pytest.mark.slow
def test_the_report_filters_its_rows_and_each_opens_its_trace(out, absent):
    from playwright.sync_api import expect, sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium") or absent("no chromium"))
        tab = browser.new_page()
        tab.goto((out / "report.html").as_uri())
        expect(tab.locator("#pass-rate")).to_have_text("33.3%")
        expect(tab.locator("#rows")).to_contain_text("<img src=x")
        assert tab.locator("img").count() == 0
        tab.select_option("#outcome", "failed")
        expect(tab.locator("#rows tbody tr:visible")).to_have_count(1)
        tab.select_option("#outcome", "")
        tab.fill("#search", "double 2")
        tab.locator("#rows tbody tr:visible td").nth(2).click()
        expect(tab.get_by_text("double(number=2)").locator("visible=true").first).to_be_visible()
        expect(tab.get_by_text("double(number=0)").locator("visible=true")).to_have_count(0)
        assert tab.locator("img").count() == 0
        tab.get_by_text("← Report").click()
        expect(tab.locator("#pass-rate")).to_be_visible()
