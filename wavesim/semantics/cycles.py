"""Which instructions lie on a way round a loop.

A jump back need not make a loop. Compilers also jump back from blocks that they have moved aside, and LLVM
joins a loop's exits with a mask that each sets to a constant, which leaves ways that no wave can take.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from wavesim.isa.basic_blocks import successors_of
from wavesim.isa.program import EXEC, VCC, Instruction, Statement
from wavesim.semantics.facts import Facts

_Edges = dict[int, list[int]]
# Whether each leaves lanes of EXEC where its mask is set.
_MASKINGS = {f"s_{name}_b{bits}": name == "and" for name in ("and", "andn2", "and_not1") for bits in (32, 64)}


def _cycle(edges: _Edges) -> list[int]:
    """The instructions on a way from the first to the last, and from there back to the first."""
    first, last = min(edges), max(edges)
    reached, returning, sizes = {first}, {last} if first in edges[last] else set[int](), (0, 0)
    while sizes != (sizes := (len(reached), len(returning))):
        for index, following in edges.items():
            reached.update(following if index in reached else ())
        for index, following in reversed(edges.items()):
            returning.update([index] if returning.intersection(following) else ())
    return sorted(reached & returning)


class _Round:
    def __init__(
        self, instructions: Sequence[Instruction], facts: Mapping[Statement, Facts], span: range
    ) -> None:
        self._statements = {index: instructions[index].statement for index in span}
        self._facts, self.edges = facts, {index: successors_of(instructions, index) for index in span}
        self._cycle = _cycle(self.edges)

    def _writers(self, sgpr: int) -> list[int]:
        return [
            index
            for index in self._cycle
            for use in self._facts[self._statements[index]].writes
            if use.file == "s" and 0 <= sgpr - use.first < use.size
        ]

    def _constant(self, sgpr: int) -> int | None:
        """What it is set to on every trip."""
        match self._writers(sgpr):
            case [only] if self._statements[only].name in ("s_mov_b32", "s_mov_b64"):
                source = self._statements[only].operands[1]
                if source.kind == "int" and not _cycle(self.edges | {only: []}):
                    return int(source.value)
        return None

    def decided_branches(self) -> Iterator[tuple[int, bool]]:
        """Each with whether it is taken."""
        for index in self._cycle:
            name = self._statements[index].name
            if name not in ("s_cbranch_vccz", "s_cbranch_vccnz"):
                continue
            setter = self._statements[
                max((each for each in self._writers(VCC) if each < index), default=index)
            ]
            if (
                setter.name in _MASKINGS
                and setter.operands[1][:2] == ("s", EXEC)
                and setter.operands[2].kind == "s"
            ):
                mask = self._constant(int(setter.operands[2].value))
                if mask in (0, -1):
                    yield index, (bool(mask) == _MASKINGS[setter.name]) == name.endswith("nz")


def cycle_of(instructions: Sequence[Instruction], facts: Mapping[Statement, Facts], span: range) -> list[int]:
    """`span` runs from a label to a branch back to it. Empty if no wave can go round."""
    way = _Round(instructions, facts, span)
    taken = {
        index: way.edges[index][:1] if is_taken else way.edges[index][1:]
        for index, is_taken in way.decided_branches()
    }
    return _cycle(way.edges | taken)
