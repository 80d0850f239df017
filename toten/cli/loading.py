"""Loads the user's own Python files, and the tools in them."""

import importlib.util
import inspect
import sys
import traceback
from collections.abc import Iterable
from contextlib import redirect_stdout, suppress
from functools import cache
from pathlib import Path
from types import ModuleType

from toten.errors import UsageError, describe
from toten.tools.builtin import builtin_tools
from toten.tools.function import ToolLike
from toten.tools.tool import Tool


def load_module(path: Path) -> ModuleType:
    """Import a file as `python FILE` would find its neighbours, but not as `__main__`. It runs only once."""
    if not path.expanduser().is_file():
        raise UsageError(f"There is no Python file {path}")
    return _import(path.expanduser().resolve())


@cache
def _import(path: Path) -> ModuleType:
    name = path.stem if path.stem.isidentifier() and not importlib.util.find_spec(path.stem) else f"_toten_{path.stem}"
    spec = importlib.util.spec_from_file_location(name.replace(".", "_"), path)
    if spec is None or spec.loader is None:
        raise UsageError(f"{path} is not a Python file; its name must end in .py")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, folder := str(path.parent))
    try:
        with redirect_stdout(sys.stderr):
            spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == spec.origin]
        raise UsageError(f"Cannot import {path}{f', line {lines[-1]}' if lines else ''}: {describe(error)}") from error
    finally:
        # From now on it comes last, or a file that a tool writes there could stand in for a library imported later.
        with suppress(ValueError):
            sys.path.remove(folder)
        sys.path.append(folder)
    return module


def _tools_in(path: Path) -> list[ToolLike]:
    """A file's `TOOLS` list, or else its public functions and `Tool`s."""
    module = load_module(path)
    if hasattr(module, "TOOLS"):
        if not isinstance(module.TOOLS, list | tuple):
            raise UsageError(f"TOOLS in {path} must be a list of functions")
        return list(module.TOOLS)
    tools = [
        value
        for name, value in vars(module).items()
        if not name.startswith("_")
        and (isinstance(value, Tool) or (_is_function(value) and value.__module__ == module.__name__))
    ]
    if not tools:
        raise UsageError(f"{path} has no TOOLS list and no public functions")
    return tools


def _is_function(value: object) -> bool:
    return callable(value) and not inspect.isclass(value) and inspect.isfunction(inspect.unwrap(value))


def tool_names(specs: Iterable[str]) -> list[str]:
    """What `--tools` names: Python files, MCP files and built-in names. Commas may part several."""
    names = (name.strip() for spec in specs for name in ([spec] if Path(spec).is_file() else spec.split(",")))
    return [name for name in dict.fromkeys(names) if name]


def load_tools(specs: Iterable[str]) -> list[ToolLike]:
    return [each for name in tool_names(specs) for each in _named(name)]


def _named(name: str) -> list[ToolLike]:
    if name.lower().endswith(".json"):
        from toten.tools.mcp.config import mcp_tools

        return list(mcp_tools(name))
    return builtin_tools(name) if name.isidentifier() else _tools_in(Path(name))
