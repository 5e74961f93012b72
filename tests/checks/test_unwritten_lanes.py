"""Unwritten values as they move between lanes, and through the arithmetic of a reduction."""

import re

import numpy as np
import pytest

import wavesim
from tests.handwritten import kernel
from wavesim.engine.state import POISON
from wavesim.isa.loader import parse_statement
from wavesim.runtime.unwritten import mark_unwritten
from wavesim.semantics.facts import chooser_of

BAD = [5, 20, 37]


def lanes_of(text, wave_size):
    if not text:
        return set(range(wave_size))
    ranges = [[int(end) for end in each.split("-")] for each in text.split(", ")]
    return {lane for each in ranges for lane in range(each[0], each[-1] + 1)}


def run(target, body, grid=1):
    """v30 is unwritten in the lanes of BAD, v31 in all, and v8 to v11 in none. v8 is stored.

    Gives the lanes that are reported, and those that stored the bits which registers start with.
    """
    is_cdna = target.startswith("gfx9")
    size, bits = (64, "b64") if is_cdna else (32, "b32")
    execs = "exec" if is_cdna else "exec_lo"
    lines = [
        f"s_load_{'dwordx2' if is_cdna else 'b64'} s[4:5], s[0:1], 0",
        *(f"v_mov_b32 v{number}, v0" for number in range(8, 12)),
        *(f"v_cmpx_ne_u32 {'vcc, ' * is_cdna}{lane}, v0" for lane in BAD),
        f"v_mov_b32 v30, v0\ns_mov_{bits} {execs}, -1\ns_nop 7",
        body,
        f"s_nop 7\ns_mov_{bits} {execs}, -1\nv_lshlrev_b32 v1, 2, v0",
        "s_wait_idle" if target == "gfx1250" else "s_waitcnt lgkmcnt(0)",
        f"global_store_{'dword' if is_cdna else 'b32'} v1, v8, s[4:5]",
    ]
    out = np.zeros(size, np.uint32)
    loaded = kernel("\n".join(lines), target, **{"wavefront_size32": 1} if target == "gfx1100" else {})
    findings = loaded.run(grid, size, [out], timing=False, threads=1).findings
    found = [
        lanes_of(re.search(r"wave 0(?:, lanes? ([^;]*))?", each.message)[1], size)
        for each in findings
        if each.kind == "uninitialized"
    ]
    return set().union(*found), set(np.flatnonzero(out == POISON).tolist())


NEXT = "v_lshl_add_u32 v2, v0, 2, 4\n"  # the address of the next lane
WITHOUT_5 = "v_cmpx_ne_u32 vcc, 5, v0\ns_nop 7\n"
SELECTORS = "s_mov_b32 s8, 0x65432107\ns_mov_b32 s9, 0xedcba98f\n"  # each takes the lane before it, of 8


@pytest.mark.parametrize(
    ("target", "body", "lanes"),
    [
        ("gfx942", "v_mov_b32_dpp v8, v30 row_shr:1", {6, 21, 38}),
        ("gfx942", "v_mov_b32_dpp v8, v30 row_shr:1 row_mask:0x5", {6, 38}),
        ("gfx942", "v_mov_b32_dpp v8, v30 row_shl:5", {0, 32}),
        ("gfx942", "v_mov_b32_dpp v31, v8 wave_shr:1\nv_mov_b32 v8, v31", {0}),
        ("gfx942", "v_mov_b32_dpp v31, v8 wave_shr:1 bound_ctrl:1\nv_mov_b32 v8, v31", set()),
        ("gfx942", WITHOUT_5 + "v_mov_b32_dpp v8, v30 row_shr:1", {21, 38}),
        ("gfx942", "ds_swizzle_b32 v8, v30 offset:swizzle(SWAP,16)", {4, 21, 53}),
        ("gfx942", NEXT + "ds_bpermute_b32 v8, v2, v30", {4, 19, 36}),
        ("gfx942", NEXT + WITHOUT_5 + "ds_bpermute_b32 v8, v2, v30", {19, 36}),
        ("gfx942", NEXT + "ds_permute_b32 v8, v2, v30", {6, 21, 38}),
        ("gfx942", "v_readlane_b32 s8, v30, 20\ns_nop 7\nv_writelane_b32 v8, s8, 3", {3}),
        ("gfx942", "v_readlane_b32 s8, v30, 21\ns_nop 7\nv_writelane_b32 v8, s8, 3", set()),
        ("gfx942", "s_mov_b32 m0, 37\nv_readlane_b32 s8, v30, m0\ns_nop 7\nv_writelane_b32 v8, s8, m0", {37}),
        ("gfx942", "s_mov_b32 m0, 5\nv_writelane_b32 v30, 0, m0\nv_mov_b32 v8, v30", {20, 37}),
        ("gfx942", "v_readfirstlane_b32 s8, v30\ns_nop 7\nv_writelane_b32 v8, s8, 3", set()),
        ("gfx942", "s_mov_b64 exec, 32\nv_readfirstlane_b32 s8, v30\ns_nop 7\nv_mov_b32 v8, s8", {5}),
        ("gfx950", "v_permlane32_swap_b32 v8, v30", {37, 52}),
        ("gfx950", "v_permlane16_swap_b32 v30, v8", {4}),
        ("gfx1100", SELECTORS + "v_permlanex16_b32 v8, v30, s8, s9", {5, 22}),
        ("gfx1100", "v_mov_b32_dpp v8, v30 dpp8:[7,6,5,4,3,2,1,0]", {2, 19}),
        ("gfx1100", "v_dual_mov_b32 v8, v30 :: v_dual_mov_b32 v9, v31", {5, 20}),
        ("gfx1100", "v_dual_mov_b32 v9, v31 :: v_dual_mov_b32 v8, v10", set()),
        ("gfx1250", "v_permlane_xor_b32 v8, v30, 1, 32", {4, 21}),
    ],
)
def test_they_are_reported_in_the_lanes_that_they_were_moved_to(target, body, lanes):
    assert run(target, body) == (lanes, lanes)


@pytest.mark.parametrize(
    ("body", "lanes"),
    [
        ("v_add_f32_dpp v8, v30, v30 row_shr:1 bound_ctrl:1", {5, 6, 20, 21, 37, 38}),
        ("v_pk_add_f32 v[8:9], v[10:11], v[30:31]", {*BAD}),
        ("v_pk_add_f32 v[8:9], v[10:11], v[30:31] op_sel:[0,1]", {*range(64)}),
        ("v_mov_b32 v30, 0\nv_pk_add_f32 v[8:9], v[10:11], v[30:31]", set()),
        ("v_mov_b32 v31, v30\nv_add_f64 v[8:9], v[10:11], v[30:31]", {*BAD}),
        ("v_lshl_add_u64 v[8:9], v[10:11], 0, v[30:31]", {*BAD}),
        ("v_add_f16 v8, v9, v30", {*BAD}),
        ("v_cvt_pkrtz_f16_f32 v8, v30, v9", {*BAD}),
        ("v_cvt_pkrtz_f16_f32 v8, v9, v31", set()),
        ("v_pk_max_f16 v8, v9, v30", {*BAD}),
        ("v_cmp_eq_u32 vcc, 0, v0\nv_cndmask_b32 v8, v30, v31, vcc", {*BAD}),
        ("v_cmp_eq_u32 vcc, v0, v0\nv_cndmask_b32 v8, v30, v9, vcc", set()),
        ("v_cmp_o_f32 vcc, v30, v30\nv_cndmask_b32 v8, 0, v9, vcc", {*BAD}),
    ],
)
def test_arithmetic_passes_them_on_from_any_source_that_counts(body, lanes):
    assert run("gfx942", body)[0] == lanes


@pytest.mark.parametrize(("choice", "found"), [("s8, 0", 1), ("0, s8", 0)])
def test_a_scalar_select_passes_on_what_it_chose(choice, found):
    body = f"""s_load_dwordx4 s[4:7], s[0:1], 0\ns_waitcnt lgkmcnt(0)
        s_load_dword s8, s[4:5], 0\ns_waitcnt lgkmcnt(0)
        s_cmp_eq_u32 0, 0\ns_cselect_b32 s9, {choice}
        v_mov_b32 v1, 0\nv_add_u32 v2, s9, v1\nglobal_store_dword v1, v2, s[6:7]"""
    assert kinds(lambda *arrays: kernel(body).run(1, 1, arrays), 0) == ["uninitialized"] * found


def test_a_workgroup_that_differs_only_in_the_lane_that_it_reads():
    body = "v_readlane_b32 s8, v30, s2\ns_nop 7\nv_writelane_b32 v8, s8, 3"
    assert run("gfx942", body, grid=5)[0] == set()
    assert run("gfx942", body, grid=6)[0] == {3}


SUMS = """
#include <hip/hip_runtime.h>
extern "C" __global__ void atomic(const int* in, int* out) { atomicAdd(out, in[threadIdx.x]); }
extern "C" __global__ void shuffles(const int* in, int* out) {
    int sum = in[threadIdx.x];
    for (int step = 8; step; step /= 2) sum += __shfl_down(sum, step, 16);
    if (threadIdx.x == 0) *out = sum;
}
extern "C" __global__ void masked(const int* in, int* out) {
    int value = in[threadIdx.x];
    asm volatile("" : "+v"(value));  // loaded in every lane, and then selected
    atomicAdd(out, threadIdx.x < 20 ? value : 0);
}
"""


def kinds(launch, unwritten):
    values = np.zeros(64, np.int32)
    mark_unwritten(values)
    values[np.arange(64) != unwritten] = 1
    return [each.kind for each in launch(values, np.zeros(1, np.int32)).findings]


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
@pytest.mark.parametrize(("name", "summed"), [("atomic", 64), ("shuffles", 16), ("masked", 20)])
def test_a_sum_in_hip(llvm_tool, tmp_path, target, name, summed):
    llvm_tool("clang")
    (tmp_path / "sums.hip").write_text(SUMS)
    loaded = wavesim.load(tmp_path / "sums.hip", kernel=name, arch=target)

    def launch(*arrays):
        return loaded.run(1, 64, arrays, timing=False)

    assert kinds(launch, summed - 1) == ["uninitialized"]
    assert kinds(launch, summed) == []


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("v_cndmask_b32 v0, v1, v2, s6", 6),
        ("v_dual_mov_b32 v1, v3 :: v_dual_cndmask_b32 v0, v4, v2, s6", 6),
        ("v_dual_cndmask_b32 v1, v3, v5, s7 :: v_dual_cndmask_b32 v0, v4, v2, s6", -1),
    ],
)
def test_the_mask_that_is_recorded_is_the_selects_own(text, word):
    assert chooser_of(parse_statement(text, "gfx1250", 32)) == word
