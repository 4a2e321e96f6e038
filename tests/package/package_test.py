"""The ways into a C++ project that can be tried without compiling the library again."""

import json
import re
import shlex
import tarfile

import pytest

from routes import (
    build_with_pkg_config,
    copy_project,
    digests_from_command,
    exports_of,
    private_exports_of,
)
from shell import DIGITS, ROOT, SEVEN, cache_of, configure, configure_and_build, run


@pytest.fixture(scope="module")
def expected(build):
    return digests_from_command(build / "bin/isonnx", DIGITS, SEVEN)


@pytest.fixture(scope="module")
def compiler(toolchain):
    return f"{toolchain['CMAKE_CXX_COMPILER']} {toolchain['CMAKE_CXX_FLAGS']}"


@pytest.fixture(scope="module")
def project(installed, toolchain, tmp_path_factory):
    folder = tmp_path_factory.mktemp("find_package")
    variables = toolchain | {"CMAKE_PREFIX_PATH": installed, "WITH_LIBONNX": "ON"}
    return configure_and_build(copy_project(folder), folder / "build", **variables)


def test_find_package(project, expected):
    assert run(project / "digests", DIGITS, SEVEN) == expected


def test_installs_and_is_found_when_only_the_command_was_built(build, toolchain, tmp_path):
    script = (build / "cmake_install.cmake").read_text()
    unbuilt = re.sub(r'"[^"]*/libisonnx_testing\.a"', '"/unbuilt/libisonnx_testing.a"', script)
    assert unbuilt != script
    (tmp_path / "install.cmake").write_text(unbuilt)
    prefix = tmp_path / "prefix"
    run("cmake", f"-DCMAKE_INSTALL_PREFIX={prefix}", "-P", tmp_path / "install.cmake")
    assert (prefix / "bin/isonnx").exists()
    assert not list(prefix.rglob("libisonnx_testing.a"))
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.25)\nproject(app CXX)\nfind_package(isonnx REQUIRED)\n"
    )
    configure(tmp_path, tmp_path / "build", **toolchain, CMAKE_PREFIX_PATH=prefix)


def test_links_beside_libonnx(project):
    assert run(project / "beside_libonnx") == "[-1, 2] from 1 node\n"


def test_pkg_config(installed, compiler, expected, tmp_path):
    assert run(build_with_pkg_config(installed, tmp_path, compiler), DIGITS, SEVEN) == expected


def test_cpack_archive(build, expected, tmp_path):
    run("cpack", "--config", build / "CPackConfig.cmake", "-B", tmp_path)
    with tarfile.open(*tmp_path.glob("*.tar.gz")) as archive:
        names = {name.rpartition("/")[2] for name in archive.getnames()}
    assert {"isonnx.hpp", "isonnxConfig.cmake", "isonnx.pc", "LICENSE"} <= names
    run("tar", "-xf", *tmp_path.glob("*.tar.gz"), "--strip-components=1", cwd=tmp_path)
    assert digests_from_command(tmp_path / "bin/isonnx", DIGITS, SEVEN) == expected


def test_a_shared_library_exports_the_public_api_and_no_more(build, compiler, tmp_path):
    """A shared build compiles to the same objects, so the static library's are linked here."""
    library = build / "libisonnx.so"
    if not library.exists():
        library = tmp_path / library.name
        objects = ["-Wl,--whole-archive", build / "libisonnx.a", "-Wl,--no-whole-archive"]
        script = f"-Wl,--version-script={ROOT / 'cmake/exports.map'}"
        run(*shlex.split(compiler), "-shared", "-o", library, *objects, script)
    assert private_exports_of(library) == []

    users = [
        file
        for name in ("tools", "examples", "lib/testing", "lib/generate", "compat")
        for file in (build / name).rglob("*.o")
    ]
    needed = set(run("nm", "-Cj", "--undefined-only", *users).splitlines())
    needed -= set(run("nm", "-Cj", "--defined-only", *users).splitlines())
    needed = {symbol for symbol in needed if symbol.startswith("isonnx::")}
    assert "isonnx::supported_isas()" in needed
    assert needed <= set(exports_of(library))


def test_a_subproject_adds_only_the_library_and_leaks_no_flags(build, toolchain, tmp_path):
    parent = tmp_path / "build"
    variables = toolchain | {"ISONNX_DEPS_DIR": cache_of(build)["ISONNX_DEPS_DIR"]}
    variables |= {"ISONNX_FOLDER": ROOT, "CMAKE_EXPORT_COMPILE_COMMANDS": "ON"}
    configure(copy_project(tmp_path), parent, **variables)

    targets = set(re.findall(r"(\w+)\.dir/", run("ninja", "-C", parent, "-t", "commands")))
    assert {name for name in targets if "kernels" not in name} == {
        "digests",
        "isonnx",
        "isonnx_io",
        "isonnx_text",
    }
    assert cache_of(parent)["CMAKE_BUILD_TYPE"] == ""
    assert not list(parent.rglob("CPackConfig.cmake")) + list(parent.rglob("CTestTestfile.cmake"))
    assert "file(INSTALL" not in (parent / "_deps/isonnx-build/cmake_install.cmake").read_text()

    commands = json.loads((parent / "compile_commands.json").read_text())
    (command,) = [each["command"] for each in commands if each["file"].endswith("digests.cpp")]
    flags = {word for word in shlex.split(command) if word.startswith("-")}
    own = {"-o", "-c", *shlex.split(toolchain["CMAKE_CXX_FLAGS"])}
    assert flags - own - {"-std=gnu++20"} == {f"-I{ROOT / 'include'}"}
