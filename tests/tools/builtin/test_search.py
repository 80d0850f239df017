import asyncio
import os
import shutil

import pytest

from tests.support.workspaces import Failed, call
from toten.tools.builtin import scan
from toten.tools.runtimes import HostRuntime, MemoryRuntime

FILES = {
    ".gitignore": "*.log\n/build/\nignored.py\n",
    ".git/config": "needle",
    ".hidden/a.py": "needle\n",
    "a.py": "hay\r\nneedle\r\n",
    "a.log": "needle",
    "binary.py": "\0needle",
    "build/a.py": "needle",
    "src/.gitignore": "!kept.log\n",
    "src/b é.js": "Needle",
    "src/build/c.py": "hay\n",
    "src/ignored.py": "needle",
    "src/kept.log": "--needle",
    "src/build/lost.log": "needle",
}


@pytest.fixture
def tree(runtime, workspace):
    async def fill():
        for path, text in FILES.items():
            await runtime.write(path, text.encode())
        await runtime.run("ln -s ../outside out; ln -s ../outside/secret.py link.py")

    (workspace.parent / "outside").mkdir()
    (workspace.parent / "outside/secret.py").write_text("needle")
    asyncio.run(fill())
    return runtime


def test_glob_honours_gitignore_and_follows_no_link(tree):
    def found(pattern, **more):
        return call(tree, "glob", pattern=pattern, **more)["paths"]

    assert found("*.py") == found("**/*.py") == [".hidden/a.py", "a.py", "binary.py", "src/build/c.py"]
    assert found("./*.py") == ["a.py", "binary.py"]
    assert found("src/*.{js,log}") == ["src/b é.js", "src/kept.log"]
    assert found("*", path="src") == ["src/.gitignore", "src/b é.js", "src/build/c.py", "src/kept.log"]
    assert found("build/[a-c].p?", path="src") == found("src/build/") == ["src/build/c.py"]
    assert found("b ?.js") == found("s[!]]c/**/b [é].js") == ["src/b é.js"]
    assert found("*/*/*.py") == found("**/build/**") == found("{src/**,none}/c.py") == ["src/build/c.py"]
    assert found("build/*") == found("ignored.py") == found("$(touch x)\nEND\n") == []
    assert call(tree, "glob", pattern="*.py", limit=1) == {"paths": [".hidden/a.py"], "truncated": True}


def test_grep_honours_gitignore_and_follows_no_link(tree):
    def found(pattern, **more):
        return [tuple(match.values()) for match in call(tree, "grep", pattern=pattern, **more)["matches"]]

    assert found("needle$") == [(".hidden/a.py", 1, "needle"), ("a.py", 2, "needle"), ("src/kept.log", 1, "--needle")]
    assert found("needle", glob="src/*.js", ignore_case=True) == [("src/b é.js", 1, "Needle")]
    assert found("--n", path="src") == [("src/kept.log", 1, "--needle")]
    assert found("needle", path="a.log") == [("a.log", 1, "needle")]
    assert found("nothing") == []
    assert call(tree, "grep", pattern="needle", limit=2)["truncated"]
    for wrong, message in [({"path": "out"}, "outside"), ({"path": "gone"}, "No such"), ({"glob": "../*"}, "within")]:
        with pytest.raises(Failed, match=message):
            found("needle", **wrong)
    with pytest.raises(Failed, match="regex parse error"):
        found("(")


def test_a_pattern_that_backtracks_cannot_hang_a_run(runtime, monkeypatch):
    monkeypatch.setattr(scan, "MATCH_SECONDS", 0.1)
    asyncio.run(runtime.write("a" * 200, b"a" * 5_000 + b"!"))
    assert call(runtime, "glob", pattern="*a" * 30 + "*b")["paths"] == []
    try:
        assert call(runtime, "grep", pattern="^(a|aa)+$")["matches"] == []
    except Failed as error:
        assert "backtracks" in str(error)


def test_lines_keep_their_numbers_through_a_large_file(runtime):
    asyncio.run(runtime.write("a", b"needle\n" + b"hay stack\r\n" * 200_000 + b"needle\r\n\nneedle"))
    assert [match["line"] for match in call(runtime, "grep", pattern="^needle$")["matches"]] == [1, 200_002, 200_004]


def test_a_long_line_is_cut(runtime):
    asyncio.run(runtime.write("a", b"x" * 2_000_000 + b"\nx\n"))
    assert [match["text"] for match in call(runtime, "grep", pattern="^x")["matches"]] == ["x" * 500 + "…", "x"]


def test_a_machine_without_ripgrep_gives_the_same_results(workspace, tmp_path, monkeypatch, absent):
    if not shutil.which("rg"):
        absent("ripgrep is not installed")
    for path, text in FILES.items():
        (workspace / path).parent.mkdir(parents=True, exist_ok=True)
        (workspace / path).write_text(text)
    with_ripgrep = HostRuntime(workspace)
    (tmp_path / "sh").symlink_to(shutil.which("sh"))
    monkeypatch.setenv("PATH", os.fspath(tmp_path))
    without = HostRuntime(workspace)
    assert [asyncio.run(each.ripgrep(["--files"], bool)) for each in (with_ripgrep, without)] == [True, False]
    for tool, pattern in [("glob", "*"), ("grep", "e")]:
        assert call(without, tool, pattern=pattern) == call(with_ripgrep, tool, pattern=pattern)


def test_a_pattern_with_too_many_alternatives_is_refused():
    with pytest.raises(Failed, match="alternatives"):
        call(MemoryRuntime(), "glob", pattern="{a,b}" * 40)
