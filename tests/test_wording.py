"""The window shows the core's messages as they are, so only the commands may name an option."""

import ast
import re
from pathlib import Path

import napari_splice

PACKAGE = Path(napari_splice.__file__).parent
COMMAND_LINE = re.compile(r"(?<![\w-])--[a-z][a-z-]+|`napari-splice [a-z]|[Rr]un napari-splice")


def texts(path):
    """Every string of a module but its docstrings."""
    nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    constants = (n for n in nodes if isinstance(n, ast.Constant) and n not in docstrings)
    return [node.value for node in constants if isinstance(node.value, str)]


def test_no_text_outside_the_commands_names_an_option():
    found = {
        path.relative_to(PACKAGE): naming
        for path in PACKAGE.rglob("*.py")
        if (naming := list(filter(COMMAND_LINE.search, texts(path))))
    }
    assert any(path.parts[0] == "cli" for path in found), "The search finds nothing at all."
    assert not {path: naming for path, naming in found.items() if path.parts[0] != "cli"}
