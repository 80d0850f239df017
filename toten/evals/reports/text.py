"""The summary as plain text, and how figures are spelled in every report."""

from collections.abc import Collection, Sequence

from toten.evals.statistics import Estimate
from toten.evals.summary import CriticReport, Figures, Summary
from toten.trace.figures import dollars, seconds, tokens
from toten.trace.terminal import one_line
from toten.types import Usage

MOST_TAGS = 30
_MOST_CAUSES = 10


def interval(estimate: Estimate | None) -> str:
    return f"{estimate.low:.1%} to {estimate.high:.1%}" if estimate else ""


def share(estimate: Estimate | None) -> str:
    return f"{estimate.value:.1%}" if estimate else "n/a"


def some_ks(figures: Figures) -> list[int]:
    """The values of k worth showing, which are none without repeats."""
    most = len(figures.pass_at_k)
    return [k for k in figures.pass_at_k if most > 1 and (k <= 5 or k in (10, 25, 100, most))]


def largest_tags(summary: Summary, most: int = MOST_TAGS) -> dict[str, Figures]:
    return dict(sorted(sorted(summary.tags.items(), key=lambda tag: -tag[1].rows)[:most], key=lambda tag: tag[0]))


def table(rows: Sequence[Sequence[str]], indent: str = "", left: Collection[int] = (0,)) -> list[str]:
    """Lines with their columns aligned: those in `left` to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    padded = ([c.ljust(widths[at]) if at in left else c.rjust(widths[at]) for at, c in enumerate(row)] for row in rows)
    return [(indent + "  ".join(row)).rstrip() for row in padded]


def summary_text(summary: Summary) -> str:
    facts = [("Pass rate", _pass_rate(summary)), ("Rows", _rows(summary))]
    if summary.not_run:
        facts.append(("Not run", f"{summary.not_run:,} rows: {summary.stopped or 'the batch was stopped'}"))
    for name, values in (("pass@k", summary.pass_at_k), ("pass^k", summary.pass_hat_k)):
        facts.append((name, ", ".join(f"{values[k]:.1%} (k={k})" for k in some_ks(summary))))
    facts.append(("Mean score", "" if summary.mean_score is None else f"{summary.mean_score:.3f}"))
    facts.append(("Statuses", ", ".join(f"{count:,} {status}" for status, count in summary.statuses.items())))
    facts.append(("Iterations", ", ".join(f"{count:,} took {number}" for number, count in summary.iterations.items())))
    if summary.latency:
        facts.append(
            ("Latency", ", ".join(f"{k} {seconds(v)}" for k, v in summary.latency if k not in ("mean", "p95")))
        )
    facts += [("Usage", _usage(summary.usage)), ("Judge", _usage(summary.judge_usage))]
    facts += _critic(summary.critic)
    lines = table([fact for fact in facts if fact[1]], left=(0, 1))
    if summary.tags:
        rows = [["Tag", "Rows", "Pass rate", "95% interval", "p50", "Tokens", "Cost"]]
        for tag, each in largest_tags(summary).items():
            rate, median = each.pass_rate, seconds(each.latency.p50) if each.latency else ""
            spent = [tokens(each.usage), dollars(each.usage.cost)]
            rows.append([one_line(tag, 40), f"{each.rows:,}", share(rate), interval(rate), median, *spent])
        lines += ["", *table(rows)]
    if summary.causes:
        lines += ["", "Not passed"]
    for cause in summary.causes[:_MOST_CAUSES]:
        examples = ", ".join(one_line(each, 40) for each in cause.examples[:3]) + (", …" if cause.examples[3:] else "")
        lines.append(f"{cause.rows:>7,}  {one_line(cause.cause, 80)} ({examples})")
        lines.append(f"{'':9}{one_line(cause.message, 160)}")
    return "\n".join(lines)


def _pass_rate(summary: Summary) -> str:
    if summary.pass_rate is None:
        return "none, since no goal has an expected answer" if summary.rows else "none"
    by_goal = ", by goal" if summary.rows > summary.goals else ""
    return f"{share(summary.pass_rate)} (95% interval {interval(summary.pass_rate)}{by_goal})"


def _rows(summary: Summary) -> str:
    counts = {
        "passed": summary.passed,
        "failed": summary.failed,
        "errored": summary.errors,
        "with a judge error": summary.judge_errors,
        "unscored": summary.unscored,
    }
    reused = f" ({summary.reused:,} reused)" if summary.reused else ""
    listed = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    return f"{listed or 'none'} out of {summary.rows + summary.not_run:,}{reused}"


def _usage(usage: Usage) -> str:
    return f"{usage.requests:,} requests, {tokens(usage)} tokens, cost {dollars(usage.cost)}" if usage.requests else ""


def _critic(critic: CriticReport) -> list[tuple[str, str]]:
    lines = []
    if rate := critic.false_approval_rate:
        wrong = critic.approved_wrong + critic.rejected_wrong
        lines.append(f"approved {critic.approved_wrong:,} of {wrong:,} wrong answers ({interval(rate)})")
    if rate := critic.false_rejection_rate:
        right = critic.approved_right + critic.rejected_right
        lines.append(f"rejected {critic.rejected_right:,} of {right:,} right answers ({interval(rate)})")
    if lines or critic.rescued or critic.spoiled:
        lines.append(f"a further iteration rescued {critic.rescued:,} and spoiled {critic.spoiled:,}")
    return [("" if at else "Critic", line) for at, line in enumerate(lines)]
