"""Correct ways to use LDS and scratch that look like bugs, and their broken twins."""

import re

import numpy as np
import pytest

import wavesim
from wavesim.arch import load_arch
from wavesim.isa.hip_source import compiled

SOURCE = """#include <hip/hip_runtime.h>
struct Padded { char tag; float value; short count; };
extern "C" __global__ void k(const float* in, float* out) {
  int t = threadIdx.x;
  BODY
}"""
LARGEST = """__shared__ unsigned best[4];
  if (t < 4) best[t] = 0;
  __syncthreads();
  unsigned seen = best[t & 3], old;
  do {
    old = seen;
    seen = atomicCAS(&best[t & 3], old, __float_as_uint(fmaxf(__uint_as_float(old), in[t])));
  } while (seen != old);
  %s
  out[t] = __uint_as_float(best[(t + 1) & 3]);"""
LOCK = """__shared__ int lock, total;
  if (t == 0) lock = total = 0;
  __syncthreads();
  if (t %% warpSize == 0) {
    while (%s) {}
    __threadfence_block();
    total += in[t];
    __threadfence_block();
    *(volatile int*)&lock = 0;
  }
  __syncthreads();
  out[t] = total;"""
STRUCTS = """__shared__ Padded shared[256];
  Padded own[4];
  for (int i = 0; i < %d; ++i) { own[i].tag = i; own[i].value = in[t] + i; own[i].count = t; }
  shared[t] = own[(int)in[t] & 3];
  __syncthreads();
  Padded other = shared[255 - t];
  out[t] = other.value + other.tag + other.count;"""
PARTIAL_SUMS = """__shared__ float sums[32];
  float sum = in[t];
  for (int step = warpSize / 2; step; step /= 2) sum += __shfl_down(sum, step);
  if (t %% warpSize == 0) sums[t / warpSize] = sum;
  __syncthreads();
  if (t < warpSize) {
    sum = t < 256 / warpSize ? sums[t] : 0;
    for (int step = warpSize / 2; step; step /= 2) sum += __shfl_down(sum, step);
    if (t == 0) out[0] = sum + sums[%d];
  }"""
# The address is the same in all lanes, so each trip copies it from a scalar register.
WALK = """__shared__ float tile[256];
  tile[t] = 0;
  __syncthreads();
  tile[t] = in[t];
  %s
  float total = 0;
  _Pragma("nounroll") for (int j = 0; j < blockDim.x; ++j) { %s }
  out[t] = total;"""
FIRST = WALK.replace("float total = 0;", "int total = 0;").replace(
    "int j = 0; j < blockDim.x; ++j", "; total < blockDim.x; ++total"
)
QUEUE = """__shared__ int count;
  __shared__ float items[256];
  if (t == 0) count = 0;
  __syncthreads();
  items[t] = in[t];
  int place = atomicAdd(&count, 1);
  %s
  out[place] = items[t %% 32];"""
SUM, SEARCH = "total = total * 0.3f + 0.7f * rsqrtf(tile[j]);", "if (tile[j] < 0) break; total += 1;"
COUNTER = """__shared__ int count;
  if (t == 0) count = 0;
  %s
  out[t] = atomicAdd(&count, 1);
  %s
  if (t == 0) out[0] = count;"""
FLAGS = """__shared__ int ready[8], values[8];
  if (t < 8) ready[t] = values[t] = 0;
  __syncthreads();
  if (t %% warpSize == 0) {
    values[t / warpSize] = in[t];
    __atomic_store_n(&ready[t / warpSize], 1, __ATOMIC_RELEASE);
  }
  _Pragma("nounroll") for (int wave = 0; wave < blockDim.x / warpSize; ++wave) {
    %s (!__atomic_load_n(&ready[wave], __ATOMIC_ACQUIRE)) {}
    out[t] += values[wave];
  }"""
IDIOMS = {
    "swap": (LARGEST % "__syncthreads();", []),
    "swap-broken": (LARGEST % "", ["lds-race"]),
    "lock": (LOCK % "atomicCAS(&lock, 0, 1)", []),
    "lock-broken": (LOCK % "false", ["lds-race"]),
    "structs": (STRUCTS % 4, []),
    "structs-broken": (STRUCTS % 3, ["uninitialized"]),
    "sums": (PARTIAL_SUMS % 0, []),
    "sums-broken": (PARTIAL_SUMS % 20, ["uninitialized"]),
    "walk": (WALK % ("__syncthreads();", SUM), []),
    "walk-broken": (WALK % ("", SUM), ["lds-race"]),
    "search-broken": (WALK % ("", SEARCH), ["lds-race"]),
    "first-broken": (FIRST % ("", "if (__float_as_int(tile[total]) == 5) break;"), ["lds-race"]),
    "queue": (QUEUE % "__syncthreads();", []),
    "queue-broken": (QUEUE % "", ["lds-race"]),
    "counter": (COUNTER % ("__syncthreads();", "__syncthreads();"), []),
    "counter-unset": (COUNTER % ("", "__syncthreads();"), ["lds-race"]),
    "counter-unfinished": (COUNTER % ("__syncthreads();", ""), ["lds-race"]),
    "flags": (FLAGS % "while", []),
    "flags-broken": (FLAGS % "if", ["lds-race"]),
}


@pytest.mark.parametrize("target", ["gfx90a", "gfx942", "gfx1201"])
@pytest.mark.parametrize(("body", "kinds"), IDIOMS.values(), ids=IDIOMS)
def test_an_idiom(llvm_tool, tmp_path, target, body, kinds):
    llvm_tool("clang")
    (tmp_path / "k.hip").write_text(SOURCE.replace("BODY", body))
    kernel = wavesim.load(tmp_path / "k.hip", arch=target)
    findings = kernel.run(1, 256, [np.arange(256, dtype="f4"), np.zeros(256, "f4")], timing=False).findings
    assert sorted({each.kind for each in findings}) == kinds, "\n".join(map(str, findings))


@pytest.mark.parametrize(
    ("line", "fix"),
    [
        ("s[t] = in[t]; out[t] = s[255 - t];", "__syncthreads() between its write and its read"),
        ("s[t] = s[255 - t] + in[t];", "__syncthreads() between its read and its write"),
    ],
)
def test_a_race_within_one_line_is_split_in_the_order_of_its_accesses(tmp_path, line, fix):
    body = f"__shared__ float s[256];\ns[t] = t;\n__syncthreads();\n{line}\n__syncthreads();\nout[t] += s[t];"
    (tmp_path / "k.hip").write_text(SOURCE.replace("BODY", body))
    kernel = wavesim.load(tmp_path / "k.hip", arch="gfx942")
    (finding,) = kernel.run(1, 256, [*np.zeros((2, 256), "f4")], timing=False).findings
    assert fix in finding.message


@pytest.mark.parametrize(
    ("barrier", "said"),
    [("__syncthreads()", "compiler is at fault"), ("__builtin_amdgcn_s_barrier()", "bare s_barrier")],
)
def test_a_barrier_without_its_wait_is_put_down_to_whoever_left_that_out(tmp_path, barrier, said):
    body = f"__shared__ float s[256];\ns[t] = in[t];\n{barrier};\nout[t] = s[255 - t];"
    (tmp_path / "k.hip").write_text(SOURCE.replace("BODY", body))
    text = compiled(tmp_path / "k.hip", load_arch("gfx942"), None).read_text()
    (tmp_path / "k.s").write_text(
        re.sub(r"(ds_write.*?)s_waitcnt lgkmcnt\(0\)(.*s_barrier)", r"\1\2", text, flags=re.S)
    )
    (finding,) = (
        wavesim.load(tmp_path / "k.s").run(1, 256, [*np.zeros((2, 256), "f4")], timing=False).findings
    )
    assert said in finding.message
