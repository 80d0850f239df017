"""Starts ripgrep in the same way on this machine and on another."""

from collections.abc import Sequence

from toten.run.runtime import Stop
from toten.tools.runtimes.output import HeadAndTail

_NOT_INSTALLED = 127
# Outside a repository, ripgrep honours .gitignore only when told to. Inside one, telling it would apply those above.
_SCRIPT = """ignore=$1; shift; [ -e .git ] || set -- --no-require-git "$@"
exec rg --no-config --no-messages --ignore-file=/dev/stdin "$@" <<END
$ignore
END"""


def program(arguments: Sequence[str], ignore: str) -> list[str]:
    return ["sh", "-c", _SCRIPT, "sh", ignore, *arguments]


def ran(ending: int | Stop, stderr: HeadAndTail) -> bool:
    """Whether ripgrep was there. Raises `ValueError` with its complaint, if it had one."""
    if ending == 2 and str(stderr):
        raise ValueError(str(stderr).strip())
    return ending != _NOT_INSTALLED
