"""Short names for values, which stay the same from one process to the next."""

import hashlib
import json
from typing import Any


def digest(*parts: Any) -> str:
    """24 hex digits for some JSON values, whatever the order of their keys."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:24]
