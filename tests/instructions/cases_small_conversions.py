"""Conversions to and from floats of 8, 6 and 4 bits, against ml_dtypes."""

import itertools
import re

import ml_dtypes
import numpy as np

from tests.instructions import float_reference as ref
from tests.instructions.case import CDNA, Case, packed_bits
from tests.instructions.float_reference import DTYPES, LANES, OLD, random_words, register, wide
from wavesim.isa.targets import mnemonics

SMALL = {
    "fp8": ml_dtypes.float8_e4m3fn,
    "bf8": ml_dtypes.float8_e5m2,
    "fp6": ml_dtypes.float6_e2m3fn,
    "bf6": ml_dtypes.float6_e3m2fn,
    "fp4": ml_dtypes.float4_e2m1fn,
}
FNUZ = {"fp8": ml_dtypes.float8_e4m3fnuz, "bf8": ml_dtypes.float8_e5m2fnuz}
NAME = re.compile(r"v_cvt_(scale_|scalef32_)?(sr_)?(2x)?(pk(\d*)_)?([a-z]+\d+)_([a-z]+\d+)")
EXPONENTS = np.resize(np.array([127, 120, 130, 126, 128, 135, 127, 1, 254, 0, 125], np.uint32), LANES)
SCALES = EXPONENTS << 23 | random_words(5) & 0x807FFFFF
# scale_sel: the first of the 16 lanes that hold the scales, and the byte for each half of the wave.
BLOCKS_OF_FP8 = {0: (0, 0, 0), 1: (16, 0, 0), 2: (0, 2, 2), 4: (0, 1, 1), 7: (16, 3, 3), 8: (0, 0, 1)}
BLOCKS_OF_SMALLER = {0: (0, 0, 1), 3: (16, 2, 3), 4: (0, 0, 2), 6: (0, 1, 3), 5: (16, 0, 2)}


def next_random(words):
    return np.uint32((words.astype(np.uint64) * 2 & 0xFFFFFFFF) ^ (words >> 31) * 197)


def packed(values):
    """[lane, element] as [lane, byte], with no padding between elements."""
    bits = ml_dtypes.finfo(values.dtype).bits
    return values if bits >= 8 else packed_bits(values.view(np.uint8), bits)


def placed(values, part):
    """Less than a word, as part number `part` of OLD."""
    if values[0].nbytes >= 4:
        return values.squeeze()
    word = np.full(LANES, OLD, np.uint32).view(values.dtype).reshape(LANES, -1, values.shape[1])
    word[:, part] = values
    return word.reshape(LANES, -1)


def selection(target, source_bytes, result_bytes, operands, source_part, result_part):
    """The modifiers that pick these parts."""
    if target not in CDNA and 1 in (source_bytes, result_bytes):
        return f"byte_sel:{source_part if source_bytes == 1 else result_part}"
    bits = [0] * (4 if result_bytes == 1 else operands + 1)
    bits[:2] = source_part & 1, source_part >> 1
    if result_bytes == 1:
        bits[2:] = result_part & 1, result_part >> 1
    else:
        bits[-1] |= result_part
    return f"op_sel:[{','.join(map(str, bits))}]" if any(bits) else ""


def widening(target, name, scale, count, to, small):
    bits = ml_dtypes.finfo(small).bits
    blocks = (BLOCKS_OF_FP8 if bits == 8 else BLOCKS_OF_SMALLER) if scale == "scale_" else {}
    source_bytes, lane = count * bits // 8, np.arange(LANES)
    for turn in blocks or range(max(4 // source_bytes, 1)):
        codes = np.arange(LANES * count).reshape(count, LANES).T + LANES * count * turn + np.arange(count)
        values = (codes % (1 << bits)).astype(np.uint8).view(small)
        source = placed(packed(values), turn)
        registers, exponents = {"v0": OLD, register(32, source): source}, np.full(LANES, 127)
        result_bytes = count * np.dtype(to).itemsize
        result_part = turn % 2 if result_bytes == 2 and target in CDNA else 0
        modifiers = selection(target, source_bytes, result_bytes, 1 + bool(scale), turn, result_part)
        if blocks:
            first, *chosen = blocks[turn]
            table = np.uint8(117 + np.arange(4 * LANES).reshape(LANES, 4) % 19)
            exponents = table[(lane & 32) + first + lane % 16, np.take(chosen, lane >> 4 & 1)]
            registers["v64"], modifiers = table, f"scale_sel:{turn}"
        elif scale:
            registers["v64"], exponents = SCALES, EXPONENTS
        elif target in CDNA:
            modifiers = f"src0_sel:{'BYTE' if count == 1 else 'WORD'}_{turn}"
        result = placed((wide(values) * 2.0 ** (wide(exponents) - 127)[:, None]).astype(to), result_part)
        suffix = "" if scale else "_sdwa" if target in CDNA else "_e64"
        operands = ", ".join([register(0, result), *list(registers)[1:]])
        yield Case(f"{name}{suffix} {operands} {modifiers}", registers, {register(0, result): result})


def stochastic(x, small, noise):
    """Round the magnitude up if the noise, as a fraction of the last place, carries it there."""
    info = ml_dtypes.finfo(small)
    step = 2.0 ** (np.maximum(np.frexp(x)[1] - 1, info.minexp) - info.nmant)
    kept = 23 - info.nmant
    fraction = (noise >> 32 - kept) / 2.0**kept
    return np.where(np.isfinite(x), np.copysign(np.floor(abs(x) / step + fraction) * step, x), x)


def noise_of(seed, count, shared):
    states = itertools.accumulate(range(count), lambda state, _: next_random(state), initial=seed)
    columns = [
        part for state in states for part in ((state << 16, state >> 16 << 16) if shared else (state,))
    ]
    return np.stack(columns[:count], axis=1)


def around_the_range(small, count, seed):
    """Values of the format, the ties between them, others, and ones too large."""
    info, random = ml_dtypes.finfo(small), np.random.default_rng(seed)
    shape = (LANES, count)
    powers = random.integers(max(info.minexp, -20) - info.nmant - 2, min(info.maxexp, 20) + 1, shape)
    steps = np.where(random.random(shape) < 0.5, 2 << info.nmant, 1 << 20)
    x = (1 + random.integers(0, steps) / steps) * 2.0**powers * random.choice([-1, 1], shape)
    x[:7, 0] = 0.0, -0.0, np.inf, -np.inf, np.nan if info.bits > 6 else 1, 1e-30, -float(info.max)
    return x


def narrowing(target, name, scale, random, count, small, source_type):
    bits = ml_dtypes.finfo(small).bits
    result_bytes, largest = count * bits // 8, float(ml_dtypes.finfo(small).max)
    for turn in range(max(4 // result_bytes, 2)):
        factor = 2.0 ** (wide(EXPONENTS) - 127)[:, None] if scale else 1.0
        values = (around_the_range(small, count, turn) * factor).astype(source_type)
        in_two = "2xpk" in name or (count == 2 and source_type is np.float32 and not (scale and random))
        sources = [values[:, 0::2].copy(), values[:, 1::2].copy()] if in_two else [values]
        registers = {register(32 + 32 * n, each): ref.in_half(each) for n, each in enumerate(sources)}
        exact, saturates = wide(values) / factor, turn % 2
        if random:
            registers["v96"] = random_words(turn)
            exact = stochastic(
                exact, small, noise_of(registers["v96"], count, count > 1 and target not in CDNA)
            )
        if scale:
            registers["v97"] = SCALES
        if saturates or bits < 8:
            infinite = (
                exact if bits == 16 else np.nan if bits == 8 and count == 8 else exact.clip(-largest, largest)
            )
            exact = np.where(np.isinf(wide(values)), infinite, exact.clip(-largest, largest))
        part = turn if result_bytes < 4 else 0
        result = placed(packed(exact.astype(np.float32).astype(small)), part)
        modifiers = selection(target, 4, result_bytes, len(registers), 0, part)
        yield Case(
            f"{name} {', '.join([register(0, result), *registers])} {modifiers}",
            registers | {"v0": OLD, "mode": ref.KEEP_DENORMALS | ref.FP16_OVFL * saturates},
            {register(0, result): result},
        )


def _by_name(target):
    formats = SMALL | (FNUZ if target == "gfx942" else {}) | DTYPES
    for name in sorted(mnemonics(target)):
        if not (match := NAME.fullmatch(name)):
            continue
        scale, random, twice, pk, count, to, source = match.groups()
        count = int(count or 1 + bool(pk)) * (2 if twice else 1)
        if source in SMALL:
            yield from widening(target, name, scale, count, formats[to], formats[source])
        elif to in SMALL or random:
            yield from narrowing(target, name, scale, random, count, formats[to], formats[source])


def _particular(target):
    yield ref.operation("v_prng_b32", [random_words(0)], next_random(random_words(0)))
    one = 0x40 if target == "gfx942" else 0x38
    yield Case("v_cvt_f32_fp8 v0, v1", {"v1": 0x7700 | one}, {"v0": np.float32(1)})
    yield Case(
        "v_cvt_pk_fp8_f32 v0, -v1, |v2|", {"v0": OLD, "v1": 1.0, "v2": -1.0}, {"v0": 0x4B3C0080 | one * 0x101}
    )
    yield Case("v_cvt_scalef32_pk_f32_fp4 v[0:1], v2, 2.0", {"v2": 0xF1}, {"v[0:1]": np.float32([1, -12])})
    yield Case("v_cvt_scalef32_f32_fp8 v0, v1, v2", {"v1": 0x38, "v2": np.inf}, {"v0": np.float32("nan")})
    if target == "gfx1250":
        parts = {"v0": OLD, "v1": 0x4000_3C38}
        yield Case("v_cvt_f16_fp8_e64 v0.h, v1 byte_sel:1", parts, {"v0": 0x3E00_5A69})
        yield Case("v_cvt_pk_f16_fp8 v0, v1.h", parts, {"v0": 0x4000_0000})
        yield Case("v_cvt_sr_fp8_f16 v0, v1.h, 0 byte_sel:2", parts, {"v0": 0x4B40_5A69})
        yield Case("v_cvt_pk_bf8_f32 v0.h, 1.0, 2.0", parts, {"v0": 0x403C_5A69})
        e5m3 = {0x78: 1.0, 0xFE: 114688.0, 0x01: 2.0**-17, 0x08: 2.0**-14, 0xFF: np.nan}
        codes = np.resize(np.array(list(e5m3), np.uint32), LANES)
        values = np.resize(np.float32(list(e5m3.values())), LANES)
        yield Case("v_cvt_f32_fp8_e64 v0, v1 clamp", {"v1": codes}, {"v0": values})
        yield Case("v_cvt_pk_fp8_f32 v0, v1, v1 clamp", {"v0": 0, "v1": values}, {"v0": codes * 0x101})
        yield Case(
            "v_cvt_scale_pk8_f16_fp8 v[0:3], v[4:5], v6 scale_sel:12", fault="scale_sel:12 is reserved"
        )


def cases(target):
    return ref.for_target(target, itertools.chain(_by_name(target), _particular(target)))
