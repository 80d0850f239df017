"""`Options`: the keywords of `evaluate`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any, Literal

from toten.errors import UsageError
from toten.evals.budget import Budget
from toten.evals.results import RowResult
from toten.evals.scoring.scorers import Scorers
from toten.trace.stores import StoreLike

MAX_REPEATS = 1_000
MAX_WORKER_TIMEOUT = 86_400

Standing = Literal["allow", "deny"]


@dataclass(frozen=True, kw_only=True)
class Options:
    """How a batch is run."""

    out: str | PathLike[str] | None = None
    """The folder for results, traces and reports. Without one, nothing is written, and nothing can be resumed."""
    scorer: Scorers = None
    repeats: int = 1
    concurrency: int = 8
    budget: Budget = Budget()  # noqa: RUF009
    columns: Mapping[str, str] | None = None
    """The column that holds a field, such as `{"goal": "question"}`."""
    encoding: str | None = None
    sheet: str | None = None
    fresh: bool = False
    """Start over, and reuse nothing."""
    retry_errors: bool = False
    """Continue the runs that ended in an error, and keep the others, even if `deps` or the tools' data changed."""
    fresh_tools: Callable[..., Any] | None = None
    """Makes tools that hold state, once for each row. It is given the `Row` if it takes an argument."""
    approve: Standing | None = None
    """The standing answer to every call that needs approval."""
    deps: Any = None
    store: StoreLike | None = None
    """Where the traces go, in place of the loop's store, or else `runs.db` in `out`."""
    labels: Mapping[str, Any] | None = None
    """Notes for every run's trace."""
    progress: bool | None = None
    """Whether to show progress on standard error. By default, only on a terminal."""
    on_result: Callable[[RowResult], object] | None = None
    temporal: str | None = None
    """The `host:port` of a Temporal server, through which workers run the rows."""
    worker_timeout: float = 30
    """Seconds of silence after which a worker's rows go to another."""
    stop: bool = False
    """End the batch that the workers have, and report what is done."""

    def __post_init__(self) -> None:
        if not isinstance(self.repeats, int) or not 1 <= self.repeats <= MAX_REPEATS:
            raise UsageError(f"repeats must be from 1 to {MAX_REPEATS:,}, not {self.repeats!r}")
        if not isinstance(self.concurrency, int) or self.concurrency < 1:
            raise UsageError(f"concurrency must be 1 or more, not {self.concurrency!r}")
        if not isinstance(self.budget, Budget):
            raise UsageError(f"budget must be a Budget, such as Budget(cost=5), not {self.budget!r}")
        if self.approve not in ("allow", "deny", None):
            raise UsageError(f'approve must be "allow" or "deny", not {self.approve!r}')
        if not isinstance(self.worker_timeout, int | float) or not 1 <= self.worker_timeout <= MAX_WORKER_TIMEOUT:
            raise UsageError(f"worker_timeout is from 1 to {MAX_WORKER_TIMEOUT:,} seconds, not {self.worker_timeout!r}")
        if self.temporal is None and self.stop:
            raise UsageError("Only a batch on workers can be stopped; give its --temporal address")
        if self.temporal is not None and self.out is None:
            raise UsageError("A batch on workers needs a folder, by which it is found again; give out=")
