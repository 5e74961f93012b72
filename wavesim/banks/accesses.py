"""The LDS accesses of a wave: what they cost, and which lanes meet in which bank."""

from __future__ import annotations

import enum
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wavesim.arch import Arch
from wavesim.arch.bank_rules import AccessKind
from wavesim.engine.bank_cost import describe_access, new_work, rule_for
from wavesim.native.events import MAX_LANES

INACTIVE = -1
BANK_BYTES = 4


class Addressing(enum.Enum):
    """How far a kernel's author can choose the addresses."""

    FREE = enum.auto()
    DIRECT = enum.auto()  # lanes fill consecutive slots, each from any address in memory
    BY_LANE = enum.auto()  # lanes take consecutive slots, and their data is fixed too
    TENSOR_LOAD = enum.auto()  # rows, which a descriptor can pad
    TENSOR_STORE = enum.auto()


def addressing_of(mnemonic: str, kind: AccessKind) -> Addressing:
    if "_addtid_" in mnemonic:
        return Addressing.BY_LANE
    # The async copies take an LDS address for each lane.
    return Addressing.DIRECT if kind == "direct" and "_async_" not in mnemonic else Addressing.FREE


class Cost(NamedTuple):
    cycles: int
    conflict_cycles: int
    degree: int
    misaligned: bool


@dataclass(frozen=True, eq=False)
class Access:
    """One address for each lane. A two-address instruction makes two accesses."""

    instruction: int
    mnemonic: str
    wave: int  # of its workgroup
    bytes: int  # per lane
    addresses: np.ndarray  # MAX_LANES of them; INACTIVE where a lane takes no part
    rule: np.void | None  # a RULE record; a tensor copy has none
    addressing: Addressing
    count: int = 1  # of times that it was made

    @cached_property
    def active(self) -> np.ndarray:
        return self.addresses[self.addresses != INACTIVE]

    @cached_property
    def cost(self) -> Cost:
        """By the code that costs a run."""
        if self.rule is None:
            return Cost(0, 0, 1, False)
        lanes = np.packbits(self.addresses != INACTIVE, bitorder="little").view("<u8")[0]
        work = new_work()
        return Cost(*describe_access(self.rule, self.addresses.astype(np.uint32), lanes, work))

    @property
    def ideal_cycles(self) -> int:
        return 0 if self.rule is None else int(self.rule["phases"])

    @property
    def avoidable_cycles(self) -> int:
        """Those that other addresses could save: lost to bank conflicts or to misalignment."""
        return self.cost.cycles - self.ideal_cycles if self.cost.misaligned else self.cost.conflict_cycles

    def moved_to(self, active: np.ndarray) -> Access:
        addresses = np.full(MAX_LANES, INACTIVE)
        addresses[self.addresses != INACTIVE] = active
        return replace(self, addresses=addresses)

    def split(self, width: int, arch: Arch) -> list[Access]:
        """The accesses of `width` bytes that could take the place of a plain, wider read or write."""
        plain = re.fullmatch(r"ds_(read|load|write|store)(2|_2addr)?(st64|_stride64)?_b\d+", self.mnemonic)
        if not plain or self.rule is None or self.bytes <= width or self.bytes % width:
            return [self]
        kind: AccessKind = "read" if plain[1] in ("read", "load") else "write"
        rule = rule_for(arch, kind, width, lane_groups(self.rule).size)
        pieces = (self.moved_to(self.active + offset) for offset in range(0, self.bytes, width))
        return [replace(piece, bytes=width, rule=rule) for piece in pieces]


def lane_groups(rule: np.void) -> np.ndarray:
    """[phase, position]: the lanes that are served together."""
    phases, lanes = int(rule["phases"]), int(rule["lanes_per_phase"])
    return np.array(rule["lane_order"][: phases * lanes], int).reshape(phases, lanes)


@dataclass(frozen=True)
class Phase:
    """Lanes that are served together. `banks[bank][turn]` are those that share one dword of that bank."""

    lanes: tuple[int, ...]
    banks: tuple[tuple[tuple[int, ...], ...], ...]

    @property
    def degree(self) -> int:
        return max(1, *map(len, self.banks))


@dataclass(frozen=True)
class Execution:
    """One access of one wave, with all that it takes to explain or to draw its cost."""

    wave: int
    bytes_per_lane: int
    addresses: tuple[int | None, ...]  # by lane; None if it is inactive
    cycles: int
    misaligned: bool
    phases: tuple[Phase, ...]


def explain(access: Access) -> Execution:
    assert access.rule is not None
    groups, bank_count = lane_groups(access.rule), int(access.rule["banks"])
    addresses = [None if each == INACTIVE else each for each in access.addresses[: groups.size].tolist()]
    phases = []
    for lanes in np.sort(groups).tolist():
        banks: list[dict[int, list[int]]] = [{} for _ in range(bank_count)]
        for lane in lanes:
            if (address := addresses[lane]) is not None:
                for dword in range(address // BANK_BYTES, (address + access.bytes - 1) // BANK_BYTES + 1):
                    banks[dword % bank_count].setdefault(dword, []).append(lane)
        phases.append(Phase(tuple(lanes), tuple(tuple(map(tuple, bank.values())) for bank in banks)))
    cost = access.cost
    return Execution(access.wave, access.bytes, tuple(addresses), cost.cycles, cost.misaligned, tuple(phases))
