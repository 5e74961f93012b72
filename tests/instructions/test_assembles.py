"""The cases are made of real instructions, which mean the same as LLVM prints them."""

import dataclasses
import re
import subprocess
from collections import defaultdict

import pytest

from tests.instructions.case import CDNA, TARGETS, default_wave_size
from tests.instructions.families import FAMILIES, cases_of, problems_of

# Forms that the guides describe, and for which LLVM 22 has no syntax.
BEYOND_LLVM = {
    "gfx908": r"v_mfma.*, -[\d.]+$",  # a constant as C
    "gfx942": r"v_mfma_f64.* blgp:",  # it wants neg: for these bits
    "gfx950": r"v_mfma_f64.* blgp:|v_mfma_scale.*, s\d|v_mfma_ld_scale",  # scalar scales; the prefix apart
}


@pytest.fixture
def llvm_mc(llvm_tool):
    def run(lines, target, lanes, halves, *options):
        command = [llvm_tool("llvm-mc"), "-triple=amdgcn-amd-amdhsa", f"-mcpu={target}", *options]
        command += [f"-mattr=+wavefrontsize{lanes},{'-+'[halves]}real-true16"] * (target not in CDNA)
        done = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr[:3000]
        return done.stdout

    return run


def batches(target):
    """Cases by wave size, and by whether they name halves (v0.l): LLVM takes one syntax at a time.

    Those that must fault are left out, as many are wrong on purpose.
    """
    found = defaultdict(dict)
    for case in (case for family in FAMILIES for case in cases_of(family, target) if not case.fault):
        if target in BEYOND_LLVM and re.search(BEYOND_LLVM[target], case.code.strip()):
            continue
        halves = bool(re.search(r"v\d+\.[lh]\b", case.code))
        found[case.wave_size or default_wave_size(target), halves][case.code.strip()] = case
    return found.items()


def standalone(code, number):
    """With labels of its own, as all cases share one file."""
    for label in re.findall(r"(?m)^\s*([A-Za-z_.][\w.]*):", code):
        code = re.sub(rf"(?<![\w.]){re.escape(label)}\b", f"{label}_{number}", code)
    return code


@pytest.mark.parametrize("target", TARGETS)
def test_llvm_assembles_every_case(target, llvm_mc):
    for syntax, cases in batches(target):
        lines = [standalone(code, number) for number, code in enumerate(cases)]
        llvm_mc(lines, target, *syntax, "-filetype=null")


@pytest.mark.parametrize("target", ["gfx950", "gfx1100", "gfx1250"])
def test_disassembled_modifiers_mean_the_same(target, llvm_mc):
    """LLVM prints halves, op_sel and DPP controls differently from how they can be written."""
    failures, compared = [], 0
    for (lanes, halves), cases in batches(target):
        lines = [code for code in cases if re.fullmatch(r"v_.*(16|op_sel|_dpp|_sdwa).*", code)]
        # LLVM prints 1.0 for an inline constant of v_pk_fmac_f16, but reads it as another number.
        lines = [line for line in lines if not re.search("mma|mfma|v_pk_fmac_f16", line)]
        listing = llvm_mc(lines, target, lanes, halves, "-show-encoding")
        printed = llvm_mc(re.findall(r"encoding: (\[.*\])", listing), target, lanes, True, "-disassemble")
        for line, again in zip(lines, re.findall(r"v_.*", printed), strict=True):
            if re.sub("_e32|_e64", "", again).split() != line.split():
                compared += 1
                problems = problems_of(dataclasses.replace(cases[line], code=again), target)
                failures += [f"{line} as {again}: {problem}" for problem in problems]
    assert compared
    assert not failures, "\n".join(failures[:40])
