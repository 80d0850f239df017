"""Writes a file in one step, so that a crash or a full disk leaves the earlier one whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import BinaryIO

from toten.errors import TotenError, UsageError


@contextmanager
def replacing(path: str | PathLike[str], mode: int = 0o666, fails: type[TotenError] = UsageError) -> Iterator[BinaryIO]:
    """A file that takes the place of `path`, or of what it links to, once the block has ended without an error."""
    target = Path(path).expanduser().resolve()
    partial = target.parent / f".toten-{os.urandom(6).hex()}"
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
        os.replace(partial, target)
    except OSError as error:
        raise fails(f"Cannot write {path}: {error.strerror}") from error
    finally:
        with suppress(OSError):
            partial.unlink()
