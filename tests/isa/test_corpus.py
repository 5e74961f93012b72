"""Compiler-written assembly, against what LLVM made of the same text."""

import json
import re
import subprocess

import pytest

from tests.paths import KERNELS
from wavesim.isa.loader import load_program

CASES = sorted(f"{path.parent.name}/{path.stem}" for path in KERNELS.glob("*/gfx*.s"))


@pytest.fixture(scope="module", params=CASES)
def case(request):
    return request.param


@pytest.fixture(scope="module")
def program(case):
    return load_program(KERNELS / f"{case}.s")


@pytest.fixture
def binary(case, hardware_data):
    path = hardware_data / ".." / "kernels" / f"{case}.hsaco"
    if not path.exists():
        pytest.skip("the code objects are not beside WAVESIM_HARDWARE_DATA")
    return path


def test_every_instruction_is_known_and_the_kernel_matches_its_launch(case, program):
    launch = json.loads((KERNELS / f"{case}.json").read_text())
    (kernel,) = program.kernels
    assert [i.statement.problem for i in program.instructions if i.statement.problem] == []
    assert (program.target, kernel.name) == (launch["arch"], launch["kernel"])
    assert sum(not argument.hidden for argument in kernel.arguments) == len(launch["args"])


def test_the_code_object_gives_the_same_program(program, binary, llvm_tool, monkeypatch):
    monkeypatch.setenv("WAVESIM_OBJDUMP", llvm_tool("llvm-objdump"))

    def outline(program):
        start = program.instructions[0].address
        code = []
        for s, address, *_ in program.instructions:
            registers = [o for o in s.operands if o.kind in ("v", "a")]
            targets = [o.value - start for o in s.operands if o.kind == "label"]
            code.append((address - start, s.name, s.size, s.encoding, s.waits, s.problem, registers, targets))
        (kernel,) = program.kernels
        # The binary rounds register counts up and keeps no record of what was reserved.
        skipped = ("next_free", "reserve", "inst_pref")
        descriptor = {key: value for key, value in kernel.descriptor.items() if not key.startswith(skipped)}
        return code, descriptor, kernel.entry - start, kernel.arguments, kernel.wave_size, kernel.agprs

    assert outline(load_program(binary)) == outline(program)


def test_offsets_equal_the_disassembly(program, binary, llvm_tool):
    true16 = ["--mattr=+real-true16"] if len(program.target) == 7 else []
    command = [llvm_tool("llvm-objdump"), "-d", *true16, binary]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    rows = [(int(at, 16), word) for word, at in re.findall(r"^\t(\S+).*// ([0-9A-F]{12}):", listing, re.M)]
    theirs = {address - rows[0][0]: word for address, word in rows}
    ours = {i.address - program.instructions[0].address: i.statement for i in program.instructions}
    # LLVM 22 cannot decode a newer compiler's v_wmma_scale, and prints its words one by one.
    for offset, statement in ours.items():
        if theirs.get(offset) == ".long" and statement.name.startswith("v_wmma_scale"):
            theirs[offset] = statement.name
            for inside in range(offset + 4, offset + statement.size, 4):
                theirs.pop(inside, None)
    assert list(ours) == list(theirs)
    assert [s.name for s in ours.values()] == [
        re.sub(r"(_e32|_e64|_dpp|_sdwa)+$", "", w) for w in theirs.values()
    ]
