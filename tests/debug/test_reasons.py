"""What a wrong result says of its NaNs, of dropped accesses and of 8-bit formats."""

import ml_dtypes
import numpy as np
import pytest

import wavesim
from wavesim.debug import mismatch

SOURCE = """#include <hip/hip_runtime.h>
typedef _Float16 half4 __attribute__((ext_vector_type(4)));
typedef float float4v __attribute__((ext_vector_type(4)));
extern "C" __global__ void softmax(const float* in, float* out) {
  __shared__ float terms[128];
  int t = threadIdx.x, i = blockIdx.x * 128 + t;
  terms[t] = __builtin_amdgcn_exp2f(in[i]);
  __syncthreads();
  float other = terms[127 - t];
  out[i] = other * __builtin_amdgcn_rcpf(other + 1);
}
extern "C" __global__ void rounded(const float* in, __bf16* out) {
  out[threadIdx.x] = (__bf16)(in[threadIdx.x] / in[threadIdx.x + 64]);
}
#ifdef __gfx942__
extern "C" __global__ void product(const half4* a, const half4* b, float4v* out) {
  int t = threadIdx.x;
  out[t] = __builtin_amdgcn_mfma_f32_16x16x16f16(a[t], b[t], float4v(0), 0, 0, 0);
}
extern "C" __global__ void copy(float* in, int* out, int readable, int writable) {
  auto from = __builtin_amdgcn_make_buffer_rsrc(in, 0, readable, 0x20000);
  auto to = __builtin_amdgcn_make_buffer_rsrc(out, 0, writable, 0x20000);
  int value = __builtin_amdgcn_raw_buffer_load_b32(from, threadIdx.x * 4, 0, 0);
  __builtin_amdgcn_raw_buffer_store_b32(value, to, threadIdx.x * 4, 0, 0);
}
extern "C" __global__ void widen(const unsigned char* in, float* out) {
  out[threadIdx.x] = __builtin_amdgcn_cvt_f32_fp8(in[threadIdx.x], 0);
}
#endif
"""


@pytest.fixture(scope="module")
def reasons(llvm_tool, tmp_path_factory):
    llvm_tool("clang")
    path = tmp_path_factory.mktemp("reasons") / "k.hip"
    path.write_text(SOURCE)

    def reasons(name, grid, block, arguments, out, want, target="gfx942"):
        comparison = wavesim.load(path, kernel=name, arch=target).compare(
            grid, block, arguments, buffer=out, equals=np.broadcast_to(want, out.shape), rtol=0.01
        )
        return {each.kind: each.text for each in comparison.patterns}

    return reasons


@pytest.mark.parametrize("target", ["gfx942", "gfx1100", "gfx1250"])
def test_a_nan_is_followed_through_lds_to_the_overflow_that_led_to_it(reasons, target):
    values, out = np.zeros(384, "f4"), np.zeros(384, "f4")
    values[128 + 100] = 200
    made, overflow = reasons("softmax", 3, 128, [values, out], out, 0.5, target)["nonfinite"].split("; ")[:2]
    assert made.startswith("buffer[155] is nan: the NaN was first made by v_mul_f32") and "(k.hip:10)" in made
    assert "infinity was first made by v_exp_f32" in overflow and overflow.endswith("(k.hip:7) from 200")
    assert np.isnan(out).sum() == 1


def test_a_nan_that_the_launch_overwrites_in_place_is_still_found(reasons):
    values = np.zeros(128, "f4")
    values[100] = np.nan
    assert (
        "loaded from element [100] of"
        in reasons("softmax", 1, 128, [values, values], values, 0.5)["nonfinite"]
    )


def test_a_nan_survives_rounding_in_software(reasons):
    values, out = np.ones(128, "f4"), np.zeros(64, ml_dtypes.bfloat16)
    values[[7, 71]] = 0
    text = reasons("rounded", 1, 64, [values, out], out, 1)["nonfinite"]
    assert "first made by v_div_fixup_f32" in text and text.endswith("from 0, 0")


def test_a_nan_is_followed_through_a_matrix_instruction(reasons):
    a, b, out = np.ones((64, 4), "f2"), np.ones((64, 4), "f2"), np.zeros((64, 4), "f4")
    b[[37, 38], [2, 1]] = np.nan  # in columns 5 and 6; the first wrong element is in column 5
    assert "loaded from element [37, 2] of" in reasons("product", 1, 64, [a, b, out], out, 16)["nonfinite"]


def test_a_workgroup_too_long_to_trace_gets_the_inputs_searched(reasons, monkeypatch):
    monkeypatch.setattr(mismatch, "_MOST_TRACED", 1)
    values, out = np.zeros(128, "f4"), np.zeros(128, "f4")
    values[9] = np.inf
    assert (
        "before the launch, element [9] of"
        in reasons("softmax", 1, 128, [values, out], out, 0.5)["nonfinite"]
    )


@pytest.mark.parametrize(
    ("threads", "readable", "writable", "kinds"),
    [(64, 256, 200, {"dropped-store"}), (64, 200, 256, {"dropped-load"}), (32, 256, 120, set())],
)
def test_dropped_accesses_are_named_if_they_explain_the_result(reasons, threads, readable, writable, kinds):
    values, out = np.ones(64, "f4"), np.zeros(64, "f4")
    out[:] = -1
    found = reasons("copy", 1, threads, [values, out, np.int32(readable), np.int32(writable)], out, 1)
    assert {kind for kind in found if kind.startswith("dropped")} == kinds
    assert all(found[kind].startswith("14 lanes of buffer_") for kind in kinds)


@pytest.mark.parametrize(
    ("view", "words"), [(ml_dtypes.float8_e4m3fn, "use float8_e4m3fnuz"), ("u1", "0.5 times")]
)
def test_ocp_data_on_an_fnuz_target(reasons, view, words):
    values, out = np.linspace(1, 4, 64).astype(ml_dtypes.float8_e4m3fn), np.zeros(64, "f4")
    assert words in reasons("widen", 1, 64, [values.view(view), out], out, values.astype("f4"))["fp8-format"]
