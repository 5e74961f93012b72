"""The pytest plugin and a session's assertions, on a small kernel library's tests."""

import os
import re
import subprocess
import sys
from collections import namedtuple

import pytest

import wavesim
from wavesim.frontends.pytest_sample import sample_of

LIBRARY = """
import numpy as np
import pytest
from tests.handwritten import loaded
from wavesim.frontends.session import current_stream, submit

def launch(body):
    submit(loaded(body, group_segment_fixed_size=16384), [1], [64], [None, None], 0, {})

READ = "v_lshlrev_b32 v1, {}, v0\\nds_write_b32 v1, v0\\nds_read_b32 v2, v1\\n"
WAIT, USE = "s_waitcnt lgkmcnt(0)\\n", "v_mov_b32 v3, v2"
on_gfx942 = pytest.mark.wavesim("gfx942")

@pytest.fixture
def target():
    return current_stream().arch.target

@pytest.mark.parametrize("size", [1])
def test_everywhere(target, simulated_gpu, size):
    assert target == simulated_gpu.target

def test_plain():
    assert current_stream().arch.target == "gfx942"

@on_gfx942
def test_clean(simulated_gpu):
    launch(READ.format(2) + WAIT + USE)
    simulated_gpu.assert_no_findings()
    simulated_gpu.assert_no_conflicts()
    simulated_gpu.assert_cycles_at_most(100_000)

@on_gfx942
def test_unwaited():
    launch(READ.format(2) + USE)

@pytest.mark.wavesim("gfx942", allow=["missing-wait"])
def test_allowed():
    launch(READ.format(2) + USE)

@on_gfx942
def test_conflicts(simulated_gpu):
    launch(READ.format(7) + WAIT)
    simulated_gpu.assert_no_conflicts()

@on_gfx942
def test_budget(simulated_gpu):
    launch(READ.format(2) + WAIT)
    simulated_gpu.assert_cycles_at_most(10)
"""


def run_library(tmp_path, *options, more=""):
    (tmp_path / "test_library.py").write_text(LIBRARY + more)
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-v", "-p", "wavesim.frontends.pytest_plugin", *options]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    return dict(re.findall(r"::(\S+) (PASSED|FAILED|SKIPPED|ERROR)", done.stdout)), done.stdout + done.stderr


def test_marked_tests_run_on_their_gpus_and_fail_for_cause(tmp_path):
    outcomes, output = run_library(tmp_path)
    targets = ("gfx908", "gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1151", "gfx1201", "gfx1250")
    assert outcomes == {
        **{f"test_everywhere[{target}-1]": "PASSED" for target in targets},
        "test_plain": "FAILED",  # it asks for no GPU
        "test_clean[gfx942]": "PASSED",
        "test_unwaited[gfx942]": "FAILED",
        "test_allowed[gfx942]": "PASSED",
        "test_conflicts[gfx942]": "FAILED",
        "test_budget[gfx942]": "FAILED",
    }
    for cause in ("error[missing-wait]", "cycles to LDS bank conflicts", "the budget is 10"):
        assert cause in output


UNITTEST = """
import unittest

class Plain(unittest.TestCase):
    def test_once(self):
        test_plain()
"""


def test_the_option_runs_unchanged_tests(tmp_path):
    options = "--wavesim", "mi325x,gfx1100", "-k", "plain or clean"
    outcomes, output = run_library(tmp_path, *options, more=UNITTEST)
    assert "not checked: gfx1100 (unittest's tests run once), in 1 test" in output
    assert outcomes == {
        "test_plain[mi325x]": "PASSED",
        "test_plain[gfx1100]": "FAILED",
        "test_clean[mi325x]": "PASSED",
        "Plain::test_once": "PASSED",
    }


def test_an_unknown_gpu_is_a_usage_error(tmp_path):
    outcomes, output = run_library(tmp_path, "--wavesim", "mi301x")
    assert not outcomes and "mi300x" in output and "Traceback" not in output


def test_an_assertion_about_nothing_fails():
    with wavesim.simulate("gfx942", timing=False) as session:
        with pytest.raises(AssertionError, match="no kernel was launched"):
            session.assert_no_conflicts()
        with pytest.raises(wavesim.InputError, match="timing=False"):
            session.assert_cycles_at_most(100)


PARTIAL = """
import wavesim

@pytest.mark.wavesim("gfx942", checks=False, what_if="no-conflicts")
def test_partial_unchecked():
    launch(READ.format(2) + USE)

@on_gfx942
def test_partial_own_session():
    with wavesim.simulate("gfx942", silence=["hazard"]):
        launch(READ.format(2) + USE)
"""


def test_the_summary_says_what_was_left_out_and_no_session_hides_an_error(tmp_path):
    outcomes, output = run_library(tmp_path, "-k", "partial or clean", more=PARTIAL)
    assert list(outcomes.values()) == ["PASSED", "PASSED", "FAILED"]
    for note in (
        "unwritten values (checks off)",
        "WHAT IF no bank conflicts",
        "not checked: hazard (silenced)",
    ):
        assert f"{note}, in 1 test\n" in output


COSTLY = """
LOOP = "s_mov_b32 s4, {}\\nagain: s_sub_u32 s4, s4, 1\\ns_cmp_eq_u32 s4, 0\\ns_cbranch_scc0 again"

@pytest.mark.parametrize("trips", [1000, 400_000])
def test_costly_loop(trips):
    launch(LOOP.format(trips))

def test_costly_after_an_error():
    launch(READ.format(2) + USE)
    launch(LOOP.format(400_000))

@pytest.mark.parametrize("size", [10, 100_000])
def test_costly_tensor(size):
    pytest.importorskip("torch").zeros(size, size, device="cuda")
"""


def test_workers_get_the_gpu_and_a_budget_skips_what_is_too_large_but_hides_no_error(tmp_path):
    pytest.importorskip("torch")
    options = "--wavesim", "gfx942", "--wavesim-budget", "1e6", "--wavesim-sample", "5", "-k", "costly"
    _, output = run_library(tmp_path, "-p", "xdist", "-n", "1", "-rsf", *options, more=COSTLY)
    assert "1 failed, 2 passed, 2 skipped" in output and "error[missing-wait]" in output
    assert "over the budget of 1,000,000 wave-instructions" in output and "10,000,000,000 elements" in output
    assert "went over --wavesim-budget, in 2 tests" in output


def test_a_sample_is_seeded_and_has_every_function():
    def case(name):
        return namedtuple("Item", "nodeid")(name)

    items = [*(case(f"many[{number}]") for number in range(1000)), case("one"), case("other")]
    ten = sample_of(items, 10, seed=0)
    assert len(set(ten)) == 10 and {items[-1], items[-2]} < set(ten)
    assert ten == sample_of(items, 20, seed=0)[:10] != sample_of(items, 10, seed=1)
