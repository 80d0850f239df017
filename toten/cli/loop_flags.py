"""The flags that describe a loop. Every command that makes one takes them, and its runs record them."""

import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from typing import Annotated, Any

from typer import Option

from toten.cli import options
from toten.cli.choose_model import Choice, choice
from toten.cli.loading import load_tools
from toten.errors import UsageError
from toten.loop import AgenticLoop
from toten.run.limits import Limits
from toten.run.policy import Trust


@dataclass(frozen=True, kw_only=True)
class LoopFlags:
    """Each field is an option of every command that is marked `takes_loop_flags`."""

    tools: options.Tools = None
    model: options.Model = None
    base_url: options.BaseUrl = None
    profile: options.Profile = None
    instructions: Annotated[str, Option(help="Standing instructions for every phase.")] = ""
    max_iterations: Annotated[int, Option(min=1, help="How many plans to try.")] = 6
    limit: options.Limit = None
    workspace: options.Workspace = None
    runtime: options.Runtime = None
    trust: Annotated[
        list[str] | None,
        Option(metavar="SOURCE", help="A host, URL, tool or server whose results you trust. May be repeated."),
    ] = None
    trust_effect: Annotated[
        list[str] | None, Option(metavar="TOOL", help="A tool that may act on untrusted data unasked. May be repeated.")
    ] = None

    def choice(self) -> Choice:
        """The model that the flags, the environment and the profile come to."""
        return choice(self.model, self.base_url, self.profile)

    def loop(self, chosen: Choice, **more: Any) -> AgenticLoop:
        """The loop that the flags describe. `more` goes to `AgenticLoop` as it is."""
        if self.runtime or self.workspace:
            from toten.tools.runtimes.named import named_runtime  # most runs need none

            more["runtime"] = named_runtime(self.runtime, self.workspace)
        return AgenticLoop(
            chosen.model(),
            load_tools(self.tools or ()),
            instructions=self.instructions,
            max_iterations=self.max_iterations,
            limits=limits_from(self.limit or ()),
            trust=Trust(sources=self.trust or (), effects=self.trust_effect or ()),
            **more,
        )

    def labels(self, chosen: Choice) -> dict[str, Any]:
        """What a run records, so that `toten resume` can make its loop again."""
        return {"command": {"folder": os.getcwd(), "flags": asdict(self) | chosen.flags}}


def takes_loop_flags(command: options.Command) -> options.Command:
    return options.grouped(command, LoopFlags)


def limits_from(flags: Iterable[str]) -> Limits:
    """The limits that `--limit` sets. Of two with one name, the later holds."""
    names, given = [field.name for field in fields(Limits)], dict[str, Any]()
    for flag in flags:
        spelled, _, text = map(str.strip, flag.partition("="))
        if (name := spelled.replace("-", "_")) not in names:
            raise UsageError(f"There is no limit {spelled}; they are {', '.join(names)}")
        try:
            number = None if text.lower() in ("none", "null") else float(text)
        except ValueError:
            raise UsageError(
                f"The limit {spelled} must be a number or none, as in {spelled}=100, not {text!r}"
            ) from None
        given[name] = int(number) if number is not None and number.is_integer() else number
    return Limits(**given)
