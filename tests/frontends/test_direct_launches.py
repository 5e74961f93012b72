"""`Kernel.run` and the bundled compiler, within a session."""

import numpy as np
import pytest

import wavesim
import wavesim.compiler as wc
from tests.paths import TRANSPOSE
from wavesim.launchfile.reader import read_launch

ASSEMBLY = TRANSPOSE / "transpose.s"


@wc.kernel
def racy(values):
    shared = wc.alloc_shared(wc.Float32, (256,))
    shared[wc.thread_id()] = values[wc.thread_id()]
    values[wc.thread_id()] = shared[255 - wc.thread_id()]


def transpose(**options):
    matrix, out = np.arange(2048, dtype=np.float32).reshape(2, 32, 32)
    return wavesim.load(ASSEMBLY, "naive").run(1, (32, 8), [matrix, out, 32], **options)


def test_the_bundled_compilers_launches_are_the_sessions():
    with wavesim.simulate("mi210") as session:
        result = racy(np.zeros(256, np.float32)).launch(grid=1, block=256)
    assert session.results == [result] and result.arch.name == "MI210"
    with pytest.raises(AssertionError, match="lds-race"):
        session.assert_no_findings()
    with pytest.raises(wavesim.InputError, match="needs an arch"):
        racy(np.zeros(256, np.float32)).launch(grid=1, block=256)


def test_the_sessions_gpu_and_options_are_defaults():
    with wavesim.simulate("mi325x", timing=False) as session:
        plain, timed, ideal = transpose(), transpose(timing=True), transpose(what_if="no-conflicts")
    assert session.results == [plain, timed, ideal] and plain.arch.name == "MI325X"
    assert plain.cycles is None and timed.cycles > ideal.cycles
    with wavesim.simulate("gfx1201", what_if="no-conflicts"):
        assert transpose(timing=False).arch.target == "gfx942"


def test_an_unchecked_launch_does_not_pass_for_clean():
    with wavesim.simulate("gfx942") as session:
        racy(np.zeros(256, np.float32)).launch(grid=1, block=256, checks=False)
    with pytest.raises(wavesim.InputError, match="racy ran with checks=False"):
        session.assert_no_findings()


def test_a_direct_launch_is_saved(tmp_path):
    with wavesim.simulate("gfx1201", save_launches=tmp_path):
        transpose()
    saved = read_launch(tmp_path / "1-naive" / "launch.yaml")
    assert saved.run().arch.name == "MI300X"
    [memory] = saved.buffers.values()
    matrix, out = memory.view(np.float32).reshape(2, 32, 32)
    assert (out == matrix.T).all() and matrix[0, 5] == 5


@pytest.mark.parametrize("number", [True, np.array(1, np.int32)], ids=repr)
def test_a_saved_launch_has_the_number_that_the_kernel_got(number, tmp_path):
    @wc.kernel
    def put(out, n):
        out[0] = n

    loaded = wavesim.Kernel(put(out := np.zeros(1, np.int32), 0).compile(block=1, arch="gfx942").loaded)
    with wavesim.simulate("gfx942", save_launches=tmp_path, timing=False):
        loaded.run(1, 1, [out, number])
    saved = read_launch(tmp_path / "1-put" / "launch.yaml")
    saved.run()
    assert next(iter(saved.buffers.values())).view(np.int32).tolist() == [1]


def test_a_saved_launch_has_its_modules_variables(tmp_path, llvm_tool):
    llvm_tool("clang")
    source = tmp_path / "k.hip"
    source.write_text("__constant__ int scale = 1; __global__ void k(int* x, int n) { *x = n * scale; }")
    with wavesim.simulate("gfx942", save_launches=tmp_path):
        kernel = wavesim.load(source)
        kernel.module.variables["scale"].view(np.int32)[...] = 7
        kernel.run(1, 1, [np.zeros(1, np.int32), 3])
    saved = read_launch(next(tmp_path.glob("1-*/launch.yaml")))
    saved.run()
    assert next(iter(saved.buffers.values())).view(np.int32).tolist() == [21]
