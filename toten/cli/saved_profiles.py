"""The file in which `toten config` keeps named profiles."""

import os
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from platformdirs import user_config_path
from pydantic import ConfigDict, Field, ValidationError

from toten.declared import explain
from toten.errors import UsageError
from toten.models.providers import Mode
from toten.models.thinking import Level
from toten.models.wire.connection import address_of
from toten.trace.atomic import replacing
from toten.trace.secrets import protect_key
from toten.types import Data

ToolCalling = Literal["native", "prompted"]


class SavedProfile(Data):
    """A model, and how to reach it."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    model: str = Field(min_length=1)
    base_url: str | None = None
    provider: str | None = None
    api_key: str | None = Field(default=None, repr=False)
    api_key_env: str | None = None
    tool_calling: ToolCalling | None = None
    mode: Mode | None = None
    thinking: Level | None = None
    context_tokens: int | None = Field(default=None, gt=0)

    @property
    def server(self) -> str:
        return server_of(self.model, self.base_url)

    def key(self) -> str | None:
        """The key, which is empty or `None` for a server that needs none."""
        return os.environ.get(self.api_key_env) if self.api_key_env else self.api_key


def server_of(model: str, base_url: str | None) -> str:
    """Where requests go: an address, or a provider's name."""
    return address_of(base_url) if base_url else model.partition(":")[0]


class Saved(Data):
    """The whole file."""

    model_config = ConfigDict(extra="forbid")

    default: str | None = None
    profiles: dict[str, SavedProfile] = Field(default_factory=dict)

    def named(self, name: str) -> SavedProfile:
        if name not in self.profiles:
            known = f"they are {', '.join(self.profiles)}" if self.profiles else "make one with `toten config`"
            raise UsageError(f"There is no profile {name!r}; {known}")
        return self.profiles[name]


def path() -> Path:
    return user_config_path("toten", appauthor=False) / "config.toml"


def load() -> Saved:
    """The profiles, of which there are none without a file."""
    if not (text := _text()):
        return Saved.model_construct()  # building the validator would slow every command
    try:
        saved = Saved.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path()} is not valid TOML: {error}") from None
    except ValidationError as error:
        raise UsageError(f"{path()} has a wrong setting. {explain(error)}") from None
    for profile in saved.profiles.values():
        protect_key(profile.key())
    return saved


def checked(fields: dict[str, Any]) -> SavedProfile:
    """A profile of the fields that are not empty."""
    try:
        return SavedProfile.model_validate({name: value for name, value in fields.items() if value})
    except ValidationError as error:
        raise UsageError(f"The profile is not valid. {explain(error)}") from None


def save(saved: Saved) -> None:
    """Replace the file in one step, for its owner alone, and keep its comments and order."""
    import tomlkit

    document = tomlkit.parse(_text())
    _update(document, saved.model_dump(exclude_none=True))
    with suppress(OSError):  # writing then fails, and says why
        path().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with replacing(path(), 0o600) as file:
        file.write(document.as_string().encode())


def _update(table: Any, wanted: dict[str, Any]) -> None:
    for name in [each for each in table if each not in wanted]:
        del table[name]
    for name, value in wanted.items():
        if isinstance(value, dict) and name in table:
            _update(table[name], value)
        elif table.get(name) != value:
            table[name] = value


def _text() -> str:
    try:
        return path().read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError:
        raise UsageError(f"{path()} is not UTF-8 text; save it again as UTF-8") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path()}: {error.strerror}") from None
