"""What the two interpreters share: their result, and their limits."""

from dataclasses import dataclass
from typing import Any

MEMORY_BYTES = 256 * 2**20
SECONDS = 10


@dataclass(frozen=True)
class Evaluated:
    """The value of the code's last expression, and what it printed."""

    value: Any
    printed: str


class CodeFailed(Exception):
    """The code raised an error, or reached a limit."""

    def __init__(self, why: str, printed: str) -> None:
        super().__init__(f"{why.strip()}\nIt had printed:\n{printed}" if printed else why.strip())
