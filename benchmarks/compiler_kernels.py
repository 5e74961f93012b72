"""The kernels of `compiler.py` in the bundled compiler, and the settings that each is tuned over."""

import contextlib
import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

import wavesim.compiler as wc
from wavesim.arch import Arch
from wavesim.compiler import async_copy

# A kernel and its grid.
Launch = tuple[wc.CompiledKernel, int | tuple[int, ...]]


def in_rows(columns: int, rows_each: int = 1, adjacent: int = 8) -> wc.BlockedLayout:
    """Each thread has adjacent elements in each of its rows, and a row's threads follow one another."""
    across = min(columns // adjacent, wc.block_dim.x)
    return wc.BlockedLayout((rows_each, adjacent), (wc.block_dim.x // across, across), (1, 1), (1, 0))


def row_of(tensor: wc.Tensor, row: Any, width: int, other: float = 0) -> tuple[wc.Tensor, wc.Tensor]:
    tile, layout = wc.local_tile(tensor, (1, width), (row, 0)), in_rows(width)
    inside = tile.partition(layout).coordinates()[1] < tensor.shape[1]
    return tile.load(layout, inside, other).to(wc.Float32), inside


def by_rows(kernel: Callable[..., Any], arch: Arch, waves: int, x: Tensor, *others: object) -> list[Launch]:
    call = kernel(wc.dynamic(x, (1, 16)), *others, 1 << (x.shape[1] - 1).bit_length())
    return [(call.compile(block=waves * arch.wave_sizes[0], arch=arch), len(x))]


@wc.kernel
def rmsnorm_kernel(x, weight, out, scales, width: wc.Constexpr):
    row = wc.block_idx.x
    (v, inside), (g, _) = row_of(x, row, width), row_of(weight, 0, width)
    y = v * g
    norm = wc.rsqrt(wc.reduce(v * v, 1) / x.shape[1] + 1e-6)
    scale = wc.maximum(wc.reduce(abs(y), 1, "max") * norm, 1e-10) * (1 / 240)
    wc.local_tile(out, (1, width), (row, 0)).store((y * (norm / scale)).to(out.dtype), inside)
    wc.local_tile(scales, (1, 1), (row, 0)).store(scale, wc.thread_idx.x == 0)


def rmsnorm(arch: Arch, x: Tensor, weight: Tensor, out: Tensor, scales: Tensor, waves: int) -> list[Launch]:
    return by_rows(rmsnorm_kernel, arch, waves, x, *(wc.dynamic(t, (1, 16)) for t in (weight, out)), scales)


@wc.kernel
def softmax_kernel(x, out, width: wc.Constexpr):
    v, inside = row_of(x, wc.block_idx.x, width, -math.inf)
    weights = wc.fast_exp(v - wc.reduce(v, 1, "max"))
    weights *= 1 / wc.reduce(weights, 1)
    wc.local_tile(out, (1, width), (wc.block_idx.x, 0)).store(weights.to(out.dtype), inside)


def softmax(arch: Arch, x: Tensor, out: Tensor, waves: int) -> list[Launch]:
    return by_rows(softmax_kernel, arch, waves, x, wc.dynamic(out, (1, 16)))


@wc.kernel
def transpose_kernel(x, out, tile: wc.Constexpr):
    j, i, _ = wc.block_idx
    source, target = wc.local_tile(x, (tile, tile), (i, j)), wc.local_tile(out, (tile, tile), (j, i))
    read, written = in_rows(tile, tile * tile // 8 // wc.block_dim.x), in_rows(tile)
    shared = wc.alloc_shared(x.dtype, (tile, tile))
    shared.T.store(source.load(read, source.partition(read).in_bounds()))
    wc.lds_barrier()
    target.store(shared.load(written), target.partition(written).in_bounds())


def transpose(arch: Arch, x: Tensor, out: Tensor, tile: int, threads: int) -> list[Launch]:
    call = transpose_kernel(wc.dynamic(x, 16), wc.dynamic(out, 16), tile)
    return [(call.compile(block=threads, arch=arch), (-(-x.shape[1] // tile), -(-len(x) // tile)))]


@wc.kernel
def gemm_kernel(a, b, c, mma, tile: wc.Constexpr, columns, is_direct):
    """A step has two halves along K. While one is multiplied, the other is read from LDS.

    Direct copies fill two stages of LDS in turn. Otherwise the next step waits in registers for the only one.
    """
    (m, n, depth), (i, j, _), stages = tile, wc.block_idx, 2 if is_direct else 1
    layout = in_rows(depth)
    height = layout.tile[0]  # of a piece, which takes one instruction
    pieces, reads, fragments = [], ([], []), []
    for operand, matrix, extent, place in (("B", b, n, j), ("A", a, m, i)):
        # Through a buffer, the last steps' fetches past the end of K are harmless.
        tiles = wc.local_tile(wc.make_buffer_tensor(matrix), (extent, depth), (place, None))
        if operand == "B":
            tiles = wc.composition(tiles, [columns, depth, tiles.shape[2]])
        shared = wc.alloc_shared(matrix.dtype, (extent, depth, stages))
        for top in wc.range_constexpr(0, extent, height):
            source, target = tiles[top : top + height, :, :], shared[top : top + height, :, :]
            pieces.append((source, target, wc.zeros((height, depth), matrix.dtype, layout)))
        part = shared.partition(mma.layout(operand))
        fragment = wc.zeros((extent, depth), matrix.dtype, mma.layout(operand))
        half = fragment.extents[2] // 2
        fragments.append((fragment[:, :, :half], fragment[:, :, half:]))
        for which, ks in enumerate((slice(half), slice(half, None))):
            rows = range(fragment.extents[1])
            reads[which].extend((part[:, row, ks, :], fragment[:, row, ks]) for row in rows)
    acc = wc.zeros((m, n), wc.Float32, mma.layout("C"))
    rows = acc.extents[1]

    def read(stage, source, fragment):
        fragment.store(source[:, :, stage].load())

    def fetch(step, stage, source, target, staged):
        if is_direct:
            async_copy.buffer_load_to_shared(target[:, :, stage], source[:, :, step])
        else:
            staged.store(source[:, :, step].load(layout))

    def refill(step, source, target, staged):
        target[:, :, 0].store(staged)
        fetch(step, 0, source, target, staged)

    def jobs(function, items, *first):
        return [functools.partial(function, *first, *each) for each in items]

    def multiply(which, first, last, between=()):
        for place, row in enumerate(range(first, last)):
            start, end = (-(-len(between) * each // (last - first)) for each in (place, place + 1))
            for job in between[start:end]:
                job()
            part = acc[:, row : row + 1, :]
            wc.gemm(mma, part, fragments[1][which][:, row : row + 1, :], fragments[0][which], part)
            for _ in wc.range_constexpr(end - start):
                wc.sched_mfma(1)
                wc.sched_group_barrier(0x90, 1)  # any access to memory or LDS
            wc.sched_barrier()

    def fetch_all(step):
        for piece in pieces:
            fetch(step, step % stages, *piece)

    fetch_all(0)
    if is_direct:
        async_copy.commit_group()
        fetch_all(1)
        async_copy.commit_group()
        async_copy.wait_group(1)
    else:
        for piece in pieces:
            refill(1, *piece)
    wc.lds_barrier()
    for each in reads[0]:
        read(0, *each)
    for step in range(0, a.shape[1] // depth, stages):
        for stage in wc.range_constexpr(stages):
            if is_direct:
                fetches = jobs(fetch, pieces, step + stage + 2, stage)
                multiply(0, 0, rows // 2, jobs(read, reads[1], stage))
                multiply(0, rows // 2, rows * 3 // 4)
                wc.lds_barrier()
                multiply(0, rows * 3 // 4, rows, fetches[:3])
                multiply(1, 0, rows // 2, fetches[3:])
                async_copy.commit_group()
                async_copy.wait_group(1)
            else:
                multiply(0, 0, rows * 3 // 4, jobs(read, reads[1], stage))
                multiply(0, rows * 3 // 4, rows)
                wc.lds_barrier()
                multiply(1, 0, rows // 2, jobs(refill, pieces, step + 2))
            wc.lds_barrier()
            multiply(1, rows // 2, rows, jobs(read, reads[0], (stage + 1) % stages))
    if is_direct:
        async_copy.wait_group(0)
    wc.buffer_store(acc.to(c.dtype), wc.composition(wc.local_tile(c, (m, n), (i, j)), [m, columns]))


def matrix_atom(arch: Arch, extent: int) -> Any:
    return wc.make_mma_atom(wc.MMA(extent, extent, None, wc.BFloat16), transposed=True, arch=arch)


def gemm(
    arch: Arch, a: Tensor, b: Tensor, c: Tensor, tile: tuple[int, int, int], waves: tuple[int, int]
) -> list[Launch]:
    mma = wc.make_tiled_mma(matrix_atom(arch, 16), waves, k_width=8)
    # An MFMA gives a lane runs of 4 columns. With B's rows in this order they are 8, for wide stores.
    span = 32 * waves[1]
    columns = wc.make_layout((4, 4, waves[1], 2, tile[1] // span), (1, 8, 32, 4, span))
    columns = columns if arch.wave_sizes[0] == 64 else wc.make_layout(tile[1])
    is_direct = 16 in async_copy.direct_load_bytes(arch)
    call = gemm_kernel(a, b, c, mma, tile, columns, is_direct)
    return [(call.compile(block=mma.threads, arch=arch), (len(a) // tile[0], len(b) // tile[1]))]


@wc.kernel
def attention_kernel(q, k, v, out, logs, scoring, weighing, keys: wc.Constexpr, stages: wc.Constexpr):
    """`out` is (head, split, query, depth). A step scores its keys, and weighs the last step's values.

    With two stages of LDS, half of the waves multiply while the others work out their weights.
    """
    head, block, split = wc.block_idx
    height, depth, steps = scoring.tile_mnk[0], q.shape[2], k.shape[1] // out.shape[1] // keys
    scale = math.log2(math.e) / math.sqrt(depth)
    k_tiles, v_tiles = (wc.local_tile(t[head, :, :], (keys, depth), (None, 0)) for t in (k, v))
    k_ring, v_ring = (wc.alloc_shared(k.dtype, (*shape, stages)) for shape in ((keys, depth), (depth, keys)))
    # A thread's values span four keys or more, so that it can write them to LDS transposed.
    each = keys * depth // wc.block_dim.x
    k_layout, v_layout = in_rows(depth), in_rows(depth, 8 if each >= 64 else 4, min(each // 4, 8))

    def turn(priority):
        return wc.warp_pipeline_stage(priority=priority) if stages == 2 else contextlib.nullcontext()

    def fetch(step):
        tile = split * steps + step
        k_next = k_tiles[:, :, tile].load(k_layout, step < steps)
        return k_next, v_tiles[:, :, tile - 1].load(v_layout, (step > 0) & (step <= steps))

    def publish(step, k_next, v_next):
        k_ring[:, :, step % stages].store(k_next)
        v_ring[:, :, step % stages].T.store(v_next)

    def multiply(*products):
        """Each is (a, b in LDS, sum). A slice of K at a time, over the reads for the next two."""
        parts, thickness = [], scoring.tile_mnk[2]
        for a, b, total in products:
            layout = total.distribution.mma.layout("B")
            for at in wc.range_constexpr(0, b.shape[1], thickness):
                left = wc.slice(a, (height, thickness), (0, at))
                parts.append((left, functools.partial(b[:, at : at + thickness].load, layout), total))
        rights = [read() for _, read, _ in parts[:2]]
        for place, (left, _, total) in enumerate(parts):
            rights += [read() for _, read, _ in parts[place + 2 : place + 3]]
            wc.sched_barrier(0x4)  # only scalar arithmetic may cross
            wc.gemm(total.distribution.mma, total, left, rights[place], total)
            wc.sched_barrier(0x4)

    queries = wc.local_tile(q[head, :, :], (height, depth), (block, 0)).load(scoring.layout("A"))
    first, fetched = fetch(0), fetch(1)
    publish(0, *first)
    wc.lds_barrier()
    weights = wc.zeros((height, keys), v.dtype, weighing.layout("A"))
    acc = wc.zeros((height, depth), wc.Float32, weighing.layout("C"))
    total = wc.reduce(acc, 1)
    peak = total - math.inf
    for step in range(steps):
        with turn(1):
            scores = wc.zeros((height, keys), wc.Float32, scoring.layout("C"))
            stage = step % stages
            multiply((queries, k_ring[:, :, stage], scores), (weights, v_ring[:, :, stage], acc))
            if stages == 1:
                wc.lds_barrier()
            publish(step + 1, *fetched)
        with turn(0):
            fetched = fetch(step + 2)
            new_peak = wc.maximum(peak, wc.reduce(scores, 1, "max") * scale)
            exact, decay = wc.fast_exp2(scores * scale - new_peak), wc.fast_exp2(peak - new_peak)
            total, peak, acc = total * decay + wc.reduce(exact, 1), new_peak, acc * decay
            weights = wc.convert_layout(exact.to(v.dtype), weighing.layout("A"))
            if stages == 1:
                wc.lds_barrier()
            else:  # or LLVM would put this off to the next turn
                acc = wc.inline_asm("", "=v,0", acc, dtype=wc.Float32)
    multiply((weights, v_ring[:, :, steps % stages], acc))
    wc.local_tile(out[head, split, :, :], (height, depth), (block, 0)).store(
        (acc * (1 / total)).to(out.dtype)
    )
    if logs is not None:
        wc.local_tile(logs[head, split, :, :], (height, 1), (block, 0)).store(peak + wc.log2(total))


def attend(
    arch: Arch,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    out: Tensor,
    logs: Tensor | None,
    extent: int,
    waves: int,
    keys: int,
    stages: int,
) -> Launch:
    atom, lanes = matrix_atom(arch, extent), arch.wave_sizes[0]
    # A lane's scores are to be 8 adjacent keys, as the next product takes them. An MFMA gives runs of 4.
    order = wc.make_layout((4, 64 // extent, 2, extent // 16), (1, 8, 4, 16)) if lanes == 64 else None
    scoring = wc.make_tiled_mma(atom, (waves, 1), (None, order, None), k_width=8)
    weighing = wc.make_tiled_mma(atom, (waves, 1), k_width=8)
    call = attention_kernel(q, k, v, out, logs, scoring, weighing, keys, stages)
    grid = len(q), q.shape[1] // scoring.tile_mnk[0], out.shape[1]
    return call.compile(block=scoring.threads, arch=arch, waves_per_simd=2 if lanes == 64 else None), grid


def attention(
    arch: Arch, q: Tensor, k: Tensor, v: Tensor, out: Tensor, waves: int, keys: int, stages: int
) -> list[Launch]:
    return [attend(arch, q, k, v, out[:, None], None, arch.wave_sizes[0] // 2, waves, keys, stages)]


@wc.kernel
def merge_kernel(parts, logs, out):
    head, query, _ = wc.block_idx
    d, splits = wc.thread_idx.x, range(parts.shape[1])
    values, sizes = parts[head, :, query, d].load(), logs[head, :, query, 0].load()
    weights = wc.fast_exp2(sizes - functools.reduce(wc.maximum, sizes))
    out[head, query, d] = sum(values[each] * weights[each] for each in splits) / sum(weights)


def decode(arch: Arch, q: Tensor, k: Tensor, v: Tensor, out: Tensor, splits: int, keys: int) -> list[Launch]:
    heads, queries, depth = q.shape
    parts, logs = torch.zeros(heads, splits, queries, depth), torch.zeros(heads, splits, queries, 1)
    merge = merge_kernel(parts, logs, out).compile(block=depth, arch=arch)
    return [attend(arch, q, k, v, parts, logs, 16, 1, keys, stages=1), (merge, (heads, queries))]


SETTINGS = {
    rmsnorm: {"waves": (2, 4, 8)},
    softmax: {"waves": (2, 4, 8)},
    transpose: [{"tile": 64, "threads": 128}, {"tile": 64, "threads": 256}, {"tile": 128, "threads": 512}],
    gemm: [
        {"tile": (256, 256, 64), "waves": (2, 4)},
        {"tile": (128, 128, 64), "waves": (2, 2)},
        {"tile": (256, 128, 32), "waves": (4, 2)},
    ],
    attention: [
        {"waves": 8, "keys": 64, "stages": 2},
        {"waves": 4, "keys": 64, "stages": 1},
        {"waves": 4, "keys": 32, "stages": 1},
    ],
    decode: {"splits": (4, 8), "keys": (32,)},
}
