import pytest

from tests.support.workspaces import Failed, call, run_plan
from toten.tools.builtin import javascript, python


@pytest.mark.parametrize(
    ("tool", "code"),
    [
        ("python", "print('é', len(rows))\n{'total': sum(row['n'] for row in rows)}"),
        ("javascript", "console.log('é', rows.length); ({total: rows.reduce((sum, row) => sum + row.n, 0)})"),
    ],
)
def test_code_gets_variables_and_gives_its_last_value_and_what_it_printed(tool, code):
    result = call(None, tool, code=code, variables={"rows": [{"n": 1}, {"n": 2}]})
    assert result == {"value": {"total": 3}, "printed": "é 2\n"}


@pytest.mark.parametrize(
    ("code", "value"),
    [
        ("let a = 1", None),
        ("(async () => await 2)()", 2),
        ("[2n ** 70n, 0 / 0, new Set([1])]", [str(2**70), "NaN", [1]]),
    ],
)
def test_javascript_values_become_plain_data(code, value):
    assert call(None, "javascript", code=code)["value"] == value


@pytest.mark.parametrize(
    ("tool", "code", "message"),
    [
        ("python", "print('so far')\n1 / 0", "(?s)ZeroDivisionError.*so far"),
        ("javascript", "console.log('so far'); null.a", "(?s)TypeError.*so far"),
        ("javascript", "let (", "SyntaxError"),
        ("javascript", "(function f() { f() })()", "stack"),
        ("javascript", "new Promise(() => {})", "never settled"),
    ],
)
def test_an_error_reaches_the_planner(tool, code, message):
    with pytest.raises(Failed, match=message):
        call(None, tool, code=code)


def test_there_are_no_files_and_no_network(workspace):
    (file := workspace / "private").write_text("private")
    for code in (f"open({str(file)!r}).read()", "import socket"):
        with pytest.raises(Failed, match=r"PermissionError|ModuleNotFoundError"):
            call(None, "python", code=code)
    reach = "[typeof require, typeof fetch, typeof std, typeof os, typeof process]"
    assert call(None, "javascript", code=reach)["value"] == ["undefined"] * 5
    with pytest.raises(Failed, match="module"):
        call(None, "javascript", code=f"import({str(file)!r})")


@pytest.mark.parametrize(
    ("tool", "code", "timeout", "message"),
    [
        ("python", "while True: pass", 0.1, "time limit"),
        ("python", "kept = []\nfor n in range(200): kept.append(str(n) * 10**6)", 60, "memory limit"),
        ("python", "while True: print('y' * 10_000)", 20, "too much output"),
        ("javascript", "for (;;) try { for (;;); } catch {}", 0.1, "time limit"),
        ("javascript", "/^(a|aa)+$/.test('a'.repeat(99) + '!')", 0.1, "time limit"),
        ("javascript", "const kept = []; for (let n = 0; n < 200; n++) kept.push(new Uint8Array(1e6))", 60, "memory"),
        ("javascript", "for (;;) console.log('y'.repeat(1000))", 60, "too much output"),
    ],
)
def test_a_run_goes_on_after_code_reaches_a_limit(tool, code, timeout, message, monkeypatch):
    for module in (python, javascript):
        monkeypatch.setattr(module, "MEMORY_BYTES", 32 * 2**20)
    steps = [f"stopped = attempt({tool}({code!r}, timeout={timeout}))", f'after = [stopped, {tool}("6 * 7").value]']
    result = run_plan(None, *steps)
    assert result.output == [None, 42]
    [error] = [event.error for event in result.state.events if type(event).__name__ == "CallFinished" and event.error]
    assert message in error and len(error) < 32_000
