"""Writes the sample of the current format version, as a file and as a SQLite store: python tests/trace/samples/make.py

Once a version is released its samples never change, since every later release must open them.
"""

from datetime import date
from decimal import Decimal
from pathlib import Path

from toten import AgenticLoop, Allow, Plan, Verdict, tool
from toten.testing import ScriptedModel
from toten.trace.events import FORMAT_VERSION
from toten.trace.stores import open_store

TERMS = "Refunds take five days. " * 50


@tool(read_only=True)
def get_order(order_id: int) -> dict:
    """Look an order up."""
    return {"id": order_id, "total": Decimal("377.10"), "placed": date(2026, 3, 1), "terms": TERMS}


@tool(needs_approval=True)
def refund(order_id: int, amount: Decimal) -> str:
    """Pay an amount back."""
    return f"Refunded {amount} €"


def make_loop(replies=(), store=None):
    reader = AgenticLoop(
        ScriptedModel([Plan([], '"five days"')]), critic=None, name="reader", description="Reads terms."
    )
    return AgenticLoop(ScriptedModel(replies), [get_order, refund, reader], store=store, name="shop")


REPLIES = [
    Plan(["order = get_orders(order_id=7)"], "order"),
    Plan(["order = get_order(order_id=7)", 'wait = reader("How long do refunds take?")'], "wait"),
    Verdict("revise", feedback="Nothing was refunded."),
    Plan(["paid = refund(order_id=order.id, amount=order.total)"], 'f"{paid}, in {wait}"'),
    Verdict("approve"),
]

if __name__ == "__main__":
    sample = Path(__file__).with_name(f"version-{FORMAT_VERSION}.db")
    sample.unlink(missing_ok=True)
    with open_store(sample) as store:
        loop = make_loop(REPLIES, store)
        paused = loop.run("Refund order 7.", {"customer": "Zoë"}, correlation_id="sample")
        result = loop.resume("last", decisions={paused.pending[0].id: Allow()})
    result.state.save(sample.with_suffix(".jsonl"))
    print(result.final_answer)
