"""Keeps Python's garbage collector out of a large import, in which it takes a fifth of the time and finds nothing."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def paused() -> Iterator[None]:
    """Collect nothing meanwhile, and then count all that exists as old. The collector is left as it was found."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # or the program's own frozen objects would thaw
            gc.freeze()
            gc.unfreeze()
        if was_on:
            gc.enable()
