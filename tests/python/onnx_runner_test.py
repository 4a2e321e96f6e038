"""isonnx.backend under ONNX's own test runner. The cases that the command leaves out must fail."""

import unittest
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx.backend.test
from onnx.backend.test.loader import load_model_tests

import isonnx.backend

LEFT_OUT = {
    line.split()[0]
    for line in (Path(__file__).parents[1] / "conformance/left_out.txt").read_text().splitlines()
    if line.startswith("test_")
}

# The runner takes len() of each tensor in a sequence, and this one expects a scalar there.
UNCOMPARABLE = "test_loop16_seq_none"

# Without is_compatible, which would have the runner skip a case that it should fail.
backend = SimpleNamespace(
    prepare=isonnx.backend.prepare, supports_device=isonnx.backend.supports_device
)

# The runner computes its reference values as it loads, some of them from infinities.
with warnings.catch_warnings(action="ignore"):
    suites = onnx.backend.test.BackendTest(backend, __name__).test_cases
del suites["OnnxBackendRealModelTest"]  # it writes to the home folder, and may download

for suite in suites.values():
    for name in [name for name in vars(suite) if name.startswith("test_")]:
        if not name.endswith("_cpu"):
            delattr(suite, name)
        elif name.removesuffix("_cpu") in LEFT_OUT | {UNCOMPARABLE}:
            unittest.expectedFailure(getattr(suite, name))
del suite
globals().update(suites)


def test_the_case_that_the_runner_cannot_compare():
    (case,) = [case for case in load_model_tests(kind="node") if case.name == UNCOMPARABLE]
    ((inputs, (expected,)),) = case.data_sets
    (actual,) = isonnx.backend.run_model(case.model, inputs)
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)
