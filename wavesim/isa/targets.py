"""The instruction sets, and how their encodings and descriptors differ."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from wavesim.arch import catalog, load_arch
from wavesim.base.errors import InputError, did_you_mean


@dataclass(frozen=True, eq=False)
class Target:
    """What reading code needs to know, taken from the target's stock config."""

    name: str
    instruction_set: str  # the target that stands for it in mnemonics.txt
    generic: str | None  # LLVM's generic target, whose code runs on it too
    generation: int  # the major version: 9 for gfx942
    default_wave_size: int
    separate_agprs: bool
    unified_agprs: bool
    architected_scratch: bool
    kernarg_preload: bool
    true16: bool
    wide: bool  # 64-bit literals, and with them VOPD3, 1024 VGPRs, named barriers, XCNT; wave32 only

    @property
    def prefetch_bits(self) -> int:
        """Of the descriptor's count of 128-byte lines of code to prefetch."""
        return 6 if self.generation == 11 else 8

    def reserved_sgprs(self, vcc: int, flat_scratch: int, xnack_mask: int) -> int:
        """Those that follow a kernel's numbered ones, given which it uses."""
        if self.generation == 9 and (flat_scratch or self.architected_scratch):
            return 6
        return 4 if self.generation == 9 and xnack_mask else 2 * bool(vcc)


@functools.cache
def _target(name: str, stock_target: str) -> Target:
    arch = load_arch(stock_target)
    generation = catalog.major_version(stock_target)
    assert arch.instruction_set and generation
    return Target(
        name=name,
        instruction_set=arch.instruction_set,
        generic=arch.generic_target,
        generation=generation,
        default_wave_size=arch.wave_sizes[0],
        separate_agprs=arch.has("agprs") and not arch.has("unified_agprs"),
        unified_agprs=arch.has("unified_agprs"),
        architected_scratch=arch.has("architected_scratch"),
        kernarg_preload=arch.has("kernarg_preload"),
        true16=arch.has("true16"),
        wide=arch.has("wide_literals"),
    )


PROCESSOR = re.compile(r"gfx\d+(?:-\d+)?-generic|gfx[0-9a-f]+", re.IGNORECASE)


def _processor(name: str) -> str:
    """`gfx942` from `amdgcn-amd-amdhsa--gfx942:xnack-`."""
    found = PROCESSOR.search(name)
    return found[0].lower() if found else name


def find_target(name: str) -> Target:
    processor = _processor(name)
    if stock_target := catalog.described_by(processor):
        return _target(processor, stock_target)
    if default := catalog.generic_targets().get(processor):
        return _target(default, default)
    known = catalog.stock_targets()
    hint = did_you_mean(processor, known)
    raise InputError(f"unsupported target '{processor}' (supported: {', '.join(known)}){hint}")


def is_supported(name: str) -> bool:
    return bool(catalog.described_by(_processor(name))) or _processor(name) in catalog.generic_targets()


def runs_on(own: str, target: Target) -> bool:
    """Whether code written for `own` is code for `target` too."""
    if catalog.described_by(_processor(own)):
        return find_target(own).instruction_set == target.instruction_set
    return _processor(own) == target.generic


def choose_target(own: str, wanted: Target | None) -> Target:
    """The target to load for, given the one that the code names and the one that the user asked for."""
    default = find_target(own)
    if wanted and not runs_on(own, wanted):
        raise InputError(f"the code is for {_processor(own)}, which cannot run on {wanted.name}")
    return wanted or default


class Mnemonic(NamedTuple):
    name: str
    encoding: str
    suffixes: frozenset[str]
    operand_types: str  # a letter for each operand, as the head of mnemonics.txt explains


@functools.cache
def spellings(instruction_set: str) -> Mapping[str, Mnemonic]:
    """Every mnemonic and alias of an instruction set."""
    rows = catalog.mnemonic_rows(instruction_set)
    table = {
        row[0]: Mnemonic(row[0], row[1], frozenset(row[2].split(",")), row[3]) for row in rows if len(row) > 2
    }
    return table | {row[0]: table[row[1][1:]] for row in rows if len(row) == 2}


@functools.cache
def mnemonics(target: str) -> Mapping[str, str]:
    """The encoding of each instruction of a target, by the name that LLVM prints."""
    return {entry.name: entry.encoding for entry in spellings(find_target(target).instruction_set).values()}


def instruction_sets_with(spelling: str) -> list[str]:
    return [name for name in catalog.instruction_sets() if spelling in spellings(name)]
