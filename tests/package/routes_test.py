"""Each way to install, from a clone of the last commit. Run these with scripts/test-installs.

They compile the library several times and download packages. Each must give, for PaddleOCR's
recognizer, the bits that the release build gives.
"""

import os
import re
import sys
from pathlib import Path

import numpy
import onnx
import pytest

from manual import blocks
from routes import (
    build_with_pkg_config,
    copy_project,
    digests_from_command,
    private_exports_of,
)
from shell import DIGITS, ROOT, SEVEN, configure_and_build, install, run

MODEL = ROOT / ".cache/models/ppocr_rec/model.onnx"
INPUT = MODEL.parent / "test_data_set_0/input_0.pb"
UNOPTIMIZED = {"CMAKE_BUILD_TYPE": "None", "ISONNX_UNITY_BUILD": "ON"}


@pytest.fixture(scope="module", autouse=True)
def compiler_cache(tmp_path_factory):
    """Builds that lie alike in their folders share their objects."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CMAKE_CXX_COMPILER_LAUNCHER", "ccache")
        patch.setenv("CXX", "c++")  # pip would call it g++, which to ccache is another compiler
        patch.setenv("CCACHE_BASEDIR", str(tmp_path_factory.getbasetemp()))
        patch.setenv("TMPDIR", str(tmp_path_factory.mktemp("tmp")))
        patch.setenv("SKBUILD_BUILD_DIR", "build/python")
        patch.setenv("ORT_DISABLE_TELEMETRY", "1")
        patch.delenv("PYTHONPATH", raising=False)
        yield


@pytest.fixture(scope="module")
def expected(build):
    return digests_from_command(build / "bin/isonnx", MODEL, INPUT)


def clone_to(folder):
    run("git", "clone", "--quiet", ROOT, folder)
    return folder


def conda_environment(folder, *packages):
    run("micromamba", "create", "-yqp", folder, "--override-channels", "-cconda-forge", *packages)
    return folder


def check_project(project, expected):
    assert run(project / "digests", MODEL, INPUT) == expected
    assert run(project / "digests", "absent.onnx", INPUT, status=2).startswith(
        "caught: absent.onnx"
    )


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared")
    source = clone_to(folder / "isonnx")
    options = ["-DBUILD_SHARED_LIBS=ON", "-DISONNX_BUILD_TESTS=OFF", "-DISONNX_BUILD_ORT_ABI=ON"]
    run("cmake", "--preset", "release", *options, cwd=source)
    run("cmake", "--build", "--preset", "release", cwd=source)
    return install(source / "build/release", folder)


@pytest.fixture(scope="module")
def onnxruntime(tmp_path_factory):
    """The headers from conda-forge, and the library from the wheel that the Python tests use."""
    folder = tmp_path_factory.mktemp("onnxruntime")
    conda_environment(folder / "conda", "--no-deps", "onnxruntime-cpp=1.24.2=*_cpu")
    (library,) = Path(sys.prefix).glob("lib/*/site-packages/onnxruntime/capi/libonnxruntime.so.*")
    (folder / "libonnxruntime.so.1").symlink_to(library)
    return {
        "ONNXRUNTIME_HEADERS": next(folder.rglob("onnxruntime_cxx_api.h")).parent,
        "ONNXRUNTIME_LIBRARY": folder / "libonnxruntime.so.1",
    }


@pytest.mark.parametrize("package", ["installed", "shared"], ids=["static", "shared"])
def test_installed_package(package, onnxruntime, expected, request, tmp_path):
    prefix = request.getfixturevalue(package)
    variables = onnxruntime | {"CMAKE_PREFIX_PATH": prefix, "WITH_LIBONNX": "ON"}
    project = configure_and_build(copy_project(tmp_path), tmp_path / "build", **variables)
    check_project(project, expected)
    assert run(project / "beside_libonnx") == "[-1, 2] from 1 node\n"
    assert run(project / "beside_onnxruntime", DIGITS, SEVEN) == "7 7\n"
    ours = {"LD_PRELOAD": next(prefix.rglob("isonnx/libonnxruntime.so")), "ISONNX_THREADS": "x"}
    assert "ISONNX_THREADS" in run(project / "beside_onnxruntime", DIGITS, SEVEN, status=-6, **ours)
    assert run(build_with_pkg_config(prefix, tmp_path / "plain"), MODEL, INPUT) == expected
    assert digests_from_command(prefix / "bin/isonnx", MODEL, INPUT) == expected


def test_the_manuals_shell_blocks(tmp_path):
    """As typed, in a clone. scripts/test is left out: CI runs it."""
    source = clone_to(tmp_path / "isonnx")
    (source / "main.cpp").write_text(next(iter(blocks("cpp").values())))
    python = environment_with(tmp_path, "pip")
    script = re.sub(r"^scripts/test .*", "", "".join(blocks("sh").values()), flags=re.M)
    places = {"HOME": tmp_path, "PATH": f"{python.parent}:{os.environ['PATH']}"}
    places["CCACHE_DIR"] = run("ccache", "--get-config", "cache_dir").strip()
    assert "The same bits every time" in run("bash", "-ec", script, cwd=source, **places)
    assert run(source / "a.out", cwd=source) == "a 7\n"
    assert "numerics" in run(python.with_name("isonnx"), "--version")


def test_shared_library_exports_nothing_private(shared):
    assert private_exports_of(*shared.rglob("libisonnx.so")) == []


def test_debian_package(build, expected, tmp_path):
    run("cpack", "--config", build / "CPackConfig.cmake", "-G", "DEB", "-B", tmp_path)
    (package,) = tmp_path.glob("*.deb")
    assert "Inst isonnx" in run("apt-get", "install", "--simulate", package)
    run("dpkg-deb", "--extract", package, tmp_path / "root")
    prefix = tmp_path / "root/usr"
    project = configure_and_build(
        copy_project(tmp_path), tmp_path / "build", CMAKE_PREFIX_PATH=prefix
    )
    check_project(project, expected)


@pytest.mark.parametrize("route", ["FetchContent", "add_subdirectory"])
def test_subproject_of_a_parent_with_fast_math(route, expected, tmp_path):
    if route == "FetchContent":
        commit = run("git", "-C", ROOT, "rev-parse", "HEAD").strip()
        variables = {"ISONNX_URL": ROOT.as_uri(), "ISONNX_TAG": commit}
    else:
        variables = {"ISONNX_FOLDER": clone_to(tmp_path / "build/_deps/isonnx-src")}
    variables |= UNOPTIMIZED | {"CMAKE_CXX_FLAGS": "-ffast-math"}
    project = configure_and_build(copy_project(tmp_path), tmp_path / "build", **variables)
    check_project(project, expected)


def test_conda_forge_dependencies(expected, tmp_path):
    packages = [
        "libprotobuf",
        "tbb-devel",
        "re2",
        "libutf8proc",
        "cli11",
        "nlohmann_json",
        "libzip",
        "gxx_linux-64",
    ]
    conda = conda_environment(tmp_path / "conda", *packages)
    compiler = {"CMAKE_CXX_COMPILER": conda / "bin/x86_64-conda-linux-gnu-g++"}
    variables = UNOPTIMIZED | compiler | {"CMAKE_PREFIX_PATH": conda, "ISONNX_BUILD_TESTS": "OFF"}
    variables |= {"CMAKE_DISABLE_FIND_PACKAGE_GTest": "ON", "ISONNX_WARNINGS_AS_ERRORS": "ON"}
    library = configure_and_build(clone_to(tmp_path / "isonnx"), tmp_path / "library", **variables)
    prefix = install(library, tmp_path)
    loaded = run("ldd", prefix / "bin/isonnx")
    assert f"{conda}/lib/libprotobuf-lite" in loaded
    assert f"{conda}/lib/libtbb" in loaded
    assert digests_from_command(prefix / "bin/isonnx", MODEL, INPUT) == expected
    variables = compiler | {"CMAKE_PREFIX_PATH": f"{prefix};{conda}"}
    project = configure_and_build(copy_project(tmp_path), tmp_path / "build", **variables)
    check_project(project, expected)


def environment_with(folder, *requirements):
    """A new virtual environment's Python, once pip has installed these."""
    run(sys.executable, "-m", "venv", folder / "venv")
    python = folder / "venv/bin/python"
    run(python, "-m", "pip", "install", "--quiet", "--no-compile", *requirements)
    return python


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    python = environment_with(folder, "pip")
    run(python, "-m", "pip", "wheel", "--no-deps", clone_to(folder / "isonnx"), cwd=folder)
    (built,) = folder.glob("*.whl")
    return built


@pytest.mark.parametrize("route", ["folder", "wheel", "git"])
def test_pip_install(route, build, expected, request, tmp_path):
    requirement = {
        "folder": lambda: clone_to(tmp_path / "isonnx"),
        "wheel": lambda: request.getfixturevalue("wheel"),
        "git": lambda: f"git+{ROOT.as_uri()}",
    }[route]()
    python = environment_with(tmp_path, requirement)
    assert digests_from_command(python.with_name("isonnx"), MODEL, INPUT) == expected

    for binary in [*tmp_path.rglob("isonnx/_core*.so"), *tmp_path.rglob("isonnx/bin/isonnx")]:
        outside = re.findall(r"(\w+)\S* => /(?:usr/)?lib", run("ldd", binary))
        assert set(outside) <= {"libc", "libm", "libgcc_s", "libstdc"}

    program = """if True:
        import importlib.metadata, importlib.resources, sys, numpy, isonnx
        assert isonnx.__version__ == importlib.metadata.version("isonnx")
        assert (importlib.resources.files(isonnx) / "py.typed").is_file()
        isonnx.stand_in()
        import onnxruntime
        assert importlib.metadata.version("onnxruntime") == onnxruntime.__version__
        session = onnxruntime.InferenceSession(sys.argv[1])
        numpy.save("y.npy", session.run(None, {"x": numpy.load("x.npy")})[0])"""
    numpy.save(tmp_path / "x.npy", onnx.numpy_helper.to_array(onnx.load_tensor(INPUT)))
    run(python, "-c", program, MODEL, cwd=tmp_path)
    run(build / "bin/isonnx", "run", MODEL, "--input", INPUT, "--output-dir", tmp_path)
    ours, reference = (numpy.load(tmp_path / name) for name in ("y.npy", "output_0.npy"))
    assert ours.tobytes() == reference.tobytes()


@pytest.fixture(scope="module")
def run_example(wheel, tmp_path_factory):
    """In a network namespace with only loopback: Ray probes the network, and RapidOCR downloads."""
    folder = tmp_path_factory.mktemp("examples")
    python = environment_with(folder, wheel, "-r", ROOT / "examples/python/requirements.txt")
    offline = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"']
    return lambda name: run(*offline, "sh", python, ROOT / "examples/python" / name, cwd=folder)


def test_rapidocr_reads_the_same_text(run_example):
    assert run_example("read_page.py").endswith("isonnx and ONNX Runtime read the same 6 lines\n")


def test_ray_gives_the_same_bits_in_any_sharding(run_example):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("TMPDIR")  # Ray's sockets need a short path
        assert run_example("ray_batches.py").count("the same bits as one process") == 3
