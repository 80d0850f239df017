"""How long `toten trace` takes with a large store or a large run, and the browser with that run.

python benchmarks/viewer.py [--runs 100000] [--calls 10000] [--store FILE_TO_FILL_ONCE_AND_KEEP]
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from playwright.sync_api import sync_playwright
from stores import fill, loop_for, seconds

from toten import Plan, open_store
from toten.trace.viewer.server import Viewer

TRIES = 5


def report(name, work):
    times = [seconds(work) for _ in range(TRIES)]
    print(f"  {name}: {statistics.median(times):.2f} s (worst {max(times):.2f})", flush=True)


def time_commands(store, *commands):
    for command in commands:
        whole = [sys.executable, "-m", "toten", "trace", *command, "--store", store]
        report(" ".join(command), lambda whole=whole: subprocess.run(whole, check=True, capture_output=True))


def time_browser(browser, name, url, calls):
    def open_it():
        tab = browser.new_page()
        tab.goto(url)
        tab.get_by_text(f"{calls:,} calls").last.wait_for()
        tab.close()

    report(f"{name}, from a new tab to the drawn run", open_it)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--calls", type=int, default=10_000)
    parser.add_argument("--store", type=Path)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        store, page = given.store or Path(folder, "runs.db"), Path(folder, "run.html")
        if not store.exists():
            fill(store, given.runs)
        one = f"order-{given.runs // 2}"
        print(f"With {given.runs:,} runs, the median of {TRIES} whole commands:")
        time_commands(store, ["list"], ["list", "--correlation-id", one], ["show", one], ["list", "--text", "r 7's"])
        plan = Plan([f"a = [price(key=n) for n in range({given.calls})]"], "sum(a)")
        with open_store(store) as runs, Viewer(runs) as viewer:
            run_id = loop_for(plan, runs).run("Add the prices up.").state.run_id
            print(f"A run of {given.calls:,} calls in that store:")
            time_commands(store, ["show"], ["diff", "last", "last"], ["export", "--html", str(page)])
            threading.Thread(target=viewer.serve_forever, daemon=True).start()
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            time_browser(browser, "the viewer", viewer.url(run_id), given.calls)
            time_browser(browser, f"the page of {page.stat().st_size / 1e6:.1f} MB", page.as_uri(), given.calls)
            viewer.shutdown()


if __name__ == "__main__":
    main()
