"""Names that Python can spell, for tools and parameters whose own names it cannot."""

import keyword
import re
from collections.abc import Collection


def aliases(names: Collection[str]) -> dict[str, str]:
    """A distinct alias for each name, mapped to that name. It is also a legal tool name for every provider."""
    taken = {name for name in names if _spell(name) == name}
    found: dict[str, str] = {}
    for name in names:
        alias = base = _spell(name)
        number = 1
        while alias != name and alias in taken:
            number += 1
            alias = f"{base[:58]}_{number}"
        taken.add(alias)
        found[alias] = name
    return found


def _spell(name: str) -> str:
    spelled = re.sub(r"[^a-zA-Z0-9_]", "_", name)
    spelled = spelled if spelled.isidentifier() else f"_{spelled}"
    return f"{spelled}_" if keyword.iskeyword(spelled) else spelled[:64]
