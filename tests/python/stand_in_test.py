"""Programs that import onnxruntime get isonnx. Each runs in a process of its own."""

import re
import sys
import textwrap

import pytest

from shell import DIGITS, ROOT, run

# As if ONNX Runtime were not installed: its folder stays off the search path.
WITHOUT_THE_REAL_ONE = (
    "import numpy, sys; sys.path[:] = [p for p in sys.path if 'site-p' not in p]\n"
)


def python(program, *words, **options):
    return run(sys.executable, *words, "-c", textwrap.dedent(program), **options)


@pytest.mark.parametrize("setup", ["", WITHOUT_THE_REAL_ONE], ids=["installed", "absent"])
def test_every_way_to_import_gives_ours(setup):
    program = f"""
        import importlib.metadata, importlib.util, isonnx
        isonnx.stand_in()
        isonnx.stand_in()
        import onnxruntime as ort, onnxruntime.capi.onnxruntime_pybind11_state as state
        from onnxruntime.capi import _pybind_state as C
        from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession
        from onnxruntime.capi.onnxruntime_pybind11_state import Fail, NotImplemented
        assert ort.InferenceSession is InferenceSession is isonnx.InferenceSession
        assert C.NoSuchFile is state.NoSuchFile and issubclass(NotImplemented, isonnx.Error)
        assert importlib.util.find_spec("onnxruntime")
        assert importlib.metadata.version("onnxruntime") == ort.__version__
        ort.preload_dlls()
        InferenceSession({str(DIGITS)!r})
        print("/onnxruntime/capi/" in open("/proc/self/maps").read())"""
    assert python(setup + textwrap.dedent(program)) == "False\n"


def test_says_so_if_it_comes_too_late():
    assert "imported already" in python("import onnxruntime, isonnx; isonnx.stand_in()", status=1)


def test_the_real_quantizer_calibrates_on_isonnx(tmp_path):
    program = f"""
        import numpy, onnxruntime.backend, onnxruntime.quantization as q
        class Reader(q.CalibrationDataReader):
            feeds = [{{"image": numpy.ones((1, 1, 8, 8), numpy.float32)}}]
            def get_next(self):
                return self.feeds.pop() if self.feeds else None
        q.quantize_static({str(DIGITS)!r}, "int8.onnx", Reader())
        print(onnxruntime.backend.prepare.__module__, "/capi/" in open("/proc/self/maps").read())"""
    assert python(program, "-m", "isonnx", "stand-in", cwd=tmp_path) == "isonnx.backend False\n"


def test_the_command_hands_on_arguments_and_status_and_reaches_children(tmp_path):
    (tmp_path / "script.py").write_text(
        "import subprocess, sys\n"
        "child = 'import onnxruntime as o; print(o.InferenceSession.__module__)'\n"
        "name = subprocess.check_output([sys.executable, '-c', child], text=True)\n"
        "sys.exit(f'{__name__} {sys.argv[1:]} {name.strip()}')"
    )
    printed = run(
        sys.executable, "-m", "isonnx", "stand-in", tmp_path / "script.py", "-h", status=1
    )
    assert printed == "__main__ ['-h'] isonnx._session\n"


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_the_workers_of_a_pool_get_ours(method):
    program = f"""
        import isonnx, multiprocessing
        isonnx.stand_in()
        with multiprocessing.get_context({method!r}).Pool(1) as pool:
            print(pool.apply(eval, ["__import__('onnxruntime').InferenceSession.__module__"]))"""
    assert python(program) == "isonnx._session\n"


def test_the_environment_overrules_the_program():
    program = f"import isonnx, os; os.dup2(1, 2); isonnx.InferenceSession({str(DIGITS)!r})"
    chosen = {"ISONNX_LEVEL": "relaxed", "ISONNX_THREADS": 3, "ISONNX_ISA": "scalar"}
    printed = python(program, ISONNX_VERBOSE=1, **chosen)
    assert printed == f"isonnx: {DIGITS}: level relaxed, scalar, threads 3\n"
    assert python(program, **chosen) == ""
    for name in chosen:
        assert f"{name} must be" in python(program.replace("1, 2", "2, 2"), status=1, **{name: "x"})


def test_the_example_shows_one_answer():
    printed = run(sys.executable, ROOT / "examples/python/whose_digests_move.py")
    assert re.search(r"^answers +\d +1$", printed, re.M)
