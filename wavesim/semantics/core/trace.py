"""Records the micro-ops of one instruction while its definition runs, and tidies them.

Register writes are held back to the end, so a definition always reads what was there before the
instruction, and one trace is right for any register numbers, overlapping or not.
"""

from __future__ import annotations

import contextlib
import itertools
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from wavesim.native.microops import CONSTANT, LANE_OPS, ROW, SCALAR, TEMPORARY, TEMPORARY_BYTES

Item = TypeVar("Item", bound=Hashable)

_WRITES = ("mov32", "s_mov32", "mov64", "s_mov64")
_END_OF_SKIP = "end of skip"  # a mark that no tidying moves anything across


class Unsupported(Exception):
    """Why an instruction cannot run."""


class Place(NamedTuple):
    """Where a value lies. For a register operand, `offset` counts from its first register."""

    base: int
    offset: int
    owner: int = -1  # the operand's position, or the temporary's number

    def moved(self, distance: int) -> Place:
        return Place(self.base, self.offset + distance, self.owner)

    @property
    def file(self) -> str | None:
        return None if self.base <= CONSTANT else "scalar" if self.base == SCALAR else "vector"


NOWHERE = Place(TEMPORARY, 0)


@dataclass(slots=True)
class Op:
    name: str
    dst: Place
    sources: tuple[Place, ...]
    mask: Place
    size: int = 0
    flags: int = 0
    pure: bool = True

    def reads(self) -> tuple[Place, ...]:
        return (*self.sources, self.mask) if self.pure else (*self.sources, self.mask, self.dst)


class Numbered(list[Item], Generic[Item]):
    """Things that micro-ops refer to by number."""

    def number(self, item: Item) -> int:
        if item not in self:
            self.append(item)
        return self.index(item)


class Pool:
    """What the micro-ops of many instructions share. It only grows."""

    def __init__(self) -> None:
        self.constants = bytearray()
        self.bank_rules: Numbered[tuple[Any, int, str]] = Numbered()
        self.messages: Numbered[str] = Numbered()
        self.services: Numbered[Callable[[Any], None]] = Numbered()
        self._offsets: dict[bytes, int] = {}

    def constant(self, data: bytes) -> Place:
        if data not in self._offsets:
            self.constants += bytes(-len(self.constants) % (64 if len(data) >= ROW else 8))
            self._offsets[data] = len(self.constants)
            self.constants += data
        return Place(CONSTANT, self._offsets[data])

    def words(self, words: np.ndarray) -> Place:
        return self.constant(np.asarray(words).astype("<u4").tobytes())


class Trace:
    current: Trace  # set by the lowering, which holds a lock

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.all_lanes = pool.constant(b"\xff" * 8)
        self._ops: list[Op] = []
        self._writes: list[Op] = []
        self._closing: list[Op] = []
        self._known: dict[Hashable, Place] = {}
        self._temporary_bytes = ROW
        self._starts = [0]

    @property
    def temporaries(self) -> list[int]:
        """The offset of each, and that of their end."""
        return [*self._starts, self._temporary_bytes]

    def temporary(self, size: int) -> Place:
        start = self._temporary_bytes + -self._temporary_bytes % (64 if size >= ROW else 8)
        self._temporary_bytes = start + size
        if self._temporary_bytes > TEMPORARY_BYTES:
            raise Unsupported("it needs more working space than the engine has")
        self._starts.append(start)
        return Place(TEMPORARY, start, start)

    def compute(
        self, name: str, result_bytes: int, *sources: Place, size: int = 0, mask: Place | None = None
    ) -> Place:
        key = (name, sources, size, mask)
        if key not in self._known:
            self._known[key] = self.temporary(result_bytes)
            self._ops.append(Op(name, self._known[key], sources, mask or self.all_lanes, size))
        return self._known[key]

    def move(self, name: str, dst: Place, source: Place) -> None:
        """Into part of a temporary."""
        self._ops.append(Op(name, dst, (source,), self.all_lanes))

    def effect(
        self,
        name: str,
        *sources: Place,
        dst: Place = NOWHERE,
        mask: Place | None = None,
        size: int = 0,
        flags: int = 0,
    ) -> None:
        self._ops.append(Op(name, dst, sources, mask or self.all_lanes, size, flags, pure=False))
        if name in ("index", "rounding") or dst.file:
            self._known.clear()

    @contextlib.contextmanager
    def only_if(self, condition: Place) -> Iterator[None]:
        """What is computed within is skipped unless a uniform condition holds. These do not nest."""
        known = self._known.copy()
        self.effect("skip", condition)
        yield
        self.effect(_END_OF_SKIP)
        self._known = known

    def write(self, name: str, dst: Place, source: Place, mask: Place | None = None) -> None:
        self._writes.append(Op(name, dst, (source,), mask or self.all_lanes, pure=False))

    def after_writes(self, name: str, *sources: Place, size: int = 0) -> None:
        self._closing.append(Op(name, NOWHERE, sources, self.all_lanes, size, pure=False))

    def finish(self) -> list[Op]:
        # Vector writes go first, because a scalar one may change their mask.
        writes = _merge_neighbours(sorted(self._writes, key=lambda write: write.dst.base == SCALAR))
        written: set[str | None] = set()
        for write in writes:
            source = write.sources[0]
            several = write.name in ("copy", "s_copy")
            if source.file and (source.file in written or (several and source.file == write.dst.file)):
                spare = self.temporary(max(write.size, 2) * ROW)
                self._ops.append(Op(write.name, spare, (source,), self.all_lanes, write.size))
                write.sources = (spare,)
            written.add(write.dst.file)
        ops = _compute_in_place(_drop_unused([*self._ops, *writes, *self._closing]), self.all_lanes)
        return _measure_skips(_load_in_place(ops)) or [Op("s_mov32", NOWHERE, (NOWHERE,), self.all_lanes)]


def _measure_skips(ops: list[Op]) -> list[Op]:
    kept: list[Op] = []
    start = 0
    for op in ops:
        if op.name == _END_OF_SKIP:
            kept[start].size = len(kept) - start - 1
            continue
        if op.name == "skip":
            start = len(kept)
        kept.append(op)
    return kept


def _merge_neighbours(writes: list[Op]) -> list[Op]:
    merged: list[Op] = []
    for write in writes:
        if merged and write.name in ("mov32", "s_mov32"):
            last = merged[-1]
            name, step = ("copy", ROW) if write.name == "mov32" else ("s_copy", 4)
            count = last.size or 1
            follows = (last.dst.moved(count * step), last.sources[0].moved(count * step), last.mask)
            if last.name in (name, write.name) and follows == (write.dst, write.sources[0], write.mask):
                last.name, last.size = name, count + 1
                continue
        merged.append(write)
    return merged


def _drop_unused(ops: list[Op]) -> list[Op]:
    needed: set[int] = set()
    kept = []
    for op in reversed(ops):
        if not op.pure or op.dst.owner in needed:
            needed.update(place.owner for place in op.reads() if place.base == TEMPORARY)
            kept.append(op)
    return kept[::-1]


def _compute_in_place(ops: list[Op], all_lanes: Place) -> list[Op]:
    """Let an op write straight to where a later move would put its result."""
    uses = Counter(place.owner for op in ops for place in op.reads() if place.base == TEMPORARY)
    kept: list[Op] = []
    for op in ops:
        source = op.sources[0] if op.name in (*_WRITES, "copy") else NOWHERE
        if source.base == TEMPORARY and source.owner >= 0 and uses[source.owner] == 1:
            maker = _maker(kept, op)
            if op.name == "copy":
                if maker and op.mask == all_lanes and _is_product_of_temporaries(maker, op.size):
                    maker.dst, maker.pure = op.dst, op.pure
                else:
                    kept.append(op)
                continue
            if maker and _result_shape(maker.name) == _result_shape(op.name) and maker.mask == all_lanes:
                maker.dst, maker.mask, maker.pure = op.dst, op.mask, op.pure
                continue
            if maker and op.name == "s_mov64" and LANE_OPS.get(maker.name, "").startswith("m"):
                maker.dst, maker.pure = op.dst, op.pure
                continue
        kept.append(op)
    return kept


def _load_in_place(ops: list[Op]) -> list[Op]:
    """Let the last load write straight to its registers, if only moves to registers follow it."""
    moves = list(itertools.takewhile(lambda op: op.name in ("mov32", "copy"), reversed(ops)))
    if len(moves) == len(ops) or (load := ops[-len(moves) - 1]).name != "load":
        return ops
    users = [move for move in moves if move.sources[0].file or move.sources[0].owner == load.dst.owner]
    if len(users) != 1 or users[0].dst.file != "vector":
        return ops
    [move] = users
    if (move.sources[0], move.mask, move.size or 1) != (load.dst, load.mask, -(-load.size // 4)):
        return ops
    load.dst = move.dst
    return [op for op in ops if op is not move]


def _is_product_of_temporaries(op: Op, rows: int) -> bool:
    return op.name.endswith("product") and op.size == rows and not any(place.file for place in op.sources[:2])


def _maker(earlier: list[Op], move: Op) -> Op | None:
    """The op that makes the move's source, if nothing since depends on the order of the two."""
    for op in reversed(earlier):
        if op.dst == move.sources[0] and op.pure:
            return op
        touches_file = move.dst.file and any(place.file == move.dst.file for place in op.reads())
        if not op.pure or touches_file or op.dst == move.mask:
            return None
    return None


def _result_shape(name: str) -> tuple[bool, str]:
    """Whether the result is uniform, and its width; for ops that honour a write mask."""
    if name.startswith("broadcast"):
        return False, "w" if name.endswith("32") else "d"
    uniform = name.startswith("s_")
    width = LANE_OPS.get(name.removeprefix("s_"), "?")[0]
    return uniform, "d" if uniform and width == "m" else width
