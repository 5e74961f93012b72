"""Pointers, clocks and MODE: what the engine knows only at run time."""

import numpy as np
import pytest

import wavesim
from tests.handwritten import ARGUMENTS, kernel

FOLLOW = f"""{ARGUMENTS}
    s_load_dwordx2 s[8:9], s[4:5], 0
    s_waitcnt lgkmcnt(0)
    global_load_dword v1, v10, s[8:9] offset:4
    s_waitcnt vmcnt(0)
    global_store_dword v10, v1, s[6:7]"""
STORE_POINTER = f"{ARGUMENTS}v_mov_b64 v[2:3], s[4:5]\nglobal_store_dwordx2 v10, v[2:3], s[6:7]"


def test_a_host_pointer_stored_in_a_buffer_resolves():
    target, out = np.uint32([5, 6]), np.zeros(1, np.uint32)
    kernel(FOLLOW).run(1, 1, [np.uint64([target.ctypes.data]), out], reachable=[target])
    assert out[0] == 6


def test_a_pointer_left_by_one_launch_resolves_in_the_next():
    target, table, out = np.uint32([5, 6]), np.zeros(1, np.uint64), np.zeros(1, np.uint32)
    kernel(STORE_POINTER).run(1, 1, [target, table])
    kernel(FOLLOW).run(1, 1, [table, out], reachable=[target])
    assert out[0] == 6


def test_overlapping_arrays_keep_their_distance():
    memory = np.zeros(64, np.uint64)
    kernel(f"""{ARGUMENTS}
        s_sub_u32 s8, s6, s4
        v_mov_b32 v1, s8
        global_store_dword v10, v1, s[6:7]""").run(1, 1, [memory[:40], memory[24:]])
    assert memory[24] == 24 * 8


def test_an_array_may_exceed_4_gib():
    huge = np.zeros((1 << 32) + 4096, np.uint8)  # the host maps only the pages that are touched
    kernel(f"""{ARGUMENTS}
        s_add_u32 s5, s5, 1
        v_mov_b32 v1, 77
        global_store_byte v10, v1, s[4:5] offset:9""").run(1, 1, [huge, None])
    assert (huge[(1 << 32) + 9], huge[9]) == (77, 0)


def elapsed(nops, timing):
    out = np.zeros(1, np.uint32)
    result = kernel(f"""{ARGUMENTS}
        s_memtime s[8:9]
        .rept {nops}
        s_nop 15
        .endr
        s_memtime s[10:11]
        s_waitcnt lgkmcnt(0)
        s_sub_u32 s8, s10, s8
        v_mov_b32 v1, s8
        global_store_dword v10, v1, s[4:5]""").run(1, 64, [out, None], timing=timing)
    assert result.instructions == 10 + nops
    return int(out[0])


def wait_for_cycles(cycles, timing, in_the_loop=""):
    """What the kernel saw pass, its s12, and the result."""
    out = np.zeros(2, np.uint32)
    result = kernel(f"""{ARGUMENTS}
        s_mov_b32 s12, 0
        s_memtime s[8:9]
        again:
        {in_the_loop}
        s_memtime s[10:11]
        s_waitcnt lgkmcnt(0)
        s_sub_u32 s10, s10, s8
        s_cmp_lt_u32 s10, {cycles}
        s_cbranch_scc1 again
        v_mov_b32 v2, s10
        v_mov_b32 v3, s12
        global_store_dwordx2 v10, v[2:3], s[4:5]""").run(1, 1, [out, None], timing=timing)
    return *out.tolist(), result


@pytest.mark.parametrize("timing", [True, False])
def test_a_long_wait_for_the_clock_leaves_out_trips(timing):
    waited, _, result = wait_for_cycles(2 * 10**9, timing)
    assert 2 * 10**9 <= waited < 2.07 * 10**9 and result.instructions < 10_000
    assert not timing or result.cycles == pytest.approx(waited, abs=10**4)


@pytest.mark.parametrize("last", [10**7, 1])
def test_many_equal_waits_take_a_few_trips_each(last):
    result = kernel(f"""
        s_mov_b32 s12, 200
        wait:
        s_cmp_eq_u32 s12, 1
        s_cselect_b32 s13, {last}, {10**7}
        s_memtime s[8:9]
        again:
        s_sleep 10
        s_memtime s[10:11]
        s_waitcnt lgkmcnt(0)
        s_sub_u32 s10, s10, s8
        s_cmp_lt_u32 s10, s13
        s_cbranch_scc1 again
        s_sub_u32 s12, s12, 1
        s_cmp_lg_u32 s12, 0
        s_cbranch_scc1 wait""").run(1, 1, [None, None])
    assert 1 <= result.cycles / (199 * 10**7 + last) < 1.035 and result.instructions < 60_000


def test_a_wait_that_counts_its_trips_makes_them_all():
    _, trips, _ = wait_for_cycles(240_000, False, "s_add_u32 s12, s12, 1")
    assert trips == 1 + 240_000 // (6 * 4)  # the first read comes early in a trip of six instructions


def test_a_clock_read_sees_modelled_time():
    assert elapsed(12, True) - elapsed(2, True) == 10 * 16 * 4


def test_a_clock_rises_with_timing_off():
    assert 0 < elapsed(2, False) < elapsed(12, False)


@pytest.mark.parametrize(("mode", "sum_bits"), [(0, 0x3F800000), (1, 0x3F800001), (2, 0x3F800000)])
def test_mode_is_run_time_state(mode, sum_bits):
    text = "s_setreg_b32 hwreg(HW_REG_MODE, 0, 2), s0\nv_add_f32 v1, 1.0, v0"
    assert wavesim.run_snippet(text, "gfx942", {"s0": mode, "v0": 2.0**-30})["v1"][0] == sum_bits
    assert np.float32(1) + np.float32(2.0**-30) == 1, "the host's rounding is as it was"
