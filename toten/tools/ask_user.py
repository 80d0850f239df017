"""`ask_user`: a question that waits for a person, as an approval does."""

from toten.errors import UsageError
from toten.tools.function import as_tool, tool


@tool(name="ask_user", read_only=True)
def _ask_user(question: str) -> str:
    """Ask the user one question, and get the answer. Use it only for what no other tool can tell you."""
    raise UsageError("ask_user is answered by a person, through approve= or resume")


ask_user = as_tool(_ask_user)
ask_user.asks_person = True
