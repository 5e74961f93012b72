"""Rewrite wavesim/arch/mnemonics.txt from what llvm-mc accepts: `python tools/probe_mnemonics.py`.

It disassembles every opcode of every encoding, then assembles variations of what came back.
"""

from __future__ import annotations

import itertools
import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

LLVM_MC = os.environ.get("LLVM_MC", "llvm-mc-22")
TABLE = Path(__file__).parent.parent / "wavesim" / "arch" / "mnemonics.txt"
TARGETS = {
    "gfx908": 9,
    "gfx90a": 9,
    "gfx942": 9,
    "gfx950": 9,
    "gfx1100": 11,
    "gfx1150": 11,
    "gfx1200": 12,
    "gfx1250": 12,
}
OLD_NAME_TARGETS = {"gfx803": 9, "gfx1030": 11}
HEADER = """\
# Written by tools/probe_mnemonics.py from LLVM 22's assembler and disassembler.
# mnemonic, encoding, suffixes, operand types, targets; or alias, =mnemonic, targets.
# Types: w 32-bit, q 64-bit integer, d f64, h f16, b bf16, H and B pairs of them,
# s 16-bit integer, - takes no constant.
"""


class Format(NamedTuple):
    encoding: str
    prefix: int
    opcode_shift: int
    opcode_bits: int
    first_words: tuple[int, ...] = (0,)
    later_words: tuple[int, ...] = (0,)


SOURCES = tuple(a | b << 9 | c << 18 for a, b, c in itertools.product((264, 0), (272, 0), (288, 0, 124)))
PACKED_SOURCES = tuple(sources | bits << 27 for sources in SOURCES for bits in (3, 0, 1))
COMMON = (
    Format("sop2", 0x80000000, 23, 7),
    Format("sopk", 0xB0000000, 23, 5),
    Format("sop1", 0xBE800000, 8, 8),
    Format("sopc", 0xBF000000, 16, 7),
    Format("sopp", 0xBF800000, 16, 7),
    Format("vop2", 0, 25, 6, (264, 0)),
    Format("vopc", 0x7C000000, 17, 8, (264,)),
    Format("vop1", 0x7E000000, 9, 8, (264, 0)),
)
NO_BASE = (0, 0x7F << 16, 0x7C << 16, 0x7D << 16)
IMAGE = Format("mimg", 0xF0000000, 18, 8, (0x100, 0x1100, 0x9F80, 0xF80, 0x300))
RDNA = (
    Format("vop3", 0xD4000000, 16, 10, (0, 0x7E), SOURCES),
    Format("vop3p", 0xCC000000, 16, 8, (1 << 14, 0), PACKED_SOURCES),
    Format("vinterp", 0xCD000000, 16, 5, (0,), SOURCES),
    Format("ldsdir", 0xCE000000, 20, 2),
    Format("vopd", 0xCA000100, 17, 5, (0,), (0x101 | 1 << 9, 0x101)),
    Format("ds", 0xD8000000, 18, 8, (0, 1 << 17)),
    Format("exp", 0xF8000000, 0, 0),
)
FORMATS = {
    9: (
        *COMMON,
        Format("smem", 0xC0000000, 18, 8, (1 << 17, 0)),
        Format("vop3", 0xD0000000, 16, 10, (0,), SOURCES),
        Format("vop3p", 0xD3800000, 16, 7, (1 << 14, 0, 1 << 15, 1 << 11), PACKED_SOURCES),
        Format("vintrp", 0xD4000000, 16, 2),
        Format("ds", 0xD8000000, 17, 8, (0, 1 << 16)),
        Format("flat", 0xDC000000, 18, 7),
        Format("scratch", 0xDC004000, 18, 7, (0, 1 << 13), NO_BASE),
        Format("global", 0xDC008000, 18, 7, (0, 1 << 13), NO_BASE),
        Format("mubuf", 0xE0000000, 18, 7, (0, 1 << 16)),
        Format("mtbuf", 0xE8000000, 15, 4),
        IMAGE,
        Format("exp", 0xC4000000, 0, 0),
    ),
    11: (
        *COMMON,
        *RDNA,
        Format("smem", 0xF4000000, 18, 8, (0,), (0, 0x7C << 25)),
        Format("flat", 0xDC000000, 18, 7, (0, 1 << 14), NO_BASE),
        Format("scratch", 0xDC010000, 18, 7, (0,), NO_BASE),
        Format("global", 0xDC020000, 18, 7, (0, 1 << 14), NO_BASE),
        Format("mubuf", 0xE0000000, 18, 8, (0, 1 << 14)),
        Format("mtbuf", 0xE8000000, 15, 4),
        IMAGE,
    ),
    12: (
        *COMMON,
        *RDNA,
        Format("vopd", 0xCF000100, 12, 6, (8 << 18,), (0x102 | 2 << 56, 0x102 | 2 << 56 | 2 << 40)),
        Format("vopd", 0xCF008100, 18, 6, (0,), (0x103 | 4 << 56, 0x103 | 4 << 56 | 2 << 40)),
        Format("smem", 0xF4000000, 13, 8, (0,), (0, 0x7C << 25)),
        Format("flat", 0xEC000000, 14, 8, (0x7C, 0), (0, 1 << 20)),
        Format("scratch", 0xED000000, 14, 8, (0x7C, 0)),
        Format("global", 0xEE000000, 14, 8, (0x7C, 0), (0, 1 << 20)),
        Format("mubuf", 0xC4000000, 14, 7, (0,), (1 << 23, 0, 1 << 20 | 1 << 23)),
        Format("mtbuf", 0xC4200000, 14, 4, (0,), (1 << 23,)),
        Format("mimg", 0xD0000000, 14, 8, (1 << 22, 0x3C00010, 3 << 22), (0, 0x7C7C0000 << 32 | 0x7C << 24)),
        Format("mimg", 0xD0400001, 14, 8, (0,), (0x7C000000 << 0 | 0x7C7C0400 << 32, 0x7C7C0400 << 32)),
        Format("mimg", 0xE4000000, 14, 8, (1 << 22,)),
    ),
}
# A scaled matrix instruction is two VOP3P instructions: one that loads the scales, then the product.
SCALE_LOADS = {
    "gfx950": (0x00020100_D3AC0000, 0x00020300_D3AC0000, 0x18020100_D3AC4000),
    "gfx1250": tuple(high << 32 | low for high in (0x04020100, 0x20100) for low in (0xCC350000, 0xCC3A0000)),
}
# The first of these that the assembler turns into an inline constant gives an operand's type.
TYPE_PROBES = {
    "q": ("0x3ff0000000000000", "1.0"),
    "h": ("0x3c00", "1.0"),
    "b": ("0x3f80", "1.0"),
    "w": ("0x3f800000", "1.0"),
    "s": ("-1", "-1"),
    "half": ("0xffff", "-1"),  # tells one half from a pair of them
}
OLD_NAMES = {
    "v_mul_lo_u32": ("v_mul_lo_i32",),
    "global_atomic_csub_u32": ("global_atomic_csub",),
    "global_atomic_cmpswap_f32": ("global_atomic_fcmpswap",),
    "global_load_addtid_b32": ("global_load_dword_addtid",),
    "global_store_addtid_b32": ("global_store_dword_addtid",),
}
TRUE16_MODES = ("-real-true16", "+real-true16")
SUFFIX = re.compile(r"_(e32|e64|dpp|sdwa|e64_dpp)$")
Samples = dict[str, tuple[str, str]]  # mnemonic: (encoding, a line that uses it)


def run_mc(target: str, lines: list[str], *options: str) -> subprocess.CompletedProcess[str]:
    command = [LLVM_MC, "-triple=amdgcn-amd-amdhsa", f"-mcpu={target}", "-show-encoding", *options]
    done = subprocess.run(command, input="\n".join(lines) + "\n", capture_output=True, text=True)
    if done.returncode < 0:
        if len(lines) == 1:
            return subprocess.CompletedProcess(command, 1, "", "")
        halves = [
            run_mc(target, half, *options) for half in (lines[: len(lines) // 2], lines[len(lines) // 2 :])
        ]
        return subprocess.CompletedProcess(command, 1, "".join(half.stdout for half in halves), "")
    return done


def assemble(target: str, lines: list[str]) -> list[tuple[str, int] | None]:
    """Each line as LLVM prints it, with its size; None where it is rejected."""
    labelled = [f"L{i}:\n{line}" for i, line in enumerate(lines)]
    output = "".join(run_mc(target, labelled, f"-mattr={mode}").stdout for mode in TRUE16_MODES)
    results: list[tuple[str, int] | None] = [None] * len(lines)
    for index, text, encoding in re.findall(r"^L(\d+):\s*\n\t(.*?)\s*; encoding: \[(.*)\]", output, re.M):
        results[int(index)] = (text, encoding.count(",") + 1)
    return results


def bit_patterns(target: str, form: Format) -> Iterator[int]:
    for opcode, first, later in itertools.product(range(1 << form.opcode_bits), *form[4:]):
        pattern = form.prefix | opcode << form.opcode_shift | first | later << 32
        yield pattern
        if form.encoding == "vop3p":
            yield from (scale | pattern << 64 for scale in SCALE_LOADS.get(target, ()))


def disassemble(target: str, generation: int) -> Samples:
    seen: dict[str, str] = {}
    for form in FORMATS[generation]:
        lines = [
            "[" + ",".join(map(str, bits.to_bytes(16 if bits >> 96 else 12, "little"))) + "]"
            for bits in bit_patterns(target, form)
        ]
        modes = TRUE16_MODES if form.encoding in ("vop1", "vop3") else TRUE16_MODES[:1]
        output = "".join(run_mc(target, lines, "-disassemble", f"-mattr={mode}").stdout for mode in modes)
        for text, encoded in re.findall(r"^\t(\w.*?)\s*; encoding: \[(.*)\]", output, re.M):
            word = int.from_bytes(bytes(int(byte, 16) for byte in encoded.split(",")[:4]), "little")
            if encoding_of(word, generation) == form.encoding:
                for part in text.split(" :: "):
                    seen.setdefault(part, form.encoding)
    # The disassembler prints more than the assembler takes. A VOP3 form takes a constant in every source.
    is_valid = dict(zip(seen, map(bool, assemble(target, list(seen))), strict=True))
    by_name = defaultdict(list)
    for text in seen:
        by_name[SUFFIX.sub("", text.split()[0])].append(text)
    return {
        name: (seen[texts[0]], max(texts, key=lambda text: (is_valid[text], "_e64" in text)))
        for name, texts in by_name.items()
    }


def encoding_of(word: int, generation: int) -> str:
    """The format with the longest prefix that `word` starts with."""
    best = (0, "")
    for form in FORMATS[generation]:
        shift = form.opcode_shift + form.opcode_bits
        shift = (
            {"flat": 24, "scratch": 24, "global": 24}.get(form.encoding, shift) if generation == 12 else shift
        )
        mask = -1 << (26 if form.encoding == "exp" else shift)
        if form.encoding in ("flat", "scratch", "global") and generation < 12:
            mask |= 3 << (14 if generation == 9 else 16)
        elif form.encoding in ("smem", "vopd", "mimg") or (form.encoding == "mtbuf" and generation < 12):
            mask = -1 << (24 if form.prefix >> 24 == 0xCF else 26)
        elif form.encoding == "mubuf" and generation < 12:
            mask = -1 << 26
        if word & mask == form.prefix & mask:
            best = max(best, ((mask & 0xFFFFFFFF).bit_count(), form.encoding))
    return best[1]


def known_names(target: str, names: list[str]) -> set[str]:
    """The names that the assembler recognises, whatever it then says of the missing operands."""
    known = set()
    for mode in TRUE16_MODES:
        errors = run_mc(target, names, f"-mattr={mode}").stderr
        unknown = re.findall(r":(\d+):\d+: error: (?:invalid instruction|.*not supported)", errors)
        known |= set(names) - {names[int(line) - 1] for line in unknown}
    return known


def operand_types(target: str, samples: Samples) -> dict[str, str]:
    lines, keys = [], []
    types = {}
    for name, (encoding, text) in samples.items():
        if encoding not in ("sop1", "sop2", "sopc", "vop1", "vop2", "vopc", "vop3", "vop3p"):
            continue
        mnemonic, *operands = re.sub(r" [a-z_0-9]+:\S+|/\*.*?\*/", "", text).replace(",", "").split()
        types[name] = ["-"] * len(operands)
        for index, (kind, (constant, inline)) in itertools.product(range(len(operands)), TYPE_PROBES.items()):
            lines.append(f"{mnemonic} {', '.join([*operands[:index], constant, *operands[index + 1 :]])}")
            keys.append((name, index, kind, inline))
    inlined = defaultdict(list)
    for (name, index, kind, inline), result in zip(keys, assemble(target, lines), strict=True):
        if result and inline in result[0].replace(",", "").split():
            inlined[name, index].append(kind)
    for (name, index), (kind, *others) in inlined.items():
        if kind == "q" and name.endswith("f64"):
            kind = "d"
        elif kind in "hb" and "half" not in others:
            kind = kind.upper()
        types[name][index] = kind
    return {name: "".join(kinds).rstrip("-") for name, kinds in types.items()}


def old_spellings(name: str) -> Iterator[str]:
    """Names that no disassembler prints but an assembler may take."""
    yield re.sub(r"(x\d+)(?:_\d+b)?_", r"\1", name, count=1)
    yield re.sub(r"(x\d+)_(\d+b_)?(.*)", r"\1\3_1k", name, count=1)
    yield name.removesuffix("_b32")
    yield name + "_b32"
    for old, new in (
        ("_num", ""),
        ("_nc", ""),
        ("_co_ci", "c_co"),
        ("_legacy", ""),
        ("_dx9_zero", "_legacy"),
    ):
        yield name.replace(old, new)
    yield re.sub(r"_(min|max)(_num)?_f32", r"_f\1", name)
    yield re.sub(r"_(min|max)_num", r"_f\1", name)
    yield from OLD_NAMES.get(name, ())
    yield re.sub(r"_tr\d+_", "_tr_", name)
    yield re.sub(r"_tr\d+_b(\d+)", r"_b\1_tr_b16", name)


def aliases(target: str, samples: Samples, everywhere: dict[str, set[str]]) -> dict[str, str]:
    names = sorted(known_names(target, sorted(everywhere.keys() - samples.keys())))
    own = defaultdict(set)
    for name, (_, text) in samples.items():
        own[name.split("_")[0]].add(text.partition(" ")[2])
    found: dict[str, str] = {}
    for operands_of in (everywhere.__getitem__, lambda name: own[name.split("_")[0]]):
        tries = [(name, rest) for name in names if name not in found for rest in sorted(operands_of(name))]
        for (name, _), result in zip(
            tries, assemble(target, [" ".join(pair) for pair in tries]), strict=True
        ):
            if result and (printed := SUFFIX.sub("", result[0].split()[0])) != name:
                found.setdefault(name, printed)
    print(target, "accepts but was not resolved:", *(name for name in names if name not in found))
    return found


def main() -> None:
    samples = {target: disassemble(target, gen) for target, gen in (TARGETS | OLD_NAME_TARGETS).items()}
    everywhere = defaultdict(set)
    for name, (_, text) in itertools.chain.from_iterable(found.items() for found in samples.values()):
        for spelling in (name, *old_spellings(name)):
            everywhere[spelling].add(text.partition(" ")[2])
    rows = defaultdict(list)
    for target in TARGETS:
        found = samples[target]
        suffixes = ("e32", "e64", "dpp", "sdwa", "e64_dpp")
        suffixed = known_names(
            target, [f"{name}_{end}" for name in found if name[:2] == "v_" for end in suffixes]
        )
        types = operand_types(target, found)
        for name, (encoding, _) in found.items():
            forms = ",".join(end for end in suffixes if f"{name}_{end}" in suffixed)
            rows[f"{name} {encoding} {forms or '-'} {types.get(name) or '-'}"].append(target[3:])
        for alias, name in aliases(target, found, everywhere).items():
            rows[f"{alias} ={name}"].append(target[3:])
    TABLE.write_text(HEADER + "".join(f"{row} {','.join(on)}\n" for row, on in sorted(rows.items())))


if __name__ == "__main__":
    main()
