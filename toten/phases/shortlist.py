"""The tools as the planner sees them: all in full where they fit, and otherwise the most relevant."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

from toten.models.profiles import Profile
from toten.phases.small.words import stems
from toten.run.run import Run
from toten.tools.function import as_tool, tool
from toten.tools.tool import Tool
from toten.tools.toolset import Toolset

MOST_CHARS = 40_000
_FEW = 12
_FOUND = 10
_QUERY_CHARS = 4000
_NAME_WEIGHT = 3

_made: WeakKeyDictionary[Toolset, "Shortlist"] = WeakKeyDictionary()


class Shown(NamedTuple):
    """`constant` is the same for every goal, and belongs in the prompt's prefix. `relevant` belongs after it."""

    constant: str
    relevant: str | None = None


def shortlist(toolset: Toolset) -> "Shortlist":
    """The toolset's one shortlist, whose index is built at most once."""
    if toolset not in _made:
        _made[toolset] = Shortlist(toolset)
    return _made[toolset]


class Shortlist:
    """`tools` is what a plan can call: every tool, shown or not, and one that finds them if there are many."""

    def __init__(self, toolset: Toolset) -> None:
        self._entries = toolset.entries
        self._whole = "\n".join(self._entries.values()) or "none"
        self._finder = "find_tools"
        self.tools: Mapping[str, Tool] = toolset.by_alias
        if len(self._entries) > _FEW:
            while self._finder in self.tools:
                self._finder += "_"
            self.tools = {**self.tools, self._finder: as_tool(tool(self._find, name=self._finder, read_only=True))}

    def shown(self, run: Run, profile: Profile, room: int) -> Shown:
        """The tools in a quarter of the context, which shrinks with the `room` that previews have."""
        budget = min(profile.context_tokens, MOST_CHARS) * room // max(profile.preview_chars, 1)
        if len(self._whole) <= budget or len(self._entries) <= _FEW:
            return Shown(self._whole)
        names = _within(self._entries, budget // 3)
        unnamed = len(self._entries) - len(names)
        constant = (
            f"There are {len(self._entries):,}: {', '.join(names)}{f' and {unnamed:,} more' if unnamed else ''}.\n"
            f'The likeliest are described with the goal. To see others, write the step `{self._finder}("words")`, '
            "with names or words for what you need, and leave `answer` null."
        )
        wanted = dict.fromkeys([*self._asked_for(run), *self.likely(run)])
        return Shown(constant, "\n".join(_within((self._entries[each] for each in wanted), budget - budget // 3)))

    async def _find(self, query: str) -> list[str]:
        named = [word for word in re.findall(r"\w+", query) if word in self._entries]
        return list(dict.fromkeys([*named, *self._ranked(query)]))[: max(_FOUND, len(named))]

    def _asked_for(self, run: Run) -> Iterable[str]:
        """What earlier plans found or called, latest first."""
        calls = [call for iteration in run.earlier for step in iteration.steps for call in step.calls]
        for call in reversed(calls):
            names = (call.result or ()) if call.tool == self._finder else [call.tool]
            yield from (name for name in names if name in self._entries)

    def likely(self, run: Run) -> list[str]:
        """The aliases of the tools that the run most probably needs, best first. One may come twice."""
        said = [message.content for message in run.history[-4:] if message.role == "user"]
        feedback = [each.verdict.feedback for each in run.earlier[-1:] if each.verdict and each.answered]
        best = self._ranked(" ".join(text[:_QUERY_CHARS] for text in (run.state.goal, *said, *feedback)))
        # A goal names what it wants, and seldom the look-ups that give those tools their arguments.
        needs = " ".join(name for alias in best[:3] for name in self.tools[alias].required)
        return [*best[:_FOUND], *self._ranked(needs)[:_FOUND], *best[_FOUND : 4 * _FOUND]]

    def _ranked(self, query: str) -> list[str]:
        scores: defaultdict[str, float] = defaultdict(float)
        for word in dict.fromkeys(stems(query)):
            for alias, weight in self._index.get(word, ()):
                scores[alias] += weight
        return sorted(scores, key=scores.__getitem__, reverse=True)

    @cached_property
    def _index(self) -> dict[str, list[tuple[str, float]]]:
        """Each word's BM25 weight in each tool that has it."""
        bags = {alias: Counter(stems(alias) * _NAME_WEIGHT + stems(text)) for alias, text in self._entries.items()}
        having = Counter(word for bag in bags.values() for word in bag)
        usual = sum(bag.total() for bag in bags.values()) / len(bags)
        index = defaultdict(list)
        for alias, bag in bags.items():
            damping = 0.3 + 0.9 * bag.total() / usual
            for word, count in bag.items():
                rarity = math.log((len(bags) + 1) / (having[word] + 0.5))
                index[word].append((alias, rarity * count / (count + damping)))
        return index


def _within(texts: Iterable[str], room: int) -> list[str]:
    """The first texts that fit, and at least one."""
    kept: list[str] = []
    for text in texts:
        room -= len(text) + 2
        if room < 0 and kept:
            break
        kept.append(text)
    return kept
