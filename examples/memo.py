"""A memo tool that stores in one turn and recalls in the next: `python examples/memo.py [MODEL]`.

To talk to it yourself: `toten chat --tools examples/memo.py`.
"""

import sys

from toten import AgenticLoop, tool

MEMOS = {}


@tool(idempotent=True)
def save_memo(topic: str, text: str) -> str:
    """Save a memo under a topic."""
    MEMOS[topic.casefold()] = text
    return "saved"


@tool(read_only=True)
def read_memo(topic: str) -> str:
    """Read the memo that was saved under a topic."""
    if topic.casefold() not in MEMOS:
        raise LookupError(f"no such topic; the topics are {list(MEMOS)}")
    return MEMOS[topic.casefold()]


TOOLS = [save_memo, read_memo]


def main(model="local"):
    session = AgenticLoop(model, TOOLS).session()
    for message in ['Save the memo "Gate B12" under the topic "flight".', "Read me that memo."]:
        result = session.prompt(message)
        print(f"> {message}")
        for call in result.state.calls:
            print(f"  {call.tool}({call.arguments}) -> {call.error or call.result}")
        print(f"  {result.status}: {result.final_answer}")


if __name__ == "__main__":
    main(*sys.argv[1:2])
