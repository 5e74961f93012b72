"""A module's variables, and pointers, on their way to the stand-in for HIP and back."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest

import wavesim
from wavesim.gpu.jobs import Outcome
from wavesim.isa import toolchain
from wavesim.validate.capture.stored import read_capture, write_capture

SOURCE = """
#include <hip/hip_runtime.h>
__constant__ float weights[4];
__device__ int calls;
__device__ int* cursor;
__device__ int pool[4] = {10, 20, 30, 40};
__device__ int* next = pool + 1;
__managed__ int total = 5;
__device__ const char* word = "wave";
__device__ const char* other = "sim";
STORAGE __device__ int hidden = 100;

extern "C" __global__ void weigh(float* out) {
  out[threadIdx.x] = weights[threadIdx.x] + calls;
  __syncthreads();
  if (threadIdx.x == 0) calls += 1, total += 2, hidden += 3;
}
extern "C" __global__ void append() { *cursor++ = *next++; }
extern "C" __global__ void spell(int* out) { out[0] = word[0]; word = other; }
extern "C" __global__ void link(int** table, int* data) { table[0] = nullptr; table[1] = data + 2; }
"""


@pytest.fixture
def source(quick_stand_in, llvm_tool, tmp_path):
    llvm_tool("clang")
    path = tmp_path / "state.hip"
    path.write_text(SOURCE.replace("STORAGE", "static"))
    return path


def load(path, name):
    return wavesim.load(path, kernel=name, arch="mi300x")


def test_a_gpu_gets_the_values_and_gives_the_changes_back(source):
    kernel, out = load(source, "weigh"), np.zeros(4, np.float32)
    variables = kernel.module.variables
    variables["weights"] = [1, 2, 3, 4]
    for done, where in enumerate([{"device": 0}, {}, {"device": 0}]):
        kernel.run(1, 4, [out], **where)
        assert out.tolist() == [1 + done, 2 + done, 3 + done, 4 + done]
    assert [variables[name].view(np.int32)[0] for name in ("calls", "total", "hidden")] == [3, 11, 109]


def test_pointers_in_variables_lead_to_arrays_and_to_other_variables(source):
    kernel, log = load(source, "append"), np.zeros(4, np.int32)
    kernel.module.variables["cursor"] = np.uint64(log.ctypes.data)
    kernel.run(1, 1, [], reachable=[log], device=0)
    kernel.run(1, 1, [])
    kernel.run(1, 1, [], device=0)
    assert log.tolist() == [20, 30, 40, 0]
    assert kernel.module.variables["cursor"].view(np.uint64)[0] == log.ctypes.data + 12


def test_a_pointer_that_the_loader_set_can_be_copied(source):
    kernel, out, letters = load(source, "spell"), np.zeros(1, np.int32), ""
    for where in ({"device": 0}, {}, {"device": 0}):
        kernel.run(1, 1, [out], **where)
        letters += chr(out[0])
    assert letters == "wss"


def test_pointers_that_the_kernel_stores_or_clears_come_back(source):
    data = np.zeros(4, np.int32)
    table = np.full((2, 2), data.ctypes.data, np.uint64)
    load(source, "link").run(1, 1, [table, data], device=0)
    assert table.tolist() == [[0, data.ctypes.data + 8], [data.ctypes.data] * 2]


def test_an_array_over_a_variable_is_that_variable(source):
    kernel = load(source, "link")
    pool, table = kernel.module.variables["pool"], np.zeros(2, np.uint64)
    kernel.run(1, 1, [table, pool], device=0)
    assert table[1] == pool.ctypes.data + 8


def test_a_code_object_must_export_what_its_kernels_can_change(source, tmp_path):
    for storage in ("", "static"):
        source.write_text(SOURCE.replace("STORAGE", storage))
        text, path = load(source, "weigh")._loaded.origin.code, tmp_path / f"{storage}built.hsaco"
        path.write_bytes(toolchain.code_object(text, "state", "gfx942", 64))
    kernel, out = load(tmp_path / "built.hsaco", "weigh"), np.zeros(4, np.float32)
    kernel.module.variables["weights"] = np.float32([4, 3, 2, 1])
    kernel.run(1, 4, [out], device=0)
    assert out.tolist() == [4, 3, 2, 1]
    with pytest.raises(wavesim.InputError, match="does not export its variable hidden"):
        load(tmp_path / "staticbuilt.hsaco", "weigh").run(1, 4, [out], device=0)


LAUNCH = """
code: state.hip
kernel: append
arch: mi300x
grid: 1
block: 1
buffers:
  log: {dtype: i32, shape: [2]}
variables:
  cursor: {buffer: log, offset: 0}
  pool: [1, 2, 3, 4]
args: []
"""


def test_a_capture_holds_the_variables_and_compares_them(source, as_json, tmp_path):
    (tmp_path / "launch.yaml").write_text(LAUNCH)
    status, captured = as_json("capture", tmp_path / "launch.yaml", "-o", tmp_path / "c", "--repeats", 3)
    assert status == 0 and not captured["outputs_vary"] and len(captured["notes"]) == 2
    capture = read_capture(tmp_path / "c")
    buffers, outputs = {each.name: each for each in capture.buffers}, list(capture.outcome.outputs[0])
    assert buffers["log"].view(outputs[buffers["log"].memory]).tolist() == [2, 0]
    status, report = as_json("compare", tmp_path / "c")
    assert status == 0 and report["timelines"]
    outputs[buffers["calls"].memory] = np.int32(7).tobytes()
    write_capture(dataclasses.replace(capture, outcome=Outcome([1.0], [outputs])), tmp_path / "c")
    status, report = as_json("compare", tmp_path / "c")
    assert status == 1 and [each["buffer"] for each in report["buffers"] if each["different"]] == ["calls"]


@pytest.mark.parametrize("name", ["sample-v1-pointers.capture", "sample-v2.capture"])
def test_stored_captures_with_pointers(as_json, name):
    status, report = as_json("compare", Path(__file__).with_name(name))
    assert status == 0 and len(report["buffers"]) >= 2
