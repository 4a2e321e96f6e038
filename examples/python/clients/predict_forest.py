"""predict_forest.py THREADS BATCH: a scikit-learn forest, exported and run as skl2onnx advises."""

import hashlib
import sys

import numpy as np
import onnxruntime
from skl2onnx import to_onnx
from sklearn.datasets import load_diabetes
from sklearn.ensemble import RandomForestRegressor

threads, batch = map(int, sys.argv[1:])
x, y = load_diabetes(return_X_y=True)
x = x.astype(np.float32)
forest = RandomForestRegressor(100, max_depth=4, random_state=0).fit(x, y)

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = threads
session = onnxruntime.InferenceSession(to_onnx(forest, x[:1]).SerializeToString(), options)
parts = [session.run(None, {"X": x[i : i + batch]})[0] for i in range(0, len(x), batch)]
print(hashlib.sha256(np.concatenate(parts).tobytes()).hexdigest()[:12])
