"""Ctrl-C and the interpreter's exit, each in a Python of its own."""

import subprocess
import sys

import onnx
import pytest

from small_models import DIGITS, endless_loop

PREAMBLE = f"""
import os, signal, sys, threading, time
import numpy as np
import isonnx
signal.signal(signal.SIGINT, signal.default_int_handler)
digits = isonnx.InferenceSession("{DIGITS}")
images = {{"image": np.zeros((64, 1, 8, 8), np.float32)}}
endless, one = isonnx.InferenceSession("endless.onnx"), {{"x": np.float32(1)}}
"""


@pytest.fixture
def ending_of(tmp_path):
    onnx.save(endless_loop(), tmp_path / "endless.onnx")

    def run(program):
        (tmp_path / "program.py").write_text(PREAMBLE + program)
        words = [sys.executable, tmp_path / "program.py"]
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=100)
        return done.returncode, done.stdout + done.stderr

    return run


@pytest.mark.parametrize(
    "call", ["endless.run(None, one)", "isonnx.verify('endless.onnx', timeout=1000)"]
)
def test_ctrl_c_ends_a_call_that_would_not_end(ending_of, call):
    program = f"""
try:
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    {call}
except KeyboardInterrupt:
    print(len(digits.run(["label"], images)[0]))
"""
    assert ending_of(program) == (0, "64\n")


def test_a_handler_that_raises_nothing_leaves_the_run_going(ending_of):
    program = """
options, calls = isonnx.RunOptions(), []
def handle(*_):
    calls.append(digits.run(None, images))
    options.terminate = len(calls) >= 3
signal.signal(signal.SIGALRM, handle)
try:
    signal.setitimer(signal.ITIMER_REAL, 0.2, 0.2)
    endless.run(None, one, options)
except isonnx.Error as error:
    signal.setitimer(signal.ITIMER_REAL, 0)
    print(error.code)
"""
    assert ending_of(program) == (0, "cancelled\n")


@pytest.mark.parametrize(
    "call",
    [
        "digits.run(None, images)",
        "endless.run(None, one)",
        "digits.run(None, {})",
        f"isonnx.InferenceSession('{DIGITS}')",
        f"isonnx.verify('{DIGITS}', isonnx.InferenceSession)",
    ],
)
def test_exits_cleanly_while_daemon_threads_keep_calling(ending_of, call):
    program = f"""
def serve():
    while True:
        try:
            {call}
        except isonnx.InvalidArgument:
            pass
for _ in range(2):
    threading.Thread(target=serve, daemon=True).start()
time.sleep(0.2)
sys.exit(7)
"""
    assert ending_of(program) == (7, "")


def test_a_child_forked_during_a_run_verifies_and_exits_cleanly(ending_of):
    program = f"""
import warnings
warnings.simplefilter("ignore", DeprecationWarning)
digits.run(None, images)
threading.Thread(target=endless.run, args=(None, one), daemon=True).start()
if os.fork() == 0:
    sys.exit(5 if isonnx.verify("{DIGITS}", inputs=images, rounds=1) else 1)
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert ending_of(program) == (0, "5\n")
