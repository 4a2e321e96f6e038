"""Batch inference on Ray Data. However the rows are sharded, each gets the bits of one process.

That holds for a model that keeps its samples apart, as this one does. It does not for one that
quantizes dynamically or draws random numbers; `isonnx inspect` names such nodes.

With no --address it starts Ray on 127.0.0.1, without usage statistics or a dashboard. Ray may
still probe the network. To rule that out, give it a namespace with only loopback:

    unshare --map-root-user --net sh -c 'ip link set lo up && python examples/python/ray_batches.py'
"""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import isonnx

MODEL = Path(__file__).parents[1] / "digits/digits.onnx"
Batch = dict[str, NDArray[Any]]


class Classifier:
    """Ray makes one in each worker. The session gets there by pickle, so a worker needs no file."""

    def __init__(self, session: isonnx.InferenceSession) -> None:
        self.session = session

    def __call__(self, batch: Batch) -> Batch:
        (scores,) = self.session.run(["scores"], {"image": batch["image"]})
        return {"row": batch["row"], "scores": scores}


def sharded_scores(
    session: isonnx.InferenceSession, images: NDArray[Any], blocks: int, batch_size: int
) -> NDArray[Any]:
    import ray

    rows = [{"row": row, "image": image} for row, image in enumerate(images)]
    results = ray.data.from_items(rows, override_num_blocks=blocks).map_batches(
        Classifier,
        fn_constructor_args=[session],
        batch_size=batch_size,
        compute=ray.data.ActorPoolStrategy(size=2),
    )
    return np.stack([row["scores"] for row in sorted(results.take_all(), key=lambda r: r["row"])])


def start_ray(address: str | None) -> None:
    # Ray reads these as it is imported. Without the second, it swaps 127.0.0.1 for the host's IP.
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "1" if address else "0"
    import ray

    if address:
        ray.init(address)
    else:
        ray.init("local", num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1")
    ray.data.DataContext.get_current().enable_progress_bars = False


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--address", help="of a running cluster whose nodes have isonnx")
    start_ray(parser.parse_args().address)

    images = np.random.default_rng(0).random((1000, 1, 8, 8), np.float32)
    (expected,) = isonnx.InferenceSession(MODEL).run(["scores"], {"image": images})

    session = isonnx.InferenceSession(MODEL, isonnx.SessionOptions(intra_op_num_threads=1))
    for blocks, batch_size in [(2, 500), (7, 33), (16, 1)]:
        scores = sharded_scores(session, images, blocks, batch_size)
        if scores.tobytes() != expected.tobytes():
            print(f"{blocks} blocks, batches of {batch_size}: the bits differ", file=sys.stderr)
            return 1
        print(f"{blocks} blocks, batches of {batch_size}: the same bits as one process")
    return 0


if __name__ == "__main__":
    sys.exit(main())
