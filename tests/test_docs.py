"""The quick half of scripts/run_docs.py: nothing is run."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from napari_splice.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = typer.main.get_command(app).commands


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8"))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_lead_somewhere(page):
    text = page.read_text("utf-8").replace("\\\n", "")
    for line in re.findall(r"(?m)^napari-splice ([a-z]+ .*--.*)", text):
        name, *arguments = shlex.split(line, comments=True)
        COMMANDS[name].make_context(name, arguments)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_every_command_is_listed():
    listed = (ROOT / "docs" / "commands.md").read_text("utf-8")
    assert [name for name in COMMANDS if f"`{name}" not in listed] == []
