import json
import re

import pytest

from toten import AgenticLoop
from toten.models.profiles import SMALL
from toten.testing import ScriptedModel


@pytest.fixture
def small():
    """A loop on a small model that writes one sketch, and names the tools that it is offered unless it `declines`."""

    def make(sketch, tools, *, declines=False, **options):
        wanted = re.findall(r"(?<=[a-z)\]])\.(\w+)|$", sketch)[0] or "answer"

        def reply(request):
            if request.role != "planner":
                return "Some words."
            if "Wanted" in request.grammar:
                return f"# Wanted: the {wanted}\nanswer = {sketch}"
            return json.loads(request.grammar.removeprefix("root ::= ").split(" | ")[declines])

        model = ScriptedModel(reply)
        model.profile = SMALL
        return AgenticLoop(model, tools, **{"critic": None, **options})

    return make
