"""The f32 matrix product.

In every layout, a run of 16 lanes of D holds one row and 16 neighbouring columns, and so does a run
of B. So nothing is gathered: each run of D sums, over k, an element of A times a run of B. The table,
in int32 byte offsets, says where these lie:

    groups, K, whether the sum starts from C (else C is added last),
    whether each two groups share their rows of A,
    K times (offset of k in A, in B),
    per group: its first row of A (the others follow), its run of B, and GROUP runs of C and D
"""

from __future__ import annotations

from llvmlite import ir
from numba.core import cgutils

from wavesim.engine.rows import F32, call, constant, host_has, splat
from wavesim.native.microops import ABSENT, PRODUCT_GROUP, PRODUCT_RUN, ROW
from wavesim.native.pointers import I8, I32, I64, at, read, write

_RUN = ir.VectorType(F32, PRODUCT_RUN)
_HEADER_WORDS = 4
_SHORT_DEPTH = 8  # unrolled: with so few steps, the loop itself would show


def _clear_of(builder: ir.IRBuilder, d: ir.Value, c: ir.Value, size: ir.Value) -> ir.Value:
    """Where to read C so that writing D does no harm: in D itself, if the two overlap in part."""
    distance = builder.sub(call(builder, "umax", c, d), call(builder, "umin", c, d))
    overlaps = builder.icmp_unsigned("<", builder.sub(distance, I64(1)), builder.sub(size, I64(1)))
    with builder.if_then(overlaps, likely=False):
        cgutils.raw_memmove(builder, at(builder, d, I8), at(builder, c, I8), size, 1)
    return builder.select(overlaps, d, c)


def emit_product(
    builder: ir.IRBuilder, d: ir.Value, a: ir.Value, b: ir.Value, c: ir.Value, table: ir.Value,
    rows: ir.Value, sparse: bool,
) -> None:  # fmt: skip
    """D, of so many rows, may overlap C, but not A or B."""

    def word(start: ir.Value, position: int) -> ir.Value:
        return builder.sext(read(builder, start, I32, 4 * position), I64)

    def entry(start: ir.Value, index: ir.Value, words: int) -> ir.Value:
        return builder.add(start, builder.mul(index, I64(4 * words)))

    groups, depth = word(table, 0), word(table, 1)
    steps = builder.add(table, I64(4 * _HEADER_WORDS))
    # As many sums at a time as leave the host some registers.
    together, widest = (PRODUCT_GROUP, 2) if host_has("avx512f") else (PRODUCT_GROUP // 2, 1)
    sums = [[cgutils.alloca_once(builder, _RUN) for _ in range(together)] for _ in range(widest)]
    c = _clear_of(builder, d, c, builder.mul(rows, I64(ROW)))

    def emit_step(a_rows: ir.Value, b_runs: list[ir.Value], first: int, k: ir.Value) -> None:
        step = entry(steps, k, 2)
        column, rights = (
            builder.add(a_rows, word(step, 0)),
            [read(builder, each, _RUN, word(step, 1)) for each in b_runs],
        )
        for row in range(together):
            left = splat(builder, read(builder, column, F32, 4 * (first + row)), PRODUCT_RUN)
            for right, totals in zip(rights, sums, strict=False):
                old = builder.load(totals[row])
                new = call(builder, "fma", left, right, old)
                if sparse:  # a zero would not do: times an infinity of B, it is a NaN
                    bits = builder.bitcast(left, ir.VectorType(I32, PRODUCT_RUN))
                    new = builder.select(
                        builder.icmp_unsigned("==", bits, constant(bits.type, ABSENT)), old, new
                    )
                builder.store(new, totals[row])

    def emit_rows(alike: list[ir.Value], first: int, from_c: bool, known_depth: int | None) -> None:
        a_rows, b_runs = builder.add(a, word(alike[0], 0)), [builder.add(b, word(each, 1)) for each in alike]
        runs = [
            (group, 2 + first + row, total)
            for group, totals in zip(alike, sums, strict=False)
            for row, total in enumerate(totals)
        ]
        for group, position, total in runs:
            builder.store(
                read(builder, c, _RUN, word(group, position)) if from_c else constant(_RUN, -0.0), total
            )
        for k in range(known_depth or 0):
            emit_step(a_rows, b_runs, first, I64(k))
        if not known_depth:
            with cgutils.for_range(builder, depth) as inner:
                emit_step(a_rows, b_runs, first, inner.index)
        for group, position, total in runs:
            place, value = word(group, position), builder.load(total)
            write(builder, d, value if from_c else builder.fadd(value, read(builder, c, _RUN, place)), place)

    def emit_groups(from_c: bool, width: int = 1, known_depth: int | None = None) -> None:
        with cgutils.for_range_slice(builder, I64(0), groups, I64(width)) as (index, _):
            table_of_groups = entry(steps, depth, 2)
            alike = [
                entry(table_of_groups, builder.add(index, I64(n)), 2 + PRODUCT_GROUP) for n in range(width)
            ]
            for first in range(0, PRODUCT_GROUP, together):
                emit_rows(alike, first, from_c, known_depth)

    is_chained, is_paired = (builder.icmp_signed("!=", word(table, each), I64(0)) for each in (2, 3))
    is_short = builder.icmp_signed("==", depth, I64(_SHORT_DEPTH))
    done = builder.append_basic_block()

    def emit_case(applies: ir.Value, from_c: bool, width: int, known_depth: int | None = None) -> None:
        with builder.if_then(applies):
            emit_groups(from_c, width, known_depth)
            builder.branch(done)

    emit_case(is_chained, True, 1)
    if not sparse:
        emit_case(builder.and_(is_paired, is_short), False, widest, _SHORT_DEPTH)
        if widest > 1:
            emit_case(is_paired, False, widest)
    emit_groups(False)
    builder.branch(done)
    builder.position_at_end(done)
