"""What the memory families share: the transfers, the atomic operations, and the names of both."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from wavesim.isa import effects
from wavesim.isa.program import Statement
from wavesim.native.microops import IN_LDS, MAY_POLL, ROW, RULE_SHIFT
from wavesim.semantics.core.context import Context
from wavesim.semantics.core.floats import number_extreme
from wavesim.semantics.core.formats import Format, format_named
from wavesim.semantics.core.lanes import consecutive, lane_id, rows_at
from wavesim.semantics.core.minifloats import BRAIN, HALF, Minifloat
from wavesim.semantics.core.observations import Kind, Reduction, Scope, Space, Trait
from wavesim.semantics.core.registry import Definition
from wavesim.semantics.core.trace import Place
from wavesim.semantics.core.values import F64, I32, U32, Bool, Int, join, pack, select
from wavesim.semantics.memory.cache_policy import scope_of
from wavesim.semantics.scalar.control import no_effect

CACHE_MODIFIERS = ("glc", "slc", "dlc", "scc", "sc0", "sc1", "nt", "nv", "th", "scope")
_UNLIMITED = 0xFFFFFFFF
_KINDS: dict[str, Kind] = {"load": "load", "store": "store", "add_words": "atomic", "atomic_read": "atomic"}

Size = TypeVar("Size", bound=Int)


class Location(NamedTuple):
    """Where each of some lanes reaches memory. A 32-bit address is in LDS, a 64-bit one is global."""

    address: Int
    lanes: Bool
    limit: U32 | None = None  # the bytes from the address on that are in range
    step: U32 | None = None  # from one dword to the next, if swizzled
    space: Space = "global"  # as the instruction addresses it, if the address has 64 bits
    offset: int = 0  # that the engine adds to an address in LDS


class Width(NamedTuple):
    """What a load or store moves."""

    size: int
    signed: bool = False
    half: int | None = None  # the first bit of the half register that it fills or empties

    @property
    def words(self) -> int:
        return -(-self.size // 4)


def _with_halves(whole: dict[str, Width], halves: dict[str, Width], spelling: str) -> dict[str, Width]:
    return whole | {
        spelling.format(name=name, d16=d16): width._replace(half=half)
        for name, width in halves.items()
        for d16, half in (("d16", 0), ("d16_hi", 16))
    }


_DWORDS = {"dword": Width(4)} | {f"dwordx{n}": Width(4 * n) for n in (2, 3, 4)}
BIT_WIDTHS = {f"b{8 * size}": Width(size) for size in (1, 2, 4, 8, 12, 16)}
SMALL_LOADS = {"u8": Width(1), "i8": Width(1, True), "u16": Width(2), "i16": Width(2, True)}
_OLD_SMALL = {"ubyte": Width(1), "sbyte": Width(1, True), "ushort": Width(2), "sshort": Width(2, True)}
_OLD_STORES = {"byte": Width(1), "short": Width(2)}
# As buffer, global, flat and scratch instructions spell them, before gfx11 and since.
WIDTHS = _with_halves(
    _DWORDS | _OLD_SMALL | _OLD_STORES, _OLD_SMALL | _OLD_STORES, "{name}_{d16}"
) | _with_halves(BIT_WIDTHS | SMALL_LOADS, BIT_WIDTHS | SMALL_LOADS, "{d16}_{name}")
LDS_WIDTHS = _with_halves(BIT_WIDTHS | SMALL_LOADS, BIT_WIDTHS | SMALL_LOADS, "{name}_{d16}")


def bytes_left(size: Size, offset: Size) -> Size:
    return size - offset.min(size)


def is_coherent(statement: Statement) -> bool:
    """Whether a load looks past the CU's cache, as one must that waits for another workgroup."""
    return (scope_of(statement) or Scope.COMPUTE_UNIT) >= Scope.DEVICE or "_monitor_" in statement.name


def controls_cache(trait: Trait, scope: Scope | None = None) -> Definition:
    """An invalidation or a write-back. The engine has no caches, so only timing and the checks care."""

    def definition(context: Context) -> None:
        no_effect(context)
        context.declare(trait)
        context.observations.scope = scope

    return definition


def prefetch(context: Context) -> None:
    no_effect(context)
    context.declare(Trait.PREFETCHES)


def _issue(
    context: Context,
    name: str,
    where: Location,
    data: Place,
    size: int,
    kind: str,
    polls: bool,
    addend: U32 | None = None,
) -> None:
    trace, flags = context.trace, MAY_POLL * polls
    context.observations.add(_KINDS[name], "lds" if where.address.BITS == 32 else where.space, size)
    if where.address.BITS == 32:
        flags |= IN_LDS | trace.pool.bank_rules.number((kind, size, context.name)) << RULE_SHIFT
        second = U32(where.offset).place
    else:
        second = (U32(_UNLIMITED) if where.limit is None else where.limit).spread()
    step = U32(4) if where.step is None else where.step
    sources = (where.address.spread(), second, step.place if addend is None else addend.spread())
    trace.effect(name, *sources, dst=data, mask=where.lanes.place, size=size, flags=flags)


def load(context: Context, where: Location, size: int) -> list[U32]:
    """Zero for the lanes that are out of range or not among `where.lanes`."""
    words = -(-size // 4)
    data = context.trace.temporary(words * ROW)
    polls = size <= 8 if where.address.BITS == 32 else is_coherent(context.statement)
    _issue(context, "load", where, data, size, "read", polls)
    return rows_at(data, words)


def store(context: Context, where: Location, words: Sequence[U32], size: int, kind: str = "write") -> None:
    _issue(context, "store", where, consecutive(words), size, kind, False)


def _extended(words: list[U32], width: Width) -> list[U32]:
    return [U32(I32(words[0]).field(0, 8 * width.size))] if width.signed else words


def write_loaded(context: Context, position: int, words: list[U32], width: Width) -> None:
    words = _extended(words, width)
    context.field(position, "half")
    if width.half is not None:
        context.observations.written_half = width.half // 16
        # With ECC on its registers, a GPU cannot write half of one.
        kept = U32(0) if context.has("d16_clears_other_half") else context.preserved(position)
        words = [kept.with_field(width.half, 16, words[0])]
    context.write(position, words)


def data_to_store(context: Context, position: int, width: Width, slot: int) -> list[U32]:
    words = context.words(position, width.words, slot)
    context.field(position, "half")
    return [words[0] >> 16] if width.half else words


def lds_by_lane(context: Context, size: int) -> Location:
    """For copies between memory and LDS: lanes go to consecutive places from M0 on, a dword or more each."""
    start = (context.m0 & 0x3FFFC) + context.modifier("offset", 0)
    return Location(start + lane_id() * (4 if size <= 4 else 16), context.exec)


def store_loaded_in_lds(context: Context, words: list[U32], width: Width) -> None:
    store(context, lds_by_lane(context, width.size), _extended(words, width), 4 * width.words, "direct")


class Atomic(NamedTuple):
    kind: str  # the format of the value in memory
    update: Callable[..., Any]  # of the old value and the data operands
    operands: int = 1
    denormals: str = ""  # what MODE can flush: "sum", "extreme", "swap", or "pair" for two f16


def _packed_sum(kind: Minifloat) -> Callable[[U32, U32], U32]:
    return lambda old, data: pack(
        [kind.encode(F64(kind.decode(old, bit)) + F64(kind.decode(data, bit))) for bit in (0, 16)], 16
    )[0]


_INTEGER_UPDATES: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "rsub": lambda old, data: data - old,
    "min": Int.min,
    "max": Int.max,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "swap": lambda old, data: data,
    "inc": lambda old, data: select(old >= data, type(old)(0), old + 1),
    "dec": lambda old, data: select((old == 0) | (old > data), data, old - 1),
    "cond_sub": lambda old, data: select(old >= data, old - data, old),
    **dict.fromkeys(("sub_clamp", "csub"), lambda old, data: old - data.min(old)),
}
_MERGES: dict[Callable[..., Any], np.ufunc] = {
    operator.add: np.add,
    operator.sub: np.add,
    Int.min: np.minimum,
    Int.max: np.maximum,
    operator.and_: np.bitwise_and,
    operator.or_: np.bitwise_or,
    operator.xor: np.bitwise_xor,
}


def swap_if_equal(old: Any, new: Any, expected: Any) -> Any:
    return select(old == expected, new, old)


ATOMICS = {
    **{
        f"{name}_{kind}": Atomic(kind, update)
        for name, update in _INTEGER_UPDATES.items()
        for kind in ("u32", "i32", "b32", "u64", "i64", "b64")
    },
    **{f"cmpswap_{kind}": Atomic(kind, swap_if_equal, 2, "swap") for kind in ("b32", "b64", "f32", "f64")},
    "add_f32": Atomic("f32", operator.add, denormals="sum"),
    "add_f64": Atomic("f64", operator.add),
    **{
        f"{name}{rule}_{kind}": Atomic(
            kind,
            functools.partial(number_extreme, largest=name == "max", signalling_wins=not rule),
            denormals="extreme" if rule else "",  # the older ones flush only to compare
        )
        for name in ("min", "max")
        for rule in ("", "_num")
        for kind in ("f32", "f64")
    },
    "pk_add_f16": Atomic("b32", _packed_sum(HALF), denormals="pair"),
    "pk_add_bf16": Atomic("b32", _packed_sum(BRAIN)),
}
# Before gfx11 the type is in the operation's name, and `_x2` means 64 bits.
ATOMICS |= {
    f"{old}{suffix}": ATOMICS[f"{new}{bits}"]
    for suffix, bits in (("", 32), ("_x2", 64))
    for old, new in (
        *((name, f"{name}_u") for name in ("add", "sub", "inc", "dec", "and", "or", "xor", "swap")),
        *((f"{sign}{name}", f"{name}_{kind}") for sign, kind in ("si", "uu") for name in ("min", "max")),
        ("cmpswap", "cmpswap_b"),
    )
}


def _flushes(context: Context, operation: Atomic, kind: Format, in_lds: bool) -> tuple[bool, bool]:
    """Whether denormals become zero on the way in, and on the way out."""
    if not (operation.denormals and kind.is_float):
        return False, False
    if not in_lds:
        always = operation.denormals == "sum" and context.has("atomic_add_flushes")
        return always, always
    if context.has("gfx12_isa") and context.name.startswith("flat_"):
        return False, False
    inputs = context.mode.flushes_inputs(kind)
    return inputs, context.mode.flushes_outputs(kind) if operation.denormals in ("sum", "pair") else inputs


def _updated(context: Context, operation: Atomic, words: list[U32], in_lds: bool) -> Any:
    """The new bits, from the words of the old value and of the operands."""
    kind = format_named(operation.kind)
    element = format_named("f16") if operation.denormals == "pair" else kind
    flushes_inputs, flushes_output = _flushes(context, operation, element, in_lds)

    def flushed(bits: Any) -> Any:
        if element is kind:
            return kind.flushed(bits)
        return pack([element.flushed(bits >> first) for first in (0, 16)], 16)[0]

    values = words if kind.words == 1 else [join(*words[n : n + 2]) for n in range(0, len(words), 2)]
    new = operation.update(*(kind.decode(flushed(each) if flushes_inputs else each) for each in values)).bits
    return flushed(new) if flushes_output else new


def atomic(
    context: Context, where: Location, operation: Atomic, data: Sequence[U32], returns: bool
) -> list[U32]:
    """Update memory lane by lane, and give what each lane found; zero where it did not reach memory."""
    kind = format_named(operation.kind)
    in_lds = where.address.BITS == 32
    size, found = kind.bits // 8, context.trace.temporary(kind.words * ROW)
    reaching = where.lanes if where.limit is None else where.lanes & (where.limit >= size)
    misaligned = (U32(where.address) + where.offset % size) & (size - 1) != 0
    context.fault(f"the address of an atomic must be a multiple of {size}", reaching & misaligned)
    if not returns and not kind.is_float and (merge := _MERGES.get(operation.update)):
        is_signed = merge in (np.minimum, np.maximum) and operation.kind.startswith("i")
        context.observations.reduction = Reduction(merge, np.dtype(f"{'i' if is_signed else 'u'}{size}"))
    if operation.update is operator.add and size == 4 and not kind.is_float:
        _issue(context, "add_words", where, found, size, "atomic", returns, data[0])
        return rows_at(found, 1)
    _issue(context, "atomic_read", where, found, size, "atomic", False)
    new = _updated(context, operation, [*rows_at(found, kind.words), *data], in_lds)
    flags = IN_LDS * in_lds | MAY_POLL * returns
    sources = (where.address.spread(), U32(where.offset).place, found)
    context.trace.effect(
        "atomic_write",
        *sources,
        dst=consecutive(new.words()),
        mask=where.lanes.place,
        size=size,
        flags=flags,
    )
    return rows_at(found, kind.words)


def returns_old_value(context: Context) -> bool:
    return effects.returns_old_value(context.statement.modifiers)
