"""Turns the options of `toten eval` into a loop, its goals and its scorers."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from toten import evals
from toten.cli.choose_model import choice
from toten.cli.loading import load_module
from toten.cli.loop_flags import LoopFlags
from toten.errors import UsageError
from toten.evals.reading.source import Source
from toten.evals.runner import Subject
from toten.evals.scoring.scorers import ScorerLike
from toten.loop import AgenticLoop
from toten.models.model import Model
from toten.models.providers import PROVIDERS
from toten.template import Template


def named(spec: str, default: str = "") -> Any:
    """What `FILE.py:NAME` stands for."""
    file, name = (spec, default) if spec.endswith(".py") else spec.rpartition(":")[::2]
    if not file or not name:
        raise UsageError(f"Name a file and something in it, as in app.py:{default or 'function'}, not {spec}")
    module = load_module(Path(file))
    if not hasattr(module, name):
        raise UsageError(f"{file} has nothing named {name}")
    return getattr(module, name)


def _named_loop(spec: str) -> Subject:
    """The loop or template that `FILE.py:NAME` is, or that it returns."""
    found = named(spec, "loop")
    if callable(found) and not isinstance(found, AgenticLoop | Template):
        try:
            found = found()
        except TypeError as error:
            raise UsageError(f"{spec} is not a loop, nor a function that makes one from nothing: {error}") from None
    if not isinstance(found, AgenticLoop | Template):
        raise UsageError(f"{spec} must be an AgenticLoop or a template, not {type(found).__name__}")
    return found


def subject(loop: str | None, flags: LoopFlags, template: str | None, plan: Path | None) -> Subject:
    """The loop or template that the flags describe."""
    subject = _named_loop(loop) if loop else flags.loop(flags.choice())
    if template is not None:
        if isinstance(subject, Template):
            raise UsageError("--loop names a template already, so leave out --template")
        subject = subject.template(template)
    if plan:
        if not isinstance(subject, Template):
            raise UsageError("--plan needs --template")
        subject.pin(plan)
    return subject


def labels(loop: str | None, flags: LoopFlags) -> dict[str, Any]:
    """With these, `toten resume` can make the loop again for a row that paused."""
    return {} if loop else flags.labels(flags.choice())


def do_without_keys() -> None:
    """Let models be made where there are no keys. A submitter describes its models, and never calls them."""
    for provider in PROVIDERS.values():
        if provider.needs_key and not os.environ.get(provider.key_variable):
            os.environ[provider.key_variable] = "the-key-is-on-the-workers"


def columns(specs: Iterable[str]) -> dict[str, str]:
    mapped = {}
    for spec in specs:
        field, _, name = map(str.strip, spec.partition("="))
        if not field or not name:
            raise UsageError(f"--column takes FIELD=NAME, such as goal=question, not {spec}")
        mapped[field] = name
    return mapped


def judge_for(name: str | None, flags: LoopFlags, subject: Subject | None) -> Model:
    """The model that is named for the judge, or else the loop's."""
    if name or subject is None:
        return choice(name or flags.model, flags.base_url, flags.profile).model()
    setup = subject.setup()
    return setup.critic or setup.actor


def scorers(specs: Iterable[str], judge: Callable[[], Model]) -> list[ScorerLike]:
    kinds: Mapping[str, Callable[[str], ScorerLike | None]] = {
        "match": lambda detail: None if detail else evals.Match(),
        "exact": lambda detail: None if detail else evals.Exact(),
        "numeric": _numeric,
        "regex": lambda pattern: evals.Regex(pattern or None),
        "json": lambda detail: evals.Json(subset=bool(detail)) if detail in ("", "subset") else None,
        "calls": lambda column: evals.ToolCalls(column) if column else evals.ToolCalls(),
        "judge": lambda rubric: evals.Judge(judge(), _rubric(rubric)),
    }
    made = []
    for spec in specs:
        kind, _, detail = spec.partition(":")
        scorer = kinds[kind](detail) if kind in kinds else named(spec) if ".py" in spec else None
        if scorer is None:
            raise UsageError(f"There is no scorer {spec}; there are {', '.join(kinds)} and FILE.py:function")
        made.append(scorer)
    return made


def _numeric(tolerance: str) -> ScorerLike:
    try:
        amount = float(tolerance.removesuffix("%") or 0)
    except ValueError:
        raise UsageError(f"A tolerance is written as in numeric:0.01 or numeric:1%, not {tolerance}") from None
    return evals.Numeric(relative=amount / 100) if tolerance.endswith("%") else evals.Numeric(amount)


def _rubric(given: str) -> str:
    """The rubric itself, or the file that holds it."""
    is_path = os.path.isfile(given) or (given.endswith((".md", ".txt")) and " " not in given)
    return Source(Path(given)).text() if is_path else given
