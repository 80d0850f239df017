"""One open step that takes several turns, with each call shown as it ends: `python examples/primes.py [MODEL]`.

The embedded model tests 17 and 19 instead of their product, so name a larger one to see the whole chain.
"""

import math
import sys

from toten import AgenticLoop, tool


@tool(read_only=True)
def multiply(a: int, b: int) -> int:
    """Multiply two numbers."""
    return a * b


@tool(read_only=True)
def is_prime(number: int) -> bool:
    """Say whether a number is prime."""
    return number > 1 and all(number % divisor for divisor in range(2, math.isqrt(number) + 1))


def show(event):
    if event.type == "call_finished" and event.tool != "task":
        print(f"{event.tool}({event.arguments}) -> {event.error or event.result}")


def main(model="local"):
    loop = AgenticLoop(model, [multiply, is_prime], planner=None, critic=None, on_event=show)
    print(loop.run("Is 17 × 19 prime, and 7919?").final_answer)


if __name__ == "__main__":
    main(*sys.argv[1:2])
