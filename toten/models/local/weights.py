"""Finds a model's GGUF file: on disk, in the cache, or by downloading and converting it once."""

import os
import shutil
import sys
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from toten.errors import ProviderError, UsageError

_CHECKPOINT_FILES = (".json", ".safetensors", ".txt", ".jinja")
_QUANTISATIONS = ("q8_0", "q6_k", "q5_k_m", "q4_k_m")


def gguf_file(source: str) -> Path:
    """The file for `PATH.gguf`, `OWNER/NAME` or `OWNER/NAME/FILE.gguf`."""
    path = Path(source).expanduser()
    if path.is_file():
        return path
    parts = source.split("/")
    if len(parts) != (3 if source.endswith(".gguf") else 2) or {"", ".", "..", "~"} & set(parts):
        raise UsageError(f"There is no model file {source}; use local:PATH.gguf or local:OWNER/NAME")
    folder = user_cache_path("toten") / "models"
    target = folder / ("--".join(parts).removesuffix(".gguf") + ".gguf")
    if not target.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_suffix(".lock")):
            if not target.exists():
                _fetch("/".join(parts[:2]), parts[2] if parts[2:] else None, target)
    return target


def _fetch(repository: str, file: str | None, target: Path) -> None:
    """Make `target`, which appears only when whole. Files that have arrived are kept for the next try."""
    from huggingface_hub import errors, snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    work = target.with_suffix(".download")
    try:
        with disable_progress_bars():
            listing = snapshot_download(repository, local_dir=work, dry_run=True, allow_patterns=_patterns(file))
        sizes = {entry.filename: entry.file_size or 0 for entry in listing if "/" not in entry.filename}
        wanted = _choose(repository, list(sizes))
        size = sum(sizes[name] for name in wanted) / 1e9
        print(f"Downloading {repository} ({size:.1f} GB) from Hugging Face into {target.parent}", file=sys.stderr)
        snapshot_download(repository, local_dir=work, allow_patterns=wanted)
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise UsageError(f"Hugging Face has no model {repository} that you may read; check the name") from error
    except Exception as error:
        if isinstance(error, UsageError):
            raise
        raise ProviderError(f"Cannot download {repository}: {error}. Run again to carry on.") from error
    ready = work / wanted[0]
    if ready.suffix != ".gguf":
        from toten.models.local.convert import convert

        ready = work / "converted.gguf"
        convert(work, repository, ready)
    os.replace(ready, target)
    shutil.rmtree(work)


def _patterns(file: str | None) -> list[str]:
    return [file] if file else [f"*{ending}" for ending in (*_CHECKPOINT_FILES, ".gguf")]


def _choose(repository: str, names: list[str]) -> list[str]:
    ready = [name for name in names if name.endswith(".gguf") and "mmproj" not in name]
    if ready:
        return [next((name for kind in _QUANTISATIONS for name in ready if kind in name.lower()), ready[0])]
    if not any(name.endswith(".safetensors") for name in names):
        raise UsageError(f"{repository} has no such GGUF file, and no safetensors weights")
    return names
