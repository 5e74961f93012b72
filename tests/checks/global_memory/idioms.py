"""Launches the correct idioms, whole or with a fence, a scope bit, an invalidation or a wait taken out.

`python -m tests.checks.global_memory.idioms` says why each survivor is harmless, or exits with 1.
"""

import argparse
import collections
import functools
import importlib
import itertools
import re
import sys
from pathlib import Path

import numpy as np

import wavesim
from tests.checks.global_memory.guarantees import HARMFUL, trace, verdict
from tests.instructions.case import TARGETS
from wavesim.api.kernel import Kernel
from wavesim.api.result import run_launch
from wavesim.arch import load_arch
from wavesim.isa.hip_source import compiled
from wavesim.isa.loader import assemble
from wavesim.isa.origin import Origin
from wavesim.runtime.kernel import LoadedKernel
from wavesim.runtime.launch import Launch

GROUPS, THREADS = 6, 128
X = np.random.default_rng(0).integers(1, 1000, (GROUPS, THREADS), np.int32)
_SUMS, _PREFIXES = X.sum(0), X.cumsum(0)
EXPECTED = {
    **dict.fromkeys(
        ("atomics", "swap_loop", "last_workgroup", "last_workgroup_fenced", "stream_k", "lock"), _SUMS
    ),
    **dict.fromkeys(("look_back", "packed_look_back"), _PREFIXES),
    **dict.fromkeys(("barrier", "flag_in_lds"), X[:, ::-1]),
    "guarded_maximum": X.max(0),
    "one_value": np.tile(X[0], GROUPS),
    "in_place": X,
    "grid_barrier": np.roll(X, -3, 0),
}
_IN_BOTH = (
    "atomics",
    "one_value",
    "barrier",
    "last_workgroup",
    "stream_k",
    "look_back",
    "lock",
    "grid_barrier",
)
IDIOMS = [
    *(("hip", name) for name in EXPECTED if name != "in_place"),
    *(("triton", name) for name in (*_IN_BOTH, "in_place")),
]
# What is taken out of a line.
MUTATIONS = {
    "invalidate": r"(buffer_(inv|gl\d_inv|wbinvl1)|global_inv)\b.*|buffer_wbinvl1_vol",
    "write-back": r"(buffer_wbl2|global_wb)\b.*",
    "wait": r"s_waitcnt_vscnt.*|s_wait_(load|store)cnt .*|s_waitcnt vmcnt\(\d+\)$|vmcnt\(\d+\) "
    r"|(load|store)cnt_(?=dscnt 0x0$)",
    "scope": r" scope:\w+| (sc0 )?sc1$|(?<=\S) glc( dlc)?$",
    "barrier": r"s_barrier$|s_barrier_wait -1",  # the second goes with its signal
}
CAUGHT, CAUGHT_UNTIMED = "caught", "caught only in the order of an untimed run"


@functools.cache
def assembly(language, name, target):
    if language == "hip":
        text = compiled(Path(__file__).with_suffix(".hip"), load_arch(target), None).read_text()
        # Reading the other kernels and the debug sections would take most of a mutant's time.
        text = re.sub(rf"(?ms)^((?!{name}:)[a-z_]+:) +; @.*?(?=^\t\.section)", r"\1\ns_endpgm\n", text)
        return re.sub(r"(?ms)^\t\.section\t\.debug_.*?(?=^\t\.(section|ident|amdgpu_metadata))", "", text)
    module = importlib.import_module("tests.checks.global_memory.triton_idioms")
    return module.assembly(name, target, load_arch(target).wave_sizes[0])


def _launch(text, name, target, **options):
    kernel = LoadedKernel.alone(assemble(text), load_arch(target), name, Origin(text))
    work, flags, out = (np.zeros(X.size, np.int32) for _ in range(3))
    arguments = [X, work, flags, out, None, None][: len(Kernel(kernel).parameters)]
    lds = 0 if len(arguments) == 4 else 1024
    return Launch.checked(kernel, GROUPS, THREADS, arguments, lds, wavesim.Options(**options))


def run(text, name, target, **options):
    """The result, and whether the output is right."""
    launch = _launch(text, name, target, **options)
    result = run_launch(launch)
    return result, np.array_equal(launch.args[3][: EXPECTED[name].size], EXPECTED[name].ravel())


def mutants(language, name, target):
    """For each executed line that can lose something: the mutation, the line's number, and the new text."""
    text = assembly(language, name, target)
    result, _ = run(text, name, target, timing=False, checks=False)
    lines = [line.partition(";")[0].strip() for line in text.splitlines()]
    for instruction, count in zip(result.program.instructions, result.counts["executions"], strict=True):
        line = lines[instruction.line - 1]
        for mutation, pattern in MUTATIONS.items():
            returns = mutation == "scope" and "atomic" in line and "glc" in line  # there it is no scope
            if count and not returns and re.search(pattern, line):
                changed = text.splitlines()
                changed[instruction.line - 1] = re.sub(pattern, "", line)
                if line.startswith("s_barrier_wait"):
                    signals = [
                        at for at in range(instruction.line) if lines[at].startswith("s_barrier_signal")
                    ]
                    changed[signals[-1]] = ""
                yield mutation, instruction.line, "\n".join(changed)


def errors(text, name, target, timing=True):
    try:
        findings = run(text, name, target, timing=timing, max_instructions=100_000)[0].findings
    except wavesim.KernelFault as fault:
        findings = fault.findings
    return [each for each in findings if each.severity == "error"]


@functools.cache
def judge(language, name, target):
    """A function that gives the verdict on one of `mutants`."""
    whole = _launch(assembly(language, name, target), name, target, timing=False, checks=False)
    workgroups, has_lds_flag = trace(whole), name == "flag_in_lds"
    return lambda mutation, line, text: verdict(
        whole.kernel, _launch(text, name, target).kernel, workgroups, line, mutation, has_lds_flag
    )


def fates(language, name, target):
    """For each mutant: the mutation, the line's number, and how it is caught or the verdict on a survivor."""
    for mutation, line, text in mutants(language, name, target):
        if errors(text, name, target):
            yield mutation, line, CAUGHT
        elif errors(text, name, target, timing=False):
            yield mutation, line, CAUGHT_UNTIMED
        else:
            yield mutation, line, judge(language, name, target)(mutation, line, text)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=TARGETS)
    arguments, counts = parser.parse_args(), collections.defaultdict(collections.Counter)
    for target, (language, name) in itertools.product(arguments.targets, IDIOMS):
        lines = assembly(language, name, target).splitlines()
        for mutation, line, fate in fates(language, name, target):
            counts[fate][mutation] += 1
            if fate != CAUGHT:
                print(f"{target} {language} {name}:{line} {mutation}: {lines[line - 1].strip()}: {fate}")
    for fate, count in counts.items():
        print(f"{count.total():5} {fate}:", ", ".join(f"{count[each]} {each}" for each in MUTATIONS))
    return HARMFUL in counts


if __name__ == "__main__":
    sys.exit(main())
