"""Marks on untrusted data. A mark is a list of origins, and an empty one means that the data is trusted.

Marks follow from the record, so a resumed run has the same ones.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any
from urllib.parse import unquote, urlsplit

from toten.run.journal import Journal
from toten.trace import events as ev
from toten.trace.state import merged
from toten.trace.values import as_text

_URL = re.compile(r"https?://[^\s<>\"`\[\]]{1,2000}", re.IGNORECASE)
_CLOSING = ".,;:!?'*"


class Marks:
    """Knows, for one run, which calls hold untrusted data, and which URLs give nothing away."""

    def __init__(self, journal: Journal, started: ev.RunStarted, parent: "Marks | None") -> None:
        self._journal = journal
        self._inherited = started.untrusted
        self._beneath: dict[str, list[str]] = {}
        self._steps: dict[str, list[str]] = {}
        self._parent = parent
        self._urls: set[str] = set()
        self._unread: list[Iterable[ev.Event]] = []
        self._read = 0
        self._marked_calls: set[tuple[str, str]] = set()
        self._spilled: list[str] = []
        for event in journal.state.events:
            if isinstance(event, ev.CallEvent):
                self.add(event)
            elif isinstance(event, ev.SubagentEvent):
                self._spill(ev.innermost(event))

    @property
    def _root(self) -> "Marks":
        return self._parent._root if self._parent else self

    @property
    def spilled(self) -> list[str]:
        """The mark on data that effects may have stored, where any later call could read it back."""
        return self._root._spilled

    def add(self, event: ev.CallEvent) -> None:
        """Take note of a recorded call."""
        if not event.untrusted:
            return
        self._spill(event)
        address = event.address
        while address:
            self._beneath[address] = merged(self._beneath.get(address, ()), event.untrusted)
            address = address.rpartition("/")[0]

    def _spill(self, event: ev.Event) -> None:
        if isinstance(event, ev.CallStarted) and event.spills:
            self._root._spilled = merged(self.spilled, event.untrusted)

    def on_call(self, iteration: int, sources: Iterable[str]) -> list[str]:
        """The mark on a call: that of its sources, and of all that the planner had read when it wrote the plan."""
        if not self._beneath:
            return self._inherited
        return merged(*map(self.on, sources), *map(self.on, map(str, range(1, iteration))), self._inherited)

    def on(self, source: str) -> list[str]:
        """The mark on everything at or beneath an address. A step also stands for the sources of its value."""
        if source not in self._steps and (step := self._journal.find(ev.StepFinished, source)):
            self._steps[source] = merged(*(self.on(each) for each in step.sources if each != source))
        return merged(self._beneath.get(source, ()), self._steps.get(source, ()))

    def vouch(self, events: Iterable[ev.Event]) -> None:
        """Count the goals and web results among these events, such as an earlier turn's. They are read if needed."""
        self._root._unread.append(events)

    def is_public(self, url: Any) -> bool:
        """Whether a URL appears word for word in what the user wrote, or in a web result."""
        root = self._root
        record = root._journal.state.events
        root._urls.update(root._public_urls(record[root._read :]))
        root._read = len(record)
        while str(url) not in root._urls and root._unread:
            root._urls.update(root._public_urls(root._unread.pop()))
        return str(url) in root._urls

    def _public_urls(self, events: Iterable[ev.Event]) -> Iterator[str]:
        for event in map(ev.innermost, events):
            match event:
                case ev.RunStarted() if not (event.parent_address and event.untrusted):
                    yield from _urls_in([event.goal, event.context])
                case ev.Steered():
                    yield from _urls_in(event.message)
                case ev.CallStarted() if event.untrusted:
                    self._marked_calls.add((event.run_id, event.address))
                case ev.CallFinished(web=True):
                    # A search that echoes its query would make any URL public.
                    marked = (event.run_id, event.address) in self._marked_calls
                    sent = _loosely(as_text(event.arguments)) if marked else ""
                    yield from (url for url in _urls_in(event.result) if not sent or _loosely(url) not in sent)


def _loosely(text: str) -> str:
    return unquote(text).casefold().rstrip("/")


def _urls_in(json: Any) -> Iterator[str]:
    """Whole URLs only: where one is cut short could itself spell out a secret."""
    if isinstance(json, dict | list):
        for part in json.values() if isinstance(json, dict) else json:
            yield from _urls_in(part)
    elif isinstance(json, str):
        if len(json) <= 2000 and "://" in json and len(json.split()) == 1:
            yield json
        for url in _URL.findall(json):
            in_brackets = url.rpartition(")")[0]
            yield from filter(None, (url, url.rstrip(_CLOSING), in_brackets, in_brackets.rstrip(_CLOSING + ")")))


def is_trusted(source: str, trusted: Sequence[str]) -> bool:
    """Whether a name is listed, or a URL is on a listed host or beneath a listed URL."""
    if source in trusted:
        return True
    try:
        url = urlsplit(source)
    except ValueError:
        return False
    if not url.hostname or "@" in url.netloc or "\\" in source:  # parsers disagree on where these lead
        return False
    stays_beneath = ".." not in unquote(url.path) and source.isprintable()
    return any(
        url.hostname == each.lower() or (stays_beneath and "://" in each and source.startswith(each.rstrip("/") + "/"))
        for each in trusted
    )
