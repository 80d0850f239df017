"""toten runs a goal through Plan → Act → Critic, and keeps the whole record."""

from toten.errors import ProviderError, TotenError, TraceError, UsageError
from toten.files import File
from toten.loop import AgenticLoop
from toten.messages import Message, Reply, ToolCall
from toten.models.model import Delta, Model, Request
from toten.models.openai import OpenAIModel
from toten.models.profiles import Profile
from toten.result import AgentLoopResult
from toten.run.context import RunContext
from toten.run.limits import Limits
from toten.tools.function import tool
from toten.tools.tool import Tool
from toten.trace import events
from toten.trace.state import AgentLoopState
from toten.types import Allow, Deny, Edit, Pending, Plan, Result, Status, Text, Usage, Verdict

__all__ = [
    "AgentLoopResult",
    "AgentLoopState",
    "AgenticLoop",
    "Allow",
    "Delta",
    "Deny",
    "Edit",
    "File",
    "Limits",
    "Message",
    "Model",
    "OpenAIModel",
    "Pending",
    "Plan",
    "Profile",
    "ProviderError",
    "Reply",
    "Request",
    "Result",
    "RunContext",
    "Status",
    "Text",
    "Tool",
    "ToolCall",
    "TotenError",
    "TraceError",
    "Usage",
    "UsageError",
    "Verdict",
    "events",
    "tool",
]
