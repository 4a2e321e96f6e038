"""The commands that need Python. The others belong to the program `isonnx`."""

import argparse
import sys

from isonnx import _generate_command, _stand_in_command
from isonnx._errors import Error


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m isonnx", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    generate = commands.add_parser("generate", help="stream a language model's answer")
    _generate_command.add_arguments(generate)
    stand_in = commands.add_parser("stand-in", help="run a program with isonnx for ONNX Runtime")
    _stand_in_command.add_arguments(stand_in)
    if sys.argv[1:2] == ["stand-in"] and sys.argv[2:3] not in ([], ["-h"], ["--help"]):
        _stand_in_command.run(sys.argv[2:])
    arguments = parser.parse_args()
    try:
        _generate_command.run(arguments)
    except (Error, OSError, UnicodeError) as error:
        print(f"isonnx: {_generate_command.printable(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
