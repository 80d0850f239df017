"""A chat's session and its slash commands, whatever they are shown on."""

import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from rich.text import Text

from toten.cli.choose_model import choice
from toten.cli.loading import load_tools
from toten.cli.loop_flags import LoopFlags
from toten.errors import UsageError
from toten.result import ENDED
from toten.session import Session
from toten.session.compaction import GOAL
from toten.tools.toolset import Tools
from toten.trace import events as ev
from toten.trace.figures import counted, dollars
from toten.trace.store import RunFilter, RunSummary
from toten.trace.stores import StoreLike, open_store
from toten.trace.terminal import one_line, printable
from toten.types import Status

_COMMAND = re.compile(r"/([a-z]+)(?:\s+(.*))?", re.DOTALL)
_RUNS_SEARCHED = 2000
_SESSIONS_LISTED = 15
_TURNS_RECAPPED = 3


class Conversation(ABC):
    """A method named `do_x` is the command `/x`, and its docstring is its help: arguments, two spaces, purpose."""

    def __init__(self, flags: LoopFlags, name: str | None, store: StoreLike, **more: Any) -> None:
        self._flags, self._chosen = flags, flags.choice()
        self.store = open_store(store)
        self.loop = flags.loop(self._chosen, store=self.store, on_event=self._on_event, **more)
        self.session = self._session(self._find(name) if name == "last" else name)
        self.is_over = False
        self.compacting = False

    @abstractmethod
    def show(self, event: ev.Event) -> None:
        """Show the work of a turn."""

    @abstractmethod
    def say(self, line: Text) -> None:
        """Show a line of the chat's own."""

    @abstractmethod
    def answer(self, finished: ev.RunFinished) -> None:
        """Show an approved answer."""

    def note(self, text: str, style: str = "dim") -> None:
        self.say(Text(printable(text), style))

    def _on_event(self, event: ev.Event) -> None:
        self.show(event)
        if isinstance(event, ev.RunStarted | ev.RunResumed):
            self.compacting = isinstance(event, ev.RunStarted) and "summarises" in event.labels
        elif isinstance(event, ev.RunFinished):
            self._ended(event)

    def _ended(self, event: ev.RunFinished) -> None:
        if event.status is Status.APPROVED:
            self.note("Older turns were summarised.") if self.compacting else self.answer(event)
        elif event.status is Status.CANCELLED:
            self.note("Cancelled." if self.compacting else "Cancelled. /continue takes it up again.", "yellow")
        else:
            self.note(f"Not approved ({event.status}). {event.final_answer}", "yellow")

    @property
    def commands(self) -> dict[str, Callable[[str], Awaitable[None]]]:
        return {name[3:]: getattr(self, name) for name in vars(Conversation) if name.startswith("do_")}

    def is_command(self, line: str) -> bool:
        """A path such as /etc/hosts is no command."""
        return bool(_COMMAND.fullmatch(line))

    async def hear(self, line: str) -> None:
        """Obey a command or pass on a message, and wait for the work that comes of it."""
        if not (found := _COMMAND.fullmatch(line)):
            self.session.steer(line)
            await self.session.await_idle()
        elif command := self.commands.get(found[1]):
            await command(found[2] or "")
        else:
            raise UsageError(f"There is no command /{found[1]}; /help lists them")

    def _session(self, session_id: str | None) -> Session[Any]:
        return Session(self.loop, session_id, labels=self._flags.labels(self._chosen))

    def _record(self, **changes: Any) -> None:
        """Keep the flags that each turn records in step with the session's settings."""
        self._flags = replace(self._flags, **changes)
        self.session.labels = self._flags.labels(self._chosen)

    def recent_turns(self) -> list[RunSummary]:
        """The latest runs of the store's sessions, newest first, without their compactions."""
        runs = self.store.runs(RunFilter(limit=_RUNS_SEARCHED))
        return [run for run in runs if run.session_id and not run.goal.startswith(GOAL)]

    def _find(self, name: str) -> str:
        if name != "last" and self.store.runs(RunFilter(session_id=name, limit=1)):
            return name
        known = list(dict.fromkeys(str(run.session_id) for run in self.recent_turns()))
        matches = known[:1] if name == "last" else [each for each in known if each.startswith(name)]
        if len(matches) != 1:
            raise UsageError(f"{'Several sessions match' if matches else 'No session matches'} {name} in {self.store}")
        return matches[0]

    def _switch(self, session_id: str | None) -> None:
        if self.session.busy:
            raise UsageError("A turn is under way; wait for it, or cancel it with Ctrl-C")
        old, self.session = self.session, self._session(session_id)
        for setting in ("model", "tools", "instructions", "thinking"):
            setattr(self.session, setting, getattr(old, setting))
        self.greet()

    def greet(self) -> None:
        """Say which session this is, and where it stood."""
        session = self.session
        about = f"{session.model.name} · {counted(len(session.tools), 'tool')} · session {session.id}"
        self.say(Text.assemble(("toten", "bold"), (printable(f"  {about}"), "dim")))
        self._recap(_TURNS_RECAPPED)
        if session.turns and session.turns[-1].status not in ENDED:
            self.note("The last turn is unfinished. /continue takes it up again.", "yellow")

    def _recap(self, count: int) -> None:
        turns = self.session.turns
        if len(turns) > count:
            self.note(f"… {len(turns) - count:,} earlier turns; /history shows them")
        for turn in turns[-count:]:
            self.say(Text.assemble(("› ", "cyan"), (one_line(turn.goal), "bold")))
            self.note(f"  {one_line(turn.final_answer or 'Unfinished.', 300)}")

    async def do_help(self, _: str) -> None:
        """List the commands."""
        for name, command in self.commands.items():
            arguments, _, purpose = str(command.__doc__).rpartition("  ")
            self.say(Text.assemble((f"/{name} {arguments}".ljust(25), "cyan"), purpose))
        self.note("Type during a turn to steer it. Ctrl-C cancels it. Alt-Enter adds a line. Ctrl-D leaves.")

    async def do_model(self, name: str) -> None:
        """[NAME]  Show or change the model."""
        if name:
            old = self._chosen
            new = replace(old, name=name) if old.base_url else choice(name, None, old.profile_name, exact=True)
            self.session.model, self._chosen = new.model(), new
            self._record()
        self.note(f"Model: {self.session.model.name}")

    async def do_thinking(self, level: str) -> None:
        """[LEVEL]  Show or set it: off, minimal, low, medium, high or tokens."""
        if level:
            self.session.thinking = int(level) if level.isdecimal() else level  # type: ignore[assignment]
        self.note(f"Thinking: {'as the model is set' if self.session.thinking is None else self.session.thinking}")

    async def do_tools(self, spec: str) -> None:
        """[FILE.py|NAME|-TOOL]  List the tools, add some, or take one away."""
        tools = self.session.tools
        if spec.startswith("-"):
            if tools.pop(spec[1:], None) is None:
                raise UsageError(f"There is no tool {spec[1:]}; /tools lists them")
        elif spec:
            self.session.tools = tools = Tools({**tools, **Tools(load_tools([spec]))})
            self._record(tools=[*(self._flags.tools or ()), spec])
        for name, each in tools.items():
            self.say(Text.assemble((one_line(name), "cyan"), "  ", (one_line(each.description, 100), "dim")))
        if not tools:
            self.note("No tools. Add some with /tools FILE.py, or built-in ones such as /tools files.")

    async def do_instructions(self, text: str) -> None:
        """[TEXT]  Show or replace the standing instructions."""
        if text:
            self.session.instructions = text
            self._record(instructions=text)
        self.note(f"Instructions: {self.session.instructions or 'none'}")

    async def do_usage(self, _: str) -> None:
        """Show what the session has used."""
        usage = self.session.usage
        tokens = "unknown" if usage.total_tokens is None else f"{usage.input_tokens:,} in, {usage.output_tokens:,} out"
        counts = f"Turns: {len(self.session.turns):,} · requests: {usage.requests:,}"
        self.note(f"{counts} · tokens: {tokens} · cost: {dollars(usage.cost)}")

    async def do_compact(self, keep: str) -> None:
        """[N]  Summarise all but the last N turns."""
        if keep and not keep.isdecimal():
            raise UsageError("Give the number of turns to keep, as in /compact 2")
        self.note(await self.session.acompact(int(keep) if keep else None) or "Nothing to summarise; try /compact 0.")

    async def do_then(self, message: str) -> None:
        """MESSAGE  Send a message after this turn, without steering it."""
        self.session.follow_up(message)
        await self.session.await_idle()

    async def do_continue(self, _: str) -> None:
        """Go on with no new message."""
        await self.session.aresume()

    async def do_history(self, _: str) -> None:
        """Show every turn."""
        self._recap(len(self.session.turns))

    async def do_sessions(self, _: str) -> None:
        """List the latest sessions."""
        latest = {run.session_id: run for run in reversed(self.recent_turns())}
        for run in sorted(latest.values(), key=lambda run: run.started)[-_SESSIONS_LISTED:]:
            when = f"  {run.started.astimezone():%Y-%m-%d %H:%M}  "
            self.say(Text.assemble((one_line(str(run.session_id)), "cyan"), (when, "dim"), one_line(run.goal, 50)))
        if not latest:
            self.note("No session is stored yet.")

    async def do_open(self, name: str) -> None:
        """ID  Reopen a session by its id, a prefix of it, or last."""
        if not name:
            raise UsageError("Give the session's id; /sessions lists them")
        self._switch(self._find(name))

    async def do_new(self, _: str) -> None:
        """Begin a new session."""
        self._switch(None)

    async def do_quit(self, _: str) -> None:
        """Leave."""
        self.is_over = True
