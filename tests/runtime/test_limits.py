"""Descriptors and instructions that ask for more than a GPU has are refused with their cause."""

import pytest

from tests.handwritten import kernel, kernel_text
from wavesim import InputError, load


def test_scratch():
    assert kernel("s_nop 0", private_segment_fixed_size=131072).run(1, 64, timing=False).instructions == 2
    with pytest.raises(InputError, match=r"131073 bytes of scratch.*limit of 131072"):
        kernel("s_nop 0", private_segment_fixed_size=131073).run(1, 64)


def test_preloaded_arguments_cannot_reach_exec():
    with pytest.raises(InputError, match="129 user SGPRs"):
        kernel("s_nop 0", user_sgpr_kernarg_preload_length=127)


def test_clusters(tmp_path):
    metadata = "amdhsa.kernels: [{.name: k, .cluster_dims: [1, 32, 1]}]"
    text = f"{kernel_text('s_nop 0', 'gfx1250')}.amdgpu_metadata\n{metadata}\n.end_amdgpu_metadata\n"
    (tmp_path / "k.s").write_text(text)
    with pytest.raises(InputError, match="1x32x1 workgroups, over the limit of 16"):
        load(tmp_path / "k.s").run((1, 32), 32)


@pytest.mark.parametrize(
    ("target", "line", "cause"),
    [
        ("gfx908", "buffer_store_dwordx2", "needs operands"),
        ("gfx950", "v_cvt_scalef32_pk_f16_fp4", "needs operands"),
        ("gfx1201", "v_wmma_f32_16x16x16_fp8_fp8 v[0:255], v[0:1], v[2:3], 0", "wider than 32"),
        ("gfx1250", "s_setreg_imm32_b32 hwreg(26, 0, 2), off", "cannot run"),
        ("gfx1250", "s_cvt_f32_i32 s0, s1 mul:4", "modifier 'mul'"),
        ("gfx942", "v_add_f32 v0, v0, v0 mul:3", "output modifier"),
        ("gfx942", "v_add_f32 v0, v0, v0 div:0", "output modifier"),
    ],
)
def test_a_malformed_instruction_gets_past_timing_and_checks_to_its_message(target, line, cause):
    with pytest.raises(InputError, match=f"k.s:1: .*{cause}"):
        kernel(line, target).run(1, 32)
