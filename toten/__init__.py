"""toten runs a goal through Plan → Act → Critic, and keeps the whole record."""

import lazy_loader

# The public names are listed in __init__.pyi. Each is imported on first use, so a program loads only what it needs.
__getattr__, _, _public = lazy_loader.attach_stub(__name__, __file__)

# These raise where their extra is missing, so they are not listed: `import *` and `help` would fail on them.
_NEED_AN_EXTRA = {
    *("fetch_tool", "post_tool", "search_tool", "wikipedia_tool"),
    *("MCPServer", "mcp_server", "mcp_servers", "mcp_tools", "serve_mcp"),
    *("OpenTelemetry", "transcribe_tool"),
}
__all__ = [name for name in _public if name not in _NEED_AN_EXTRA]


def __dir__() -> list[str]:
    return __all__.copy()
