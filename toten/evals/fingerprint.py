"""Digests of everything in a loop that can change its results, so that a result is reused only if none has."""

import ast
import dis
import functools
import inspect
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from enum import Enum
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from toten.declared import Declared
from toten.evals.digests import digest
from toten.loop import AgenticLoop
from toten.models.model import Model
from toten.phases.setup import Setup, shipped_prompts
from toten.tools.tool import Tool

Fingerprint = dict[str, str]
"""A digest for each part of a loop, such as its `planner` or its `tools`."""

_NO_EFFECT_ON_RESULTS = ("store", "listeners", "correlation_id")
_SCALARS = str | int | float | bytes | PurePath | Enum | None
_LIBRARIES = (
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    str(Path(__file__).parent.parent),
)


def fingerprint(setup: Setup, **more: Any) -> Fingerprint:
    """The same for the same loop in any process, and on any machine. No key is part of it."""
    return {name: digest_of(part) for name, part in (_parts(setup) | more).items()}


def digest_of(value: Any, with_state: bool = False) -> str:
    """A digest of settings and of code, with the user's own code that it refers to.

    `with_state` adds the plain values in lists, dicts and objects, for when a needless change costs little.
    """
    return digest(_Description(with_state).of(value))


def differences(one: Fingerprint, other: Fingerprint) -> list[str]:
    """The names of the parts that differ."""
    return [name for name in one | other if one.get(name) != other.get(name)]


def in_words(parts: Iterable[str]) -> str:
    """Such names, for a message."""
    return ", ".join(parts).replace("_", " ")


def _parts(setup: Setup) -> dict[str, Any]:
    parts = {each.name: getattr(setup, each.name) for each in fields(setup) if each.name not in _NO_EFFECT_ON_RESULTS}
    parts["tools"] = parts.pop("toolset").by_name
    return parts | {"prompts": shipped_prompts() | dict(setup.prompts)}


class _Description:
    """Settings count by value. Variables and objects, whose values change as tools run, count by their source."""

    def __init__(self, with_state: bool) -> None:
        self._with_state = with_state
        self._seen: dict[int, object] = {}
        self._assignments: dict[int, dict[str, list[str]]] = {}

    def of(self, value: Any) -> Any:
        match value:
            case _ if isinstance(value, _SCALARS):
                return repr(value)
            case Mapping():
                return {str(key): self.of(part) for key, part in value.items()}
            case list() | tuple():
                return [self.of(part) for part in value]
            case set() | frozenset():
                return sorted(digest(self.of(part)) for part in value)
            case _ if id(value) in self._seen:
                return getattr(value, "__qualname__", type(value).__qualname__)
        self._seen[id(value)] = value
        return self._object(value)

    def _object(self, value: Any) -> Any:
        match value:
            case AgenticLoop():
                return self.of(value.setup())
            case Setup():
                return self.of(_parts(value))
            case Model():
                return self.of([type(value), value.name, value.profile, value.settings])
            case Tool():
                plain = {key: part for key, part in vars(value).items() if isinstance(part, _SCALARS)}
                plain.pop("digest", None)  # a cache, which is there only once it has been asked for
                return self.of([plain, value.parameters, value.returns, value.function])
            case Declared():
                return self.of(value.input_schema)
            case functools.partial():
                return [self.of(value.func), *map(self._constant, [*value.args, *value.keywords.values()])]
            case MethodType():
                return self.of([value.__func__, value.__self__])
            case FunctionType():
                return self._function(value)
            case ModuleType():
                return _source(value) if _is_users(value) else value.__name__
            case type():
                return self._class(value)
        state = self._constant(getattr(value, "__dict__", {})) if self._with_state else None
        return [self.of(type(value)), self.of(_settings(value)), state]

    def _class(self, kind: type) -> Any:
        if not _is_users(sys.modules.get(kind.__module__)):
            return kind.__qualname__
        methods = [getattr(each, "__func__", getattr(each, "fget", each)) for each in vars(kind).values()]
        return [_source(kind), self.of([*kind.__bases__, *filter(inspect.isfunction, methods)])]

    def _function(self, function: FunctionType) -> Any:
        code, space = function.__code__, function.__globals__
        steps = [step for each in _codes(code) for step in dis.get_instructions(each)]
        changing = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
        held = list(function.__defaults__ or ()) + list((function.__kwdefaults__ or {}).values())
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # the cell is empty
                held += [] if name in changing else [cell.cell_contents]
        described = [self._constant(each) for each in [*held, getattr(function, "__wrapped__", None)]]
        if code.co_filename.startswith(_LIBRARIES):
            return [code.co_qualname, described]
        for name in dict.fromkeys(step.argval for step in steps if step.opname == "LOAD_GLOBAL"):
            if name in space:
                described += [self._assigned(space, name), None if name in changing else self._constant(space[name])]
        # The source of a lambda is the whole line that it stands on.
        source = None if code.co_name == "<lambda>" else _source(code)
        return [source or [[s.opname, "" if inspect.iscode(s.argval) else self.of(s.argval)] for s in steps], described]

    def _constant(self, value: Any) -> Any:
        """A value that code refers to. Of a list or a dict, which a tool may be filling, only the functions count."""
        if isinstance(value, Mapping | list | set):
            items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
            plain = [each for each in items if self._with_state and isinstance(each, _SCALARS)]
            return self.of([*plain, *filter(inspect.isfunction, items)])
        return self.of(value)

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
