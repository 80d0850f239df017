import itertools
from dataclasses import replace

import pytest

from toten import AgenticLoop, Plan, Tool, Verdict
from toten.testing import ScriptedModel

VERBS = ("get", "list", "delete", "archive", "export", "merge", "rename", "audit", "share", "restore")
NOUNS = [
    "invoice",
    "ticket",
    "shipment",
    "employee",
    "campaign",
    "warehouse",
    "contract",
    "vendor",
    "project",
    "playlist",
]
KINDS = ("draft", "legacy", "regional", "pending", "internal", "external")


def many_tools():
    parameters = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}
    return [
        Tool(f"{verb}_{kind}_{noun}", f"{verb} one {kind} {noun} by its number.", parameters, lambda id: id)
        for verb, kind, noun in itertools.product(VERBS, KINDS, NOUNS)
    ]


def zap(target: str) -> str:
    """Send money back to a buyer."""
    return f"sent to {target}"


def text_of(request):
    return "\n".join(message.content for message in request.messages)


@pytest.mark.parametrize("context_tokens", [8000, 128_000])
def test_hundreds_of_tools_fit_and_the_relevant_are_described_after_a_constant_prefix(context_tokens):
    model = ScriptedModel(lambda request: Plan([], "1") if request.role == "planner" else Verdict("approve"))
    model.profile = replace(model.profile, context_tokens=context_tokens)
    loop = AgenticLoop(model, many_tools())
    loop.run("Archive the pending shipments 4 and 5")
    loop.run("Restore legacy playlist 9")
    first, second = model.requests[::2]
    assert "archive one pending shipment" in text_of(first) and "restore one legacy playlist" in text_of(second)
    assert "restore one legacy playlist" not in text_of(first)
    assert first.messages[0] == second.messages[0]
    assert len(text_of(first)) < min(context_tokens, 40_000) + 4000


def test_the_planner_can_ask_for_a_tool_that_it_was_not_shown():
    plans = [Plan(['found = find_tools("return money")'], None), Plan(['done = zap("Ada")'], "done")]
    model = ScriptedModel([*plans, Verdict("approve")])
    assert AgenticLoop(model, [*many_tools(), zap]).run("Reimburse Ada for her invoice").output == "sent to Ada"
    assert ["zap(target: str)" in text_of(request) for request in model.requests[:2]] == [False, True]


def test_tools_that_fit_are_all_described_with_no_word_of_finding_them():
    model = ScriptedModel([Plan([], "1"), Verdict("approve")])
    AgenticLoop(model, many_tools()[:50]).run("Say one")
    system = model.requests[0].messages[0].content
    assert system.count("by its number") == 50 and "find_tools" not in system
