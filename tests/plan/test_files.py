from toten import AgenticLoop, File, Plan
from toten.testing import ScriptedModel


def test_a_file_from_the_context_reaches_a_tool_that_takes_one():
    scan, seen = File(b"%PDF-1.4"), []

    def keep(document: File) -> str:
        seen.append(document)
        return document.name

    loop = AgenticLoop(ScriptedModel([Plan(["kept = keep(scan)"], "kept == scan.name")]), [keep], critic=None)
    assert (loop.run("Keep the scan", {"scan": scan}).output, seen) == (True, [scan])
