"""Runs each command of the manual's console blocks, and holds it to the output that is shown."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from manual import blocks, name_of

CONSOLE = blocks("console")


def as_pattern(shown):
    """Three dots stand for any text. ONNX Runtime's digests vary, which is the point of them."""
    pattern = re.escape(shown).replace(re.escape("...\n"), ".*").replace(re.escape("..."), ".*")
    return re.sub(r"[0-9a-f]{12}(?=\\ \\ [0-9a-f]{12})", r"\\w+", pattern)


@pytest.mark.parametrize("page", sorted({page for page, _ in CONSOLE}), ids=lambda page: page.name)
def test_console_blocks(page, folder, installed):
    """The blocks of a page run in one folder, in order."""
    path = f"{installed}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PREFIX": str(installed)}
    for place, block in CONSOLE.items():
        steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.M) if place[0] == page else []
        for command, shown in steps:
            done = subprocess.run(
                ["sh", "-c", f"exec 2>&1; {command}"],
                cwd=folder,
                env=environment,
                capture_output=True,
                text=True,
            )
            context = f"{name_of(place)}: {command}\n{done.stdout}"
            assert done.returncode == int(shown.startswith("differs")), context
            assert re.fullmatch(as_pattern(shown), done.stdout, re.S), context


def test_the_shell_blocks_are_those_that_the_install_tests_run():
    assert {page.name for page, _ in blocks("sh")} == {"README.md", "installing.md"}
