"""No output looks like an all-clear for what was not checked, or like a real run if it was supposed."""

import json
import re
import shutil
import subprocess

import numpy as np
import pytest

import wavesim
from tests.paths import RESULT_OF_VERSION_1
from wavesim.launchfile.reader import read_launch
from wavesim.report import steps
from wavesim.report.archive import load_report

CASES = [
    (["--no-checks"], "(checks off)"),
    (["--silence", "lds-race"], "(silenced: lds-race)"),
    (["--what-if", "no-conflicts"], "WHAT IF no bank conflicts"),
    (["--what-if", "ideal-memory"], "WHAT IF ideal memory"),
]
SCRIPT = """
import numpy as np, sys, wavesim
from wavesim.frontends.session import current_stream
from wavesim.launchfile.reader import read_launch
from pathlib import Path
stream = current_stream()
stream.run(read_launch(Path(sys.argv[1])).launch.with_options(**stream.options.of_result()))
sys.exit(int(sys.argv[2]))
"""


def headline(out):
    return out.strip().splitlines()[0]


@pytest.mark.parametrize(("options", "words"), CASES)
def test_every_file_of_a_run_has_it_in_its_headline(command, open_page, example, tmp_path, options, words):
    files = ["--html", "a.html", "--perfetto", "a.pftrace", "--save-result", "a.wavesim"]
    status, out, _ = command("run", example / "naive.yaml", *options, *files)
    assert status == 0 and words in headline(out)
    assert words in headline(command("report", "a.wavesim")[1])
    assert words.encode() in (tmp_path / "a.pftrace").read_bytes()
    saved = wavesim.load_result("a.wavesim")
    assert words in saved.figure().texts[0].get_text()
    assert words.strip("()").lower() in repr(saved)
    page = open_page(tmp_path / "a.html")
    assert words.upper() in page.inner_text(".title")
    assert not page.locator(".verdict.good").count()
    assert ("No findings." in page.inner_text("#limits")) == ("--what-if" in options)


@pytest.mark.parametrize(("options", "words"), CASES)
@pytest.mark.parametrize("name", ["run", "check", "banks", "exec"])
def test_every_command_says_so(command, example, tmp_path, name, options, words):
    launch = [example / "naive.yaml"]
    if name == "exec":
        (tmp_path / "script.py").write_text(SCRIPT)
        launch = ["--arch", "mi300x", "script.py", *launch, 0]
    status, out, _ = command(name, *options, *launch)
    if (name, options) == ("check", ["--no-checks"]):
        assert status == 2
        return
    document = json.loads(command(name, "--json", *options, *launch)[1])
    if "--what-if" in options:
        assert words in headline(out) and document["what_if"] == options[1:]
    else:
        expected = "(checks off)" if "--no-checks" in options else "lds-race (silenced)"
        assert any("not checked" in line and expected in line for line in out.strip().splitlines()[:2])
        assert expected in document["not_checked"][0]
    if "no-conflicts" in options:
        assert "lost to bank conflicts" not in out and "other work hides" not in out


def test_a_full_run_has_no_caveat(command, example):
    document = json.loads(command("run", example / "naive.yaml", "--json")[1])
    assert document["not_checked"] == document["what_if"] == []
    assert headline(command("run", example / "naive.yaml")[1]).startswith("PASS: naive")


def test_a_result_says_so_and_its_page_claims_no_loss(example, open_page, tmp_path):
    result = read_launch(example / "naive.yaml").run(checks=False, what_if="no-conflicts")
    assert repr(result).endswith("checks off, what if no bank conflicts>")
    result.html(tmp_path / "a.html")
    page = open_page(tmp_path / "a.html")
    page.fill("#search", "ds_write")
    assert "Lanes on banks".upper() in page.inner_text("#detail").upper()
    assert "lost to bank" not in page.inner_text("body")


def test_the_saved_launch_of_a_script_that_failed_is_no_success(command, example, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    assert command("exec", "--arch=mi300x", "--save-result=a", "script.py", example / "naive.yaml", 3)[0] == 1
    status, out, _ = command("report", "a")
    assert status == 1 and out.startswith("SCRIPT FAILED")


def test_a_result_of_the_first_release_does_not_claim_checks(command, open_page, tmp_path):
    out = command("report", RESULT_OF_VERSION_1, "--html", "a.html", "--save-result", "again")[1]
    assert "(checks unknown)" in headline(out) and command("report", "again")[1] == out
    assert "No findings" not in open_page(tmp_path / "a.html").inner_text("body")


def test_a_page_of_some_cycles_shows_those_with_the_levels_of_the_whole_run(naive, open_page, tmp_path):
    whole = naive.profile.timelines[0].entries
    first, last = (int(whole["done"].max() * share) for share in (0.6, 0.7))
    naive.html(tmp_path / "a.html", cycles=(first, last))
    page = open_page(tmp_path / "a.html")
    page.keyboard.press("s")
    assert page.inner_text("#range") == f"cycles {first:,} to {last:,}"
    assert f"{first:,} to {last:,}" in page.inner_text(".window")

    naive.save(tmp_path / "a")
    (kept,) = steps.windows(load_report(tmp_path / "a"), (first, last), 0, 1 << 20)
    tracks = steps.tracks(kept)
    for cycle in range(*steps.span(kept)):
        in_flight = sum(np.sum((track.issue <= cycle) & (cycle < track.done)) for track in tracks)
        assert in_flight == np.sum((whole["issue"] <= cycle) & (cycle < whole["done"]))


def test_nothing_is_faster_than_an_untimed_run(naive, padded, example, open_page, tmp_path):
    naive.html(tmp_path / "a.html", against=read_launch(example / "naive.yaml").run(timing=False))
    assert not open_page(tmp_path / "a.html").locator(".change").count()
    naive.html(tmp_path / "b.html", against=padded)
    assert open_page(tmp_path / "b.html").locator(".change").count() > 1


def sources_of(result, folder):
    result.save(folder / "saved", sources=folder)
    report = load_report(folder / "saved")
    return sorted({each.file for each in report.sources}), report.edited_sources


def test_an_edited_source_is_not_shown_against_the_assembly(naive, example, open_page, tmp_path):
    text = (example / "transpose.hip").read_text()
    (tmp_path / "transpose.hip").write_text(text, newline="\r\n")
    assert sources_of(naive, tmp_path) == (["transpose.hip"], [])
    (tmp_path / "transpose.hip").write_text(f"// a new first line\n{text}")
    assert sources_of(naive, tmp_path) == ([], ["transpose.hip"])
    naive.html(tmp_path / "a.html", sources=tmp_path)
    shown = open_page(tmp_path / "a.html").inner_text("#source")
    assert "edited since compiling" in shown and not re.search("threadIdx|tile", shown)


def test_nor_against_a_code_object(llvm_tool, example, tmp_path):
    llvm_tool("llvm-objdump")
    build = [llvm_tool("clang"), "-target", "amdgcn-amd-amdhsa", "-mcpu=gfx942", "-nogpulib"]
    subprocess.run([*build, example / "transpose.s", "-o", tmp_path / "k.hsaco"], check=True)
    matrix = np.zeros((32, 32), np.float32)
    result = wavesim.load(tmp_path / "k.hsaco", "naive").run(1, (32, 8), [matrix, matrix.copy(), 32])
    shutil.copy(example / "transpose.hip", tmp_path)
    assert sources_of(result, tmp_path) == (["transpose.hip"], [])
    (tmp_path / "transpose.hip").write_text("\n" + (example / "transpose.hip").read_text())
    assert sources_of(result, tmp_path) == ([], ["transpose.hip"])


def test_nor_against_hip_source_that_was_loaded_before_the_edit(llvm_tool, tmp_path):
    llvm_tool("clang")
    files = {
        "k.h": "__device__ void put(float* x) { x[threadIdx.x] = 1; }\n",
        "k.hip": '#include "k.h"\n__global__ void k(float* x) { put(x); }\n',
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    result = wavesim.load(tmp_path / "k.hip", arch="gfx942").run(1, 64, [np.zeros(64, np.float32)])
    assert {"k.h", "k.hip"} <= set(sources_of(result, tmp_path)[0])
    for name, text in files.items():
        (tmp_path / name).write_text(f"\n{text}")
    assert sorted(sources_of(result, tmp_path)[1]) == ["k.h", "k.hip"]
