"""Which model a command uses. Flags beat the environment, which beats the profile."""

import os
from dataclasses import dataclass
from typing import Any

from toten.cli import saved_profiles
from toten.cli.saved_profiles import SavedProfile, server_of
from toten.errors import UsageError
from toten.models.local import is_installed
from toten.models.model import Model
from toten.models.named import as_model
from toten.models.openai import OpenAIModel
from toten.models.providers import PROVIDERS
from toten.models.wire.connection import address_of


@dataclass(frozen=True)
class Choice:
    """A model's name, its server, and the profile that goes with that server, if one does."""

    name: str
    base_url: str | None = None
    profile_name: str | None = None
    profile: SavedProfile | None = None

    @property
    def flags(self) -> dict[str, str | None]:
        """What makes the same choice again, whatever the environment then says. It holds no key."""
        base_url = self.base_url and address_of(self.base_url)
        return {"model": self.name, "base_url": base_url, "profile": self.profile_name}

    def model(self) -> Model:
        profile = self.profile
        settings: dict[str, Any] = {}
        if profile:
            settings = profile.model_dump(include={"mode", "thinking", "context_tokens"})
            settings["native_tools"] = profile.tool_calling and profile.tool_calling == "native"
        if self.base_url:
            key = os.environ.get("TOTEN_API_KEY") or (profile and profile.key()) or None
            provider = profile.provider if profile else None
            return OpenAIModel(self.name, provider=provider, base_url=self.base_url, api_key=key, **settings)
        provider, _, name = self.name.partition(":")
        if not (profile and name and provider in PROVIDERS):
            return as_model(self.name)
        key = os.environ.get(PROVIDERS[provider].key_variable) or profile.key() or None
        return OpenAIModel(name, provider=provider, api_key=key, **settings)


def choice(name: str | None, base_url: str | None, profile: str | None = None, *, exact: bool = False) -> Choice:
    """From the flags, the environment and the profile, or else the embedded model. `exact` takes the flags alone."""
    environment = {} if exact else os.environ
    saved = saved_profiles.load()
    profile = profile or environment.get("TOTEN_PROFILE") or (None if exact else saved.default)
    stored = saved.named(profile) if profile else None
    name, name_rank = _first(name, environment.get("TOTEN_MODEL"), stored.model if stored else None)
    base_url, url_rank = _first(base_url, environment.get("TOTEN_BASE_URL"), stored.base_url if stored else None)
    if name and base_url and _names_its_server(name) and name_rank != url_rank:
        name, base_url = (name, None) if name_rank < url_rank else (None, base_url)
    if base_url and not name:
        raise UsageError("With --base-url, give the server's own name for its model as --model")
    if not name and not is_installed():
        raise UsageError(
            "Choose a model: --model openai:NAME, or --base-url URL --model NAME for your own server, or save one "
            'with `toten config`. For one that needs no key and no server, run pip install ".[local]" in '
            "toten's checkout."
        )
    name = name or "local"
    # A profile's key and settings are for its own server, and for no other.
    if stored and server_of(name, base_url) == stored.server:
        return Choice(name, stored.base_url, profile, stored)
    return Choice(name, base_url)


def _first(*values: str | None) -> tuple[str | None, int]:
    return next(((value, rank) for rank, value in enumerate(values) if value), (None, len(values)))


def _names_its_server(name: str) -> bool:
    # Ollama has a model "mistral:7b", and a prompt that was meant for it must not leave the machine.
    prefix, _, rest = name.partition(":")
    return prefix == "local" or (bool(rest) and prefix in PROVIDERS and prefix != "mistral")
