"""What `wavesim run` says of real kernels."""

import numpy as np
import pytest

import wavesim
from tests.paths import NAIVE
from tools.microbenchmarks import launch_cycles
from wavesim.cli import main


@pytest.fixture
def run(as_json):
    def summary(*words):
        status, document = as_json("run", *words)
        assert status == 0
        return document

    return summary


def test_the_hot_loop_and_counters_of_a_gemm(run, kernels):
    summary = run(kernels / "bench" / "gemm_f16.gfx942.json")
    loop, counters = summary["timing"]["hot_loop"], summary["counters"]
    # A trip is a 128x128x64 tile, at 2,048 operations a cycle.
    assert loop["matrix_utilisation"] * loop["cycles_per_trip"] == pytest.approx(
        2 * 128 * 128 * 64 / 2048, rel=0.05
    )
    assert loop["last"]["mnemonic"].startswith("s_cbranch")
    assert counters["SQ_WAVES"] == 8
    assert counters["SQ_VALU_MFMA_BUSY_CYCLES"] == 4 * 2 * 256 * 128 * 192 // 2048


def test_waits_are_tied_to_loads_and_source_lines(run):
    timing = run(NAIVE)["timing"]
    awaited = {
        each["cause"]: each["waited_for"]["mnemonic"]
        for each in timing["stalled_instructions"][::-1]
        if each["waited_for"]
    }
    assert awaited["wait memory"] == "global_load_dword"
    assert awaited["wait lds"].startswith("ds_read")
    assert awaited["wait scalar"].startswith("s_load")
    stalled = timing["wave_cycles"] - timing["causes"]["issue"]
    assert sum(each["stall_cycles"] for each in timing["stalled_instructions"]) == stalled
    assert sum(each["stall_cycles"] for each in timing["stalled_source_lines"]) == pytest.approx(
        stalled, rel=0.05
    )


def test_the_terminal_shows_the_bottleneck_and_counters(capsys):
    assert main(["run", str(NAIVE), "--counters"]) == 0
    text = capsys.readouterr().out
    assert "compute units have work" in text
    assert "SQ_LDS_BANK_CONFLICT" in text


def test_timing_does_not_depend_on_threads(run):
    one, four = (run(NAIVE, "--timing", "all", "--threads", count) for count in (1, 4))
    assert one == four


def test_a_kernel_reads_the_modelled_clock():
    clock = "s_memtime s[{}:{}]\ns_waitcnt lgkmcnt(0)\n".format
    store = "s_sub_u32 s10, s12, s10\nv_mov_b32 v1, s10\nv_mov_b32 v0, 0\nglobal_store_dword v0, v1, s[4:5]"
    elapsed = np.zeros((2, 1), np.uint32)
    for row, count in zip(elapsed, (10, 30), strict=True):
        launch_cycles(
            "gfx942", clock(10, 11) + "v_exp_f32 v2, v2\n" * count + clock(12, 13) + store, 1, data=row
        )
    assert elapsed[1] - elapsed[0] == 20 * 16


def test_what_if_runs_remove_their_stalls_and_say_so(run):
    plain, no_conflicts, ideal = (
        run(NAIVE, *words) for words in ((), ("--what-if", "no-conflicts"), ("--what-if", "ideal-memory"))
    )
    assert no_conflicts["timing"]["causes"]["wait lds"] < plain["timing"]["causes"]["wait lds"] / 4
    assert ideal["timing"]["causes"]["wait scalar"] < plain["timing"]["causes"]["wait scalar"] / 10
    assert "What if" in ideal["timing"]["notes"][-1]
    assert "conflicts take" not in no_conflicts["timing"]["bottleneck"]


def test_running_only_the_sample_gives_the_same_cycles_and_is_marked(kernels):
    kernel, results = wavesim.load(kernels / "bench" / "gemm_f16.gfx942.s"), {}
    a, b = np.ones((1280, 64), np.float16), np.ones((64, 1280), np.float16)
    for sample_only, tiles in ((False, 100), (True, 1)):
        c = np.zeros((1280, 1280), np.float16)
        arguments = [a, b, c, 1280, 1280, 64, None, None]
        results[sample_only] = kernel.run(100, 256, arguments, 32768, sample_only=sample_only, checks=False)
        assert (c == 64).sum() == tiles * 128 * 128
    assert (results[False].complete, results[True].complete) == (True, False)
    assert results[False].cycles == results[True].cycles
    with pytest.raises(wavesim.InputError, match="ideal-memory"):
        kernel.run(100, 256, arguments, 32768, what_if="ideal")


def test_the_buffers_of_a_launch_file_start_on_a_cache_line(run):
    counters = run(NAIVE)["counters"]
    # Two matrices of 64x64 floats in lines of 128 bytes, and the arguments for each of four workgroups.
    assert counters["TCC_HIT_sum"] + counters["TCC_MISS_sum"] == 2 * 64 * 64 * 4 // 128 + 4
