"""Slow kernels that people have reported, each beside its mended twin."""

from pathlib import Path

import pytest

from wavesim.launchfile.reader import read_launch

FIELD = Path(__file__).parent / "field"


def profiles(case):
    launches = (read_launch(FIELD / case / f"{name}.yaml") for name in ("bug", "fixed"))
    return [launch.run(sample_only=True, checks=False).profile for launch in launches]


def test_a_loop_beyond_the_instruction_cache_is_slower():
    """ROCm/FlyDSL pull 756. Both run 49,152 FMAs, in loops of 96 KiB and of 8 KiB."""
    bug, fixed = profiles("loop_beyond_icache")
    assert fixed.cycles == pytest.approx(4 * 49152, rel=0.02)
    assert bug.cycles > 2 * fixed.cycles


def test_a_wmma_with_its_operands_in_one_bank_takes_34_cycles_for_32():
    """llvm/llvm-project issue 204254."""
    bug, fixed = profiles("wmma_vgpr_banks")
    assert fixed.cycles == pytest.approx(32 * 1000, rel=0.04)
    assert bug.cycles - fixed.cycles == pytest.approx(2 * 1000, abs=20)


def test_rows_a_multiple_of_512_bytes_apart_get_a_note(llvm_tool):
    """vllm-project/vllm pull 13231."""
    llvm_tool("clang")
    bug, fixed = profiles("stride_cliff_mi300x")
    assert any("multiple of 512 bytes" in note for note in bug.notes)
    assert not any("512" in note for note in fixed.notes)
