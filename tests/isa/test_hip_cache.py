"""The cache of compiled HIP source gives what the compiler would give now."""

import json
import re
from pathlib import Path

import pytest

from wavesim.arch import load_arch
from wavesim.isa import hip_source

pytestmark = pytest.mark.usefixtures("compiler_log")
KERNEL = "\n__global__ void k(int* x) { *x = 7000 + K; }\n"


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def assembly(*flags):
    return hip_source.compiled(Path("k.hip"), load_arch("gfx942"), hip_source.BuildOptions(flags=flags))


def value(*flags):
    return int(re.search(r"v_mov_b32\S* v\d, (0x1b\w\w)", assembly(*flags).read_text())[1], 16) - 7000


def test_a_new_header_shadows_an_old_one(compiler_log):
    write("k.hip", '#include "deep/outer.h"' + KERNEL)
    write("last/deep/outer.h", '#include "in/tile.h"')
    flags = ("-Imissing at first", "-Ilast")
    # From the place where the compiler looks last to the first, which is beside the including file.
    for number, folder in enumerate(("last", "missing at first", ".", "last/deep")):
        write(f"{folder}/in/tile.h", f"#define K {number}")
        assert value(*flags) == number
    before = compiler_log.read_text()
    write("output.txt", "")
    assert (value(*flags), compiler_log.read_text()) == (3, before)


@pytest.mark.parametrize("operand", ['"extra.h"', "NAME"])
def test_has_include_follows_the_file(operand):
    write(
        "k.hip",
        f'#define NAME "extra.h"\n#if __has_include({operand})\n#define K 1\n#else\n#define K 0\n#endif'
        + KERNEL,
    )
    assert value() == 0
    write("extra.h", "")
    assert value() == 1
    Path("extra.h").unlink()
    assert value() == 0


def test_the_environment_and_option_files_count(monkeypatch):
    write("k.hip", "#include <k.h>" + KERNEL)
    write("options", "-DMORE=0")
    for number in (1, 2):
        write(f"{number}/k.h", f"#define K {number} + MORE")
        monkeypatch.setenv("CPATH", str(number))
        assert value("@options") == number
    write("options", "-DMORE=10")
    assert value("@options") == 12


def test_a_changed_compiler_compiles_again(llvm_tool):
    write("k.hip", KERNEL)
    for number in (1, 2):
        write("wrapper", f'#!/bin/sh\nexec {llvm_tool("clang")} -DK={number} "$@"\n')
        assert value() == number


def test_the_clang_behind_a_wrapper_is_watched(llvm_tool):
    write("k.hip", "#define K 1" + KERNEL)
    record = json.loads(assembly().with_name("inputs.json").read_text())
    assert Path(llvm_tool("clang")).resolve() in [Path(tool).resolve() for tool in record["tools"]]


def test_a_damaged_entry_is_rebuilt():
    write("k.hip", "#define K 1" + KERNEL)
    code = assembly()
    code.write_text(code.read_text().replace("0x1b59", "0x1b5a"))
    assert value() == 1
    for damage in ("", "[]"):
        code.with_name("inputs.json").write_text(damage)
        code.write_text("")
        assert value() == 1
