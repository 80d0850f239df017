"""The type that a model must write for `ask` or `task`, worked out from how the plan uses the result."""

from collections.abc import Iterable

from toten.declared import Schema, with_definitions
from toten.tools.shape import Shape

_MOST_SHARED = 1000


class Wish(Shape):
    """A shape that is unknown to the checker, and that learns from each use. Text, if no use says otherwise."""

    def __init__(self) -> None:
        super().__init__()
        self._exactly: Schema | None = None
        self._fields: dict[str, Wish] = {}
        self._item: Wish | None = None

    def used_as(self, schema: Schema) -> None:
        if self._exactly is None and Shape(schema).kinds:
            self._exactly = schema

    def used_for_field(self, name: str) -> "Wish":
        return self._fields.setdefault(name, Wish())

    def used_for_items(self) -> "Wish":
        self._item = self._item or Wish()
        return self._item

    def granted(self) -> Schema:
        """The schema that satisfies the uses."""
        definitions: Schema = {}
        schema = self._schema(definitions, 0)
        return {**schema, **definitions}

    def _schema(self, definitions: Schema, depth: int) -> Schema:
        if self._exactly is not None:
            for key in ("$defs", "definitions"):
                if key in self._exactly:
                    definitions.setdefault(key, {}).update(self._exactly[key])
            return {key: part for key, part in self._exactly.items() if key not in ("$defs", "definitions")}
        if self._fields and depth < 10:
            properties = {name: wish._schema(definitions, depth + 1) for name, wish in self._fields.items()}
            return {"type": "object", "properties": properties, "required": list(properties)}
        if self._item and depth < 10:
            return {"type": "array", "items": self._item._schema(definitions, depth + 1)}
        return {"type": "string"}


class Shared(Wish):
    """A value that may come from any of several wishes, so that each use tells them all."""

    def __init__(self, wishes: Iterable[Wish]) -> None:
        super().__init__()
        members = (each for wish in wishes for each in (wish._members if isinstance(wish, Shared) else [wish]))
        self._members: list[Wish] = list(dict.fromkeys(members))[-_MOST_SHARED:]

    def used_as(self, schema: Schema) -> None:
        for wish in self._members:
            wish.used_as(schema)

    def used_for_field(self, name: str) -> Wish:
        return Shared(wish.used_for_field(name) for wish in self._members)

    def used_for_items(self) -> Wish:
        return Shared(wish.used_for_items() for wish in self._members)


def either(shapes: list[Shape]) -> Shape:
    """The shape of a value that has one of these."""
    wishes = [shape for shape in shapes if isinstance(shape, Wish)]
    return Shared(wishes) if wishes else Shape.any_of(shapes)


def wish_for(given: Shape, wanted: Shape, depth: int = 0) -> None:
    """Tell a wish, and each wish inside a list or a dict, what its place needs."""
    if isinstance(given, Wish):
        given.used_as(with_definitions(wanted.schema, wanted.root))
    elif depth < 4:
        if isinstance(items := given.schema.get("items"), Shape):
            wish_for(items, wanted.item, depth + 1)
        for name, part in given.schema.get("properties", {}).items():
            if isinstance(part, Shape) and name in wanted.fields:
                wish_for(part, wanted.fields[name], depth + 1)
