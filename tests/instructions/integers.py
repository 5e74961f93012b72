"""Python integers as operands: edge values, registers and references that several families share."""

import random

import numpy as np

from tests.instructions.case import RDNA, default_wave_size, register_range
from wavesim.isa.targets import mnemonics


def wave_sizes(target):
    return (32, 64) if target in RDNA else (default_wave_size(target),)


def some_wave_size(target, name):
    """For what hardly depends on it: an instruction gets one size on gfx1100, and the other on gfx1201."""
    return (32, 64)[(len(name) + RDNA.index(target)) % 2] if target in RDNA else default_wave_size(target)


def present(target, table):
    """The rows of a table for the target: a row starts with mnemonics, and is given once for each."""
    known = mnemonics(target)
    return [(name, *rest) for names, *rest in table for name in names.split() if name in known]


def width(kind):
    return int(kind[1:])


def as_kind(bits, kind):
    """The low bits, as a number of a kind such as "i16" or "u64"."""
    bits %= 1 << width(kind)
    return bits - (bits >> width(kind) - 1 << width(kind)) if kind[0] == "i" else bits


def saturate(number, kind):
    low = -(1 << width(kind) - 1) if kind[0] == "i" else 0
    return min(max(number, low), low + (1 << width(kind)) - 1)


def fields(bits, size, count):
    return [bits >> size * place & (1 << size) - 1 for place in range(count)]


def packed(numbers, size):
    return sum(number % (1 << size) << size * place for place, number in enumerate(numbers))


def bit_list(bits, size):
    return fields(bits, 1, size)


def first_index(bits, wanted):
    return bits.index(wanted) if wanted in bits else -1


def sign_run(bits, size):
    from_top = bit_list(bits, size)[::-1]
    return first_index(from_top, 1 - from_top[0])


def bit_field(number, offset, size, signed):
    return as_kind(number >> offset, f"{'ui'[signed]}{size}") if size else 0


def samples(seed, kinds, count):
    """A column of register contents for each kind: mostly edge values, with noise above a narrow one."""
    chance = random.Random(seed)

    def draw(size):
        top = 1 << size - 1
        edges = (0, 1, 2, -1, -2, top, top - 1, top + 1, size - 1, size, 1 << chance.randrange(size))
        noisy = (chance.getrandbits(size), chance.getrandbits(size), chance.randrange(128))
        bytewise = packed([chance.choice((0, 1, 7, 8, 11, 12, 13, 127, 128, 255)) for _ in range(16)], 8)
        number = chance.choice((*edges, *noisy, *noisy, bytewise, bytewise)) % (1 << size)
        return number | chance.getrandbits(-size % 32) << size

    rows = [[draw(width(kind)) for kind in kinds] for _ in range(count - 2)]
    rows += [[number % (1 << max(width(kind), 32)) for kind in kinds] for number in (draw(64), -1)]
    return list(zip(*rows, strict=True))


def register(file, first, bits):
    return register_range(file, first, bits // 32)


def lanes_of(numbers, bits=32):
    """The contents of a vector register, or of several in a row."""
    words = np.array([fields(int(number), 32, -(-bits // 32)) for number in numbers], np.uint32)
    return words[:, 0] if bits <= 32 else words


def lane_mask(lanes, first=None):
    """The name of VCC, or of a mask in the SGPRs from `first`."""
    return ("vcc" if lanes == 64 else "vcc_lo") if first is None else register("s", first, lanes)


def ragged_exec(lanes):
    return 0x7FDFFEF7_DFFBFF7D % (1 << lanes)
