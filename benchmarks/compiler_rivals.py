"""The kernels of `compiler.py` in Triton, and the settings that each is tuned over."""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor


@triton.jit
def _rmsnorm(x, weight, out, scales, n, BLOCK: tl.constexpr):
    row, column = tl.program_id(0), tl.arange(0, BLOCK)
    v = tl.load(x + row * n + column, column < n, 0).to(tl.float32)
    g = tl.load(weight + column, column < n, 0).to(tl.float32)
    y = v * tl.rsqrt(tl.sum(v * v) / n + 1e-6) * g
    scale = tl.maximum(tl.max(tl.abs(y)), 1e-10) * (1 / 240)
    tl.store(out + row * n + column, (y * (1 / scale)).to(out.dtype.element_ty), column < n)
    tl.store(scales + row, scale)


def rmsnorm(x: Tensor, weight: Tensor, out: Tensor, scales: Tensor, waves: int) -> None:
    _rmsnorm[(len(x),)](
        x, weight, out, scales, x.shape[1], triton.next_power_of_2(x.shape[1]), num_warps=waves
    )


@triton.jit
def _softmax(x, out, n, BLOCK: tl.constexpr):
    row, column = tl.program_id(0), tl.arange(0, BLOCK)
    v = tl.load(x + row * n + column, column < n, -float("inf")).to(tl.float32)
    weights = tl.exp(v - tl.max(v))
    tl.store(out + row * n + column, (weights * (1 / tl.sum(weights))).to(tl.bfloat16), column < n)


def softmax(x: Tensor, out: Tensor, waves: int) -> None:
    _softmax[(len(x),)](x, out, x.shape[1], triton.next_power_of_2(x.shape[1]), num_warps=waves)


@triton.jit
def _transpose(x, out, m, n, TILE: tl.constexpr):
    i = tl.program_id(1) * TILE + tl.arange(0, TILE)[:, None]
    j = tl.program_id(0) * TILE + tl.arange(0, TILE)[None, :]
    inside = (i < m) & (j < n)
    tl.store(out + j * m + i, tl.load(x + i * n + j, inside), inside)


def transpose(x: Tensor, out: Tensor, tile: int, waves: int) -> None:
    m, n = x.shape
    _transpose[triton.cdiv(n, tile), triton.cdiv(m, tile)](x, out, m, n, tile, num_warps=waves)


@triton.jit
def _gemm(a, b, c, N: tl.constexpr, K: tl.constexpr, TM: tl.constexpr, TN: tl.constexpr, TK: tl.constexpr):
    i, j = tl.program_id(0) * TM + tl.arange(0, TM), tl.program_id(1) * TN + tl.arange(0, TN)
    k = tl.arange(0, TK)
    a += i[:, None] * K + k[None, :]
    b += j[None, :] * K + k[:, None]
    acc = tl.zeros((TM, TN), tl.float32)
    for _ in range(K // TK):
        acc = tl.dot(tl.load(a), tl.load(b), acc)
        a += TK
        b += TK
    tl.store(c + i[:, None] * N + j[None, :], acc.to(tl.bfloat16))


def gemm(a: Tensor, b: Tensor, c: Tensor, tile: tuple[int, ...], waves: int, stages: int) -> None:
    grid = len(a) // tile[0], len(b) // tile[1]
    _gemm[grid](a, b, c, *b.shape, *tile, num_warps=waves, num_stages=stages, matrix_instr_nonkdim=16)


@triton.jit
def _attention(
    q, k, v, out, logs, QUERIES: tl.constexpr, KEYS: tl.constexpr, DEPTH: tl.constexpr, SCALE: tl.constexpr,
    SPLITS: tl.constexpr, TM: tl.constexpr, TN: tl.constexpr,
):  # fmt: skip
    head, split = tl.program_id(0), tl.program_id(2)
    row, key, d = tl.program_id(1) * TM + tl.arange(0, TM), tl.arange(0, TN), tl.arange(0, DEPTH)
    queries = tl.load(q + (head * QUERIES + row[:, None]) * DEPTH + d[None, :])
    key += head * KEYS + split * (KEYS // SPLITS)
    k += key[None, :] * DEPTH + d[:, None]
    v += key[:, None] * DEPTH + d[None, :]
    acc, total = tl.zeros((TM, DEPTH), tl.float32), tl.zeros((TM,), tl.float32)
    peak = total - float("inf")
    for _ in range(KEYS // SPLITS // TN):
        scores = tl.dot(queries, tl.load(k))
        new_peak = tl.maximum(peak, tl.max(scores, 1) * SCALE)
        weights, decay = tl.exp2(scores * SCALE - new_peak[:, None]), tl.exp2(peak - new_peak)
        total, peak = total * decay + tl.sum(weights, 1), new_peak
        acc = tl.dot(weights.to(tl.bfloat16), tl.load(v), acc * decay[:, None])
        k += TN * DEPTH
        v += TN * DEPTH
    row += (head * SPLITS + split) * QUERIES
    tl.store(out + row[:, None] * DEPTH + d[None, :], (acc * (1 / total)[:, None]).to(out.dtype.element_ty))
    if SPLITS > 1:
        tl.store(logs + row, peak + tl.log2(total))


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    out: Tensor,
    tile: tuple[int, ...],
    waves: int,
    stages: int,
    splits: int = 1,
    logs: Tensor | None = None,
) -> None:
    heads, queries, depth = q.shape
    sizes = queries, k.shape[1], depth, math.log2(math.e) / math.sqrt(depth), splits, *tile
    options = {"num_warps": waves, "num_stages": stages, "waves_per_eu": 2}
    _attention[heads, queries // tile[0], splits](q, k, v, out, logs, *sizes, **options)


@triton.jit
def _merge(parts, logs, out, QUERIES: tl.constexpr, DEPTH: tl.constexpr, SPLITS: tl.constexpr):
    head, query, d = tl.program_id(0), tl.program_id(1), tl.arange(0, DEPTH)
    row = (head * SPLITS + tl.arange(0, SPLITS)) * QUERIES + query
    weights = tl.load(logs + row)
    weights = tl.exp2(weights - tl.max(weights))
    total = tl.sum(tl.load(parts + row[:, None] * DEPTH + d[None, :]) * weights[:, None], 0)
    tl.store(out + (head * QUERIES + query) * DEPTH + d, (total * (1 / tl.sum(weights))).to(tl.bfloat16))


def decode(q: Tensor, k: Tensor, v: Tensor, out: Tensor, splits: int, keys: int, waves: int) -> None:
    heads, queries, depth = q.shape
    parts, logs = torch.zeros(heads, splits, queries, depth), torch.zeros(heads, splits, queries)
    attention(q, k, v, parts, (queries, keys), waves, 2, splits, logs)
    _merge[heads, queries](parts, logs, out, queries, depth, splits, num_warps=1)


SETTINGS = {
    rmsnorm: [(2,), (4,), (8,)],
    softmax: [(2,), (4,), (8,)],
    transpose: [(64, 4), (64, 8), (128, 8)],
    gemm: [((256, 256, 64), 8, 2), ((256, 128, 64), 8, 2), ((128, 128, 64), 4, 2), ((128, 128, 32), 4, 2)],
    attention: [((128, 64), 4, 1), ((128, 64), 4, 2), ((256, 64), 8, 2), ((128, 32), 8, 1)],
    decode: [(8, 64, 4), (16, 64, 4), (16, 32, 1), (4, 64, 4)],
}
