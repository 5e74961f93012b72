"""LDS loads, stores and atomics."""

from __future__ import annotations

from typing import Any

from wavesim.native.microops import SRC1, SRC2
from wavesim.semantics.core.context import Context
from wavesim.semantics.core.formats import format_named
from wavesim.semantics.core.lanes import lane_id, read_lane
from wavesim.semantics.core.observations import Access, Kind, Trait
from wavesim.semantics.core.registry import instruction
from wavesim.semantics.core.trace import Unsupported
from wavesim.semantics.core.values import I32, U32, U64, Bool, join, select
from wavesim.semantics.memory import access
from wavesim.semantics.memory.access import ATOMICS, LDS_WIDTHS, Atomic, Location, Width, swap_if_equal
from wavesim.semantics.scalar.control import no_effect

_PENDING_BITS = 29  # of an LDS barrier; its phase lies above them
_PAIR_WIDTHS = {"b32": Width(4), "b64": Width(8)}
_STRIDES = {"2": 1, "2st64": 64, "_2addr": 1, "_2addr_stride64": 64}


instruction("ds_nop")(no_effect)


def lds_location(context: Context, position: int | None, offset: int | None = None) -> Location:
    """The operand at `position`, if any, plus an offset: by default the instruction's."""
    if context.modifier("gds"):
        raise Unsupported("GDS is out of scope")
    base = U32(0) if position is None else context.bits(position)
    return Location(base, context.exec, offset=context.modifier("offset", 0) if offset is None else offset)


def _pair(context: Context, position: int, width: Width, stride: int) -> list[Location]:
    return [
        lds_location(context, position, context.modifier(f"offset{n}", 0) * stride * width.size)
        for n in (0, 1)
    ]


def _declare_pair(context: Context, kind: Kind, width: Width, stride: int) -> None:
    context.observations.lds = Access(kind, "lds", width.size, 2, stride * width.size)


@instruction("ds_read_{width} ds_load_{width}", width=LDS_WIDTHS)
def _(context: Context, *, width: Width) -> None:
    access.write_loaded(context, 0, access.load(context, lds_location(context, 1), width.size), width)


@instruction("ds_write_{width} ds_store_{width}", width=LDS_WIDTHS)
def _(context: Context, *, width: Width) -> None:
    access.store(context, lds_location(context, 0), access.data_to_store(context, 1, width, SRC1), width.size)


@instruction("ds_read{stride}_{width} ds_load{stride}_{width}", stride=_STRIDES, width=_PAIR_WIDTHS)
def _(context: Context, *, stride: int, width: Width) -> None:
    first, second = (access.load(context, where, width.size) for where in _pair(context, 1, width, stride))
    context.write(0, first + second)
    _declare_pair(context, "load", width, stride)


@instruction("ds_write{stride}_{width} ds_store{stride}_{width}", stride=_STRIDES, width=_PAIR_WIDTHS)
def _(context: Context, *, stride: int, width: Width) -> None:
    data = [context.words(position, width.words, slot) for position, slot in ((1, SRC1), (2, SRC2))]
    # With equal offsets there is one write, of the first datum.
    count = 1 if context.modifier("offset0", 0) == context.modifier("offset1", 0) else 2
    for where, words in zip(_pair(context, 0, width, stride)[:count], data, strict=False):
        access.store(context, where, words, width.size)
    _declare_pair(context, "store", width, stride)


def _by_lane(context: Context) -> Location:
    base = context.m0 & (0xFFFFF if context.has("gfx12_isa") else 0xFFFF)
    return lds_location(context, None)._replace(address=base + lane_id() * 4)


@instruction("ds_read_addtid_b32 ds_load_addtid_b32")
def _(context: Context) -> None:
    context.write(0, access.load(context, _by_lane(context), 4))


@instruction("ds_write_addtid_b32 ds_store_addtid_b32")
def _(context: Context) -> None:
    access.store(context, _by_lane(context), context.words(0, slot=SRC1), 4)


def _exchange_marked(old: U64, data: U64) -> U64:
    pairs = zip(old.words(), data.words(), strict=True)
    return join(*(select(new.bit(31), new.field(0, 31), kept) for kept, new in pairs))


_KINDS = ("b32", "b64", "f32", "f64")
_LDS_ATOMICS = {
    **{
        name: operation
        for name, operation in ATOMICS.items()
        if name[-1].isdigit() and not name.endswith("_x2")
    },
    **{f"{name}_{kind}": ATOMICS[f"swap_{kind}"] for name in ("wrxchg", "storexchg") for kind in _KINDS[:2]},
    **{f"cmpstore_{kind}": ATOMICS[f"cmpswap_{kind}"] for kind in _KINDS},
    **{
        f"cmpst_{kind}": Atomic(kind, lambda old, expected, new: swap_if_equal(old, new, expected), 2, "swap")
        for kind in _KINDS
    },
    **{f"mskor_{kind}": Atomic(kind, lambda old, mask, bits: (old & ~mask) | bits, 2) for kind in _KINDS[:2]},
    "condxchg32_b64": Atomic("b64", _exchange_marked),
    "wrap_b32": Atomic("u32", lambda old, a, b: select(old >= a, old - a, old + b), 2),
}


@instruction("ds_{operation}", operation=_LDS_ATOMICS)
@instruction(
    "ds_{operation}", operation={"_rtn_".join(name.rsplit("_", 1)): op for name, op in _LDS_ATOMICS.items()}
)
def _(context: Context, *, operation: Atomic) -> None:
    returns = "_rtn_" in context.name
    words = format_named(operation.kind).words
    data = [
        word for n in range(operation.operands) for word in context.words(returns + 1 + n, words, SRC1 + n)
    ]
    found = access.atomic(context, lds_location(context, int(returns)), operation, data, returns)
    if returns:
        context.write(0, found)


@instruction(
    "ds_wrxchg{stride}_rtn_{width} ds_storexchg{stride}_rtn_{width}", stride=_STRIDES, width=_PAIR_WIDTHS
)
def _(context: Context, *, stride: int, width: Width) -> None:
    swap = ATOMICS[f"swap_b{8 * width.size}"]
    found = [
        access.atomic(context, where, swap, context.words(2 + n, width.words, SRC1 + n), True)
        for n, where in enumerate(_pair(context, 1, width, stride))
    ]
    context.write(0, found[0] + found[1])
    _declare_pair(context, "atomic", width, stride)


_SECOND_SOURCE = {
    "_src2_".join(name.rsplit("_", 1)): op for name, op in _LDS_ATOMICS.items() if op.operands == 1
}


@instruction(
    "ds_{operation}",
    operation=_SECOND_SOURCE | {f"write_src2_{kind}": ATOMICS[f"swap_{kind}"] for kind in _KINDS[:2]},
)
def _(context: Context, *, operation: Atomic) -> None:
    """The operand is in LDS too, a signed number of dwords away that the offset or the address holds."""
    where, offset = lds_location(context, 0, 0), context.modifier("offset", 0)
    distance = I32(offset).field(0, 15)
    if offset >> 15:
        distance, where = I32(where.address) >> 17, where._replace(address=where.address.field(0, 17))
    source = where._replace(address=where.address + (distance << 2))
    data = access.load(context, source, format_named(operation.kind).bits // 8)
    access.atomic(context, where, operation, data, False)


@instruction("ds_{operation}", operation={"append": ATOMICS["add_u32"], "consume": ATOMICS["sub_u32"]})
def _(context: Context, *, operation: Atomic) -> None:
    active = context.lane_bits(context.exec)
    first = Bool.from_mask(U64(active & -active))
    where = lds_location(context, None)._replace(lanes=first)
    (found,) = access.atomic(context, where, operation, [active.popcount()], True)
    context.write(0, read_lane(found, active.trailing_zeros()))


def after_arrival(state: Any, upper: Any, arrivals: Any) -> Any:
    """The low word of an LDS barrier, from both of its words. They may be traced values or ints."""
    left = state - arrivals
    # A count that rolls under borrows from the phase, and starts again.
    rolled = -((left >> _PENDING_BITS - 1) & 1) & (1 << _PENDING_BITS) - 1
    return (left & ~rolled) | (upper & 0xFFFF & rolled)


def _arrive(old: U64, arrivals: U64) -> U64:
    state, upper = old.words()
    return join(after_arrival(state, upper, U32(arrivals)), upper)


@instruction("ds_atomic_barrier_arrive_rtn_b64")
def _(context: Context) -> None:
    context.declare(Trait.ARRIVES)
    data = context.words(2, 2, SRC1)
    context.write(0, access.atomic(context, lds_location(context, 1), Atomic("b64", _arrive), data, True))


@instruction("ds_atomic_async_barrier_arrive_b64")
def _(context: Context) -> None:
    context.declare(Trait.ARRIVES)
    access.atomic(context, lds_location(context, 0), Atomic("b64", _arrive), U64(1).words(), False)
