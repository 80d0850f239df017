"""Weather and time, over made-up data: `python examples/weather.py [MODEL]`.

The command line takes the same tools: `toten run "How warm is it in Oslo?" --tools examples/weather.py`.
"""

import sys

from toten import AgenticLoop, tool

CELSIUS = {"lisbon": 35.0, "oslo": -15.0, "tokyo": 10.0}
CLOCKS = {"lisbon": "14:05", "oslo": "15:05", "tokyo": "23:05"}


@tool(read_only=True)
def get_temperature(city: str) -> float:
    """Get a city's temperature in Celsius."""
    return CELSIUS[city.lower()]


@tool(read_only=True)
def get_time(city: str) -> str:
    """Get a city's local time."""
    return CLOCKS[city.lower()]


@tool(read_only=True)
def celsius_to_fahrenheit(celsius: float) -> float:
    """Convert Celsius to Fahrenheit."""
    return celsius * 9 / 5 + 32


TOOLS = [get_temperature, get_time, celsius_to_fahrenheit]


def main(model="local"):
    loop = AgenticLoop(model, TOOLS)
    for goal in ["What is the temperature in Lisbon in Fahrenheit?", "What time is it in Tokyo?"]:
        result = loop.run(goal)
        print(goal)
        for call in result.state.calls:
            print(f"  {call.tool}({call.arguments}) -> {call.error or call.result}")
        print(f"  {result.status}: {result.final_answer}")


if __name__ == "__main__":
    main(*sys.argv[1:2])
