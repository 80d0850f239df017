"""Results as CSV for spreadsheets, and as JUnit XML for CI. Both are written a row at a time."""

import codecs
import csv
import re
from collections.abc import Iterable
from typing import Any, BinaryIO
from xml.etree.ElementTree import Element, SubElement, tostring

from toten.evals.results import Outcome, RowResult
from toten.evals.summary import Summary
from toten.trace.values import as_text

MOST_EXTRA_COLUMNS = 200

_COLUMNS = ("id", "repeat", "status", "passed", "outcome", "goal", "expected", "final_answer", "score", "cause")
_COLUMNS_AFTER = ("reason", "iterations", "seconds", "run_id")
_USAGE = ("requests", "input_tokens", "output_tokens", "cost")
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NEGATIVE_NUMBER = re.compile(r"-([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write_csv(file: BinaryIO, results: Iterable[RowResult]) -> None:
    """With a byte-order mark, without which Excel does not read UTF-8. `results` is gone through twice."""
    own = [*_COLUMNS, *_COLUMNS_AFTER]
    extras = list({name: None for result in results for name in result.fields})[:MOST_EXTRA_COLUMNS]
    header = [*own, *_USAGE, "tags"]
    # Quoted, so that a spreadsheet which splits at semicolons cannot find a formula inside a cell.
    writer = csv.writer(codecs.getwriter("utf-8-sig")(file), quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_cell, [*header, *(f"fields.{name}" if name in header else name for name in extras)]))
    for result in results:
        values = vars(result) | ({"expected": "null"} if result.should_fail else {})
        row = [*map(values.get, own), *map(vars(result.usage).get, _USAGE), ", ".join(result.tags)]
        writer.writerow(map(_cell, [*row, *map(result.fields.get, extras)]))


def _cell(value: Any) -> Any:
    if value is None or type(value) in (int, float):
        return value
    text = as_text(value)
    return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def write_junit(file: BinaryIO, results: Iterable[RowResult], summary: Summary) -> None:
    """A test case for each row. One that is unscored is skipped."""
    total = summary.latency.mean * (summary.rows - summary.errors) if summary.latency else 0
    counts = (
        f'tests="{summary.rows}" failures="{summary.failed}" errors="{summary.errors + summary.judge_errors}" '
        f'skipped="{summary.unscored}" time="{total:.3f}"'
    )
    file.write(f'<?xml version="1.0" encoding="utf-8"?>\n<testsuites>\n<testsuite name="toten" {counts}>\n'.encode())
    for result in results:
        name = f"{result.id} #{result.repeat}" if summary.rows > summary.goals else result.id
        case = Element("testcase", classname="toten", name=name, time=f"{result.seconds:.3f}")
        if result.outcome is Outcome.UNSCORED:
            SubElement(case, "skipped", message="no expected answer")
        elif result.outcome is not Outcome.PASSED:
            problem = SubElement(case, "error" if result.is_error else "failure", message=result.cause or "")
            problem.text = (
                f"Goal: {result.goal}\nExpected: {as_text(result.expected)}\nAnswer: {result.final_answer}\n"
                f"Run: {result.run_id}\n{result.reason}"
            )
        file.write(_NOT_XML.sub("\ufffd", tostring(case, encoding="unicode")).encode() + b"\n")
    file.write(b"</testsuite>\n</testsuites>\n")
