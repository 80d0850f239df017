"""What a JSON Schema says about a value: its kinds, its fields and its items."""

import json
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from toten.declared import Schema
from toten.models.strict import resolve

_WORDS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
_WORDS |= {"array": "list", "object": "dict"}
_KINDS = {bool: "boolean", int: "integer", float: "number", str: "string", dict: "object", type(None): "null"}
_DEEPEST_SHOWN = 4
_MOST_FIELDS_SHOWN = 40
_MOST_VARIANTS = 64


def kind_of(value: Any) -> str:
    """The JSON Schema type of plain data."""
    return next((kind for base, kind in _KINDS.items() if isinstance(value, base)), "array")


class Shape:
    """A schema, read lazily, so that it may refer to itself. Its parts may be schemas or other shapes."""

    def __init__(self, schema: Any = None, root: Schema | None = None) -> None:
        self.schema: Schema = schema if isinstance(schema, dict) else {}
        self.root = self.schema if root is None else root

    @staticmethod
    def any_of(shapes: Iterable["Shape"]) -> "Shape":
        distinct = list({id(shape): shape for shape in shapes}.values())
        if len(distinct) == 1:
            return distinct[0]
        # Flattened now, so that a long chain of steps never recurses.
        variants = list({id(each.schema): each for shape in distinct for each in shape.variants}.values())
        return Shape({"anyOf": variants}) if 0 < len(variants) <= _MOST_VARIANTS else ANY

    @staticmethod
    def list_of(item: "Shape") -> "Shape":
        return Shape({"type": "array", "items": item})

    @cached_property
    def variants(self) -> list["Shape"]:
        """The alternatives, with references followed and unions flattened."""
        found = list({id(shape.schema): shape for shape in self._variants(())}.values())
        return found if len(found) <= _MOST_VARIANTS else [ANY]

    def _variants(self, seen: tuple[str, ...]) -> Iterator["Shape"]:
        schema = self.schema
        if isinstance(reference := schema.get("$ref"), str) and reference not in seen:
            yield from self._part(resolve(reference, self.root))._variants((*seen, reference))
        elif "type" not in schema and (options := schema.get("anyOf") or schema.get("oneOf")):
            for option in options:
                yield from option.variants if isinstance(option, Shape) else self._part(option)._variants(seen)
        elif "type" not in schema and len(schema.get("allOf", ())) == 1:
            yield from self._part(schema["allOf"][0])._variants(seen)
        else:
            yield self

    def _part(self, part: Any) -> "Shape":
        return part if isinstance(part, Shape) else Shape(part, self.root)

    def _own_kinds(self) -> list[str]:
        declared = self.schema.get("type") or [kind_of(choice) for choice in self.choices]
        kinds = [declared] if isinstance(declared, str) else declared
        if not all(kind in _WORDS for kind in kinds):
            return []
        return list(dict.fromkeys(kinds)) or (["object"] if "properties" in self.schema else [])

    @property
    def choices(self) -> list[Any]:
        return [self.schema["const"]] if "const" in self.schema else list(self.schema.get("enum", ()))

    @cached_property
    def kinds(self) -> frozenset[str]:
        """The JSON types that the value may have. Empty when anything goes."""
        each = [variant._own_kinds() for variant in self.variants]
        return frozenset(kind for kinds in each for kind in kinds) if all(each) else frozenset()

    @property
    def required(self) -> list[str]:
        """The fields that every value has, for a shape with one variant."""
        required = self.variants[0].schema.get("required", [])
        return required if isinstance(required, list) else []  # older drafts say `true` in the field itself

    @property
    def is_observed(self) -> bool:
        return any(isinstance(variant, Observed) for variant in self.variants)

    def may_be(self, *kinds: str) -> bool:
        return not self.kinds or not self.kinds.isdisjoint(kinds)

    @cached_property
    def fields(self) -> dict[str, "Shape"]:
        """The declared fields of every alternative."""
        found: dict[str, list[Shape]] = {}
        for variant in self.variants:
            for name, part in variant.schema.get("properties", {}).items():
                found.setdefault(name, []).append(variant._part(part))
        if self.is_open and len(self.variants) > 1:
            return dict.fromkeys(found, ANY)
        return {name: Shape.any_of(shapes) for name, shapes in found.items()}

    @cached_property
    def is_open(self) -> bool:
        """Whether the value may have fields that are not declared."""
        return not self.kinds or any(
            "object" in variant._own_kinds()
            and (
                not variant.schema.get("properties")
                or variant.schema.get("additionalProperties", False) is not False
                or variant.schema.keys() & {"patternProperties", "allOf", "anyOf", "oneOf"}
            )
            for variant in self.variants
        )

    @cached_property
    def item(self) -> "Shape":
        """One element of a list."""
        lists = [variant for variant in self.variants if "array" in variant._own_kinds()]
        if not self.kinds or not self.kinds <= {"array", "null"} or any("prefixItems" in v.schema for v in lists):
            return ANY
        return Shape.any_of(variant._part(variant.schema.get("items")) for variant in lists)

    @property
    def description(self) -> str:
        return " ".join(str(self.schema.get("description", "")).split())

    def __str__(self) -> str:
        """In brief, for a message."""
        return self.spell(depth=_DEEPEST_SHOWN - 2)

    def spell(self, documented: bool = False, depth: int = 0) -> str:
        """The shape in Python's words, such as `list[{name: str, price: float}]`."""
        return " | ".join(dict.fromkeys(variant._spell(documented, depth) for variant in self.variants))

    def _spell(self, documented: bool, depth: int) -> str:
        if self.choices:
            return " | ".join(json.dumps(choice, ensure_ascii=False) for choice in self.choices)
        words = [self._spell_kind(kind, documented, depth) for kind in self._own_kinds()]
        return " | ".join(words) or str(self.schema.get("title", "Any"))

    def _spell_kind(self, kind: str, documented: bool, depth: int) -> str:
        schema, deeper = self.schema, depth < _DEEPEST_SHOWN
        if kind == "array" and deeper and (schema.get("items") or "prefixItems" in schema):
            parts = schema.get("prefixItems") or [schema["items"]]
            inner = ", ".join(self._part(part).spell(documented, depth + 1) for part in parts)
            return f"{'tuple' if 'prefixItems' in schema else 'list'}[{inner}]"
        if kind == "object" and deeper and schema.get("properties"):
            names = list(self.fields)[: None if documented else _MOST_FIELDS_SHOWN]
            more = ["…"] * (len(names) < len(self.fields))
            return "{" + ", ".join([*(self._spell_field(name, documented, depth) for name in names), *more]) + "}"
        if kind == "object" and deeper and isinstance(values := schema.get("additionalProperties"), dict):
            return f"dict[str, {self._part(values).spell(documented, depth + 1)}]"
        limits = ("format", "pattern", "minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "maxLength")
        bounds = ", ".join(f"{key} {schema[key]}" for key in limits if key in schema and documented)
        return _WORDS.get(kind, kind) + (f" ({bounds})" if bounds else "")

    def _spell_field(self, name: str, documented: bool, depth: int) -> str:
        field = self.fields[name]
        optional = "?" if documented and "required" in self.schema and name not in self.required else ""
        about = f" ({field.description})" if documented and field.description else ""
        key = name if name.isidentifier() else json.dumps(name)
        return f"{key}{optional}: {field.spell(documented, depth + 1)}{about}"


ANY = Shape()
TEXT, INTEGER, NUMBER, BOOLEAN, NULL, LIST, RECORD = (
    Shape({"type": kind}) for kind in ("string", "integer", "number", "boolean", "null", "array", "object")
)


class Observed(Shape):
    """The shape of one value that is at hand, as opposed to what a schema promises of every value."""


_BY_KIND = {kind: Observed({"type": kind}) for kind in _WORDS}


def shape_of(value: Any, depth: int = 0) -> Shape:
    """The shape of plain data."""
    if depth < _DEEPEST_SHOWN and isinstance(value, dict) and 0 < len(value) <= 100:
        if all(isinstance(key, str) for key in value):
            return Observed({"type": "object", "properties": {k: shape_of(v, depth + 1) for k, v in value.items()}})
    elif depth < _DEEPEST_SHOWN and isinstance(value, list) and 0 < len(value) <= 16:
        return Observed({"type": "array", "items": Shape.any_of(shape_of(item, depth + 1) for item in value)})
    return _BY_KIND[kind_of(value)]
