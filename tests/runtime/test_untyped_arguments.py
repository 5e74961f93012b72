"""An integer for a parameter that has no stated type, and that the code reads as a float."""

import json

import ml_dtypes
import numpy as np
import pytest

import wavesim
from tests import handwritten
from tests.paths import KERNELS
from wavesim.launchfile.reader import read_launch
from wavesim.semantics import argument_uses

LAYERNORM = KERNELS / "tl_layernorm"
# x[0] = a * 1.0, and x[1] = n
CODE = """.amdgcn_target "amdgcn-amd-amdhsa--gfx942"
k:
  s_load_dword s8, s[0:1], 0
  s_load_dwordx2 s[4:5], s[0:1], 8
  s_load_dword s6, s[0:1], 16
  s_waitcnt lgkmcnt(0)
  v_mul_f32 v2, s6, 1.0
  v_mov_b32 v3, s8
  v_mov_b32 v0, 0
  global_store_dwordx2 v0, v[2:3], s[4:5]
  s_endpgm
.rodata
.amdhsa_kernel k
.amdhsa_user_sgpr_kernarg_segment_ptr 1
.amdhsa_float_denorm_mode_32 3
.amdhsa_next_free_vgpr 4
.amdhsa_next_free_sgpr 16
.amdhsa_accum_offset 4
.end_amdhsa_kernel
"""


def test_only_a_python_integer_is_refused(tmp_path, monkeypatch):
    (tmp_path / "k.s").write_text(CODE)
    kernel, x = wavesim.load(tmp_path / "k.s"), np.ones(2, np.uint32)
    with pytest.raises(wavesim.InputError, match=r"args\[2\] of k is the integer 2.*2\.0, or np.int32\(2\)"):
        kernel.run(1, 1, [7, x, 2])
    monkeypatch.delattr(argument_uses, "offsets_read_as_floats")  # the answer is kept
    for given, bits in ((2.0, 0x40000000), (np.int32(2), 2), (0, 0)):
        kernel.run(1, 1, [7, x, given], timing=False)
        assert list(x) == [bits, 7]


def test_a_bare_integer_in_a_launch_file_is_refused(tmp_path):
    launch = json.loads((LAYERNORM / "gfx942.json").read_text())
    launch |= {key: str(LAYERNORM / launch[key]) for key in ("code", "data")}
    launch["args"][5:7] = 1200, 1
    (tmp_path / "launch.json").write_text(json.dumps(launch))
    with pytest.raises(wavesim.InputError, match=r"args\[6\].* only as a float.*\{i32: 1\}"):
        read_launch(tmp_path / "launch.json")


@pytest.mark.parametrize("arch", ["gfx90a", "gfx950", "gfx1100", "gfx1201"])
def test_a_float_for_two_bytes_needs_code_that_reads_a_float16(load, tmp_path, arch):
    def untyped(kind):
        source = f"""extern "C" __global__ void k(float* x, {kind} a, {kind} b) {{
            x[threadIdx.x] = x[threadIdx.x] * (float)a; x[threadIdx.x + 1] = (float)b; }}"""
        code = load(source, arch=arch)._loaded.origin.code.partition("; wavesim declarations")[0]
        (tmp_path / "k.s").write_text(code)
        return wavesim.load(tmp_path / "k.s")

    x = np.ones(2, np.float32)
    untyped("_Float16").run(1, 1, [x, 1.5, 2.5], timing=False)
    assert list(x) == [1.5, 2.5]
    brain, typed = untyped("__bf16"), ml_dtypes.bfloat16(3)
    for args in ([3.0, typed], [typed, 3.0], [np.float32(3), typed]):
        with pytest.raises(wavesim.InputError, match=r"ml_dtypes.bfloat16\(3.0\)"):
            brain.run(1, 1, [x, *args])
    brain.run(1, 1, [x, typed, 0.0], timing=False)
    assert list(x) == [4.5, 0]


def test_looking_at_an_instruction_without_its_signs_does_not_change_what_it_does():
    """Beyond a few hundred literals, the statements of one form share their micro-ops."""
    unsigned = "".join(f"v_fma_f32 v1, s6, v0, {each}.5\n" for each in range(100, 400))
    wavesim.run_snippet(unsigned, "gfx1100")
    body = """s_load_b128 s[4:7], s[0:1], 0
        v_mov_b32 v0, 1.0
        v_mov_b32 v3, 0
        s_waitcnt lgkmcnt(0)
        v_fma_f32 v1, -s6, v0, 100.0
        v_fma_f32 v1, -s6, v0, 200.0
        global_store_b32 v3, v1, s[4:5]"""
    x = np.zeros(1, np.float32)
    handwritten.kernel(body, "gfx1100").run(1, 1, [x, 3.0, 1], timing=False, checks=False)
    assert x[0] == 200 - 3
