"""The command and the package, on files that NumPy and onnx write."""

import fcntl
import io
import os
import pickle
import shutil
import signal
import subprocess
import zipfile

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import isonnx
from small_models import model_of

X, Z = np.float32([1, 2]), np.float32([10, 30])
DIFFERENCE = model_of("g (float[2] x, float[2] z) => (float[2] y) { y = Sub(z, x) }")
NEGATION = model_of("g (float[2] x) => (float[2] y) { y = Neg(x) }")


@pytest.fixture
def command(build, tmp_path, monkeypatch):
    """Runs in a scratch folder, and returns the standard error."""
    program = (build / "bin/isonnx").absolute()
    monkeypatch.chdir(tmp_path)
    onnx.save(DIFFERENCE, "two.onnx")
    onnx.save(NEGATION, "one.onnx")
    np.save("x.npy", X)

    def run(words, status=0, **settings):
        done = subprocess.run([program, *words.split()], capture_output=True, **settings)
        assert done.returncode == status, done.stderr
        return done.stderr.decode()

    return run


def output_of(command, words, **settings):
    command(f"run {words} --output-dir out", **settings)
    return np.load("out/output_0.npy").tolist()


def save_lookup(folder, first):
    """Its output is `first`, from a table in weights.bin."""
    model = model_of("g (int64 i) => (float y) { y = Gather(table, i) }")
    table = np.arange(first, first + 100_000, dtype=np.float32)
    model.graph.initializer.append(numpy_helper.from_array(table, "table"))
    folder.mkdir()
    onnx.save(model, folder / "m.onnx", save_as_external_data=True, location="weights.bin")
    return folder / "m.onnx"


def look_up(session):
    return session.run(None, {"i": np.array(0)})[0]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_feeds_go_by_name_or_position(command, tmp_path, save):
    save("named.npz", z=Z, x=X)
    save("bare.npz", X, Z)
    assert output_of(command, "two.onnx --input named.npz") == [9, 28]
    assert output_of(command, "two.onnx --input bare.npz") == [9, 28]
    assert output_of(command, "one.onnx --input x=named.npz") == [-1, -2]
    piped = (tmp_path / "named.npz").read_bytes()
    assert output_of(command, "two.onnx --input -", input=piped) == [9, 28]
    assert "array 'z' is none of" in command("run one.onnx --input named.npz", 2)


def test_refuses_what_is_no_sound_npz(command, tmp_path):
    np.savez("feed.npz", x=X)
    whole = (tmp_path / "feed.npz").read_bytes()
    np.savez_compressed("large.npz", x=np.zeros(1 << 20, np.float32))
    np.savez("objects.npz", x=np.array([{}]))
    with zipfile.ZipFile(sheet := io.BytesIO(), "w") as archive:
        archive.writestr("xl/workbook.xml", "<a/>")
    for contents, words in [
        (whole[:-30], "truncated or damaged"),
        (whole.replace(X.tobytes(), Z.tobytes()), "it is damaged"),
        (sheet.getvalue(), "no .npz file"),
        ((tmp_path / "large.npz").read_bytes(), "memory limit"),
        ((tmp_path / "objects.npz").read_bytes(), "pickled"),
    ]:
        assert words in command("run one.onnx --input - --max-memory 2", 2, input=contents)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_says_how_to_convert_csv(command, tmp_path, encoding):
    (tmp_path / "x.csv").write_text("größe;b\r\n1,5;2\r\n", encoding)
    assert "numpy.loadtxt" in command("run one.onnx --input x.csv", 2)


def test_a_path_may_hold_an_equals_sign(command, tmp_path):
    for name in ("day=3", "x=3"):
        (tmp_path / name).mkdir()
        np.save(f"{name}/x.npy", Z)
        assert output_of(command, f"one.onnx --input {name}/x.npy") == [-10, -30]
        assert output_of(command, f"one.onnx --input x={name}/x.npy") == [-10, -30]


@pytest.mark.parametrize("stdin", ["-", "/dev/stdin"])
def test_reads_pipes(command, tmp_path, stdin):
    model, array = NEGATION.SerializeToString(), (tmp_path / "x.npy").read_bytes()
    assert output_of(command, f"{stdin} --input x.npy", input=model) == [-1, -2]
    assert output_of(command, f"one.onnx --input x={stdin}", input=array) == [-1, -2]
    command(f"optimize {stdin} piped.onnx", input=model)
    command(f"verify piped.onnx {stdin}", input=model)
    assert "needed twice" in command(f"run {stdin} --input -", 2, input=model)
    path = save_lookup(tmp_path / "a", 5)
    assert "no folder" in command(f"inspect {stdin}", 2, input=path.read_bytes())
    with path.open("rb") as file:
        command(f"inspect {stdin}", stdin=file)


def test_no_command_overwrites_what_it_reads(command, tmp_path):
    save_lookup(tmp_path / "a", 5)
    save_lookup(tmp_path / "b", 6)
    (tmp_path / "hard.json").hardlink_to("one.onnx")
    (tmp_path / "soft.npy").symlink_to(shutil.copy("x.npy", "output_0.npy"))
    command("verify a/m.onnx b/m.onnx --repro r", 1)
    command("verify a/m.onnx b/m.onnx --repro r", 1)
    shutil.copy("a/m.onnx", "a/model.onnx")

    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    before = contents()
    for words in [
        "run one.onnx --input soft.npy --output-dir .",
        "bench one.onnx --trace hard.json",
        "bench a/m.onnx --trace a/weights.bin",
        "optimize a/m.onnx a/weights.bin",
        "verify a/model.onnx b/m.onnx --repro .",
        "verify a/m.onnx b/m.onnx --repro .",
        "verify r/a/model.onnx r/b/model.onnx --repro r",
    ]:
        assert "would overwrite" in command(words, 2), words
    with pytest.raises(isonnx.Error, match="would overwrite"):
        isonnx.verify("r/a/model.onnx", "r/b/model.onnx").save_repro("r")
    with pytest.raises(isonnx.Error, match="would overwrite"):
        isonnx.optimize_file("a/m.onnx", "a/weights.bin")
    assert contents() == before


def test_optimize_says_when_it_leaves_a_data_file_unused(command, tmp_path):
    save_lookup(tmp_path / "a", 5)
    in_place = "optimize a/m.onnx a/m.onnx --external-data"
    assert "no longer uses a/weights.bin" in command(in_place)
    assert command(in_place) == ""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_at_the_first_new_name_leaves_no_stray_file(command, tmp_path, number):
    (tmp_path / "out").mkdir()
    command("optimize one.onnx out/m.onnx")

    def ask_for_signal():
        folder = os.open("out", os.O_RDONLY)
        os.set_inheritable(folder, True)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        fcntl.fcntl(folder, fcntl.F_SETSIG, number)
        fcntl.fcntl(folder, fcntl.F_NOTIFY, fcntl.DN_CREATE)

    command("optimize two.onnx out/m.onnx", -number, preexec_fn=ask_for_signal, close_fds=False)
    onnx.checker.check_model("out/m.onnx")
    if number == signal.SIGKILL:
        command("optimize two.onnx out/m.onnx")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["m.onnx"]


def test_a_session_keeps_its_weights_and_will_not_pickle_others(tmp_path):
    session = isonnx.InferenceSession(save_lookup(tmp_path / "a", 5))
    data, status = tmp_path / "a/weights.bin", (tmp_path / "a/weights.bin").stat()
    shutil.copyfile(save_lookup(tmp_path / "b", 6).with_name("weights.bin"), data)
    os.utime(data, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(isonnx.Error, match=r"weights\.bin has changed"):
        pickle.dumps(session)
    os.truncate(data, 0)
    assert look_up(session) == 5


def test_external_data_comes_from_the_named_folder(tmp_path):
    path, options = save_lookup(tmp_path / "a", 5), isonnx.SessionOptions()
    folder = save_lookup(tmp_path / "b", 6).parent
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", str(folder)
    )
    sessions = [isonnx.InferenceSession(model, options) for model in (path, path.read_bytes())]
    assert [look_up(pickle.loads(pickle.dumps(each))) for each in sessions] == [6, 6]
    (tmp_path / "a/weights.bin").replace(folder / "weights.bin")
    for session in sessions:
        with pytest.raises(isonnx.Error, match="has changed"):
            pickle.dumps(session)
