"""Rewrite docs/instructions.md: `python -m tools.instruction_coverage [GUIDES]`.

GUIDES is a folder of AMD's ISA guides as text, named cdna1 to cdna5, rdna3 and rdna4 with any suffix.
With it, guide_mnemonics.txt is rewritten first, which needs llvm-mc.
"""

from __future__ import annotations

import argparse
import functools
import itertools
import re
import subprocess
import textwrap
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from tests.instructions.case import Case, default_wave_size
from tests.instructions.families import FAMILIES, cases_of
from tools.probe_mnemonics import LLVM_MC
from wavesim.arch import load_arch
from wavesim.isa.loader import assemble
from wavesim.isa.targets import find_target, spellings
from wavesim.semantics.core.lowering import lowering_for

NAMES = Path(__file__).with_name("guide_mnemonics.txt")
PAGE = Path(__file__).parent.parent / "docs" / "instructions.md"
GUIDES = {
    **{"gfx908": "cdna1", "gfx90a": "cdna2", "gfx942": "cdna3", "gfx950": "cdna4"},
    **{"gfx1100": "rdna3", "gfx1201": "rdna4", "gfx1250": "cdna5"},
}
# Graphics, ray tracing and GDS.
OUT_OF_SCOPE = re.compile(
    r"image_|exp$|export$|v_interp_|v_screen_|l?ds_(param|direct)_load|ds_(bvh|gws|ordered)_|ds_\w+_gs_reg"
)
_MARKER = "<!-- tools/instruction_coverage.py writes the rest of this page. -->"
_WORD = re.compile(r"\b(?:[A-Z]+_[A-Z0-9_]+|EXP|EXPORT)\b")
_NO_MNEMONIC = re.compile(r"<stdin>:(\d+):\d+: error: (?:invalid (?:VOPD. )?instruction|.* not supported)")
_MNEMONIC = re.compile(r"(?m)(?:^|::)\s*(\w+?)(?:_e32|_e64)?(?:_dpp|_sdwa)?\b")


class Coverage(NamedTuple):
    tested: list[str]
    rest: list[str]
    out_of_scope: list[str]

    @property
    def share(self) -> float:
        return len(self.tested) / (len(self.tested) + len(self.rest))


def accepted(words: list[str], target: str) -> set[str]:
    """Those that llvm-mc takes for a mnemonic of the target: bare, they lack only their operands."""
    found = set()
    # Some halves of a VOPD pair can only come second.
    for true16, before in itertools.product("+-", ("", "v_dual_mov_b32 v0, v1 :: ")):
        text = "\n".join(before * word.startswith("v_dual_") + word for word in words)
        command = [LLVM_MC, "-triple=amdgcn-amd-amdhsa", f"-mcpu={target}", "-filetype=null"]
        command += [f"-mattr={true16}real-true16"] * load_arch(target).has("true16")
        done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
        found |= set(words) - {words[int(line) - 1] for line in _NO_MNEMONIC.findall(done.stderr)}
    return found


def write_names(folder: Path) -> None:
    targets = defaultdict(list)
    for target, guide in GUIDES.items():
        path = next(folder.glob(f"{guide}.*"), None)
        if path is None:
            raise SystemExit(f"{folder} has no guide named {guide}")
        text = path.read_text(encoding="utf-8", errors="replace").replace("\\_", "_")
        for name in accepted(sorted({word.lower() for word in _WORD.findall(text)}), target):
            targets[name].append(target)
    groups = defaultdict(list)
    for name in sorted(targets):
        groups[" ".join(targets[name])].append(name)
    sections = [
        f"{group}:\n{textwrap.fill(' '.join(names), 110)}\n" for group, names in sorted(groups.items())
    ]
    header = "# The names in AMD's ISA guides that LLVM 22 accepts. Written by instruction_coverage.py.\n"
    NAMES.write_text("\n".join([header, *sections]), encoding="ascii")


def guide_mnemonics(target: str) -> list[str]:
    sections = (section.split(":") for section in NAMES.read_text(encoding="ascii").split("\n\n")[1:])
    return sorted(name for targets, names in sections if target in targets.split() for name in names.split())


def _is_refused(case: Case, target: str) -> bool:
    lanes = case.wave_size or default_wave_size(target)
    lowering = lowering_for(load_arch(target), lanes)
    instructions = assemble(case.code, target, "<case>", lanes).instructions
    return any(lowering.template(each.statement).problem for each in instructions)


def names_in_cases(target: str) -> set[str]:
    """What the cases run. An instruction that wavesim refuses does not count, even if a case expects that."""
    known, found = spellings(find_target(target).instruction_set), set()
    for case in (case for family in FAMILIES for case in cases_of(family, target)):
        if not (case.fault and _is_refused(case, target)):
            found |= {known[word].name for word in _MNEMONIC.findall(case.code) if word in known}
    return found


@functools.cache
def coverage(target: str) -> Coverage:
    run, known = names_in_cases(target), spellings(find_target(target).instruction_set)
    result = Coverage([], [], [])
    for name in guide_mnemonics(target):
        if OUT_OF_SCOPE.match(name):
            result.out_of_scope.append(name)
        else:
            (result.tested if name in known and known[name].name in run else result.rest).append(name)
    return result


def page() -> str:
    """The page as it should be: its hand-written start, then the counts."""
    lines = [
        PAGE.read_text(encoding="utf-8").partition(_MARKER)[0] + _MARKER,
        "",
        "| Target | Guide | In scope | Run by a test | Share | Out of scope |",
        "|---|---|--:|--:|--:|--:|",
    ]
    for target, guide in GUIDES.items():
        tested, rest, excluded = map(len, coverage(target))
        cells = (target, guide.upper(), tested + rest, tested, f"{coverage(target).share:.1%}", excluded)
        lines.append(f"| {' | '.join(map(str, cells))} |")
    lines += ["", "In scope, but refused or run by no test:", ""]
    for target in GUIDES:
        names = ", ".join(f"`{name}`" for name in coverage(target).rest) or "none"
        lines.append(textwrap.fill(f"- {target}: {names}", 110, subsequent_indent="  "))
    return "\n".join([*lines, ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("guides", nargs="?", type=Path)
    if folder := parser.parse_args().guides:
        write_names(folder)
    PAGE.write_text(page(), encoding="utf-8")


if __name__ == "__main__":
    main()
