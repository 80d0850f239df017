"""Every Python block of the README and the docs runs: page by page, in one namespace, in an empty folder."""

import ast
import asyncio
import inspect
import re
import sys
import textwrap
from pathlib import Path
from types import ModuleType

import pytest

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^( *)```(?:python|py)\b[^\n]*\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
PROVIDERS = (
    "OPENAI ANTHROPIC GEMINI GOOGLE GROQ MISTRAL DEEPSEEK XAI OPENROUTER TOGETHER FIREWORKS CEREBRAS AZURE_OPENAI"
)


def blocks(page):
    """Each block, padded so that a traceback gives its line in the page."""
    text = page.read_text(encoding="utf-8")
    return ["\n" * text.count("\n", 0, found.start(2)) + textwrap.dedent(found[2]) for found in BLOCK.finditer(text)]


@pytest.fixture
def run_page(tmp_path, monkeypatch):
    (folder := tmp_path / "empty").mkdir()
    monkeypatch.chdir(folder)
    for provider in PROVIDERS.split():
        monkeypatch.setenv(f"{provider}_API_KEY", "dummy-key")
    module = ModuleType("page")  # dataclasses and pydantic look a class's module up by name
    monkeypatch.setitem(sys.modules, module.__name__, module)

    def run(page):
        with asyncio.Runner() as runner:
            for block in blocks(page):
                code = compile(block, str(page), "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
                if inspect.iscoroutine(awaited := eval(code, vars(module))):
                    runner.run(awaited)

    return run


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))] if blocks(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_page_runs(page, run_page):
    run_page(page)


def test_a_failing_block_is_reported_at_its_line(run_page, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "```python\nimport asyncio\nx = await asyncio.sleep(0, 1)\n```\n\n- Then:\n  ```python\n  x / 0\n  ```\n"
    )
    with pytest.raises(ZeroDivisionError) as raised:
        run_page(page)
    assert raised.traceback[-1].lineno + 1 == 8
