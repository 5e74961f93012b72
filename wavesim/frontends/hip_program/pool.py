"""A memory pool's accounts, and which freed block it may give again."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from wavesim.frontends.hip_program.heap import READ_WRITE, Block
from wavesim.frontends.hip_program.queues import Work

FOLLOWS_EVENTS, IS_OPPORTUNISTIC, _, THRESHOLD, RESERVED, RESERVED_HIGH, USED, USED_HIGH = range(1, 9)
"""hipMemPoolAttr. Those before the threshold are switches."""


class Spare(NamedTuple):
    """Freed, and still reserved."""

    block: Block
    freed_by: Work | None  # unless the host has waited for it


@dataclass(eq=False)
class Pool:
    device: int
    most: int = 0
    handle_types: int = 0
    values: dict[int, int] = field(
        default_factory=lambda: {number: int(number < THRESHOLD) for number in range(1, USED_HIGH + 1)}
    )
    spare: list[Spare] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.access = {self.device: READ_WRITE}  # its blocks share it

    def take_spare(self, size: int, is_safe: Callable[[Work], bool]) -> Block | None:
        """Takes the smallest that fits off the accounts, and gives it if it is of just that size.

        The address of a larger one stays unused, so that an overrun or a stale pointer is still found.
        """
        fitting = [
            each
            for each in self.spare
            if each.block.size >= size and (not each.freed_by or is_safe(each.freed_by))
        ]
        if not fitting:
            return None
        self.spare.remove(chosen := min(fitting, key=lambda each: each.block.size))
        return chosen.block if chosen.block.size == size else None

    def charge(self, block: Block) -> None:
        self._account(block.size)
        block.attributes["pool"], block.on_free = self, functools.partial(_settle_unless_awaited, block)

    def give_back(self, spare: Spare) -> None:
        self.spare.append(spare)
        self._account(-spare.block.size)

    def trim(self, keep: int) -> None:
        """A block stays until its stream has come to its free."""
        for each in self.spare[::-1]:
            if self.values[RESERVED] > keep and (not each.freed_by or each.freed_by.is_done):
                self.spare.remove(each)
                self._account(0)

    def _account(self, change: int) -> None:
        values = self.values
        values[USED] += change
        values[RESERVED] = values[USED] + sum(each.block.size for each in self.spare)
        for current, highest in ((USED, USED_HIGH), (RESERVED, RESERVED_HIGH)):
            values[highest] = max(values[highest], values[current])


def settle(block: Block, freed_by: Work | None = None) -> None:
    """The program has freed it, which counts at once, as in HIP."""
    if pool := block.attributes.pop("pool", None):
        pool.give_back(Spare(block, freed_by))


def _settle_unless_awaited(block: Block) -> None:
    if not block.awaited:  # or the charge is that of its next life
        settle(block)
