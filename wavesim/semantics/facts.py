"""One record of facts for each instruction. Running its definition gives them, so they cannot disagree."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from wavesim.arch import Arch
from wavesim.isa.program import NULL, VCC, Statement, Unit
from wavesim.native.microops import SCC, SRC0
from wavesim.semantics.core.context import Touched
from wavesim.semantics.core.lowering import Template, all_operands, lowering_for, observe_mnemonic
from wavesim.semantics.core.observations import Access, Observations, Reduction, Route, Scope, Trait
from wavesim.semantics.memory.cache_policy import is_non_temporal, scope_of

ALU_UNITS = (Unit.SALU, Unit.VALU, Unit.TRANSCENDENTAL, Unit.MATRIX)
LOW_HALF, HIGH_HALF, WHOLE = 1, 2, 3
_HALVES = {"": WHOLE, "l": LOW_HALF, "h": HIGH_HALF}
_CACHE_CONTROL = Trait.INVALIDATES | Trait.WRITES_BACK
_MOVES_VGPRS = Trait.INDEXES_VGPRS | Trait.SETS_VGPR_BANKS | Trait.SETS_MODE
_STORE_COUNTERS = ("vscnt", "storecnt")


class RegisterUse(NamedTuple):
    """Consecutive registers, as the text names them: run-time indexing is not applied."""

    position: int  # of the operand; -1 for each word of VCC, EXEC, M0, SCC and the like, named or implied
    file: str  # "s", "v" or "a"; SCC is the "s" register of that number
    first: int
    size: int
    halves: int = WHOLE  # a bit for each half of a register that is touched
    index_field: int | None = None  # of s_set_vgpr_msb, for a vector register: sources 0 to 2, result 3


class CounterUse(NamedTuple):
    """A wait counter that an instruction raises."""

    name: str
    in_order: bool  # it finishes after the earlier operations of its kind on this counter
    kind: str  # "scalar" or "store" if the counter sets those apart, else ""


class Facts(NamedTuple):
    unit: Unit
    # False if wavesim cannot execute it. Recordings are timed all the same, so the rest is then what
    # the definition showed before it gave up, or what the encoding's order of operands suggests.
    is_executable: bool
    reads: tuple[RegisterUse, ...]
    writes: tuple[RegisterUse, ...]
    preserves: tuple[RegisterUse, ...]  # those of `writes` that keep some of their old bits
    memory: Access | None  # through the caches
    lds: Access | None  # a copy between the two has both, and so has a flat instruction
    scope: Scope | None  # of `memory`, or of an invalidation or a write-back
    is_non_temporal: bool
    traits: Trait
    counters: tuple[CounterUse, ...]  # the one that guards its result comes first
    waits: Mapping[str, int]  # counter: the count that it waits for
    reduction: Reduction | None
    routes: tuple[Route, ...]  # of an instruction that moves values between lanes

    @property
    def returns(self) -> bool:
        """Whether a memory instruction writes a register, as a load or a returning atomic does."""
        return self.unit in (Unit.LDS, Unit.VMEM, Unit.SMEM) and bool(self.writes)

    @property
    def copies_with_lds(self) -> bool:
        """From memory to LDS or back, past the registers."""
        return bool(self.memory and self.lds and self.memory.space != "flat")

    @property
    def stores_globally(self) -> bool:
        """A vector store that may reach global memory. Atomics are not counted."""
        memory = self.memory if self.unit is Unit.VMEM else None
        return bool(memory and memory.kind == "store" and memory.space != "scratch")

    @property
    def is_global_atomic(self) -> bool:
        return bool(self.memory and self.memory.kind == "atomic")

    @property
    def is_coherent(self) -> bool:
        """Whether other workgroups can see it, or it them, without an invalidation or a write-back."""
        is_wide = self.scope is not None and self.scope >= Scope.DEVICE
        return self.memory is not None and (is_wide or Trait.MONITORS in self.traits)

    @property
    def is_coherent_load(self) -> bool:
        return bool(self.memory and self.memory.kind == "load" and self.is_coherent)

    @property
    def keeps_lanes(self) -> bool:
        """Whether active lanes may keep their old value, as all but one do under `v_writelane_b32`."""
        return Trait.CHOOSES_LANES in self.traits

    @property
    def sleeps(self) -> bool:
        return Trait.SLEEPS in self.traits

    @property
    def indexes_vgprs(self) -> bool:
        """Whether it, or an instruction after it, may use other VGPRs than the text names."""
        return bool(self.traits & _MOVES_VGPRS)


# Statements that share a template differ only in the numbers of their registers.
_of_templates: weakref.WeakKeyDictionary[Template, Facts] = weakref.WeakKeyDictionary()
_alike: weakref.WeakValueDictionary[tuple[str, int, int, int], Arch] = weakref.WeakValueDictionary()


def _first_alike(arch: Arch) -> Arch:
    """Calibration tries many copies of a config with other latencies, and need not trace again for each."""
    return _alike.setdefault((arch.target, id(arch.features), id(arch.matrix), id(arch.counters)), arch)


@functools.lru_cache(maxsize=64)
def _of_statements(arch: Arch, wave_size: int) -> weakref.WeakKeyDictionary[Statement, Facts]:
    return weakref.WeakKeyDictionary()


def facts_of(statement: Statement, arch: Arch, wave_size: int) -> Facts:
    known, statement = _of_statements(arch, wave_size), statement.pattern
    facts = known.get(statement)
    if facts is None:
        template = lowering_for(_first_alike(arch), wave_size).template(statement)
        facts = known[statement] = _with_registers(statement, template, arch)
    return facts


class Select(NamedTuple):
    if_set: int  # the position of the operand that a lane takes if its bit of the mask is set
    if_clear: int
    mask: int  # the scalar word at which the mask starts


def select_of(statement: Statement) -> Select | None:
    """Of a dual instruction, that of its first half."""
    if "cndmask" in statement.name:
        masks = (int(each.value) for each in statement.operands[3:] if each.kind == "s")
        return Select(2, 1, next(masks, VCC))
    return Select(1, 2, SCC) if statement.name == "s_cselect_b32" else None


def chooser_of(statement: Statement) -> int:
    """The mask of a select; -1 for any other instruction, and for a dual one with two masks."""
    first, second = select_of(statement), statement.paired and select_of(statement.paired)
    if first and second and first.mask != second.mask:
        return -1
    return select.mask if (select := first or second) else -1


def _with_registers(statement: Statement, template: Template, arch: Arch) -> Facts:
    shared, operands = _of_templates.get(template), all_operands(statement)
    if shared is None:
        shared = _of_templates[template] = _derive(statement, template, arch)
    reads, writes, preserves = (
        tuple([use if use.position < 0 else _moved(use, operands[use.position].value) for use in uses])
        for uses in (shared.reads, shared.writes, shared.preserves)
    )
    return Facts(shared.unit, shared.is_executable, reads, writes, preserves, *shared[5:])


@functools.lru_cache(maxsize=1 << 14)
def _moved(use: RegisterUse, first: int) -> RegisterUse:
    """Shared between statements, for making one for each would slow a kernel's first launch."""
    return use._replace(first=first)


def _derive(statement: Statement, template: Template, arch: Arch) -> Facts:
    seen = template.observations
    memory, lds, traits = seen.memory, seen.lds, seen.traits
    preserves: tuple[RegisterUse, ...] = ()
    if Trait.PREFETCHES in traits:
        reads, writes = _presumed_uses(statement, None)
    elif not template.problem:
        reads, writes, preserves = _uses(statement, template)
    else:
        memory = memory or _presumed_access(statement)
        reads, writes = _presumed_uses(statement, memory or lds)
    scope, non_temporal = None, False
    if memory or traits & _CACHE_CONTROL:
        is_atomic = bool(memory and memory.kind == "atomic")
        scope, non_temporal = scope_of(statement, is_atomic), is_non_temporal(statement, is_atomic)
        if scope is None:
            scope = _default_scope(seen, is_atomic, arch)
    counters = tuple(_counter_use(name, statement.unit, memory, arch) for name in statement.counters)
    return Facts(
        statement.unit, not template.problem, reads, writes, preserves, memory, lds, scope, non_temporal,
        traits, counters, statement.waits, seen.reduction, () if template.problem else seen.routes,
    )  # fmt: skip


@functools.lru_cache(maxsize=1024)
def lds_access(mnemonic: str, arch: Arch) -> Access | None:
    """What an instruction does in LDS, whatever its operands; a buffer load is taken with `lds`."""
    seen = observe_mnemonic(mnemonic, {"lds": True} if mnemonic.startswith("buffer_load") else {}, arch)
    return None if seen.memory and seen.memory.space == "flat" else seen.lds


def _default_scope(seen: Observations, is_atomic: bool, arch: Arch) -> Scope:
    if seen.scope is not None:
        return seen.scope
    # Before gfx12 gave them a scope field, all atomics were done in the L2.
    return Scope.DEVICE if is_atomic and not arch.has("gfx12_isa") else Scope.COMPUTE_UNIT


def _counter_use(name: str, unit: Unit, memory: Access | None, arch: Arch) -> CounterUse:
    ordering = arch.counters[name].ordering if name in arch.counters else "any_order"
    if ordering == "in_order":
        return CounterUse(name, True, "")
    if unit not in (Unit.VMEM, Unit.LDS):  # these are not in order even among themselves
        return CounterUse(name, False, "scalar")
    is_async_store = name == "asynccnt" and memory is not None and memory.kind == "store"
    return CounterUse(name, ordering == "by_kind", "store" if is_async_store else "")


def _uses(statement: Statement, template: Template) -> list[tuple[RegisterUse, ...]]:
    """Those read, written and preserved."""
    operands, loaded_half = all_operands(statement), template.observations.written_half
    bases = {position: template.fields[field] & 7 for field, position in template.patches}

    def named(position: int) -> RegisterUse:
        operand, base = operands[position], bases.get(position, 0)
        is_loaded_half = position == 0 and loaded_half is not None and not operand.half
        halves = (HIGH_HALF if loaded_half else LOW_HALF) if is_loaded_half else _HALVES[operand.half]
        field = base - SRC0 if base >= SRC0 else None
        return RegisterUse(position, operand.kind, int(operand.value), operand.size, halves, field)

    def uses(touched: frozenset[Touched]) -> tuple[RegisterUse, ...]:
        implied = sorted(word for position, word in touched if position < 0 and word <= SCC)
        positions = sorted({position for position, _ in touched if position >= 0})
        return (*(RegisterUse(-1, "s", word, 1) for word in implied), *map(named, positions))

    return [uses(touched) for touched in (template.reads, template.writes, template.preserves)]


def _presumed_access(statement: Statement) -> Access | None:
    """Such as an image instruction's. Its counter tells a store from a load."""
    if statement.unit is not Unit.VMEM or not statement.counters or statement.problem:
        return None
    return Access("store" if statement.counters[0] in _STORE_COUNTERS else "load", "global", 4)


def _presumed_uses(
    statement: Statement, access: Access | None
) -> tuple[tuple[RegisterUse, ...], tuple[RegisterUse, ...]]:
    """A result, if there is one, is the first operand."""
    has_result = statement.unit in ALU_UNITS or bool(access and access.kind == "load")

    def uses(results: bool) -> Iterator[RegisterUse]:
        for position, (kind, first, size, *_) in enumerate(statement.operands):
            is_register = kind in ("v", "a") or (kind == "s" and first != NULL and int(first) + size <= SCC)
            if is_register and (has_result and position == 0) == results:
                field = None if kind == "s" else 3 if results else min(position - has_result, 2)
                yield RegisterUse(position, kind, int(first), size, WHOLE, field)

    return ((), ()) if statement.problem else (tuple(uses(False)), tuple(uses(True)))
