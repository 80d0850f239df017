"""The tools of MCP servers."""

from importlib.util import find_spec

from toten.errors import missing_extra

if find_spec("mcp") is None:
    raise missing_extra("mcp", "MCP")
