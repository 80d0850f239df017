"""Rewrites the JSON Schemas in this folder from toten's types: `python schemas/generate.py`."""

import json
from pathlib import Path

from pydantic import TypeAdapter

from toten import AgentLoopState, Plan, Verdict
from toten.trace.events import StoredEvent

FOLDER = Path(__file__).parent
DIALECT = "https://json-schema.org/draft/2020-12/schema"


def schemas() -> dict[str, str]:
    """Each file's text. Plans and verdicts are described as toten reads them, and the record as it writes it."""
    made = {
        "plan": Plan.model_json_schema(),
        "verdict": Verdict.model_json_schema(),
        "event": {"title": "Event", **TypeAdapter(StoredEvent).json_schema(mode="serialization")},
        "state": AgentLoopState.model_json_schema(mode="serialization"),
    }
    return {f"{name}.json": json.dumps({"$schema": DIALECT, **each}, indent=2) + "\n" for name, each in made.items()}


if __name__ == "__main__":
    for name, text in schemas().items():
        (FOLDER / name).write_text(text, encoding="utf-8", newline="\n")
