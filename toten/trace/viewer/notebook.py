"""A run as a notebook's output. Its summary needs no script, so it shows where a notebook is not trusted too."""

from html import escape

from toten.trace.preview import preview
from toten.trace.state import AgentLoopState
from toten.trace.terminal import visible
from toten.trace.viewer.node import RESULT, TONES, Node
from toten.trace.viewer.outline import outline
from toten.trace.viewer.pages import page

MOST_PAGE_CHARS = 2_000_000
_MOST_ROWS = 30
_COLOURS = {"good": "#1f9254", "bad": "#d9483d", "warn": "#b9770e", "wait": "#8b5fd6", "live": "#3f72e0"}
_CELL = "text-align:left;vertical-align:top;padding:2px 12px 2px 0;white-space:pre-wrap;overflow-wrap:anywhere"


def notebook_html(state: AgentLoopState) -> str:
    """The outcome and the steps, with the whole viewer folded away beneath them."""
    root = outline(state)
    nodes = [node for each in root.children for node in (each, *each.children) if node.kind != "request"]
    rows = [_row(node) for node in nodes[:_MOST_ROWS]]
    if nodes[_MOST_ROWS:]:
        rows.append(f'<tr><td colspan="3" style="{_CELL}">and {len(nodes) - _MOST_ROWS:,} more</td></tr>')
    # MathJax would take the text between two dollar signs for a formula.
    return f"""<div class="tex2jax_ignore mathjax_ignore"
style="border-left:3px solid {_colour(root)};padding:4px 12px">
<div><b style="color:{_colour(root)}">{_text(root.state)}</b>
<span style="opacity:.7">{root.figures}</span></div>
<div style="margin:6px 0;font-size:1.15em;white-space:pre-wrap;overflow-wrap:anywhere">{_text(root.text, 5000)}</div>
<table style="margin:0;table-layout:auto">{"".join(rows)}</table>{_viewer(state)}</div>"""


def _row(node: Node) -> str:
    if node.kind == "iteration":
        return f'<tr><th colspan="3" style="{_CELL}">{node.title}</th></tr>'
    said = node.error or (f"→ {preview(node.values[RESULT], 200)}" if RESULT in node.values else node.text)
    cells = [
        f'<span style="color:{_colour(node)}">●</span>',
        f"<code>{_text(node.spelled)}</code>",
        _text(said or node.state),
    ]
    return "<tr>" + "".join(f'<td style="{_CELL}">{cell}</td>' for cell in cells) + "</tr>"


def _viewer(state: AgentLoopState) -> str:
    if len(whole := page(state)) > MOST_PAGE_CHARS:
        return "<p>The whole trace is too large for a notebook; <code>toten.trace.viewer.page</code> gives it.</p>"
    return (
        '<details><summary style="cursor:pointer;display:list-item">The whole trace</summary><iframe title="Trace" '
        f'sandbox="allow-scripts" loading="lazy" style="width:100%;height:720px;border:0" srcdoc="{escape(whole)}">'
        "</iframe></details>"
    )


def _colour(node: Node) -> str:
    return _COLOURS.get(TONES.get(node.state, ""), "gray")


def _text(text: str, most: int = 300) -> str:
    return escape(visible(text[:most], but="\n\t")) + "…" * (len(text) > most)
