"""Models by name, such as `"openai:gpt-5.4-mini"` or `"local"`."""

from toten.errors import UsageError
from toten.models.local import local_model
from toten.models.model import Model
from toten.models.openai import OpenAIModel

ModelLike = Model | str


def as_model(model: ModelLike) -> Model:
    """The model that a name stands for. A `Model` is returned as it is."""
    if isinstance(model, Model):
        return model
    provider, _, name = str(model).partition(":")
    if provider == "local":
        return local_model(name)
    if provider == "openai" and name:
        return OpenAIModel(name)
    raise UsageError(f'Unknown model {model!r}; use "local", "openai:NAME", or a server\'s base URL with its own name')
