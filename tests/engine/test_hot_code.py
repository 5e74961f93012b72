"""Hot code is chained and fused, which must change no bit of a result, no count and no cycle."""

import ctypes
import ctypes.util

import numpy as np
import pytest

import wavesim
from wavesim.engine import hot_code
from wavesim.native.microops import CODES

TAIL = """s_endpgm
.rodata
.amdhsa_kernel k
.amdhsa_user_sgpr_kernarg_segment_ptr 1
.amdhsa_kernarg_size 8
.amdhsa_next_free_vgpr 16
.amdhsa_next_free_sgpr 24
.amdhsa_group_segment_fixed_size 1024
.amdhsa_float_denorm_mode_32 3
{}
.end_amdhsa_kernel
"""
CDNA = """v_div_scale_f32 v8, vcc, v4, v5, v4
v_rcp_f32 v9, v8
s_nop 4
v_div_fmas_f32 v10, v4, v5, v6
v_div_fixup_f32 v11, v6, v5, v4
v_pk_fma_f16 v8, v8, v5, v6
v_max3_f32 v9, v9, -v7, |v6|
v_cmpx_lt_u32 vcc, v4, v5
v_exp_f32 v10, v10
v_pk_add_f32 v[6:7], v[6:7], v[4:5] op_sel:[1,0] op_sel_hi:[0,1]
s_mov_b64 exec, -1
s_nop 4
v_add_f32_dpp v11, v11, v7 row_shr:1
v_addc_co_u32 v8, vcc, v8, v6, vcc
v_swap_b32 v9, v10
v_min_f32 v10, v10, v4
v_ldexp_f32 v11, v11, v5"""
# Longer than a wave's turn, which so ends within a run, also at instructions that do nothing.
LONG = CDNA + "\n.rept 41\nv_add3_u32 v8, v8, v9, 3\ns_nop 0\ns_nop 0\nv_xor_b32 v9, v9, v8\ns_nop 0\n.endr"
RDNA = """v_fma_f32 v8, -v4, v5, v6 clamp
v_dual_mul_f32 v9, v4, v5 :: v_dual_add_f32 v10, v6, v7
v_cmpx_gt_u32 v4, v5
v_ldexp_f32 v9, v9, v7
s_mov_b32 exec_lo, -1
v_fma_f64 v[6:7], v[4:5], -v[6:7], v[8:9]
v_cvt_pk_rtz_f16_f32 v11, v6, v7"""
SPECIALS = np.array([0, 1 << 31, 1, 0x7F800000, 0xFF800000, 0x7FC00001, 0xFFA00002, 0x7E017C01], np.uint32)


def kernel_of(folder, target, body, trips=3):
    is_cdna = target == "gfx942"
    load, store, word = ("dwordx4", "dwordx4", "dwordx2") if is_cdna else ("b128", "b128", "b64")
    text = f""".text
k:
s_load_{word} s[4:5], s[0:1], 0
s_waitcnt lgkmcnt(0)
s_and_b32 s5, s5, 0xffff
s_mov_b32 s6, -1
s_mov_b32 s7, {0x20000 if is_cdna else 0x31014000}
v_lshlrev_b32 v1, 4, v0
s_mov_b32 s8, 0
loop:
buffer_load_{load} v[4:7], v1, s[4:7], s8 offen
s_waitcnt vmcnt(0)
{body}
buffer_store_{store} v[8:11], v1, s[4:7], s8 offen
s_add_u32 s8, s8, 2048
s_cmp_lt_u32 s8, {2048 * trips}
s_cbranch_scc1 loop
"""
    path = folder / "k.s"
    path.write_text(
        text + TAIL.format(".amdhsa_accum_offset 16" if is_cdna else ".amdhsa_wavefront_size32 1")
    )
    return wavesim.load(path, arch=target)


@pytest.mark.parametrize(
    "target, body", [("gfx942", CDNA), ("gfx942", LONG), ("gfx1100", RDNA)], ids=["cdna", "long", "rdna"]
)
def test_hot_code_does_what_cold_code_does(tmp_path, monkeypatch, target, body):
    random = np.random.default_rng(0)
    data = random.standard_normal((3, 128, 4)).astype(np.float32).view(np.uint32)
    data[1] = np.where(random.random((128, 4)) < 0.3, random.choice(SPECIALS, (128, 4)), data[1])
    data[2] = random.integers(0, 1 << 32, (128, 4))
    cold_data, hot_data = data.copy(), data.copy()
    cold = kernel_of(tmp_path, target, body).run(1, 128, [cold_data])

    for name in ("FIRST_REVIEW", "HOT_EXECUTIONS", "FORM_COST", "STEP_COST"):
        monkeypatch.setattr(hot_code, name, 0)
    monkeypatch.setattr(hot_code, "REVIEW_GROWTH", 1)
    kernel = kernel_of(tmp_path, target, body + "\n")
    kernel.run(1, 128, [data.copy()])
    hot = kernel.run(1, 128, [hot_data])

    tables = hot.kernel.code(False).tables
    assert (tables.micro_ops["code"] == CODES["fused"]).sum() > 8 and tables.runs["length"].max() > 3
    assert not cold.kernel.code(False).tables.runs["length"].any()
    np.testing.assert_array_equal(hot_data, cold_data)
    assert (hot.counts == cold.counts).all() and hot.cycles == cold.cycles
    assert [each.kind for each in hot.findings] == [each.kind for each in cold.findings]


@pytest.mark.skipif(not ctypes.util.find_library("m"), reason="needs the C library's exp2")
def test_exp_rounds_as_the_c_library_does(tmp_path):
    exp2 = ctypes.CDLL(ctypes.util.find_library("m")).exp2
    exp2.restype, exp2.argtypes = ctypes.c_double, [ctypes.c_double]
    x = np.random.default_rng(0).uniform(-130, 130, (16, 128, 4)).astype(np.float32)
    x[0, :, 0], x[0, :4, 1] = np.arange(-64, 64), [np.inf, -np.inf, 1e30, -1e30]
    with np.errstate(over="ignore"):
        expected = np.vectorize(exp2)(x.astype(np.float64)).astype(np.float32)
    expected[expected < 2.0**-126] = 0
    body = "\n".join(f"v_exp_f32 v{8 + place}, v{4 + place}" for place in range(4))
    kernel_of(tmp_path, "gfx942", body + "\ns_nop 1", trips=16).run(1, 128, [x], timing=False)
    np.testing.assert_array_equal(x, expected)
