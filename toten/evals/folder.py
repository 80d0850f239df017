"""A batch's folder: its files, and the manifest by which the same command finds its runs again."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from pydantic import Field, ValidationError

from toten.errors import UsageError
from toten.evals.fingerprint import Fingerprint
from toten.launch import new_id
from toten.trace.atomic import replacing
from toten.types import Data


class Manifest(Data):
    """`salt` goes into every run's id, so a new one starts the batch over."""

    salt: str = Field(default_factory=new_id)
    fingerprint: Fingerprint = Field(default_factory=dict)
    holdings: dict[str, list[str]] = Field(default_factory=dict)
    """For each fingerprint, digests of the loop's values: as its first command found them, and its last left them."""
    models: dict[str, str] = Field(default_factory=dict)
    rows: int = 0
    first_approve: str | None = None


class Folder:
    """The paths of a batch's files."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        self.manifest = self.path / "batch.json"
        self.ticket = self.path / "on_workers.json"
        self.results = self.path / "results.jsonl"
        self.store = self.path / "runs.db"
        self.summary = self.path / "summary.json"
        self.csv = self.path / "results.csv"
        self.junit = self.path / "junit.xml"
        self.report = self.path / "report.html"
        self.traces = self.path / "traces"
        self._reports = (self.summary, self.csv, self.junit, self.report)

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep other batches out. A folder with somebody else's files under our names is refused."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.path / ".lock", timeout=0, thread_local=False)
        try:
            self.path.mkdir(0o700, parents=True, exist_ok=True)
            foreign = [each for each in (self.results, self.traces, *self._reports) if each.exists()]
            if foreign and not self.manifest.exists():
                raise UsageError(f"{foreign[0]} is not from a batch, and would be overwritten; choose another folder")
            lock.acquire()
        except Timeout:
            raise UsageError(
                f"Another batch is running in {self.path}; wait for it, or choose another folder"
            ) from None
        except OSError as error:
            raise UsageError(f"Cannot use {self.path} as the folder for results: {error.strerror}") from error
        try:
            yield
        finally:
            lock.release()

    def read_manifest(self) -> Manifest:
        try:
            return Manifest.model_validate_json(self.manifest.read_bytes())
        except FileNotFoundError:
            return Manifest()
        except (OSError, ValidationError):
            raise UsageError(f"{self.manifest} is not a batch's manifest; choose another folder") from None

    def write_manifest(self, manifest: Manifest) -> None:
        with replacing(self.manifest) as file:
            file.write(manifest.model_dump_json(indent=2).encode())

    def begin(self, manifest: Manifest) -> None:
        """Write the manifest, and remove the earlier reports, which a batch that stops must not leave behind."""
        self.write_manifest(manifest)
        # Only the pages, since the user may keep a store in a folder of that name.
        pages = (page for page in self.traces.glob("*.html") if page.stem.isdigit())
        for report in (*self._reports, *pages):
            report.unlink(missing_ok=True)
