import csv
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import wavesim
from tests.paths import TRANSPOSE
from wavesim.cli import main

LAUNCH = """code: transpose.s
grid: [$(n / 32), $(n / 32)]
block: [32, 8]
buffers:
  matrix: {dtype: f32, shape: [$n, $n], fill: 3}
  out: {dtype: f32, shape: [$n, $n]}
args: [matrix, out, {i32: $n}]
expect: {buffer: out, equals: matrix}
"""
PARAMS = {"kernel": ["naive", "padded"], "n": [32, 64]}


@pytest.fixture(autouse=True)
def launch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(TRANSPOSE / "transpose.s", tmp_path)
    Path("launch.yaml").write_text(LAUNCH)


@pytest.fixture
def sweep(as_json):
    return lambda *words: as_json("sweep", *words, "--workers", "0")


def transposer(mishap=lambda kernel, n: None):
    """A closure, so that it is sent to workers by value."""
    code = TRANSPOSE / "transpose.s"

    def transpose(arch, kernel, n):
        mishap(kernel, n)
        matrix = np.arange(n * n, dtype=np.float32).reshape(n, n)
        out = np.zeros_like(matrix)
        result = wavesim.load(code, kernel, arch).run((n // 32, n // 32), (32, 8), [matrix, out, n])
        np.testing.assert_array_equal(out, matrix.T)
        return result

    return transpose


def test_rows_are_ranked_on_each_gpu_and_agree_with_single_runs():
    rows = wavesim.sweep("launch.yaml", PARAMS | {"n": [64, 48]}, ["mi300x", "mi325x"], workers=0)
    order = [
        (1, "padded", "pass"),
        (2, "naive", "pass"),
        (None, "naive", "failed"),
        (None, "padded", "failed"),
    ]
    assert [(row["rank"], row["kernel"], row["status"]) for row in rows] == order * 2
    assert [row["arch"] for row in rows] == ["MI300X"] * 4 + ["MI325X"] * 4
    assert "launch.yaml:2: cannot use $(n / 32): 48 / 32 leaves a remainder" in rows[2]["message"]
    single = transposer()("mi300x", "naive", 64)
    assert (rows[1]["cycles"], rows[1]["lds_conflict_cycles"]) == (single.cycles, single.lds_conflict_cycles)


def test_a_wrong_or_faulting_variant_has_no_rank(sweep):
    Path("wrong.yaml").write_text(LAUNCH.replace("$(n / 32)]", "1]"))
    Path("fault.yaml").write_text(LAUNCH.replace("[matrix, out", "[null, out"))
    status, report = sweep("wrong.yaml", "fault.yaml", "launch.yaml", "--param", "n=64", "kernel=naive")
    assert status == 1
    assert [(row["rank"], row["status"]) for row in report["rows"]] == [
        (1, "pass"),
        (None, "wrong result"),
        (None, "fault"),
    ]


def test_upper_case_parameters_are_macros_of_hip_source(llvm_tool, capsys):
    llvm_tool("clang")
    example = str(TRANSPOSE.parent / "hip" / "row_sums.yaml")
    assert main(["sweep", example, "--param", "PAD=0,4", "--workers", "0"]) == 0
    ranked = [line.split()[:3] for line in capsys.readouterr().out.splitlines() if " pass " in line]
    assert ranked == [["1", "4", "pass"], ["2", "0", "pass"]]
    with pytest.raises(wavesim.InputError, match="nothing uses the parameter PADD"):
        wavesim.sweep(example, {"PADD": [1]})


def test_an_interrupted_sweep_resumes():
    def interrupt(done, total):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        wavesim.sweep("launch.yaml", PARAMS, csv="t.csv", workers=0, progress=interrupt)
    done = []
    rows = wavesim.sweep("launch.yaml", PARAMS, csv="t.csv", workers=0, progress=lambda n, _: done.append(n))
    assert done == [4]
    assert rows == wavesim.sweep("launch.yaml", PARAMS, workers=0)


def test_only_rows_that_still_hold_are_reused_and_none_is_lost(sweep):
    def resumed(sizes):
        return sweep("launch.yaml", "--param", f"n={sizes}", "kernel=naive", "--csv", "t.csv")[1]["resumed"]

    assert resumed("32,64,96") == 0
    with open("t.csv") as file:
        rows = [row | {"remark": "mine"} for row in csv.DictReader(file)]
    rows[0]["cycles"] = "7"
    with open("t.csv", "w", encoding="utf-16") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader()
        rows[1]["microseconds"] = rows[1]["microseconds"].replace(".", ",")
        writer.writerows(rows)
    assert resumed("32,64,96") == 1
    with open("transpose.s", "a") as file:
        file.write("; edited\n")
    assert resumed("32") == 0
    assert Path("t.csv").read_text().count("mine") == 3


def test_a_table_of_version_1_is_read_and_kept(sweep):
    sample = Path(__file__).with_name("version1.csv")
    shutil.copy(sample, "t.csv")
    assert sweep("launch.yaml", "--param", "n=32", "kernel=naive", "--csv", "t.csv")[0] == 0
    with open("t.csv") as now, open(sample) as before:
        kept = {row["id"]: row["cycles"] for row in csv.DictReader(now)}
        assert kept.items() > {row["id"]: row["cycles"] for row in csv.DictReader(before)}.items()


@pytest.mark.parametrize(
    "words, message",
    [
        (["--csv", "transpose.s"], "not the table of a sweep"),
        (["--csv", "no/t.csv"], "cannot write"),
        (["--param", "tile=1"], "nothing uses the parameter tile"),
        (["--param", "tile"], "give a name and its values"),
        (["--param", "cycles=1"], "cannot name a parameter"),
        (["--timing", "off"], "timing cannot be off"),
        (["--arch", "gfx942,gfx9"], "unknown GPU"),
    ],
)
def test_a_bad_sweep_is_refused_before_it_runs(sweep, words, message):
    status, report = sweep("launch.yaml", "--param", "n=32", *words)
    assert status == 2 and message in report["error"]["message"]
    assert Path("transpose.s").read_bytes() == (TRANSPOSE / "transpose.s").read_bytes()


def test_a_process_that_dies_costs_one_row():
    dying = transposer(lambda kernel, n: (kernel, n) == ("naive", 32) and os._exit(1))
    rows = wavesim.sweep(dying, PARAMS, "gfx942", workers=1)
    assert [row["status"] for row in rows] == ["ran"] * 3 + ["failed"]
    assert "died" in rows[-1]["message"]


def test_a_cluster_that_loses_a_worker_gives_the_local_table(tmp_path):
    distributed = pytest.importorskip("distributed")
    marker = tmp_path / "lost"

    def die_once(kernel, n):
        if (kernel, n) == ("padded", 32) and not marker.exists():
            marker.write_text(str(os.getpid()))
            os._exit(1)

    variants = ["launch.yaml", transposer(die_once)]
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        remote = wavesim.sweep(variants, PARAMS, "gfx942", scheduler=cluster.scheduler_address)
    assert int(marker.read_text()) != os.getpid()
    assert [row["rank"] is not None for row in remote] == [True] * 8
    assert remote == wavesim.sweep(variants, PARAMS, "gfx942", workers=1)


def test_the_core_imports_no_extra_and_names_a_missing_one():
    script = """
import sys
sys.modules.update(dict.fromkeys(["distributed", "dask", "torch", "triton", "flydsl"]))
from wavesim.cli import main
sys.exit(main(["sweep", "launch.yaml", "--param", "n=32", "--scheduler", "tcp://127.0.0.1:0"]))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 2 and "pip install 'wavesim-gpu[dask]'" in done.stderr


HIP_LAUNCH = """code: k.hip
grid: 1
block: 64
flags: [-Ifirst, -Isecond]
buffers: {x: {dtype: f32, shape: [64]}, want: {dtype: f32, shape: [64], fill: 2}}
args: [x]
expect: [{buffer: x, equals: want}]
"""


@pytest.mark.parametrize("header", ["second/k.h", "first/k.h"], ids=["edited", "shadowed"])
def test_a_row_is_run_again_when_what_the_compiler_read_changes(sweep, llvm_tool, header):
    def resumed_and_status():
        report = sweep("k.yaml", "--arch", "mi300x", "--csv", "t.csv")[1]
        return report["resumed"], report["rows"][0]["status"]

    llvm_tool("clang")
    for folder in ("first", "second"):
        os.mkdir(folder)
    Path("second/k.h").write_text("#define K 2\n")
    Path("k.hip").write_text(
        '#define H "k.h"\n#include H\n__global__ void k(float* x) { x[threadIdx.x] = K; }'
    )
    Path("k.yaml").write_text(HIP_LAUNCH)
    assert [resumed_and_status(), resumed_and_status()] == [(0, "pass"), (1, "pass")]
    Path(header).write_text("#define K 3\n")
    assert [resumed_and_status(), resumed_and_status()] == [(0, "wrong result"), (1, "wrong result")]


SWEEPING_SCRIPT = """
import os, sys, numpy as np, wavesim

def variant(arch):
    import helper
    assert not os.getenv("BROKEN")
    assert helper.IS_RIGHT and open("data.txt").read() == "right"
    open("runs.txt", "a").write("x")
    wavesim.load("transpose.s", "naive").run(1, (32, 8), [*np.zeros((2, 32, 32), np.float32), 32])

if __name__ == "__main__":
    print(wavesim.sweep(variant, {}, "gfx942", csv="t.csv", workers=int(sys.argv[1]))[0]["status"])
"""


@pytest.mark.parametrize(
    "workers, file, text",
    [(1, "helper.py", "IS_RIGHT = False"), (0, "helper.py", "IS_RIGHT = False"), (0, "data.txt", "wrong")],
)
def test_a_functions_row_is_run_again_when_what_it_imports_or_reads_changes(workers, file, text):
    def status():
        words = [sys.executable, "script.py", str(workers)]
        return subprocess.run(words, capture_output=True, text=True, check=True).stdout.strip()

    Path("script.py").write_text(SWEEPING_SCRIPT)
    Path("helper.py").write_text("IS_RIGHT = True")
    Path("data.txt").write_text("right")
    assert [status(), status()] == ["ran", "ran"] and Path("runs.txt").read_text() == "x"
    Path(file).write_text(text)
    assert status() == "wrong result"


@pytest.mark.parametrize("workers", ["0", "1"])
def test_a_functions_row_is_run_again_when_a_variable_that_it_looks_up_changes(workers):
    def status(**variables):
        words = [sys.executable, "script.py", workers]
        return subprocess.check_output(words, text=True, env=os.environ | variables).strip()

    Path("script.py").write_text(SWEEPING_SCRIPT)
    Path("helper.py").write_text("IS_RIGHT = True")
    Path("data.txt").write_text("right")
    assert [status(), status(UNRELATED="1")] == ["ran", "ran"] and Path("runs.txt").read_text() == "x"
    assert status(BROKEN="1") == "wrong result"


def test_a_function_is_timed_by_the_result_that_it_returns():
    once = transposer()

    def twice(arch):
        once(arch, "naive", 64)
        return once(arch, "padded", 32)

    [row] = wavesim.sweep(twice, {}, "gfx942", workers=0)
    assert row["cycles"] == once("gfx942", "padded", 32).cycles


def test_no_cell_is_a_formula_and_the_table_resumes(sweep):
    Path("launch.yaml").write_text(LAUNCH + "comment: $note\n")
    words = "launch.yaml", "--param", "n=32", "kernel=naive", "note==1+1,@A1,-2+3,-4,'=5", "--csv", "t.csv"
    first, second = sweep(*words)[1], sweep(*words)[1]
    assert second["resumed"] == 5 and second["rows"] == first["rows"] and first["rows"][0]["note"] == "=1+1"
    with open("t.csv") as file:
        assert [row["note"] for row in csv.DictReader(file)] == ["'=1+1", "'@A1", "'-2+3", "-4", "''=5"]


def test_the_table_does_not_overwrite_an_input(sweep):
    Path("empty.inc").touch()
    Path("transpose.s").write_text('.include "empty.inc"\n' + Path("transpose.s").read_text())
    status, report = sweep("launch.yaml", "--param", "n=32", "kernel=naive", "--csv", "empty.inc")
    assert status == 2 and "reads that file" in report["error"]["message"]
    assert not Path("empty.inc").read_text()


@pytest.mark.parametrize(
    "options, status",
    [
        ({"checks": False}, "pass (checks off)"),
        ({"silence": ["lds-race"]}, "pass (silenced lds-race)"),
        ({"what_if": "no-conflicts"}, "pass (what if no-conflicts)"),
        ({"sample_only": True}, "incomplete"),
    ],
)
def test_a_status_says_what_was_left_out(options, status):
    [row] = wavesim.sweep("launch.yaml", {"kernel": ["naive"], "n": [512]}, workers=0, **options)
    assert (row["status"], row["rank"]) == (status, 1)


@pytest.mark.parametrize("edited", ["base.yaml", "last.inc", "code/beside.inc"])
def test_a_row_is_run_again_when_a_file_behind_the_config_or_the_code_changes(sweep, edited):
    os.makedirs("code/deep")
    files = {
        "gpu.json": '{"Inherits": "base.yaml"}',
        "base.yaml": "inherits: mi300x\n",
        "launch.yaml": LAUNCH.replace("transpose.s", "code/k.s"),
        "code/k.s": 'top: .include "deep/first.inc"\n' + Path("transpose.s").read_text(),
        "code/deep/first.inc": '.include "beside.inc"\n.INCLUDE "last.inc"\n',
        "code/beside.inc": "",
        "last.inc": "",
    }
    for name, text in files.items():
        Path(name).write_text(text)
    words = "launch.yaml", "--param", "n=32", "kernel=naive", "--arch", "gpu.json", "--csv", "t.csv"
    assert [sweep(*words)[1]["resumed"] for _ in range(2)] == [0, 1]
    Path(edited).write_text(files[edited] + "# edited\n")
    assert sweep(*words)[1]["resumed"] == 0


def test_arrays_that_print_alike_are_not_taken_for_each_other():
    once = transposer()

    def variant(arch, x):
        assert not x.any()
        return once(arch, "naive", 32)

    def statuses(*arrays):
        return [
            row["status"] for row in wavesim.sweep(variant, {"x": arrays}, "gfx942", csv="t.csv", workers=0)
        ]

    zeros, other = np.zeros(2000), np.eye(1, 2000, 1000)[0]
    assert statuses(zeros) + statuses(other) == ["ran", "wrong result"]
    with pytest.raises(wavesim.InputError, match="two values of x differ but print alike"):
        statuses(zeros, other)
