"""No file is lost to a closed pipe, a full disk, or an output path that is in use."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import wavesim
from tests.paths import NAIVE, RESULT_OF_VERSION_1, TRANSPOSE
from wavesim.cli import main

FILES = {
    "k.hip": '#include "k.h"\n__global__ void k(float* x) { x[threadIdx.x] = K; }\n',
    "k.h": "#define K 2\n",
    "gpu.yaml": "inherits: parent.yaml\n",
    "parent.yaml": "inherits: mi300x\n",
    "launch.yaml": "{code: k.hip, arch: gpu.yaml, grid: 1, block: 64, args: [x.npy]}\n",
}
pytestmark = pytest.mark.usefixtures("scratch_folder")
needs_posix = pytest.mark.skipif(os.name != "posix", reason="uses pipes and links")


@pytest.fixture
def project(scratch_folder, llvm_tool):
    llvm_tool("clang")
    for name, text in FILES.items():
        Path(name).write_text(text)
    np.save("x.npy", np.zeros(64, np.float32))


def process(*words, **streams):
    command = [sys.executable, "-m", "wavesim", *map(str, words)]
    streams.setdefault("stderr", subprocess.PIPE)
    return subprocess.run(command, text=True, **streams)


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@needs_posix
@pytest.mark.parametrize(
    "words",
    [
        ["run", NAIVE, "--save", "a", "--html", "b", "--save-result", "c"],
        ["run", NAIVE, "--html", "/dev/stdout", "--json", "--perfetto", "a"],
        ["banks", NAIVE, "--png", "a"],
        ["report", RESULT_OF_VERSION_1, "--html", "a"],
    ],
)
def test_a_closed_pipe_loses_no_file(closed_pipe, words):
    done = process(*words, stdout=closed_pipe)
    assert done.returncode == 141 and "Error" not in done.stderr
    assert all(Path(name).stat().st_size > 1000 for name in "abc" if name in words)


@needs_posix
def test_a_script_outlives_its_pipes_and_its_failure_shows(closed_pipe):
    loud = "import sys\nfor stream in sys.stdout, sys.stderr: print('x' * 100000, file=stream)\n"
    Path("s.py").write_text(f"{loud}open('own', 'w').close()\nsys.exit(5)")
    assert process("exec", "--arch=mi300x", "s.py", stdout=closed_pipe, stderr=closed_pipe).returncode == 1
    assert Path("own").exists()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize(
    "words",
    [["run", NAIVE, "--json", "--html", "a"], ["--version"], ["run", "--help"], ["info", "absent", "--json"]],
)
def test_a_full_disk_is_status_2_with_its_cause(words):
    with open("/dev/full", "w") as full:
        done = process(*words, stdout=full)
    assert done.returncode == 2 and "standard output: No space left on device" in done.stderr
    assert "Traceback" not in done.stderr and "a bug" not in done.stderr
    assert Path("a").exists() == ("a" in words)


def test_a_full_disk_under_a_temporary_file_is_no_bug(monkeypatch, capsys):
    def fail(*_):
        raise OSError(28, "No space left on device", "source.hip")

    monkeypatch.setattr("wavesim.cli.info.run", fail)
    assert main(["info", "k.hip"]) == 2
    assert capsys.readouterr().err == "wavesim: source.hip: No space left on device\n"


@needs_posix
@pytest.mark.parametrize(
    "words", [("run", "--save"), ("run", "--html"), ("banks", "--png"), ("capture", "-o")]
)
def test_no_input_is_replaced(project, capsys, monkeypatch, words):
    monkeypatch.setattr("wavesim.runtime.execution.Execution.run", None)  # nothing may run
    for number, victim in enumerate([*FILES, "x.npy"]):
        before = Path(victim).read_bytes()
        os.symlink(victim, f"soft{number}")
        os.link(victim, f"hard{number}")
        for path in (victim, f"soft{number}", f"hard{number}"):
            assert main([words[0], "launch.yaml", words[1], path]) == 2
            assert "as an input" in capsys.readouterr().err
        assert Path(victim).read_bytes() == before


@pytest.mark.parametrize("victim", ["body.inc", "transpose.hip"])
def test_nor_what_assembly_includes_or_was_compiled_from(capsys, victim):
    Path("body.inc").write_text((TRANSPOSE / "transpose.s").read_text())
    Path("transpose.hip").write_text("the source")
    Path("k.s").write_text('.include "body.inc"\n')
    launch = [
        "k.s",
        "--arch=mi300x",
        "--kernel=naive",
        "--grid=1",
        "--block=32,8",
        "--arg",
        "null",
        "null",
        "0",
    ]
    assert main(["run", *launch, "--save", victim]) == 2
    assert "as an input" in capsys.readouterr().err


@pytest.mark.parametrize(
    "words",
    [
        ["layout", "v_mfma_f32_16x16x16_f16", "--png"],
        ["banks", "--access", "ds_read_b32", "4 * lane", "--png"],
        ["calibrate", "-o"],
        ["exec", "--html"],
    ],
)
def test_nor_a_config(project, capsys, words):
    Path("s.py").write_text("")
    assert (
        main([words[0], "--arch", "gpu.yaml", *words[1:], "parent.yaml", *["s.py"] * ("exec" in words)]) == 2
    )
    assert "as an input" in capsys.readouterr().err


@pytest.mark.parametrize("victim", ["s.py", "helper.py", "data.txt"])
def test_nor_what_a_script_uses(capsys, victim):
    launch = "current_stream().run(read_launch(Path(sys.argv[1])).launch)"
    imports = "import sys\nfrom pathlib import Path\nfrom wavesim.launchfile.reader import read_launch\n"
    imports += "from wavesim.frontends.session import current_stream\n"
    files = {
        "s.py": f"{imports}open('data.txt').close()\n{launch}",
        "helper.py": "N = 1",
        "data.txt": "1 2 3",
    }
    for name, text in files.items():
        Path(name).write_text(text)
    assert main(["exec", "--arch=mi300x", "--html", victim, "s.py", str(NAIVE)]) == 2
    assert f"cannot write {victim}" in capsys.readouterr().err
    assert Path(victim).read_text() == files[victim]


@needs_posix
def test_two_outputs_may_not_meet_through_a_link(capsys):
    os.symlink("a", "b")
    assert main(["run", str(NAIVE), "--save", "a", "--html", "b"]) == 2
    assert "another output" in capsys.readouterr().err and not Path("a").exists()


def test_python_methods_keep_inputs_and_replace_outputs(project):
    result = wavesim.load("k.hip", arch="gpu.yaml").run(1, 64, [np.zeros(64, np.float32)])
    for write in (result.save, result.html, result.perfetto):
        for victim in ("k.hip", "k.h", "gpu.yaml", "parent.yaml"):
            with pytest.raises(wavesim.InputError, match="as an input"):
                write(victim)
            assert Path(victim).read_text() == FILES[victim]
    result.save("best")
    best = wavesim.load_result("best")
    for write in (best.html, best.perfetto, lambda path: result.html(path, against=best)):
        with pytest.raises(wavesim.InputError, match="as an input"):
            write("best")
    result.save("best")
    assert wavesim.load_result("best").cycles == result.cycles
