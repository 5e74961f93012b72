"""`wavesim exec`."""

import json
import re
import subprocess
import sys

import pytest

from tests.manual import blocks
from tests.paths import ROOT
from wavesim.cli import main

# A transpose through an LDS tile with no padding. With "early", it reads a copy that it has not waited for.
TRANSPOSE = """\
import sys
import torch
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

@gluon.jit
def transpose(x, out, early: gl.constexpr):
    layout: gl.constexpr = gl.BlockedLayout([1, 1], [1, 64], [4, 1], [1, 0])
    rows = gl.arange(0, 64, gl.SliceLayout(1, layout))[:, None]
    at = rows * 64 + gl.arange(0, 64, gl.SliceLayout(0, layout))[None, :]
    tile = gl.allocate_shared_memory(gl.float32, [64, 64], gl.SwizzledSharedLayout(1, 1, 1, [1, 0]))
    if early:
        gl.amd.cdna4.async_copy.global_load_to_shared(tile, x + at)
        tile_out = gl.amd.cdna4.async_copy.load_shared_relaxed(tile, layout)  # early
    else:
        tile.store(gl.load(x + at))
        tile_out = tile.permute([1, 0]).load(layout)  # columns
    gl.store(out + at, tile_out)

if __name__ == "__main__":
    x = torch.rand(64, 64).cuda()
    out = torch.empty(32 if "short" in sys.argv else 64, 64, device="cuda")
    for _ in range(2):
        transpose[(1,)](x, out, "early" in sys.argv)  # launch
    print("transposed:", torch.equal(out, x.T))
"""


def line_of(comment):
    return 1 + TRANSPOSE[: TRANSPOSE.index(f"# {comment}")].count("\n")


@pytest.fixture(scope="module")
def script(tmp_path_factory):
    pytest.importorskip("triton")
    path = tmp_path_factory.mktemp("exec") / "transpose.py"
    path.write_text(TRANSPOSE)
    return path


def run(*words):
    return main(["exec", "--arch", "gfx950", *map(str, words)])


def test_conflicts_are_shown_on_the_scripts_lines(script, capsys):
    assert run(script) == 0
    out = capsys.readouterr().out
    assert "transposed: True" in out and "2 launches" in out
    assert re.search(rf"transpose\.py:{line_of('columns')} +transpose +ds_read", out)


def test_an_error_finding_is_status_1_and_json_is_alone_on_stdout(script, capsys):
    assert run("--json", script, "early") == 1
    out, err = capsys.readouterr()
    document = json.loads(out)
    assert "transposed:" in err and len(document["launches"]) == 2
    finding = document["findings"][0]
    assert finding["kind"] == "missing-wait" and f"transpose.py:{line_of('early')}" in finding["location"]
    assert run("--silence", "missing-wait", "--silence", "lds-race", script, "early") == 0


def test_a_fault_names_the_launch(script, capsys):
    assert run(script, "short") == 1
    err = capsys.readouterr().err
    assert f"transpose.py:{line_of('launch')}" in err and "nearest buffer is out" in err
    assert "Traceback" not in err


def test_one_launch_is_reported_and_saved(script, tmp_path, capsys):
    page, saved = tmp_path / "page.html", tmp_path / "saved"
    assert run("--launch", 2, "--html", page, "--save-launches", saved, script) == 0
    assert "Occupancy" in capsys.readouterr().out and page.stat().st_size
    assert [each.name for each in saved.iterdir()] == ["2-transpose"]
    assert main(["banks", str(saved / "2-transpose" / "launch.yaml")]) == 0
    assert run("--launch", 3, script) == 2
    assert "the script made 2" in capsys.readouterr().err


def test_the_example_tunes_a_gemm(capsys):
    pytest.importorskip("triton")
    assert run(ROOT / "examples/triton_gemm/gemm.py", 128) == 0
    out = capsys.readouterr().out
    rows = re.findall(r"([\d.]+) us(  chosen)?\n", out)
    assert len(rows) == 3 and min(rows, key=lambda row: float(row[0]))[1]
    assert "1 launch, and 3 more to measure time" in out
    # The tuning's table, the fastest first, has the times that the script got.
    trials = re.findall(r"BLOCK_M=(\d+) BLOCK_N=\d+ BLOCK_K=\d+ +([\d.]+) +[\d.]+x +(\d+) ", out)
    assert [time for _, time, _ in trials] == sorted((time for time, _ in rows), key=float)
    assert all(int(workgroups) == (128 // int(tile)) ** 2 for tile, _, workgroups in trials)
    assert "it has work for 16 compute units, not 4" in out


def test_banks_gives_the_fix_and_takes_a_script(script, capsys):
    assert run("--banks", script) == 0
    out = capsys.readouterr().out
    assert "Banks of launch 1: transpose" in out and "Fix: XOR swizzle. 0 conflict cycles" in out
    assert main(["banks", "--arch", "gfx950", "--json", str(script)]) == 0
    document = json.loads(capsys.readouterr().out)
    (banks,) = document["banks"]
    assert banks["lds_conflict_cycles"] == document["launches"][0]["lds_conflict_cycles"] > 0
    assert main(["run", str(script)]) == 2 and "wavesim exec" in capsys.readouterr().err


def test_a_stop_at_a_line_shows_tensors_and_the_script_goes_on(script, tmp_path, capsys):
    copy = tmp_path / "renamed.py"  # whose kernel Triton finds in its cache
    copy.write_text(TRANSPOSE)
    place, check = (
        f"renamed.py:{line_of('columns')}",
        "print('LDS has x:', np.isin(debugger.lds('f4')[:64], x).all())",
    )
    assert run(script) == run("--break", place, "--launch", 2, "--eval", check, copy) == 0
    out, err = capsys.readouterr()
    assert f"Stopped at {place} in launch 2" in err and "# columns" in err and "x: float32[64, 64]" in err
    assert "LDS has x: True" in err and out.count("transposed: True") == 2


def test_a_launch_that_faults_stops_first(script, capsys):
    assert run("--break", f"transpose.py:{line_of('columns')}", script, "short") == 1
    err = capsys.readouterr().err
    assert err.index("Stopped at") < err.index("kernel fault")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--break", "transpose.py:2"], "the nearest line that has one is 7"),
        (["--break", "other.py:7"], "it has those of transpose.py"),
        (["--break", "transpose.py"], "takes a place such as"),
        (["--break", "transpose.py:7", "--eval", "1 / 0"], "ZeroDivisionError"),
        (["--eval", "1"], "goes with --break"),
    ],
)
def test_a_stop_that_cannot_be_made_says_why(options, message, script, capsys):
    assert run(*options, script) == 2 and message in capsys.readouterr().err


BENCHMARK = """
import numpy as np, triton, triton.language as tl

@triton.jit
def fill(x, BLOCK: tl.constexpr, VALUE: tl.constexpr):
    tl.store(x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), VALUE)

x = np.zeros(1 << 17, np.float32)
for block in (128, 256):
    print(triton.testing.do_bench(lambda: fill[(len(x) // block,)](x, block, 1)))
assert x.all()
"""


def test_a_note_counts_what_a_benchmark_leaves_out(tmp_path, capsys):
    pytest.importorskip("triton")
    (path := tmp_path / "bench.py").write_text(
        "import torch, triton\n"
        "x = torch.ones(4, device='cuda') * 2\n"
        "triton.testing.do_bench(lambda: torch.empty_like(x)[1:].zero_().sum())\n"
    )
    assert main(["exec", "--arch", "mi300x", str(path)]) == 0
    assert "do_bench's times leave out 2 operations" in capsys.readouterr().out


def test_a_script_that_only_benchmarks_gets_its_report(tmp_path, capsys):
    pytest.importorskip("triton")
    (script := tmp_path / "bench.py").write_text(BENCHMARK)
    assert run("--html", tmp_path / "all.html", "--counters", script) == 0
    out = capsys.readouterr().out
    assert re.search(r"t2 +1 +fill BLOCK=128 +1024x", out) and re.search(r"t4 +1 +fill BLOCK=256 +512x", out)
    assert "BLOCK=256 VALUE=1" in out and "checks off" not in out and "Where the waves" in out
    assert "fill BLOCK=256" in (tmp_path / "all.html").read_text()
    assert run("--sample-only", script) == 1
    out, err = capsys.readouterr()
    assert "only the timed sample ran" in out and "--sample-only leaves" in err


@pytest.mark.parametrize(
    ("source", "status", "message"),
    [
        ("import sys; sys.exit(0)", 0, ""),
        ("import sys; sys.exit(sys.argv[1:] != ['--arch', 'x'])", 0, ""),
        ("import sys; sys.exit(3)", 1, "the script exited with: 3"),
        ("assert 1 == 2, 'wrong'", 1, "AssertionError: wrong"),
        ("def f(:", 2, "is not a Python script"),
        ("import no_such_library", 2, "No module named 'no_such_library'"),
        (None, 2, "cannot read"),
    ],
)
def test_how_a_script_ends(source, status, message, tmp_path, capsys):
    if source:
        (tmp_path / "script.py").write_text(source)
    assert run(tmp_path / "script.py", "--arch", "x") == status
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("library", ["triton", "torch"])
def test_a_missing_extra_gives_the_install_command(library, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.setitem(sys.modules, "triton", None)
    (tmp_path / "script.py").write_text(f"import {library}")
    assert run(tmp_path / "script.py") == 2
    assert "pip install 'wavesim-gpu[triton]'" in capsys.readouterr().err


def test_a_session_imports_no_extra_and_serves_one_that_is_imported_later():
    pytest.importorskip("triton")
    program = """
import sys, wavesim, wavesim.cli.exec, wavesim.frontends.pytest_plugin
with wavesim.simulate("gfx1201"):
    assert not {"torch", "triton", "flydsl", "distributed"} & set(sys.modules)
    import triton
    print(triton.runtime.driver.active.get_current_target().arch)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("gfx1201\n", "")


OWN_SESSION = """
import sys, numpy as np, wavesim, wavesim.compiler as wc

@wc.kernel
def racy(values):
    shared = wc.alloc_shared(wc.Float32, (256,))
    shared[wc.thread_id()] = values[wc.thread_id()]
    values[wc.thread_id()] = shared[255 - wc.thread_id()]

with wavesim.simulate("mi210", checks="unchecked" not in sys.argv) as session:
    racy(np.zeros(256, np.float32)).launch(grid=1, block=256)
assert len(session.results) == 1
"""


def test_a_scripts_own_session_counts(tmp_path, capsys):
    (script := tmp_path / "own.py").write_text(OWN_SESSION)
    assert run("--save-launches", tmp_path, script) == 1
    assert "lds-race" in capsys.readouterr().out
    assert "gfx90a" in (tmp_path / "1-racy" / "kernel.s").read_text()
    assert run(script, "unchecked") == 0
    assert "RAN (checks off)" in capsys.readouterr().out


@pytest.mark.parametrize(("name", "reading"), [("kernel.s", "wavesim.load"), ("data.npz", "np.load")])
def test_saved_launches_replace_no_input(name, reading, tmp_path, capsys):
    (script := tmp_path / "own.py").write_text(OWN_SESSION)
    run("--save-launches", tmp_path, script)
    saved = tmp_path / "1-racy" / name
    before = saved.read_bytes()
    changed = OWN_SESSION.replace("255 -", "255 ^ 1 ^").replace("np.zeros", "np.ones")
    script.write_text(changed.replace("with wavesim", f"{reading}({str(saved)!r})\nwith wavesim"))
    assert run("--save-launches", tmp_path, script) == 2
    assert "as an input" in capsys.readouterr().err and saved.read_bytes() == before


def test_the_guide_shows_what_is_printed_and_its_fix_works(tmp_path, capsys):
    pytest.importorskip("triton")
    example, guide = ROOT / "examples/transpose/gluon_transpose.py", (ROOT / "docs/scripts.md").read_text()
    tools = ["--banks", "--break", "gluon_transpose.py:20", "--eval", re.search("--eval '(.*)'", guide)[1]]
    assert main(["exec", "--arch", "mi300x", *tools, str(example)]) == 0
    printed = "".join(capsys.readouterr())
    shown = "[...]\n".join(blocks(guide, "text")).split("[...]\n")
    assert [part for part in shown if part not in printed] == []
    lines = example.read_text().splitlines()
    lines[16] = "    layout: gl.constexpr = " + re.search(r"Gluon +(.*)", printed)[1]
    (fixed := tmp_path / "fixed.py").write_text("\n".join(lines))
    assert main(["exec", "--arch", "mi300x", "--json", str(fixed)]) == 0
    assert json.loads(capsys.readouterr().out)["launches"][0]["lds_conflict_cycles"] == 0
