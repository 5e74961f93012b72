import runpy
import subprocess
import sys

import pytest

from tests.compiler.targets import TARGETS
from tests.paths import EXAMPLES

# Where the hardware has what an example needs, by the ISA guides; and what the refusal names elsewhere.
LIMITED = {
    "05": (("gfx908", "gfx90a", "gfx942", "gfx950", "gfx1250"), "no asynchronous copy"),
    "06": (("gfx950", "gfx1250"), "no scaled MMA"),
    "07": (("gfx942", "gfx950", "gfx1201", "gfx1250"), "no sparse MMA"),
    "08": (("gfx1250",), "no tensor data mover"),
}
# A swizzle written for 128-byte rows of banks.
WITH_CONFLICTS = {("04", "gfx1250")}
SCRIPTS = sorted(EXAMPLES.glob("[0-9][0-9]_*.py"))
RUNS = [
    pytest.param(script, target, id=f"{script.stem}-{target}")
    for script in SCRIPTS
    for target in (("gfx942", "gfx1201") if "tuning" in script.name else TARGETS)  # tuning takes seconds
]


@pytest.fixture
def run_example(monkeypatch, tmp_path):
    def run(script, *options):
        monkeypatch.syspath_prepend(EXAMPLES)
        monkeypatch.setenv("WAVESIM_DUMP", str(tmp_path))
        monkeypatch.setattr(sys, "argv", [str(script), *options])
        try:
            runpy.run_path(str(script), run_name="__main__")
        except SystemExit as exit:
            return exit.code
        return 0

    return run


@pytest.mark.parametrize(("script", "target"), RUNS)
def test_example_matches_numpy_and_links(script, target, run_example, capsys, tmp_path, llvm_tool):
    if "torch" in script.name:
        pytest.importorskip("torch")
    status = run_example(script, "--arch", target)
    printed = capsys.readouterr()
    able, refusal = LIMITED.get(script.name[:2], (TARGETS, ""))
    if target not in able:
        assert status == 2
        assert f"{target} has {refusal}" in printed.err
        return
    assert status == 0, printed
    *findings, verdict = printed.out.splitlines()
    assert all(line.startswith("warning[inferred-layout]") for line in findings), printed.out
    assert verdict.startswith("matches NumPy")
    assert verdict.endswith(" 0 of bank conflicts") or (script.name[:2], target) in WITH_CONFLICTS
    (assembly,) = tmp_path.glob("*.s")
    assemble = [llvm_tool("llvm-mc"), "-triple=amdgcn-amd-amdhsa", f"-mcpu={target}", "-filetype=obj"]
    subprocess.run([*assemble, assembly, "-o", tmp_path / "k.o"], check=True)
    subprocess.run([llvm_tool("ld.lld"), "-shared", tmp_path / "k.o", "-o", tmp_path / "k.hsaco"], check=True)


def test_a_wrong_result_fails_an_example(run_example, tmp_path, capsys):
    broken = tmp_path / "broken.py"
    broken.write_text(SCRIPTS[0].read_text().replace("a[i] + b[i]", "a[i] - b[i]"))
    assert run_example(broken) == 1
    assert "differ from NumPy" in capsys.readouterr().out
