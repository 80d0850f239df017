"""The flags that describe a loop. Every command that makes one takes them, and its runs record them."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from functools import wraps
from typing import Annotated, Any

from typer import Option

from toten.cli import options
from toten.cli.choose_model import Choice, choice
from toten.errors import UsageError
from toten.run.limits import Limits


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
    workspace: Annotated[
        str | None, Option(metavar="DIR", help="The folder that file and shell tools work in. Default: this one.")
    ] = None
    runtime: Annotated[
        str | None, Option(help="Where commands run: confined (default), host, host-unasked, memory or ssh://HOST.")
    ] = None
    trust: Annotated[
        list[str] | None,
        Option(metavar="SOURCE", help="A host, URL, tool or server whose results you trust. May be repeated."),
    ] = None
    trust_effect: Annotated[
        list[str] | None, Option(metavar="TOOL", help="A tool that may act on untrusted data unasked. May be repeated.")
    ] = None

    def settle(self, **more: Any) -> tuple[Choice, dict[str, Any]]:
        """The model that the flags, the environment and the profile come to, and the settings for `make_loop`."""
        chosen = choice(self.model, self.base_url, self.profile)
        return chosen, vars(self) | chosen.flags | more


def takes_loop_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command an option for each field of `LoopFlags`, and gather them into its parameter `flags`."""
    shared = inspect.signature(LoopFlags).parameters

    @wraps(command)
    def spread(**given: Any) -> None:
        flags = LoopFlags(**{name: given.pop(name) for name in shared})
        command(flags=flags, **given)

    parameters = [
        each.replace(kind=each.KEYWORD_ONLY)
        for own in inspect.signature(command).parameters.values()
        for each in (shared.values() if own.name == "flags" else [own])
    ]
    vars(spread)["__signature__"] = inspect.Signature(parameters)
    spread.__annotations__ = {each.name: each.annotation for each in parameters}
    return spread


def labels_for(settings: Mapping[str, Any]) -> dict[str, Any]:
    """What a run records, so that `toten resume` can make its loop again."""
    return {"command": {"folder": os.getcwd(), "settings": settings}}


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
