"""A model and a tool for batches, whose goals are written `Double 7`."""

import json
import re

from toten import AgenticLoop, Plan, Verdict
from toten.testing import ScriptedModel

APPROVE, REVISE = Verdict("approve"), Verdict("revise", feedback="No.")


def double(number: int) -> int:
    """Twice a number."""
    return 2 * number


def doubling(count):
    return [{"id": f"g{n}", "goal": f"Double {n}", "expected": 2 * n} for n in range(count)]


def number_in(prompt):
    found = re.findall(r"Double (\d+|\{number\})", prompt)[-1]
    return int(found) if found.isdigit() else "number"


def plan_for(prompt):
    return Plan([f"twice = double(number={number_in(prompt)})"], "twice")


def asked(request):
    return request.messages[-1].content


def reply(request):
    """For a `ScriptedModel`: plans the doubling, and approves it."""
    return plan_for(asked(request)) if request.role == "planner" else APPROVE


def wire_reply(body):
    """The same, for a loopback server."""
    return plan_for(json.dumps(body["messages"][-1])) if is_planning(body) else APPROVE


def is_planning(body):
    return body["response_format"]["json_schema"]["name"] == "Plan"


def doubler(replies=reply, tools=(double,), **options):
    return AgenticLoop(ScriptedModel(replies), tools, **options)


def answering(value, **options):
    """A loop that gives this answer to every goal."""
    return doubler(lambda request: Plan([], repr(value)) if request.role == "planner" else APPROVE, **options)


def lines_of(path):
    return [json.loads(line) for line in path.read_bytes().split(b"\n") if line]
