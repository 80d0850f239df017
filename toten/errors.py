"""Errors that only the caller can mend. What a model can mend goes back to the model instead."""

from typing import Any


class TotenError(Exception):
    """Says what went wrong and what to do. Once a run has begun, `state` is its `AgentLoopState`."""

    state: Any = None


class UsageError(TotenError, ValueError):
    """A wrong argument, tool, file or setting."""


class ProviderError(TotenError):
    """The model's server failed, or could not be reached."""


class TraceError(TotenError):
    """A trace cannot be read, written or followed."""


def missing_extra(extra: str, purpose: str) -> UsageError:
    """The error for a feature whose optional packages are not installed."""
    return UsageError(f'{purpose} needs the "{extra}" extra. In toten\'s checkout, run: pip install ".[{extra}]"')


def describe(error: BaseException) -> str:
    """An exception as one piece of text that any file or request can hold."""
    text = f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
    return text.encode(errors="backslashreplace").decode()
