"""Which runs a command's options name."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

from toten.errors import UsageError
from toten.trace.store import RunFilter, RunSummary, Store
from toten.trace.stores import find_run
from toten.types import Status

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_MAY_GO_ON = (None, Status.PAUSED)

Given = str | None


def run_filter(
    status: Any, correlation_id: Given, session: Given, since: Given, until: Given, tool: Given, text: Given
) -> RunFilter:
    if "" in (correlation_id, session, tool, text):  # an unset shell variable must not match every run
        raise UsageError("A filter is empty; give it a value, or leave it out")
    return RunFilter(
        status=status and status.lower().replace("-", "_"),
        correlation_id=correlation_id,
        session_id=session,
        since=_moment(since),
        until=_moment(until),
        tool=tool,
        text=text,
    )


def _moment(text: Given) -> datetime | None:
    if text is None:
        return None
    try:
        if age := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", text.strip()):
            return datetime.now().astimezone() - timedelta(**{_UNITS[age[2]]: float(age[1])})
        return datetime.fromisoformat(text.strip()).astimezone()
    except (ValueError, OverflowError):
        raise UsageError(f"{text!r} is not a time; write 2027-01-31, 2027-01-31T09:30, or an age: 12h, 30d") from None


def by_name(names: Iterable[str], store: Store) -> list[RunSummary]:
    found = {}
    for name in names:
        run_id = find_run(name, store).run_id
        if not (stored := [run for run in store.runs(RunFilter(id_prefix=run_id)) if run.run_id == run_id]):
            raise UsageError(f"The run in {name} is not in {store}")
        found[run_id] = stored[0]
    return list(found.values())


def prunable(where: RunFilter, store: Store) -> tuple[list[RunSummary], int]:
    """The runs that match and that nothing still needs, and how many others match."""
    matching = store.runs(where)
    over = {run.run_id: run for run in matching if where.status or run.status not in _MAY_GO_ON}
    sessions = {run.session_id for run in over.values() if run.session_id}
    # A session's later turns are built on the earlier ones.
    runs = store.runs() if sessions else []
    needed = {run.session_id for run in runs if run.session_id and not run.parent_run_id and run.run_id not in over}
    doomed = [run for run in over.values() if run.parent_run_id or run.session_id not in needed]
    return doomed, len(matching) - len(doomed)
