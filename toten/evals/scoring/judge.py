"""`Judge`: a model grades the answer against a rubric."""

from importlib.resources import files
from typing import Literal

from pydantic_core import to_json

from toten import launch
from toten.evals.goals import UNSET, Goal
from toten.evals.scoring.scorers import Attempt, Score, Scorer
from toten.loop import AgenticLoop
from toten.messages import Message
from toten.models.named import ModelLike
from toten.models.structured import model_form
from toten.run.consult import Unusable, obtain
from toten.run.stops import Stopped
from toten.trace.events import ModelReplied
from toten.types import Data

_SAME_MEANING = "The answer passes if it says the same as the expected answer, in whatever words."


class Grade(Data):
    """Whether the answer passes."""

    reasoning: str = ""
    verdict: Literal["pass", "fail"]


class Judge(Scorer):
    """With a rubric it grades every goal. Without one, it asks whether the answer means the same as `expected`."""

    def __init__(self, model: ModelLike, rubric: str = "") -> None:
        self.rubric = rubric.strip()
        self.prompt = (files(__package__) / "judge.md").read_text(encoding="utf-8").strip()
        self.loop = AgenticLoop(model)

    def applies_to(self, goal: Goal) -> bool:
        return bool(self.rubric) or goal.expected is not UNSET

    async def score(self, attempt: Attempt) -> Score:
        case = {"goal": attempt.state.goal, "context": attempt.state.context, "answer": attempt.answer}
        if attempt.goal.expected is not UNSET:
            case["expected"] = attempt.goal.expected
        messages = [
            Message(role="system", content=f"{self.prompt}\n\nRubric: {self.rubric or _SAME_MEANING}"),
            Message(role="user", content=to_json({k: v for k, v in case.items() if v is not None}).decode()),
        ]
        # A run of its own, so that the judge's requests are never counted as the loop's.
        run = launch.begin(self.loop.setup(correlation_id=attempt.state.correlation_id), "Grade an answer")
        try:
            grade = await obtain(run, "1/judge", "judge", self.loop.model, lambda _: messages, model_form(Grade))
        except (Unusable, Stopped) as error:
            reply = [event.reply.text for event in run.state.events if isinstance(event, ModelReplied)][-1]
            return Score(False, error=f"The judge gave no verdict. {error} It said: {reply}", usage=run.state.usage)
        return Score(grade.verdict == "pass", grade.reasoning, usage=run.state.usage)
