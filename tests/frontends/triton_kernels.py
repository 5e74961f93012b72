import triton
import triton.language as tl


@triton.jit
def axpy(x, y, a, n, stride, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, a * tl.load(x + at * stride, at < n) + tl.load(y + at, at < n), at < n)
