"""The built-in tools. None is on unless it is named."""

from pkgutil import resolve_name

from toten.errors import UsageError
from toten.tools.function import ToolLike

# Each name, and where its tools are. A module is imported only when it is named.
BUILTIN: dict[str, list[str]] = {
    "files": [
        "toten.tools.builtin.files:read",
        "toten.tools.builtin.files:write",
        "toten.tools.builtin.files:edit",
        "toten.tools.builtin.search:glob",
        "toten.tools.builtin.search:grep",
    ],
    "shell": ["toten.tools.builtin.shell:shell"],
    "python": ["toten.tools.builtin.python:python"],
    "javascript": ["toten.tools.builtin.javascript:javascript"],
    "web": [
        "toten.tools.builtin.web.pages:fetch",
        "toten.tools.builtin.web.search:search",
        "toten.tools.builtin.web.wikipedia:wikipedia",
    ],
    "post": ["toten.tools.builtin.web.pages:post"],
    "speech": ["toten.tools.builtin.speech:transcribe"],
    "clock": ["toten.tools.builtin.clock:now"],
    "ask_user": ["toten.tools.ask_user:ask_user"],
}


def names() -> dict[str, list[str]]:
    """Every name that can be asked for: those of the table, and each tool's own."""
    return {place.partition(":")[2]: [place] for places in BUILTIN.values() for place in places} | BUILTIN


def builtin_tools(name: str) -> list[ToolLike]:
    """The tools that a name stands for, such as `"files"` for five of them or `"grep"` for one."""
    if name not in (known := names()):
        raise UsageError(f'There is no built-in tool "{name}"; there are {", ".join(sorted(known))}')
    return [resolve_name(place) for place in known[name]]
