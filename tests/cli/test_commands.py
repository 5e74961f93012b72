import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.handwritten import kernel_text
from tests.paths import NAIVE, TRANSPOSE
from wavesim.arch import load_arch
from wavesim.cli import COMMANDS

pytestmark = pytest.mark.usefixtures("scratch_folder")
FOREVER = "again: s_add_u32 s0, s0, 1\n    s_branch again"


@pytest.fixture
def bare_kernel(tmp_path):
    def write(body):
        (tmp_path / "bare.s").write_text(kernel_text(body))
        return tmp_path / "bare.s"

    return write


def start_python(*words, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, *map(str, words)], **pipes, **options)


def source_line(text):
    lines = (TRANSPOSE / "transpose.hip").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def test_the_summary_blames_the_source_line_of_a_conflict(command):
    status, out, _ = command("run", NAIVE)
    assert status == 0
    assert out.startswith("PASS: naive on MI300X (gfx942)")
    assert re.search(r"Cycles +[\d,]+ \([\d.]+ us\), predicted", out)
    assert "8 waves per SIMD, 8 workgroups per compute unit, limited by wave slots" in out
    assert "barrier" in out
    conflicts = out.partition("LDS bank conflicts")[2]
    assert re.search(
        rf"transpose\.hip:{source_line('= tile[x][y + i]')}\) +ds_read2_b32 .* inferred", conflicts
    )
    assert "ds_write" not in conflicts


def test_the_json_summary(as_json):
    status, summary = as_json("run", NAIVE)
    assert (status, summary["ok"], summary["verdict"]) == (0, True, "pass")
    # Each of the 32 columns of 4 tiles is read by 32 lanes, from one bank.
    assert summary["lds_conflict_cycles"] == 4 * 32 * 31
    fixed = load_arch("mi300x").timing.dispatch.launch_microseconds
    assert summary["microseconds"] == pytest.approx(fixed + summary["cycles"] / 2100)
    assert sum(summary["timing"]["causes"].values()) == summary["timing"]["wave_cycles"]
    assert summary["resources"]["lds_bytes"] == 32 * 32 * 4


def test_options_take_the_place_of_keys(as_json):
    status, summary = as_json("run", NAIVE, "--kernel", "padded", "--arch", "mi325x", "--timing", "off")
    assert (status, summary["kernel"], summary["arch"]) == (0, "padded", "MI325X")
    assert summary["cycles"] is summary["timing"] is None


def test_a_wrong_result_exits_with_1(command):
    status, out, _ = command("run", NAIVE, "--grid", "2,1")
    assert status == 1
    assert out.startswith("WRONG RESULT")
    assert "in 2,048 of 4,096 elements" in out
    assert "out[0, 32] is 0.0, not 2048.0" in out


def test_a_code_file_runs_from_options_and_saves_its_buffers(command, kernels):
    np.save("x.npy", np.arange(100, dtype="f4"))
    launch = [kernels / "hip_saxpy_tail" / "gfx942.s", "--grid", "2", "--block", "64"]
    args = ["--arg", "i32:100", "--arg", "0.5", "x.npy", "f32[100]=3"]
    status, out, _ = command("run", *launch, *args, "--save", "out.npz")
    assert (status, out[:4]) == (0, "RAN:")
    with np.load("out.npz") as saved:
        assert saved.files == ["x", "arg3"]
        np.testing.assert_array_equal(saved["arg3"], 0.5 * np.arange(100) + 3)


def test_a_fault_exits_with_1_and_is_json_too(as_json):
    status, document = as_json("run", NAIVE, "--grid", "2,3")
    assert (status, document["ok"], document["error"]["kind"]) == (1, False, "fault")
    assert f"transpose.hip:{source_line('= in[')}" in document["error"]["message"]


def test_a_runaway_kernel_is_a_fault(command, bare_kernel):
    status, out, err = command(
        "run", bare_kernel(FOREVER), "--grid=1", "--block=64", "--max-instructions=1e4"
    )
    assert (status, out) == (1, "")
    assert re.search(r"kernel fault: .*10,?000", err)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["rnu"], "no command 'rnu'"),
        (["run"], "required: LAUNCH"),
        (["run", "absent.json"], "cannot read absent.json"),
        (["run", TRANSPOSE / "transpose.s"], "needs --grid, --block"),
        (["run", NAIVE, "--block", "32x64"], "--block: a block of 2048 threads"),
        (["run", NAIVE, "--arch", "mi300z"], "did you mean"),
        (["run", NAIVE, "--arg", "matrix", "out", "f64:1"], "--arg f64:1: args[2] of naive takes a 4-byte"),
        (["run", NAIVE, "--threads", "many"], "--threads"),
        (["run", NAIVE, "--png", "t.png", "--timing", "off"], "--png draws the timing"),
        (["run", NAIVE, "--png", "absent/t.png"], "there is no folder"),
        (["info", "absent.s"], "cannot read absent.s"),
    ],
)
def test_bad_input_exits_with_2(command, words, cause):
    status, out, err = command(*words, "--json")
    assert status == 2
    assert cause in err
    assert json.loads(out)["error"]["kind"] == "input"


def test_an_output_cannot_replace_an_input(command):
    np.savez("own.npz", matrix=np.ones((64, 64), "f4"), transposed=np.ones((64, 64), "f4"))
    before = Path("own.npz").read_bytes()
    status, _, err = command("run", NAIVE, "--data", "own.npz", "--save", "own.npz")
    assert (status, Path("own.npz").read_bytes()) == (2, before)
    assert "already uses that file" in err


def test_info_lists_kernels_with_their_arguments(as_json, command):
    status, contents = as_json("info", TRANSPOSE / "transpose.s", "--dynamic-lds", "16384")
    naive, padded = contents["kernels"]
    assert (status, naive["name"], padded["name"], contents["unsupported"]) == (0, "naive", "padded", [])
    assert [(each["offset"], each["size"]) for each in naive["arguments"]] == [(0, 8), (8, 8), (16, 4)]
    # Three times 20 KiB fit in 64.
    assert (naive["occupancy"]["workgroups_per_unit"], naive["occupancy"]["limiter"]) == (3, "LDS")
    assert "4,224 bytes of LDS" in command("info", TRANSPOSE / "transpose.s")[1]


def test_an_unsupported_instruction_is_an_error_only_if_reached(as_json, bare_kernel):
    skipped = bare_kernel("s_branch over\n    ds_gws_barrier v0 gds\nover:")
    [unsupported] = as_json("info", skipped)[1]["unsupported"]
    assert (unsupported["mnemonic"], unsupported["line"]) == ("ds_gws_barrier", 2)
    assert as_json("run", skipped, "--grid=1", "--block=64")[0] == 0
    status, document = as_json("run", bare_kernel("ds_gws_barrier v0 gds"), "--grid=1", "--block=64")
    assert status == 2
    assert re.search(r"bare\.s:1.*ds_gws_barrier", document["error"]["message"])


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_a_long_run_shows_progress_and_ctrl_c_stops_it(bare_kernel):
    # A test runner in the background hands down an ignored SIGINT. The first progress line shows
    # that the kernel is running.
    script = (
        "import signal, sys; from wavesim.cli import _progress, main; _progress._LOG_SECONDS = 0; "
        "signal.signal(signal.SIGINT, signal.default_int_handler); sys.exit(main())"
    )
    launch = [bare_kernel(FOREVER), "--grid=4", "--block=64", "--max-instructions=1e15"]
    with start_python("-c", script, "run", *launch, "--json") as process:
        try:
            assert any("0 of 4 workgroups done" in line for line in process.stderr)
            process.send_signal(signal.SIGINT)
            out, err = process.communicate(timeout=120)
        finally:
            process.kill()
    assert (process.returncode, json.loads(out)["error"]["kind"]) == (130, "interrupted")
    assert "Traceback" not in err


@pytest.mark.parametrize("name", COMMANDS)
def test_help_imports_nothing_slow(name):
    out, imports = start_python("-X", "importtime", "-m", "wavesim", name, "--help").communicate()
    assert f"usage: wavesim {name}" in out
    assert not re.search(r"\b(numpy|numba|matplotlib|rich|yaml)\b", imports)


def test_the_example_script_runs():
    out, _ = start_python(TRANSPOSE / "compare.py").communicate()
    assert re.fullmatch(rf"naive: \d+ cycles, {512 * 16 * 31} LDS .*\npadded: \d+ cycles, 0 LDS .*\n", out)
