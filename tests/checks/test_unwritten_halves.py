"""The two 16-bit halves of a register are followed apart."""

import numpy as np
import pytest

import wavesim
from tests.handwritten import kernel

# v2 is good, and v3 was read from LDS that nothing wrote.
START = """s_load_dwordx2 s[4:5], s[0:1], 0
    v_lshlrev_b32 v1, 2, v0
    v_mov_b32 v2, v0
    ds_read_u16 v3, v1
    s_waitcnt lgkmcnt(0)"""
GOOD_AND_BAD = "v_pack_b32_f16 v4, v2, v3\n"
PADDED = "ds_write_b16 v1, v2\nds_read_b32 v4, v1\ns_waitcnt lgkmcnt(0)\n"
STORES = {"low": "short", "high": "short_d16_hi", "both": "dword"}


def reported(body, target="gfx942"):
    """The parts of v8 whose store gets a finding."""

    def kinds(store):
        text = f"{START}\n{body}\ns_waitcnt lgkmcnt(0)\ns_nop 7\nglobal_store_{store} v1, v8, s[4:5]"
        loaded = kernel(text, target, group_segment_fixed_size=1024)
        findings = loaded.run(1, 32, [np.zeros(32, np.uint32)], timing=False).findings
        return [each.kind for each in findings if each.kind != "hazard"]

    found = {part: kinds(store) for part, store in STORES.items()}
    assert all(each in ([], ["uninitialized"]) for each in found.values())
    return " ".join(part for part, each in found.items() if each)


@pytest.mark.parametrize(
    ("body", "parts"),
    [
        ("v_pack_b32_f16 v8, v2, v3", "high both"),
        ("v_pack_b32_f16 v8, v3, v2", "low both"),
        ("v_cvt_pkrtz_f16_f32 v8, v2, v3", "high both"),
        ("s_mov_b32 s8, 0x5040100\nv_perm_b32 v8, v3, v2, s8", "high both"),
        ("s_mov_b32 s8, 0x1000504\nv_perm_b32 v8, v3, v2, s8", "low both"),
        ("s_mov_b32 s8, 0x5040100\ns_xor_b32 s8, s8, 0x4040000\nv_perm_b32 v8, v3, v2, s8", ""),
        ("v_lshl_or_b32 v8, v3, 16, v2", "high both"),
        ("s_mov_b32 s8, 0xffff\nv_bfi_b32 v8, s8, v3, v2", "low both"),
        (GOOD_AND_BAD + "v_alignbit_b32 v8, v2, v4, 16", "low both"),
        (GOOD_AND_BAD + "v_lshrrev_b32 v8, 16, v4", "low high both"),
        (GOOD_AND_BAD + "v_and_b32 v8, 0xffff0000, v4", "low high both"),
        (GOOD_AND_BAD + "v_and_b32 v5, 0xffff0000, v4\nv_and_b32 v8, 0xffff, v4", ""),
        (GOOD_AND_BAD + "v_cvt_f32_f16 v8, v4", ""),
        (GOOD_AND_BAD + "v_cvt_f32_f16_sdwa v8, v4 src0_sel:WORD_1", "low high both"),
        (GOOD_AND_BAD + "v_pk_add_f16 v8, v4, v2", "high both"),
        (GOOD_AND_BAD + "v_pk_add_f16 v8, v4, v2 op_sel:[1,0] op_sel_hi:[0,1]", "low both"),
        (GOOD_AND_BAD + "v_fma_mix_f32 v8, v4, v2, v2 op_sel_hi:[1,0,0]", ""),
        (GOOD_AND_BAD + "v_fma_mix_f32 v8, v4, v2, v2 op_sel:[1,0,0] op_sel_hi:[1,0,0]", "low high both"),
        (GOOD_AND_BAD + "v_dot2_f32_f16 v8, v4, v2, v2", "low high both"),
        (GOOD_AND_BAD + "s_nop 7\nv_mov_b32_dpp v8, v4 quad_perm:[1,0,3,2]", "high both"),
        (GOOD_AND_BAD + "ds_write_b32 v1, v4\nds_read_b32 v8, v1", "high both"),
        (GOOD_AND_BAD + "ds_write_b16 v1, v4\nds_read_u16 v8, v1", ""),
        (GOOD_AND_BAD + "ds_write_b16_d16_hi v1, v4\nds_read_u16 v8, v1", "low high both"),
        ("v_mov_b32 v8, v2\nv_fma_mixhi_f16 v8, v3, v2, v2", "high both"),
        # What a compiler or a struct's layout leaves undefined is stored along with the rest.
        ("v_pack_b32_f16 v8, v2, v30", "high"),
        ("ds_write_b16 v1, v2\nds_read_b32 v8, v1", "high"),
        (PADDED + "v_pk_add_u16 v8, v4, 1", "high"),
        (PADDED + "v_lshrrev_b32 v4, 16, v4\nv_pack_b32_f16 v8, v2, v4", "high both"),
        # This load clears the other half.
        ("v_mov_b32 v8, v3\nds_write_b32 v1, v2\nds_read_u16_d16_hi v8, v1", ""),
    ],
)
def test_a_half_keeps_its_own_state(body, parts):
    assert reported(body) == parts


@pytest.mark.parametrize(
    ("body", "parts"),
    [
        ("v_add_f16 v8.l, v3.l, v2.l\nv_add_f16 v8.h, v2.l, v2.l", "low both"),
        ("v_add_f16 v8.h, v3.l, v2.l\nv_add_f16 v8.l, v2.l, v2.l", "high both"),
        ("v_add_f16 v8.h, v2.l, v2.l\nv_add_f16 v8.l, v2.l, v2.l", ""),
        ("v_mov_b32 v8, v2\nds_load_u16_d16_hi v8, v1", "high both"),
    ],
)
def test_a_write_of_one_half_leaves_the_other(body, parts):
    assert reported(body, "gfx1100") == parts


TILE = """#include <hip/hip_runtime.h>
typedef _Float16 pair __attribute__((ext_vector_type(2)));
extern "C" __global__ void k(pair* out, int filled) {
  __shared__ _Float16 tile[2][64];
  int t = threadIdx.x;
  tile[0][t] = t;
  if (t < filled) tile[1][t] = t;
  __syncthreads();
  out[t] = pair{tile[0][63 - t], tile[1][63 - t]} * out[t];
}"""


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
def test_a_pair_whose_second_value_is_a_tiles_unwritten_tail(llvm_tool, tmp_path, target):
    llvm_tool("clang")
    (tmp_path / "k.hip").write_text(TILE)
    loaded = wavesim.load(tmp_path / "k.hip", arch=target)
    for filled, kinds in ((64, []), (60, ["uninitialized"])):
        findings = loaded.run(1, 64, [np.ones(128, np.float16), filled], timing=False).findings
        assert [each.kind for each in findings] == kinds
