"""An option either has its effect or is refused."""

import argparse
import json

import pytest

from tests.paths import NAIVE, ROOT
from wavesim.cli import _launch_options, check, main

TRACE = ROOT / "tests/hardware/sample-v1.json"
SIMULATION = (
    *("--timing all", "--no-checks", "--excess-waits", "--silence hazard", "--exact", "--sample-only"),
    *("--what-if ideal-memory", "--caches warm", "--threads 1", "--max-instructions 9"),
)


def refusal(capsys, *words):
    assert main([*map(str, words), "--json"]) == 2
    return json.loads(capsys.readouterr().out)["error"]["message"]


def test_these_are_all_the_options_of_the_simulation():
    _launch_options.add_simulation_options(parser := argparse.ArgumentParser())
    assert len(vars(parser.parse_args([]))) == len(SIMULATION)


@pytest.mark.parametrize("option", SIMULATION)
@pytest.mark.parametrize(
    "words",
    [
        ("capture", NAIVE, "-o", "never.capture"),
        ("compare", "--rocprof", TRACE),
        ("banks", "--arch", "mi300x", "--access", "ds_read_b32", "lane"),
    ],
    ids=lambda words: words[0],
)
def test_a_command_that_simulates_no_launch_refuses_its_options(capsys, words, option):
    assert option.split()[0] in refusal(capsys, *words, *option.split())


@pytest.mark.parametrize(
    ("command", "words", "unused"),
    [
        ("run", "--no-checks", "--excess-waits"),
        ("run", "--timing off", "--caches warm"),
        ("run", "--counters", "--unit 0"),
        ("capture", "-o never.capture --no-rocprof", "--trace-cu 0"),
    ],
)
def test_an_option_that_the_others_leave_nothing_to_do(capsys, command, words, unused):
    assert refusal(capsys, command, NAIVE, *words.split(), *unused.split()).startswith(unused.split()[0])


def test_a_table_is_not_replayed(capsys, tmp_path):
    (tmp_path / "c.csv").write_text("Dispatch_Id,Kernel_Name,Counter_Name,Counter_Value\n1,k,SQ_WAVES,1")
    assert refusal(capsys, "replay", tmp_path / "c.csv", "--memory", "model").startswith("--memory")


@pytest.mark.parametrize(("words", "timing"), [((), False), (("--timing", "all"), "all")])
def test_check_is_timed_on_request(monkeypatch, words, timing):
    results, simulate = [], check.simulate
    monkeypatch.setattr(check, "simulate", lambda *given: results.append(simulate(*given)) or results[-1])
    assert main(["check", str(NAIVE), *words]) == 0
    assert results[0].options["timing"] == timing


def test_an_unknown_option_names_the_commands_own_help(capsys):
    assert "'wavesim capture --help'" in refusal(capsys, "capture", NAIVE, "-o", "never.capture", "--exact")
