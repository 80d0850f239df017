"""The web tools."""

from importlib.util import find_spec

from toten.errors import missing_extra

if not all(map(find_spec, ("html_to_markdown", "pypdf", "selectolax", "w3lib"))):
    raise missing_extra("web", "Each web tool")
