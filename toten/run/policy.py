"""Who has a say in a run: hooks, the person who approves, and what the user trusts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from toten.errors import UsageError

Hook = Callable[..., Any]
Approver = Callable[..., Any]
"""Takes a `Pending`, and returns a decision, True or False, or `None` to pause the run."""


@dataclass(frozen=True, kw_only=True)
class Hooks:
    """Functions, sync or async, that have a say in a run. Each may take a `RunContext` last, and return `None`."""

    before_call: Hook | None = None
    """`(call) -> Allow | Deny | Edit | Result`"""
    after_call: Hook | None = None
    """`(call, result) -> Result`"""
    before_model: Hook | None = None
    """`(request) -> list[Message]`"""
    before_stop: Hook | None = None
    """`(output) -> Continue`"""

    def __post_init__(self) -> None:
        for name, hook in vars(self).items():
            if hook is not None and not callable(hook):
                raise UsageError(f"The hook {name} must be a function, not {hook!r}")


@dataclass(frozen=True, kw_only=True)
class Trust:
    """Exceptions to the rule that untrusted data causes no effect without approval."""

    sources: Sequence[str] = ()
    """Hosts, URL prefixes, tools and servers whose results are not marked."""
    effects: Sequence[str] = ()
    """Tools that may act on marked data unasked."""

    def __post_init__(self) -> None:
        for name, names in vars(self).items():
            if isinstance(names, str) or not all(isinstance(each, str) and each for each in names):
                raise UsageError(f"Trust's {name} must be a list of names, not {names!r}")


@dataclass(frozen=True, kw_only=True)
class Policy:
    """A loop's hooks, approver and trust."""

    hooks: Sequence[Hooks] = ()
    approve: Approver | None = None
    trust: Trust = Trust()
    review_plans: bool = False
    at: dict[str, list[Hook]] = field(init=False, repr=False, compare=False)
    """The hooks of each kind, in order."""

    def __post_init__(self) -> None:
        if not isinstance(self.hooks, Sequence) or not all(isinstance(each, Hooks) for each in self.hooks):
            raise UsageError("hooks must be a Hooks, such as Hooks(before_call=function), or a list of them")
        if self.approve is not None and not callable(self.approve):
            raise UsageError(f"approve must be a function of the pending call, not {self.approve!r}")
        if not isinstance(self.trust, Trust):
            raise UsageError(f'trust must be a Trust, such as Trust(sources=["docs.python.org"]), not {self.trust!r}')
        kinds = [kind.name for kind in fields(Hooks)]
        vars(self)["at"] = {kind: [vars(each)[kind] for each in self.hooks if vars(each)[kind]] for kind in kinds}

    def under(self, parent: "Policy") -> "Policy":
        """A subagent's policy. The parent's hooks have the last word, and only the outermost loop's approver answers.

        The parent's `before_stop` is about the parent's own answer, so it stays there.
        """
        inherited = [Hooks(**vars(each) | {"before_stop": None}) for each in parent.hooks]
        trust = Trust(**{name: [*names, *vars(parent.trust)[name]] for name, names in vars(self.trust).items()})
        review = self.review_plans or parent.review_plans
        return Policy(hooks=[*self.hooks, *inherited], approve=parent.approve, trust=trust, review_plans=review)
