"""The cases of calls.hip, which check the results and the error of each call themselves."""

import re
import time
from pathlib import Path

import pytest

from wavesim.api.stream import Stream
from wavesim.arch import load_arch
from wavesim.base.errors import FailedAssertion
from wavesim.runtime.options import Options

LINES = Path(__file__).with_name("calls.hip").read_text().splitlines()


@pytest.fixture
def run(program):
    from wavesim.frontends.hip_program.process import run_program

    def run_case(case, gpus=1, **options):
        stream = Stream(load_arch("gfx942"), Options(**options))
        return run_program(stream, program, [program, case], gpus=gpus), stream.results

    return run_case


def marked_in(case):
    """The kind and the place of each finding that a comment in the case asks for."""
    first = LINES.index(f"CASE({case}) {{")
    numbered = enumerate(LINES[first : LINES.index("}", first)], first + 1)
    return {(mark[1], f"calls.hip:{at}") for at, line in numbered if (mark := re.search(r"// (\S+)$", line))}


@pytest.mark.parametrize(
    "case",
    [
        *("device", "memory", "host_memory", "pools", "symbols", "launches", "modules", "graphs"),
        *("host_polls_for_a_result", "threads_and_children", "device_malloc", "halves_of_one_buffer"),
        *("changed_graphs", "graph_memory_and_capture_errors"),
        *("shared_memory_between_processes", "busy_stream", "ordered_by_a_callback", "reusing_pool"),
        *("growing_array", "registered_behind_a_pointer", "kernel_waits_for_the_host"),
        *("pageable_memory", "host_writes_beside_a_kernel", "trimmed_pool"),
    ],
)
def test_a_right_program_passes_its_checks_without_findings(run, case):
    ending, results = run(case)
    assert (ending.status, ending.failures, ending.findings, ending.unimplemented) == (0, [], [], [])
    assert [finding for result in results for finding in result.findings] == []


def test_each_gpu_has_its_own_memory_variables_and_time(run, capfd):
    ending, results = run("several_gpus", gpus=3)
    assert (ending.status, ending.failures, ending.findings, ending.unimplemented) == (0, [], [], [])
    assert [finding for result in results for finding in result.findings] == []
    kernel, copy = 1000, 10 + 100
    assert list(map(float, capfd.readouterr().out.split())) == pytest.approx([kernel, copy], rel=0.06)


@pytest.mark.parametrize(
    ("case", "gpus"),
    [
        *((case, 1) for case in ("refused_launches", "uses_after_free", "copies_past_the_end")),
        *(("unordered_streams", 1), ("stale_in_a_pool", 1), ("wrong_gpu", 2), ("unmapped_memory", 1)),
        *(("stream_created_later", 1), ("misused_pageable_memory", 1)),
    ],
)
def test_misuse_is_found_on_its_line(run, case, gpus):
    ending, _ = run(case, gpus)
    assert ending.status == 0
    assert {(each.kind, each.location) for each in ending.findings} == marked_in(case) != set()


def test_one_call_launches_on_several_gpus_unless_they_may_wait_for_each_other(run):
    ending, results = run("one_call_for_two_gpus", gpus=2)
    assert (ending.status, ending.failures, ending.findings, len(results)) == (0, [], [], 6)
    assert ["may wait for those of other GPUs" in each for each in ending.unimplemented] == [True]


def test_a_stream_stays_busy_however_long_other_work_takes_to_simulate(run, monkeypatch):
    run_launch = Stream.run
    monkeypatch.setattr(Stream, "run", lambda *args, **named: time.sleep(0.6) or run_launch(*args, **named))
    assert run("busy_stream")[0].status == 0


def test_pageable_memory_needs_xnack(run):
    ending, _ = run("pageable_memory_without_xnack")
    assert ending.status == 0 and "cannot reach without HSA_XNACK=1" in str(ending.failures[0])


def test_a_wait_for_a_store_that_never_comes_is_a_deadlock(run, monkeypatch):
    monkeypatch.setattr("wavesim.frontends.hip_program.reach._MOST_WAITS", 3)
    ending, _ = run("kernel_waits_in_vain")
    assert ending.status == 0 and "deadlock" in str(ending.failures[0])


def test_findings_about_calls_can_be_silenced(run):
    assert run("unordered_streams", silence=["stream-race"])[0].findings == []


def test_new_device_memory_is_unwritten(run):
    _, (result,) = run("unwritten_memory")
    assert [each.kind for each in result.findings] == ["uninitialized"]


def test_events_give_the_predicted_time(run, capfd):
    ending, results = run("streams_and_events")
    assert (ending.status, ending.findings) == (0, [])
    gap = float(capfd.readouterr().out) - results[0].microseconds
    assert -1e-4 < gap < 10  # the time between launches


def test_streams_overlap_as_far_as_there_is_room(run, capfd):
    ending, _ = run("overlap")
    assert (ending.status, ending.findings) == (0, [])
    kernel, copy = 1000, 10 + 100  # a copy is of 5.6 MB, at 56 GB/s
    assert list(map(float, capfd.readouterr().out.split())) == pytest.approx(
        [
            2 * kernel,  # in one stream
            kernel,  # two and a copy, in three streams
            2 * kernel,  # five, in four hardware queues
            2 * kernel,  # the host waits in between
            2 * copy,  # in one direction
            copy,  # in both
            3 * kernel,  # of three workgroups, on one unit
        ],
        rel=0.06,
    )


def test_kernels_print_in_order_with_the_host_and_at_exit(run, capfd):
    _, results = run("printing")
    assert capfd.readouterr().out == "before\ndevice 1 of two\nbetween\ndevice 2 of two\n"
    assert [each.printed for each in results] == ["device 1 of two\n", "device 2 of two\n"]


def test_a_failed_assertion_is_a_fault_with_its_text(run):
    ending, _ = run("failed_assertion")
    (failure,) = ending.failures
    assert ending.status == 0 and isinstance(failure, FailedAssertion) and "number == 1" in str(failure)


def test_an_unimplemented_call_says_its_name(run, capfd):
    ending, _ = run("unimplemented")
    assert (ending.status, ending.unimplemented) == (0, ["hipDestroyTextureObject"])
    assert "hipDestroyTextureObject is not implemented" in capfd.readouterr().err


def test_repeated_launches_share_their_results(run):
    ending, results = run("repeats")
    assert ending.status == 0 and len(results) == 600 and len(set(results)) <= 3


def test_every_answered_call_is_exported(build):
    from wavesim.frontends.hip_program import calling, library, server  # noqa: F401

    assert set(calling.CALLS) - set(library.call_names()) == set()
