"""Models by name, such as `"openai:gpt-5.4-mini"` or `"local"`."""

import os
from collections.abc import Sequence
from functools import lru_cache

from toten.errors import UsageError
from toten.models.groups import Fallback
from toten.models.local import local_model
from toten.models.model import Model
from toten.models.openai import OpenAIModel
from toten.models.providers import PROVIDERS

ModelLike = Model | str | Sequence[Model | str]


def as_model(model: ModelLike) -> Model:
    """The model that a name stands for. A list is a fallback chain, and a `Model` is returned as it is."""
    if isinstance(model, Model):
        return model
    if isinstance(model, list | tuple):
        return Fallback(model)
    if not isinstance(model, str):
        raise UsageError(
            f"A model is a name, a Model or a list of them, not a {type(model).__name__}; "
            "for a client of your own, use OpenAIModel(name, client=client)"
        )
    provider, _, name = model.strip().partition(":")
    if provider == "local":
        return local_model(name)
    if name and (row := PROVIDERS.get(provider)):
        variables = (row.key_variable, *row.headers.values())
        return _shared(provider, name, (row.base_url(), *map(os.environ.get, variables)))
    raise UsageError(
        f'Unknown model {model!r}; use "local", "PROVIDER:NAME", or a server\'s base URL with its own name. '
        f"The providers are {', '.join(PROVIDERS)}"
    )


@lru_cache(256)
def _shared(provider: str, name: str, _environment: tuple[str | None, ...]) -> OpenAIModel:
    """One model for one name, so that all loops share its back-off and what it has learned about its server."""
    return OpenAIModel(name, provider=provider)
