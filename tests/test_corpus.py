"""Compiled kernels give the results that NumPy computed."""

import json

import pytest

from tests.paths import KERNELS, LAUNCHES, name_of
from wavesim.arch.document import Node
from wavesim.launchfile.reader import read_launch
from wavesim.report.summary import summarize

# LLVM 22 is older than Triton's, and prints `.long` for its v_wmma_scale.
UNDECODABLE = ("tl_dot_scaled_mxfp4/gfx1250",)


def checked_run(path, overrides=None, **options):
    launch = read_launch(path, overrides)
    before = launch.compare()
    assert len(before) == len(json.loads(path.read_text())["expect"])
    assert any(comparison.mismatches for comparison in before)
    result = launch.run(**options)
    assert [str(comparison) for comparison in launch.compare() if comparison.mismatches] == []
    assert [str(finding) for finding in result.findings if finding.severity == "error"] == []
    assert [str(finding) for finding in result.findings if finding.kind == "lds-out-of-range"] == []
    return result


@pytest.mark.parametrize("path", LAUNCHES, ids=name_of)
def test_launch(path):
    profile = checked_run(path).profile
    assert profile.cause_cycles.sum() == profile.wave_cycles > 0


@pytest.mark.parametrize("path", [each for each in LAUNCHES if name_of(each) not in UNDECODABLE], ids=name_of)
def test_launch_from_its_code_object(path, hardware_data, llvm_tool):
    llvm_tool("llvm-objdump")
    binary = hardware_data.parent / "kernels" / path.parent.name / f"{path.stem}.hsaco"
    checked_run(path, {"code": Node(str(binary), str(path))}, timing=False)


HIP_ON_RDNA3 = sorted(KERNELS.glob("hip_*/gfx1100.json"))


@pytest.mark.parametrize("target", ["gfx1103", "gfx1151"])
@pytest.mark.parametrize("path", HIP_ON_RDNA3, ids=name_of)
def test_hip_source_on_a_laptop_gpu(path, target, llvm_tool):
    llvm_tool("clang")
    given = {"code": "kernel.hip", "arch": target}
    result = checked_run(path, {key: Node(value, str(path)) for key, value in given.items()})
    assert result.kernel.arch.target == target


@pytest.fixture(scope="module")
def transposes():
    return {
        variant: summarize(read_launch(KERNELS / f"hip_transpose_{variant}" / "gfx942.json").run(), [])
        for variant in ("naive", "padded", "xor")
    }


def test_the_naive_transpose_conflicts_on_its_reads_alone(transposes):
    naive = transposes["naive"]
    # Half a wave reads one column of a tile, all in one bank: its n active lanes lose n - 1 cycles.
    # The matrix has 83 columns, and its 70 rows fall into tiles of 32, 32 and 6.
    assert naive["lds_conflict_cycles"] == 83 * (31 + 31 + 5)
    lines = (KERNELS / "hip_transpose_naive" / "gfx942.s").read_text().splitlines()
    blamed = [each for each in naive["lds_instructions"] if each["conflict_cycles"]]
    assert sum(each["conflict_cycles"] for each in blamed) == naive["lds_conflict_cycles"]
    assert all(lines[each["line"] - 1].split()[0] == each["mnemonic"] == "ds_read_b32" for each in blamed)


@pytest.mark.parametrize("variant", ["padded", "xor"])
def test_the_fixed_transposes_have_no_conflicts_and_are_faster(transposes, variant):
    assert transposes[variant]["lds_conflict_cycles"] == 0
    assert transposes[variant]["cycles"] < transposes["naive"]["cycles"]
