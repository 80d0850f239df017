"""A chat on a terminal. What is finished scrolls away above; what is under way stands over the line being typed."""

import asyncio
import shlex
from contextlib import redirect_stderr, redirect_stdout, suppress
from functools import lru_cache
from typing import Any, TextIO, cast

from prompt_toolkit import ANSI, PromptSession
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.patch_stdout import StdoutProxy
from prompt_toolkit.shortcuts import CompleteStyle
from rich.console import Console, RenderableType
from rich.text import Text

from toten.cli import approval
from toten.cli.chat.conversation import Conversation
from toten.cli.chat.markdown import markdown, tail
from toten.cli.loop_flags import LoopFlags
from toten.cli.narration import Narration
from toten.errors import TotenError, describe
from toten.run.policy import Approver
from toten.trace import events as ev
from toten.trace.terminal import printable
from toten.trace.values import as_text
from toten.types import Decision, Pending

_FRAME_SECONDS = 0.1


class Screen(Conversation):
    def __init__(self, flags: LoopFlags, name: str | None, approve: Approver | None, **more: Any) -> None:
        super().__init__(flags, name, approve=approve or self._approve, **more)
        self._console = Console(force_terminal=True, highlight=False)
        self._narration = Narration(self.say, lambda: self._console.width)
        self._asking: tuple[Pending, asyncio.Future[Decision | None]] | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._draft = lru_cache(1)(lambda text, _width: self._ansi(markdown(tail(text))))
        self._prompt: PromptSession[str] = PromptSession(
            self._above,
            placeholder=self._hint,
            history=InMemoryHistory([printable(run.goal) for run in reversed(self.recent_turns())]),
            completer=WordCompleter([f"/{name}" for name in self.commands], sentence=True),
            complete_style=CompleteStyle.READLINE_LIKE,
            key_bindings=self._keys(),
            erase_when_done=True,
        )
        self._prompt.default_buffer.accept_handler = self._accept

    async def run(self) -> None:
        self.greet()
        self.note("/help lists the commands.\n")
        animation = asyncio.create_task(self._animate())
        with StdoutProxy(sleep_between_writes=0.02, raw=True) as proxy:
            out = cast(TextIO, proxy)
            with redirect_stdout(out), redirect_stderr(out), suppress(EOFError):
                await self._prompt.prompt_async()
        animation.cancel()
        self.session.cancel()
        await asyncio.gather(*self._tasks)
        if self.session.turns:
            self.note(f"To come back, add to the same command: --session {shlex.quote(self.session.id)}")

    # Showing

    def show(self, event: ev.Event) -> None:
        self._narration(event)

    def say(self, line: Text) -> None:
        print(self._ansi(line, soft_wrap=True), end="", flush=True)

    def answer(self, finished: ev.RunFinished) -> None:
        text = finished.final_answer
        is_data = not isinstance(finished.output, str) and text == as_text(finished.output)
        print(f"\n{self._ansi(Text(printable(text)) if is_data else markdown(text))}", flush=True)

    def _ansi(self, renderable: RenderableType, **options: Any) -> str:
        with self._console.capture() as captured:
            self._console.print(renderable, **options)
        return captured.get()

    def _above(self) -> ANSI:
        """The live part, and the prompt's own mark."""
        if self._asking:
            return ANSI(self._ansi(Text("? ", "bold yellow"), end=""))
        lines = [self._ansi(line, no_wrap=True, overflow="ellipsis") for line in self._narration.underway.lines()]
        if draft := self._narration.underway.draft:
            lines = ["\n", *self._draft(draft, self._console.width).splitlines(keepends=True), *lines]
        room = max(self._console.height - 4, 1)
        return ANSI("".join([*lines[-room:], self._ansi(Text("› ", "bold cyan"), end="")]))

    def _hint(self) -> ANSI:
        hint = "Ctrl-D decides later" if self._asking else "Type to steer · Ctrl-C cancels" * self.session.busy
        return ANSI(self._ansi(Text(hint, "bright_black"), end=""))

    async def _animate(self) -> None:
        while True:
            was_busy = self.session.busy
            await asyncio.sleep(_FRAME_SECONDS)
            if was_busy or self.session.busy:
                self._prompt.app.invalidate()

    # Typing

    def _keys(self) -> KeyBindings:
        keys = KeyBindings()

        @keys.add("c-c")
        @keys.add("<sigint>")
        def _(event: KeyPressEvent) -> None:
            if self.session.busy:
                self.session.cancel()
            elif event.current_buffer.text:
                event.current_buffer.reset()
            else:
                self.note("Ctrl-D or /quit leaves.")

        @keys.add("c-d")
        def _(event: KeyPressEvent) -> None:
            if event.current_buffer.text:
                event.current_buffer.delete()
            elif self._asking:
                self._decide(None)
            else:
                event.app.exit(exception=EOFError)

        @keys.add("escape", "enter")
        def _(event: KeyPressEvent) -> None:
            event.current_buffer.insert_text("\n")

        return keys

    def _accept(self, buffer: Buffer) -> bool:
        if not (line := buffer.text.strip()):
            return False
        is_command = self.is_command(line)
        if self._asking and not (is_command and line[1:].split()[0] in self.commands):
            self.say(Text.assemble(("? ", "bold yellow"), printable(line)))
            try:
                self._decide(approval.parse(self._asking[0], line))
            except ValueError as error:
                self.note(str(error), "yellow")
            return False
        if is_command or self.compacting or not self.session.busy:  # a steering message is shown as the run records it
            self.say(Text.assemble(("› ", "bold cyan"), (printable(line), "bold")))
        self._tasks.add(task := asyncio.create_task(self._carry_out(line)))
        task.add_done_callback(self._tasks.discard)
        return False

    async def _carry_out(self, line: str) -> None:
        try:
            await self.hear(line)
        except Exception as error:
            if getattr(error, "state", None) is None:  # otherwise the run's last event has said it
                self.note(str(error) if isinstance(error, TotenError) else describe(error), "red")
        app = self._prompt.app
        if self.is_over and app.is_running and not app.is_done:
            app.exit(exception=EOFError)
        app.invalidate()

    async def _approve(self, pending: Pending) -> Decision | None:
        buffer = self._prompt.default_buffer
        typed = buffer.text  # begun before the question was put, so it is no answer to it
        buffer.reset()
        head, _, rest = approval.render(pending).partition("\n")
        self.say(Text.assemble((head, "bold yellow"), "\n", rest))
        self._asking = pending, asyncio.get_running_loop().create_future()
        try:
            return await self._asking[1]
        finally:
            self._asking = None
            buffer.reset()
            buffer.insert_text(typed)

    def _decide(self, decision: Decision | None) -> None:
        if self._asking and not self._asking[1].done():
            self._asking[1].set_result(decision)
