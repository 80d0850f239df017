"""JSON Schemas rewritten for providers' strict modes."""

import re
from typing import Any

from toten.declared import Schema
from toten.models.model import ReplySchema

_DROPPED = {"default", "title", "discriminator", "examples", "$schema", "deprecated", "readOnly", "writeOnly"}
_DROPPED |= {"uniqueItems", "contains", "minProperties", "maxProperties"}  # refused, and validated here all the same
_FORMATS = {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
_BEYOND_STRICT = {"allOf", "not", "if", "prefixItems", "patternProperties", "dependentRequired", "dependentSchemas"}
_MAPS = {"properties", "$defs", "definitions"}
_LISTS = {"anyOf", "allOf", "prefixItems"}


def wire_name(name: str) -> str:
    """A name that every provider accepts."""
    return re.sub(r"[^a-zA-Z0-9_-]+", "_", name).strip("_")[:64] or "Reply"


def resolve(reference: str, root: Schema) -> Any:
    """What a `$ref` within `root` points at. One that points elsewhere allows anything."""
    target: Any = root if reference.startswith("#") else {}
    for part in reference.split("/")[1:]:
        target = target.get(part.replace("~1", "/").replace("~0", "~"), {}) if isinstance(target, dict) else {}
    return target


def reply_schema(name: str, schema: Schema) -> ReplySchema:
    """An object's schema for the wire: strict where that loses nothing, and otherwise as it is."""
    try:
        return ReplySchema(wire_name(name), _strict(schema, schema), strict=True)
    except _NotStrict:
        return ReplySchema(wire_name(name), schema, strict=False)


class _NotStrict(Exception):
    """Strict mode would forbid a value that the schema allows."""


def _strict(node: Any, root: Schema, inlining: bool = False) -> Schema:
    if not isinstance(node, dict) or _BEYOND_STRICT & node.keys():
        raise _NotStrict
    if reference := node.get("$ref"):
        siblings = {key: value for key, value in node.items() if key != "$ref" and key not in _DROPPED}
        if not siblings:
            return {"$ref": reference}
        if inlining:  # once more could go on for ever
            return {"anyOf": [{"$ref": reference}], **siblings}
        return _strict({**resolve(reference, root), **siblings}, root, inlining=True)
    strict: Schema = {}
    for key, value in node.items():
        key = "anyOf" if key == "oneOf" else key
        if key in _MAPS:
            strict[key] = {name: _strict(part, root, inlining) for name, part in value.items()}
        elif key in _LISTS:
            strict[key] = [_strict(part, root, inlining) for part in value]
        elif key == "items":
            strict[key] = _strict(value, root, inlining)
        elif key not in _DROPPED and (key != "format" or value in _FORMATS):
            strict[key] = value
    if node.get("default") not in (None, "", []):
        strict["description"] = f"{node.get('description', '')} Default: {node['default']!r}.".lstrip()
    if not strict.keys() & {"type", "anyOf", "enum", "const"} or (node.get("type") == "array" and "items" not in node):
        raise _NotStrict
    if "properties" in node or node.get("type") == "object":
        strict.update(required=_all_required(node), additionalProperties=False)
    return strict


def _all_required(node: Schema) -> list[str]:
    if (
        not isinstance(node.get("required", []), list)
        or "properties" not in node
        or node.get("additionalProperties", False) is not False
    ):
        raise _NotStrict
    for name, part in node["properties"].items():
        # To require a field that has no neutral value would make the model invent one.
        if name not in node.get("required", ()) and "default" not in part and part.get("type") != "array":
            raise _NotStrict
    return list(node["properties"])
