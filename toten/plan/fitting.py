"""Whether a value of one shape could be accepted where another is wanted."""

from toten.declared import Declared
from toten.tools.shape import Shape

NUMERIC = frozenset({"integer", "number", "boolean"})


def misfit(given: Shape, wanted: Shape, declared: Declared | None) -> str | None:
    """Why no value of the given shape could be accepted, with what would be. `declared` is the wanted Python type."""
    if not _clash(given, wanted, coerces=declared is not None) or (declared and declared.converts):
        return None
    fitting = [name for name, field in given.fields.items() if not _clash(field, wanted, coerces=False)]
    hint = f"; pass one of its fields: {', '.join(fitting[:30])}" if fitting else ""
    return f"has the wrong type: it must be {wanted.spell()}, not {given}{hint}"


def _clash(given: Shape, wanted: Shape, coerces: bool, depth: int = 0) -> bool:
    """With `coerces`, validation may turn one kind of value into another, such as `"5"` into `5`."""
    if not given.kinds or not wanted.kinds or depth > 4:
        return False
    accepted = set(wanted.kinds)
    if accepted & {"integer", "number"}:
        accepted |= {"integer", "number"}
    if coerces and (accepted & NUMERIC or any("format" in variant.schema for variant in wanted.variants)):
        accepted |= {*NUMERIC, "string"}
    shared = given.kinds & accepted
    if shared == {"array"}:
        return _clash(given.item, wanted.item, coerces, depth + 1)
    if shared == {"object"} and len(given.variants) == len(wanted.variants) == 1:
        if not given.is_open and not given.fields.keys() >= set(wanted.required):
            return True
        # A field that may be absent does no harm when it is.
        present = given.required if "required" in given.variants[0].schema else given.fields
        common = (name for name in present if name in given.fields and name in wanted.fields)
        return any(_clash(given.fields[name], wanted.fields[name], coerces, depth + 1) for name in common)
    return not shared
