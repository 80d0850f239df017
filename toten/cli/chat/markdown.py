"""An answer as Markdown, with none of its text hidden."""

from markdown_it import MarkdownIt
from rich.markdown import Markdown

from toten.trace.terminal import printable

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
_TAIL_CHARS = 4000


def markdown(text: str) -> Markdown:
    """Tags stay as text, links show where they lead, and a line break stays one."""
    shown = Markdown("", hyperlinks=False, code_theme="ansi_dark")
    shown.parsed = _PARSER.parse(printable(text))
    for token in (child for block in shown.parsed for child in block.children or ()):
        token.content = printable(token.content)  # an entity can spell a control character
        if token.type == "softbreak":
            token.type = "hardbreak"
    return shown


def tail(text: str) -> str:
    """The end of a growing text, which is all that a screen has room for, in a code block if it is cut inside one."""
    if len(text) <= _TAIL_CHARS:
        return text
    cut = text.find("\n", -_TAIL_CHARS, -_TAIL_CHARS // 2) + 1 or len(text) - _TAIL_CHARS
    return "```\n" * (text.count("```", 0, cut) % 2) + text[cut:]
