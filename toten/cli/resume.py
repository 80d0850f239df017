"""`toten resume`."""

import os
from dataclasses import replace
from typing import Annotated, Any

from typer import Option

from toten.cli import options
from toten.cli.approval import approver, json_or_text
from toten.cli.choose_model import choice
from toten.cli.display import Display
from toten.cli.loading import tool_names
from toten.cli.loop_flags import LoopFlags
from toten.cli.outcome import carry_out
from toten.errors import UsageError
from toten.loop import AgenticLoop
from toten.result import AgentLoopResult
from toten.run.policy import Approver
from toten.run.threads import call
from toten.trace.state import AgentLoopState
from toten.trace.stores import default_store_path, find_run, open_store
from toten.types import Allow, Decision, Deny, Edit, Result

Repeated = list[str] | None

_NEVER_PUT_TO_AN_APPROVER = ("unknown_outcome", "lost_value")


def resume(
    run: options.Run = "last",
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
    workspace: options.Workspace = None,
    runtime: options.Runtime = None,
    trust_file: Annotated[
        bool, Option("--trust-file", help="Use the tools and model that a saved file names.")
    ] = False,
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Continue a run with the tools and model that it began with. Finished work is not done again."""
    runs = open_store(store or default_store_path())
    state = find_run(run, runs)
    decisions = _decisions(state, {"allow": allow, "deny": deny, "edit": edit, "result": result})
    # A file can come from anyone, and its record names code to import and a server to send a key to.
    is_foreign = os.path.isfile(os.path.expanduser(run)) and not trust_file
    command = {} if is_foreign else state.started.labels.get("command", {})
    if not (command or model or profile):
        cause = "this file is not trusted to name them (see --trust-file)" if is_foreign else "no command began it"
        raise UsageError(f"Give --model, and any --tools, for this run: {cause}")
    began = LoopFlags(**command.get("flags", {}))
    runtime = runtime or began.runtime
    if workspace and "://" not in (runtime or ""):
        workspace = os.path.abspath(os.path.expanduser(workspace))
    flags = replace(
        began,
        # What is typed now is relative to this folder, and not to the run's own.
        tools=[os.path.abspath(each) if os.path.isfile(each) else each for each in tool_names(tools or ())]
        or began.tools,
        runtime=runtime,
        workspace=workspace or began.workspace,
        limit=[*(began.limit or ()), *(limit or ())],
    )
    if model or base_url or profile:
        chosen = choice(model or (None if profile else began.model), base_url, profile)
    else:
        chosen = choice(began.model, began.base_url, began.profile, exact=True)
    _enter(command.get("folder", "."), is_needed=bool(state.started.tools) and not tools)
    display = Display()
    loop = flags.loop(chosen, approve=approver(approve, display), store=runs, on_event=display)
    for name in () if tools else loop.tools.keys() - state.started.tools.keys():
        del loop.tools[name]  # a chat had taken it away, or its file has gained it since
    carry_out(_carry_on(loop, state, decisions, approver(None, display), max_iterations), display, as_json, store)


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


def _decisions(state: AgentLoopState, given: dict[str, Repeated]) -> dict[str, Decision]:
    decisions: dict[str, Decision] = {}
    for flag, values in given.items():
        for each in values or ():
            address, equals, text = each.partition("=")
            if (address := address.strip()) in decisions:
                raise UsageError(f"There are two decisions on {address}; give one")
            if flag in ("edit", "result") and not equals:
                raise UsageError(f"--{flag} needs a value, as in --{flag} {address}=...")
            if flag == "allow" and equals:
                raise UsageError(f"--allow takes only an id; to change the call, use --edit {address}=JSON")
            decisions[address] = _decision(state, flag, address, text)
    return decisions


def _decision(state: AgentLoopState, flag: str, address: str, text: str) -> Decision:
    pending = next((each for each in state.pending if each.id == address), None)
    if flag == "result":
        return Result(text if pending and pending.reason == "question" else json_or_text(text))
    if flag != "edit":
        return Allow() if flag == "allow" else Deny(text)
    if not isinstance(changes := json_or_text(text), dict):
        raise UsageError(f"--edit takes the arguments to change as JSON, as in {address}='{{\"amount\": 5}}'")
    # After a crash, a call that is in doubt is not pending yet.
    waiting = pending or next((each for each in state.calls if each.address == address), None)
    return Edit((waiting.arguments if waiting else {}) | changes)


def _enter(folder: str, is_needed: bool) -> None:
    """Relative paths, in flags and in the tools' own work, must mean what they meant when the run began."""
    try:
        os.chdir(folder)
    except OSError as error:
        if is_needed:
            raise UsageError(f"The run began in {folder}: {error.strerror}. Give --tools to resume it here") from None
