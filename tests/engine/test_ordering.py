"""Workgroups that see each other: atomics in a fixed order, polling, and deadlock."""

import numpy as np
import pytest

import wavesim
from tests.handwritten import ARGUMENTS, kernel
from wavesim.engine.machine import Machine


def test_inexact_float_atomics_give_the_same_bits_on_any_threads():
    add = kernel(f"""{ARGUMENTS}
        v_lshl_add_u32 v1, s2, 6, v0
        v_lshlrev_b32 v1, 2, v1
        global_load_dword v2, v1, s[4:5]
        s_waitcnt vmcnt(0)
        global_atomic_add_f32 v10, v2, s[6:7]""")
    values = (np.random.default_rng(1).standard_normal(700 * 64) * 100).astype(np.float32)
    totals = {}
    for timing in (False, True):
        for threads in (1, 2, 5):
            total = np.zeros(1, np.float32)
            result = add.run(700, 64, [values, total], threads=threads, timing=timing)
            totals.setdefault(timing, set()).add((total.tobytes(), result.cycles))
    assert len(totals[True]) == 1
    assert totals[False] == {(np.add.accumulate(values)[-1].tobytes(), None)}


@pytest.mark.parametrize("timing", [False, True])
def test_a_ticket_counter_deals_the_same_tickets_on_any_threads(timing):
    draw = kernel(f"""{ARGUMENTS}
        v_mov_b32 v2, 1
        global_atomic_add v3, v10, v2, s[4:5] sc0
        v_lshl_add_u32 v1, s2, 7, v0
        v_lshlrev_b32 v1, 2, v1
        s_waitcnt vmcnt(0)
        global_store_dword v1, v3, s[6:7]""")
    deals = [np.zeros(400 * 128, np.uint32) for _ in range(3)]
    for threads, tickets in zip((1, 2, 4), deals, strict=True):
        draw.run(400, 128, [np.zeros(1, np.uint32), tickets], threads=threads, timing=timing)
    assert np.array_equal(np.sort(deals[0]), np.arange(400 * 128))
    assert np.array_equal(deals[0], deals[1]) and np.array_equal(deals[0], deals[2])


def test_counts_and_cycles_do_not_depend_on_the_threads(kernels):
    gemm = wavesim.load(kernels / "bench/gemm_f16.gfx942.s")
    a = np.random.default_rng(2).standard_normal((1152, 64)).astype(np.float16)
    seen = set()
    for threads in (1, 3):
        c = np.zeros((1152, 1152), np.float16)
        result = gemm.run(81, 256, [a, a, c, 1152, 1152, 64, None, None], 32768, threads=threads)
        seen.add((c.tobytes(), result.instructions, result.cycles, result.lds_conflict_cycles))
    assert len(seen) == 1


# Each workgroup waits for the flag of the next, then sets its own to that plus one.
CHAIN = f"""{ARGUMENTS}
    v_lshlrev_b32_e64 v1, 2, s2
poll:
    global_load_dword v2, v1, s[4:5] offset:4 sc1
    s_waitcnt vmcnt(0)
    v_cmp_eq_u32 vcc, 0, v2
    s_cbranch_vccnz poll
    v_add_u32 v2, 1, v2
    global_store_dword v1, v2, s[4:5] sc1"""


@pytest.mark.parametrize("timing", [False, True, "all"])
def test_workgroups_that_wait_for_later_ones_make_progress(timing):
    flags = np.zeros(41, np.uint32)
    flags[-1] = 1
    kernel(CHAIN).run(40, 64, [flags, None], timing=timing)
    assert flags.tolist() == list(range(41, 0, -1))


@pytest.mark.parametrize("timing", [False, True])
def test_a_lock_is_passed_round(timing):
    locked = kernel(f"""{ARGUMENTS}
        s_mov_b64 exec, 1
        v_mov_b32 v2, 1
    spin:
        global_atomic_swap v3, v10, v2, s[4:5] sc0
        s_waitcnt vmcnt(0)
        v_cmp_ne_u32 vcc, 0, v3
        s_cbranch_vccnz spin
        global_load_dword v4, v10, s[6:7]
        s_waitcnt vmcnt(0)
        s_movk_i32 s8, 3000
    dawdle:
        s_sub_u32 s8, s8, 1
        s_cbranch_scc0 dawdle
        v_add_u32 v4, 1, v4
        global_store_dword v10, v4, s[6:7]
        s_waitcnt vmcnt(0)
        global_store_dword v10, v10, s[4:5] sc1""")
    count = np.zeros(1, np.uint32)
    locked.run(6, 192, [np.zeros(1, np.uint32), count], timing=timing)
    assert count[0] == 18


@pytest.mark.parametrize("timing", [False, True])
def test_waiting_for_a_flag_that_never_comes_is_a_deadlock(timing):
    with pytest.raises(wavesim.KernelFault, match=r"(?s)deadlock.*workgroup \(0,0,0\), wave 0 polls.*k.s:7"):
        kernel(CHAIN).run(3, 64, [np.zeros(4, np.uint32), None], timing=timing, max_instructions=10**5)


@pytest.mark.parametrize("timing", [False, True])
def test_a_wave_that_polls_for_one_at_a_barrier_is_a_barrier_deadlock(timing):
    stuck = kernel(
        """v_mov_b32 v1, 0
        v_cmp_gt_u32 vcc, 64, v0
        s_cbranch_vccz poll
        s_barrier
        ds_write_b32 v1, v1
        s_endpgm
    poll:
        ds_read_b32 v2, v1
        s_waitcnt lgkmcnt(0)
        v_cmp_ne_u32 vcc, 0, v2
        s_cbranch_vccnz poll""",
        group_segment_fixed_size=4,
    )
    with pytest.raises(
        wavesim.KernelFault, match=r"(?s)barrier deadlock.*wave 0 waits at a barrier at k.s:4"
    ):
        stuck.run(1, 128, timing=timing)


@pytest.mark.parametrize("timing", [False, True])
def test_waves_that_have_ended_are_not_waited_for(timing):
    early = kernel("v_cmp_gt_u32 vcc, 64, v0\ns_cbranch_vccz done\ns_barrier\ns_barrier\ndone:")
    assert early.run(2, 192, timing=timing).instructions == 2 * (5 + 3 + 3)


def test_sleeping_on_an_lds_flag_makes_no_more_workgroups_resident(monkeypatch):
    handshake = kernel(
        """v_mov_b32 v1, 0
        v_mov_b32 v2, 1
        ds_write_b32 v1, v1
        s_waitcnt lgkmcnt(0)
        s_barrier
        v_cmp_gt_u32 vcc, 64, v0
        s_cbranch_vccnz poll
        s_movk_i32 s8, 9000
    dawdle:
        s_sub_u32 s8, s8, 1
        s_cbranch_scc0 dawdle
        ds_write_b32 v1, v2
        s_endpgm
    poll:
        s_sleep 1
        ds_read_b32 v2, v1
        s_waitcnt lgkmcnt(0)
        v_cmp_eq_u32 vcc, 0, v2
        s_cbranch_vccnz poll""",
        group_segment_fixed_size=4,
    )
    made, construct = [], Machine.__init__
    monkeypatch.setattr(Machine, "__init__", lambda *args: made.append(construct(*args)))
    handshake.run(50, 128, timing=False)
    assert len(made) == 1


@pytest.mark.parametrize("timing", [False, True])
@pytest.mark.parametrize("start", ["", "global_store_dword v10, v10, s[6:7]\ns_barrier"])
def test_waves_that_start_together_load_before_any_stores(start, timing):
    add_first = kernel(f"""{ARGUMENTS}{start}
        global_load_dword v2, v10, s[4:5]
        v_lshlrev_b32 v1, 2, v0
        s_waitcnt vmcnt(0)
        v_add3_u32 v2, v2, v0, 1
        global_store_dword v1, v2, s[4:5]""")
    values = np.full(256, 100, np.uint32)
    add_first.run(1, 256, [values, np.zeros(1, np.uint32)], timing=timing)
    assert values.tolist() == list(range(101, 357))
