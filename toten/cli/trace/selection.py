"""Which store, and which of its runs, a command's options name."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from toten.errors import UsageError
from toten.trace.state import AgentLoopState
from toten.trace.store import RunFilter, Store
from toten.trace.stores import default_store_path, open_store

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_TIME = "a date such as 2027-01-31, a time such as 2027-01-31T09:30, or an age such as 90m, 12h, 30d or 2w."


@dataclass(frozen=True, kw_only=True)
class Filters:
    status: Annotated[str | None, Option(help="Runs with this status, or unfinished.")] = None
    correlation_id: Annotated[str | None, Option(metavar="ID", help="Runs with this correlation id.")] = None
    session: Annotated[str | None, Option(metavar="ID", help="The runs of this session.")] = None
    since: Annotated[str | None, Option(metavar="TIME", help=f"Runs that began at or after {_TIME}")] = None
    until: Annotated[
        str | None, Option("--until", "--older-than", metavar="TIME", help="Runs that began before then.")
    ] = None
    tool: Annotated[str | None, Option(metavar="NAME", help="Runs that called this tool.")] = None
    text: Annotated[str | None, Option(help="Runs with this in their goal or answer.")] = None

    def where(self, limit: int | None = None, offset: int = 0) -> RunFilter:
        if "" in vars(self).values():  # an unset shell variable must not match every run
            raise UsageError("A filter is empty; give it a value, or leave it out")
        status: Any = self.status and self.status.lower().replace("-", "_")
        return RunFilter(
            status=status,
            correlation_id=self.correlation_id,
            session_id=self.session,
            since=_moment(self.since),
            until=_moment(self.until),
            tool=self.tool,
            text=self.text,
            limit=limit,
            offset=offset,
        )


def _moment(text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        if age := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", text.strip()):
            return datetime.now().astimezone() - timedelta(**{_UNITS[age[2]]: float(age[1])})
        return datetime.fromisoformat(text.strip()).astimezone()
    except (ValueError, OverflowError):
        raise UsageError(f"{text!r} is not a time; write 2027-01-31, 2027-01-31T09:30, or an age: 12h, 30d") from None


def opened(store: str | None) -> Store:
    """A mistyped store would otherwise pass for an empty one."""
    runs = open_store(store or default_store_path())
    if store and not getattr(runs, "path", Path()).exists():
        raise UsageError(f"There is no store at {runs}")
    return runs


def is_stored(state: AgentLoopState, store: Store) -> bool:
    """False for a run that came from a saved file."""
    return bool(store.lines(state.run_id, len(state.events) - 1))
