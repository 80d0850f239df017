"""Everything that an expression can do, each with what it costs. Nothing else of Python is within a plan's reach."""

import json
import math
import operator
import statistics
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, TypeGuard

from toten.plan import formatting
from toten.plan.budget import CHARS_PER_UNIT, Budget, TooMuch, check_bits
from toten.tools.shape import ANY, BOOLEAN, INTEGER, LIST, NUMBER, RECORD, TEXT, Shape
from toten.trace.plain import DecimalFor, RecordFor, in_order, original, plain
from toten.trace.values import capture

_COLLECTIONS = (str, list, tuple, set, dict)


def _scan(*args: Any, **_: Any) -> float:
    """The cost of one pass over the arguments."""
    return sum(
        len(a) / (CHARS_PER_UNIT * (64 if isinstance(a, str) else 1)) for a in args if isinstance(a, _COLLECTIONS)
    )


def _walk(*args: Any, **_: Any) -> float:
    """The cost of one pass that takes text character by character."""
    return _per_element(*args) / CHARS_PER_UNIT


def _per_element(*args: Any, **_: Any) -> float:
    return sum(len(each) for each in args if isinstance(each, _COLLECTIONS))


@dataclass(frozen=True)
class Operation:
    """`cost` is charged before the work. With `builds`, the result is new and is charged at its size."""

    run: Callable[..., Any]
    gives: Shape = ANY
    cost: Callable[..., float] | None = None
    builds: bool = True
    iterates: bool = False
    compares: bool = False

    def apply(self, budget: Budget, args: list[Any], keywords: dict[str, Any]) -> Any:
        if self.iterates:
            args = [elements(each) if isinstance(each, set | RecordFor) else each for each in args]
        if self.cost:
            budget.spend(max(self.cost(*args, **keywords), 0))
        if self.compares:
            for each in args[: 1 if len(args) == 2 else None]:
                if not isinstance(each, str):
                    budget.weigh(each)
        result = self.run(*args, **keywords)
        if self.builds:
            budget.weigh(result)
        return result


def type_name(value: Any) -> str:
    bases = (bool, int, float, str, list, tuple, set, dict)
    return next((base.__name__ for base in bases if isinstance(value, base)), "None")


def elements(value: Any) -> Collection[Any]:
    """What a loop over the value yields. A set's order must be the same after a resume."""
    if not isinstance(value, _COLLECTIONS):
        raise TypeError(f"cannot loop over {type_name(value)}")
    if _is_named_tuple(value):
        return list(value.values())
    return in_order(value) if isinstance(value, set) else value


def _is_named_tuple(value: Any) -> TypeGuard[RecordFor]:
    return isinstance(value, RecordFor) and isinstance(value.original, tuple)


def _field(record: Any, name: Any) -> Any:
    if not isinstance(record, dict):
        raise TypeError(f'{type_name(record)} has no field "{name}"')
    if name not in record:
        raise LookupError(f"no field {name!r:.100}; the fields are {', '.join(map(str, list(record)[:30])) or 'none'}")
    return record[name]


def _index(holder: Any, key: Any) -> Any:
    if isinstance(key, int) and _is_named_tuple(holder):
        holder = elements(holder)
    if isinstance(holder, dict) or isinstance(key, str):
        return _field(holder, key)
    if isinstance(holder, list | tuple | str) and isinstance(key, int) and not -len(holder) <= key < len(holder):
        raise IndexError(f"no element {key} in a {type_name(holder)} of length {len(holder)}")
    return holder[key]


def _repeat_cost(a: Any, b: Any) -> float:
    sequence, times = (b, a) if isinstance(a, int) else (a, b)
    if not isinstance(sequence, _COLLECTIONS) or not isinstance(times, int):
        return 0
    return len(sequence) * max(times, 0) // (CHARS_PER_UNIT if isinstance(sequence, str) else 1)


def _power(base: Any, exponent: Any, /) -> Any:
    if isinstance(base, int) and isinstance(exponent, int) and exponent > 0:
        check_bits((abs(base).bit_length() - 1) * exponent)
    result = base**exponent
    if isinstance(result, complex):
        raise ValueError("the power is not a real number")
    return result


def _shift(value: Any, places: Any) -> Any:
    check_bits(places if value else 0)
    return value << places


def _round(number: Any, ndigits: Any = None) -> Any:
    check_bits(abs(ndigits or 0))
    return round(number, ndigits)


def _sum(items: Any, /, start: Any = 0) -> Any:
    if isinstance(start, list) and all(isinstance(part, list) for part in items):
        return [*start, *(item for part in items for item in part)]
    if not isinstance(start, int | float):
        raise TypeError("sum adds numbers or lists")
    return sum(items, start)


def _product(items: Any, /, start: Any = 1) -> Any:
    for item in items:
        if not isinstance(item, int | float) or not isinstance(start, int | float):
            raise TypeError("math.prod multiplies numbers")
        start *= item
        check_bits(start.bit_length() if isinstance(start, int) else 0)
    return start


def _counting(function: Callable[..., int]) -> Callable[..., int]:
    def bounded(*numbers: int) -> int:
        if any(abs(number) > 10_000 for number in numbers):
            raise TooMuch("the number would be too large")
        return function(*numbers)

    return bounded


def _statistic(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def of(numbers: Any, /) -> Any:
        # `statistics` builds its result in the type of its input, which for a stand-in has no original.
        if all(isinstance(number, DecimalFor) for number in numbers):
            return plain(function(original(list(numbers))))
        return function([+number for number in numbers])

    return of


def _range_cost(*bounds: Any) -> float:
    numbers = range(*bounds)
    return max((numbers.stop - numbers.start) // numbers.step, 0) * (1 + max(map(int.bit_length, bounds)) // 64)


def _pick(choose: Callable[..., Any]) -> Callable[..., Any]:
    """`min` or `max` over (key, item) pairs."""

    def pick(pairs: list[Any], /, **options: Any) -> Any:
        if not pairs:
            return choose(pairs, **options)
        return choose(pairs, key=operator.itemgetter(0), **options)[1]

    return pick


def _next(items: Any, /, *default: Any) -> Any:
    for item in elements(items):
        return item
    if not default:
        raise LookupError("next found nothing")
    return default[0]


def _dumps(value: Any, /, indent: Any = None, sort_keys: bool = False, ensure_ascii: bool = True, **_: Any) -> str:
    if indent is not None and indent not in range(17):
        raise TooMuch("the indent can be at most 16")
    return json.dumps(capture(value).json, indent=indent, sort_keys=sort_keys, ensure_ascii=ensure_ascii)


def _dict(pairs: Any = (), /, **more: Any) -> dict[Any, Any]:
    return dict(pairs if isinstance(pairs, dict) else elements(pairs), **more)


def _merge(*mappings: Any) -> dict[Any, Any]:
    merged: dict[Any, Any] = {}
    for mapping in mappings:
        merged |= {**mapping}
    return merged


def _contains_cost(item: Any, holder: Any) -> float:
    if isinstance(holder, set | dict):
        return 0
    return _scan(holder) * (1 if isinstance(holder, str) else 1 + _scan(item) * CHARS_PER_UNIT)


def _listed(function: Callable[..., Any]) -> Operation:
    return Operation(lambda *args, **kwargs: list(function(*args, **kwargs)), LIST, _per_element, iterates=True)


def _over_items(function: Callable[..., Any], gives: Shape = ANY) -> Operation:
    return Operation(function, gives, _walk, iterates=True)


def _comparison(function: Callable[[Any, Any], Any]) -> Operation:
    return Operation(function, BOOLEAN, _scan, builds=False, compares=True)


# The keys are the names of `ast` classes, or are not identifiers, so that no plan can call one by name.
SYNTAX: dict[str, Operation] = {
    "Add": Operation(operator.add),
    "Sub": Operation(operator.sub, cost=_scan),
    "Mult": Operation(operator.mul, cost=_repeat_cost),
    "Div": Operation(operator.truediv, NUMBER),
    "FloorDiv": Operation(operator.floordiv, NUMBER),
    "Mod": Operation(lambda a, b: formatting.percent(a, b) if isinstance(a, str) else a % b),
    "Pow": Operation(_power, NUMBER),
    "LShift": Operation(_shift, INTEGER),
    "RShift": Operation(operator.rshift, INTEGER),
    "BitOr": Operation(operator.or_),
    "BitAnd": Operation(operator.and_, cost=_scan),
    "BitXor": Operation(operator.xor, cost=_scan),
    "USub": Operation(operator.neg, NUMBER),
    "UAdd": Operation(operator.pos, NUMBER),
    "Invert": Operation(operator.invert, INTEGER),
    "Not": Operation(operator.not_, BOOLEAN, builds=False),
    "Eq": _comparison(operator.eq),
    "NotEq": _comparison(operator.ne),
    "Lt": _comparison(operator.lt),
    "LtE": _comparison(operator.le),
    "Gt": _comparison(operator.gt),
    "GtE": _comparison(operator.ge),
    "Is": Operation(operator.is_, BOOLEAN, builds=False),
    "IsNot": Operation(operator.is_not, BOOLEAN, builds=False),
    "In": Operation(lambda a, b: a in b, BOOLEAN, _contains_cost, builds=False, compares=True),
    "NotIn": Operation(lambda a, b: a not in b, BOOLEAN, _contains_cost, builds=False, compares=True),
    "a.b": Operation(_field, builds=False),
    "a[b]": Operation(_index, builds=False),
    "a[b:c]": Operation(lambda holder, *bounds: holder[slice(*bounds)]),
    "[a]": Operation(lambda *items: list(items), LIST),
    "[*a]": Operation(lambda *parts: [item for part in parts for item in elements(part)], LIST, _per_element),
    "{a: b}": Operation(lambda *flat: dict(zip(flat[::2], flat[1::2], strict=True)), RECORD),
    "{**a}": Operation(_merge, RECORD),
    "f''": Operation(lambda *parts: "".join(parts), TEXT),
    "as keys": Operation(lambda value: set(value) if isinstance(value, list) else value, cost=_per_element),
    "min(key)": Operation(_pick(min), builds=False),
    "max(key)": Operation(_pick(max), builds=False),
    "sorted(key)": Operation(lambda pairs, **o: [p[1] for p in sorted(pairs, key=operator.itemgetter(0), **o)], LIST),
    "isinstance()": Operation(
        lambda value, *names: type_name(value) in names or (isinstance(value, bool) and "int" in names), BOOLEAN
    ),
}

_MATH = "sqrt exp log log2 log10 sin cos tan asin acos atan atan2 hypot radians degrees fabs pow floor ceil trunc gcd"

FUNCTIONS: dict[str, Operation] = {
    "abs": Operation(abs, NUMBER),
    "all": _over_items(all, BOOLEAN),
    "any": _over_items(any, BOOLEAN),
    "ascii": Operation(lambda value, /: ascii(formatting.steady(value)), TEXT),
    "bin": Operation(bin, TEXT),
    "bool": Operation(bool, BOOLEAN),
    "chr": Operation(chr, TEXT),
    "dict": Operation(_dict, RECORD, _per_element),
    "divmod": Operation(divmod, LIST),
    "enumerate": _listed(enumerate),
    "float": Operation(float, NUMBER, _scan),
    "format": Operation(formatting.format_value, TEXT),
    "hex": Operation(hex, TEXT),
    "int": Operation(int, INTEGER, _scan),
    "len": Operation(len, INTEGER, builds=False),
    "list": _listed(list),
    "max": Operation(max, cost=_walk, builds=False, iterates=True, compares=True),
    "min": Operation(min, cost=_walk, builds=False, iterates=True, compares=True),
    "next": Operation(_next, builds=False),
    "ord": Operation(ord, INTEGER),
    "pow": Operation(_power, NUMBER),
    "range": Operation(lambda *bounds: list(range(*bounds)), Shape.list_of(INTEGER), _range_cost, builds=False),
    "repr": Operation(lambda value, /: repr(formatting.steady(value)), TEXT),
    "reversed": _listed(reversed),
    "round": Operation(_round, NUMBER),
    "set": Operation(set, LIST, _per_element),
    "sorted": _listed(sorted),
    "str": Operation(formatting.text_of, TEXT),
    "sum": _over_items(_sum),
    "tuple": Operation(tuple, LIST, _per_element, iterates=True),
    "zip": _listed(zip),
    "json.dumps": Operation(_dumps, TEXT),
    "json.loads": Operation(lambda text, /: plain(json.loads(text)), cost=_scan),
    **{f"math.{name}": Operation(getattr(math, name), NUMBER) for name in _MATH.split()},
    **{f"math.{name}": Operation(_counting(getattr(math, name)), INTEGER) for name in ("factorial", "comb", "perm")},
    **{f"math.{name}": Operation(getattr(math, name), BOOLEAN) for name in ("isnan", "isinf", "isfinite", "isclose")},
    "math.isqrt": Operation(math.isqrt, INTEGER),
    "math.fsum": _over_items(math.fsum, NUMBER),
    "math.prod": _over_items(_product, NUMBER),
    **{
        f"statistics.{name}": Operation(_statistic(getattr(statistics, name)), NUMBER, _per_element, iterates=True)
        for name in ("mean", "median", "stdev", "pstdev", "variance")
    },
    "statistics.mode": Operation(statistics.mode, ANY, _per_element, iterates=True),
}

CONSTANTS = {"math.pi": math.pi, "math.e": math.e, "math.inf": math.inf, "true": True, "false": False, "null": None}


def _method(name: str, *owners: type) -> Callable[..., Any]:
    def call(value: Any, /, *args: Any, **kwargs: Any) -> Any:
        owner = next((owner for owner in owners if isinstance(value, owner)), None)
        if owner is None:
            raise TypeError(f"{type_name(value)} has no method {name}")
        if name == "format":
            return formatting.format_template(value, *args, **kwargs)
        result = getattr(owner, name)(value, *args, **kwargs)
        return list(result) if name in ("keys", "values", "items") else result

    return call


def _methods(names: str, gives: Shape, *owners: type, **traits: Any) -> dict[str, Operation]:
    traits = {"cost": _scan, **traits}
    return {f".{name}": Operation(_method(name, *owners), gives, **traits) for name in names.split()}


def _replace_cost(text: Any, old: Any = "", new: Any = "", *_: Any, **__: Any) -> float:
    return _scan(text) + (text.count(old) * len(new) / CHARS_PER_UNIT if isinstance(text, str) else 0)


def _strip_cost(text: Any, characters: Any = None) -> float:
    return _scan(text) * (1 + _scan(characters) * CHARS_PER_UNIT)


METHODS: dict[str, Operation] = {
    **_methods("lower upper title capitalize casefold swapcase removeprefix removesuffix format", TEXT, str),
    **_methods("strip lstrip rstrip", TEXT, str, cost=_strip_cost),
    **_methods("startswith endswith isdigit isdecimal isalpha isalnum isnumeric isspace islower isupper", BOOLEAN, str),
    **_methods("split rsplit splitlines partition rpartition", Shape.list_of(TEXT), str),
    **_methods("find rfind", INTEGER, str),
    **_methods("replace", TEXT, str, cost=_replace_cost),
    **_methods("join", TEXT, str, cost=lambda s, parts: len(s) * len(parts) // CHARS_PER_UNIT, iterates=True),
    **_methods("ljust rjust center zfill", TEXT, str, cost=lambda _, width, *__: width // CHARS_PER_UNIT),
    **_methods("count index", INTEGER, str, list, tuple, cost=lambda holder, item, *_: _contains_cost(item, holder)),
    **_methods("get", ANY, dict, cost=None, builds=False),
    **_methods("keys values items", LIST, dict),
    **_methods("copy", ANY, dict, list, set),
    **_methods("union intersection difference", LIST, set),
    **_methods("issubset issuperset", BOOLEAN, set),
    **_methods("is_integer", BOOLEAN, float),
}

OPERATIONS = SYNTAX | FUNCTIONS | METHODS
