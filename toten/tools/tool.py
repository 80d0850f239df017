"""`Tool`: a function, its schemas, and how it may be called."""

import hashlib
import json
from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property, partial
from inspect import Parameter
from typing import Any

from pydantic.fields import FieldInfo

from toten.declared import Declared, Schema
from toten.errors import UsageError
from toten.run import threads
from toten.run.context import RunContext
from toten.run.relay import Errand
from toten.tools.aliases import aliases
from toten.tools.arguments import Arguments, SchemaArguments, Signature
from toten.tools.shape import Shape

NeedsApproval = bool | Callable[..., bool | str | Awaitable[bool | str | None] | None]


class Tool:
    """A function that plans can call, described by JSON Schemas. `@tool` builds one from annotations instead.

    A tool is taken to have effects unless it is `read_only`, and to be unsafe to repeat unless it is that or
    `idempotent`. `timeout` is in seconds, and `retries` is how many more times to call it when it raises.

    `needs_approval` is a flag, or a function that takes any of the arguments by name and returns a flag or a reason.
    `untrusted` marks the results as text that a stranger may have written; a string also names their source.
    `web` says that they are public web content: untrusted, with URLs that can be fetched without giving anything away.
    `leaks` says that a read sends its arguments to strangers; a string names the one that it sends, which is a URL.
    """

    def __init__(
        self,
        name: str,
        description: str,
        parameters: Schema | Arguments,
        function: Callable[..., Any],
        returns: Schema | Declared | None = None,
        *,
        read_only: bool = False,
        idempotent: bool = False,
        needs_approval: NeedsApproval = False,
        untrusted: bool | str = False,
        web: bool = False,
        leaks: bool | str = False,
        timeout: float | None = None,
        retries: int = 0,
        label: str | None = None,
    ) -> None:
        if not isinstance(name, str) or not name.strip():
            raise UsageError(f"A tool needs a name, not {name!r}")
        if not isinstance(parameters, dict | Arguments) or not callable(function):
            raise UsageError(f"The tool {name} needs a JSON Schema for its parameters, and a function")
        if retries < 0 or (timeout is not None and timeout <= 0):
            raise UsageError(f"The tool {name} needs a positive timeout, and retries of zero or more")
        self.name = name
        self.description = description
        self.function = function
        self.arguments = parameters if isinstance(parameters, Arguments) else SchemaArguments(parameters)
        self.declared = returns if isinstance(returns, Declared) else None
        self.returns = returns.output_schema if isinstance(returns, Declared) else returns
        self.read_only = bool(read_only)
        self.idempotent = bool(idempotent)
        self.needs_approval = needs_approval
        self.untrusted = untrusted or web
        self.web = bool(web)
        self.leaks = leaks
        self.timeout = timeout
        self.retries = retries
        self.label = label or name
        self.runs_models = False
        """Set on the engine's own tools, such as `ask`. They have no timeout, and a provider's failure ends the run."""
        self.is_subagent = False
        """Set, with `runs_models`, on a loop that stands as a tool."""
        self.asks_person = False
        """Set on `ask_user`, whose result a person gives."""
        self._signature = Signature(function)
        self._approval = Signature(needs_approval) if callable(needs_approval) else None
        self._verify_names()

    def _verify_names(self) -> None:
        used = [self.leaks] if isinstance(self.leaks, str) else []
        if rule := self._approval:
            named = [p for p in rule.parameters.values() if p.kind is not p.VAR_KEYWORD and p.default is p.empty]
            used += [p.name for p in named if p.name != rule.context]
        if not self.arguments.takes_extras and (unknown := [n for n in used if n not in self.parameters["properties"]]):
            raise UsageError(
                f'needs_approval or leaks names the argument "{unknown[0]}", but {self.name} takes '
                f"{self.spell_parameters() or 'no arguments'}. Use those names, or **arguments for all of them."
            )

    @property
    def function(self) -> Callable[..., Any]:
        return self._function.function

    @function.setter
    def function(self, function: Callable[..., Any]) -> None:
        self._function = threads.Function(function)

    def __repr__(self) -> str:
        return f"Tool({self.name!r})"

    @property
    def parameters(self) -> Schema:
        """The JSON Schema of the arguments."""
        return self.arguments.schema

    @property
    def repeatable(self) -> bool:
        """Whether a second call with the same arguments does no harm."""
        return self.read_only or self.idempotent

    @property
    def is_engines(self) -> bool:
        """Whether this is a form such as `task`. Hooks and approvals apply to the calls inside it, and not to it."""
        return self.runs_models and not self.is_subagent

    @cached_property
    def inputs(self) -> dict[str, Shape]:
        return {name: Shape(part, self.parameters) for name, part in self.parameters["properties"].items()}

    @cached_property
    def required(self) -> list[str]:
        return list(self.parameters.get("required", ()))

    @cached_property
    def output(self) -> Shape:
        return Shape(self.returns)

    @cached_property
    def parameter_names(self) -> dict[str, str]:
        """Each parameter's name, under the alias by which a plan spells it."""
        return aliases(dict.fromkeys([*self.inputs, *self.required]))

    @cached_property
    def _names(self) -> set[str]:
        return set(self.parameter_names.values())

    @cached_property
    def digest(self) -> str:
        """Changes when the schemas do, but not when only their descriptions do."""
        schemas = json.dumps(_undescribed([self.parameters, self.returns]), sort_keys=True, default=str)
        return hashlib.sha256(schemas.encode()).hexdigest()[:16]

    def spell_parameters(self, documented: bool = False) -> str:
        """The parameters as in a Python signature."""
        spelled = []
        for alias, name in self.parameter_names.items():
            shape = self.inputs.get(name) or Shape()
            default = repr(shape.schema["default"]) if "default" in shape.schema else "..."
            spelled.append(f"{alias}: {shape.spell(documented)}" + ("" if name in self.required else f" = {default}"))
        return ", ".join([*spelled, "**more"] if self.arguments.takes_extras else spelled)

    def naming_problems(self, given: Mapping[str, object], complete: bool = True) -> list[str]:
        """What is wrong with the names of these arguments."""
        known = self._names
        found = [f'has no argument "{name}"' for name in given if name not in known and not self.arguments.takes_extras]
        found += [f'needs the argument "{name}"' for name in self.required if complete and name not in given]
        return [f"{self.name} {problem}; it takes {self.spell_parameters() or 'no arguments'}" for problem in found]

    def validate_one(self, name: str, data: Any) -> Any:
        """One argument as the function wants it. Raises `ValueError`, with a message for the model."""
        try:
            return self.arguments.validate(name, data)
        except UsageError:
            raise
        except Exception as error:  # the user's own validators may raise anything
            raise ValueError(f'{self.name} got a wrong value for "{name}": {error}') from None

    def validate(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """All arguments as the function wants them. Raises `ValueError`, with a message for the model."""
        if arguments.keys() != self._names and (problems := self.naming_problems(arguments)):
            raise ValueError(". ".join(problems))
        valid = {name: self.validate_one(name, data) for name, data in arguments.items()}
        self.arguments.validate_together(valid)
        return valid

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """The value of each argument that a call may leave out, where that is known."""
        known = {name: shape.schema["default"] for name, shape in self.inputs.items() if "default" in shape.schema}
        own = self._signature.parameters
        return known | {name: own[name].default for name in known if name in own and _is_plain_default(own[name])}

    async def approval_reason(self, arguments: Mapping[str, Any], context: RunContext) -> bool | str | None:
        """What `needs_approval` says of a call with these validated arguments."""
        if not (rule := self._approval) or not callable(self.needs_approval):
            return bool(self.needs_approval)
        given = {**self.defaults, **arguments, **({rule.context: context} if rule.context else {})}
        if not any(p.kind is p.VAR_KEYWORD for p in rule.parameters.values()):
            given = {name: value for name, value in given.items() if name in rule.parameters}
        reason: bool | str | None = await threads.call(self.needs_approval, **given)
        return reason

    @property
    def is_quick(self) -> bool:
        """Whether a call is likely to return at once. One that can report progress needs the event loop meanwhile."""
        return self._function.was_quick and not self._signature.context

    @property
    def calls_back(self) -> bool:
        """Whether a call runs other functions of the user's, such as validators."""
        return bool(self.needs_approval) or self._validation_calls_back

    @cached_property
    def _validation_calls_back(self) -> bool:
        return self.arguments.calls_back or bool(self.declared and self.declared.calls_back)

    def invoke(self, arguments: Mapping[str, Any], context: Callable[[], RunContext]) -> Awaitable[Any]:
        """Call the function once, with validated arguments. Only the gate calls this."""
        if takes_context := self._signature.context:
            arguments = {**arguments, takes_context: context()}
        return self._function.start(*self._signature.spread(arguments))

    def errand(self, arguments: Mapping[str, Any]) -> Errand:
        """The same call, for a tool that `is_quick`."""
        return Errand(partial(self._function.run, *self._signature.spread(arguments)))


def _is_plain_default(parameter: Parameter) -> bool:
    return parameter.default is not parameter.empty and not isinstance(parameter.default, FieldInfo)


def _undescribed(schema: Any) -> Any:
    if isinstance(schema, dict):
        return {k: _undescribed(v) for k, v in schema.items() if not (k == "description" and isinstance(v, str))}
    return [_undescribed(part) for part in schema] if isinstance(schema, list) else schema
