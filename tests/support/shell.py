"""Running programs and builds as a user would, in folders outside the checkout."""

import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
DIGITS = ROOT / "examples/digits/digits.onnx"
SEVEN = DIGITS.with_name("sample_7.npy")


def run(*command, cwd=None, status=0, **environment):
    """Returns the standard output, or the standard error if a failure is expected."""
    words = [str(word) for word in command]
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    done = subprocess.run(words, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == status, (
        f"{' '.join(words)}\n{done.stdout[-4000:]}{done.stderr[-4000:]}"
    )
    return done.stderr if status else done.stdout


def cache_of(build):
    """The variables of a CMake build."""
    return dict(re.findall(r"^(\w+):\w+=(.*)$", (build / "CMakeCache.txt").read_text(), re.M))


def configure(source, build, **variables):
    definitions = [f"-D{name}={value}" for name, value in variables.items()]
    run("cmake", "-S", source, "-B", build, "-G", "Ninja", *definitions)


def configure_and_build(source, build, **variables):
    configure(source, build, **variables)
    run("cmake", "--build", build)
    return build


def install(build, folder):
    """Moves the package once it is installed, since it must work from wherever it is unpacked."""
    run("cmake", "--install", build, "--prefix", folder / "installed")
    return (folder / "installed").rename(folder / "moved")
