"""What the fuzz tests put into JSON, and where."""

ODD_VALUES = [
    *(None, True, -1, 0, 2, 1.5, 10**30, 10**400),
    *("", "x", "0", "1/0", "9/9", "²", "\ud800", "9" * 5000),
    *([], [[]], [None], [["x"], 0], {}, {"a": 1}),
]


def places(value):
    """Every list or object within a value, with each of its keys."""
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(inner, dict | list):
            yield from places(inner)
