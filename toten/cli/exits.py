"""Exit codes."""

from enum import IntEnum

from toten.errors import ProviderError, TotenError
from toten.types import Status


class Exit(IntEnum):
    APPROVED = 0
    NOT_APPROVED = 1
    USAGE = 2
    PROVIDER = 3
    PAUSED = 4
    INTERRUPTED = 130


def exit_for_status(status: Status) -> Exit:
    return {Status.APPROVED: Exit.APPROVED, Status.PAUSED: Exit.PAUSED}.get(status, Exit.NOT_APPROVED)


def exit_for_error(error: TotenError) -> Exit:
    return Exit.PROVIDER if isinstance(error, ProviderError) else Exit.USAGE
