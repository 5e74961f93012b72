"""Which arguments only float instructions read."""

import json

import pytest

from tests.paths import LAUNCHES
from wavesim.arch import load_arch
from wavesim.isa.loader import assemble, load_program
from wavesim.semantics.argument_uses import offsets_read_as_floats

LOAD = "s_load_dwordx4 s[4:7], s[0:1], 0x8\n"  # offsets 8, 12, 16 and 20


def floats(code, target="gfx942", more=""):
    accum = ".amdhsa_accum_offset 16" if target == "gfx942" else ""
    text = f"""k:\n{code}\ns_endpgm\n.rodata\n.amdhsa_kernel k\n.amdhsa_user_sgpr_kernarg_segment_ptr 1
    {more}\n.amdhsa_next_free_vgpr 16\n.amdhsa_next_free_sgpr 16\n{accum}\n.end_amdhsa_kernel"""
    program = assemble(text, target)
    return offsets_read_as_floats(program, program.kernels[0], load_arch(target), range(0, 32, 2))


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("v_mul_f32 v0, s4, v0\nv_add_u32 v1, s5, v1", {8}),
        (
            "v_fma_f32 v0, -s4, v1, v2\nv_max_f32 v0, s5, s5\nv_rcp_f32 v3, s6\nv_mul_f16 v0, s7, v0",
            {8, 12, 16, 20},
        ),
        ("v_div_scale_f32 v0, vcc, s4, s4, v1\nv_div_fixup_f32 v0, v0, s4, v1", {8}),
        ("v_mul_f64 v[0:1], s[6:7], v[0:1]", {16, 20}),
        ("v_pk_mul_f32 v[0:1], s[4:5], v[0:1] op_sel_hi:[0,1]", {8}),
        (
            "s_mov_b64 s[8:9], s[4:5]\nv_mov_b32 v1, s9\nv_cndmask_b32 v2, v1, v3, vcc\nv_add_f32 v0, v2, v0",
            {12},
        ),
        ("v_cvt_f32_i32 v0, s4\nv_cvt_f32_ubyte0 v0, s5\nv_ldexp_f32 v0, v0, s6", set()),
        ("v_mul_f32 v0, s4, v0\ns_cmp_eq_u32 s4, 0", set()),
        ("v_mov_b32 v1, s4\nv_mul_f32 v0, v1, v0\nglobal_store_dword v0, v1, s[2:3]", set()),
        ("s_mov_b32 s4, 1.0\nv_mul_f32 v0, s4, v0", set()),
        ("v_mul_f32 v0, s4, v0\ns_mov_b32 s4, 0\ns_add_u32 s4, s4, 1", {8}),
        ("again: s_add_u32 s9, s8, 1\nv_mul_f32 v0, s4, v0\ns_mov_b32 s8, s4\ns_cbranch_scc1 again", set()),
        ("v_mul_f32 v0, s4, v0\ns_swappc_b64 s[10:11], s[8:9]", set()),
        ("s_add_u32 s0, s0, 4\ns_load_dword s8, s[0:1], 0\nv_mul_f32 v0, s8, v0", set()),
        ("s_load_dword s8, s[0:1], s9\nv_mul_f32 v0, s8, v0", set()),
    ],
)
def test_values_are_followed_to_their_readers(code, expected):
    assert floats(LOAD + code) == expected


def test_preloaded_arguments_are_followed():
    more = ".amdhsa_user_sgpr_kernarg_preload_length 2\n.amdhsa_user_sgpr_kernarg_preload_offset 1"
    assert floats(".p2align 8\ns_nop 0\n.p2align 8\nv_mul_f32 v0, s3, v0", more=more) == {8}


def test_scalar_floats_short_loads_and_pairs_on_rdna():
    code = """s_load_b96 s[4:6], s[0:1], 0x0\ns_load_u16 s7, s[0:1], 0xe\ns_mul_f32 s8, s4, s8
    s_cvt_f32_f16 s8, s7\nv_dual_add_nc_u32 v0, s5, v0 :: v_dual_mul_f32 v1, s6, v1"""
    assert floats(code, "gfx1201") == {0, 8, 14}


@pytest.mark.parametrize("path", LAUNCHES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_no_integer_of_a_compiled_kernel_passes_for_a_float(path):
    launch = json.loads(path.read_text())
    program = load_program(path.with_name(launch["code"]))
    kernel = next(each for each in program.kernels if each.name == launch["kernel"])
    kinds = {
        each.offset: next(iter(given)) for each, given in zip(kernel.arguments, launch["args"], strict=False)
    }
    found = offsets_read_as_floats(program, kernel, load_arch(program.target), kinds)
    assert {kinds[offset] for offset in found} <= {"f16", "f32", "f64"}
    if path.parent.name in ("hip_saxpy_tail", "tl_layernorm"):
        assert found == {offset for offset, kind in kinds.items() if kind == "f32"}
