"""`toten resume`."""

import json
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Annotated, Any

from typer import Argument, Option

from toten.cli import options
from toten.cli.approval import approver
from toten.cli.choose_model import choice
from toten.cli.display import Display
from toten.cli.outcome import carry_out
from toten.cli.run import make_loop
from toten.errors import UsageError
from toten.loop import AgenticLoop
from toten.result import AgentLoopResult
from toten.run.policy import Approver
from toten.run.threads import call
from toten.trace.state import AgentLoopState
from toten.trace.stores import default_store_path, find_run, open_store
from toten.types import Allow, Decision, Deny, Edit, Result, Status

Repeated = list[str] | None

_NEVER_PUT_TO_AN_APPROVER = ("unknown_outcome", "lost_value")


def resume(
    run: Annotated[
        str, Argument(help="A run's id or a prefix of it, a correlation id, a saved file, or last.")
    ] = "last",
    allow: Annotated[Repeated, Option(metavar="ID", help="Make a pending call, or make it again.")] = None,
    deny: Annotated[Repeated, Option(metavar="ID[=REASON]", help="Fail a pending call.")] = None,
    edit: Annotated[
        Repeated, Option(metavar="ID=JSON", help="Make a pending call with these arguments changed.")
    ] = None,
    result: Annotated[Repeated, Option(metavar="ID=VALUE", help="Give a pending call's result: JSON, or text.")] = None,
    approve: options.Approve = None,
    max_iterations: Annotated[int | None, Option(min=1, help="How many plans to try in all.")] = None,
    limit: options.Limit = None,
    tools: options.Tools = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    profile: options.Profile = None,
    trust_file: Annotated[
        bool, Option("--trust-file", help="Use the tools and model that a saved file names.")
    ] = False,
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Continue a run with the tools and model that it began with. Finished work is not done again."""
    runs = open_store(store or default_store_path())
    state = find_run(run, runs)
    decisions = _decisions(state, allow, deny, edit, result)
    # A file can come from anyone, and its record names code to import and a server to send a key to.
    is_foreign = os.path.isfile(os.path.expanduser(run)) and not trust_file
    command = {} if is_foreign else state.started.labels.get("command", {})
    if not (command or model or profile):
        cause = "this file is not trusted to name them (see --trust-file)" if is_foreign else "no command began it"
        raise UsageError(f"Give --model, and any --tools, for this run: {cause}")
    # A standing answer was given to one command, and does not carry over to the next.
    settings = command.get("settings", {}) | {"approve": approve}
    if settings.get("runtime") == "memory" and state.status is not Status.APPROVED and _changed_files(state):
        raise UsageError("This run's files were in the memory runtime, and ended with its process; run the goal again")
    settings["limit"] = [*(settings.get("limit") or ()), *(limit or ())]
    if model or base_url or profile:
        settings |= choice(model or (None if profile else settings["model"]), base_url, profile).flags
    if tools:
        settings["tools"] = _anchored(tools)
    _enter(command.get("folder", "."), is_needed=bool(state.started.tools) and not tools)
    display = Display()
    loop = make_loop(settings, display, runs)
    carry_out(_carry_on(loop, state, decisions, approver(None, display), max_iterations), display, as_json, store)


def _changed_files(state: AgentLoopState) -> bool:
    return any(call.tool in ("write", "edit", "shell") and call.outcome == "ok" for call in state.calls)


async def _carry_on(
    loop: AgenticLoop, state: AgentLoopState, decisions: dict[str, Decision], ask: Approver | None, most: int | None
) -> AgentLoopResult[Any]:
    """Resume again and again, for as long as a person at the terminal settles the calls that are in doubt."""
    while True:
        result = await loop.aresume(state, decisions=decisions, max_iterations=most)
        state, decisions = result.state, {}
        for pending in result.pending:
            if ask and pending.reason in _NEVER_PUT_TO_AN_APPROVER and (decision := await call(ask, pending)):
                decisions[pending.id] = decision
        if not decisions:
            return result


def _decisions(
    state: AgentLoopState, allow: Repeated, deny: Repeated, edit: Repeated, result: Repeated
) -> dict[str, Decision]:
    waiting = {pending.id: pending for pending in state.pending}
    arguments = {each.address: each.arguments for each in state.calls} | {k: v.arguments for k, v in waiting.items()}

    def edited(address: str, text: str) -> Decision:
        if not isinstance(changes := _value(text), dict):
            raise UsageError(f"--edit takes the arguments to change as JSON, as in {address}='{{\"amount\": 5}}'")
        return Edit(arguments.get(address, {}) | changes)

    def given(address: str, text: str) -> Decision:
        return Result(text if address in waiting and waiting[address].reason == "question" else _value(text))

    kinds: list[tuple[Iterable[tuple[str, str]], Callable[[str, str], Decision]]] = [
        (((address, "") for address in allow or ()), lambda *_: Allow()),
        (_pairs("--deny", deny, needs_value=False), lambda _, reason: Deny(reason)),
        (_pairs("--edit", edit), edited),
        (_pairs("--result", result), given),
    ]
    decisions: dict[str, Decision] = {}
    for pairs, decide in kinds:
        for address, text in pairs:
            if address in decisions:
                raise UsageError(f"There are two decisions on {address}; give one")
            decisions[address] = decide(address, text)
    return decisions


def _pairs(flag: str, values: Repeated, needs_value: bool = True) -> Iterable[tuple[str, str]]:
    for each in values or ():
        name, equals, value = each.partition("=")
        if needs_value and not equals:
            raise UsageError(f"{flag} needs a value, as in {flag} {name}=...")
        yield name.strip(), value


def _value(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text)
    return text


def _anchored(tools: list[str]) -> list[str]:
    """The same tools, named so that they are still found from the run's own folder."""
    names = [name.strip() for spec in tools for name in ([spec] if os.path.isfile(spec) else spec.split(","))]
    return [os.path.abspath(name) if os.path.isfile(name) else name for name in names]


def _enter(folder: str, is_needed: bool) -> None:
    """Relative paths, in flags and in the tools' own work, must mean what they meant when the run began."""
    try:
        os.chdir(folder)
    except OSError as error:
        if is_needed:
            raise UsageError(f"The run began in {folder}: {error.strerror}. Give --tools to resume it here") from None
