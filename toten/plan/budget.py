"""The bound on what a plan's own expressions may compute and build."""

from typing import Any

from toten.trace.plain import MAX_DEPTH, MAX_INT_BITS

BASE_WORK = 3_000_000
"""One unit is one operation, one element of a collection, or 16 characters."""
WORK_PER_UNIT_OF_DATA = 30
CHARS_PER_UNIT = 16
_COLLECTIONS = (list, tuple, set, dict)


class TooMuch(Exception):
    """An expression is past a limit. `attempt` does not catch this."""


class Budget:
    """Work that one plan may still do. The data that it is given adds to it, so large results can be processed."""

    def __init__(self) -> None:
        self.left: float = BASE_WORK
        self._given: list[Any] = []

    def grant(self, data: Any) -> None:
        self._given.append(data)

    def spend(self, units: float) -> None:
        """Charge for work before it is done."""
        if units > self.left:
            # Data is weighed only when it matters, which for most plans is never.
            given, self._given = self._given, []
            self.left += WORK_PER_UNIT_OF_DATA * _weight(given, float("inf"), -2)
            if units > self.left:
                raise TooMuch("the expression takes too much work or memory; use smaller values, or a tool")
        self.left -= units

    def weigh(self, value: Any) -> None:
        """Charge for a new value at its full size. Shared parts count each time, so none is larger than it looks."""
        if type(value) is int:
            if (bits := value.bit_length()) > 64:
                check_bits(bits)
                self.spend(bits // 64)
        elif isinstance(value, str):
            self.spend(len(value) / CHARS_PER_UNIT)
        elif isinstance(value, _COLLECTIONS):
            weight = _weight(value, self.left, 0)
            if weight > self.left and self._given:
                self.spend(weight)
                self.left += weight
                weight = _weight(value, self.left, 0)
            self.spend(weight)


def check_bits(bits: float) -> None:
    if bits > MAX_INT_BITS:
        raise TooMuch("the number would have more than 3,900 digits")


def _weight(value: Any, most: float, depth: int) -> float:
    """The size of a value, or any figure above `most` once that is passed."""
    if isinstance(value, str):
        return len(value) / CHARS_PER_UNIT
    if not isinstance(value, _COLLECTIONS):
        return 0
    if depth > MAX_DEPTH + 4:
        raise TooMuch(f"the value would be nested more than {MAX_DEPTH} deep")
    total: float = len(value)
    previous, its_weight = None, 0.0  # `[row] * 1000` is a run of one part, which is weighed once
    for part in (*value, *value.values()) if isinstance(value, dict) else value:
        if total > most:
            break
        kind = type(part)
        if kind is str:
            total += len(part) / CHARS_PER_UNIT
        elif kind is int:
            total += part.bit_length() // 64
        elif kind is not float:
            if part is not previous:
                previous, its_weight = part, _weight(part, most - total, depth + 1)
            total += its_weight
    return total
