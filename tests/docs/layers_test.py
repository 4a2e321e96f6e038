"""The includes run the way that docs/architecture.md says."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
ROW = re.compile(r"^\| `([\w/]+)/` \|[^|]*\|([^|]*)\|$", re.MULTILINE)
LAYERS = {
    folder: re.findall(r"`([\w/]+)/`", uses)
    for folder, uses in ROW.findall((ROOT / "docs/architecture.md").read_text())
}


def layer_of(path):
    return next((folder for folder in LAYERS if path.startswith(folder + "/")), None)


def below(folder):
    return {folder}.union(*(below(used) for used in LAYERS[folder]))


def test_the_page_names_every_folder_of_the_library():
    assert {
        f"lib/{each.name}" for each in (ROOT / "lib").iterdir() if each.is_dir()
    } <= LAYERS.keys()


def test_a_folder_uses_only_those_listed_before_it():
    for position, uses in enumerate(LAYERS.values()):
        assert set(uses) <= set(list(LAYERS)[:position])


@pytest.mark.parametrize("folder", LAYERS)
def test_includes_run_one_way(folder):
    sources = sorted((ROOT / folder).rglob("*.[ch]pp"))
    assert sources
    wrong = [
        f"{source.relative_to(ROOT)} includes {included}"
        for source in sources
        for included in re.findall(r'^#include "(.+/.+)"', source.read_text(), re.MULTILINE)
        if layer_of(included) not in below(folder) and not included.startswith("onnx/")
    ]
    assert not wrong


def test_the_founding_passes_need_only_the_public_headers():
    for name in [
        "fuse_pad_into_window",
        "eliminate_nop_monotone_argmax",
        "eliminate_duplicate_initializer",
    ]:
        assert '#include "' not in (ROOT / "passes" / f"{name}.cpp").read_text()
