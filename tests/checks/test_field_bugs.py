"""Bugs rebuilt from public threads, each with its mended twin. Those of global memory are tested apart."""

from pathlib import Path

import pytest

from wavesim.launchfile.reader import read_launch

FIELD = Path(__file__).parent / "field"
# The findings, and words that they or the explanation of the wrong result have.
ANSWERS = {
    # ROCm/rocm-libraries pull 10410
    "barrier_counts_differ": (["warning barrier-mismatch"], ["wave 0 passes 3 barriers", "wave 1 only 1"]),
    # gwoltman/gpuowl pull 15
    "barrier_out_of_phase": (
        ["error lds-race", "warning barrier-mismatch"],
        ["(bug.hip:9): s_barrier is met by wave 0 at another barrier", "out of step"],
    ),
    # ROCm/hipBLASLt issue 2299
    "buffer_stores_dropped": ([], ["128 lanes of buffer_store_dword", "(bug.hip:6)", "were dropped"]),
    # ROCm/llvm-project pull 1793
    "expert_mode_va_vdst": (["error hazard"], ["overwrites v2", "s_wait_alu depctr_va_vdst(0)"]),
    # ROCm/rocm-libraries pull 9113
    "fnuz_bytes_on_ocp": ([], ["FNUZ", "works in OCP on gfx950", "twice as much"]),
    # ROCm/rocMLIR pull 2426
    "lds_padding_into_mfma": (
        ["warning uninitialized"],
        ["from LDS", "loaded from LDS that was never written"],
    ),
    # pytorch/FBGEMM pull 5857. The guides' s_barrier does not wait for waves that have ended.
    "return_before_barrier": ([], []),
    # llvm/llvm-project pull 100067
    "sgpr_read_hazard_rdna4": (["warning hazard"], ["reads s8", "s_wait_alu depctr_sa_sdst(0)"]),
    # vllm-project/vllm pull 31293
    "unset_lanes_into_wmma": (["warning uninitialized"], ["lanes 4-15, 20-31"]),
    # llvm/llvm-project pull 197267
    "wide_store_sgpr_offset": (["error hazard"], ["0 wait states of the 1 needed"]),
    # llvm/llvm-project issue 222932
    "wmma_addend_overwritten": (["error hazard"], ["overwrites v23, the C of", "4 v_nops"]),
    # vllm-project/vllm pull 53856. Slots 0 to 9 are in use.
    "zero_times_nan_padding": (
        [],
        ["the NaN was loaded from element [10, 0] of args[1] (v)", "multiplies it by 0"],
    ),
}


@pytest.fixture(params=ANSWERS)
def case(request, llvm_tool):
    if (FIELD / request.param / "bug.hip").exists():
        llvm_tool("clang")
    return request.param


def outcome(path):
    launch = read_launch(path)
    return launch.run(timing=False).findings, launch.explain()


def test_a_bug_gets_its_answer(case):
    findings, comparisons = outcome(FIELD / case / "bug.yaml")
    kinds, words = ANSWERS[case]
    assert [f"{each.severity} {each.kind}" for each in findings] == kinds
    text = "\n".join(map(str, [*findings, *comparisons]))
    assert [each for each in words if each not in text] == [], text


def test_its_twin_is_clean(case):
    findings, comparisons = outcome(FIELD / case / "fixed.yaml")
    assert findings == [] and all(comparisons)
