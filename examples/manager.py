"""A manager that delegates to a researcher and a mathematician: `python examples/manager.py [MODEL]`.

The embedded model is too small to delegate, so name a larger one.
"""

import sys

from toten import AgenticLoop, tool

POPULATIONS = {"norway": 5_600_000, "portugal": 10_700_000}


@tool(read_only=True)
def get_population(country: str) -> int:
    """Get a country's population."""
    return POPULATIONS[country.lower()]


@tool(read_only=True)
def square_root(number: float) -> float:
    """Get the square root of a number."""
    return round(number**0.5, 2)


def main(model="local"):
    researcher = AgenticLoop(model, [get_population], name="researcher", description="Finds facts about countries.")
    mathematician = AgenticLoop(model, [square_root], name="mathematician", description="Does calculations.")
    manager = AgenticLoop(model, [researcher, mathematician])

    result = manager.run("Find the population of Norway, and then calculate its square root.")
    for call in result.state.calls:
        print(f"{call.tool}: {call.arguments['goal']}")
        for inner in call.within:
            print(f"  {inner.tool}({inner.arguments}) -> {inner.error or inner.result}")
    print(f"{result.status}: {result.final_answer} ({result.usage.requests} model calls in all)")


if __name__ == "__main__":
    main(*sys.argv[1:2])
