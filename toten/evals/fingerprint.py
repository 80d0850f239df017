"""Digests of everything in a loop that can change its results, so that a result is reused only if none has."""

import ast
import dis
import functools
import hashlib
import inspect
import json
import re
import sys
import sysconfig
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType, SimpleNamespace
from typing import Any
from uuid import UUID

from toten.declared import Declared
from toten.loop import AgenticLoop
from toten.models.model import Model
from toten.phases.setup import Setup, shipped_prompts
from toten.tools.tool import Tool

Fingerprint = dict[str, str]
"""A digest for each part of a loop, such as its `planner` or its `tools`."""

_Variable = tuple[int, str]
"""The id of a module's namespace or of a closure's cell, and a name."""

_NO_EFFECT_ON_RESULTS = ("store", "listeners", "correlation_id")
_CACHES = {name for name, each in vars(Tool).items() if isinstance(each, functools.cached_property)}
"""What a tool holds only once it has been used."""
_SCALARS = str | int | float | bytes | PurePath | Enum | None
_VALUES = Decimal | date | time | timedelta | UUID
_LIBRARIES = (
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    str(Path(__file__).parent.parent),
)


def digest(*parts: Any) -> str:
    """24 hex digits for some JSON values, whatever the order of their keys."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:24]


def fingerprint(setup: Setup, **more: Any) -> Fingerprint:
    """The same for the same loop in any process, and on any machine. No key is part of it."""
    return _digests(_parts(setup) | more, with_values=False)


def digest_of(value: Any, with_values: bool = False) -> str:
    """A digest of settings and of code, with the user's own code that it refers to.

    `with_values` adds what lists, dicts and the user's objects hold at this moment, which running tools may change.
    """
    return _digests({"": value}, with_values)[""]


def differences(one: Fingerprint, other: Fingerprint) -> list[str]:
    """The names of the parts that differ."""
    return [name for name in one | other if one.get(name) != other.get(name)]


def in_words(parts: Iterable[str]) -> str:
    """Such names, for a message."""
    return ", ".join(parts).replace("_", " ")


def _digests(parts: Mapping[str, Any], with_values: bool) -> Fingerprint:
    # Any function may turn out to assign a variable that an earlier one read, so then it takes a second pass.
    changing: set[_Variable] = set()
    for _ in range(2):
        found = {name: _Description(with_values, changing).digest(part) for name, part in parts.items()}
        if not changing:
            break
    return found


def _parts(setup: Setup) -> dict[str, Any]:
    parts = {each.name: getattr(setup, each.name) for each in fields(setup) if each.name not in _NO_EFFECT_ON_RESULTS}
    parts["tools"] = parts.pop("toolset").by_name
    return parts | {"prompts": shipped_prompts() | dict(setup.prompts)}


class _Description:
    """Settings count by value. Variables and objects, whose values change as tools run, count by their source."""

    def __init__(self, with_values: bool, changing: set[_Variable]) -> None:
        self._with_values, self._changing = with_values, changing
        self._numbers: dict[int, int] = {}
        self._objects: list[object] = []
        self._assignments: dict[int, dict[str, list[str]]] = {}

    def digest(self, value: Any) -> str:
        so_far = digest(self._held(value) if self._with_values else self.of(value))
        for each in self._objects:  # which grows meanwhile, so that a long chain of them needs no recursion
            so_far = digest(so_far, self._object(each))
        return so_far

    def of(self, value: Any) -> Any:
        """A setting."""
        match value:
            case _ if isinstance(value, _SCALARS):
                return repr(value)
            case dict() | MappingProxyType():
                return {str(key): self.of(part) for key, part in value.items()}
            case list() | tuple():
                return [self.of(part) for part in value]
            case set() | frozenset():
                return sorted(repr(part) if isinstance(part, _SCALARS) else type(part).__name__ for part in value)
        return self._number(value)

    def _held(self, value: Any) -> Any:
        """A value that code refers to. Of a list or a dict, which a tool may be filling, only the functions count."""
        if isinstance(value, tuple):
            return list(map(self._held, value))
        if not isinstance(value, Mapping | list | set | deque):
            return repr(value) if self._with_values and isinstance(value, _VALUES) else self.of(value)
        if self._with_values:
            return self._number(value)
        items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        return self.of([*filter(inspect.isfunction, items)])

    def _number(self, value: object) -> int:
        """An object's place among those that are described, each once."""
        if id(value) not in self._numbers:
            self._numbers[id(value)] = len(self._objects)
            self._objects.append(value)
        return self._numbers[id(value)]

    def _object(self, value: Any) -> Any:
        match value:
            case dict():
                return self._held(tuple(value.items()))
            case list() | deque():
                return self._held(tuple(value))
            case set():
                return self.of(value.copy())
            case re.Pattern():
                return [repr(value.pattern), value.flags]
            case AgenticLoop():
                return self.of(value.setup())
            case Setup():
                return self.of(_parts(value))
            case Model():
                return self.of([type(value), value.name, value.profile, value.settings])
            case Tool():
                plain = {k: part for k, part in vars(value).items() if isinstance(part, _SCALARS) and k not in _CACHES}
                return self.of([plain, value.parameters, value.returns, value.function, value.needs_approval])
            case Declared():
                return self.of(value.input_schema)
            case functools.partial():
                return self._held((value.func, value.args, *value.keywords.items()))
            case MethodType():
                return self.of([value.__func__, value.__self__])
            case FunctionType():
                return self._function(value)
            case ModuleType():
                return _source(value) if _is_users(value) else value.__name__
            case type():
                return self._class(value)
        return [self.of([type(value), _settings(value)]), self._held(_attributes(value) if self._with_values else ())]

    def _class(self, kind: type) -> Any:
        if not _is_users(sys.modules.get(kind.__module__)):
            return kind.__qualname__
        methods = [getattr(each, "__func__", getattr(each, "fget", each)) for each in vars(kind).values()]
        return [_source(kind), self.of([*kind.__bases__, *filter(inspect.isfunction, methods)])]

    def _function(self, function: FunctionType) -> Any:
        code, space = function.__code__, function.__globals__
        steps = [step for each in _codes(code) for step in dis.get_instructions(each)]
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        for step in steps:
            if step.opname == "STORE_GLOBAL" or (step.opname == "STORE_DEREF" and step.argval in cells):
                self._changing.add((id(space if step.opname == "STORE_GLOBAL" else cells[step.argval]), step.argval))
        held = list(function.__defaults__ or ()) + list((function.__kwdefaults__ or {}).values())
        for name, cell in cells.items():
            with suppress(ValueError):  # the cell is empty
                held += [] if (id(cell), name) in self._changing else [cell.cell_contents]
        described = [self._held(each) for each in [*held, getattr(function, "__wrapped__", None)]]
        if code.co_filename.startswith(_LIBRARIES):
            return [code.co_qualname, described]
        for name in dict.fromkeys(step.argval for step in steps if step.opname == "LOAD_GLOBAL"):
            if name in space:
                is_changing = (id(space), name) in self._changing
                described += [self._assigned(space, name), None if is_changing else self._held(space[name])]
        # The source of a lambda is the whole line that it stands on.
        source = None if code.co_name == "<lambda>" else _source(code)
        return [source or [[s.opname, "" if inspect.iscode(s.argval) else self.of(s.argval)] for s in steps], described]

    def _assigned(self, space: dict[str, Any], name: str) -> list[str]:
        """The statements at the top of a module that give a name its value."""
        if id(space) not in self._assignments:
            found = self._assignments[id(space)] = defaultdict(list)
            with suppress(KeyError, OSError, SyntaxError):
                for statement in ast.parse(Path(space["__file__"]).read_bytes()).body:
                    if isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign):
                        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
                        for target in (node for each in targets for node in ast.walk(each)):
                            found[getattr(target, "id", "")].append(ast.unparse(statement))
        return self._assignments[id(space)][name]


def _settings(value: Any) -> dict[str, Any]:
    """What an object was set up with, as far as that can be told from the state that it has built up since."""
    if is_dataclass(value) and type(value).__dataclass_params__.frozen:  # type: ignore[union-attr]
        return {each.name: getattr(value, each.name) for each in fields(value)}
    attributes = getattr(value, "__dict__", {})
    if type(value).__module__.startswith("toten."):
        kinds = str | PurePath | Model | AgenticLoop | Setup
        return {name: part for name, part in attributes.items() if isinstance(part, kinds) and name[0] != "_"}
    return {name: part for name, part in attributes.items() if name == "__wrapped__"}


def _attributes(value: Any) -> tuple[tuple[str, Any], ...]:
    """What one of the user's own objects holds. A library's are clients and the like, and may hold keys."""
    if not (isinstance(value, SimpleNamespace) or _is_users(sys.modules.get(type(value).__module__))):
        return ()
    state: Any = object.__getstate__(value)  # its `__dict__`, and with slots a pair of that and them
    parts = state if isinstance(state, tuple) else [state]
    return tuple(pair for part in parts if part for pair in part.items())


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _codes(inner)


def _is_users(module: ModuleType | None) -> bool:
    file = getattr(module, "__file__", None)
    return not file.startswith(_LIBRARIES) if file else getattr(module, "__name__", None) == "__main__"


def _source(thing: Any) -> str | None:
    try:
        return inspect.getsource(thing)
    except (OSError, TypeError):
        return None
