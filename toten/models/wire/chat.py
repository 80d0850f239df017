"""Messages and tools, written in OpenAI's chat protocol."""

import hashlib
import re
from collections.abc import Sequence
from typing import Any

from pydantic_core import from_json

from toten.errors import UsageError
from toten.files import PDF, File
from toten.messages import Message, ToolCall
from toten.models.model import ToolSchema
from toten.models.providers import Provider
from toten.models.strict import wire_name

Json = dict[str, Any]

_LEGAL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


class UnsupportedFileError(UsageError):
    """The model cannot take a file that it was given."""


def legal_name(name: str) -> str:
    """The name if every provider accepts it, and otherwise a stand-in that no other name gets."""
    return name if _LEGAL_NAME.fullmatch(name) else f"{wire_name(name)[:54]}_{_digest(name)}"


def tools(offered: Sequence[ToolSchema]) -> list[Json]:
    return [{"type": "function", "function": {**vars(each), "name": legal_name(each.name)}} for each in offered]


def messages(history: Sequence[Message], provider: Provider, has_tools: bool) -> list[Json]:
    written: list[Json] = []
    returned: list[File] = []
    for index, message in enumerate(history):
        if message.role == "assistant":
            written.append(_assistant(message, provider, has_tools))
        elif message.role == "tool":
            call_id = _call_id(message.tool_call_id or "", provider)
            written.append({"role": "tool", "tool_call_id": call_id, "content": message.content})
            returned += message.files
            # A tool's message cannot hold files, and nothing may come between the results of one reply.
            if returned and (index + 1 == len(history) or history[index + 1].role != "tool"):
                written.append(
                    {"role": "user", "content": _parts("The tools returned these files.", returned, provider)}
                )
                returned = []
        else:
            content = _parts(message.content, message.files, provider) if message.files else message.content
            written.append({"role": message.role, "content": content})
    return written


def _assistant(message: Message, provider: Provider, has_tools: bool) -> Json:
    written: Json = {"role": "assistant", "content": message.content, **(provider.with_tools if has_tools else {})}
    written.update(_echoed(message.opaque or {}, provider))
    if message.tool_calls:
        first, *rest = (_call(call, provider) for call in message.tool_calls)
        written.update(content=message.content or None, tool_calls=[{**provider.with_first_call, **first}, *rest])
    return written


def _call(call: ToolCall, provider: Provider) -> Json:
    # Servers parse the arguments in a history, and reject all of it for one that is not an object.
    function = {"name": legal_name(call.name), "arguments": call.arguments if is_object(call.arguments) else "{}"}
    return {
        "id": _call_id(call.id, provider),
        "type": "function",
        "function": function,
        **_echoed(call.opaque, provider),
    }


def text_field(holder: Json, name: str) -> str:
    """A field of a reply that is text, or absent. Anything else fails here, where it counts as the server's fault."""
    if not isinstance(value := holder.get(name) or "", str):
        raise TypeError(f"its {name} is not text")
    return value


def is_object(text: str) -> bool:
    """Whether the text is one whole JSON object."""
    try:
        return isinstance(from_json(text, allow_inf_nan=False), dict)
    except ValueError:
        return False


def _echoed(opaque: Json, provider: Provider) -> Json:
    return {key: value for key, value in opaque.items() if key in provider.echoes}


def _call_id(given: str, provider: Provider) -> str:
    return given if not provider.call_ids or re.fullmatch(provider.call_ids, given) else _digest(given)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:9]


def _parts(text: str, files: Sequence[File], provider: Provider) -> list[Json]:
    # Files come first: they stay the same from one request to the next, so a provider's cache can cover them.
    distinct = {(file.name, file.source): file for file in files}.values()
    labelled = (({"type": "text", "text": f"File {file.name}:"}, _file(file, provider)) for file in distinct)
    return [*(part for pair in labelled for part in pair), {"type": "text", "text": text}]


def _file(file: File, provider: Provider) -> Json:
    if file.media_type != PDF:
        if not provider.images:
            raise UnsupportedFileError(f"This provider takes no images, so {file.name} needs another model")
    elif provider.pdf is None:
        raise UnsupportedFileError(
            f"This provider takes no PDFs; pass the text of {file.name}, or its pages as images, or use another model"
        )
    elif provider.pdf == "file" and file.url:
        raise UnsupportedFileError(f"This provider takes no PDF by its URL; download {file.name}, and pass the file")
    elif provider.pdf != "image_url":
        return {"type": "file", "file": {"filename": file.name, "file_data": file.source}}
    return {"type": "image_url", "image_url": {"url": file.source}}
