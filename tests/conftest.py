"""The build that the tests in package/ and docs/ try from outside."""

import os
from pathlib import Path

import pytest

from shell import ROOT, cache_of, install


@pytest.fixture(scope="session")
def build():
    return Path(os.environ.get("ISONNX_BUILD_DIR", ROOT / "build/release"))


@pytest.fixture(scope="session")
def installed(build, tmp_path_factory):
    return install(build, tmp_path_factory.mktemp("package"))


@pytest.fixture(scope="session")
def toolchain(build):
    """The CMake variables that a project needs to link with that build."""
    cache = cache_of(build)
    return {name: cache[name] for name in ("CMAKE_CXX_COMPILER", "CMAKE_CXX_FLAGS")}
