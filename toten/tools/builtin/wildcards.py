"""Glob patterns, matched a name at a time so that none can backtrack without end."""

import fnmatch
import re
from collections.abc import Callable
from functools import cache

_MAX_ALTERNATIVES = 256
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


class Wildcards:
    """`*`, `?` and `[...]` within a name, `**` for any folders, and `{a,b}`. With no slash, a name at any depth."""

    def __init__(self, pattern: str) -> None:
        self._alternatives = [_parts(each) for each in _expanded(pattern)]
        self._matchers = [_matcher(parts) for parts in self._alternatives]

    def matches(self, path: str) -> bool:
        folder, _, name = path.rpartition("/")
        return any(matcher(folder, name) for matcher in self._matchers)

    def ignore_rules(self, folder: str) -> str:
        """Rules in .gitignore's syntax that leave out most files which do not match, and none that do."""
        if ["**", "*"] in self._alternatives:
            return ""
        above = [] if folder == "." else [re.sub(r"[^\w.-]+", "*", name) for name in folder.split("/")]
        rules = ["*"]
        for parts in self._alternatives:
            path = [*above, *map(_widened, parts)]
            # Only folders on the way to a match are entered, and below a `**` that is any of them.
            way = [*path[: path.index("**") + 1], "*"] if "**" in path else path[:-1]
            rules += [f"!/{'/'.join(way[:depth])}/" for depth, name in enumerate(way, 1) if name != "**"]
            rules.append(f"!/{'/'.join(path)}")
        return "\n".join(rules)


def _widened(part: str) -> str:
    """Has `*` for whatever ripgrep might read in another way."""
    return part if part == "**" else re.sub(r"(\[.*\]|[^\w.-])+", "*", part)


def _expanded(pattern: str) -> list[str]:
    waiting = [pattern]
    done: list[str] = []
    while waiting:
        if len(waiting) + len(done) > _MAX_ALTERNATIVES:
            raise ValueError(f"The pattern has more than {_MAX_ALTERNATIVES} alternatives")
        each = waiting.pop()
        if braces := _BRACES.search(each):
            waiting += [each[: braces.start()] + choice + each[braces.end() :] for choice in braces[1].split(",")]
        else:
            done.append(each)
    return done


def _parts(pattern: str) -> list[str]:
    parts = [part for part in pattern.split("/") if part not in ("", ".")] or ["**"]
    if "/" not in pattern:
        parts.insert(0, "**")
    elif pattern.endswith("/"):
        parts.append("**")
    return [*parts, "*"] if parts[-1] == "**" else parts


def _matcher(parts: list[str]) -> Callable[[str, str], bool]:
    *folders, last = parts
    name_matches = re.compile(fnmatch.translate(last)).match

    @cache
    def folder_matches(folder: str) -> bool:
        names = folder.split("/") if folder else []
        reached = {0}
        for part in folders:
            if part == "**":
                reached = set(range(min(reached, default=len(names) + 1), len(names) + 1))
            else:
                reached = {at + 1 for at in reached if at < len(names) and fnmatch.fnmatchcase(names[at], part)}
        return len(names) in reached

    return lambda folder, name: folder_matches(folder) and name_matches(name) is not None
