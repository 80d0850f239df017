"""What stands between a call and its tool: validation, the hooks, and a person."""

from dataclasses import dataclass, field
from typing import Any

from toten.errors import UsageError, describe
from toten.run.approvals import ask_person
from toten.run.context import RunContext
from toten.run.conversation import OVERTAKEN
from toten.run.decisions import digest, verify_fit
from toten.run.hooks import HookFailed, call_hook
from toten.run.run import Run
from toten.run.stops import Paused, Stopped
from toten.tools.tool import Tool
from toten.trace.events import Asked, CallStarted
from toten.trace.plain import original
from toten.trace.values import Captured, capture
from toten.types import Allow, Decision, Deny, Edit, Pending, ProposedCall, Reason, Result, Status


class Refused(Exception):
    """The call is not made, and the model is told why."""


@dataclass(slots=True)
class Proposal:
    """A call that a model wrote, on its way to the tool. `arguments` and `json` change as it is edited."""

    run: Run
    address: str
    tool: Tool
    arguments: dict[str, Any]
    written: dict[str, Any]
    untrusted: list[str]
    json: dict[str, Any] = field(init=False)
    valid: dict[str, Any] = field(init=False)

    def __post_init__(self) -> None:
        self.json = self.written

    @property
    def edited(self) -> bool:
        return self.json is not self.written

    async def screen(self, in_doubt: bool) -> Result | None:
        """`None` to call the tool with `valid`, or a result to take instead. Raises `Refused` or `Paused`."""
        run, tool = self.run, self.tool
        self._validate()
        started, decision = run.journal.find(CallStarted, self.address), run.decisions.on(self.address)
        if decision is None and (started or in_doubt) and not (tool.repeatable or tool.runs_models):
            what = "started and has no result" if started else "gave no result earlier"
            doubt = self.pending("unknown_outcome", f"{what}, so it may or may not have taken effect")
            raise Paused([doubt.model_copy(update={"arguments": started.arguments}) if started else doubt])
        if not tool.is_engines:
            if not (started or decision):
                self._yield_to_steering()
            if run.policy.at["before_call"] and (result := self._follow(await self._hooks("before_call"), "A hook")):
                return result
            if started and self._is_as_started(started):
                if started.arguments != self.json:  # a person changed it
                    self._edit(started.arguments)
            elif not isinstance(decision, Deny) and (pending := await self._needs_person()):
                decision = await ask_person(run, pending, digest([self.json, bool(started)]))
                if not isinstance(decision, Deny | Result):
                    self._yield_to_steering()
        return await self._follow_person(decision) if decision else None

    async def review(self, result: Captured) -> Captured:
        """The result as the hooks leave it. Raises `HookFailed`."""
        for hook in self.run.policy.at["after_call"]:
            shown = original(capture(result.data).data)
            if changed := await call_hook(hook, self._context(), self._for_hooks(), shown, returns=(Result,)):
                result = capture(changed.value, self.tool.declared)
        return result

    def pending(self, reason: Reason, what: str) -> Pending:
        message = f"{self.tool.name} {what}."
        return Pending(
            id=self.address,
            tool=self.tool.name,
            arguments=self.json,
            reason=reason,
            message=message,
            untrusted=self.untrusted,
        )

    def _is_as_started(self, started: CallStarted) -> bool:
        """Whether the call was let through before, just as it is written now."""
        return not started.redacted and (started.written if started.edited else started.arguments) == self.written

    def _validate(self) -> None:
        try:
            self.valid = self.tool.validate(self.arguments)
        except UsageError:
            raise
        except ValueError as error:
            raise Refused(str(error)) from None

    def _edit(self, arguments: Any) -> None:
        edited = capture(dict(arguments))
        self.arguments, self.json = edited.data, edited.json
        self._validate()

    def _yield_to_steering(self) -> None:
        if self.run.steering.overtakes(self.address):
            raise Refused(f"Not run. {OVERTAKEN}")
        run = self.run
        while run.parent:
            if run.parent.steering.overtakes(str(run.started.parent_address)):
                raise Stopped(Status.CANCELLED, OVERTAKEN)
            run = run.parent

    def _follow(self, decision: Decision, who: str) -> Result | None:
        if isinstance(decision, Deny):
            raise Refused(f"{who} denied the call. {decision.reason}".strip())
        if isinstance(decision, Edit):
            self._edit(decision.arguments)
        return decision if isinstance(decision, Result) else None

    async def _follow_person(self, decision: Decision) -> Result | None:
        if isinstance(decision, Edit):
            # What the person left as it was shown stays the object that it was, since JSON may only stand in for it.
            shown, given = self._shown(), capture(dict(decision.arguments)).json
            kept = {name for name in given if name in shown and given[name] == shown[name]}
            changed = {name: value for name, value in decision.arguments.items() if name not in kept}
            decision = Edit({name: value for name, value in self.arguments.items() if name in kept} | changed)
        result = self._follow(decision, "A person")
        if isinstance(decision, Edit) and self.run.policy.at["before_call"]:
            exact = self.arguments, self.json, self.valid
            if isinstance(objection := await self._hooks("before_edited_call"), Deny):
                self._follow(objection, "A hook")
            self.arguments, self.json, self.valid = exact
        return result

    async def _hooks(self, place: str) -> Decision:
        """What the `before_call` hooks decide together. Each sees the edits of those before it."""
        address, about = f"{self.address}/{place}", digest([self.tool.name, self.json])
        if decision := self.run.decisions.on(address, about):
            return decision
        decision = Allow()
        for hook in self.run.policy.at["before_call"]:
            try:
                own = await call_hook(hook, self._context(), self._for_hooks(), returns=(Allow, Deny, Edit, Result))
            except HookFailed as failure:
                own = Deny(str(failure))
            if own is not None and not isinstance(own, Allow):
                verify_fit(decision := own, "approval")
                if not isinstance(own, Edit):
                    break
                self._edit(own.arguments)
        self.run.decisions.give(address, decision, "hook", about)
        return decision

    async def _needs_person(self) -> Pending | None:
        if self.tool.asks_person:
            return self.pending("question", "").model_copy(update={"message": self.valid["question"]})
        why = await self._own_reason() if self.tool.needs_approval else None
        if self.untrusted and self._exposes():
            does = "could leak data, and follows" if self.tool.read_only else "has effects, and follows"
            why = f"{why or 'needs approval'}: it {does} from untrusted data"
        if not why and not self.run.journal.find(Asked, self.address):  # once asked, a call waits for its answer
            return None
        return self.pending("approval", why or "needs approval").model_copy(update={"arguments": self._shown()})

    async def _own_reason(self) -> str | None:
        try:
            reason = await self.tool.approval_reason(self.valid, self._context())
        except UsageError:
            raise
        except Exception as error:
            reason = f"its needs_approval raised {describe(error)}"
        if reason and isinstance(reason, str):
            return f"needs approval ({capture(reason).json.removesuffix('.')})"
        return "needs approval" if reason else None

    def _exposes(self) -> bool:
        """Whether untrusted data could do harm through this call. A subagent's own calls answer for it."""
        tool = self.tool
        if tool.runs_models or tool.name in self.run.policy.trust.effects:
            return False
        if tool.read_only and isinstance(tool.leaks, str):
            return tool.leaks in self.json and not self.run.marks.is_public(self.json[tool.leaks])
        return bool(tool.leaks) or not tool.read_only

    def _shown(self) -> dict[str, Any]:
        shown: dict[str, Any] = capture(self._with_defaults(self.valid)).json
        return shown

    def _for_hooks(self) -> ProposedCall:
        own = self.tool.validate(capture(self.arguments).data)  # a copy, so that only an Edit changes the call
        return ProposedCall(self.tool.name, self._with_defaults(own), self.tool.read_only, tuple(self.untrusted))

    def _with_defaults(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return arguments | {name: value for name, value in self.tool.defaults.items() if name not in arguments}

    def _context(self) -> RunContext:
        return RunContext(self.run, self.address)
