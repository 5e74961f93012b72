"""Which loops wait for memory to change."""

import pytest

from tests.handwritten import loaded

# As LLVM lays out `for (; list[j] > key; --j) list[j + 1] = list[j]`: the end of the loop comes first.
ROTATED = """s_branch head
latch:
    s_or_b64 exec, exec, s[6:7]
    v_mov_b32 v2, v5
    s_andn2_b64 exec, exec, s[8:9]
    s_cbranch_execz done
head:
    global_load_dword v8, v2, s[4:5] {policy}
    s_waitcnt vmcnt(0)
    v_cmp_gt_i32 vcc, v8, v4
    s_and_saveexec_b64 s[6:7], vcc
    s_cbranch_execz latch
    {rest}
    s_branch latch
done:"""
MOVED_AWAY = """s_cbranch_execnz aside
back:
    s_waitcnt vmcnt(0)
    v_cmp_lt_i32 vcc, 0, v8
    s_cbranch_vccz done
    s_endpgm
aside:
    global_load_dword v8, v2, s[4:5]
    s_branch back
done:"""
MOVES_ON = "global_store_dword v2, v8, s[4:5] offset:4\nv_add_u32 v5, -4, v2"


@pytest.mark.parametrize(
    ("policy", "rest", "spins"), [("", MOVES_ON, False), ("", "s_nop 0", True), ("sc1", MOVES_ON, True)]
)
def test_a_skipped_part_of_a_loop_counts(policy, rest, spins):
    text = ROTATED.format(policy=policy, rest=rest)
    assert bool(loaded(text).code(False).spinning_loads) == spins


@pytest.mark.parametrize(("mask", "spins"), [(-1, False), (0, True)])
@pytest.mark.parametrize("way_out", ["s_cbranch_vccnz head", "s_cbranch_vccz done\ns_branch head"])
def test_a_constant_mask_decides_whether_a_loop_goes_on(mask, spins, way_out):
    text = f"""s_nop 0
    head:
        global_load_dword v8, v2, s[4:5]
        s_mov_b64 s[0:1], {mask}
        s_waitcnt vmcnt(0)
        v_cmp_eq_u32 vcc, 5, v8
        s_cbranch_vccz done
        s_andn2_b64 vcc, exec, s[0:1]
        {way_out}
    done:"""
    assert bool(loaded(text).code(False).spinning_loads) == spins


def test_a_jump_back_that_cannot_be_reached_again_is_no_loop():
    assert not loaded(MOVED_AWAY).code(False).spinning_loads
    assert loaded(MOVED_AWAY.replace("s_endpgm", "s_nop 0")).code(False).spinning_loads
