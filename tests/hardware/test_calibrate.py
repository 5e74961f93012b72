"""Calibration, on the stand-in for HIP."""

import fnmatch

import pytest
import yaml

from wavesim.arch import load_arch, stock_names
from wavesim.isa import toolchain
from wavesim.validate.calibrate.calibration import GROUPS
from wavesim.validate.calibrate.probes import ProbeWriter

# Small, so that the probes are.
SMALL = """
inherits: {gpu}
compute_units: 2
dies: 1
matrix: {{cycles: {{replace: true, {matrix}: 32}}}}
timing: {{memory: {{l1: {{kib: 8}}, l2: {{kib: 128}}, last_level: {{kib: 2048}}, dram: {{gb_per_s: 40}}}}}}
"""
ALTERED = """
inherits: small.yaml
clock_mhz: 1700
matrix: {{cycles: {{{matrix}: 48}}}}
lds:
  rules:
    read_b64: {{banks: 64, lanes_per_phase: 32}}
    read_b128: {{banks: 64, lanes_per_phase: 16, lane_order: crossed_16}}
    write_b128: {{lane_order: crossed_8}}
timing:
  fetch: {{taken_branch: 28}}
  alu: {{transcendental_cycles: 24, cycles: {{"v_mul_lo_?32": 12}}}}
  lds: {{read_latency: 72, write_latency: 60}}
  memory:
    scalar_cache: {{latency: 52}}
    l1: {{latency: 140}}
    l2: {{latency: 200}}
    last_level: {{latency: 520}}
    dram: {{latency: 1000, gb_per_s: 25}}
"""


def number_at(arch, path):
    for key in path:
        if hasattr(arch, "keys") and key not in arch:  # an instruction that a pattern stands for
            key = max((pattern for pattern in arch if fnmatch.fnmatchcase(key, pattern)), key=len)
        arch = arch[key] if hasattr(arch, "keys") else getattr(arch, key)
    return arch


@pytest.mark.parametrize(
    ("gpu", "matrix"), [("mi300x", "v_mfma_f32_32x32x8_f16"), ("rx7900xtx", "v_wmma_f32_16x16x16_f16")]
)
def test_calibration_recovers_altered_numbers(quick_stand_in, as_json, tmp_path, monkeypatch, gpu, matrix):
    monkeypatch.setattr("wavesim.validate.calibrate.calibration._REPEATS", 1)
    monkeypatch.setattr("wavesim.validate.calibrate.probes._CLOCK_ROUNDS", 1)
    for name, text in (("small", SMALL), ("altered", ALTERED)):
        (tmp_path / f"{name}.yaml").write_text(text.format(gpu=gpu, matrix=matrix))
    monkeypatch.setenv("STAND_IN_TARGETS", load_arch(gpu).target)
    monkeypatch.setenv("STAND_IN_UNITS", "2")
    monkeypatch.setenv("STAND_IN_MHZ", str(int(load_arch(gpu).clock_mhz)))
    monkeypatch.setenv("STAND_IN_ARCH", str(tmp_path / "altered.yaml"))
    status, report = as_json("calibrate", "--arch", tmp_path / "small.yaml", "-o", tmp_path / "found.yaml")
    assert status == 0 and report["notes"][1:] == []
    found, altered = (load_arch(tmp_path / f"{name}.yaml") for name in ("found", "altered"))
    paths = [tuple(reading["path"]) for reading in report["readings"]]
    clock, *exact, bandwidth = paths
    assert number_at(found, clock) == pytest.approx(1700, rel=0.02)
    assert {p: number_at(found, p) for p in exact} == {p: number_at(altered, p) for p in exact}
    assert number_at(found, ("timing", "alu", "cycles", "v_mul_lo_u32")) == 12
    assert number_at(found, bandwidth) == pytest.approx(25, abs=1)
    written = yaml.safe_load((tmp_path / "found.yaml").read_text())
    assert written["inherits"] == "./small.yaml" and written["source"].startswith("NOT HARDWARE")
    assert len(paths) == 24 and found.grade("timing.lds.read_latency") == "assumed"


def test_a_config_that_leaves_the_probes_nothing_to_measure(quick_stand_in, as_json, tmp_path):
    (tmp_path / "gpu.yaml").write_text("inherits: mi300x\ntiming: {memory: {dram: {gb_per_s: null}}}")
    words = ("--arch", tmp_path / "gpu.yaml", "--only", "bandwidth", "-o", tmp_path / "found.yaml")
    status, report = as_json("calibrate", *words)
    assert status == 2 and "has no number" in report["error"]["message"]


@pytest.mark.parametrize("gpu", stock_names())
def test_llvm_builds_every_probe(gpu, llvm_tool):
    for tool in ("llvm-mc", "ld.lld"):
        llvm_tool(tool)
    writer, target = ProbeWriter(load_arch(gpu)), load_arch(gpu).target
    kernels = [probe.kernel for probes in GROUPS.values() for probe in probes(writer)]
    code = toolchain.code_object(
        writer.dialect.module(kernels, writer.wave_size), "probes", target, writer.wave_size
    )
    assert all(f"{kernel.name}.kd".encode() in code for kernel in kernels)
