"""The instruction tests, on the stand-in for HIP."""

import json

import pytest


@pytest.mark.parametrize(
    ("target", "match"), [("gfx942", "ds_write_b64"), ("gfx1201", "v_add_co_u32"), ("gfx908", "s_addc_u32")]
)
def test_instruction_tests_run_on_a_device(quick_stand_in, as_json, tmp_path, monkeypatch, target, match):
    monkeypatch.setenv("STAND_IN_TARGETS", target)
    family = {"ds": "transfers", "v": "vector_integer", "s": "scalar_integer"}[match.partition("_")[0]]
    words = ("verify", "--family", family, "--match", match, "-o", tmp_path / "report.json")
    status, report = as_json(*words)
    count = report["families"][family]["agrees"]
    assert status == 0 and count and not report["cases"] and not report["device"]["is_hardware"]
    assert json.loads((tmp_path / "report.json").read_text()) == report
    monkeypatch.setenv("STAND_IN_LAUNCH", "skip")
    status, report = as_json(*words)
    assert status == 1 and report["families"][family]["differs"] == count


def test_instruction_tests_need_a_checkout(as_json, tmp_path):
    status, report = as_json("verify", "--checkout", tmp_path)
    assert status == 2 and "clone its source" in report["error"]["message"]
