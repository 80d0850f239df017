"""`toten eval`."""

import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from pydantic_core import to_json
from typer import Argument, Option

from toten.cli import options
from toten.cli.exits import Exit
from toten.cli.terminal import printable
from toten.errors import UsageError
from toten.run.blocking import block_on

if TYPE_CHECKING:
    from toten.evals import Evaluation
    from toten.evals.job import Options, Subject

_LOOP_OPTIONS = (
    "tools",
    "model",
    "base_url",
    "instructions",
    "max_iterations",
    "workspace",
    "runtime",
    "trust",
    "trust_effect",
)


def _option(panel: str, help: str, metavar: str | None = None, **more: Any) -> Any:
    return Option(help=help, metavar=metavar, rich_help_panel=panel, **more)


_SCORERS = (
    "match (default), exact, numeric:0.01, numeric:1%, regex, regex:PATTERN, json, json:subset, calls, judge, "
    "judge:RUBRIC or FILE.py:function. May be repeated."
)


def eval(
    command: typer.Context,
    goals: Annotated[Path, Argument(help="A .jsonl, .json, .csv, .tsv, .xlsx, .yaml or .txt file.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for results. The same command again resumes.")],
    loop: Annotated[str | None, Option(metavar="FILE.py:NAME", help="Your own AgenticLoop or template.")] = None,
    tools: options.Tools = None,
    fresh_tools: Annotated[str | None, Option(metavar="FILE.py:NAME", help="Makes tools anew for each row.")] = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    instructions: options.Instructions = "",
    max_iterations: options.MaxIterations = 6,
    approve: options.Approve = None,
    workspace: options.Workspace = None,
    runtime: options.Runtime = None,
    trust: options.Trust = None,
    trust_effect: options.TrustEffect = None,
    store: Annotated[str | None, Option(help="Where traces go. Default: runs.db in the folder for results.")] = None,
    as_json: options.Json = False,
    column: Annotated[
        list[str] | None, _option("Goals", "Such as goal=question. May be repeated.", "FIELD=NAME")
    ] = None,
    encoding: Annotated[str | None, _option("Goals", "That of a file which is not Unicode, such as cp1252.")] = None,
    sheet: Annotated[str | None, _option("Goals", "The sheet of a workbook that has the goals.")] = None,
    template: Annotated[str | None, _option("Goals", "A goal with {column} in it, planned once for all rows.")] = None,
    plan: Annotated[Path | None, _option("Goals", "Pin the template's plan to this saved one.", "FILE")] = None,
    save_plan: Annotated[Path | None, _option("Goals", "Save the template's approved plan.", "FILE")] = None,
    scorer: Annotated[list[str] | None, _option("Scoring", _SCORERS)] = None,
    judge_model: Annotated[str | None, _option("Scoring", "The judge's model. Default: the loop's.")] = None,
    rescore: Annotated[bool, _option("Scoring", "Only score the runs that are there again.")] = False,
    min_pass_rate: Annotated[float | None, _option("Scoring", "Exit with 1 below this.", min=0, max=1)] = None,
    repeats: Annotated[int, _option("Batch", "Tries at each goal.", min=1)] = 1,
    concurrency: Annotated[int, _option("Batch", "Rows that run at once.", min=1)] = 8,
    budget_cost: Annotated[float | None, _option("Batch", "Dollars for the whole batch.", min=0)] = None,
    budget_tokens: Annotated[int | None, _option("Batch", "Tokens for the whole batch.", min=0)] = None,
    budget_seconds: Annotated[float | None, _option("Batch", "Start no row after this long.", min=0)] = None,
    fresh: Annotated[bool, _option("Batch", "Start over, and reuse nothing.")] = False,
    retry_errors: Annotated[bool, _option("Batch", "Continue the runs that ended in an error.")] = False,
) -> None:
    """Run a file of goals, score the answers, and write a report."""
    from toten import evals
    from toten.cli import eval_parts as parts
    from toten.cli.run import make_loop
    from toten.evals.job import Options, goals_for
    from toten.template import Template

    settings = {name: command.params[name] for name in _LOOP_OPTIONS if _is_given(command, name)}
    if loop and (clash := settings.keys() - ({"base_url"} if judge_model else set())):
        raise UsageError(f"--loop brings its own settings, so leave out --{min(clash).replace('_', '-')}")
    if rescore and (fresh or retry_errors):
        raise UsageError("--rescore runs nothing, so leave out --fresh and --retry-errors")
    with redirect_stdout(sys.stderr):  # the summary is all that goes to standard output, whatever the tools print
        subject = None
        if loop or template or not rescore:
            subject = parts.templated(
                parts.named_loop(loop) if loop else make_loop(settings, None, None), template, plan
            )
        if save_plan and not isinstance(subject, Template):
            raise UsageError("--save-plan needs --template")
        chosen = Options(
            out=out,
            scorer=parts.scorers(scorer or (), lambda: parts.judge_for(judge_model, model, base_url, subject)),
            repeats=repeats,
            concurrency=concurrency,
            budget=evals.Budget(cost=budget_cost, tokens=budget_tokens, seconds=budget_seconds),
            columns=parts.columns(column or ()),
            encoding=encoding,
            sheet=sheet,
            fresh=fresh,
            retry_errors=retry_errors,
            fresh_tools=parts.named(fresh_tools) if fresh_tools else None,
            approve=approve.value if approve else None,
            store=store,
            # With these, `toten resume` can make the loop again for a row that paused.
            labels={} if loop else {"command": {"folder": os.getcwd(), "settings": settings}},
            progress=True,
        )
        if subject is None or rescore:
            loaded = goals_for(subject, goals, chosen)
            evaluation = evals.rescore(out, chosen.scorer, loaded, loop=subject, store=store, concurrency=concurrency)
        else:
            evaluation = _run(subject, goals, chosen, needs_scores=min_pass_rate is not None)
    _print(evaluation, out, as_json)
    if save_plan and isinstance(subject, Template):
        subject.save(save_plan)
    raise typer.Exit(_exit(evaluation, min_pass_rate))


def _is_given(command: typer.Context, name: str) -> bool:
    source = command.get_parameter_source(name)
    return source is not None and source.name == "COMMANDLINE"


def _run(subject: "Subject", goals: Path, chosen: "Options", needs_scores: bool) -> "Evaluation":
    from toten.evals.job import Job

    with Job.opened(subject, goals, chosen, needs_scores) as job:
        try:
            block_on(job.carry_out(job.runner.run))
        except BaseException:
            print(
                f"Stopped after {job.batch.tally.done:,} of {job.batch.tally.total:,} rows. The same command resumes."
            )
            raise
        return job.finish()


def _print(evaluation: "Evaluation", out: Path, as_json: bool) -> None:
    summary = evaluation.summary
    print(to_json(summary, ensure_ascii=True).decode() if as_json else printable(str(evaluation)), flush=True)
    hints = {
        "No goal is scored. To name the column of expected answers: --column expected=NAME": not summary.scorable,
        "To continue the rows that ended in an error, add --retry-errors.": summary.errors + summary.judge_errors,
        "Some rows wait for a person: add --approve allow or deny, or decide with toten resume.": (
            summary.statuses.get("paused")
        ),
    }
    lines = [hint for hint, applies in hints.items() if applies and summary.rows]
    print("", *lines, printable(f"Report: {out / 'report.html'}"), sep="\n", file=sys.stderr)


def _exit(evaluation: "Evaluation", min_pass_rate: float | None) -> Exit:
    summary = evaluation.summary
    if summary.provider_errors:
        return Exit.PROVIDER
    if min_pass_rate is not None and round(evaluation.pass_rate or 0, 12) < min_pass_rate:
        print(f"The pass rate is below {min_pass_rate:.1%}.", file=sys.stderr)
        return Exit.NOT_APPROVED
    is_whole = not (summary.not_run or summary.errors or summary.judge_errors)
    return Exit.APPROVED if is_whole else Exit.NOT_APPROVED
