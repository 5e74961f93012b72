import numpy as np
import pytest

import wavesim
from tests.handwritten import kernel

STORE = """s_load_dwordx4 s[4:7], s[0:1], 0
    s_waitcnt lgkmcnt(0)
    v_lshl_add_u32 v1, s2, 7, v0
    v_lshlrev_b32 v1, 2, v1
    global_store_dword v1, v0, s[6:7]"""


@pytest.mark.parametrize("threads", [1, 4])
def test_a_stray_access_names_instruction_line_wave_lane_address_and_buffer(threads):
    memory = np.zeros(5000, np.uint32)
    with pytest.raises(wavesim.KernelFault) as caught:
        kernel(STORE).run(30, 128, [np.zeros(1), memory[:455]], threads=threads, timing=False)
    for part in (
        "global_store_dword",
        "k.s:5",
        "workgroup (3,0,0), wave 1, lane 7",
        "address 0x",
        "1820 bytes",
    ):
        assert part in str(caught.value)
    assert not memory[455:].any()


def test_a_null_pointer_is_called_one():
    with pytest.raises(wavesim.KernelFault, match="null pointer"):
        kernel(STORE).run(1, 64, [None, None])


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("again: s_branch again", "budget of 10,000 instructions"),
        ("s_mov_b64 s[4:5], 64\ns_setpc_b64 s[4:5]", "address 0x40, where there is no instruction"),
        ("s_branch .+8", "off the end of the code"),
        ("s_trap 2", "trap 2"),
        ("v_mov_b32 v130, 0", "uses v130, but the descriptor allocates 128 VGPRs"),
        ("global_load_dword v1, v[8:9], off", "never written"),
        ("scratch_store_dword off, v0, off offset:64", "this wave's scratch"),
        (
            "s_movk_i32 s4, 200\ns_set_gpr_idx_on s4, gpr_idx(DST)\nv_mov_b32 v1, 0",
            "indexes 200 registers up",
        ),
    ],
)
def test_a_bad_kernel_faults(body, cause):
    with pytest.raises(wavesim.KernelFault, match=cause):
        kernel(body, private_segment_fixed_size=16).run(1, 64, max_instructions=10_000)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("v_add_f32 v1, v0, v0 sparkle:1", "sparkle"),
        ("v_frobnicate_b32 v1, v0", "v_frobnicate_b32"),
        ("v_add_f64 v[2:3], v0, v[4:5]", "operand 2 must be 2 registers wide"),
        ("s_add_u32 s4, v0, s5", "operand 2 must be scalar"),
        ("v_add_u32 v1, v0", "needs more than 2 operands"),
        ("v_not_b32 v1, v0, v0", "no use for operand 3"),
    ],
)
def test_an_unknown_instruction_or_modifier_is_named_with_its_line(line, cause):
    with pytest.raises(wavesim.InputError, match=f"k.s:2.*{cause}"):
        kernel(f"s_nop 0\n{line}").run(1, 64)


def test_lds_beyond_the_allocation_reads_zero_and_is_reported():
    out = np.ones(64, np.uint32)
    result = kernel("""s_load_dwordx2 s[4:5], s[0:1], 0
        v_lshlrev_b32 v1, 2, v0
        ds_write_b32 v1, v0
        ds_read_b32 v2, v1
        s_waitcnt lgkmcnt(0)
        global_store_dword v1, v2, s[4:5]""").run(1, 64, [out])
    assert not out.any()
    assert [(each.kind, site.line) for each in result.findings for site in each.sites] == [
        ("lds-out-of-range", 3),
        ("lds-out-of-range", 4),
    ]


def test_the_word_in_which_an_array_ends_may_be_swapped_but_not_stored():
    address = "s_load_dwordx4 s[4:7], s[0:1], 0\ns_waitcnt lgkmcnt(0)\nv_mov_b32 v0, 4\n"
    add_to_half = """global_load_dword v3, v0, s[6:7]
        s_waitcnt vmcnt(0)
        v_add_u32 v2, 5, v3
        global_atomic_cmpswap v0, v[2:3], s[6:7]"""
    memory = np.array([1, 2, 3, 4], np.uint16)
    kernel(address + add_to_half).run(1, 1, [None, memory[:3]])
    assert memory.tolist() == [1, 2, 8, 4]
    for body, length in ((add_to_half, 2), ("global_store_dword v0, v0, s[6:7]", 3)):
        with pytest.raises(wavesim.KernelFault, match="4 bytes at address"):
            kernel(address + body).run(1, 1, [None, memory[:length]])


def test_a_word_in_which_an_array_ends_is_not_touched_beyond_it():
    memory = np.arange(1, 9, dtype=np.uint8)
    code = """global_load_dword v2, v0, s[0:1] offset:4
        global_atomic_add v0, v1, s[0:1] offset:4"""
    inputs = {"v0": np.zeros(64, np.uint32), "v1": np.full(64, 0x01010101, np.uint32)}
    after = wavesim.run_snippet(code, "gfx942", inputs, buffers={"s[0:1]": memory[:6]})
    assert (after.read("v2") == 0x7FFB0605).all()
    assert memory.tolist() == [1, 2, 3, 4, 5 + 64, 6 + 64, 7, 8]
