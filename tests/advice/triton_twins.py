"""For each rule that Triton can meet, a kernel that MENDED turns into the twin that its advice leads to."""

import triton
import triton.language as tl


@triton.jit
def fields(x, out, n, MENDED: tl.constexpr):
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(out + at, tl.load(x + at * (1 if MENDED else 40)))


@triton.jit
def narrow(x, out, n, MENDED: tl.constexpr):
    BLOCK: tl.constexpr = 2048 if MENDED else 256
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out.to(tl.pointer_type(tl.int8)) + at, tl.load(x.to(tl.pointer_type(tl.int8)) + at))


@triton.jit
def prefetch(x, out, n, MENDED: tl.constexpr):
    rows, k = tl.arange(0, 64), tl.arange(0, 32)
    halves, total = x.to(tl.pointer_type(tl.float16)), tl.zeros((64, 32), tl.float32)
    tiles = halves + tl.program_id(0) * n * 2048 + rows[:, None] * 32 + k[None, :]
    weights, ahead = tl.load(halves + k[None, :] * 32 + k[:, None]), tl.load(tiles)
    for step in tl.range(n, num_stages=1):
        if MENDED:
            tile, ahead = ahead, tl.load(tiles + tl.minimum(step + 1, n - 1) * 2048)
        else:
            tile = tl.load(tiles + step * 2048)
        total = tl.dot(tl.dot(tl.dot(tile, weights).to(tl.float16), weights).to(tl.float16), weights, total)
    tl.store(out + tl.program_id(0) * 64 + rows, tl.sum(total, 1))


@triton.jit
def pitch(x, out, n, MENDED: tl.constexpr):
    rows = tl.program_id(0) * 64 + tl.arange(0, 64)
    tile = tl.load(x + rows[:, None] * (n + 32 if MENDED else n) + tl.arange(0, 64)[None, :])
    tl.store(out + rows, tl.sum(tile, 1))


@triton.jit
def sharing(x, out, n, MENDED: tl.constexpr):
    program = tl.program_id(0)
    if MENDED:
        program = program % 8 * (tl.num_programs(0) // 8) + program // 8
    tile = tl.load(x + program // 8 * 16384 + tl.arange(0, 16384))
    tl.store(out + program, tl.sum(tile))


@triton.jit
def few(x, out, n, MENDED: tl.constexpr):
    total = tl.zeros((4096,), tl.float32)
    for first in range(tl.program_id(0) * 4096, n, tl.num_programs(0) * 4096):
        total += tl.load(x + first + tl.arange(0, 4096))
    tl.store(out + tl.program_id(0), tl.sum(total))


@triton.jit
def contended(x, out, n, MENDED: tl.constexpr):
    at = tl.arange(0, 1024)
    values = tl.load(x + tl.program_id(0) * 1024 + at)
    if MENDED:
        tl.atomic_add(out + tl.arange(0, 16), tl.sum(values.reshape(64, 16), 0), sem="relaxed")
    else:
        tl.atomic_add(out + at % 16, values, sem="relaxed")


@triton.jit
def largest(x, out, n, MENDED: tl.constexpr):
    BLOCK: tl.constexpr = 4096 if MENDED else 512
    tl.atomic_max(out, tl.max(tl.load(x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))))


@triton.jit
def tiles(x, out):
    row, column = tl.program_id(1), tl.program_id(0)
    left, right = x + row * 8192, x + (tl.num_programs(1) + column) * 8192
    products = tl.load(left + tl.arange(0, 8192)) * tl.load(right + tl.arange(0, 8192))
    tl.store(out + row * tl.num_programs(0) + column, tl.sum(products))


@triton.jit
def division(x, out, n, MENDED: tl.constexpr):
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    value = tl.load(x + at) + 2
    total = value
    for _ in range(n):
        if MENDED:
            total = (
                value
                * tl.inline_asm_elementwise("v_rcp_f32 $0, $1\ns_nop 0", "=v,v", [total], tl.float32, True, 1)
                + 1
            )
        else:
            total = value / total + 1
    tl.store(out + at, total)


@triton.jit
def exponentials(x, out, n, MENDED: tl.constexpr):
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    total = tl.load(x + at)
    for _ in range(n):
        total = tl.exp2(total * -0.7213) if MENDED else tl.exp(total * -0.5)
    tl.store(out + at, total)


@triton.jit
def attention(q, k, v, out, length, ROWS: tl.constexpr, STEP: tl.constexpr, D: tl.constexpr):
    d = tl.program_id(1) * length * D + tl.arange(0, D)
    rows = (tl.program_id(0) * ROWS + tl.arange(0, ROWS))[:, None] * D + d[None, :]
    queries, total = tl.load(q + rows), tl.zeros((ROWS, D), tl.float32)
    top, weight = tl.full((ROWS,), -1e30, tl.float32), tl.zeros((ROWS,), tl.float32)
    for start in range(0, length, STEP):
        keys = (start + tl.arange(0, STEP)) * D
        scores = tl.dot(queries, tl.load(k + keys[None, :] + d[:, None])) * 0.125
        new_top = tl.maximum(top, tl.max(scores, 1))
        shares, fade = tl.exp2(scores - new_top[:, None]), tl.exp2(top - new_top)
        total = tl.dot(shares.to(tl.float16), tl.load(v + keys[:, None] + d[None, :]), total * fade[:, None])
        top, weight = new_top, weight * fade + tl.sum(shares, 1)
    tl.store(out + rows, (total / weight[:, None]).to(tl.float16))
