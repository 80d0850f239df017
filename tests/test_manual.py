"""The manual's links lead somewhere, and the commands, flags and names that it uses exist."""

import inspect
import re
from pathlib import Path

import pytest
import typer

import toten
from toten.cli.app import build

ROOT = Path(__file__).parent.parent
PAGES = {page: page.read_text("utf-8") for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
FENCED = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", FENCED.sub("", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCED.sub("", PAGES[page]))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        yield (page.parent / path).resolve() if path else page, anchor


def flags(command):
    own = {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}
    return own.union({"--help"}, *map(flags, getattr(command, "commands", {}).values()))


@pytest.fixture(scope="module")
def commands():
    return typer.main.get_command(build(None)).commands


@every_page
def test_every_link_leads_somewhere(page):
    broken = [
        f"{target}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken


def test_the_readme_links_to_every_page():
    linked = {ROOT / "README.md", *(target for target, _ in links(ROOT / "README.md"))}
    assert [page.name for page in PAGES if page not in linked] == []


@every_page
def test_every_command_that_is_shown_takes_its_flags(page, commands):
    for name, rest in re.findall(r"(?:^|`|dev\.py )toten ([a-z]+)( [^`\n|#]*--[^`\n|#]*)", PAGES[page], re.MULTILINE):
        unquoted = re.sub(r"\"[^\"]*\"|'[^']*'", "", rest)
        assert set(re.findall(r"(?<= )--[a-z-]+", unquoted)) <= flags(commands[name]), f"toten {name}{rest}"


def test_every_command_and_flag_is_in_the_manual(commands):
    written = set(re.findall(r"--[a-z-]+", "".join(PAGES.values())))
    for name, command in commands.items():
        assert f"`toten {name}`" in PAGES[ROOT / "docs/cli.md"]
        assert [flag for flag in flags(command) - written if re.match("--(?!no-)", flag)] == [], name


def test_every_argument_status_and_event_is_in_the_manual():
    kinds = [
        each for each in vars(toten.events).values() if inspect.isclass(each) and issubclass(each, toten.events.Event)
    ]
    types = {default for each in kinds if isinstance(default := each.model_fields["type"].default, str)}
    names = {*inspect.signature(toten.AgenticLoop).parameters, *toten.Status, *types}
    assert not names - set(re.findall(r"`(\w+)`", "".join(PAGES.values())))
