"""The page: one file with its style, its script and its data, which asks nothing of any other host."""

import base64
import hashlib
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from string import Template
from typing import Any

from pydantic_core import to_json

from toten.trace.state import AgentLoopState
from toten.trace.viewer.node import TONES
from toten.trace.viewer.payload import run_payload

_SCRIPTS = ("dom", "values", "trace", "graph", "timeline", "inspector", "run", "list", "app")


def page(runs: AgentLoopState | Iterable[AgentLoopState], *, back: str | None = None) -> str:
    """A self-contained page for one run or several, on which `#RUN_ID` opens one. `back` is a page to link to."""
    states = [runs] if isinstance(runs, AgentLoopState) else runs
    return _filled({"runs": [run_payload(state) for state in states], "back": back}, "'none'")


def served_page(store: str) -> str:
    """The page that asks its own server for runs."""
    return _filled({"store": store}, "'self'")


def _filled(data: dict[str, Any], connect: str) -> str:
    # With no "<" in it, nothing in the data can close its element or open a comment.
    json = to_json({**data, "tones": TONES}, inf_nan_mode="null").decode().replace("<", "\\u003c")
    return Template(_asset("page.html")).substitute(_fixed_parts(), data=json, connect=connect)


@cache
def _fixed_parts() -> dict[str, str]:
    script = "\n".join(['"use strict";', *(_asset(f"{name}.js") for name in _SCRIPTS)])
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return {"script": script, "digest": digest, "style": _asset("style.css")}


@cache
def _asset(name: str) -> str:
    return files(__package__).joinpath("assets", name).read_text(encoding="utf-8")
