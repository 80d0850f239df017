"""The stores that ship, and how a store or a run is named."""

import os
from pathlib import Path

from toten.errors import TraceError, UsageError
from toten.trace.state import AgentLoopState
from toten.trace.store import RunFilter, Store

StoreLike = Store | str | os.PathLike[str]
RunLike = AgentLoopState | str | os.PathLike[str]


def default_store_path() -> Path:
    """Where the command line keeps its runs."""
    from platformdirs import user_data_path

    return user_data_path("toten", appauthor=False) / "runs.db"


def open_store(spec: StoreLike) -> Store:
    """The store at `":memory:"`, at a `postgresql://` URL, in a folder (`"runs/"`), or else in a SQLite file.

    Nothing is created until the first run is written.
    """
    if isinstance(spec, Store):
        return spec
    if not isinstance(spec, str | os.PathLike) or not (name := os.fspath(spec)).strip():
        raise UsageError(f'A store is a file such as "runs.db", a folder such as "runs/", or a URL, not {spec!r}')
    if name == ":memory:":
        from toten.trace.stores.memory import MemoryStore

        return MemoryStore()
    scheme, is_url, _ = name.partition("://")
    if is_url and scheme in ("postgres", "postgresql"):
        from toten.trace.stores.postgres import PostgresStore

        return PostgresStore(name)
    if is_url:
        raise UsageError(f"There is no store for {scheme}:// URLs; give a file, a folder or a postgresql:// URL")
    path = Path(name).expanduser()
    if name.endswith(("/", os.sep)) or os.path.isdir(path):
        from toten.trace.stores.folder import FolderStore

        return FolderStore(path)
    if path.suffix == ".jsonl":
        raise UsageError(f'A file such as {name} holds one run; for a store of such files, name a folder: "runs/"')
    from toten.trace.stores.sqlite import SqliteStore

    return SqliteStore(path)


def find_run(run: RunLike, store: Store | None) -> AgentLoopState:
    """The run that is named by its id, `last`, a saved file, a correlation id, or a prefix of its id, in that order.

    `last` is the newest run, and a correlation id the newest that has it.
    """
    if isinstance(run, AgentLoopState):
        return run
    if not isinstance(run, str | os.PathLike) or not os.fspath(run):
        raise UsageError(f"A run is named by its id, a correlation id, a saved file or last, not {run!r}")
    if store and isinstance(run, str) and (events := store.events(run)):
        return AgentLoopState.from_events(events)
    if not isinstance(run, str) or (run != "last" and os.path.isfile(os.path.expanduser(run))):
        return AgentLoopState.load(run)
    if store is None:
        raise UsageError(f"There is no file {run}, and no store to find a run in; give a store, or the run's state")
    return store.load(_run_id(run, store))


def _run_id(name: str, store: Store) -> str:
    newest = RunFilter(correlation_id=None if name == "last" else name, limit=1)
    found = store.runs(newest) or store.runs(RunFilter(id_prefix=name, limit=6))
    if not found:
        raise TraceError(f"There is no run {'yet' if name == 'last' else name} in {store}")
    if found[1:]:
        listed = ", ".join(run.run_id for run in found[:5]) + (", ..." if found[5:] else "")
        raise UsageError(f"Several runs' ids begin with {name}; give more of one: {listed}")
    return found[0].run_id
