"""`Evaluation`: what a batch gives back."""

from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from toten.errors import UsageError
from toten.evals.folder import Folder
from toten.evals.ledger import Ledger
from toten.evals.reports.text import summary_text
from toten.evals.results import RowResult
from toten.evals.summary import Summary, summarize
from toten.trace.state import AgentLoopState
from toten.trace.store import Store
from toten.trace.stores import StoreLike, open_store


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Iterate over it for each row's result, in the order of the goals. Print it for the summary."""

    summary: Summary
    results: Ledger
    store: Store | None = None
    out: Path | None = None

    @staticmethod
    def load(path: str | PathLike[str], store: StoreLike | None = None) -> "Evaluation":
        """An earlier batch, from its folder or its `results.jsonl`."""
        ledger = read_results(path)
        folder, summary = Folder(Path(str(ledger.path)).parent), summarize(ledger)
        if ledger.path == folder.results:
            manifest = folder.read_manifest()
            summary.models, summary.not_run = manifest.models, max(manifest.rows - summary.rows, 0)
        return Evaluation(summary, ledger.snapshot(), open_store(store or folder.store), folder.path)

    @property
    def pass_rate(self) -> float | None:
        """`None` when no goal is scored. The interval is in `summary.pass_rate`."""
        return self.summary.pass_rate.value if self.summary.pass_rate else None

    def trace(self, result: RowResult) -> AgentLoopState:
        """The run behind a row."""
        if self.store is None:
            raise UsageError("This batch kept no traces; give it a folder as out=, or give its loop a store")
        return self.store.load(result.run_id)

    def __iter__(self) -> Iterator[RowResult]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def __repr__(self) -> str:
        return summary_text(self.summary)


def read_results(path: str | PathLike[str]) -> Ledger:
    """The results in a batch's folder, or in a file."""
    folder = Folder(path)
    ledger = Ledger(folder.results if folder.path.is_dir() else folder.path)
    if not len(ledger):
        raise UsageError(f"There are no results in {path}; name the folder that a batch wrote, or its results.jsonl")
    return ledger
