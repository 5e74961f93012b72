"""What a session's child processes find: the simulated GPU, and ROCm's answers about it."""

import multiprocessing
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import wavesim
from tests.handwritten import kernel
from tests.paths import ROOT
from wavesim.base.tools import find_tool

UNWAITED = "v_mov_b32 v1, 0\nds_write_b32 v1, v0\nds_read_b32 v2, v1\nv_mov_b32 v3, v2"
CHILD = """
import sys, numpy as np
assert "wavesim.api" not in sys.modules and sys.modules["sitecustomize"].is_the_users
import triton, triton.language as tl

@triton.jit
def fill(x, VALUE: tl.constexpr):
    tl.store(x, VALUE)

fill[(1,)](x := np.zeros(1, np.int32), 5)
print(triton.runtime.driver.active.get_current_target().arch, x[0])
"""


def output_of(*words):
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout


def test_a_new_python_inherits_the_gpu_and_its_launches_count(tmp_path, monkeypatch):
    pytest.importorskip("triton")
    (tmp_path / "child.py").write_text(CHILD)
    (tmp_path / "sitecustomize.py").write_text("is_the_users = True")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, (ROOT, tmp_path))))
    before = dict(os.environ)
    with wavesim.simulate("gfx1201", timing=False) as session:
        assert output_of(sys.executable, tmp_path / "child.py") == "gfx1201 5\n"
        (result,) = session.results
    assert (result.variant.constexprs, result.cycles) == ({"VALUE": 5}, None)
    assert before == dict(os.environ)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_childs_findings_reach_the_session():
    faulty = kernel(UNWAITED, group_segment_fixed_size=64)
    with wavesim.simulate("gfx942") as session:
        kernel("s_nop 0").run(1, 1, [np.zeros(1)])
        child = multiprocessing.get_context("fork").Process(target=faulty.run, args=(1, 1))
        child.start()
        child.join()
    assert child.exitcode == 0 and len(session.results) == 2
    assert [each.kind for each in session.findings] == ["missing-wait"]


# AMD's data sheets give these counts of compute units.
@pytest.mark.parametrize(("gpu", "target", "units"), [("mi300x", "gfx942", 304), ("rx9070xt", "gfx1201", 64)])
def test_rocms_probes_are_answered_from_the_config(gpu, target, units, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr("wavesim.frontends.rocm_probes.rocm_roots", list)
    with wavesim.simulate("gfx90a"), wavesim.simulate(gpu):
        info, version = output_of("rocminfo"), output_of("hipconfig", "--version")
        assert output_of("rocm_agent_enumerator") == f"{target}\n"
        assert Path(os.environ["ROCM_PATH"], ".info", "version").read_text().strip() == version
    assert re.search(r"gfx\w+", info)[0] == target and re.search(r"Device Type: +GPU", info)
    assert int(re.search(r"Compute Unit: +(\d+)", info)[1]) == units and re.fullmatch(r"7\.\d+\.\d+", version)


def test_an_installed_rocm_keeps_its_place(tmp_path, monkeypatch):
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    with wavesim.simulate("gfx950"):
        assert os.environ["ROCM_PATH"] == str(tmp_path) and "gfx950" in output_of("rocminfo")
        assert not Path(os.get_exec_path()[0], "hipconfig").exists()


@pytest.mark.parametrize(
    ("source", "refusal"), [("int one() { return 1; }", ""), ("__global__ void k() {}", "not simulated")]
)
def test_hipcc_builds_only_what_needs_no_gpu(source, refusal, llvm_tool, tmp_path):
    pytest.importorskip("triton")
    llvm_tool("clang")
    if find_tool("hipcc"):
        pytest.skip("ROCm is installed")
    (tmp_path / "a.cu").write_text(f"#include <hip/hip_runtime.h>\n{source}\n")
    with wavesim.simulate("gfx942"):
        done = subprocess.run(
            ["hipcc", "-c", "a.cu", "-o", "a.o"], cwd=tmp_path, capture_output=True, text=True
        )
        assert find_tool("hipcc") is None, "wavesim's own kernels need a whole compiler"
    assert refusal in done.stderr and (done.returncode == 0) == (tmp_path / "a.o").exists() == (not refusal)
