"""The cycles that the LDS spends on one address per lane.

Lanes are served a group at a time. A group takes as many cycles as its busiest bank has different dwords
to serve, and one even if none of its lanes is active. Moving every address by the same multiple of 4
and of the rule's alignment, modulo 2**32, changes nothing.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavesim.arch import Arch
from wavesim.arch.bank_rules import AccessKind, choose_rule
from wavesim.arch.schema import MAX_BANKS
from wavesim.native.events import MAX_LANES
from wavesim.native.jit import entry, jit
from wavesim.native.pointers import first_lane, peek16, poke16

RULE = np.dtype(
    [
        ("banks", np.int32),
        ("bytes_per_lane", np.int32),
        ("phases", np.int32),
        ("lanes_per_phase", np.int32),
        ("alignment", np.int32),
        ("misaligned_cycles", np.int32),  # 0 if misalignment costs nothing of itself
        ("atomic", np.int32),  # lanes take turns even on one dword
        ("lane_order", np.uint8, MAX_LANES),
        ("phase_lanes", np.int64, MAX_LANES),  # the same, as a mask for each phase
    ],
    align=True,
)

_MOST_DWORDS = 1 << 17  # more than any LDS has
_MARKS = MAX_BANKS + 1
_REQUEST = 1 << 16  # in a tally, whose low bits count the different dwords

Words = NDArray[np.uint32]
# All cycles, those that SQ_LDS_BANK_CONFLICT counts, the worst phase's degree, and whether it is misaligned.
Cost = tuple[int, int, int, bool]


@functools.lru_cache(maxsize=4096)
def rule_for(
    arch: Arch, kind: AccessKind, bytes_per_lane: int, wave_size: int, mnemonic: str = ""
) -> np.void:
    """A RULE record. "direct" is a load from memory straight into the LDS."""
    choice = choose_rule(arch, kind, bytes_per_lane, wave_size, mnemonic)
    order = arch.lds.lane_orders[choice.rule.lane_order]
    lanes_per_phase = min(choice.rule.lanes_per_phase, wave_size)
    rule = np.zeros(1, RULE)[0]
    rule["banks"] = choice.rule.banks
    rule["bytes_per_lane"] = bytes_per_lane
    rule["phases"] = wave_size // lanes_per_phase
    rule["lanes_per_phase"] = lanes_per_phase
    rule["alignment"] = 1 << (bytes_per_lane - 1).bit_length()
    rule["misaligned_cycles"] = 0 if kind == "direct" else choice.misaligned_cycles
    rule["atomic"] = kind == "atomic"
    rule["lane_order"] = [*order, *(lane + 32 for lane in order)]
    bits = np.int64(1) << rule["lane_order"][:wave_size].astype(np.int64)
    rule["phase_lanes"][: rule["phases"]] = bits.reshape(-1, lanes_per_phase).sum(axis=1)
    return rule


def new_work() -> Words:
    """A tally for each bank, the number of the last phase, and for each dword that of the last to have it."""
    return np.zeros(_MARKS + _MOST_DWORDS // 2, np.uint32)


@jit
def access_cycles(rule: np.void, addresses: Words, lanes: int, work: Words) -> Cost:
    """`lanes` has a bit for each active lane."""
    low_bits = 0
    for lane in range(MAX_LANES):
        low_bits |= addresses[lane] & -(lanes >> lane & 1)
    is_aligned = low_bits & rule["alignment"] - 1 == 0
    if not is_aligned and rule["misaligned_cycles"]:
        return rule["misaligned_cycles"], 0, 1, True
    # Aligned lanes share all of their banks or none, so one request can stand for all of a lane's dwords.
    shift = first_lane(max(rule["alignment"], 4)) if is_aligned else 2
    reach = 0 if is_aligned else rule["bytes_per_lane"] - 1
    cycles = conflict_cycles = worst = 0
    for phase in range(rule["phases"]):
        served = lanes & rule["phase_lanes"][phase]
        degree, requests = _serve_phase(addresses, served, work, 4 * rule["banks"] >> shift, shift, reach)
        cycles += requests if rule["atomic"] else degree
        conflict_cycles, worst = conflict_cycles + degree - 1, max(worst, degree)
    return cycles, conflict_cycles, worst, False


@entry
def describe_access(rule: np.void, addresses: Words, lanes: np.uint64, work: Words) -> Cost:
    return access_cycles(rule, addresses, int(np.int64(lanes)), work)


@jit
def _next_phase(work: Words) -> int:
    if work[MAX_BANKS] == 0xFFFF:
        for place in range(MAX_BANKS, len(work)):
            work[place] = 0
    work[MAX_BANKS] += 1
    return work[MAX_BANKS]


@jit
def _request(work: Words, piece: int, banks: int, phase: int) -> None:
    mark = work.ctypes.data + 4 * _MARKS + 2 * (piece & _MOST_DWORDS - 1)
    work[piece & banks - 1] += _REQUEST + (peek16(mark) != phase)
    poke16(mark, phase)


@jit
def _serve_phase(
    addresses: Words, lanes: int, work: Words, banks: int, shift: int, reach: int
) -> tuple[int, int]:
    """The most different pieces of 2 ** `shift` bytes that one bank serves, and the most requests."""
    phase = _next_phase(work)
    for bank in range(banks):
        work[bank] = 0
    while lanes and not reach:
        _request(work, addresses[first_lane(lanes)] >> shift, banks, phase)
        lanes &= lanes - 1
    while lanes:
        address = addresses[first_lane(lanes)]
        for piece in range(address >> shift, (address + reach >> shift) + 1):
            _request(work, piece, banks, phase)
        lanes &= lanes - 1
    degree: Any = np.uint32(1)
    requests: Any = np.uint32(_REQUEST)
    for bank in range(banks):
        degree, requests = max(degree, np.uint32(work[bank] % _REQUEST)), max(requests, work[bank])
    return int(np.int64(degree)), int(np.int64(requests)) // _REQUEST
