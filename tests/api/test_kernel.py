import gc
import weakref

import numpy as np
import pytest

import wavesim
from tests.paths import TRANSPOSE
from wavesim import InputError, KernelFault

TWO_KERNELS = TRANSPOSE / "transpose.s"


@pytest.fixture(scope="module")
def saxpy(kernels):
    return wavesim.load(kernels / "hip_saxpy_tail" / "gfx942.s")


def vectors(n=1000):
    return np.arange(n, dtype=np.float32), np.ones(n, np.float32)


def test_arrays_are_updated_in_place_and_a_kernel_runs_again(saxpy):
    x, y = vectors()
    for _ in range(2):
        result = saxpy.run(grid=(2,), block=128, args=[1000, 0.5, x, y])
    np.testing.assert_array_equal(y, x + 1)
    assert (result.grid, result.block) == ((2, 1, 1), (128, 1, 1))
    assert result.cycles > 0


def test_timing_changes_no_count(saxpy):
    modes = (False, True, "all")
    untimed, sampled, timed = (saxpy.run(2, 128, [1000, 0.5, *vectors()], timing=mode) for mode in modes)
    assert untimed.cycles is None
    assert untimed.instructions == sampled.instructions == timed.instructions


def test_an_address_reaches_a_strided_array(saxpy):
    x, _ = vectors(64)
    columns = np.ones((8, 8), np.float32, order="F")
    saxpy.run(1, 64, [64, 2.0, x, columns.ctypes.data], reachable=[columns])
    np.testing.assert_array_equal(columns, (2 * x + 1).reshape(8, 8).T)


def test_a_read_only_array_can_be_read_but_not_written(saxpy):
    x, y = vectors()
    x.flags.writeable = False
    saxpy.run(1, 64, [1000, 1.0, x, y])
    np.testing.assert_array_equal(y, x + 1)
    with pytest.raises(KernelFault, match="read-only"):
        saxpy.run(1, 64, [1000, 1.0, y, x])
    np.testing.assert_array_equal(x, np.arange(1000))


def test_an_access_beyond_a_buffer_faults_and_harms_no_neighbour(saxpy):
    x, memory = vectors(4096)
    with pytest.raises(KernelFault, match=r"gfx942\.s:\d+") as caught:
        saxpy.run(1, 64, [4096, 1.0, x, memory[:1024]])
    for part in ("global_load", "wave", "lane", "args[3]"):
        assert part in str(caught.value)
    assert (memory[1024:] == 1).all()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"block": 512}, "over the limit of 256 for hip_saxpy_tail"),
        ({"block": (32, 32, 2)}, "over the limit of 1024 for MI300X"),
        ({"block": 64.0}, "whole number"),
        ({"grid": 0}, "at least 1"),
        ({"grid": (1, 1, 1, 1)}, "one to three dimensions"),
        ({"grid": 2**26}, "counts workgroups, not threads"),
        ({"grid": (2**20, 2**20)}, "over the limit"),
        ({"dynamic_lds": 65537}, "over the limit of 65536"),
        ({"dynamic_lds": -4}, "at least 0"),
        ({"args": [1]}, "takes 4 arguments"),
        ({"args": np.zeros(4)}, "list or a tuple"),
        ({"timing": "some"}, "timing must be"),
        ({"threads": 0}, "threads must be"),
        ({"max_instructions": 0}, "max_instructions must be"),
    ],
)
def test_a_wrong_launch_is_refused_before_anything_runs(saxpy, change, cause):
    x, y = vectors()
    with pytest.raises(InputError, match=cause):
        saxpy.run(**{"grid": 1, "block": 64, "args": [1000, 1.0, x, y]} | change)
    assert (y == 1).all()


def test_a_required_block_size_is_enforced(kernels):
    kernel = wavesim.load(kernels / "fly_tiled_mma" / "gfx942.s")
    with pytest.raises(InputError, match="was compiled for a block of"):
        kernel.run(1, 1)


def test_a_workgroup_that_cannot_be_resident_is_refused(kernels, tmp_path):
    config = tmp_path / "small.yaml"
    config.write_text("inherits: mi300x\nregisters: {vgpr_file: 128}\n")
    kernel = wavesim.load(kernels / "bench" / "gemm_f16.gfx942.s", arch=config)
    with pytest.raises(InputError, match="for lack of VGPRs"):
        kernel.run(1, 256)


def test_one_of_several_kernels_is_chosen_by_name():
    assert wavesim.load(TWO_KERNELS, kernel="padded").name == "padded"
    with pytest.raises(InputError, match="name one of naive, padded"):
        wavesim.load(TWO_KERNELS)
    with pytest.raises(InputError, match="did you mean 'padded'"):
        wavesim.load(TWO_KERNELS, kernel="paded")


def test_code_for_another_gpu_is_refused():
    with pytest.raises(InputError, match=r"gfx942.*gfx90a|gfx90a.*gfx942"):
        wavesim.load(TWO_KERNELS, kernel="naive", arch="mi250x")


@pytest.mark.parametrize("timing", [False, True])
def test_a_finished_launch_lets_go_of_its_arrays_without_the_collector(saxpy, timing):
    saxpy.run(2, 128, [1000, 0.5, *vectors()], timing=timing)
    x, y = vectors()
    watched = weakref.ref(x)
    gc.disable()
    try:
        result = saxpy.run(2, 128, [1000, 0.5, x, y], timing=timing)
        del x
        assert result.instructions and watched() is None
    finally:
        gc.enable()
