import json
import re

import pytest

from toten import AgenticLoop
from toten.models.profiles import SMALL
from toten.testing import ScriptedModel


@pytest.fixture
def small():
    """A loop on a small model that writes one sketch, and takes the first offer that has `takes` in it."""

    def make(sketch, tools, *, wanted="the answer", takes="", **options):
        def reply(request):
            if request.role != "planner":
                return "Some words."
            if "Wanted" in request.grammar:
                return f"# Wanted: {wanted}\nanswer = {sketch}"
            offers = map(json.loads, re.findall(r'"(?:[^"\\]|\\.)*"', request.grammar))
            return next(offer for offer in offers if takes in offer)

        model = ScriptedModel(reply)
        model.profile = SMALL
        return AgenticLoop(model, tools, **{"critic": None, **options})

    return make
