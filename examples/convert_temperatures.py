"""A classic tool-calling agent, with no plan and no critic: `python examples/convert_temperatures.py [MODEL]`."""

import sys

from toten import AgenticLoop, tool


@tool(read_only=True)
def celsius_to_fahrenheit(celsius: float) -> float:
    """Convert a temperature from Celsius to Fahrenheit."""
    return round(celsius * 9 / 5 + 32, 2)


@tool(read_only=True)
def fahrenheit_to_celsius(fahrenheit: float) -> float:
    """Convert a temperature from Fahrenheit to Celsius."""
    return round((fahrenheit - 32) * 5 / 9, 2)


def main(model="local"):
    loop = AgenticLoop(model, [celsius_to_fahrenheit, fahrenheit_to_celsius], planner=None, critic=None)
    for goal in ("What is 37 Celsius in Fahrenheit?", "What is 451 Fahrenheit in Celsius?"):
        print(goal, loop.run(goal).final_answer)


if __name__ == "__main__":
    main(*sys.argv[1:2])
