"""The providers, each a row of what sets it apart from OpenAI's chat protocol."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from toten.errors import UsageError
from toten.models import thinking
from toten.models.profiles import CAPABLE, Profile

Mode = Literal["json_schema", "tools", "json", "prompted"]
Api = Literal["chat", "responses"]

MODES: tuple[Mode, ...] = ("json_schema", "tools", "json", "prompted")
REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details")


@dataclass(frozen=True)
class Provider:
    """The defaults describe a server of which nothing is known."""

    url: str = ""
    """May name variables of the environment, as `{NAME}`."""
    variable: str = ""
    """The prefix of `_BASE_URL`, which moves the provider, and of `_API_KEY`."""
    key: str = ""
    """The variable that holds the key, if it has another name."""
    needs_key: bool = True
    headers: Mapping[str, str] = field(default_factory=dict)
    """Optional headers, each with the variable that holds it."""
    prices: str | None = None
    """The provider's id in genai-prices."""
    api: Api = "chat"
    modes: tuple[Mode, ...] = MODES
    """Ways to get a structured reply, best first."""
    dialect: thinking.Dialect = thinking.openai
    body: Mapping[str, Any] = field(default_factory=dict)
    """Fields of every request."""
    with_tools: Mapping[str, Any] = field(default_factory=dict)
    """Fields of every assistant message in a request that has tools."""
    with_first_call: Mapping[str, Any] = field(default_factory=dict)
    """Fields that the first call of an assistant message must have."""
    renames: Mapping[str, str | None] = field(default_factory=dict)
    """Fields that the server knows by another name, or not at all."""
    echoes: tuple[str, ...] = (*REASONING_FIELDS, "extra_content")
    """Opaque fields that the server takes back."""
    call_ids: str | None = None
    """The pattern of a tool call's id."""
    pdf: Literal["file", "file_or_url", "image_url"] | None = "file"
    images: bool = True
    streams_schemas: bool = True
    profile: Profile = CAPABLE

    @property
    def key_variable(self) -> str:
        return self.key or f"{self.variable}_API_KEY"

    def base_url(self) -> str:
        """Where the provider is, for this user."""
        if moved := os.environ.get(f"{self.variable}_BASE_URL"):
            return moved

        def fill(found: re.Match[str]) -> str:
            if not re.fullmatch(r"[\w-]+", value := os.environ.get(found[1], "").strip()):
                raise UsageError(f"Set {found[1]} to its part of {self.url}, or set {self.variable}_BASE_URL")
            return value

        return re.sub(r"\{(\w+)\}", fill, self.url)


UNKNOWN = Provider(needs_key=False)

_NEW_LIMIT = {"max_tokens": "max_completion_tokens"}
_OLD_LIMIT = {"max_completion_tokens": "max_tokens"}
_UNFORCED: tuple[Mode, ...] = ("json_schema", "json", "prompted")
_SCHEMA_ONLY: tuple[Mode, ...] = ("json_schema", "prompted")

_OPENAI = Provider(
    "https://api.openai.com/v1",
    "OPENAI",
    headers={"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"},
    prices="openai",
    renames=_NEW_LIMIT,
    echoes=(),
)
_GOOGLE = Provider(
    prices="google",
    dialect=thinking.google,
    # Gemini rejects a call with no signature, and this stands in on calls that another model made.
    with_first_call={"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}},
    echoes=("extra_content",),
    pdf="image_url",
)
_SELF_HOSTED = Provider(needs_key=False, modes=_UNFORCED, dialect=thinking.chat_template, pdf=None)

PROVIDERS: Mapping[str, Provider] = {
    "openai": _OPENAI,
    "openai-responses": replace(_OPENAI, api="responses", pdf="file_or_url"),
    "azure": Provider(
        "https://{AZURE_OPENAI_RESOURCE}.openai.azure.com/openai/v1",
        "AZURE_OPENAI",
        prices="azure",
        renames=_NEW_LIMIT,
        echoes=(),
    ),
    "anthropic": Provider(
        "https://api.anthropic.com/v1",
        "ANTHROPIC_OPENAI",  # ANTHROPIC_BASE_URL is taken, for servers of Anthropic's own protocol
        key="ANTHROPIC_API_KEY",
        headers={"anthropic-workspace-id": "ANTHROPIC_WORKSPACE_ID"},
        prices="anthropic",
        modes=_SCHEMA_ONLY,
        dialect=thinking.anthropic,
        echoes=(),
        pdf=None,
    ),
    "gemini": replace(_GOOGLE, url="https://generativelanguage.googleapis.com/v1beta/openai", variable="GEMINI"),
    "vertex": replace(
        _GOOGLE,
        url="https://aiplatform.googleapis.com/v1/projects/{GOOGLE_CLOUD_PROJECT}/locations/global/endpoints/openapi",
        variable="VERTEX",
        key="VERTEX_ACCESS_TOKEN",
    ),
    "bedrock": Provider(
        "https://bedrock-runtime.{AWS_REGION}.amazonaws.com/openai/v1",
        "BEDROCK",
        key="AWS_BEARER_TOKEN_BEDROCK",
        prices="aws",
        echoes=(),
    ),
    "huggingface": Provider("https://router.huggingface.co/v1", "HUGGINGFACE", key="HF_TOKEN", pdf=None),
    "openrouter": Provider(
        "https://openrouter.ai/api/v1",
        "OPENROUTER",
        prices="openrouter",
        dialect=thinking.openrouter,
        body={"provider": {"require_parameters": True}},
        pdf="file_or_url",
    ),
    "groq": Provider(
        "https://api.groq.com/openai/v1", "GROQ", prices="groq", echoes=(), pdf=None, streams_schemas=False
    ),
    "deepseek": Provider(
        "https://api.deepseek.com",
        "DEEPSEEK",
        prices="deepseek",
        modes=("json", "prompted"),
        dialect=thinking.deepseek,
        with_tools={"reasoning_content": ""},
        renames=_OLD_LIMIT,
        echoes=("reasoning_content",),
        pdf=None,
    ),
    "mistral": Provider(
        "https://api.mistral.ai/v1",
        "MISTRAL",
        prices="mistral",
        renames={**_OLD_LIMIT, "stream_options": None},
        echoes=(),
        call_ids="[a-zA-Z0-9]{9}",
        pdf=None,
    ),
    "ollama": replace(
        _SELF_HOSTED,
        url="http://localhost:11434/v1",
        variable="OLLAMA",
        dialect=thinking.openai,
        renames=_OLD_LIMIT,
        # Ollama's default on most machines. Past it, the server drops messages and says nothing.
        profile=replace(CAPABLE, context_tokens=4096, preview_chars=4000),
    ),
    "vllm": replace(_SELF_HOSTED, url="http://localhost:8000/v1", variable="VLLM", modes=MODES),
    "llamacpp": replace(_SELF_HOSTED, url="http://localhost:9931/v1", variable="LLAMA"),
    "lmstudio": replace(
        _SELF_HOSTED,
        url="http://localhost:1234/v1",
        variable="LMSTUDIO",
        key="LM_API_TOKEN",
        modes=_SCHEMA_ONLY,
        dialect=thinking.openai,
    ),
    "mlx": replace(
        _SELF_HOSTED,
        url="http://localhost:8080/v1",
        variable="MLX",
        modes=("prompted",),
        body={"max_tokens": 8192},  # The server's own 512 would cut plans short.
        renames=_OLD_LIMIT,
        images=False,
    ),
    "transformers": replace(
        _SELF_HOSTED,
        url="http://localhost:8000/v1",
        variable="TRANSFORMERS",
        modes=("prompted",),
        dialect=lambda _: {},
        renames={**_OLD_LIMIT, "stream_options": None},
        echoes=(),
    ),
    "litellm": Provider("http://localhost:4000", "LITELLM", needs_key=False),
}


def provider_named(name: str) -> Provider:
    if name not in PROVIDERS:
        raise UsageError(f"There is no provider {name!r}; they are {', '.join(PROVIDERS)}")
    return PROVIDERS[name]


def provider_at(base_url: str) -> str | None:
    """The hosted provider whose address this is. Ports of this machine could be anything."""
    hosted = (name for name, row in PROVIDERS.items() if row.needs_key and row.url == base_url.rstrip("/"))
    return next(hosted, None)
