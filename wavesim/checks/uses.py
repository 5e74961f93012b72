"""What becomes of loaded values. Machine code does not say which loads are flags; their uses do."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from wavesim.checks.operands import Operands, mask_of
from wavesim.checks.records import FIRST_VGPR, REGISTERS
from wavesim.isa.basic_blocks import INDIRECT_JUMPS
from wavesim.isa.program import EXEC, Unit

_EXEC = 3 << EXEC
_PARKED = 1 << REGISTERS  # anything in LDS or scratch
_RETURNED = _PARKED | (1 << 32) - 1 << FIRST_VGPR  # what a function may hand back


def _parks(operands: Operands) -> bool:
    memory = operands.facts.memory
    return memory.space == "scratch" if memory else operands.facts.lds is not None


class Uses:
    def __init__(self, instructions: Sequence[Operands], successors: Sequence[Sequence[int]]) -> None:
        self._instructions, self._successors = instructions, successors
        self._reads = [mask_of(each.reads) & ~_EXEC for each in instructions]
        self._writes = [mask_of(each.writes) for each in instructions]

    def steering(self) -> set[int]:
        """The memory instructions whose result may decide a branch, or which lanes run."""
        return self._reaching(
            lambda index, each: each.statement.unit is Unit.BRANCH or bool(self._writes[index] & _EXEC),
            _RETURNED,
        )

    def feeding_swaps(self) -> set[int]:
        """Those whose result may be an operand of a global compare-and-swap."""
        return self._reaching(lambda _, each: compares(each), 0)

    def _reaching(self, is_sink: Callable[[int, Operands], bool], returned: int) -> set[int]:
        """Liveness, of only the registers that lead to a sink."""
        instructions, found = self._instructions, set()
        sinks = {index for index, each in enumerate(instructions) if is_sink(index, each)}
        live, changed = [0] * len(instructions), bool(sinks)
        while changed:
            changed = False
            for index in reversed(range(len(instructions))):
                each, writes = instructions[index], self._writes[index]
                after = returned if each.statement.name in INDIRECT_JUMPS else 0
                for successor in self._successors[index]:
                    after |= live[successor]
                before = after & ~writes
                if after & writes and (each.facts.memory or each.facts.lds):
                    found.add(index)
                    before |= _PARKED * _parks(each)
                elif after & writes or (after & _PARKED and not writes and _parks(each)):
                    before |= self._reads[index]
                if index in sinks:
                    before |= self._reads[index] if not each.facts.memory else _swapped(each)
                changed |= before != live[index]
                live[index] = before
        return found


def compares(operands: Operands) -> bool:
    return operands.facts.is_global_atomic and "cmpswap" in operands.statement.name


def _swapped(operands: Operands) -> int:
    """The register of the value that a compare-and-swap expects: the upper half of its data."""
    position = 0 if operands.statement.encoding in ("mubuf", "smem") else 1 + operands.facts.returns
    data = [use for use in operands.reads if use.position == position]
    return mask_of([use._replace(first=use.first + use.size // 2, size=use.size // 2) for use in data])
