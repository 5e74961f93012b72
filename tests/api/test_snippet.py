"""What `run_snippet` takes, gives and refuses."""

import numpy as np
import pytest

import wavesim


def test_a_snippet_takes_and_gives_typed_registers():
    x = np.arange(64, dtype=np.float64)
    after = wavesim.run_snippet("v_add_f64 v[0:1], v[2:3], s[0:1]", "mi300x", {"v[2:3]": x, "s[0:1]": 0.5})
    assert np.array_equal(after.read("v[0:1]", np.float64), x + 0.5)


@pytest.mark.parametrize(
    ("registers", "cause"),
    [
        ({"v0": np.arange(64)}, "v0 takes 4 bytes"),
        ({"w3": 1}, "no register"),
        ({"s0": 1 << 32}, "does not fit"),
    ],
)
def test_a_snippet_refuses_values_that_do_not_fit(registers, cause):
    with pytest.raises(wavesim.InputError, match=cause):
        wavesim.run_snippet("s_nop 0", "gfx942", registers)


@pytest.mark.parametrize(
    ("buffer", "cause"), [([1], "must be a NumPy array"), (np.ones(1, ">u4"), "is big-endian")]
)
def test_a_snippet_refuses_a_buffer_that_a_kernel_cannot_read(buffer, cause):
    with pytest.raises(wavesim.InputError, match=rf"the buffer in s\[0:1\] {cause}"):
        wavesim.run_snippet("s_nop 0", "gfx942", buffers={"s[0:1]": buffer})


@pytest.mark.parametrize(
    "line",
    [
        "buffer_load_dword v0, off, v[4:7], 0",
        "v_cvt_f32_fp8 v0",
        "buffer_store_dword v0, off, a[4:7], 0",
        "s_mov_b32 s0",
        "s_set_gpr_idx_on s0",
        "s_and_b64 exec",
        "s_setvskip",
    ],
)
def test_operands_that_no_assembler_takes_are_refused(line):
    with pytest.raises(wavesim.InputError, match=r"scalar registers|operands"):
        wavesim.run_snippet(line, "gfx942")


def test_megabytes_of_data_are_not_taken_for_code():
    with pytest.raises(wavesim.InputError, match="more than 1 MiB of data"):
        wavesim.run_snippet(".fill 1 << 20, 2, 7", "gfx942")
