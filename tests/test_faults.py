"""Every fault in the list of those to design out has a test that is named after it."""

import re
from pathlib import Path


def test_every_fault_has_a_test(shared):
    faults = set(re.findall(r"^\| ([a-z]\d\d) \|", (shared / "faults.md").read_text("utf-8").lower(), re.MULTILINE))
    sources = "".join(path.read_text("utf-8") for path in Path(__file__).parent.rglob("test_*.py"))
    tested = {fault for ids in re.findall(r"def test_((?:[a-z]\d\d_)+)", sources) for fault in ids.split("_") if fault}
    assert faults and faults == tested
