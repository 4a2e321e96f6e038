"""The build that the tests in package/ and docs/ try from outside."""

import os
import shutil
from pathlib import Path

import pytest

from shell import DIGITS, ROOT, SEVEN, cache_of, install
from tiny_language_model import write_language_model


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


@pytest.fixture
def folder(tmp_path):
    """Holds the files that the manual names."""
    (tmp_path / "models").mkdir()
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    for name in ["model.onnx", "old.onnx", "new.onnx", "models/digits.onnx"]:
        shutil.copy(DIGITS, tmp_path / name)
    shutil.copy(SEVEN, tmp_path / "image.npy")
    write_language_model(tmp_path / "chat")
    return tmp_path
