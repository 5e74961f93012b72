"""Captures from the stand-in for HIP, and real output of rocprofv3, against the simulation."""

import dataclasses
import json
import re
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from tests.instructions.case import TARGETS
from tests.paths import TRANSPOSE
from wavesim.arch import load_arch, stock_names
from wavesim.base.errors import InputError
from wavesim.cli import main
from wavesim.gpu import runner, worker
from wavesim.gpu.jobs import Outcome
from wavesim.isa import toolchain
from wavesim.validate.capture import rocprof
from wavesim.validate.capture.differences import difference
from wavesim.validate.capture.stored import read_capture, write_capture
from wavesim.validate.dialect import Dialect, Handwritten
from wavesim.validate.recordings.tables import Dispatch

SAMPLE = Path(__file__).with_name("sample-v1.capture")
QUICK = ("--warmups", 0, "--repeats", 1, "--runs", 1)
LOOP = """
s_mov_b32 s8, 5
v_mov_b32 v1, 0
s_cmp_eq_u32 s8, s8
again: s_cselect_b32 s9, 1, 0
ds_read_b32 v2, v1
s_waitcnt lgkmcnt(0)
s_sub_u32 s8, s8, s9
s_cmp_lg_u32 s8, 0
s_cbranch_scc1 again
"""


def handwritten(path, target, body, pointers=0, **resources):
    path.write_text(
        Dialect(load_arch(target)).module([Handwritten(path.stem, body, pointers, **resources)], 64)
    )
    return path


@pytest.mark.parametrize("target", TARGETS)
def test_a_capture_agrees_with_its_own_simulator(
    quick_stand_in, as_json, kernels, tmp_path, monkeypatch, target
):
    monkeypatch.setenv("STAND_IN_TARGETS", target)
    folder, file = kernels / "hip_saxpy_tail", tmp_path / "capture"
    label = re.findall(r"(?m)^(\.LBB\w+):", (folder / f"{target}.s").read_text())[0]
    status, captured = as_json("capture", folder / f"{target}.json", "-o", file, "--stamp", label, *QUICK)
    assert status == 0 and not captured["device"]["is_hardware"]
    assert [note[:17] for note in captured["notes"]] == ["Not from hardware", "No counters or th"]
    monkeypatch.setenv("WAVESIM_HIP_LIBRARY", "absent")
    status, report = as_json("compare", file, "--arch", target, "--timeline-tolerance", "2%")
    assert status == 0 and report["notes"][0].startswith("Not from hardware")
    assert [(each["buffer"], each["different"]) for each in report["buffers"]] == [("x", 0), ("y", 0)]
    assert any(label in step["where"] for step in report["timelines"][0]["steps"])


def test_stamps_find_where_a_gpu_is_slower(quick_stand_in, as_json, tmp_path, monkeypatch):
    (tmp_path / "slow.yaml").write_text("inherits: mi300x\ntiming: {lds: {read_latency: 148}}")
    monkeypatch.setenv("STAND_IN_ARCH", str(tmp_path / "slow.yaml"))
    code, file = handwritten(tmp_path / "k.s", "gfx942", LOOP, lds_bytes=4), tmp_path / "capture"
    assert (
        as_json("capture", code, "--grid", 2, "--block", 64, "-o", file, "--stamp", "again", *QUICK)[0] == 0
    )
    status, report = as_json("compare", file, "--timeline-tolerance", 5)
    [timeline] = report["timelines"]
    worst = timeline["largest_divergences"][0]
    assert status == 1 and timeline["gpu_waves"] == 2 and timeline["first_divergence"] == worst
    assert re.fullmatch("again .* to again .*", worst["where"]) and worst["per_wave"] == 4
    assert worst["gpu_cycles"] - worst["simulated_cycles"] == pytest.approx(148 - 48, abs=4)
    assert as_json("compare", file, "--time-tolerance", 5)[0] == 1
    assert as_json("compare", file, "--time-tolerance", 0.1, "--arch", tmp_path / "slow.yaml")[0] == 0
    assert as_json("compare", file, "--counter-tolerance", 5)[0] == 2
    status, report = as_json("capture", code, "--grid", 2, "--block", 64, "-o", file, "--stamp", "agian")
    assert status == 2 and "did you mean 'again'" in report["error"]["message"]


def test_a_code_object_is_captured_without_stamps(quick_stand_in, as_json, tmp_path):
    text = handwritten(tmp_path / "k.s", "gfx942", LOOP, lds_bytes=4).read_text()
    (tmp_path / "k.co").write_bytes(toolchain.code_object(text, "k.s", "gfx942", 64))
    _, captured = as_json(
        "capture", tmp_path / "k.co", "--grid", 1, "--block", 64, "-o", tmp_path / "c", *QUICK
    )
    assert captured["stamps"] is None and captured["notes"][-1].startswith("No clock stamps")
    assert as_json("compare", tmp_path / "c", "--time-tolerance", 0.1)[0] == 0


def test_results_that_differ_or_vary(as_json, tmp_path, capsys):
    capture = read_capture(SAMPLE)
    [buffer] = [each for each in capture.buffers if each.name == "arg3"]
    runs = [list(capture.outcome.outputs[0]) for _ in range(2)]
    for number, run in enumerate(runs):
        bits = np.frombuffer(run[buffer.memory], np.uint32).copy()
        bits[[3, 5, 9]] += np.array([1, 3, number], np.uint32)
        run[buffer.memory] = bits.tobytes()
    write_capture(dataclasses.replace(capture, outcome=Outcome([1.0], runs)), tmp_path / "c")
    status, report = as_json("compare", tmp_path / "c", "--ulps", 2)
    found = report["buffers"][1]
    assert status == 1 and (found["different"], found["beyond_tolerance"], found["varying"]) == (2, 1, 1)
    assert (found["max_ulps"], found["mean_ulps"], found["worst"]["index"], found["bounds"]) == (
        3,
        2,
        [5],
        [[3, 5]],
    )
    assert main(["compare", str(tmp_path / "c"), "--ulps", "3"]) == 0
    assert "VARIES from run to run on the GPU in 1 element" in capsys.readouterr().out


@pytest.mark.parametrize("dtype", [np.float16, np.float64, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn])
def test_ulps_across_zero_and_nan(dtype):
    tiny = ml_dtypes.finfo(dtype).smallest_subnormal
    gpu, ours = np.array([tiny, -0.0, np.nan, 1], dtype), np.array([-tiny, 0, 1, 1], dtype)
    exact, loose = (difference("x", [gpu], ours, ulps, 0) for ulps in (None, 2))
    assert (exact.beyond_tolerance, loose.beyond_tolerance, exact.max_ulps, exact.nan_mismatches) == (
        3,
        1,
        2,
        1,
    )


def test_integers_have_no_tolerance():
    assert difference("x", [np.array([2**60 + 1])], np.array([2**60]), 5, 5.0).beyond_tolerance == 1


def test_version_1_and_damaged_captures(as_json, tmp_path):
    assert as_json("compare", SAMPLE)[0] == 0
    data = SAMPLE.read_bytes()
    for damaged in (data[: len(data) // 2], data[:100] + bytes(50) + data[150:]):
        (tmp_path / "c").write_bytes(damaged)
        status, report = as_json("compare", tmp_path / "c")
        assert status == 2 and "is damaged" in report["error"]["message"]
    np.savez(tmp_path / "other.npz", x=[1])
    assert "not a capture" in as_json("compare", tmp_path / "other.npz")[1]["error"]["message"]


def one_way_conflict(folder):
    """What the recorded kernel does: each lane writes eight bytes to the same two banks."""
    body = "v_lshlrev_b32 v0, 8, v0\nv_mov_b32 v2, 0\nv_mov_b32 v3, 0\nds_write_b64 v0, v[2:3]"
    return handwritten(folder / "micro_tk.s", "gfx950", body, lds_bytes=1 << 14)


def test_real_counters(as_json, hardware_data, tmp_path):
    launch = (one_way_conflict(tmp_path), "--rocprof", hardware_data / "rocprof/counters-gfx950-lds")
    status, report = as_json("compare", *launch, "--grid", 1, "--block", 64, "--counter-tolerance", 0)
    assert status == 0 and report["microseconds"]["gpu"] == 1.799
    assert report["counters"]["SQ_LDS_BANK_CONFLICT"] == {"gpu": 60, "simulated": 60, "error": 0}
    status, report = as_json("compare", *launch, "--grid", 2, "--block", 64)
    assert status == 2 and "are for 64 work-items" in report["error"]["message"]


def test_a_samples_counts_are_not_set_against_those_of_the_whole_launch(as_json, tmp_path):
    (table := tmp_path / "c.csv").write_text(
        "Dispatch_Id,Kernel_Name,Counter_Name,Counter_Value\n1,k,SQ_WAVES,5000"
    )
    launch = (
        handwritten(tmp_path / "k.s", "gfx942", "s_nop 0"),
        "--grid",
        5000,
        "--block",
        64,
        "--rocprof",
        table,
    )
    assert as_json("compare", *launch, "--counter-tolerance", 0)[0] == 0
    _, report = as_json("compare", *launch, "--sample-only")
    assert report["counters"]["SQ_WAVES"]["simulated"] is None
    assert "only the timed sample ran" in report["not_checked"][0]


def test_kernels_that_share_a_plain_name_keep_their_own_counters():
    names = ("void sum<64>(float*)", "void sum<256>(float*)", "fill(float*)", "fill(int*) [clone .kd]")
    dispatches = [Dispatch(n, name, 64, 64, None, {"SQ_INSTS_LDS": n}) for n, name in enumerate(names)]
    for number, symbol in enumerate(("_Z3sumILi64EEvPf", "_Z3sumILi256EEvPf", "_Z4fillPf", "_Z4fillPi")):
        assert rocprof.measured(dispatches, symbol, [1], [64])[0] == {"SQ_INSTS_LDS": number}
    with pytest.raises(InputError, match="cannot tell which"):
        rocprof.measured(dispatches, "_Z3sumILi8EEvPf", [1], [64])


@pytest.mark.parametrize(
    "words",
    [(SAMPLE, "-D", "N=2"), ("--rocprof", SAMPLE.with_suffix(".json"), "--what-if", "ideal-memory")],
)
def test_an_option_that_would_have_no_effect_is_refused(as_json, words):
    status, report = as_json("compare", *words)
    assert status == 2 and report["error"]["message"].startswith(f"{words[-2]} goes with a launch")


@pytest.mark.parametrize(
    ("folder", "target"), [("att-gfx942-gemm-1k", "gfx942"), ("att-gfx950-wave-gemm", "gfx950")]
)
def test_a_real_trace_alone(as_json, hardware_data, folder, target):
    folder = hardware_data / "rocprof" / folder
    status, report = as_json("compare", "--rocprof", folder, "--arch", target, "--timeline-tolerance", 25)
    waves = [json.loads(path.read_text())["wave"] for path in folder.rglob("se*_wv*.json")]
    [timeline] = report["timelines"]
    assert status == 0 and timeline["gpu_waves"] == len(waves) and timeline["first_divergence"]
    issues = [[time + stall for time, _, stall, *_ in wave["instructions"]] for wave in waves]
    assert timeline["gpu_cycles"] == pytest.approx(np.mean([own[-1] - own[0] for own in issues]), abs=4)


def test_a_real_trace_with_its_launch(as_json, hardware_data, tmp_path):
    """The kernel is put together from the trace's own listing."""
    trace = hardware_data / "rocprof/att-gfx950-wave-gemm"
    rows = json.loads(next(trace.rglob("code.json")).read_text())["code"]
    body = "\n".join(row[0] for row in rows if not row[0].startswith(";"))
    code = handwritten(
        tmp_path / "gemm.s", "gfx950", body, 3, vgprs=64, agprs=64, sgprs=64, lds_bytes=1 << 17, threads=256
    )
    preload = ".amdhsa_user_sgpr_kernarg_preload_length 6\n.amdhsa_system_sgpr_workgroup_id_y 1\n"
    code.write_text(
        code.read_text().replace(
            ".end_amdhsa_kernel", f"{preload}.amdhsa_system_vgpr_workitem_id 1\n.end_amdhsa_kernel"
        )
    )
    launch = ("--grid", "4,8", "--block", "128,2", "--arg", *["f32[256,256]"] * 3, "--rocprof", trace)
    status, report = as_json("compare", code, *launch, "--no-checks")
    [timeline] = report["timelines"]
    assert status == 0 and not timeline["notes"] and timeline["largest_divergences"]
    assert len(timeline["steps"]) == sum(row[6] > 0 for row in rows) - 1
    status, report = as_json(
        "compare", one_way_conflict(tmp_path), "--grid", 1, "--block", 64, "--rocprof", trace
    )
    assert status == 2 and "is not a trace of micro_tk" in report["error"]["message"]


# Takes the options as rocprofv3 declares them, and leaves its real output where it would.
PROFILER = """
import argparse, shutil, sys
parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("--pmc", nargs="*")
parser.add_argument("--att", action="store_true")
parser.add_argument("--output-format", nargs="+", choices=["csv"])
for name in ("-d", "--att-target-cu", "--att-shader-engine-mask", "--kernel-exclude-regex"):
    parser.add_argument(name)
options = parser.parse_args(sys.argv[2 : sys.argv.index("--")])
if options.pmc and "SQ_INSTS_SMEM" in options.pmc:
    sys.exit("no such counter")
if options.att and not options.att_shader_engine_mask:
    sys.exit()  # the one workgroup ran on another shader engine
sample = "/att-gfx950-wave-gemm" if options.att else "/counters-gfx950-lds"
shutil.copytree(sys.argv[1] + sample, options.d + "/host")
"""


def test_capture_keeps_what_rocprofv3_gives(quick_stand_in, as_json, hardware_data, tmp_path, monkeypatch):
    def supervise(folder, timeout, wrapper):
        words = [sys.executable, "-c", PROFILER, hardware_data / "rocprof", *wrapper[1:]]
        refusal = wrapper and subprocess.run(words, capture_output=True, text=True).stderr
        return refusal or worker.serve(folder)

    monkeypatch.setattr(runner, "_supervise", supervise)
    monkeypatch.setattr(rocprof, "find_rocprof", lambda: "rocprofv3")
    monkeypatch.setenv("STAND_IN_TARGETS", "gfx950")
    launch = (one_way_conflict(tmp_path), "--grid", 1, "--block", 64)
    _, captured = as_json("capture", *launch, "-o", tmp_path / "c", *QUICK)
    assert captured["counters"] == {"SQ_INSTS_LDS": 1, "SQ_LDS_BANK_CONFLICT": 60}
    assert captured["thread_trace"]
    assert captured["notes"][1:] == ["rocprofv3 did not count SQ_INSTS_SMEM: no such counter\n"]
    status, report = as_json("compare", tmp_path / "c", "--counter-tolerance", 0)
    assert status == 0 and any("is not a trace of micro_tk" in note for note in report["notes"])


def test_gfx908_is_asked_only_for_its_counters(quick_stand_in, as_json, kernels, tmp_path, monkeypatch):
    """The expected names are in rocprofiler-sdk's basic_counters.xml, under gfx9 or gfx908."""
    monkeypatch.setenv("STAND_IN_TARGETS", "gfx908")
    monkeypatch.setattr(rocprof, "find_rocprof", lambda: "rocprofv3")
    monkeypatch.setattr(rocprof, "count", lambda tool, names, *rest: dict.fromkeys(names, 1.0))
    monkeypatch.setattr(rocprof, "trace", lambda *arguments: {})
    _, captured = as_json("capture", kernels / "hip_saxpy_tail/gfx908.json", "-o", tmp_path / "c", *QUICK)
    instructions = {f"SQ_INSTS_{unit}" for unit in ("VALU", "SALU", "SMEM", "LDS")}
    assert set(captured["counters"]) == {"SQ_WAVES", "SQ_LDS_BANK_CONFLICT", *instructions}


@pytest.mark.parametrize("gpu", stock_names())
def test_the_manuals_first_test_on_every_gpu(quick_stand_in, as_json, llvm_tool, tmp_path, monkeypatch, gpu):
    llvm_tool("clang")
    monkeypatch.setenv("STAND_IN_TARGETS", load_arch(gpu).target)
    monkeypatch.setenv("STAND_IN_ARCH", gpu)
    launch = TRANSPOSE / "any_gpu.yaml"
    status, captured = as_json("capture", launch, "--arch", gpu, "-o", tmp_path / "c", *QUICK)
    assert status == 0 and captured["expectations"] and captured["stamps"]
    assert as_json("compare", tmp_path / "c")[0] == 0


def test_stamps_that_a_short_clock_may_have_cut_are_not_compared(
    quick_stand_in, as_json, kernels, tmp_path, monkeypatch
):
    monkeypatch.setenv("STAND_IN_TARGETS", "gfx1100")
    as_json("capture", kernels / "hip_saxpy_tail/gfx1100.json", "-o", tmp_path / "c", *QUICK)
    capture = read_capture(tmp_path / "c")
    slow = dataclasses.replace(capture.stamped, microseconds=[600.0])  # over 2^20 cycles
    write_capture(dataclasses.replace(capture, stamped=slow), tmp_path / "c")
    _, report = as_json("compare", tmp_path / "c")
    assert not report["timelines"] and any("could read too short" in note for note in report["notes"])
    assert as_json("compare", tmp_path / "c", "--timeline-tolerance", 5)[0] == 2


def test_a_capture_fails_if_any_kept_run_is_wrong(quick_stand_in, as_json, kernels, tmp_path, monkeypatch):
    def with_a_wrong_second_run(device, jobs, plan):
        [outcome] = run_jobs(device, jobs, plan)
        wrong = [bytes(len(each)) for each in outcome.outputs[0]]
        return [Outcome(outcome.microseconds, [outcome.outputs[0], wrong, outcome.outputs[0]])]

    run_jobs = runner.run_jobs
    monkeypatch.setattr(runner, "run_jobs", with_a_wrong_second_run)
    status, report = as_json("capture", kernels / "hip_saxpy_tail/gfx942.json", "-o", tmp_path / "c", *QUICK)
    assert status == 1 and report["outputs_vary"]


def test_an_error_finding_fails_a_comparison_whose_results_agree(quick_stand_in, as_json, tmp_path):
    body = "v_mov_b32 v1, 0\nds_read_b32 v2, v1\nv_mov_b32 v3, v2"
    code, file = handwritten(tmp_path / "k.s", "gfx942", body, lds_bytes=4), tmp_path / "capture"
    assert as_json("capture", code, "--grid", 1, "--block", 64, "-o", file, *QUICK)[0] == 0
    status, report = as_json("compare", file)
    assert (status, report["ok"], report["findings"][0]["kind"]) == (1, False, "missing-wait")
    assert as_json("compare", file, "--silence", "missing-wait")[0] == 0


@pytest.mark.parametrize("status", [0, 1])
def test_a_launch_that_goes_with_counters_is_held_to_its_expect(as_json, tmp_path, status):
    np.savez(tmp_path / "data.npz", out=np.zeros(4, np.int32), want=np.full(4, status, np.int32))
    handwritten(tmp_path / "k.s", "gfx942", "s_nop 0", pointers=1)
    launch = {"code": "k.s", "grid": 1, "block": 64, "data": "data.npz", "args": ["out"]}
    (tmp_path / "k.json").write_text(json.dumps(launch | {"expect": [{"buffer": "out", "equals": "want"}]}))
    (tmp_path / "c.csv").write_text("Dispatch_Id,Kernel_Name,Counter_Name,Counter_Value\n1,k,SQ_WAVES,1")
    found, report = as_json("compare", tmp_path / "k.json", "--rocprof", tmp_path / "c.csv")
    assert (found, report["expect"][0]["mismatches"], report["not_checked"]) == (status, 4 * status, [])
