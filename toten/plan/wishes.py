"""The type that a model must write for `ask` or `task`, worked out from how the plan uses the result."""

from toten.declared import Schema
from toten.tools.shape import Shape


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
