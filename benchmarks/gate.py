"""What one tool call costs in the engine, with and without hooks, approvals and marks: `python benchmarks/gate.py`."""

import asyncio
import time

from toten import AgenticLoop, Hooks, Plan, Trust, tool
from toten.testing import ScriptedModel


async def save(text: str) -> str:
    return text


async def allow(pending):
    return True


async def look(call):
    return None


def planning(steps, tools, **settings):
    return AgenticLoop(ScriptedModel(lambda _: Plan(steps, "1")), tools, critic=None, **settings)


def loops(calls):
    each = [f"x = [save(str(n)) for n in range({calls})]"]
    marked = ["page = read()", f"x = [save(page + str(n)) for n in range({calls})]"]
    read = tool(lambda: "text", name="read", read_only=True, untrusted=True)
    clerk = planning(["x = save(context)"], [save], name="clerk", description="Saves.")
    return {
        "plain": planning(each, [save]),
        "with a hook": planning(each, [save], hooks=Hooks(before_call=look)),
        "with an approval": planning(each, [tool(save, needs_approval=True)], approve=allow),
        "on marked data": planning(marked, [save, read], trust=Trust(effects=["save"])),
        "in a subagent of its own": planning([f'x = [clerk("Save", str(n)) for n in range({calls})]'], [clerk]),
    }


async def main():
    for calls in (100, 900):
        for name, loop in loops(calls).items():
            seconds = []
            for _ in range(3):
                began = time.process_time()
                result = await loop.arun("Save")
                seconds.append(time.process_time() - began)
                assert result.done, result.final_answer
            print(f"{calls} calls, {name}: {min(seconds) / calls * 1e6:.0f} µs a call")


if __name__ == "__main__":
    asyncio.run(main())
