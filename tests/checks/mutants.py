"""Breaks the corpus kernels in the ways that people do. `python -m tests.checks.mutants` prints the rates."""

import collections
import dataclasses
import random
import re
import sys

import wavesim
from tests.paths import KERNELS, name_of
from wavesim.api.result import run_launch
from wavesim.isa.loader import assemble
from wavesim.launchfile.reader import read_launch
from wavesim.runtime.kernel import LoadedKernel

LAUNCHES = sorted(KERNELS.glob("*/gfx*.json"))
# What is deleted, and the finding that should follow.
DELETIONS = {
    "waits": (r"s_waitcnt(_vscnt)? |s_wait_\w+cnt", "missing-wait"),
    "barriers": (r"s_barrier", "lds-race"),
    "ALU waits": (r"s_wait_alu |s_waitcnt_depctr ", "hazard"),
    "nops": (r"[sv]_nop", "hazard"),
}


def _kinds_found(launch, program):
    kernel = LoadedKernel.alone(program, launch.kernel.arch)
    try:
        findings = run_launch(
            dataclasses.replace(launch, kernel=kernel).with_options(timing=False, threads=1)
        ).findings
    except wavesim.KernelFault as fault:
        findings = fault.findings
    return {finding.kind for finding in findings}


def executed(path):
    """The instructions that the launch reaches."""
    result = read_launch(path).run(timing=False, checks=False, threads=1)
    return [
        each
        for each, count in zip(result.program.instructions, result.counts["executions"], strict=True)
        if count
    ]


def is_caught_without(path, deletion, reached):
    """None if the launch reaches nothing of that kind."""
    pattern, kind = DELETIONS[deletion]
    lines = path.with_suffix(".s").read_text().splitlines()
    doomed = {each.line for each in reached if re.match(pattern, lines[each.line - 1].strip())}
    if not doomed:
        return None
    text = "\n".join("" if number in doomed else line for number, line in enumerate(lines, 1))
    return kind in _kinds_found(read_launch(path).launch, assemble(text))


def single_waits(reached):
    return [(each, counter) for each in reached for counter in each.statement.waits]


def is_caught_loosened(path, wait, counter):
    launch = read_launch(path).launch
    waits = {**wait.statement.waits, counter: wait.statement.waits[counter] + 1}
    loose = wait._replace(statement=dataclasses.replace(wait.statement, waits=waits))
    instructions = tuple(
        loose if each.address == wait.address else each for each in launch.kernel.file.instructions
    )
    return "missing-wait" in _kinds_found(
        launch, dataclasses.replace(launch.kernel.file, instructions=instructions)
    )


def sampled_waits(path, reached, count):
    waits = single_waits(reached)
    return random.Random(f"{path.parent.name}/{path.name}").sample(waits, min(count, len(waits)))


def main(waits_per_launch):
    tally = collections.Counter()
    for path in LAUNCHES:
        name, reached = name_of(path), executed(path)
        outcomes = [(each, "", is_caught_without(path, each, reached)) for each in DELETIONS]
        for wait, counter in sampled_waits(path, reached, waits_per_launch):
            place = f"line {wait.line} {counter}({wait.statement.waits[counter]})"
            outcomes.append(("loosened", place, is_caught_loosened(path, wait, counter)))
        for mutation, place, caught in outcomes:
            tally[mutation, caught] += 1
            if caught is False:
                print("survives:", mutation, name, place, flush=True)
    for mutation in (*DELETIONS, "loosened"):
        print(
            f"{mutation}: {tally[mutation, True]} of {tally[mutation, True] + tally[mutation, False]} caught"
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2)
