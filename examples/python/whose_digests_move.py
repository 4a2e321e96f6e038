"""Runs one unchanged program on ONNX Runtime and on isonnx, with other threads and batches.

The program takes a thread count and a batch size, and prints a digest of its results.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

CLIENTS = Path(__file__).with_name("clients")
ENGINES = {"ONNX Runtime": [], "isonnx": ["-m", "isonnx", "stand-in"]}
WAYS = [(1, 1), (2, 1), (1, 500), (2, 500)]


def digest(engine: str, client: Path, threads: int, batch: int) -> str:
    command = [sys.executable, *ENGINES[engine], str(client), str(threads), str(batch)]
    quiet = os.environ | {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    return subprocess.check_output(command, env=quiet, text=True).strip()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    choices = sorted(path.stem for path in CLIENTS.glob("*.py"))
    parser.add_argument("client", nargs="?", choices=choices, default="predict_forest")
    client = CLIENTS / f"{parser.parse_args().client}.py"

    digests = {engine: [digest(engine, client, *way) for way in WAYS] for engine in ENGINES}
    print("threads  batch  ONNX Runtime  isonnx")
    for (threads, batch), theirs, ours in zip(WAYS, *digests.values(), strict=True):
        print(f"{threads:7}  {batch:5}  {theirs:12}  {ours}")
    counts = [len(set(each)) for each in digests.values()]
    print(f"{'answers':14}  {counts[0]:<12}  {counts[1]}")
    return counts[1] != 1


if __name__ == "__main__":
    sys.exit(main())
