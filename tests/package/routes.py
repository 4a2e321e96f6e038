"""What the tests of the install routes share: the user's project, and what it must print."""

import json
import re
import shlex
import shutil
from pathlib import Path

from shell import run


def copy_project(folder):
    return shutil.copytree(Path(__file__).with_name("outside"), folder / "project")


def digests_from_command(command, model, tensor):
    """One to a line, as the project's program prints them."""
    outputs = json.loads(run(command, "run", model, "--input", tensor, "--json"))["outputs"]
    return "".join(f"{output['digest']}\n" for output in outputs)


def build_with_pkg_config(prefix, folder, compiler="c++"):
    (file,) = prefix.rglob("isonnx.pc")
    flags = run("pkg-config", "--cflags", "--libs", "isonnx", PKG_CONFIG_PATH=file.parent)
    source, program = copy_project(folder) / "digests.cpp", folder / "digests"
    words = [*shlex.split(compiler), "-std=c++20", source, "-o", program, *shlex.split(flags)]
    run(*words, f"-Wl,-rpath,{file.parent.parent}")
    return program


def exports_of(library):
    return run("nm", "-DCj", "--defined-only", library).splitlines()


def private_exports_of(library):
    """Those outside namespace isonnx, and those in a private namespace inside it."""
    public = re.compile(r"((typeinfo( name)?|vtable) for )?isonnx::(stand_in::|(?![a-z_]+::))")
    return [symbol for symbol in exports_of(library) if not public.match(symbol)]
