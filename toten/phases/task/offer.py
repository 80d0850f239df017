"""The tools that an open step's model is shown: all where they fit, and otherwise the likeliest and a way to search."""

from collections.abc import Iterable
from copy import copy

from toten.models.profiles import Profile
from toten.phases.shortlist import shortlist
from toten.tools.tool import Tool
from toten.tools.toolset import Toolset

MOST_TOOLS = 120
"""OpenAI takes 128 in a request."""
_MOST_KEPT = 40
_QUERY_CHARS = 4000


class Offer:
    """Every tool of `toolset` can be called. `shown` is replaced whenever the model has searched."""

    def __init__(self, toolset: Toolset, profile: Profile) -> None:
        self.toolset = self.shown = toolset
        self.finder: Tool | None = None
        self._aliases: list[str] = []
        if len(toolset.by_alias) > MOST_TOOLS or sum(map(len, toolset.entries.values())) > profile.context_tokens:
            for name in shortlist(toolset).tools.keys() - toolset.by_alias.keys():
                self.finder = copy(shortlist(toolset).tools[name])
                self.finder.description = "There are more tools. Search by name or keywords, and they are shown too."
                self.toolset = Toolset({**toolset.by_name, name: self.finder})

    async def begin(self, instruction: str) -> None:
        """Show the tools that suit the instruction."""
        if self.finder:
            self.add(await self.finder.function(instruction[:_QUERY_CHARS]))

    def add(self, aliases: Iterable[str]) -> None:
        """Show these too, in place of those that were found longest ago."""
        if self.finder:
            self._aliases = list(dict.fromkeys([*aliases, *self._aliases]))[:_MOST_KEPT]
            # Under their aliases in the whole toolset, which a part of it might spell otherwise.
            self.shown = Toolset({alias: self.toolset.by_alias[alias] for alias in [self.finder.name, *self._aliases]})
