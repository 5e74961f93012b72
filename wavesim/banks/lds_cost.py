"""What one LDS instruction costs, from its name and the address of each lane."""

from __future__ import annotations

import numbers
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, SupportsIndex

import numpy as np

from wavesim.arch import Arch, load_arch
from wavesim.arch.bank_rules import AccessKind, choose_rule, is_transposed
from wavesim.base.errors import InputError, did_you_mean

_KINDS: dict[str, AccessKind] = {"load": "read", "store": "write", "atomic": "atomic"}
_COMMON = [f"ds_{verb}_b{bits}" for verb in ("read", "write", "load", "store") for bits in (32, 64, 96, 128)]


@dataclass(frozen=True)
class LdsCost:
    cycles: int  # that the LDS is busy, conflicts included
    conflict_cycles: int  # as SQ_LDS_BANK_CONFLICT counts them
    degree: int  # the most different dwords that lanes served together need from one bank; 1 is no conflict
    misaligned: bool  # slow, though no bank conflict is counted
    grade: str  # of the rule behind these figures: "measured", "documented", "inferred", ...


class _Access(NamedTuple):
    kind: AccessKind
    bytes_per_lane: int


def lds_cost(
    arch: str | os.PathLike[str] | Arch, mnemonic: str, addresses: Iterable[SupportsIndex | None]
) -> LdsCost:
    """The cost of one instruction of one wave, given a byte address per lane, or None for an inactive one.

    `mnemonic` may be a whole line of assembly, whose `offset:`, `offset0:` and `offset1:` are then added.
    """
    # numba is slow to import, and `import wavesim` should not be.
    from wavesim.engine.bank_cost import describe_access, new_work, rule_for

    gpu = load_arch(arch)
    name, access, offsets = read_instruction(gpu, mnemonic)
    wave_size, active = active_addresses(gpu, addresses, max(offsets) + access.bytes_per_lane)
    lanes = np.uint64(sum(1 << lane for lane in active))
    words = np.zeros(64, np.uint32)
    words[list(active)] = list(active.values())
    rule, work = rule_for(gpu, *access, wave_size, name), new_work()
    passes = [describe_access(rule, words + np.uint32(offset), lanes, work) for offset in offsets]
    cycles, conflict_cycles, degrees, misaligned = zip(*passes, strict=True)
    choice = choose_rule(gpu, *access, wave_size, name)
    grade = choice.misaligned_grade if any(misaligned) else choice.grade
    return LdsCost(sum(cycles), sum(conflict_cycles), max(degrees), any(misaligned), grade)


def lds_grade(arch: Arch, mnemonic: str, wave_size: int) -> str:
    """How well the cost of an aligned access is known. Whatever has no rule of its own is "inferred"."""
    found = _access(arch, mnemonic)
    return choose_rule(arch, *found[0], wave_size, mnemonic).grade if found else "inferred"


def _access(arch: Arch, name: str) -> tuple[_Access, tuple[str, ...], int] | None:
    """The access, the names of its offset fields, and the bytes that 1 stands for in them."""
    # The definitions are slow to import, and `import wavesim` should not be.
    from wavesim.semantics.facts import lds_access

    access = lds_access(name, arch)
    if access is None:
        return None
    is_direct = access.kind == "store" and not name.startswith("ds_")
    fields = ("offset0", "offset1") if access.addresses == 2 else ("offset",)
    return _Access("direct" if is_direct else _KINDS[access.kind], access.size), fields, access.offset_unit


def read_instruction(arch: Arch, line: str) -> tuple[str, _Access, list[int]]:
    """The name, the access, and the byte offset of each of its one or two addresses."""
    if not isinstance(line, str) or not line.strip():
        raise InputError(f"mnemonic must be the name of an LDS instruction, not {line!r}")
    name, *words = re.split(r";|//", line.lower())[0].replace(",", " ").split() or [line]
    found = _access(arch, name)
    if re.match(r"ds_(b?permute|swizzle)", name):
        raise InputError(f"{name} moves values between lanes and touches no bank")
    if found is None:
        raise InputError(f"'{name}' is not an LDS load, store or atomic{did_you_mean(name, _COMMON)}")
    access, fields, unit = found
    if is_transposed(name) and f"transposed_b{8 * access.bytes_per_lane}" not in arch.lds.rules:
        raise InputError(f"{arch.target} has no {name}")
    offsets = dict.fromkeys(fields, 0)
    for key, value in re.findall(r"(offset\w*) ?:? ?(\S*)", " ".join(words)):
        if key not in offsets:
            raise InputError(f"{name} takes {' and '.join(offsets)}, not {key}")
        if not re.fullmatch(r"0|[1-9][0-9]{0,7}|0x[0-9a-f]{1,8}", value):
            raise InputError(f"{key} of {name} must be a whole number, not '{value}'")
        offsets[key] = int(value, 0)
    return name, access, [offset * unit for offset in offsets.values()]


def active_addresses(
    arch: Arch, addresses: Iterable[SupportsIndex | None], reach: int
) -> tuple[int, dict[int, int]]:
    """The wave size, and the address of each active lane. An access ends `reach` bytes after its address."""
    try:
        given = addresses.tolist() if isinstance(addresses, np.ndarray) else list(addresses)
        count = len(given)
    except TypeError:
        raise InputError(f"addresses must hold an address for each lane, not {addresses!r}") from None
    if count not in arch.wave_sizes:
        sizes = " or ".join(map(str, arch.wave_sizes))
        raise InputError(
            f"a wave on {arch.target} has {sizes} lanes, but there are {count} addresses; "
            "give None for an inactive lane"
        )
    active = {}
    for lane, address in enumerate(given):
        if address is None:
            continue
        if isinstance(address, bool) or not isinstance(address, numbers.Integral):
            raise InputError(f"the address of lane {lane} must be an integer or None, not {address!r}")
        active[lane] = int(address)
        if not 0 <= active[lane] <= arch.lds.max_workgroup_bytes - reach:
            raise InputError(
                f"lane {lane}, at address {address}, reaches outside the "
                f"{arch.lds.max_workgroup_bytes} bytes of LDS that a workgroup can have on {arch.name}"
            )
    return count, active
