"""An MCP result as a value that a plan can use."""

import base64
import json
from contextlib import suppress
from typing import Any

from mcp import types

from toten.errors import UsageError
from toten.files import File

UNSTRUCTURED = {"anyOf": [{"type": "string"}, {"type": "array"}]}
"""Text, or a list of texts and files. Text is never parsed, or a file that happens to hold JSON would change type."""


class ServerError(Exception):
    """The server says that the call failed."""


def value_of(result: types.CallToolResult, structured: bool) -> Any:
    """What fits the tool's output schema if it has one, and `UNSTRUCTURED` if not."""
    if structured and not result.is_error:
        return result.structured_content
    parts = [_part(each) for each in result.content]
    if not parts and result.structured_content is not None:
        parts = [json.dumps(result.structured_content, ensure_ascii=False)]
    texts = [part for part in parts if isinstance(part, str)]
    if result.is_error:
        raise ServerError("\n".join(texts))
    return "\n".join(texts) if len(texts) == len(parts) else parts


def _part(content: types.ContentBlock) -> str | File:
    match content:
        case types.TextContent(text=text) | types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink():
            return f"[{content.name}]({content.uri})"
        case (
            types.ImageContent(data=data, mime_type=kind)
            | types.EmbeddedResource(resource=types.BlobResourceContents(blob=data, mime_type=kind))
        ):
            with suppress(UsageError, ValueError):
                return File(base64.b64decode(data), kind)
    return f"[{content.type} content, which a model cannot be shown]"
