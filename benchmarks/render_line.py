"""Renders one line of text as a binary PPM or PGM image, for the OCR example to read."""

import argparse
from pathlib import Path

from zoo import samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text")
    parser.add_argument("out", type=Path, help="a .ppm (colour) or .pgm (grey) file")
    parser.add_argument("--height", type=int, default=48, help="in pixels (default: 48)")
    arguments = parser.parse_args()
    line = samples.render_line(arguments.text, arguments.height)
    line.convert("L" if arguments.out.suffix == ".pgm" else "RGB").save(arguments.out, "PPM")


if __name__ == "__main__":
    main()
