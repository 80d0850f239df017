"""A `Plan`'s strings as a `Program`. Python's parser reads them, and nothing of them is ever executed by Python."""

import ast
import re
import textwrap
import warnings
from collections.abc import Collection

from toten.plan.expressions import Expressions, Vocabulary, target_of
from toten.plan.nodes import PlanError, Program, Statement, Target, names_in
from toten.types import Plan

MAX_STEPS = 20_000
MAX_PLAN_CHARS = 2_000_000
_TARGETS = re.compile(r"[\w\s,*]*+=")

warnings.filterwarnings("ignore", module="<plan>")  # such as for "\d", which models write and Python accepts


def parse(plan: Plan, vocabulary: Vocabulary, names: Collection[str]) -> tuple[Program, list[str]]:
    """The program and its problems. What could not be read is left as an unknown value, so the rest can be checked."""
    if len(plan.steps) > MAX_STEPS or sum(map(len, plan.steps)) + len(plan.answer or "") > MAX_PLAN_CHARS:
        raise PlanError(f"The plan is too long; it can have {MAX_STEPS:,} steps and {MAX_PLAN_CHARS:,} characters.")
    texts = {text.name: text.text for text in plan.texts}
    reader = _Reader(Expressions(vocabulary, {*names, *texts}))
    for step in plan.steps:
        reader.step(step)
    answer = None if plan.answer is None else reader.answer(plan.answer)
    return Program(reader.statements, answer, texts), reader.problems


def located(source: str, problem: str) -> str:
    """A problem, with the line that has it."""
    text = f"In `{_cut(' '.join(source[:400].split()), 160)}`: {_cut(problem, 4000)}"
    return text.encode(errors="backslashreplace").decode()


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}…"


def syntax_tree(source: str) -> ast.Module:
    try:
        return ast.parse(source, "<plan>")
    except (RecursionError, MemoryError):
        raise PlanError("it is nested too deeply") from None
    except (SyntaxError, ValueError) as error:
        raise PlanError(f"it is not valid Python ({getattr(error, 'msg', error)})") from None


class _Reader:
    def __init__(self, expressions: Expressions) -> None:
        self.expressions = expressions
        self.statements: list[Statement] = []
        self.problems: list[str] = []

    def step(self, source: str) -> None:
        source = (textwrap.dedent(source) if source[:1].isspace() else source).strip()
        try:
            body = syntax_tree(source).body
            for statement in body:
                target, value = self._assignment(statement)
                self._add(target, value, source if len(body) == 1 else _unparse(statement))
        except PlanError as error:
            self.problems.append(located(source, f"{error}. A step is `name = expression`; put long text in `texts`."))
            # Later uses of the name would only repeat this problem.
            if assigned := _TARGETS.match(source):
                self.expressions.outer.update(re.findall(r"\w+", assigned[0]))

    def answer(self, source: str) -> Statement | None:
        source = source.strip()
        try:
            match syntax_tree(source).body:
                case [ast.Expr(value) | ast.Assign(_, value) | ast.Return(ast.expr() as value)]:
                    return self._add((), value, source)
            raise PlanError("it is not one expression")
        except PlanError as error:
            self.problems.append(located(source, f"{error}. The answer is an expression, so text goes in quotes."))
            return None

    def _assignment(self, statement: ast.stmt) -> tuple[Target, ast.expr]:
        match statement:
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                return target_of(target), value
            case ast.AugAssign(ast.Name(name) as target, operator, value):
                return name, ast.BinOp(target, operator, value)
            case ast.Expr(value):
                return f"_{len(self.statements) + 1}", value
            case ast.Import() | ast.ImportFrom():
                raise PlanError("a plan cannot import; json, math and statistics are already there")
            case ast.For() | ast.While():
                raise PlanError("a plan has no loops; write `results = [f(x) for x in items]`")
            case ast.If():
                raise PlanError("a plan has no if statement; write `result = a if condition else b`")
        raise PlanError("a plan has no such statement")

    def _add(self, target: Target, value: ast.expr, source: str) -> Statement:
        node, uses, problems = self.expressions.read(value)
        self.problems += [located(source, problem) for problem in problems]
        names = names_in(target)
        statement = Statement(len(self.statements) + 1, ", ".join(names) or "answer", source, target, node, uses)
        self.statements.append(statement)
        self.expressions.assigned.update(dict.fromkeys(names, statement.index))
        return statement


def _unparse(statement: ast.stmt) -> str:
    try:
        return ast.unparse(statement)
    except (RecursionError, ValueError):
        raise PlanError("it is nested too deeply") from None
