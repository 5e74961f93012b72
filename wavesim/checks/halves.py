"""Which halves an instruction reads and writes, where a register holds two 16-bit values."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping

from wavesim.isa.program import Statement
from wavesim.semantics.facts import HIGH_HALF, LOW_HALF, WHOLE, Facts

EITHER_HALF = 0  # beside the parts that `Facts` has
HALVES = (LOW_HALF, HIGH_HALF)
# For each half of a result: the operands whose bits it has, and their parts.
Moves = tuple[tuple[tuple[int, int], ...], ...]

_READS_HALVES = re.compile(r"v_(?!pk_|dual|dot|sa[dt]|swap|cvt_(pk|sr|scale)|\w+_mix)\w+_(b?f|[biu])16$")
_WRITES_A_HALF = re.compile(r"v_cvt_b?f16_|v_(fma|mad)_mix(lo|hi)_")
_MIXED = re.compile(r"v_(fma|mad)_mix")
_SDWA_PARTS = {
    **dict.fromkeys(("WORD_0", "BYTE_0", "BYTE_1"), LOW_HALF),
    **dict.fromkeys(("WORD_1", "BYTE_2", "BYTE_3"), HIGH_HALF),
}
_SDWA_WORDS = {"WORD_0": LOW_HALF, "WORD_1": HIGH_HALF}
# The operands whose constants say which bits these move.
STEERING_OPERANDS = {
    "v_perm_b32": (3,),
    "v_bfi_b32": (1,),
    "v_alignbit_b32": (3,),
    "v_lshl_or_b32": (2,),
    "v_and_or_b32": (1, 2),
    "v_and_b32": (1, 2),
    **dict.fromkeys(("v_lshlrev_b32", "v_lshrrev_b32", "v_ashrrev_i32"), (1,)),
    **dict.fromkeys(("v_bfe_u32", "v_bfe_i32"), (2, 3)),
}
MERGES = ("v_perm_b32", "v_bfi_b32", "v_alignbit_b32", "v_lshl_or_b32", "v_and_or_b32", "v_pack_b32_f16")


@functools.cache
def reads_halves(name: str) -> bool:
    """Whether its sources are single 16-bit values."""
    return bool(_READS_HALVES.match(name))


def is_packed(name: str) -> bool:
    return name.startswith("v_pk_") and name.endswith("16")


def _bit(statement: Statement, modifier: str, index: int, default: int = 0) -> int:
    bits = statement.modifiers.get(modifier)
    return bits[index] if isinstance(bits, tuple) and -len(bits) <= index < len(bits) else default


def source_part(statement: Statement, position: int, half: int) -> int:
    """The part of an operand that half 0 or 1 of the result is made from."""
    name, index = statement.name, position - 1 - ("_co_" in statement.name)
    if named := statement.operands[position].half:
        return HALVES[named == "h"]
    if is_packed(name):
        return HALVES[_bit(statement, "op_sel_hi" if half else "op_sel", index, half) if position else half]
    if statement.sdwa:
        selected = _SDWA_PARTS.get(str(statement.modifiers.get(f"src{index}_sel")))
        return selected or (LOW_HALF if reads_halves(name) else WHOLE)
    if reads_halves(name) or (_MIXED.match(name) and _bit(statement, "op_sel_hi", index)):
        return HALVES[_bit(statement, "op_sel", index)]
    return EITHER_HALF if name.startswith("v_dot2") and position in (1, 2) else WHOLE


def written_part(statement: Statement, facts: Facts, named: int) -> int:
    """What it changes of its first operand. `named` are the halves that the facts give."""
    if not facts.preserves or facts.routes:
        return WHOLE
    if named != WHOLE:
        return named
    if statement.sdwa:
        return _SDWA_WORDS.get(str(statement.modifiers.get("dst_sel")), WHOLE)
    if _MIXED.match(statement.name):
        return HALVES["mixhi" in statement.name]
    if reads_halves(statement.name) or _WRITES_A_HALF.match(statement.name):
        return HALVES[_bit(statement, "op_sel", len(statement.operands) - 1)]
    return WHOLE


def stored_part(statement: Statement, facts: Facts, named: int) -> int:
    """Of a store's data."""
    access = facts.memory or facts.lds
    if named != WHOLE or not access or access.size > 2:
        return named
    return HALVES["d16_hi" in statement.name]


def _permuted(selector: int) -> Moves | None:
    """Bytes 0 to 3 are those of the second source, and 4 to 7 those of the first. The rest are constants."""
    halves = []
    for pair in (selector & 0xFFFF, selector >> 16):
        parts: dict[int, int] = {}
        for byte in (byte for byte in divmod(pair, 256) if byte < 8):
            position = 2 - byte // 4
            parts[position] = parts.get(position, 0) | HALVES[byte // 2 % 2]
        halves.append(tuple(parts.items()))
    low, high = halves
    return (low or high, high or low) if low or high else None


def _each(low: tuple[int, int], high: tuple[int, int]) -> Moves:
    return (low,), (high,)


def _extended(position: int, part: int) -> Moves:
    """A value that is widened with zeros or its sign stands for the whole result."""
    return _each((position, part), (position, part))


def moves_of(name: str, constants: Mapping[int, int]) -> Moves | None:
    """Of one of STEERING_OPERANDS, given those whose values are known. None unless it moves whole halves."""
    if not constants:
        return None
    position, value = next(iter(constants.items()))
    other = 3 - position  # of the two operands that an AND has
    if name == "v_perm_b32":
        return _permuted(value)
    if name == "v_bfi_b32" and value in (0xFFFF, 0xFFFF0000):
        low, high = (2, 3) if value == 0xFFFF else (3, 2)
        return _each((low, LOW_HALF), (high, HIGH_HALF))
    if name == "v_and_or_b32" and value in (0xFFFF, 0xFFFF0000):
        low, high = (other, 3) if value == 0xFFFF else (3, other)
        return _each((low, LOW_HALF), (high, HIGH_HALF))
    if name == "v_alignbit_b32" and value == 16:
        return _each((2, HIGH_HALF), (1, LOW_HALF))
    if name == "v_lshl_or_b32" and value == 16:
        return _each((3, LOW_HALF), (1, LOW_HALF))
    if name == "v_and_b32" and value and not (value >> 16 and value & 0xFFFF):
        return _extended(other, HALVES[value > 0xFFFF])
    if "rev" in name and value & 16:
        return _extended(2, HALVES[name != "v_lshlrev_b32"])
    if "bfe" in name and len(constants) == 2 and (constants[2] >= 16 or sum(constants.values()) <= 16):
        return _extended(1, HALVES[constants[2] >= 16])
    return None
