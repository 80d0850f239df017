"""Times the `grep` and `glob` tools, each in a whole run, against ripgrep alone: python benchmarks/search.py [FILES]"""

import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from toten import AgenticLoop, HostRuntime, Plan
from toten.testing import ScriptedModel
from toten.tools.runtimes.named import default_runtime

ROUNDS = 7
CASES = [
    ('grep("needle_[0-9]+")', ["-n", "needle_[0-9]+"]),
    ('grep("absent", ignore_case=True)', ["-ni", "absent"]),
    ('grep("needle", glob="*.py")', ["-n", "needle", "-g", "*.py"]),
    ('grep("value")', ["-n", "value"]),
    ('glob("*.py")', ["--files", "-g", "*.py"]),
    ('glob("**/*")', ["--files"]),
    ('glob("package7/**/*.md")', ["--files", "-g", "package7/**/*.md"]),
    ('glob("**/module7/*")', ["--files", "-g", "**/module7/*"]),
    ('glob("file4?7.[jp]*")', ["--files", "-g", "file4?7.[jp]*"]),
]


def fill(folder: Path, count: int) -> None:
    chance = random.Random(0)
    (folder / ".git").mkdir()
    (folder / ".gitignore").write_text("*.log\nbuild/\n")
    for number in range(count):
        path = folder / f"package{number % 50}/module{number // 50 % 40}/file{number}"
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = [f"value_{chance.getrandbits(32)} = compute({line})\n" for line in range(20)]
        lines += [f"needle_{number}\n"] * (number % 499 == 0)
        path.with_suffix(chance.choice([".py", ".js", ".md", ".txt"])).write_text("".join(lines))


def milliseconds(work) -> float:
    began = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - began)


def main(count: int = 50_000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        fill(Path(folder), count)
        print(f"{'call':36}{'toten ms':>9}{'rg ms':>9}{'ratio':>7}")
        for call, arguments in CASES:
            model = ScriptedModel([Plan([f"found = {call}"], "found.truncated")] * (ROUNDS + 1))
            loop = AgenticLoop(model, ["files"], critic=None, runtime=default_runtime(folder))
            ours = partial(loop.run, "Search")
            theirs = partial(subprocess.run, ["rg", *arguments, "."], cwd=folder, stdout=subprocess.PIPE)
            assert ours().done
            times = [(milliseconds(ours), milliseconds(theirs)) for _ in range(ROUNDS)]
            toten, rg = map(statistics.median, zip(*times, strict=True))
            print(f"{call:36}{toten:9.1f}{rg:9.1f}{toten / rg:7.2f}")
        with tempfile.TemporaryDirectory() as programs:
            Path(programs, "sh").symlink_to(shutil.which("sh"))
            os.environ["PATH"] = programs
            for call, _ in (CASES[0], CASES[4]):
                model = ScriptedModel([Plan([f"found = {call}"], "found.truncated")])
                loop = AgenticLoop(model, ["files"], critic=None, runtime=HostRuntime(folder))
                print(f"{call:36}{milliseconds(partial(loop.run, 'Search')):9.1f}  without ripgrep")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
