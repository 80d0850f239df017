import pytest

from tests.support.workspaces import Failed, call, run_plan
from toten import Allow
from toten.tools.runtimes import HostRuntime


@pytest.fixture
def on(workspace):
    """`on(content)` is a runtime whose file `f` holds that."""

    def make(content):
        (workspace / "f").write_bytes(content.encode() if isinstance(content, str) else content)
        return HostRuntime(workspace)

    return make


def test_a_plan_refers_into_the_results_on_every_runtime(runtime):
    result = run_plan(
        runtime,
        'made = write("src/a.py", "one\\ntwo\\nthree\\n")',
        'changed = edit(made.path, "two", "2")',
        'hit = grep("^2$", glob="*.py").matches[0]',
        'text = read(glob("src/*").paths[0], start_line=hit.line, end_line=changed.line + 1).text',
    )
    assert result.output == "2\nthree\n"


@pytest.mark.parametrize("content", ["é line\r\n" * 30_000, "€" * 90_000 + "\nend", "a\n" + "b" * 100_000, ""], ids=len)
def test_the_pages_of_a_file_add_up_to_it(on, content):
    runtime, pages = on(content), [{"next_line": 1, "next_column": 1, "text": ""}]
    while line := pages[-1]["next_line"]:
        pages.append(call(runtime, "read", path="f", start_line=line, start_column=pages[-1]["next_column"]))
    assert "".join(page["text"] for page in pages) == content
    assert max(len(page["text"].encode()) for page in pages) <= 100_000


def test_a_range_deep_in_a_large_file(on):
    runtime = on("".join(f"line {number}\n" for number in range(1, 500_001)))
    page = call(runtime, "read", path="f", start_line=499_999, end_line=10**20)
    assert (page["text"], page["next_line"]) == ("line 499999\nline 500000\n", None)
    with pytest.raises(Failed, match="ends at line 500000"):
        call(runtime, "read", path="f", start_line=500_001)


def test_what_is_not_utf8_text_is_named_and_never_guessed(on):
    with pytest.raises(Failed, match="binary file"):
        call(on(b"\x89PNG\r\n\x1a\n\0\0"), "read", path="f")
    with pytest.raises(Failed, match="name its encoding"):
        call(on("café".encode("cp1252")), "read", path="f")
    for encoding, named in [("cp1252", "cp1252"), ("utf-16", "utf-16"), ("utf-8-sig", "utf-8")]:
        runtime = on("café".encode(encoding))
        call(runtime, "edit", path="f", old="caf", new="th", encoding=named)
        assert call(runtime, "read", path="f", encoding=named)["text"] == "thé"
        assert (runtime.workspace / "f").read_bytes() == "thé".encode(encoding)


EDITS = {
    "exact": ("a = 1\nb = 2", "b = 2", "b = \\1", "a = 1\nb = \\1"),
    "an exact match wins": ("a  b\na b\n", "a b", "c", "a  b\nc\n"),
    "CRLF": ("a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", "x\r\ny\r\nz\r\nc\r\n"),
    "CRLF, from a line end": ("a\r\nb", "\nb", "\nc\nd", "a\r\nc\r\nd"),
    "mixed line ends": ("a\nb\r\nc\n", "b", "x\ny", "a\nx\r\ny\r\nc\n"),
    "trailing spaces": ("\ufeffa  \r\nb\r\nc\r\n", "a\nb\n", "x\n", "\ufeffx\r\nc\r\n"),
    "deleted lines": ("a\n  b \nc\n", "b\n", "", "a\nc\n"),
    "shifted": ("  if a:\n    b\n", "if a:\n  b", "if a:\n  if c:\n    b", "  if a:\n    if c:\n      b\n"),
    "scaled": ("if a:\n    b\n", "if a:\n  b", "if a:\n  if c:\n    b", "if a:\n    if c:\n        b\n"),
    "tabs": ("if a:\n\tb\n", "    b", "    if c:\n        b", "if a:\n\tif c:\n\t\tb\n"),
    "spaces within a line": ("x = f(a,  b) + 1\n", "f(a, b)", "g(a)", "x = g(a) + 1\n"),
}


@pytest.mark.parametrize(("before", "old", "new", "after"), EDITS.values(), ids=EDITS)
def test_an_edit_follows_the_files_own_whitespace(on, workspace, before, old, new, after):
    call(on(before), "edit", path="f", old=old, new=new)
    assert (workspace / "f").read_bytes() == after.encode()


@pytest.mark.parametrize(
    ("before", "old", "message"),
    [
        ("a\nb\na\n", "a", "at lines 1, 3"),
        ("aaa", "aa", "more than once"),
        ("a\n", "", "old is empty"),
        ("max = 1\n", "    x = 1", "not in the file"),
        ("if a:\n  b\nc\n", "if a:\n  b\n  c", "indented in another way"),
        (
            "import os\n\ndef total(rows):\n    return sum(rows)\n",
            "def totl(rows):\n  return sum(row)",
            "3:\ndef total",
        ),
    ],
)
def test_an_edit_that_is_in_doubt_changes_nothing_and_says_why(on, workspace, before, old, message):
    with pytest.raises(Failed, match=message):
        call(on(before), "edit", path="f", old=old, new="new")
    assert (workspace / "f").read_text() == before


def test_a_path_outside_is_an_error_for_the_planner(on, workspace):
    with pytest.raises(Failed, match="outside the workspace"):
        call(on(""), "write", path="../.git/x", text="")


@pytest.mark.parametrize("step", ['write(".git/config", "new")', 'write("link", "new")', 'edit("link", "old", "new")'])
def test_a_change_under_git_waits_for_a_person(workspace, step):
    (workspace / ".git").mkdir()
    (config := workspace / ".git/config").write_text("old")
    (workspace / "link").symlink_to(config)
    result = run_plan(HostRuntime(workspace), f"done = {step}")
    assert (result.status, config.read_text()) == ("paused", "old")
    result = run_plan(HostRuntime(workspace), f"done = {step}", approve=lambda pending: Allow())
    assert (result.status, config.read_text()) == ("approved", "new")
