"""A model that acts by writing Python, which runs in a sandbox: `python examples/factorial.py [MODEL]`."""

import sys

from toten import AgenticLoop, CodeActor


def main(model="local"):
    loop = AgenticLoop(model, planner=None, actor=CodeActor(), critic=None, output_type=int)
    result = loop.run("What is 10 factorial?")
    for event in result.state.events:
        if event.type == "model_replied":
            print(event.reply.text)
    print(f"{result.status}: {result.final_answer}")


if __name__ == "__main__":
    main(*sys.argv[1:2])
