"""A refund that waits for approval across a restart: run `python examples/refund.py [MODEL]` twice.

The first run pauses and exits. The second finds it in the command line's store, and asks you.
"""

import sys

from toten import AgenticLoop, Allow, Deny, RunFilter, Status, tool
from toten.trace.stores import default_store_path

TOTALS = {1042: 180.0}


@tool(read_only=True)
def get_order_total(order_id: int) -> float:
    """Get what an order cost."""
    return TOTALS[order_id]


@tool(needs_approval=lambda amount: amount > 100)
def refund(order_id: int, amount: float) -> str:
    """Refund an amount on an order."""
    print(f"Paying back {amount:.2f} on order {order_id}.")
    return f"Refunded {amount:.2f} on order {order_id}."


def main(model="local"):
    loop = AgenticLoop(model, [get_order_total, refund], store=default_store_path(), correlation_id="refund-example")
    if paused := loop.store.runs(RunFilter(status=Status.PAUSED, correlation_id="refund-example", limit=1)):
        state = loop.store.load(paused[0].run_id)
        decisions = {}
        for pending in state.pending:
            allowed = input(f"Allow {pending.tool}({pending.arguments})? [y/N] ").strip().lower() == "y"
            decisions[pending.id] = Allow() if allowed else Deny("The refund was not approved.")
        result = loop.resume(state, decisions=decisions)
    else:
        result = loop.run("Refund the total of order 1042.")
    print(f"{result.status}: {result.final_answer}")
    loop.store.close()


if __name__ == "__main__":
    main(*sys.argv[1:2])
