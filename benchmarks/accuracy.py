"""How often a real model's answers are right, and how often `done` is wrong.

    python benchmarks/accuracy.py [--model local] [--out DIR] [--smolagents] TOOLSET.py...

Each toolset has its goals in the `.jsonl` file of the same name. With `--out`, a run that is cut off carries on.
"""

import argparse
import json
import statistics
import tempfile
from collections import Counter
from pathlib import Path

from toten import AgenticLoop, evaluate
from toten.cli.loading import load_module

OUTCOMES = ("right", "rightly not approved", "gave up", "false approval")


def outcome(row):
    if row.should_fail:
        return "rightly not approved" if row.passed else "false approval" if row.status == "approved" else "gave up"
    return "right" if row.passed else "false approval" if row.status == "approved" else "gave up"


def tools_of(module):
    return module.make_tools() if hasattr(module, "make_tools") else module.TOOLS


def run_toten(model, path, out):
    module = load_module(path)
    loop = AgenticLoop(model)
    return list(
        evaluate(loop, path.with_suffix(".jsonl"), out=out, concurrency=1, fresh_tools=lambda: tools_of(module))
    )


def table_row(name, rows):
    counts = Counter(map(outcome, rows))
    answerable = sum(not row.should_fail for row in rows)
    sound = [row for row in rows if any(draft.right for draft in row.drafts)]
    deep = [row.seconds for row in rows if row.fields.get("depth") == 3 and not row.should_fail]
    cells = [
        name,
        f"{counts['right']} of {answerable}",
        f"{counts['rightly not approved']} of {len(rows) - answerable}",
        counts["gave up"],
        counts["false approval"],
        f"{sum(not row.passed for row in sound)} of {len(sound)}",
        f"{statistics.mean(row.usage.requests for row in rows):.1f}",
        f"{statistics.mean(row.usage.output_tokens or 0 for row in rows):.0f}",
        f"{statistics.mean(row.usage.input_tokens or 0 for row in rows):.0f}",
        f"{statistics.median(row.seconds for row in rows):.1f}",
        f"{statistics.median(deep):.1f} (most {max(deep):.1f})" if deep else "",
    ]
    return "| " + " | ".join(map(str, cells)) + " |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("toolsets", nargs="+", type=Path)
    parser.add_argument("--model", default="local")
    parser.add_argument("--out", type=Path, default=Path(tempfile.mkdtemp()))
    parser.add_argument("--smolagents", action="store_true", help="also run smolagents' CodeAgent")
    arguments = parser.parse_args()

    rows = {path.stem: run_toten(arguments.model, path, arguments.out / path.stem) for path in arguments.toolsets}
    rows["all"] = [row for each in rows.values() for row in each]
    columns = [
        "toolset",
        *OUTCOMES,
        "sound runs rejected",
        "model calls",
        "tokens out",
        "tokens in",
        "s",
        "s at depth 3",
    ]
    print("| " + " | ".join(columns) + " |\n|" + " --- |" * len(columns))
    print("\n".join(table_row(name, each) for name, each in rows.items()), flush=True)
    if arguments.smolagents:
        from code_agent import run_code_agent

        for path in arguments.toolsets:
            module = load_module(path)
            goals = [json.loads(line) for line in path.with_suffix(".jsonl").read_text("utf-8").splitlines()]
            record = arguments.out / f"{path.stem}.smolagents.jsonl"
            results = run_code_agent(arguments.model, lambda module=module: tools_of(module), goals, record)
            right, seconds = (
                sum(each["passed"] for each in results),
                statistics.median(each["seconds"] for each in results),
            )
            print(f"smolagents CodeAgent, {path.stem}: {right} of {len(results)} right, {seconds:.1f} s a goal")


if __name__ == "__main__":
    main()
