"""Batch evaluation: how good is a loop, did a change help, and can the critic be trusted?"""

from toten.evals.budget import Budget
from toten.evals.comparison import Comparison, compare
from toten.evals.evaluation import Evaluation
from toten.evals.goals import Goal, load_goals
from toten.evals.job import aevaluate, evaluate
from toten.evals.rescoring import rescore
from toten.evals.results import Outcome, RowResult
from toten.evals.runner import Row
from toten.evals.scoring.judge import Judge
from toten.evals.scoring.scorers import Attempt, Exact, Json, Match, Numeric, Regex, Score, Scorer, ToolCalls
from toten.evals.summary import Summary, summarize

__all__ = [
    "Attempt",
    "Budget",
    "Comparison",
    "Evaluation",
    "Exact",
    "Goal",
    "Json",
    "Judge",
    "Match",
    "Numeric",
    "Outcome",
    "Regex",
    "Row",
    "RowResult",
    "Score",
    "Scorer",
    "Summary",
    "ToolCalls",
    "aevaluate",
    "compare",
    "evaluate",
    "load_goals",
    "rescore",
    "summarize",
]
