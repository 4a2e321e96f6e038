"""Reads a page with RapidOCR's own pipeline, once on ONNX Runtime and once on isonnx.

RapidOCR is not changed: its `import onnxruntime` gives isonnx.
"""

import argparse
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

import isonnx

LINES = [
    "The same bits, at full speed",
    "Invoice 2048-B is due on 17 March",
    "Threads and batch size never matter",
    "Total: 1,315.70 (42 items)",
    "The quick brown fox jumps over the lazy dog",
    "Measure first, then tune",
]


def draw_page() -> Image.Image:
    page = Image.new("RGB", (900, 600), "white")
    for row, text in enumerate(LINES):
        font = ImageFont.load_default(40 - 3 * row)
        ImageDraw.Draw(page).text((40 + 15 * row, 40 + 90 * row), text, fill="black", font=font)
    return page.rotate(2, Image.Resampling.BICUBIC, fillcolor="white")


def read(engine: str, page: Image.Image) -> list[str]:
    """Must be called before anything in the process has imported RapidOCR."""
    if engine == "isonnx":
        isonnx.stand_in()
    from rapidocr import RapidOCR

    pipeline = RapidOCR(params={"Global.log_level": "error"})
    lines = list(pipeline(page).txts or [])
    for stage in (pipeline.text_det, pipeline.text_cls, pipeline.text_rec):
        if not type(stage.session.session).__module__.startswith(engine):
            raise RuntimeError(f"RapidOCR's {type(stage).__name__} did not run on {engine}")
    return lines


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", nargs="?", type=Path, help="an image (default: one that is drawn)")
    path = parser.parse_args().page
    page = Image.open(path).convert("RGB") if path else draw_page()

    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        ours, theirs = pool.map(read, ["isonnx", "onnxruntime"], [page, page])
    print(*ours, sep="\n")
    if ours != theirs:
        print("but ONNX Runtime reads:", *theirs, sep="\n")
        return 1
    print(f"isonnx and ONNX Runtime read the same {len(ours)} lines")
    return 0


if __name__ == "__main__":
    sys.exit(main())
