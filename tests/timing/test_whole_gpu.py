"""Whole launches. Figures are those that docs/accuracy.md cites; lower the limits, never raise them."""

import functools
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import wavesim
from tests.handwritten import kernel as handwritten
from wavesim.arch import load_arch

MIB = 1 << 20


@pytest.fixture(scope="session")
def load(hip_kernel):
    return functools.partial(hip_kernel, Path(__file__).with_name("whole_gpu.hip"))


def timed(kernel, grid, block, args, **options):
    return kernel.run(grid, block, args, **{"sample_only": True, "checks": False} | options)


def bottleneck(result):
    return result.summary()["timing"]["bottleneck"]


def copied(load, gpu, size, **options):
    arrays = [np.zeros(size, np.uint8) for _ in range(2)]
    return timed(load("copy", gpu), size // 4096, 256, arrays, **options)


@pytest.mark.parametrize("block", [64, 128])
def test_an_mi210_starts_a_workgroup_every_4_1_cycles(load, block):
    result = timed(load("fill", "mi210"), 20_000, block, [np.zeros(20_000 * block)])
    assert result.cycles / 20_000 == pytest.approx(4.1, rel=0.04)
    assert "dispatched" in bottleneck(result)


@pytest.mark.parametrize("gpu, least, most", [("mi210", 1250, 1400), ("mi300a", 2677, 3069)])
def test_a_stream_runs_at_the_measured_bandwidth(load, gpu, least, most):
    result = copied(load, gpu, 256 * MIB)
    assert least <= 2 * 256 * MIB / result.microseconds / 1000 <= most
    assert bottleneck(result).startswith("Bound by DRAM bandwidth")


@pytest.mark.parametrize("mebibytes, gb_per_s", [(2, 4850), (128, 1370)])
def test_a_buffer_that_is_read_again_stays_in_l2_only_if_it_fits(load, mebibytes, gb_per_s):
    args = [np.zeros(mebibytes * MIB, np.uint8), np.zeros(1, np.float32), 32 * mebibytes]
    result = timed(load("reread", "mi210"), 16384, 256, args)
    assert 16384 * 32768 / result.microseconds / 1000 == pytest.approx(gb_per_s, rel=0.1)


def streamed(load, gpu, block, doubles, *, stores):
    """GB/s, with two workgroups on each CU as in gpu-stream."""
    args = [np.zeros(doubles), np.zeros(doubles), doubles - 1, int(stores)]
    result = timed(load("stream", gpu), 16384, block, args, dynamic_lds=24576)
    return (
        16384 * block * 8 * (1 + stores) / (result.microseconds - result.profile.launch_microseconds) / 1000
    )


@pytest.mark.parametrize("gpu, gb_per_s", [("mi100", 1226), ("mi210", 1650), ("mi300x", 7863)])
def test_waves_start_at_the_measured_rate(load, gpu, gb_per_s):
    assert streamed(load, gpu, 1024, 1 << 15, stores=False) == pytest.approx(gb_per_s, rel=0.07)


@pytest.mark.parametrize("gpu, read, copy", [("mi210", 912, 1095), ("mi300a", 1959, 2273)])
def test_writes_hold_up_the_loads_of_a_stream_with_few_waves(load, gpu, read, copy):
    rates = [streamed(load, gpu, 384, 1 << 23, stores=stores) for stores in (False, True)]
    assert rates == pytest.approx([read, copy], rel=0.12)


@pytest.mark.parametrize("chunks, gb_per_s", [(65, 27000), (4097, 5420)])
def test_the_caches_of_an_mi300x_have_the_measured_bandwidth(load, chunks, gb_per_s):
    args = [np.zeros(chunks * 32768, np.uint8), np.zeros(1, np.float32), chunks]
    result = timed(load("reread", "mi300x"), 65536, 256, args, caches="warm")
    assert 65536 * 32768 / result.cycles * 2.1 == pytest.approx(gb_per_s, rel=0.1)


@pytest.mark.parametrize("rows, fetches", [(256, 1), (320, 32)])
def test_l1_holds_any_256_lines_and_no_more(load, rows, fetches):
    result = timed(load("walk", "mi300x"), 1, rows, [np.zeros(rows * 256, np.float32), np.zeros(rows)])
    hits = result.profile.bytes_from["L1"] // 128
    assert hits == pytest.approx(rows * (32 - fetches), abs=rows)


@pytest.mark.parametrize("rounds_of_data", [1, 4])
def test_later_rounds_find_in_the_infinity_cache_what_the_first_fetched(load, rounds_of_data):
    resident = 304 * 8
    data = np.zeros(4 * resident * 65536, np.uint8)
    args = [data, np.zeros(1, np.float32), rounds_of_data * resident]
    profile = timed(load("sweep", "mi300x"), 4 * resident, 256, args).profile
    fetched = profile.bytes_from["DRAM"] * profile.work_ratio
    assert fetched == pytest.approx(rounds_of_data * resident * 65536, rel=0.1)


def test_a_slice_of_a_larger_array_takes_as_long_as_one_of_its_own(load):
    cycles = [
        timed(
            load("reread", "mi300x"), 4096, 256, [np.zeros(size, np.uint8), np.zeros(1, np.float32), 64]
        ).cycles
        for size in (2 * MIB, 256 * MIB)
    ]
    assert cycles[0] == pytest.approx(cycles[1], rel=0.02)


def test_a_power_of_two_pitch_crowds_a_channel_of_an_mi210(load):
    crowded, padded = (
        timed(load("transpose", "mi210"), (256, 16), (32, 32), [*np.zeros((2, 8192 * pitch)), pitch])
        for pitch in (8192, 8208)
    )
    # All 256 rows of workgroups take 4,440 us.
    assert 16 * crowded.microseconds == pytest.approx(4440, rel=0.2)
    assert crowded.cycles > 2 * padded.cycles
    assert "crowd one channel" in bottleneck(crowded)


def test_caches_are_warm_only_on_request_and_only_with_what_fits(load):
    small, large = (
        [copied(load, "mi300x", size, caches=each).cycles for each in ("cold", "warm")]
        for size in (32 * MIB, 512 * MIB)
    )
    assert copied(load, "mi300x", 32 * MIB).cycles == small[0]
    assert small[0] / small[1] == pytest.approx(
        5420 / 4199, rel=0.05
    )  # the Infinity Cache's rate, and DRAM's
    assert large[0] == large[1]


def test_a_session_keeps_its_caches_warm_until_other_data_pushes_it_out(load):
    kernel, (a, b), (c, d) = (
        load("copy", "mi210"),
        np.zeros((2, MIB), np.uint8),
        np.zeros((2, 32 * MIB), np.uint8),
    )
    with wavesim.simulate("mi210", checks=False):
        first, again, _, evicted = (
            kernel.run(len(x) // 4096, 256, [x, y]) for x, y in ((a, b), (a, b), (c, d), (a, b))
        )
    memory = load_arch("mi210").timing.memory
    assert first.cycles - again.cycles > memory.dram.latency - memory.l2.latency
    assert evicted.cycles == first.cycles


def uneven(seed):
    random = np.random.default_rng(seed)
    workgroups = int(random.integers(200, 900))
    return [
        np.clip(random.lognormal(3, 1, workgroups), 1, 512),
        np.where(random.random(workgroups) < 0.1, 128, 0),
        np.where(np.arange(workgroups) == random.integers(workgroups), 1024, 8),
        4 * (np.arange(workgroups) % 16 + 1),
    ][seed % 4].astype(np.int32)


@pytest.mark.parametrize("seed", range(8))
def test_a_sample_of_an_uneven_launch_is_near_the_whole(load, seed):
    kernel, trips = load("rows", "mi300x" if seed < 4 else "rx7900xtx"), uneven(seed)
    outputs = [
        np.zeros(256 * len(trips), np.float32) for _ in range(3)
    ]  # rows of one would differ in channel
    every, default, sample = (
        kernel.run(len(trips), 256, [trips, out], checks=False, **options)
        for out, options in zip(
            outputs, ({"timing": "all"}, {"threads": 3}, {"sample_only": True, "threads": 1}), strict=True
        )
    )
    assert default.cycles == sample.cycles == pytest.approx(every.cycles, rel=0.1)
    assert (outputs[0] == outputs[1]).all()  # the dry run stored nothing


@pytest.mark.parametrize(
    "other_lanes",
    ["v_writelane_b32 v1, s2, 9", "v_mov_b32_dpp v1, v0 quad_perm:[0,1,2,3] row_mask:0xa bank_mask:0xf"],
)
def test_a_trip_count_that_is_spilled_to_a_lane_makes_the_tail(other_lanes):
    kernel = handwritten(f"""s_cmp_eq_u32 s2, 437
        s_cselect_b32 s4, 2000, 2
        v_writelane_b32 v1, s4, 0
        s_nop 4
        {other_lanes}
        s_nop 4
        v_readlane_b32 s5, v1, 0
    trip:
        s_sub_i32 s5, s5, 1
        s_cmp_gt_i32 s5, 0
        s_cbranch_scc1 trip""")
    assert timed(kernel, 600, 64, []).cycles > 2000 * 3 * 4  # a wave issues every fourth cycle at best


def test_a_trip_count_that_is_spilled_to_scratch_makes_the_tail():
    body = """s_cmp_eq_u32 s2, 68437
        s_cselect_b32 s8, 32768, 0
        v_mov_b32 v1, s8
        scratch_store_dword off, v1, off
        scratch_load_dword v2, off, off
        s_waitcnt vmcnt(0)
        v_and_b32 v2, 32768, v2
        s_nop 4
        v_readfirstlane_b32 s8, v2
    again:
        s_sub_i32 s8, s8, 1
        s_cmp_gt_i32 s8, 0
        s_cbranch_scc1 again"""
    kernel = handwritten(body, private_segment_fixed_size=4, enable_private_segment=1)
    assert timed(kernel, 70_000, 64, []).cycles > 32768 * 3 * 4


@pytest.mark.parametrize("partner", [0, 64])
def test_a_trip_count_that_passes_through_global_memory_makes_the_tail(partner):
    # The second wave stores it. Each then loads its own, or the other's.
    kernel = handwritten(f"""s_load_dwordx2 s[4:5], s[0:1], 0
        s_cmp_eq_u32 s2, 437
        s_cselect_b32 s8, 32, 0
        v_and_b32 v2, 64, v0
        v_mul_u32_u24 v2, s8, v2
        v_lshl_add_u32 v1, s2, 7, v0
        v_lshlrev_b32 v1, 2, v1
        v_xor_b32 v3, {4 * partner}, v1
        s_waitcnt lgkmcnt(0)
        global_store_dword v1, v2, s[4:5]
        s_waitcnt vmcnt(0)
        s_barrier
        global_load_dword v2, v3, s[4:5]
        s_waitcnt vmcnt(0)
        v_readfirstlane_b32 s8, v2
    again:
        s_sub_i32 s8, s8, 1
        s_cmp_gt_i32 s8, 0
        s_cbranch_scc1 again""")
    assert timed(kernel, 600, 128, [np.zeros(600 * 128, np.int32)]).cycles > 2048 * 3 * 4


@pytest.mark.parametrize("source", ["s[0:1], 8", "s[4:5], 0"], ids=["argument", "array"])
def test_a_repeated_launch_follows_its_new_input(source):
    kernel = handwritten(f"""s_load_dwordx2 s[4:5], s[0:1], 0
        s_waitcnt lgkmcnt(0)
        s_load_dword s8, {source}
        s_waitcnt lgkmcnt(0)
        s_cmp_eq_u32 s2, s8
        s_cselect_b32 s8, 2000, 0
    again:
        s_sub_i32 s8, s8, 1
        s_cmp_gt_i32 s8, 0
        s_cbranch_scc1 again""")
    word = np.zeros(1, np.int32)

    def cycles(long_one):
        word[0] = long_one
        return timed(kernel, 600, 64, [word, np.int32(long_one if "0:1" in source else 0)]).cycles

    even, uneven, again = cycles(-1), cycles(437), cycles(437)
    assert even < 2000 * 3 * 4 < uneven == again


def test_a_long_workgroup_is_named_as_the_tail(load):
    trips = np.where(np.arange(600) == 437, 2048, 8).astype(np.int32)
    result = timed(load("rows", "mi300x"), 600, 256, [trips, np.zeros(256 * 600, np.float32)])
    assert bottleneck(result).startswith("Bound by its tail")


def test_causal_work_is_less_than_full_work_at_any_period(load):
    kernel, out = load("rows", "mi300x"), np.zeros(256 * 2432, np.float32)
    causal, full = (
        timed(kernel, 2432, 256, [trips.astype(np.int32), out]).cycles
        for trips in (32 * (np.arange(2432) % 16 + 1), np.full(2432, 512))
    )
    # The last die gets the eighth and the sixteenth of every 16, which is three quarters of the work.
    assert 0.75 < causal / full < 0.9


@pytest.mark.parametrize("options", [{}, {"sample_only": True}])
def test_a_wave_waits_for_a_flag_in_simulated_time(load, options):
    def cycles(before, after):
        args = [np.zeros(1, np.int32), np.zeros(80 * 256, np.float32), before, after]
        return load("handover", "mi300x").run(80, 256, args, checks=False, **options).cycles

    neither, first, second, both = (cycles(*trips) for trips in ((0, 0), (400, 0), (0, 200), (400, 200)))
    assert min(first, second) > neither + 4000
    assert both - neither == pytest.approx(first + second - 2 * neither, rel=0.15)


def test_a_grid_barrier_on_every_unit_takes_little_memory(load):
    kernel, arrived = load("grid_barrier", "mi300x"), np.zeros(1, np.int32)
    kernel.run(1, 256, [np.zeros(1, np.int32)])
    tracemalloc.start()
    try:
        kernel.run(304, 256, [arrived])
        assert tracemalloc.get_traced_memory()[1] < 3 << 30  # reserved; little of it is touched
    finally:
        tracemalloc.stop()
    assert arrived[0] == 304


@pytest.mark.parametrize("options", [{}, {"timing": "all", "sample_only": False}])
def test_atomics_on_one_line_take_turns(load, options):
    together, apart = (
        timed(load("count", "mi300x"), 4096, 64, [np.zeros(4096 * 32, np.int32), stride], **options)
        for stride in (0, 32)
    )
    assert together.cycles > 5 * apart.cycles
    assert bottleneck(together).startswith("Bound by atomics")


def test_the_clock_falls_only_when_the_whole_gpu_multiplies(load):
    few, all_units = (
        timed(load("multiply", "mi300x"), workgroups, 256, [np.zeros(256 * 304, np.float32), 4000])
        for workgroups in (8, 304)
    )
    launch = load_arch("mi300x").timing.dispatch.launch_microseconds
    assert few.microseconds == pytest.approx(launch + few.cycles / 2100)
    # Under its power limit an MI300X has been seen to run at 1,010 to 1,305 MHz, and never below.
    assert 1010 < all_units.summary()["timing"]["clock_mhz"] < 1500
    assert bottleneck(all_units).startswith("Bound by the matrix pipe")
    assert "power limit" in bottleneck(all_units)


def test_a_summary_gives_the_error_to_expect_only_for_a_gpu_that_was_compared(load):
    known, unknown = (copied(load, gpu, 4096).summary()["timing"] for gpu in ("mi355x", "mi350x"))
    assert 0 < known["expected_error"] < 0.1
    assert any("Expect an error" in note for note in known["notes"])
    assert unknown["expected_error"] is None
    assert any("error is unknown" in note for note in unknown["notes"])
