"""A run as the data that the page's script draws.

Values travel as JSON text, in a pool that holds each once. So the page grows in line with the trace, and the script
parses only the values that someone looks at.
"""

from typing import Any

from pydantic_core import to_json

from toten.trace.state import AgentLoopState
from toten.trace.summary import UNFINISHED, RunSummary, Summariser
from toten.trace.viewer.node import Node
from toten.trace.viewer.outline import outline

_AS_THEY_ARE = "id kind title state name usage tool text error marks notes untrusted sources uses changes".split()  # noqa: SIM905


class _Pool:
    def __init__(self) -> None:
        self.texts: dict[str, int] = {}
        self._seen: dict[int, int] = {}
        """By identity, which spares writing a large value out for each call that was given it."""

    def add(self, value: Any) -> int:
        if id(value) not in self._seen:
            self._seen[id(value)] = self.texts.setdefault(to_json(value).decode(), len(self.texts))
        return self._seen[id(value)]


def run_payload(state: AgentLoopState) -> dict[str, Any]:
    pool, started = _Pool(), state.started
    root = _entry(outline(state), pool)
    return {
        **row_payload(Summariser([started]).summary),
        "status": root["state"],
        "seconds": root.get("seconds"),
        "usage": state.usage,
        "root": root,
        "pool": list(pool.texts),
        "events": len(state.events),
        "last": state.events[-1].time,
        "pending": [each.model_dump(exclude={"arguments"}) for each in state.pending],
        "roles": state.usage_by_role,
        "place": {name: started.labels.get(name) for name in ("turn", "summarises", "forked_at")},
    }


def row_payload(run: RunSummary) -> dict[str, Any]:
    """What a list shows of a run."""
    return {
        "id": run.run_id,
        "correlation": run.correlation_id,
        "started": run.started,
        "goal": run.goal[:300],
        "status": run.status or UNFINISHED,
        "seconds": run.seconds,
        "usage": run.usage,
        "parent": run.parent_run_id,
        "session": run.session_id,
    }


def _entry(node: Node, pool: _Pool) -> dict[str, Any]:
    entry = {name: value for name in _AS_THEY_ARE if (value := getattr(node, name))}
    if node.start is not None:
        entry["start"], entry["seconds"] = round(node.start, 6), round(node.seconds, 6)
    for name, values in (("arguments", node.arguments), ("values", node.values)):
        if values:
            entry[name] = [(key, pool.add(value)) for key, value in values.items()]
    if node.files:
        entry["files"] = [pool.add(file) for file in node.files]
    if exchange := node.exchange:
        entry["follows"], entry["shared"] = exchange.follows and exchange.follows.id, exchange.shared
        entry["messages"] = [pool.add(message) for message in exchange.messages]
        entry["reply"] = exchange.reply and pool.add(exchange.reply)
    if node.children:
        entry["children"] = [_entry(child, pool) for child in node.children]
    return entry
