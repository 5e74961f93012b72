"""An instruction test as plain data: what goes in, and what must come out. Nothing in it needs wavesim."""

from dataclasses import dataclass, field

import numpy as np

CDNA = ("gfx908", "gfx90a", "gfx942", "gfx950")
RDNA = ("gfx1100", "gfx1201")
TARGETS = (*CDNA, *RDNA, "gfx1250")


def default_wave_size(target):
    return 64 if target in CDNA else 32


@dataclass(frozen=True)
class Case:
    """`registers`, `buffers` and `lds` are as `wavesim.run_snippet` takes them.

    `expect` is by register name, "lds" (its first bytes) or "*" and a buffer's name. An int is the
    register's bits. An array is compared in its own dtype: floats bit for bit or within `ulps`, except
    that any NaN matches any other. A case that must fault gives part of the message as `fault`.
    """

    code: str
    registers: dict = field(default_factory=dict)
    expect: dict = field(default_factory=dict)
    buffers: dict[str, np.ndarray] = field(default_factory=dict)
    lds: np.ndarray | None = None
    wave_size: int | None = None
    ulps: int = 0
    fault: str | None = None


def register_range(file, first, count):
    return f"{file}[{first}:{first + count - 1}]" if count > 1 else f"{file}{first}"


def packed_bits(elements, bits):
    """Bytes, from the low bits of the elements of the last axis, with no padding between them."""
    stream = (elements[..., None] >> np.arange(bits) & 1).reshape(*elements.shape[:-1], -1)
    return np.packbits(stream.astype(np.uint8), axis=-1, bitorder="little")
