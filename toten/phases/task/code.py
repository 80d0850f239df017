"""Code as the way to act: the model writes Python, and each tool is a function that leads to the gate."""

import ast
import re
import warnings
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

from pydantic_core import to_json

from toten.files import File
from toten.messages import Message, Reply
from toten.models.structured import without_thoughts
from toten.phases.task.actors import CodeActor
from toten.phases.task.calls import Calls
from toten.phases.task.dialect import Dialect
from toten.phases.task.examples import CODE
from toten.phases.task.rounds import Finished, Observation, Round
from toten.phases.task.wanted import Wanted
from toten.run.stops import Paused
from toten.tools.function import as_tool, tool
from toten.tools.gate import CallFailed, Lost
from toten.tools.monty import CodeError, Sandbox
from toten.tools.tool import Tool
from toten.trace.plain import StandIn
from toten.trace.values import Captured, capture

_OPENING = re.compile(r"```(?:python3?|py)?[ \t]*\r?\n", re.IGNORECASE)
_GRAMMAR = r'root ::= "```python\n" [^`]+ "```"'

warnings.filterwarnings("ignore", module="<code>")


class _Answered(Exception):
    """Leaves the sandbox with the result, past any `except` in the code."""

    def __init__(self, finished: Finished) -> None:
        self.finished = finished


class Coding(Dialect):
    """After a resume the same code runs again, and its calls, its clock and its random numbers come from the record."""

    prompt = "task_code"
    examples = CODE

    def __init__(self, calls: Calls, wanted: Wanted, actor: CodeActor, names: Mapping[str, Any]) -> None:
        super().__init__(calls, wanted)
        self._address = ""
        self._made: list[Any] = []
        self._files: list[File] = []
        self._objects: dict[bytes, Any] = {}
        functions = {alias: partial(self._call, each) for alias, each in calls.toolset.by_alias.items()}
        self._sandbox = Sandbox(
            {**functions, calls.finish: self._answer},
            {name: self._send_in(capture(value)) for name, value in names.items() if not isinstance(value, Lost)},
            seconds=actor.seconds,
            memory=actor.memory,
            observe=lambda reading: self._call(_reading_tool(reading)),
        )

    def listing(self) -> str:
        kind = f": {self.wanted.shape.spell(documented=True)}" if self.wanted.is_typed else ""
        return "\n".join([*self.calls.offer.shown.entries.values(), f"{self.calls.finish}(value{kind})"])

    def grammar(self, stuck: bool) -> str:
        return rf'root ::= "```python\n{self.calls.finish}(" [^`]+ "```"' if stuck else _GRAMMAR

    async def aclose(self) -> None:
        await self._sandbox.aclose()

    async def take(self, reply: Reply, address: str) -> Round | Finished:
        if reply.truncated or (code := _code_in(without_thoughts(reply.text))) is None:
            return self.without_calls(reply)
        if re.search(rf"^(def {self.calls.finish}\b|{self.calls.finish} *=[^=])", code, re.MULTILINE):
            return Round.unusable(reply, f"Nothing was run. {self.calls.finish} is given: call it, do not define it.")
        self._address, self._made, self._files = address, [], []
        try:
            ran = await self._sandbox.run(code)
        except _Answered as answered:
            return answered.finished
        seen = [Observation(ran.printed.rstrip(), "Printed: ", files=self._files)] if ran.printed.strip() else []
        if ran.error:
            seen.append(Observation(ran.error, "Error: "))
        elif ran.value is not None:
            seen.append(Observation(capture(ran.value).json, "Value: ", files=() if seen else self._files))
        seen = seen or [Observation(f"The code printed nothing. Print values, or end with {self.calls.finish}(value).")]
        said = Message(role="assistant", content=reply.text, opaque=reply.opaque)
        # A traceback names its piece of code by number, so only its last line can be the same twice.
        outcomes = [each.value.rpartition("\n")[2] if each.label == "Error: " else each.value for each in seen]
        return Round(said, seen, [code, self._made, outcomes])

    async def _call(self, called: Tool, /, *args: Any, **kwargs: Any) -> Any:
        by_position = dict(zip(called.parameter_names, args, strict=False))
        if len(args) > len(by_position) or by_position.keys() & kwargs.keys():
            raise CodeError(f"{called.name} got too many arguments; it takes {called.spell_parameters() or 'none'}")
        arguments = {name: self._take_out(value) for name, value in (by_position | kwargs).items()}
        address = f"{self._address}/{len(self._made)}"
        try:
            result = await self.calls.make(address, called, arguments)
        except CallFailed as error:
            self._made.append(str(error))
            raise CodeError(f"{called.name} failed: {error}") from None
        finally:
            self.calls.results_were_seen()
        if isinstance(result.data, Lost):
            raise Paused([result.data.pending])
        self._made.append(result.json)
        self._files += result.recipe.files if result.recipe else ()
        return self._send_in(result)

    async def _answer(self, *args: Any, **kwargs: Any) -> None:
        given = [*args, *kwargs.values()]
        if len(given) != 1:
            raise CodeError(f"{self.calls.finish} takes one value")
        try:
            raise _Answered(self.wanted.from_value(self._take_out(given[0])))
        except ValueError as error:
            raise CodeError(str(error)) from None

    def _send_in(self, value: Captured) -> Any:
        """The code gets plain data, and never an object of the host."""
        if value.recipe is None:
            return value.json
        if isinstance(value.data, StandIn) and (value.recipe.files or not value.recipe.exact):
            self._objects[to_json(value.json)] = value.data
        return _bare(value.data)

    def _take_out(self, value: Any) -> Any:
        """A value that is passed on unchanged is its original again, such as a DataFrame or a file."""
        value = _fields(value)
        return self._objects.get(to_json(capture(value).json), value) if self._objects else value


@cache
def _reading_tool(reading: Callable[[], Any]) -> Tool:
    made = as_tool(tool(reading, read_only=True))
    made.runs_models = True
    return made


def _bare(data: Any) -> Any:
    if isinstance(data, dict):
        return {_bare(key): _bare(item) for key, item in data.items()}
    for kind in (list, tuple, set):
        if isinstance(data, kind):
            return kind(map(_bare, data))
    return capture(data).json if isinstance(data, StandIn) else data


def _fields(value: Any) -> Any:
    """An instance of a class that the code defined leaves the sandbox as a record of its attributes."""
    if type(value).__name__ == "MontyClassProxy":
        value = value.attributes
    if type(value) is dict:
        return {key: _fields(item) for key, item in value.items()}
    return [_fields(item) for item in value] if type(value) is list else value


def _code_in(text: str) -> str | None:
    """The reply's first block of code. Later ones would rest on results that the model has only imagined."""
    opening = _OPENING.search(text)
    if opening is None:
        tree = _tree(text)
        return text if tree and any(isinstance(node, ast.Call | ast.Assign) for node in ast.walk(tree)) else None
    pieces = text[opening.end() :].split("```", 20)
    # A fence may stand inside a string.
    candidates = ("```".join(pieces[:count]) for count in range(1, len(pieces) + 1))
    return next(filter(_tree, candidates), pieces[0])


def _tree(code: str) -> ast.Module | None:
    try:
        return ast.parse(code, "<code>")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
