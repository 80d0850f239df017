"""Uses each of toten's extras, inside an environment that `check_install.py` made. It downloads no model.

use_extras.py present EXTRA...    each must work
use_extras.py absent EXTRA...     each must be refused, with the command that installs it
"""

import pkgutil
import pydoc
import sys
from importlib import import_module
from pathlib import Path

import toten
from toten import AgenticLoop, MemoryRuntime, Plan, UsageError
from toten.testing import ScriptedModel


def answer(expression: str, *tools: str, **settings: object) -> object:
    loop = AgenticLoop(ScriptedModel([Plan([], expression)]), tools, critic=None, max_iterations=1, **settings)
    result = loop.run("Use the extra")
    assert result.done, result.final_answer
    return result.output


def import_all(package: str) -> None:
    for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
        import_module(module.name)


def local() -> None:
    AgenticLoop("local")
    import_all("toten.models.local")
    import_module("xllamacpp")


def code() -> None:
    expression = '[python("6 * 7").value, javascript("6 * 7").value, shell("echo 42").stdout]'
    assert answer(expression, "python", "javascript", "shell", runtime=MemoryRuntime()) == [42, 42, "42\n"]


def web() -> None:
    AgenticLoop(ScriptedModel([]), ["web"])
    import_all("toten.tools.builtin.web")
    for name in ("html_to_markdown", "pypdf", "selectolax"):
        import_module(name)


def mcp() -> None:
    import_all("toten.tools.mcp")
    assert toten.mcp_server(AgenticLoop(ScriptedModel([]), name="shop", description="Sells."))


def speech() -> None:
    AgenticLoop(ScriptedModel([]), ["speech"])
    import_module("faster_whisper")


def otel() -> None:
    assert answer("42", on_event=toten.OpenTelemetry()) == 42


def postgres() -> None:
    import_module("toten.trace.stores.postgres")


def temporal() -> None:
    import_all("toten.evals.cluster")


def main(expected: str, *extras: str) -> None:
    assert Path(toten.__file__).is_relative_to(sys.prefix), f"{toten.__file__} is not the installed toten"
    if expected == "absent":
        assert "AgenticLoop" in pydoc.render_doc(toten), "help(toten) must work with no extra"
    for extra in extras:
        try:
            globals()[extra]()
        except UsageError as error:
            if expected == "present" or f"[{extra}]" not in str(error):
                raise
        else:
            assert expected == "present", f"The extra {extra} was not asked for"


if __name__ == "__main__":
    main(*sys.argv[1:])
