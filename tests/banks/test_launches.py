"""The report of a launch, from Python and from the command line."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from tests import handwritten
from tests.manual import blocks
from tests.paths import NAIVE, ROOT
from wavesim.api import banks
from wavesim.banks import recorder as bank_recorder
from wavesim.cli import main
from wavesim.launchfile.reader import read_launch


def banks_of(path, element_bytes=None, **options):
    launch = read_launch(path)
    report = banks.banks_of(launch.launch.with_options(**options), element_bytes)
    assert not any(comparison.mismatches for comparison in launch.compare())
    return report


def test_the_transpose_is_explained_as_json(capsys):
    assert main(["banks", str(NAIVE), "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    # 4 workgroups read 32 columns each, and the 32 lanes of a column take turns on one bank.
    assert report["lds_conflict_cycles"] == 4 * 32 * 31
    line = report["source_lines"][0]
    assert (line["source"], line["ideal_cycles"], line["cycles"], line["degree"]) == (
        "transpose.hip:16",
        128,
        4096,
        32,
    )
    assert report["lds_instructions"][0]["worst"]["phases"][0]["banks"][0] == [[lane] for lane in range(32)]
    assert report["cycles_without_conflicts"] < report["cycles"]


@pytest.mark.parametrize(
    "launch",
    ["gl_async_copy_gemm/gfx950", "gl_tdm_gemm/gfx1250", "tl_splitk_bf16/gfx1100", "hip_histogram/gfx942"],
)
def test_every_conflict_belongs_to_one_buffer(kernels, launch):
    # The last two add to their outputs, which the second, ideal run must not do again.
    report = banks_of(kernels / f"{launch}.json")
    assert sum(buffer.conflict_cycles for buffer in report.buffers) == report.result.lds_conflict_cycles
    for buffer in report.buffers:
        assert all(fix.conflict_cycles < buffer.conflict_cycles for fix in buffer.fixes)


def test_a_sample_is_declared_and_does_not_depend_on_threads(monkeypatch):
    monkeypatch.setattr(bank_recorder, "KEPT_PER_INSTRUCTION", 4)
    body = "s_and_b32 s2, s2, 31\n s_lshl_b32 s2, s2, 2\n v_lshl_add_u32 v0, v0, 7, s2\n ds_write_b32 v0, v0"
    kernel = handwritten.kernel(body)
    one, two = (kernel.banks(256, 64, [], 8192, threads=threads, timing=False) for threads in (1, 2))
    (buffer,) = one.buffers
    assert (buffer.sampled, buffer.start, buffer.end, buffer.conflict_cycles) == (True, 0, 8192, 256 * 62)
    assert "on replay of a sample" in str(one)
    assert (one.instructions, one.buffers) == (two.instructions, two.buffers)


def test_a_padding_that_costs_occupancy_says_so():
    kernel = handwritten.kernel("v_lshlrev_b32 v0, 7, v0\n ds_write_b32 v0, v0")
    assert "occupancy falls from 2 to 1 workgroup per" in str(kernel.banks(1, 64, [], 32768))


@pytest.mark.parametrize("shift, colliding", [(9, 2), (16, 0)])
def test_two_waves_in_one_partition_are_reported(shift, colliding):
    body = f"""v_lshrrev_b32 v1, 5, v0
        v_and_b32 v0, 31, v0
        v_lshlrev_b32 v0, 4, v0
        v_lshl_add_u32 v0, v1, {shift}, v0
        ds_load_b128 v[4:7], v0
        s_wait_dscnt 0"""
    report = handwritten.kernel(body, "gfx1250").banks(1, 64, [], 1 << 17, checks=False)
    (read,) = report.instructions
    assert (read.conflict_cycles, read.partition_cycles) == (0, colliding)
    assert ("Partition conflicts" in str(report)) == bool(colliding)


@pytest.mark.parametrize("copy, fixes", [("tensor_load_to_lds", ["padding"]), ("tensor_store_from_lds", [])])
def test_a_tensor_copy_allows_only_what_its_descriptor_can_do(copy, fixes):
    tile = np.zeros((32, 64), np.float32)
    low, high = tile.ctypes.data & 0xFFFFFFFF, tile.ctypes.data >> 32
    # A descriptor of the whole array: 4-byte elements, 64 x 32 of them, rows 64 apart.
    words = [1, 0, low, high | 2 << 30, 2 << 16, 64 << 16, 32 << 16, 64 << 16, 32, 64, 0, 0]
    steps = [f"{copy} s[0:3], s[4:11]\n s_wait_tensorcnt 0", "ds_load_b32 v1, v0\n s_wait_dscnt 0"]
    if not fixes:
        steps = ["ds_store_b32 v0, v0\n s_wait_dscnt 0", steps[0]]
    setup = [f"s_mov_b32 s{number}, {word}" for number, word in enumerate(words)]
    kernel = handwritten.kernel("\n".join([*setup, "v_lshlrev_b32 v0, 8, v0", *steps]), "gfx1250")
    (buffer,) = kernel.banks(1, 32, [], 8192, reachable=[tile], checks=False).buffers
    assert (buffer.end, buffer.conflict_cycles) == (8192, 31)
    assert [(fix.kind, fix.conflict_cycles) for fix in buffer.fixes] == [(kind, 0) for kind in fixes]


def test_a_kernel_without_lds_has_nothing_to_report(kernels):
    assert "no instruction used the LDS" in str(banks_of(kernels / "hip_saxpy_tail/gfx942.json"))


def test_a_wrong_result_fails_the_command(capsys, tmp_path):
    matrix = np.ones((64, 64), np.float32)
    np.savez(tmp_path / "other.npz", matrix=matrix, transposed=2 * matrix)
    assert main(["banks", str(NAIVE), "--data", str(tmp_path / "other.npz")]) == 1
    assert "wrong result" in capsys.readouterr().out


@pytest.mark.parametrize(
    "words, message",
    [
        ("", "either a launch or --access"),
        ("--access ds_read_b32 lane", "needs --arch"),
        ("--access ds_read_b32 lane --arch gfx942 --grid 2", "--grid goes with a launch"),
        ("--access ds_read_b32 lane --arch gfx942 --loop k", "such as k=4"),
        ("--access ds_read_b32 lane --arch gfx942 --wave 32", "32"),
        ("NAIVE --loop k=2", "--loop goes with --access"),
        ("NAIVE --element-bytes 3", "1, 2, 4, 8 or 16"),
        ("NAIVE --png NAIVE", "already uses that file"),
    ],
)
def test_bad_options_are_explained(capsys, words, message):
    assert main(["banks", *(str(NAIVE) if word == "NAIVE" else word for word in words.split())]) == 2
    assert message in capsys.readouterr().err


def test_the_manual_shows_real_output(capsys, tmp_path, monkeypatch):
    def comparable(text):
        # Predicted times move with every refinement of the timing model.
        return re.sub(r"Predicted: .*", lambda line: re.sub(r"[\d,.]+", "N", line[0]), text)

    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    page = (ROOT / "docs/conflicts.md").read_text()
    sessions = re.findall(r"```console\n\$ wavesim (.*?)(?<!\\)\n(.*?)```", page, re.DOTALL)
    assert len(sessions) == 3
    for command, shown in sessions:
        assert main(shlex.split(command.replace("\\\n", ""))) == 0
        printed = comparable(capsys.readouterr().out)
        for excerpt in comparable(shown).split("[...]\n"):
            assert excerpt in printed
    assert Path("banks.png").read_bytes().startswith(b"\x89PNG")
    exec("\n".join(blocks(page, "python")), {})
