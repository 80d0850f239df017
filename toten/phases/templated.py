"""The first plan of a template's run: one that is already known, or one written without sight of any value.

What a run needs to know of its template is in its first event, so it resumes like any other run.
"""

import ast
import re
from collections.abc import Collection
from copy import copy

from toten.phases.planner import Planner
from toten.phases.setup import Setup
from toten.plan.nodes import PlanError, Program
from toten.plan.parse import syntax_tree
from toten.run.consult import Unusable
from toten.run.given import WHOLE, Binding
from toten.run.run import Run
from toten.types import Data, Plan

LABEL = "template"


class Blanks(Data):
    """`shown` is the goal with variables for placeholders. `hidden` has the type of each value that is withheld."""

    goal: str
    shown: str
    hidden: dict[str, str]
    plan: Plan | None = None


def planner_for(setup: Setup, run: Run) -> Planner:
    """The planner that a run began with."""
    blanks = run.started.labels.get(LABEL)
    return TemplatePlanner(setup, Blanks.model_validate(blanks)) if isinstance(blanks, dict) else Planner(setup)


class TemplatePlanner(Planner):
    """After the first iteration, the run plans for itself like any other."""

    def __init__(self, setup: Setup, blanks: Blanks) -> None:
        super().__init__(setup)
        self.blanks = blanks

    async def plan(self, run: Run) -> Program | Unusable:
        if run.iteration > 1:
            return await super().plan(run)
        if self.blanks.plan is None:
            return await super().plan(self._blind(run))
        try:
            return super().accept(self._blind(run), "1/plan/1", self.blanks.plan)
        except ValueError as error:
            return Unusable(str(error))

    def accept(self, run: Run, address: str, plan: Plan) -> Program:
        if run.iteration == 1:
            plan = _with_names(plan, self.blanks.hidden)
        return super().accept(run, address, plan)

    def _blind(self, run: Run) -> Run:
        """The run with the same record, and with nothing that differs from one of the template's runs to the next."""
        hidden, blind = self.blanks.hidden, copy(run)
        variables = ", ".join(f"{name} ({kind})" if kind else name for name, kind in hidden.items())
        goal = (
            f"{self.blanks.shown}\nThe plan must work for any value of these variables; use them by name: {variables}"
        )
        blind.state = run.state.model_copy(update={"goal": goal, "context": None})
        blind.context = {name: value for name, value in run.context.items() if name not in hidden}
        blind.names = {
            name: Binding(None, opaque=True) if name in hidden or name == WHOLE else binding
            for name, binding in run.names.items()
        }
        recipes = run.started.context_recipes
        blind.files = [file for name in recipes if name not in hidden for file in recipes[name].files]
        blind.instructions = "" if callable(self.setup.instructions) else run.instructions
        return blind


def _with_names(plan: Plan, names: Collection[str]) -> Plan:
    """The plan with `"{name}"`, which a model copies from the goal, as the variable that it means."""
    blank = re.compile(rf"\{{({'|'.join(map(re.escape, names))})\}}")

    def rewritten(source: str) -> str:
        try:
            if not blank.search(source) or ".format(" in source:
                return source
            return ast.unparse(_Blanks(blank).visit(syntax_tree(source.strip())))
        except (PlanError, RecursionError, ValueError):
            return source  # the checker says what is wrong

    answer = plan.answer and rewritten(plan.answer)
    return plan.model_copy(update={"steps": list(map(rewritten, plan.steps)), "answer": answer})


class _Blanks(ast.NodeTransformer):
    def __init__(self, blank: re.Pattern[str]) -> None:
        self._blank = blank

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        return node

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        pieces: list[str] = self._blank.split(node.value if isinstance(node.value, str) else "")
        match pieces:
            case [_]:
                return node
            case ["", name, ""]:
                return ast.Name(name)
            case parts:
                return ast.JoinedStr(
                    [ast.FormattedValue(ast.Name(p), -1) if at % 2 else ast.Constant(p) for at, p in enumerate(parts)]
                )
