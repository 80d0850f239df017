"""How a turn's time and the store grow over a long session: `python benchmarks/session.py [TURNS]`.

Each turn plans, calls one tool and is judged. The model is scripted, so the time is toten's own.
"""

import sys
import tempfile
import time
from collections import deque
from pathlib import Path

from toten import AgenticLoop, Plan, Verdict
from toten.session import Compaction
from toten.testing import ScriptedModel
from toten.trace.stores import open_store


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def measure(turns, compaction):
    def reply(request):
        if request.role == "planner":
            return Plan([f"total_{turn} = add(a={f'answer_{turn - 1}' if turn > 1 else 0}, b={turn})"], f"total_{turn}")
        return Verdict("approve") if request.role == "critic" else "The user keeps a running total."

    model = ScriptedModel(reply)
    model.requests = deque(maxlen=0)
    with tempfile.TemporaryDirectory() as folder, open_store(Path(folder, "runs.db")) as store:
        loop, turn, seconds = AgenticLoop(model, [add], store=store), 1, []
        loop.session().prompt("Warm up with 1.")
        session = loop.session(compaction=compaction)
        for turn in range(1, turns + 1):
            began = time.perf_counter()
            result = session.prompt(f"Add {turn} to the running total, and tell me what it comes to.")
            seconds.append(time.perf_counter() - began)
            assert result.output == turn * (turn + 1) // 2
        sizes = [sum(map(len, store.lines(run.run_id))) for run in session.runs]
        began = time.perf_counter()
        assert len(loop.session(session.id).turns) == turns
        reopening = time.perf_counter() - began
    tenth = turns // 10
    first, last = (1000 * sum(part) / tenth for part in (seconds[:tenth], seconds[-tenth:]))
    print(f"  a turn: first {tenth} {first:.2f} ms, last {tenth} {last:.2f} ms, ratio {last / first:.2f}")
    print(f"  stored: first {tenth} runs {sum(sizes[:tenth]):,} bytes, last {tenth} {sum(sizes[-tenth:]):,}")
    print(f"  reopening: {reopening:.2f} s")


if __name__ == "__main__":
    for name, compaction in {"default": Compaction(), "compaction=None": None}.items():
        print(name)
        measure(int(sys.argv[1]) if sys.argv[1:] else 1000, compaction)
