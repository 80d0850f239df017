"""Runs a command in the checkout's own environment, which it sets up first. It needs nothing but Python.

python3 scripts/dev.py toten run "..."    installs toten with the embedded model
python3 scripts/dev.py pytest             installs everything that tests and linters need, too
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")


def install(extra: str) -> None:
    """Install an extra, unless it is there already for this pyproject.toml."""
    stamp, digest = ENVIRONMENT / f"installed-{extra}", hashlib.sha256((ROOT / "pyproject.toml").read_bytes())
    if stamp.exists() and stamp.read_text() == digest.hexdigest():
        return
    print(f"Installing toten[{extra}] into {ENVIRONMENT}", file=sys.stderr)
    if not any(PROGRAMS.glob("pip*")):
        venv.create(ENVIRONMENT, with_pip=True)
    pip = [PROGRAMS / "python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if subprocess.call([*pip, "--editable", f"{ROOT}[{extra}]"], stdout=sys.stderr):
        sys.exit("The installation failed; pip says why above.")
    stamp.write_text(digest.hexdigest())


def main(command: list[str]) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("toten needs Python 3.11 or later.")
    if not command:
        sys.exit(__doc__)
    install("local" if command[0] == "toten" else "dev")
    os.environ["PATH"] = f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"
    if os.name == "nt":
        sys.exit(subprocess.call([PROGRAMS / command[0], *command[1:]]))
    os.execvp(command[0], command)


if __name__ == "__main__":
    main(sys.argv[1:])
