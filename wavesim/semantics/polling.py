"""Finds the loops in which a wave waits: for a value in memory to change, or for the clock."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from wavesim.isa.basic_blocks import branch_target, index_at
from wavesim.isa.program import EXEC, Instruction, Statement, Unit
from wavesim.semantics.core.observations import Trait
from wavesim.semantics.cycles import cycle_of
from wavesim.semantics.facts import Facts, RegisterUse

_LONGEST_LOOP = 96  # instructions
_LONGEST_CLOCK_LOOP = 512  # it may divide 64-bit numbers
_EXEC = {("s", EXEC), ("s", EXEC + 1)}

Register = tuple[str, int]


def _registers(uses: Iterable[RegisterUse]) -> set[Register]:
    return {(use.file, use.first + offset) for use in uses for offset in range(use.size)}


def _follow(marked: set[Register], facts: Facts, is_source: bool = False) -> None:
    """What is computed from a marked register is marked, and what is overwritten otherwise is not."""
    if is_source or (_registers(facts.reads) - (_EXEC if facts.unit is not Unit.SALU else set())) & marked:
        marked |= _registers(facts.writes)
    else:
        marked -= _registers(facts.writes)


def _decides_a_branch(body: Sequence[Facts], load: int) -> bool:
    marked, is_in_lds = _registers(body[load].writes), False
    for facts in (*body[load + 1 :], *body[:load]):
        uses_it = bool(_registers(facts.reads) & marked)
        if facts.unit is Unit.BRANCH and uses_it:
            return True
        is_in_lds |= uses_it and facts.unit is Unit.LDS
        if facts.memory:  # what an atomic returns is another value
            marked -= _registers(facts.writes)
        else:
            _follow(marked, facts, is_in_lds and facts.unit is Unit.LDS)
    return False


def _is_global_load(facts: Facts) -> bool:
    memory = facts.memory
    return bool(memory and memory.kind == "load" and memory.space != "scratch" and facts.writes)


def _is_lds_read(facts: Facts) -> bool:
    return bool(facts.unit is Unit.LDS and facts.lds and facts.writes)


class Loop(NamedTuple):
    indices: list[int]  # of the instructions that lie on a way round it
    body: list[Facts]
    skipped: list[Facts]  # the rest of a longer loop, if this one only passes over that when no lane takes it

    @property
    def span(self) -> range:
        return range(self.indices[0], self.indices[-1] + 1)

    def repeats(self, offset: int, inputs: Iterable[RegisterUse]) -> bool:
        """Whether a read has the same `inputs` on every trip, and a branch depends on its result."""
        # A load that looks past the caches is taken to wait, even if the skipped part would move it on.
        may_run = self.body if self.body[offset].is_coherent_load else (*self.body, *self.skipped)
        varying = _registers(use for each in may_run for use in each.writes)
        for facts in self.body[:offset]:
            _follow(varying, facts, facts.returns)
        return not (_registers(inputs) - _EXEC) & varying and _decides_a_branch(self.body, offset)


def loops_of(
    instructions: Sequence[Instruction], facts: Mapping[Statement, Facts], longest: int
) -> Iterator[Loop]:
    spans = [
        range(index_at(instructions, target), end + 1)
        for end, (statement, address, *_) in enumerate(instructions)
        if (target := branch_target(statement)) is not None and target <= address
    ]
    ends = {span.start: span.stop for span in spans if len(span) <= _LONGEST_LOOP}
    for span in spans:
        if len(span) <= longest and (cycle := cycle_of(instructions, facts, span)):
            skips = instructions[span[-1]].statement.name == "s_cbranch_execz"
            rest = range(span.stop, ends.get(span.start, 0) * skips)
            body, skipped = (
                [facts[instructions[index].statement] for index in each] for each in (cycle, rest)
            )
            yield Loop(cycle, body, skipped)


def spinning_loads(
    instructions: Sequence[Instruction], facts: Mapping[Statement, Facts], in_lds: bool = False
) -> dict[int, range]:
    """Each with its loop, which is short, stores nothing, keeps the address and branches on the value."""
    found: dict[int, range] = {}
    is_read = _is_lds_read if in_lds else _is_global_load
    for loop in loops_of(instructions, facts, _LONGEST_LOOP):
        if not any(each.stores_globally or each.unit is Unit.MATRIX for each in loop.body):
            for offset, each in enumerate(loop.body):
                if is_read(each) and loop.repeats(offset, each.reads):
                    found.setdefault(loop.indices[offset], loop.span)
    return found


def _carries_state(trip: Sequence[Facts]) -> bool:
    """Whether a trip uses a result of the one before, other than the masks of the lanes that have left."""
    written: set[Register] = set()
    inputs: set[Register] = set()
    masks = set(_EXEC)
    for facts in trip:
        reads, writes = _registers(facts.reads), _registers(facts.writes)
        inputs |= reads - written
        written |= writes
        if facts.unit is Unit.SALU and writes & _EXEC:
            masks |= reads
    return bool(inputs & written - masks)


def clock_spins(instructions: Sequence[Instruction], facts: Mapping[Statement, Facts]) -> dict[int, range]:
    """The first clock read of each loop that only waits, so that leaving out trips changes no result."""
    found: dict[int, range] = {}
    if any(Trait.READS_CLOCK in each.traits for each in facts.values()):
        for loop in loops_of(instructions, facts, _LONGEST_CLOCK_LOOP):
            body = loop.body
            reads = [offset for offset, each in enumerate(body) if Trait.READS_CLOCK in each.traits]
            if (
                reads
                and not any(each.memory or each.lds for each in body)
                and not _carries_state([*body[reads[0] :], *body[: reads[0]]])
            ):
                found[loop.indices[reads[0]]] = loop.span
    return found
