"""A check of your own, which sends the first answer back: `python examples/custom_check.py [MODEL]`.

The goal does not mention the house rule that prices include tax, so the planner learns of it from the check.
"""

import sys

from toten import AgenticLoop, RunContext, tool


@tool(read_only=True)
def get_price(product: str) -> float:
    """Get a product's price."""
    return {"kettle": 40.0, "lantern": 28.0}[product.lower()]


@tool(read_only=True)
def add_tax(price: float) -> float:
    """Add tax to a price."""
    return price * 1.25


def includes_tax(output: object, ctx: RunContext) -> str | None:
    if output in [call.result for call in ctx.state.calls if call.tool == "add_tax"]:
        return None
    return "Prices must include tax. Pass the price to add_tax, and answer with its result."


def main(model="local"):
    result = AgenticLoop(model, [get_price, add_tax], checks=[includes_tax]).run("Get the price of the kettle.")
    for iteration in result.state.iterations:
        if verdict := iteration.verdict:
            print(f"Iteration {iteration.number}: {iteration.answer} -> {verdict.decision}. {verdict.feedback}")
    print(f"{result.status}: {result.final_answer}")


if __name__ == "__main__":
    main(*sys.argv[1:2])
