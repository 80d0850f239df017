"""Which model a command uses."""

import os

from toten.errors import UsageError
from toten.models.local import is_installed
from toten.models.model import Model
from toten.models.named import as_model
from toten.models.openai import OpenAIModel


def choose_model(name: str | None, base_url: str | None) -> Model:
    """The model from the flags, or else the environment, or else the embedded one."""
    name = name or os.environ.get("TOTEN_MODEL")
    if base_url := base_url or os.environ.get("TOTEN_BASE_URL"):
        if not name:
            raise UsageError("With --base-url, give the server's own name for its model as --model")
        return OpenAIModel(name, base_url=base_url, api_key=os.environ.get("TOTEN_API_KEY"))
    if not name and not is_installed():
        raise UsageError(
            "Choose a model: --model openai:NAME, or --base-url URL --model NAME for your own server. "
            'For one that needs no key and no server, run pip install ".[local]" in toten\'s checkout.'
        )
    return as_model(name or "local")
