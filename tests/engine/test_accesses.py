"""Whole waves, adjoining lanes and loads into registers take short cuts. NumPy says what all must give."""

import mmap

import numpy as np
import pytest

import wavesim
from tests.handwritten import kernel
from wavesim.engine import state
from wavesim.engine.machine import Machine

KERNEL = """s_load_dwordx4 s[4:7], s[0:1], 0
v_lshlrev_b32 v8, 5, v0
s_waitcnt lgkmcnt(0)
global_load_dwordx4 v[0:3], v8, s[4:5]
global_load_dwordx4 v[4:7], v8, s[4:5] offset:16
s_waitcnt vmcnt(0)
{body}
s_waitcnt vmcnt(0) lgkmcnt(0)
global_store_dwordx4 v8, v[0:3], s[4:5]"""
TARGETS = {"gfx942": (64, {}), "gfx1100": (32, {"wavefront_size32": 1})}
GLOBAL_NAMES = {1: "byte", 2: "short", 4: "dword", 8: "dwordx2", 12: "dwordx3", 16: "dwordx4"}
SPACING = {
    "adjoining": lambda lanes, size: np.arange(lanes) * size,
    "only the ends adjoin": lambda lanes, size: np.r_[0, np.arange(lanes - 2, 0, -1), lanes - 1] * size,
    "repeating": lambda lanes, size: np.arange(lanes) * 7 % 24 * size,
}
SOME_LANES = 0x5A5A0FF7


def run(target, body, registers, memory, **options):
    """`registers` are v0 to v7 of each lane, of which v0 to v3 come back."""
    loaded = kernel(KERNEL.format(body=body), target, group_segment_fixed_size=2048, **TARGETS[target][1])
    return loaded.run(1, len(registers), [registers, memory], **options)


def through_lds(instruction):
    """The first 16 bytes of memory for each lane go to the LDS, and come back afterwards."""
    return f"""v_lshrrev_b32 v9, 1, v8
global_load_dwordx4 v[12:15], v9, s[6:7]
s_waitcnt vmcnt(0)
ds_write_b128 v9, v[12:15]
{instruction}
ds_read_b128 v[12:15], v9
s_waitcnt lgkmcnt(0)
global_store_dwordx4 v9, v[12:15], s[6:7]"""


def masked(target, instruction):
    name = "s_mov_b64 exec" if target == "gfx942" else "s_mov_b32 exec_lo"
    return f"{name}, {SOME_LANES}\n{instruction}\n{name}, -1"


def instruction_for(space, loads, size, offset):
    """A load overwrites its own address."""
    last = (size - 1) // 4
    if space == "lds":
        name = f"{'u' if loads and size < 4 else 'b'}{8 * size}"
        operands = f"read_{name} v[0:{last}], v0" if loads else f"write_{name} v0, v[4:{4 + last}]"
        return f"ds_{operands} offset:{offset}"
    name = "u" * (loads and size < 4) + GLOBAL_NAMES[size]
    operands = f"load_{name} v[0:{last}], v0" if loads else f"store_{name} v0, v[4:{4 + last}]"
    return f"global_{operands}, s[6:7]"


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("space, offset", [("global", 0), ("lds", 0), ("lds", 48)])
@pytest.mark.parametrize("loads", [True, False], ids=["load", "store"])
@pytest.mark.parametrize("is_whole", [True, False], ids=["whole", "masked"])
def test_each_lane_moves_its_bytes(target, space, offset, loads, is_whole):
    lanes, random = TARGETS[target][0], np.random.default_rng(0)
    active = [lane for lane in range(lanes) if is_whole or SOME_LANES >> lane & 1]
    for size in GLOBAL_NAMES:
        body = instruction_for(space, loads, size, offset)
        body = body if is_whole else masked(target, body)
        body = through_lds(body) if space == "lds" else body
        for name, spacing in SPACING.items():
            places = spacing(lanes, size)
            registers = random.integers(0, 1 << 32, (lanes, 8), np.uint32)
            memory = random.integers(0, 256, 16 * lanes, np.uint8)
            registers[:, 0] = places - offset  # below zero, it wraps
            expected, expected_memory = registers.copy().view(np.uint8), memory.copy()
            for lane in active:
                place = expected_memory[places[lane] :][:size]
                if loads:
                    expected[lane, :4], expected[lane, :size] = 0, place
                else:
                    place[:] = expected[lane, 16:][:size]
            run(target, body, registers, memory, timing=False, checks=name == "repeating")
            np.testing.assert_array_equal(registers.view(np.uint8), expected, f"{size} bytes, {name}")
            np.testing.assert_array_equal(memory, expected_memory, f"{size} bytes, {name}")


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("space", ["global", "lds"])
def test_lanes_that_add_to_one_word_take_turns(target, space):
    lanes, returns = TARGETS[target][0], "sc0" if target == "gfx942" else "glc"
    registers = np.random.default_rng(0).integers(0, 1000, (lanes, 8), np.uint32)
    registers[:, 0], memory = SPACING["repeating"](lanes, 4), np.arange(4 * lanes, dtype=np.uint32)
    expected, found = memory.copy(), []
    for address, addend in registers[:, [0, 4]]:
        found.append(expected[address // 4 + 2])
        expected[address // 4 + 2] += addend
    body = through_lds("ds_add_rtn_u32 v0, v0, v4 offset:8")
    if space == "global":
        body = f"global_atomic_add v0, v0, v4, s[6:7] offset:8 {returns}"
    run(target, body, registers, memory)
    assert registers[:, 0].tolist() == found and memory.tolist() == expected.tolist()


@pytest.mark.parametrize("lane", [0, 17, 63])
def test_one_lane_beyond_the_array_is_a_fault(lane):
    registers = np.zeros((64, 8), np.uint32)
    registers[lane, 0] = 1024 - 12
    with pytest.raises(wavesim.KernelFault, match=f"lane {lane}"):
        run("gfx942", instruction_for("global", True, 16, 0), registers, np.zeros(1024, np.uint8))


def test_an_offset_takes_a_lane_out_of_the_lds():
    registers, memory = np.zeros((64, 8), np.uint32), np.full(256, 7, np.uint32)
    registers[40, 0] = 2048 - 512
    result = run("gfx942", through_lds("ds_read_b32 v0, v0 offset:512"), registers, memory)
    assert registers[:, 0].tolist() == [7] * 40 + [0] + [7] * 23
    assert result.counts["lds_out_of_range"].sum() == 1


def test_equal_values_at_the_two_offsets_of_a_pair_are_no_polling(monkeypatch):
    activities = []

    def watched(*arguments, run=Machine.run):
        activities.append(run(*arguments))
        return activities[-1]

    monkeypatch.setattr(Machine, "run", watched)
    loop = """s_movk_i32 s8, 20000
again: ds_read2_b32 v[2:3], v0 offset1:1
s_sub_u32 s8, s8, 1
s_cbranch_scc0 again"""
    registers, memory = np.zeros((64, 8), np.uint32), np.ones(256, np.uint32)
    run("gfx942", through_lds(loop), registers, memory, timing=False, checks=False)
    assert set(activities) <= {state.PROGRESSED, None}


def test_a_wave_may_straddle_a_multiple_of_4_gib():
    pages = np.frombuffer(mmap.mmap(-1, (1 << 32) + 4096, access=mmap.ACCESS_COPY), np.uint8)
    memory = np.frombuffer(pages.data[(-pages.ctypes.data - 100) % (1 << 32) :][:256], np.uint32)
    memory[:], registers = np.arange(64), np.zeros((64, 8), np.uint32)
    registers[:, 0] = 4 * np.arange(64)
    run("gfx942", instruction_for("global", True, 4, 0), registers, memory, checks=False)
    assert registers[:, 0].tolist() == list(range(64))
