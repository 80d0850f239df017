"""Other people's tool schemas, chains of calls and arithmetic."""

import json
import re
import runpy
from pathlib import Path

import jsonschema

from tests.support.plans import APPROVE, run_plan, value_of
from toten import AgenticLoop, OpenAIModel, Plan, Tool
from toten.plan.check import check
from toten.plan.expressions import Vocabulary
from toten.plan.nodes import PlanError
from toten.tools.aliases import aliases
from toten.tools.toolset import Tools

REASONS = {
    "unknown tool": "unknown tool",
    "unknown name": "unknown step",
    "unknown field": "unknown field",
    "has no argument": "unknown argument",
    "needs the argument": "missing argument",
    "wrong value": "wrong type",
    "wrong type": "wrong type",
}
REFERENCE = re.compile(r"\$(var\d+[^$]*)\$")


def rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def spelled(name):
    return next(iter(aliases([name])))


def test_shop_13_takes_exactly_two_requests(shared, serve):
    (goal,) = [row for row in rows(shared / "goals/shop.jsonl") if row["id"] == "shop-13"]
    steps = [
        "customer = find_customer(name='Bruno')",
        "order = get_order(order_id=customer.last_order_id)",
        "product = get_product(product_id=order.product_id)",
        "total = multiply(product.price, order.quantity)",
    ]
    server = serve([Plan(steps, "total"), APPROVE])
    tools = runpy.run_path(str(shared / "goals/shop.py"))["TOOLS"]
    result = AgenticLoop(OpenAIModel("any", base_url=server.url), tools).run(goal["goal"])
    assert (result.done, result.output) == (True, float(goal["expected"]))
    assert (len(server.requests), len(result.state.calls)) == (2, goal["depth"])


def test_every_right_bfcl_call_reaches_its_tool_unaltered(shared):
    reached = 0
    for row in rows(shared / "public/bfcl.jsonl"):
        tools = Tools(Tool(t["name"], t["description"], t["parameters"], lambda **got: got) for t in row["tools"])
        assert tools.snapshot.entries
        calls = [call for call in row["calls"] if fits(call["args"], tools[call["tool"]].parameters)]
        written = [
            f"{spelled(call['tool'])}({', '.join(f'{spelled(k)}={v!r}' for k, v in call['args'].items())})"
            for call in calls
        ]
        received = value_of(f"[{', '.join(written)}]", tools=tools)
        assert repr(received) == repr([call["args"] for call in calls]), row["id"]
        reached += len(calls)
    assert reached == 827


def fits(arguments, schema):
    return jsonschema.Draft202012Validator({**schema, "additionalProperties": False}).is_valid(arguments)


def nestful_schema(fields):
    kept = ("type", "items", "properties", "enum")
    properties = {name: {key: field[key] for key in kept if key in field} for name, field in fields.items()}
    return {"type": "object", "properties": properties, "required": [n for n, f in fields.items() if f.get("required")]}


def nestful_tool(entry):
    parameters = entry.get("parameters") or entry.get("query_parameters") or entry.get("arguments") or {}
    return Tool(entry["name"], "", nestful_schema(parameters), dict, nestful_schema(entry["output_parameters"]))


def nestful_value(value):
    if isinstance(value, list):
        return f"[{', '.join(map(nestful_value, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key!r}: {nestful_value(part)}' for key, part in value.items())}}}"
    if not isinstance(value, str) or not REFERENCE.search(value):
        return repr(value)
    return whole[1] if (whole := REFERENCE.fullmatch(value)) else "f" + repr(REFERENCE.sub(r"{\1}", value))


def test_every_nestful_chain_passes_or_is_refused_for_a_known_reason(shared):
    refused = {}
    for row in rows(shared / "public/nestful.jsonl"):
        *calls, result = row["calls"]
        steps = [
            f"{call['label']} = {call['name']}"
            f"({', '.join(f'{spelled(k)}={nestful_value(v)}' for k, v in call['arguments'].items())})"
            for call in calls
        ]
        tools = Tools(map(nestful_tool, row["tools"])).snapshot.by_alias
        try:
            check(Plan(steps, nestful_value(result["arguments"])), Vocabulary(tools, {}), {})
        except PlanError as error:
            reasons = {next((REASONS[words] for words in REASONS if words in p), p) for p in error.problems}
            assert reasons <= set(REASONS.values()), row["id"]
            refused[row["id"]] = sorted(reasons)
    assert refused == json.loads(Path(__file__).with_name("nestful_refused.json").read_text())


def test_every_gsm8k_calculation_evaluates_as_python_does(shared):
    calculations = [each for row in rows(shared / "public/gsm8k.jsonl") for each in row["calculations"]]
    assert all(re.fullmatch(r"[\d.+\-*/() ]+", each) for each in calculations)
    result = run_plan(f"[{', '.join(calculations)}]")
    assert repr(result.output) == repr([eval(each) for each in calculations])
