"""ROCm's headers with wavesim's additions, and wavesim's stand-ins, run and compared with NumPy."""

import math

import ml_dtypes
import numpy as np
import pytest

import wavesim
from wavesim.isa import hip_source

LANES = 256
SPECIALS = [0.0, -0.0, 1.0, -1.0, 2.0, 0.5, np.inf, -np.inf, np.nan, 1e-20, 1e30, -3e22, 1e6, 10.0, 89.0]
UNARY = {
    **{name: getattr(np, name) for name in ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sqrt")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "cbrt", "rint")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "exp10": lambda x: 10**x,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "erf": np.vectorize(math.erf),
    "erfc": np.vectorize(math.erfc),
}
BINARY = {"atan2": np.arctan2, "hypot": np.hypot, "fmod": np.fmod, "fmax": np.fmax, "pow": np.power}
MAX_ULPS = 8


@pytest.fixture(params=["rocm", "standalone"])
def evaluate(request, tmp_path, llvm_tool, monkeypatch):
    """Each expression's value in each thread `i` of one workgroup, where `x` and `y` are the inputs."""
    monkeypatch.setenv("WAVESIM_HIP_COMPILER", llvm_tool("clang"))
    if request.param == "standalone":
        monkeypatch.setattr(hip_source, "find_rocm", lambda compiler: None)
    else:
        request.getfixturevalue("rocm_headers")

    def run(expressions, element, xs, ys, arch="gfx942", **options):
        rows = "\n".join(f"out[{n * LANES} + i] = {text};" for n, text in enumerate(expressions))
        (tmp_path / "k.hip").write_text(
            "#include <hip/hip_fp16.h>\n#include <hip/hip_bf16.h>\n"
            f"using T = {element};\n__global__ void k(const T* xs, T* ys, T* out) {{\n"
            f"int i = threadIdx.x; T x = xs[i], y = ys[i];\n{rows}\n}}"
        )
        out = np.zeros((len(expressions), LANES), xs.dtype)
        kernel = wavesim.load(tmp_path / "k.hip", arch=arch, **options)
        result = kernel.run(1, LANES, [xs, ys, out], timing=False)
        assert not [finding for finding in result.findings if finding.severity == "error"]
        return dict(zip(expressions, out, strict=True))

    return run


@pytest.mark.parametrize("element, dtype", [("float", np.float32), ("double", np.float64)])
def test_math_is_within_a_few_ulps(evaluate, element, dtype):
    rng = np.random.default_rng(0)
    x, y = (rng.choice([-1, 1], (2, LANES)) * 10 ** rng.uniform(-2, 1.3, (2, LANES))).astype(dtype)
    x[:15], x[15:60], y[15:60] = SPECIALS, rng.choice(SPECIALS, 45), rng.choice(SPECIALS, 45)
    wide = x.astype(np.float64), y.astype(np.float64)
    with np.errstate(all="ignore"):
        wanted = {f"{name}(x)": function(wide[0]) for name, function in UNARY.items()}
        wanted |= {f"{name}(x, y)": function(*wide) for name, function in BINARY.items()}
        wanted |= {"std::sin(x)": np.sin(wide[0]), "pow(x, 3)": wide[0] ** 3}
        wanted = {text: values.astype(dtype) for text, values in wanted.items()}
    for text, got in evaluate(list(wanted), element, x, y).items():
        # The error of pow grows with the logarithm of its result.
        ulps = 1024 if text == "pow(x, y)" and dtype == np.float64 else MAX_ULPS
        info = np.finfo(dtype)
        np.testing.assert_allclose(got, wanted[text], ulps * info.eps / 2, info.tiny, err_msg=text)


@pytest.mark.parametrize(
    "arch, flags, wave", [("gfx942", [], 64), ("gfx1201", [], 32), ("gfx1100", ["-mwavefrontsize64"], 64)]
)
def test_threads_cooperate(request, evaluate, arch, flags, wave):
    if flags and request.node.callspec.params["evaluate"] == "rocm":
        pytest.skip("in a wave64 of RDNA 3, ROCm's shuffles stay within a half")
    i = np.arange(LANES)
    x = np.random.default_rng(1).integers(0, 1 << 40, LANES)
    odd = (x & 1).reshape(-1, wave)
    wanted = {
        "warpSize": wave,
        "gridDim.x * 1000 + blockDim.x + blockIdx.x": 1000 + LANES,
        "__lane_id()": i % wave,
        "__shfl(x, 5)": x[i // wave * wave + 5],
        "__shfl(x, 19, 16)": x[i // 16 * 16 + 3],
        "__shfl_up(x, 3, 8)": x[np.where(i % 8 < 3, i, i - 3)],
        "__shfl_down_sync(~0ull, x, 4)": x[np.where(i % wave + 4 < wave, i + 4, i)],
        "__shfl_xor(x, 17)": x[i ^ 17],
        "__popcll(__ballot(x & 1))": odd.sum(axis=1).repeat(wave),
        "__any(i == 70) + 2 * __all(i != 3)": (i // wave == 70 // wave) + 2 * (i >= wave),
        "__syncthreads_count(x & 1)": odd.sum(),
        "__byte_perm(0x33221100, 0x77665544, 0x1507 + (i & 0))": 0x11550077,
        "__clz(i) + 100 * __ffs(i)": [
            32 - n.bit_length() + 100 * (n & -n).bit_length() for n in range(LANES)
        ],
        "min(i, 7u) + max(x, i)": np.minimum(i, 7) + np.maximum(x, i),
        "(make_int4(1, 2, 3, i) * 2 + make_int4(1, 1, 1, 1)).w": 2 * i + 1,
        "(__syncthreads(), atomicAdd((ulong*)ys, ulong(x)), atomicMax(ys + 1, x), 0)": 0,
        "(atomicSub((ulong*)ys + 2, 2ul), 0)": 0,
        "(atomicCAS((ulong*)ys + 3, 0ul, 9ul), atomicInc((uint*)(ys + 4), 9), 0)": 0,
    }
    y = np.zeros_like(x)
    for text, got in evaluate(list(wanted), "long long", x, y, arch, flags=flags).items():
        np.testing.assert_array_equal(got, wanted[text], text)
    assert y[:5].tolist() == [x.sum(), x.max(), -2 * LANES, 9, LANES % 10]


@pytest.mark.parametrize(
    "element, name, dtype",
    [("__half", "half", np.float16), ("__hip_bfloat16", "bfloat16", ml_dtypes.bfloat16)],
)
def test_half_types(evaluate, element, name, dtype):
    x, y = (np.random.default_rng(2).integers(1, 40, (2, LANES)) / 8).astype(dtype)
    a, b = x.astype(np.float64), y.astype(np.float64)
    wanted = {
        "__hfma(x, y, x)": a * b + a,
        "x / y": a / b,
        "__hmax(x, y)": np.maximum(a, b),
        "hsqrt(x)": np.sqrt(a),
        "__hlt(x, y)": a < b,
        f"__float2{name}(__{name}2float(x) * 3)": a * 3,
        f"__high2{name}(__hmul2(__halves2{name}2(x, y), __floats2{name}2_rn(2, 5)))": b * 5,
        f"__shfl_xor(make_{name}2(x, y), 1).y": b[np.arange(LANES) ^ 1],
    }
    for text, got in evaluate(list(wanted), element, x, y).items():
        np.testing.assert_array_equal(
            got.astype(np.float64), wanted[text].astype(dtype).astype(np.float64), text
        )
