import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import wavesim
import wavesim.compiler as wc
from tests.manual import blocks
from tests.paths import ROOT
from wavesim.compiler import _backend
from wavesim.compiler._values import call


@wc.kernel
def scale(a, factor: wc.Float32, rows: wc.Constexpr):
    tile = wc.flat_divide(a, (rows, 8))[:, :, wc.block_idx.x, 0]
    tile[wc.thread_idx.x] *= factor


def compiled(arch="gfx942"):
    a = np.ones((16, 8), np.float32)
    return a, scale(wc.dynamic(a), 3, 8).compile(block=64, arch=arch)


def test_layouts_are_values_until_they_are_lowered(tmp_path):
    kernel = compiled()[1]
    assert "layout<(8,8):(?,1)>" in kernel.ir and "crd2idx" in kernel.ir
    assert "layout" not in kernel.lowered_ir and "crd2idx" not in kernel.lowered_ir
    kernel.dump(tmp_path / "new")
    files = {
        path.name.removeprefix("scale.gfx942."): path.read_text() for path in (tmp_path / "new").iterdir()
    }
    assert files == {
        "ir": kernel.ir,
        "lowered.ir": kernel.lowered_ir,
        "ll": kernel.llvm_ir,
        "s": kernel.assembly,
    }


def test_instructions_carry_their_python_line():
    assembly = compiled()[1].assembly
    before = assembly[: assembly.index("v_mul_f32")]
    line = int(re.findall(r"\.loc\s+\d+ (\d+)", before)[-1])
    assert Path(__file__).read_text().splitlines()[line - 1].endswith("*= factor")


@pytest.mark.parametrize("arch", ["gfx90a", "gfx1250"])
def test_the_code_object_runs(arch, tmp_path, llvm_tool):
    llvm_tool("ld.lld")
    a, kernel = compiled(arch)
    (tmp_path / "scale.hsaco").write_bytes(kernel.code_object())
    wavesim.load(tmp_path / "scale.hsaco").run(2, kernel.block, kernel.args, timing=False)
    assert (a == 3).all()


def test_a_code_object_needs_a_linker(monkeypatch, tmp_path):
    kernel = compiled()[1]
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    with pytest.raises(wavesim.InputError, match=r"needs ld\.lld"):
        kernel.code_object()


def test_the_cache_is_by_content_and_survives_damage(monkeypatch, tmp_path):
    monkeypatch.setattr(_backend, "cache_root", lambda: tmp_path)
    runs, real = [], _backend._child.compile
    monkeypatch.setattr(_backend._child, "compile", lambda *args: runs.append(args) or real(*args))
    first = compiled()[1].assembly
    assert compiled()[1].assembly == first and len(runs) == 1
    (entry,) = (tmp_path / "compiled").iterdir()
    entry.write_bytes(entry.read_bytes()[:-200])
    assert compiled()[1].assembly == first and len(runs) == 2
    assert compiled("gfx950")[1].assembly != first and len(runs) == 3


def test_the_death_of_llvm_is_an_error_and_the_next_kernel_compiles(monkeypatch, tmp_path):
    @wc.kernel
    def fatal(a):
        a[0] = call("amdgcn.tanh", a[0], type=wc.Float32)

    monkeypatch.setattr(_backend, "cache_root", lambda: tmp_path)
    with pytest.raises(wc.CompileError, match=r"LLVM cannot compile this kernel for gfx942: .*tanh"):
        fatal(np.zeros(1, np.float32)).compile(block=64, arch="gfx942")
    assert "v_mul_f32" in compiled()[1].assembly


def test_a_kernel_without_source_still_compiles(run):
    names = {"wc": wc}
    exec("def ramp(a):\n    a[wc.thread_idx.x] = wc.thread_idx.x", names)
    run(wc.kernel(names["ramp"])(a := np.zeros(64, np.int16)))
    assert a.tolist() == list(range(64))


@pytest.mark.parametrize("arch", ["gfx942", "gfx950"])
def test_the_preshuffled_gemm_at_full_size(arch, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    example = runpy.run_path(str(ROOT / "examples" / "04_preshuffle_gemm.py"))
    kernel, grid = example["build"](arch, *np.zeros((3, 4096, 4096), np.float16))
    assert kernel.spills == 0 and "scratch_" not in kernel.assembly
    if arch == "gfx942":
        result = kernel.launch(grid, sample_only=True, checks=False)
        assert result.lds_conflict_cycles == 0
        assert result.summary()["timing"]["hot_loop"]["matrix_utilisation"] >= 0.85


def test_the_code_in_the_manual_runs(tmp_path):
    script = tmp_path / "manual.py"
    script.write_text("\n".join(blocks((ROOT / "docs/compiler.md").read_text(), "python")))
    names = runpy.run_path(str(script))
    np.testing.assert_allclose(names["out"].sum(axis=1), 1, rtol=1e-5)
