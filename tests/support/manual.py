"""The pages of the manual, and their blocks of code."""

import re

from shell import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    """By page and line."""
    found = {}
    for page in PAGES:
        text = page.read_text()
        for match in re.finditer(rf"^```{language}\n(.*?)^```$", text, re.M | re.S):
            line = text.count("\n", 0, match.start()) + 2
            found[page, line] = match[1]
    assert found, f"the manual has no {language} block"
    return found


def name_of(place):
    page, line = place
    return f"{page.stem}_{line}"
