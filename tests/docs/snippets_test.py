"""Runs each C++ and Python block of the manual, with the digit classifier for a model."""

import re
import sys
from pathlib import Path

import pytest

from manual import PAGES, blocks, name_of
from shell import ROOT, configure_and_build, run

PYTHON = blocks("python")
CPP = blocks("cpp")
PROGRAMS = [place for place, code in CPP.items() if "int main(" in code]


@pytest.mark.parametrize("page", sorted({page for page, _ in PYTHON}), ids=lambda page: page.name)
def test_python_blocks(page, folder):
    """The blocks of a page are one script. A comment `# prints: TEXT` is held to its word."""
    script = "\n".join(code for place, code in PYTHON.items() if place[0] == page)
    (folder / "script.py").write_text(script)
    printed = run(sys.executable, "-W", "error::UserWarning", "script.py", cwd=folder)
    check_prints(script, printed)


def check_prints(code, printed):
    for text in re.findall(r"(?:#|//) prints: (.*)", code):
        assert text in printed


def as_test(place):
    """A block of statements becomes a test. One that defines tests gets a namespace."""
    page, line = place
    code = f'#line {line} "{page}"\n{CPP[place]}'
    if re.search(r"^(TEST|INSTANTIATE)", code, re.M):
        return f"namespace {name_of(place)} {{\n{code}}}\n"
    return f"TEST_F(Manual, {name_of(place)}) {{\n{code}}}\n"


@pytest.fixture(scope="module")
def programs(installed, toolchain, tmp_path_factory):
    """Built against the installed package, by the manual's own find_package block."""
    source = tmp_path_factory.mktemp("snippets")
    (lists,) = [code for code in blocks("cmake").values() if "find_package(isonnx" in code]
    first, *others = PROGRAMS
    (source / "main.cpp").write_text(CPP[first])
    lists += f"set_target_properties(app PROPERTIES OUTPUT_NAME {name_of(first)})\n"

    sources = {name_of(place): CPP[place] for place in others}
    fragments = "".join(as_test(place) for place in CPP if place not in PROGRAMS)
    sources["fragments"] = Path(__file__).with_name("context.hpp").read_text() + fragments
    for name, code in sources.items():
        (source / f"{name}.cpp").write_text(code)
        lists += (
            f"add_executable({name} {name}.cpp)\ntarget_link_libraries({name} isonnx::isonnx)\n"
        )
    lists += "target_link_libraries(fragments isonnx::testing GTest::gtest_main)\n"
    lists += f"target_include_directories(fragments PRIVATE {ROOT})\n"
    (source / "CMakeLists.txt").write_text(lists)
    return configure_and_build(source, source / "build", CMAKE_PREFIX_PATH=installed, **toolchain)


@pytest.mark.parametrize("place", PROGRAMS, ids=name_of)
def test_cpp_program(place, programs, folder):
    check_prints(CPP[place], run(programs / name_of(place), cwd=folder))


def test_cpp_fragments(programs, folder):
    printed = run(programs / "fragments", cwd=folder)
    assert int(re.search(r"PASSED +\] (\d+)", printed)[1]) >= len(CPP) - len(PROGRAMS)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.S)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
