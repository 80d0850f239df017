"""`toten eval`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from pydantic_core import to_json
from typer import Argument, Option

from toten.cli import eval_options as shared
from toten.cli import options
from toten.cli.eval_options import option
from toten.cli.exits import Exit
from toten.cli.loop_flags import LoopFlags, takes_loop_flags
from toten.errors import UsageError
from toten.run.blocking import block_on
from toten.trace.terminal import printable

if TYPE_CHECKING:
    from toten.evals import Evaluation
    from toten.evals.options import Options
    from toten.evals.runner import Subject


@takes_loop_flags
def eval(
    command: typer.Context,
    goals: Annotated[Path, Argument(help="A .jsonl, .json, .csv, .tsv, .xlsx, .yaml or .txt file.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for results. The same command again resumes.")],
    flags: LoopFlags,
    loop: shared.Loop = None,
    fresh_tools: shared.FreshTools = None,
    approve: options.Approve = None,
    store: Annotated[str | None, Option(help="Where traces go. Default: runs.db in the folder for results.")] = None,
    as_json: options.Json = False,
    column: Annotated[
        list[str] | None, option("Goals", "Such as goal=question. May be repeated.", "FIELD=NAME")
    ] = None,
    encoding: Annotated[str | None, option("Goals", "That of a file which is not UTF-8, such as cp1252.")] = None,
    sheet: Annotated[str | None, option("Goals", "The sheet of a workbook that has the goals.")] = None,
    template: shared.Template = None,
    plan: shared.Plan = None,
    save_plan: Annotated[Path | None, option("Goals", "Save the template's approved plan.", "FILE")] = None,
    scorer: shared.Scorer = None,
    judge_model: shared.JudgeModel = None,
    rescore: Annotated[bool, option("Scoring", "Only score the runs that are there again.")] = False,
    min_pass_rate: Annotated[float | None, option("Scoring", "Exit with 1 below this.", min=0, max=1)] = None,
    repeats: Annotated[int, option("Batch", "Tries at each goal.", min=1)] = 1,
    concurrency: Annotated[int, option("Batch", "Rows that run at once.", min=1)] = 8,
    budget_cost: Annotated[float | None, option("Batch", "Dollars for the whole batch.", min=0)] = None,
    budget_tokens: Annotated[int | None, option("Batch", "Tokens for the whole batch.", min=0)] = None,
    budget_seconds: Annotated[float | None, option("Batch", "Start no row after this long.", min=0)] = None,
    fresh: Annotated[bool, option("Batch", "Start over, and reuse nothing.")] = False,
    retry_errors: Annotated[bool, option("Batch", "Continue the runs that ended in an error.")] = False,
    temporal: Annotated[str | None, option("Workers", "Hand the rows to workers, through this.", "HOST:PORT")] = None,
    worker_timeout: Annotated[float, option("Workers", "Seconds of silence until a worker's rows go to another.")] = 30,
    stop: Annotated[bool, option("Workers", "End the batch that the workers have, and report it.")] = False,
) -> None:
    """Run a file of goals, score the answers, and write a report."""
    from toten import evals
    from toten.cli import eval_parts as parts
    from toten.evals.job import goals_for
    from toten.evals.options import Options
    from toten.template import Template

    shared.refuse_flags_beside_loop(command)
    if temporal is not None and rescore:
        raise UsageError("Leave out --rescore: workers score the earlier runs again whenever the scorers have changed")
    if temporal is not None and shared.is_given(command, "concurrency"):
        raise UsageError("With --temporal, each worker has a --concurrency of its own, so leave it out here")
    if rescore and (fresh or retry_errors):
        raise UsageError("--rescore runs nothing, so leave out --fresh and --retry-errors")
    with redirect_stdout(sys.stderr):  # the summary is all that goes to standard output, whatever the tools print
        if temporal is not None:
            parts.do_without_keys()
        subject = parts.subject(loop, flags, template, plan) if loop or template or not rescore else None
        if save_plan and not isinstance(subject, Template):
            raise UsageError("--save-plan needs --template")
        chosen = Options(
            out=out,
            scorer=parts.scorers(scorer or (), lambda: parts.judge_for(judge_model, flags, subject)),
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
            labels=parts.labels(loop, flags) if temporal is None and not rescore else {},
            progress=True,
            temporal=temporal,
            worker_timeout=worker_timeout,
            stop=stop,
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


def _run(subject: "Subject", goals: Path, chosen: "Options", needs_scores: bool) -> "Evaluation":
    from toten.evals.job import Job

    with Job.opened(subject, goals, chosen, needs_scores) as job:
        try:
            block_on(job.carry_out())
        except BaseException:
            done = f"{job.batch.tally.done:,} of {job.batch.tally.total:,} rows"
            if job.folder and job.folder.ticket.exists():
                print(f"Left after {done}. The workers go on: the same command rejoins, and with --stop ends it.")
            elif chosen.temporal is None:
                print(f"Stopped after {done}. The same command resumes.")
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
