"""A thread trace from a real GPU, whatever file it came from."""

from __future__ import annotations

import dataclasses
import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wavesim.arch import Arch, load_arch, stock_names, stock_targets
from wavesim.arch.catalog import generation_targets
from wavesim.base.errors import InputError
from wavesim.isa.loader import parse_statement
from wavesim.isa.program import Instruction, Program, SourceLine, Statement, Unit

# RDNA's trace has no token for these.
_UNRECORDED = ("s_delay_alu", "s_wait_alu", "s_waitcnt_depctr", "s_barrier_wait", "s_set_vgpr_msb")
_LAUNCH_CYCLES_PER_WAVE = 12  # the waves of a workgroup start 4 cycles apart, or a little more


class ListingLine(NamedTuple):
    address: int
    text: str
    source: SourceLine | None = None


class RecordedWave(NamedTuple):
    cu: int
    simd: int
    slot: int
    lines: np.ndarray  # indices into the listing
    stamps: np.ndarray  # the cycle at which each issued; a wait's is its release


@dataclass(frozen=True, kw_only=True)
class Recording:
    name: str
    listing: Sequence[ListingLine]
    waves: Sequence[RecordedWave]
    target: str | None = None
    product: str | None = None  # as the recording names its GPU
    wave_size: int | None = None
    workgroup_size: int | None = None
    simds_in_use: int = 0  # by the kernel on a traced unit, traced or not
    starts: Sequence[int] | None = None  # of each wave, if they are known better than by its first issue

    def __post_init__(self) -> None:
        if not self.waves:
            raise InputError(f"{self.name} holds no wave that issued an instruction")
        for number, wave in enumerate(self.waves):
            if wave.lines.min() < 0 or wave.lines.max() >= len(self.listing):
                raise InputError(f"{self.name}: wave {number} issues an instruction that the listing lacks")
            if min(wave.cu, wave.simd, wave.slot) < 0:
                raise InputError(f"{self.name}: wave {number} has a negative CU, SIMD or slot")

    def gpu(self, choice: str | None = None) -> Arch:
        """The config that the user chose, else that of the recorded product, else that of its target."""
        if choice:
            arch = load_arch(choice)
            if self.target and self.wave_size not in (None, *arch.wave_sizes):
                raise InputError(
                    f"{self.name} is from {self.target}, with waves of {self.wave_size} lanes, "
                    f"which {arch.target} does not have"
                )
            return arch
        if not self.target:
            raise InputError(f"{self.name} does not name its GPU: give --arch, such as --arch mi300x")
        # Only names are taken from a recording, never paths.
        target, product = (re.sub(r"\W.*", "", text or "") for text in (self.target, self.product))
        target = _nearest_stock_target(target.lower())
        if target not in stock_targets():
            raise InputError(
                f"{self.name} is from {self.target}, which has no config: give the nearest as --arch"
            )
        named = load_arch(product) if product.lower() in stock_names() else None
        return named if named and named.target == target else load_arch(target)


def _nearest_stock_target(target: str) -> str:
    """A target without a config is replayed as its generation, if its version names only one."""
    alike = [each for each in generation_targets() if each[:-1] == target[:-1]]
    return alike[0] if len(alike) == 1 and target not in stock_targets() else target


class Path(NamedTuple):
    """All that a wave executed, to its s_endpgm, as indices into a Program."""

    instructions: np.ndarray
    recorded: np.ndarray  # the places in `instructions` that have a stamp


def program_of(recording: Recording, arch: Arch, wave_size: int) -> tuple[Program, np.ndarray]:
    """The listing as a program that ends in an extra s_endpgm, and the index in it of each line."""
    statements: dict[str, Statement] = {}

    def parsed(text: str) -> Statement:
        if text not in statements:
            try:
                statements[text] = parse_statement(text, arch.target, wave_size)
            except InputError as error:
                statements[text] = dataclasses.replace(parsed("s_nop 0"), text=text, problem=str(error))
        return statements[text]

    instructions: list[Instruction] = []
    indices, follows = [], None
    for number, line in enumerate(recording.listing, 1):
        if follows not in (None, line.address):
            # Code that no wave reached is missing here; without a stand-in, a jump over it would look free.
            instructions.append(Instruction(parsed("s_nop 0"), follows or 0, number))
        indices.append(len(instructions))
        instructions.append(Instruction(parsed(line.text), line.address, number, line.source))
        follows = line.address + instructions[-1].statement.size
    instructions.append(Instruction(parsed("s_endpgm"), follows or 0, len(recording.listing) + 1))
    for index in np.unique(np.concatenate([wave.lines for wave in recording.waves])):
        if problem := instructions[indices[index]].statement.problem:
            raise InputError(
                f"{recording.name} may not be from {arch.target}: listing line {index + 1}: {problem}"
            )
    return Program("listing", arch.target, tuple(instructions), (), (), {}), np.array(indices)


def paths_of(recording: Recording, program: Program, indices: np.ndarray) -> list[Path]:
    """Put back the instructions that leave no token, and end each wave."""
    code = program.instructions
    silent_before = np.zeros(len(code), np.int64)
    for index, instruction in enumerate(code[:-1]):
        if instruction.statement.name in _UNRECORDED:
            silent_before[index + 1] = silent_before[index] + 1
    ends = np.array([instruction.statement.name.startswith("s_endpgm") for instruction in code])
    paths = []
    for number, wave in enumerate(recording.waves):
        seen = indices[wave.lines]
        if ends[seen[:-1]].any():
            raise InputError(f"{recording.name}: wave {number} goes on after its s_endpgm")
        steps = np.diff(seen, prepend=-1)
        missing = np.where(steps > 0, np.minimum(steps - 1, silent_before[seen]), silent_before[seen])
        missing[0] = 0
        places = np.cumsum(missing + 1) - 1
        full = np.repeat(seen - places, missing + 1) + np.arange(places[-1] + 1)
        paths.append(Path(full if ends[full[-1]] else np.append(full, len(code) - 1), places))
    return paths


def workgroups_of(recording: Recording, members: Iterable[int], count: int) -> list[list[int]]:
    """The waves of one unit in workgroups of `count`, oldest first."""
    waves = recording.waves
    starts = recording.starts or [wave.stamps[0] for wave in waves]
    ordered = sorted(members, key=lambda index: (starts[index], waves[index].slot, waves[index].simd))
    by_simd = [[i for i in ordered if waves[i].simd == simd] for simd in {waves[i].simd for i in ordered}]
    if count % len(by_simd) == 0 and len({len(own) for own in by_simd}) == 1:
        # Workgroups that start together are told apart by each SIMD taking its share of each in turn.
        ordered = list(itertools.chain.from_iterable(zip(*by_simd, strict=True)))
    return [ordered[first : first + count] for first in range(0, len(ordered), count)]


def units_of(recording: Recording) -> list[list[int]]:
    """The waves of each traced CU or WGP."""
    units: dict[int, list[int]] = {}
    for index, wave in enumerate(recording.waves):
        units.setdefault(wave.cu, []).append(index)
    return [units[cu] for cu in sorted(units)]


def inferred_group_waves(recording: Recording, program: Program, paths: Sequence[Path], most: int) -> int:
    """The most waves that start together, of those traced. It matters only if there is a barrier."""
    barriers = np.array([instruction.statement.unit == Unit.BARRIER for instruction in program.instructions])
    if not any(barriers[path.instructions].any() for path in paths):
        return 1
    starts = np.array(recording.starts or [wave.stamps[0] for wave in recording.waves])
    one_each = len({wave.simd for wave in recording.waves})
    for count in range(most, 0, -1):
        groups = [group for unit in units_of(recording) for group in workgroups_of(recording, unit, count)]
        together = np.median([np.ptp(starts[group]) for group in groups]) <= _LAUNCH_CYCLES_PER_WAVE * count
        usual = count == one_each and not recording.starts  # first issues are too ragged to rule it out
        if all(len(group) == count for group in groups) and (usual or (together and count > 1)):
            return count
    raise InputError(
        f"{recording.name} has barriers, and its waves' starts do not show the workgroup size: give --block"
    )
