"""Loads, stores and atomics through a buffer descriptor."""

from __future__ import annotations

from typing import NamedTuple

from wavesim.native.microops import DST
from wavesim.semantics.core.context import Context
from wavesim.semantics.core.formats import format_named
from wavesim.semantics.core.lanes import lane_id
from wavesim.semantics.core.observations import Scope, Trait
from wavesim.semantics.core.registry import instruction
from wavesim.semantics.core.trace import Unsupported
from wavesim.semantics.core.values import U32, U64, Bool, first_true, join, seldom, select
from wavesim.semantics.memory import access
from wavesim.semantics.memory.access import (
    ATOMICS,
    CACHE_MODIFIERS,
    WIDTHS,
    Atomic,
    Location,
    Width,
    bytes_left,
)
from wavesim.semantics.memory.cache_policy import stores_have_scope

_WIDEST = 16  # bytes that a lane moves
_FIRST_IMAGE_TYPE = 1 << 30  # in a descriptor's last word; RDNA ignores a buffer instruction on an image

instruction("buffer_inv")(access.controls_cache(Trait.INVALIDATES))
instruction("buffer_gl0_inv")(access.controls_cache(Trait.INVALIDATES, Scope.WORKGROUP))
# The L1 writes through, so it never has anything to write back.
instruction("buffer_wbinvl1 buffer_wbinvl1_vol buffer_gl1_inv")(
    access.controls_cache(Trait.INVALIDATES, Scope.DEVICE)
)
instruction("buffer_invl2")(access.controls_cache(Trait.INVALIDATES, Scope.SYSTEM))


@instruction("buffer_wbl2")
def _(context: Context) -> None:
    """It got its scope bits together with buffer_inv."""
    scope = None if stores_have_scope(context.arch) else Scope.SYSTEM
    access.controls_cache(Trait.WRITES_BACK, scope)(context)


class _Request(NamedTuple):
    """The place that an instruction asks for."""

    record: U32 | None
    offset: U32
    immediate: int
    scalar_offset: U32


def extent(context: Context, descriptor: list[U32]) -> tuple[U64, U64, U32]:
    """The base address, the number of records and the stride before any scaling."""
    low, high, records, flags = descriptor
    if context.has("wide_buffer_descriptor"):
        count = (join(records, flags & 0x3F) << 7) | U64(high >> 25)
        return join(low, high.field(0, 25)), count, flags.field(12, 14)
    return join(low, high & 0xFFFF), U64(records), high.field(16, 14)


def _scaled(stride: U32, scale: U32) -> U32:
    """By 1, 4, 8 or 32."""
    return stride << ((U32(0x5320) >> (scale << 2)) & 7)


def _all_if(condition: Bool) -> U32:
    return select(condition, U32(-1), 0)


def _interleaved(index: U32, stride: U32, offset: U32, group: U32, element: U32) -> U32:
    """Elements of 2 ** element bytes take turns among 2 ** group indices. With one index, that is linear."""
    in_element = (U32(1) << element) - 1
    turn = ((index & (U32(1) << group) - 1) << element) | (offset & in_element)
    return (((index >> group) * stride + (offset & ~in_element)) << group) + turn


def _locate_cdna(context: Context, descriptor: list[U32], request: _Request) -> Location:
    _, high, records, flags = descriptor
    base, _, stride = extent(context, descriptor)
    offset, data_format = request.offset + request.immediate, flags.field(15, 4)
    swizzled, adds_lane = high.bit(31), flags.bit(23)
    is_bound = adds_lane | (data_format != 0) | Bool(context.name.startswith("tbuffer"))
    records &= _all_if(is_bound)
    # The guides leave the scalar offset out of the range check; gfx950 hardware counts it.
    limit = bytes_left(bytes_left(records, request.scalar_offset), offset)
    record = U32(0) if request.record is None else request.record
    if request.record is not None:
        limit = select(stride == 0, limit, _all_if(record < records))
        adds_lane &= swizzled
    group = select(swizzled, flags.field(21, 2) + 3, 0)

    def by_lane_or_swizzled() -> tuple[U32, U32]:
        by_lane = _all_if(adds_lane)
        wide_stride = stride if "format" in context.name else stride | (data_format << 14) & by_lane
        position = _interleaved((lane_id() & by_lane) + record, wide_stride, offset, group, U32(2))
        return position, limit | by_lane if request.record is None else limit

    position, limit = seldom(swizzled | adds_lane, by_lane_or_swizzled, (record * stride + offset, limit))
    return Location(base + U64(request.scalar_offset) + U64(position), context.exec, limit, U32(4) << group)


def _locate_rdna(context: Context, descriptor: list[U32], request: _Request) -> Location:
    _, high, records, flags = descriptor
    base, _, stride = extent(context, descriptor)
    offset, scalar_offset = request.offset + request.immediate, request.scalar_offset
    swizzle, adds_lane, check = high >> 30, flags.bit(23), flags.field(28, 2)
    is_bound = adds_lane | (flags.field(12, 6) != 0) | Bool(context.name.startswith("tbuffer"))
    records &= _all_if(is_bound & (flags < _FIRST_IMAGE_TYPE))
    if context.has("gfx12_isa"):
        stride = _scaled(stride, flags.field(18, 2))
    index = (lane_id() & _all_if(adds_lane)) + (0 if request.record is None else request.record)
    by_record = (check == 0) | ((check == 3) & (swizzle != 0) & (stride != 0))
    size = first_true(
        (by_record, stride), (check == 3, bytes_left(records, scalar_offset)), otherwise=_all_if(records != 0)
    )
    limit = bytes_left(size, offset & _all_if(by_record | (check == 3)))
    limit = select(~(by_record | (check == 1)) | (index < records), limit, 0)
    if context.has("gfx12_isa"):  # which swizzles the scalar offset too
        moved = scalar_offset & _all_if(swizzle != 0)
        offset, scalar_offset = offset + moved, scalar_offset - moved
    group = select(swizzle != 0, flags.field(21, 2) + 3, 0)
    (position,) = seldom(
        swizzle != 0,
        lambda: [_interleaved(index, stride, offset, group, select(swizzle == 3, U32(4), 2))],
        [index * stride + offset],
    )
    step = select(swizzle == 3, U32(4), U32(4) << group)
    return Location(base + U64(scalar_offset) + U64(position), context.exec, limit, step)


def _locate_wide(context: Context, descriptor: list[U32], request: _Request) -> Location:
    base, records, stride = extent(context, descriptor)
    flags = descriptor[3]
    stride64, swizzled = U64(_scaled(stride, flags.field(26, 2))), flags.bit(28)
    index = U64(0 if request.record is None else request.record)
    start = U64(request.scalar_offset) + request.immediate
    offset = U64(request.offset) + start
    linear = index * stride64 + offset
    # Swizzling always interleaves 16 bytes of 32 indices.
    interleaved = (((index >> 5) * stride64 + (offset & ~15)) << 5) + ((index & 31) << 4) + (offset & 15)
    in_record = select(flags.bit(29), stride64, -1)
    if request.record is None:  # the usual case, so most of the work is done once for the wave
        size = select(swizzled, U64(-1), bytes_left(records.min(in_record), start))
        near = size.min(0xFFFFFFFF)
        limit = bytes_left(U32(near), request.offset).min(_WIDEST) + U32((size - near).min(_WIDEST))
    else:
        left = bytes_left(records, linear).min(bytes_left(in_record, offset))
        limit = U32(left.min(_WIDEST)) | _all_if(swizzled)
    return Location(base + select(swizzled, interleaved, linear), context.exec, limit)


def locate(context: Context, first: int, has_vector: bool = True) -> Location:
    """From the operands vaddr, descriptor and soffset, the first of them at `first`."""
    context.ignore(*CACHE_MODIFIERS)
    indexed, offset_given = context.modifier("idxen"), context.modifier("offen")
    vector = []
    if has_vector and (indexed or offset_given or not context.is_off(first)):
        vector = context.words(first, indexed + offset_given)
    descriptor = context.words(first + has_vector, 4)
    if not descriptor[0].uniform:
        raise Unsupported("its buffer descriptor must be in scalar registers")
    request = _Request(
        vector[0] if indexed else None,
        vector[-1] if offset_given else U32(0),
        context.modifier("offset", 0),
        context.uniform(first + has_vector + 1),
    )
    if context.has("wide_buffer_descriptor"):
        return _locate_wide(context, descriptor, request)
    return (_locate_rdna if context.has("rdna_isa") else _locate_cdna)(context, descriptor, request)


def first_address_operand(context: Context) -> int:
    """A load to LDS has no data register, though older assemblers name one."""
    context.operand(0)
    return len(context.operands) - 3 if context.modifier("lds") else 1


@instruction("buffer_load_{width}", width=WIDTHS)
def _(context: Context, *, width: Width) -> None:
    words = access.load(context, locate(context, first_address_operand(context)), width.size)
    if context.modifier("lds"):
        access.store_loaded_in_lds(context, words, width)
    else:
        access.write_loaded(context, 0, words, width)


@instruction("buffer_store_{width}", width=WIDTHS)
def _(context: Context, *, width: Width) -> None:
    access.store(context, locate(context, 1), access.data_to_store(context, 0, width, DST), width.size)


@instruction("buffer_store_lds_dword")
def _(context: Context) -> None:
    context.ignore("lds")
    words = access.load(context, access.lds_by_lane(context, 4), 4)
    access.store(context, locate(context, 0, has_vector=False), words, 4)


@instruction("buffer_atomic_{operation}", operation=ATOMICS)
def _(context: Context, *, operation: Atomic) -> None:
    returns = access.returns_old_value(context)
    data = context.words(0, format_named(operation.kind).words * operation.operands, DST)
    found = access.atomic(context, locate(context, 1), operation, data, returns)
    if returns:
        context.write(0, found + data[len(found) :])
