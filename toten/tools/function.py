"""Tools from plain functions: `@tool`, annotations and docstrings."""

import functools
import inspect
import re
from collections.abc import AsyncIterable, Awaitable, Callable, Iterator
from typing import Any, Protocol, TypedDict, TypeVar, Unpack, get_args, get_origin, overload, runtime_checkable

from toten.declared import Declared, declare
from toten.errors import UsageError
from toten.tools.arguments import Signature, TypedArguments
from toten.tools.tool import NeedsApproval, Tool

F = TypeVar("F", bound=Callable[..., Any])

_MARK = "__toten_tool__"


class ToolOptions(TypedDict, total=False):
    """What `@tool` takes. `Tool` explains each."""

    name: str
    description: str
    read_only: bool
    idempotent: bool
    needs_approval: NeedsApproval
    untrusted: bool | str
    web: bool
    leaks: bool | str
    timeout: float | None
    retries: int
    label: str | None


@runtime_checkable
class MakesTool(Protocol):
    """Anything that can stand as a tool."""

    def as_tool(self) -> Tool: ...


ToolLike = Tool | MakesTool | Callable[..., Any]


@overload
def tool(function: F, /, **options: Unpack[ToolOptions]) -> F: ...
@overload
def tool(**options: Unpack[ToolOptions]) -> Callable[[F], F]: ...
def tool(function: Any = None, /, **options: Unpack[ToolOptions]) -> Any:
    """Say how a function or a method behaves as a tool. The result is called just as the function was."""
    if function is None:
        return functools.partial(tool, **options)
    if unknown := options.keys() - ToolOptions.__annotations__.keys():
        raise UsageError(f"@tool has no option {', '.join(unknown)}; it takes {', '.join(ToolOptions.__annotations__)}")

    # A twin carries the options, so that one function can be two differently marked tools.
    def twin(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    async def async_twin(*args: Any, **kwargs: Any) -> Any:
        return await function(*args, **kwargs)

    marked = functools.wraps(function)(async_twin if inspect.iscoroutinefunction(function) else twin)
    setattr(marked, _MARK, {"name": _name(function), **getattr(function, _MARK, {}), **options})
    return marked


def as_tool(source: ToolLike) -> Tool:
    """The `Tool` for a function, a bound method or a loop."""
    if isinstance(source, Tool):
        return source
    if not inspect.isroutine(source) and isinstance(source, MakesTool):
        return source.as_tool()
    if not callable(source):
        raise UsageError(f"A tool is a function or a Tool, not {source!r}")
    options = dict(getattr(source, _MARK, {}))
    name = options.pop("name", None) or _name(source)
    if name == "<lambda>":
        raise UsageError('A lambda has no name to be called by; give it one with tool(function, name="...")')
    inner = inspect.unwrap(source)
    fixed = inner.keywords if isinstance(inner, functools.partial) else {}
    description, about_parameters = _documentation(getattr(inner, "func", source))
    signature = Signature(source)
    arguments = TypedArguments(signature, about_parameters, fixed)
    return Tool(name, options.pop("description", description), arguments, source, _returns(signature), **options)


def _name(function: Any) -> str:
    function = getattr(function, "func", function)
    return str(getattr(function, "__name__", type(function).__name__))


def _documentation(function: Any) -> tuple[str, dict[str, str]]:
    text = inspect.getdoc(function) or (None if inspect.isroutine(function) else inspect.getdoc(function.__call__))
    if not text or "\n" not in text:
        return text or "", {}
    import docstring_parser

    parsed = docstring_parser.parse(text)
    parts = [parsed.short_description, parsed.long_description]
    for section in parsed.meta:
        if not isinstance(section, docstring_parser.DocstringParam):
            body = "\n".join(filter(None, [getattr(section, "snippet", None), section.description]))
            raised = section.type_name if isinstance(section, docstring_parser.DocstringRaises) else None
            parts.append(body and f"{section.args[0].capitalize()}{f' {raised}' if raised else ''}: {body}")
    if parsed.style is docstring_parser.DocstringStyle.GOOGLE:  # its parser drops what it does not know, such as Note:
        known = tuple(f"{each.title}:" for each in docstring_parser.google.DEFAULT_SECTIONS)
        blocks = map(str.strip, re.split(r"\n(?=\S)", text))
        parts += [each for each in blocks if not each.startswith(known) and each not in (parsed.description or "")]
    return "\n".join(filter(None, parts)), {each.arg_name: each.description or "" for each in parsed.params}


def _returns(signature: Signature) -> Declared | None:
    if "return" not in signature.hints:
        return None
    hint = signature.hints["return"]
    origin, arguments = get_origin(hint), get_args(hint) or (Any,)
    if isinstance(origin, type) and issubclass(origin, Awaitable):
        hint = arguments[-1]
    elif isinstance(origin, type) and issubclass(origin, Iterator | AsyncIterable):
        hint = list[arguments[0]]  # type: ignore[valid-type]
    try:
        return declare(hint)
    except UsageError:  # a result of unknown type is still a result
        return None
