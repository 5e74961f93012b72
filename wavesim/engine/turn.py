"""What the running wave works on."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from wavesim.engine.state import Tables
from wavesim.native.jit import jit


class Turn(NamedTuple):
    core: Any  # CORE
    workgroup: Any  # WORKGROUP
    peers: np.ndarray  # the workgroup's waves
    wave: Any  # WAVE
    regions: np.ndarray
    bank_work: np.ndarray  # room for working out the cost of an LDS access
    counts: np.ndarray
    tables: Tables
    events: np.ndarray  # its rings
    accesses: np.ndarray
    cursor: Any


@jit
def operand(core: Any, encoded: int) -> int:
    return core.bases[encoded & 7] + (encoded >> 3)
