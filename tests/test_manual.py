"""The manual names every command and setting, and its links lead somewhere."""

import dataclasses
import re
from pathlib import Path

import pytest
import typer.main

from echo_memory.cli import app
from echo_memory.settings import Settings

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = typer.main.get_command(app).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_is_listed_and_has_an_example(name):
    assert re.search(rf"`{name}[ `]", (ROOT / "docs/command-line.md").read_text())
    assert "Example:" in COMMANDS[name].help


def test_the_help_of_serve_gives_the_clients_name_as_the_default_agent():
    (agent,) = (option for option in COMMANDS["serve"].params if option.name == "agent")
    assert agent.help.endswith("Default: ECHO_MEMORY_AGENT_ID, or the MCP client's name.")


def test_each_setting_is_listed():
    names = {field.name.upper().removesuffix("S") for field in dataclasses.fields(Settings)} - {"MODEL_CHOSEN"}
    assert names <= set(re.findall(r"`ECHO_MEMORY_(\w+)`", (ROOT / "docs/settings.md").read_text()))


def test_the_readme_lists_every_page_once():
    listed = re.findall(r"\(docs/([\w-]+\.md)\) \|", PAGES[0].read_text())
    assert sorted(listed) == sorted(page.name for page in PAGES[1:])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
