"""Sinks for a program's output."""

from toten.run.runtime import Completed, Stop

KEPT_BYTES = 30_000
MAX_BYTES = 64 * 2**20


class Whole(bytearray):
    """A `Sink` that keeps everything."""

    def __call__(self, data: bytes) -> bool:
        self.extend(data)
        return True


class HeadAndTail:
    """A `Sink` that keeps `kept` bytes, half from each end, and wants no more after `most`."""

    def __init__(self, kept: int = KEPT_BYTES, most: int = MAX_BYTES) -> None:
        self._half, self._most = kept // 2, most
        self._head = self._tail = b""
        self._size = 0

    def __call__(self, data: bytes) -> bool:
        room = self._half - len(self._head)
        self._head += data[:room]
        self._tail = (self._tail + data[room:])[-self._half :]
        self._size += len(data)
        return self._size <= self._most

    def __str__(self) -> str:
        cut = self._size - len(self._head) - len(self._tail)
        gap = f"\n[{cut:,} bytes left out]\n".encode() if cut else b""
        return (self._head + gap + self._tail).decode(errors="replace")


def completed(ending: int | Stop, stdout: HeadAndTail, stderr: HeadAndTail) -> Completed:
    if isinstance(ending, int):
        return Completed(ending, str(stdout), str(stderr))
    return Completed(None, str(stdout), str(stderr), ending)
