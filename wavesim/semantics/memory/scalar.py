"""Scalar loads, stores and atomics."""

from __future__ import annotations

from wavesim.native.microops import MAY_POLL
from wavesim.semantics.core.context import Context
from wavesim.semantics.core.formats import format_named
from wavesim.semantics.core.lanes import read_lane
from wavesim.semantics.core.observations import Scope, Space, Trait
from wavesim.semantics.core.registry import instruction
from wavesim.semantics.core.values import U32, U64, Bool
from wavesim.semantics.memory import access
from wavesim.semantics.memory.access import (
    ATOMICS,
    CACHE_MODIFIERS,
    SMALL_LOADS,
    Atomic,
    Location,
    Width,
    bytes_left,
)
from wavesim.semantics.memory.buffer import extent
from wavesim.semantics.scalar.control import no_effect

_SPACES = "s s_buffer s_scratch"
_SCRATCH_OFFSET_UNIT = 64
_WIDTHS = {
    "dword": Width(4),
    **{f"dwordx{words}": Width(4 * words) for words in (2, 4, 8, 16)},
    **{f"b{32 * words}": Width(4 * words) for words in (1, 2, 3, 4, 8, 16)},
    **SMALL_LOADS,
}

instruction("s_dcache_discard s_dcache_discard_x2")(no_effect)
instruction(
    "s_atc_probe s_atc_probe_buffer s_buffer_prefetch_data s_prefetch_{ahead}",
    ahead="inst inst_pc_rel data data_pc_rel",
)(access.prefetch)
instruction("s_dcache_inv s_dcache_inv_vol s_gl1_inv")(access.controls_cache(Trait.INVALIDATES, Scope.DEVICE))
instruction("s_dcache_wb s_dcache_wb_vol")(access.controls_cache(Trait.WRITES_BACK, Scope.DEVICE))


def _locate(context: Context, space: str, size: int) -> Location:
    """Each part of the address is aligned on its own."""
    context.ignore(*CACHE_MODIFIERS)
    aligned, first_lane = -min(size, 4), Bool.from_mask(U64(1))
    offset = U64(context.modifier("offset", 0) & aligned)
    scale = size if context.modifier("scale_offset") else _SCRATCH_OFFSET_UNIT if space == "s_scratch" else 1
    if len(context.operands) > 2:
        is_immediate = context.operand(2).kind == "int"
        offset += (U64(context.immediate(2)) if is_immediate else U64(context.uniform(2)) * scale) & aligned
    if space != "s_buffer":
        reached: Space = "scratch" if space == "s_scratch" else "global"
        return Location((context.uniform(1, "b64") & aligned) + offset, first_lane, U32(-1), space=reached)
    base, records, stride = extent(context, context.words(1, 4))
    limit = bytes_left(records * U64(stride.max(1)), offset).min(0xFFFFFFFF)
    return Location((base & aligned) + offset, first_lane, U32(limit))


@instruction("{space}_load_{width}", space=_SPACES, width=_WIDTHS)
def _(context: Context, *, space: str, width: Width) -> None:
    address, lanes, limit, _, reached, *_ = _locate(context, space, width.size)
    assert limit is not None
    context.observations.add("load", reached, width.size)
    data = context.trace.temporary(4 * width.words)
    flags = MAY_POLL * access.is_coherent(context.statement)
    context.trace.effect(
        "scalar_load", address.place, limit.place, dst=data, mask=lanes.place, size=width.size, flags=flags
    )
    access.write_loaded(
        context, 0, [U32.at(data.moved(4 * word), True) for word in range(width.words)], width
    )


@instruction("{space}_store_{width}", space=_SPACES, width=_WIDTHS)
def _(context: Context, *, space: str, width: Width) -> None:
    access.store(context, _locate(context, space, width.size), context.words(0, width.words), width.size)


@instruction("{space}_atomic_{operation}", space=_SPACES, operation=ATOMICS)
def _(context: Context, *, space: str, operation: Atomic) -> None:
    returns, words = access.returns_old_value(context), format_named(operation.kind).words
    data = context.words(0, words * operation.operands)
    found = access.atomic(context, _locate(context, space, 4 * words), operation, data, returns)
    if returns:
        context.write(0, [read_lane(word, U32(0)) for word in found] + data[words:])
