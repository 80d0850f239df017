import shutil
import threading

import pytest

from toten import open_store
from toten.trace.viewer import page
from toten.trace.viewer.server import Viewer


@pytest.fixture
def viewer(tmp_path):
    with open_store(tmp_path / "runs.db") as store, Viewer(store) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def browser(absent):
    from playwright.sync_api import expect, sync_playwright

    chromium = shutil.which("chromium") or absent("chromium is not installed")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def tab(browser):
    """A tab that fails its test on any error in the page's script."""
    errors = []
    opened = browser.new_page(viewport={"width": 1440, "height": 900})
    opened.on("pageerror", lambda error: errors.append(error))
    yield opened
    opened.close()
    assert not errors


@pytest.fixture
def opened(tab, tmp_path):
    """`opened(result)` shows the run's exported page in the tab."""

    def show(*results, address=""):
        (path := tmp_path / "trace.html").write_text(page(each.state for each in results), encoding="utf-8")
        tab.goto(path.as_uri() + address)
        return tab

    return show
