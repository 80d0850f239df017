"""The `mcpServers` JSON file that desktop apps and editors share."""

import json
import os
import re
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AliasChoices, BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from toten.errors import UsageError
from toten.tools.mcp.server import MCPServer
from toten.tools.tool import Tool

_VARIABLE = re.compile(r"\$\{(?:env:)?([\w:-]+?)(?::-([^}]*))?\}")


def _filled(text: str) -> str:
    def value(found: re.Match[str]) -> str:
        if (given := os.environ.get(found[1]) or found[2]) is None:
            raise ValueError(f"set {found[1]} in the environment")
        return given

    return _VARIABLE.sub(value, text)


Text = Annotated[str, AfterValidator(_filled)]
Place = Annotated[Text, AfterValidator(os.path.expanduser)]


class _Entry(BaseModel):
    """Other programs keep settings of their own here, so unknown keys pass."""

    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, coerce_numbers_to_str=True)

    type: Literal["stdio", "http", "streamable-http", "streamableHttp", "streamable_http"] = Field("http", exclude=True)
    command: Place | None = None
    args: list[Text] = []
    env: dict[str, Text] | None = None
    cwd: Place | None = None
    url: Text | None = Field(None, validation_alias=AliasChoices("url", "serverUrl", "httpUrl"))
    headers: dict[str, Text] | None = None
    only: list[str] | None = None
    read_only: list[str] = []
    trust_hints: bool = False
    prefix: str | None = None
    start_timeout: float = Field(60, gt=0)


def mcp_tools(path: str | PathLike[str]) -> list[Tool]:
    """Start the servers in a file, side by side, and give their tools. The servers last until the process exits."""
    servers = mcp_servers(path)
    for server in servers:
        server.start()
    try:
        return [each for server in servers for each in server.tools()]
    except BaseException:
        for server in servers:
            server.close()
        raise


def mcp_servers(path: str | PathLike[str]) -> list[MCPServer]:
    """The servers in a file, not yet started. An entry that was read before gives the same server."""
    try:
        whole = json.loads(Path(path).expanduser().read_bytes(), object_pairs_hook=_without_repeats)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid JSON, which has no comments or trailing commas: {error}") from None
    entries = whole.get("mcpServers", whole.get("servers")) if isinstance(whole, dict) else None
    if not isinstance(entries, dict) or not all(isinstance(entry, dict) for entry in entries.values()):
        raise UsageError(f'{path} must have the form {{"mcpServers": {{"NAME": {{"command": ..., "args": [...]}}}}}}')
    servers = []
    for name, entry in entries.items():
        try:
            if not entry.get("disabled"):
                servers.append(_server(name, _Entry.model_validate(entry).model_dump_json()))
        except ValidationError as error:
            first = error.errors()[0]
            place, problem = ".".join(map(str, [name, *first["loc"]])), first["msg"].removeprefix("Value error, ")
            raise UsageError(f"{path}, at {place}: {problem}") from None
    if not servers:
        raise UsageError(f"{path} has no MCP server that is not disabled")
    return servers


@lru_cache(256)
def _server(name: str, settings: str) -> MCPServer:
    return MCPServer(name, **json.loads(settings))


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if found.setdefault(key, value) is not value:
            raise ValueError(f'"{key}" is given twice')
    return found
