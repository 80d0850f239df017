"""Installs toten as a user would, in clean environments outside the checkout, and does real work in each.

python3 scripts/dev.py python scripts/check_install.py           every Python, source and extra
python3 scripts/dev.py python scripts/check_install.py --bare    this Python, the wheel and no extra

The wheel is built from the files as they are, and the git URL gives the last commit.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import tomllib
import zipfile
from contextlib import closing
from itertools import product
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from tests.support.chat_server import ChatServer, schema_name  # noqa: E402

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
EXTRAS = [name for name in PROJECT["optional-dependencies"] if name != "dev"]
GOAL = "What did Bruno's last order cost?"
PLAN = {"steps": ['order = last_order(customer="Bruno")'], "answer": "order.price * order.quantity"}
TOOLS = '''
def last_order(customer: str) -> dict[str, float]:
    """Get a customer's last order."""
    return {"price": 29.0, "quantity": 13}
'''


class Bench:
    """A folder outside the checkout, whose commands see none of the caller's packages, settings or runs."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "TOTEN_", "VIRTUAL_ENV"))}
        self.variables = {
            "UV_NATIVE_TLS": "1",  # trust the system's certificates, as behind a company's proxy
            **inherited,
            "PYTHONPYCACHEPREFIX": str(folder / "compiled"),  # so that each dependency is compiled once
        }

    def run(self, *command: object, at: Path | None = None, stdin: str = "") -> str:
        """What a command prints. Any failure ends the check."""
        words, at = [str(word) for word in command], at or self.folder
        own = {"XDG_CONFIG_HOME": str(at / "config"), "XDG_DATA_HOME": str(at / "data")} if at != self.folder else {}
        done = subprocess.run(words, cwd=at, env=self.variables | own, input=stdin, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{' '.join(words)} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
        return done.stdout

    def build(self) -> Path:
        """The wheel, built by way of the source distribution. It must hold every file of the package."""
        self.run("uv", "build", ROOT, "--out-dir", "dist")
        [wheel] = (self.folder / "dist").glob("*.whl")
        files = [path for path in (ROOT / "toten").rglob("*") if path.is_file() and "__pycache__" not in path.parts]
        wanted = {"toten/py.typed", "toten/__init__.pyi", *(path.relative_to(ROOT).as_posix() for path in files)}
        with zipfile.ZipFile(wheel) as archive:
            if missing := wanted - set(archive.namelist()):
                sys.exit(f"The wheel lacks {', '.join(sorted(missing))}")
        return wheel

    def install(self, python: str, url: str, extra: str) -> Path:
        """The folder of programs of a new environment."""
        environment = self.folder / f"python{Path(python).name}"
        self.run("uv", "venv", "--clear", "--python", python, environment)
        self.run("uv", "pip", "install", "--python", environment, f"toten[{extra}] @ {url}")
        return environment / ("Scripts" if os.name == "nt" else "bin")

    def work(self, programs: Path, server: ChatServer, extra: str) -> None:
        """Run a goal, and use the extra. With no extra, use the other commands too, which need none."""
        at = Path(tempfile.mkdtemp(dir=self.folder))
        (at / "shop.py").write_text(TOOLS)
        (at / "goals.csv").write_text(f"goal,expected\n{GOAL},377\n")
        toten, loop = programs / "toten", ["--tools", "shop.py", "--base-url", server.url, "--model", "any"]
        expect("377", self.run(toten, "run", GOAL, *loop, at=at))
        extras = ["present", extra] if extra else ["absent", *EXTRAS]
        self.run(programs / "python", "-P", ROOT / "scripts" / "use_extras.py", *extras, at=at)
        if extra:
            return
        expect("compare", self.run(toten, "--help", at=at))
        expect("377", self.run(toten, "chat", *loop, at=at, stdin=GOAL))
        expect("last_order", self.run(toten, "trace", "show", "last", at=at))
        self.run(toten, "trace", "export", "last", "--html", "run.html", at=at)
        expect("last_order", (at / "run.html").read_text(encoding="utf-8"))
        self.run(toten, "eval", "goals.csv", "--out", "batch", "--min-pass-rate", 1, *loop, at=at)
        expect("Bruno", (at / "batch" / "report.html").read_text(encoding="utf-8"))
        expect("100.0%", self.run(toten, "compare", "batch", "batch", at=at))


def expect(part: str, text: str) -> None:
    if part not in text:
        sys.exit(f"Expected {part!r} in:\n{text[:2000]}")


def reply(request: dict[str, object]) -> str:
    return json.dumps(PLAN if schema_name(request) == "Plan" else {"decision": "approve"})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--python", nargs="+", default=["3.11", "3.13"], help="versions or paths, as uv takes them")
    parser.add_argument("--source", nargs="+", default=["wheel", "git"], choices=["wheel", "git"])
    parser.add_argument("--extra", nargs="+", default=["none", *EXTRAS], choices=["none", *EXTRAS])
    parser.add_argument("--bare", action="store_true", help="only this Python, the wheel and no extra")
    given = parser.parse_args()
    cases = [(sys.executable, "wheel", "none")] if given.bare else product(given.python, given.source, given.extra)
    with tempfile.TemporaryDirectory() as folder, closing(ChatServer(reply)) as server:
        bench = Bench(Path(folder))
        urls = {"wheel": bench.build().as_uri(), "git": f"git+{ROOT.as_uri()}"}
        for python, source, name in cases:
            began, extra = time.monotonic(), "" if name == "none" else name
            programs = bench.install(python, urls[source], extra)
            bench.work(programs, server, extra)
            version = bench.run(programs / "python", "--version").strip()
            print(f"ok  {version}, {source}, extra: {name} ({time.monotonic() - began:.0f} s)", flush=True)


if __name__ == "__main__":
    main()
