"""A loop's tools, which may change, and the snapshot of them that a run works with."""

from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from copy import copy
from functools import cached_property

from toten.errors import UsageError
from toten.tools.aliases import aliases
from toten.tools.builtin import builtin_tools
from toten.tools.function import ToolLike, as_tool, tool
from toten.tools.tool import Tool


class Toolset:
    """Tools that never change, under the aliases by which plans and providers spell them."""

    def __init__(self, tools: Mapping[str, Tool]) -> None:
        self.by_name = dict(tools)
        self.by_alias = {alias: tools[name] for alias, name in aliases(tools).items()}

    @cached_property
    def digests(self) -> dict[str, str]:
        return {name: each.digest for name, each in self.by_name.items()}

    @cached_property
    def entries(self) -> dict[str, str]:
        """Each tool as a model reads it, under its alias."""
        return {alias: _entry(alias, each) for alias, each in self.by_alias.items()}


def _entry(alias: str, each: Tool) -> str:
    lines = [f"{alias}({each.spell_parameters(documented=True)}) -> {each.output.spell(documented=True)}"]
    lines += filter(None, each.description.splitlines())
    for spelled, name in each.parameter_names.items():
        if name in each.inputs and each.inputs[name].description:
            lines.append(f"{spelled}: {each.inputs[name].description}")
    return "\n  ".join(lines)


class Tools(MutableMapping[str, Tool]):
    """`loop.tools`. A change reaches the runs that start after it."""

    def __init__(self, tools: Iterable[ToolLike | str] | Mapping[str, ToolLike] = ()) -> None:
        if isinstance(tools, str) or not isinstance(tools, Iterable):
            raise UsageError(f"tools must be a list of functions or Tools, not {tools!r}")
        found: dict[str, Tool] = {}
        made = map(_named, tools, tools.values()) if isinstance(tools, Mapping) else map(as_tool, _expanded(tools))
        for each in made:
            first = found.setdefault(each.name, each)
            if first is not each and (first.function != each.function or first.digest != each.digest):
                raise UsageError(f'Two tools are named "{each.name}"; rename one with tool(function, name="...")')
        self.snapshot = Toolset(found)

    def add(self, source: ToolLike | str) -> None:
        """Add a tool, or a set of built-in ones, under names that must be free."""
        self.snapshot = Tools([*self.values(), source]).snapshot

    def __setitem__(self, name: str, source: ToolLike) -> None:
        self.snapshot = Toolset({**self.snapshot.by_name, name: _named(name, source)})

    def __delitem__(self, name: str) -> None:
        remaining = dict(self.snapshot.by_name)
        del remaining[name]
        self.snapshot = Toolset(remaining)

    def __getitem__(self, name: str) -> Tool:
        return self.snapshot.by_name[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.snapshot.by_name)

    def __len__(self) -> int:
        return len(self.snapshot.by_name)

    def __repr__(self) -> str:
        return f"Tools({list(self)})"


def _expanded(sources: Iterable[ToolLike | str]) -> Iterator[ToolLike]:
    for source in sources:
        yield from builtin_tools(source) if isinstance(source, str) else [source]


def _named(name: str, source: ToolLike) -> Tool:
    made = copy(as_tool(tool(source, name=name) if callable(source) else source))
    made.label = name if made.label == made.name else made.label
    made.name = name
    return made
