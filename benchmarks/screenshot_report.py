"""Saves a picture of a batch's report: python benchmarks/screenshot_report.py DIR docs/images/report.png"""

import argparse
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that toten eval wrote")
    parser.add_argument("image", type=Path)
    parser.add_argument("--width", type=int, default=1200)
    parser.add_argument("--height", type=int, default=1200)
    parser.add_argument("--dark", action="store_true")
    given = parser.parse_args()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        viewport = {"width": given.width, "height": given.height}
        tab = browser.new_page(viewport=viewport, color_scheme="dark" if given.dark else "light")
        tab.goto((given.folder / "report.html").resolve().as_uri())
        tab.screenshot(path=given.image)


if __name__ == "__main__":
    main()
