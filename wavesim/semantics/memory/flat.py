"""Global, scratch and flat loads, stores and atomics."""

from __future__ import annotations

import functools
import operator

from wavesim.native.microops import DST, PRIVATE_APERTURE, SCRATCH_ADDRESS, SHARED_APERTURE, SRC1
from wavesim.semantics.core.context import Context
from wavesim.semantics.core.formats import format_named
from wavesim.semantics.core.lanes import lane_id
from wavesim.semantics.core.observations import Trait
from wavesim.semantics.core.registry import instruction, refuse
from wavesim.semantics.core.values import I32, I64, U32, U64, Bool, select
from wavesim.semantics.memory import access
from wavesim.semantics.memory.access import (
    ATOMICS,
    BIT_WIDTHS,
    CACHE_MODIFIERS,
    WIDTHS,
    Atomic,
    Location,
    Width,
)

_SEGMENTS = "global scratch flat"
_BLOCK_WORDS = 32

instruction("global_prefetch_b8 flat_prefetch_b8")(access.prefetch)
instruction("global_inv")(access.controls_cache(Trait.INVALIDATES))
instruction("global_wb")(access.controls_cache(Trait.WRITES_BACK))
instruction("global_wbinv")(access.controls_cache(Trait.WRITES_BACK | Trait.INVALIDATES))
refuse("global_atomic_ordered_add", "graphics is out of scope")


def _in_scratch(context: Context, offset: U32, lanes: Bool, owner: U32) -> Location:
    """The lanes of a wave take turns dword by dword."""
    within = (owner << 2) | (offset & 3)
    address = U64(offset & ~3) * context.wave_size + U64(within) + SCRATCH_ADDRESS
    return Location(address, lanes, step=U32(4 * context.wave_size), space="scratch")


def global_address(context: Context, vector: int, scalar: int, size: int) -> U64:
    """From a pointer per lane, or from a scalar base and an offset per lane."""
    if scalar >= len(context.operands) or context.is_off(scalar):
        address: U64 = context.bits(vector, "b64")
        return address + context.modifier("offset", 0)
    offset = context.bits(vector)
    wide = U64(I64(I32(offset))) if context.has("signed_global_offsets") else U64(offset)
    base: U64 = context.uniform(scalar, "b64")
    return base + context.modifier("offset", 0) + wide * (size if context.modifier("scale_offset") else 1)


def locate(context: Context, segment: str, vector: int, scalar: int, size: int) -> list[Location]:
    """One location for each kind of memory that the lanes may reach."""
    context.ignore(*CACHE_MODIFIERS)
    if segment == "scratch":
        index, base = (
            U32(0) if context.is_off(position) else context.bits(position) for position in (vector, scalar)
        )
        offset = (
            base + context.modifier("offset", 0) + index * (size if context.modifier("scale_offset") else 1)
        )
        return [_in_scratch(context, offset, context.exec, lane_id())]
    address = global_address(context, vector, scalar, size)
    if segment == "global":
        return [Location(address, context.exec)]
    low, high = address.words()
    shared = high == SHARED_APERTURE >> 32
    private, owner = high == PRIVATE_APERTURE >> 32, lane_id()
    if context.has("lane_in_scratch_pointers"):
        private, owner = high >> 26 == PRIVATE_APERTURE >> 58, high.field(20, 5)
    return [
        Location(address, context.exec & ~(shared | private), space="flat"),
        Location(low, context.exec & shared),
        _in_scratch(context, low, context.exec & private, owner),
    ]


def _merged(parts: list[list[U32]]) -> list[U32]:
    return [functools.reduce(operator.or_, words) for words in zip(*parts, strict=True)]


@instruction("{segment}_load_{width}", segment=_SEGMENTS, width=WIDTHS)
def _load(context: Context, *, segment: str, width: Width) -> None:
    if context.modifier("lds"):
        return _load_to_lds(context, segment=segment, width=width)
    parts = [access.load(context, where, width.size) for where in locate(context, segment, 1, 2, width.size)]
    return access.write_loaded(context, 0, _merged(parts), width)


@instruction("{segment}_load_monitor_{width}", segment="global flat", width=BIT_WIDTHS)
def _(context: Context, *, segment: str, width: Width) -> None:
    context.declare(Trait.MONITORS)
    _load(context, segment=segment, width=width)


@instruction("cluster_load_{width}", width=BIT_WIDTHS)
def _(context: Context, *, width: Width) -> None:
    """Every workgroup of a multicast asks for its own copy, so the mask in M0 changes no result."""
    _load(context, segment="global", width=width)


@instruction("{segment}_load_lds_{width}", segment="global scratch", width=WIDTHS)
def _load_to_lds(context: Context, *, segment: str, width: Width) -> None:
    words = access.load(context, locate(context, segment, 0, 1, width.size)[0], width.size)
    access.store_loaded_in_lds(context, words, width)


@instruction("{segment}_store_{width}", segment=_SEGMENTS, width=WIDTHS)
def _(context: Context, *, segment: str, width: Width) -> None:
    data = access.data_to_store(context, 1, width, SRC1)
    for where in locate(context, segment, 0, 2, width.size):
        access.store(context, where, data, width.size)


@instruction("{segment}_atomic_{operation}", segment="global flat", operation=ATOMICS)
def _(context: Context, *, segment: str, operation: Atomic) -> None:
    returns, words = access.returns_old_value(context), format_named(operation.kind).words
    data = context.words(returns + 1, words * operation.operands, SRC1)
    locations = locate(context, segment, int(returns), returns + 2, 4 * words)
    if segment == "flat" and not (words == 1 and context.has("gfx12_isa")):
        context.fault("this flat atomic cannot reach scratch memory", locations.pop().lanes)
    found = [access.atomic(context, where, operation, data, returns) for where in locations]
    if returns:
        context.write(0, _merged(found))


def _by_lane(context: Context) -> Location:
    context.ignore(*CACHE_MODIFIERS)
    base = U64(0) if context.is_off(1) else context.uniform(1, "b64")
    return Location(base + context.modifier("offset", 0) + U64(lane_id() * 4), context.exec)


@instruction("global_load_addtid_b32")
def _(context: Context) -> None:
    context.write(0, access.load(context, _by_lane(context), 4))


@instruction("global_store_addtid_b32")
def _(context: Context) -> None:
    access.store(context, _by_lane(context), context.words(0, slot=SRC1), 4)


def _block(context: Context, segment: str, vector: int) -> list[Location]:
    """Each dword of a block, for no lane unless its bit of M0 is set."""
    (first,) = locate(context, segment, vector, 2, 4 * _BLOCK_WORDS)
    step = 4 * context.wave_size if segment == "scratch" else 4
    return [
        first._replace(address=first.address + step * word, lanes=first.lanes & context.m0.bit(word))
        for word in range(_BLOCK_WORDS)
    ]


@instruction("{segment}_load_block", segment="global scratch")
def _(context: Context, *, segment: str) -> None:
    pairs = zip(_block(context, segment, 1), context.words(0, _BLOCK_WORDS, DST), strict=True)
    context.write(0, [select(where.lanes, access.load(context, where, 4)[0], kept) for where, kept in pairs])


@instruction("{segment}_store_block", segment="global scratch")
def _(context: Context, *, segment: str) -> None:
    for where, word in zip(_block(context, segment, 0), context.words(1, _BLOCK_WORDS, SRC1), strict=True):
        access.store(context, where, [word], 4)


def _async_ends(context: Context, vector: int, in_lds: U32, size: int) -> tuple[Location, Location]:
    """The global and the LDS end of a copy."""
    (outside,) = locate(context, "global", vector, 2, size)
    return outside, Location(in_lds + context.modifier("offset", 0), context.exec)


@instruction("global_load_async_to_lds_{width} cluster_load_async_to_lds_{width}", width=BIT_WIDTHS)
def _(context: Context, *, width: Width) -> None:
    source, target = _async_ends(context, 1, context.bits(0, slot=DST), width.size)
    # Triton masks a lane by its LDS address alone, and leaves its global one wild.
    source = source._replace(lanes=source.lanes & (target.address < context.arch.lds.max_workgroup_bytes))
    access.store(context, target, access.load(context, source, width.size), width.size, "direct")


@instruction("global_store_async_from_lds_{width}", width=BIT_WIDTHS)
def _(context: Context, *, width: Width) -> None:
    target, source = _async_ends(context, 0, context.bits(1, slot=SRC1), width.size)
    access.store(context, target, access.load(context, source, width.size), width.size)
