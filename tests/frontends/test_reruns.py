"""A session's results run their launches again, on what their memory held then."""

import gc
import weakref

import cloudpickle
import numpy as np
import pytest

import wavesim
from tests.handwritten import kernel
from tests.paths import TRANSPOSE

ASSEMBLY = TRANSPOSE / "transpose.s"
# Adds 1 to the first word of the array that its argument's first word points to.
THROUGH_A_TABLE = """
s_load_dwordx2 s[4:5], s[0:1], 0
s_waitcnt lgkmcnt(0)
s_load_dwordx2 s[6:7], s[4:5], 0
v_mov_b32 v1, 0
s_waitcnt lgkmcnt(0)
global_load_dword v2, v1, s[6:7]
s_waitcnt vmcnt(0)
v_add_u32 v2, 1, v2
global_store_dword v1, v2, s[6:7]
"""


def test_banks_of_an_earlier_launch_leave_the_arrays_alone():
    matrix, out = np.ones((2, 64, 64), np.float32)
    with wavesim.simulate("gfx942") as session:
        wavesim.load(ASSEMBLY, kernel="naive").run((2, 2), (32, 8), [matrix, out, 64])
        out[:] = 7
    report = session.results[0].banks()
    assert report.buffers[0].fixes[0].c == "i ^ ((i >> 5) & 31)" and (out == 7).all()
    assert report.result.cycles == session.results[0].cycles
    assert session.results[0].banks(timing=False).result.cycles is None


def test_each_launch_starts_from_its_own_inputs_also_behind_a_pointer():
    counter, increment = np.zeros(1, np.uint32), kernel(THROUGH_A_TABLE)
    table = np.array([counter.ctypes.data], np.uint64)
    with wavesim.simulate("gfx942") as session:
        increment.run(1, 1, [table], reachable=[counter])
        for _ in range(2):
            increment.run(1, 1, [table])  # which finds the counter by its address
    for number in (2, 0, 1, 1):
        debugger = session.results[number].debug()
        debugger.run_to("global_store_dword")
        assert debugger.read("v2")[0] == number + 1
        debugger.finish()
    assert counter[0] == 3


def test_a_modules_variables_are_those_of_then(llvm_tool, tmp_path):
    llvm_tool("clang")
    (source := tmp_path / "count.hip").write_text(
        "#include <hip/hip_runtime.h>\n__device__ int calls;\n"
        'extern "C" __global__ void count(int* out) { *out = ++calls; }'
    )
    out = np.zeros(1, np.int32)
    with wavesim.simulate("gfx942") as session:
        count = wavesim.load(source)
        for _ in range(3):
            count.run(1, 1, [out.ctypes.data], reachable=[out])
    debugger = session.results[1].debug()
    debugger.finish()
    assert debugger.arguments["out"].tolist() == [2] and count.module.variables["calls"] == 3


def test_tensors_come_typed_and_shaped():
    torch = pytest.importorskip("torch")
    from tests.frontends.triton_kernels import axpy

    with wavesim.simulate("gfx942") as session:
        x = torch.arange(128.0, device="cuda").bfloat16().view(64, 2)[:, 1]
        y = torch.ones(8, 8, device="cuda")
        for _ in range(2):
            axpy[(1,)](x, y, 2.0, 64, 2, BLOCK=64, waves_per_eu=2)
        storage = weakref.ref(y.untyped_storage())
        del x, y
    gc.collect()
    assert storage() is None
    second, odd = session.results[1], np.arange(1, 128, 2)
    assert second.variant.constexprs == {"BLOCK": 64} and second.variant.function is axpy
    assert second.variant.options == {"num_warps": 4, "num_stages": 2, "waves_per_eu": 2}
    debugger = second.debug()
    x, y = debugger.arguments["x"], debugger.arguments["y"]
    assert (x.dtype.name, x.tolist(), debugger.arguments["a"]) == ("bfloat16", odd.tolist(), 2.0)
    assert (y == 1 + 2 * odd.reshape(8, 8)).all()
    debugger.finish()
    assert (y == 1 + 4 * odd.reshape(8, 8)).all()
    assert cloudpickle.loads(cloudpickle.dumps(second)).variant.constexprs == {"BLOCK": 64}


def kept(session):
    def has_inputs(result):
        try:
            return bool(result.debug())
        except wavesim.InputError as error:
            assert "keep_inputs" in str(error)
            return False

    return [has_inputs(each) for each in session.results]


@pytest.mark.parametrize(
    ("keep_inputs", "changes", "expected"),
    [
        (True, True, [True, False, False, True]),  # the first and the latest
        (True, False, [True] * 4),  # which share one copy
        ("all", True, [True] * 4),
        (False, False, [False] * 4),
    ],
)
def test_which_inputs_are_kept(keep_inputs, changes, expected, monkeypatch):
    monkeypatch.setattr("wavesim.runtime.kept_inputs.MOST_KEPT_BYTES", 2500)
    idle, array = kernel("s_nop 0"), np.zeros(1000, np.uint8)
    with wavesim.simulate("gfx942", keep_inputs=keep_inputs) as session:
        for _ in range(4):
            array += changes
            idle.run(1, 1, [array])
    assert kept(session) == expected


def test_a_repeat_that_touches_little_of_a_large_array_copies_nothing():
    idle, array = kernel("s_nop 0"), np.zeros(1 << 23, np.uint8)
    with wavesim.simulate("gfx942") as session:
        for _ in range(2):
            idle.run(1, 1, [array])
    assert kept(session) == [True, False]
