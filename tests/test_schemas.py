import json
import runpy
from datetime import date
from pathlib import Path

import jsonschema
import pytest

from toten import AgenticLoop, Plan, Verdict
from toten.testing import ScriptedModel

FOLDER = Path(__file__).parent.parent / "schemas"


def validator(name):
    return jsonschema.Draft202012Validator(json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8")))


def test_the_published_schemas_have_not_drifted():
    current = runpy.run_path(str(FOLDER / "generate.py"))["schemas"]()
    published = {path.name: path.read_text(encoding="utf-8") for path in FOLDER.glob("*.json")}
    assert published == current, "run: python schemas/generate.py"


def test_a_real_run_fits_the_published_schemas():
    def today() -> date:
        return date(2030, 1, 2)

    replies = [Plan(["a = nope()"], "a"), Plan(["a = today()", "b = a[99]"], "b"), Plan([], "a"), Verdict("approve")]
    state = json.loads(AgenticLoop(ScriptedModel(replies), [today]).run("Which day is it?").state.model_dump_json())
    validator("state").validate(state)
    for event in state["events"]:
        validator("event").validate(event)
    validator("plan").validate(state["iterations"][1]["plan"])
    validator("verdict").validate(state["iterations"][1]["verdict"])
    with pytest.raises(jsonschema.ValidationError):
        validator("verdict").validate({"reasoning": "no decision"})
