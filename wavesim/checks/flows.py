"""Which of an instruction's sources each half of its results depends on, and from which lanes.

Compilers leave undefined what an instruction ignores. So where the text does not tell whether a source or
a half of it matters, as in an OR, the result is unwritten only if all of them are.
"""

from __future__ import annotations

import enum
import functools
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from wavesim.checks import records as r
from wavesim.checks.halves import HALVES, MERGES, Moves, is_packed, source_part
from wavesim.checks.operands import Operands, Use
from wavesim.isa.program import Statement, Unit
from wavesim.semantics.core.observations import Route
from wavesim.semantics.facts import HIGH_HALF, LOW_HALF, WHOLE, Select, select_of


class Flow(NamedTuple):
    """As FLOW."""

    any_of: int = 0
    all_of: int = 0
    if_set: int = 0
    if_clear: int = 0
    mask: int = 0
    lows: int = -1
    highs: int = -1
    routed: int = 0
    route: int = 0
    fate: int = r.COMPUTED


_Sources = dict[int, list[int]]  # by operand, a bit for each of its reads

_NONE = [Flow(), Flow()]
_MOST_READS = 63
_IMPLIED = -1  # in place of an operand's position
_ARITHMETIC = r"(add|sub|subrev|mul|fma|fmac|mad|(max|min)(imum)?3?(_num)?)"


class _Rule(enum.Enum):
    """By a pattern for the names of its instructions. The first that matches holds."""

    PACKED_DWORDS = re.compile(r"v_pk_(add|mul|fma)_f32|v_pk_mov_b32")
    DWORDS = re.compile(rf"v_{_ARITHMETIC}_f64|[sv]_(lshl_)?(add|sub)(_nc)?_u64|v_mov_b64")
    HALVES = re.compile(
        rf"v_(pk_)?{_ARITHMETIC}(_lo|_nc)?_(b?f|[iu])16|v_fma_mix|v_dot2\w*_f32_b?f16|v_cmpx?_\w+16$"
    )
    PAIR = re.compile(r"v_cvt_pk(_?rtz)?_b?f16_f32|v_pack_b32_f16")
    MAY_IGNORE = re.compile(
        r".*(cndmask|cselect|cmov|v_perm_|bfi|bitop|align|pack|_pk|_(and|or|xor|nor|nand)|mix|[fbiu]16|[fb][pf]8|bitset)"
    )
    PLAIN = re.compile("")


_SHUFFLES = re.compile(r"v_permlane(?!_idx)|v_(read|write)\w*lane|ds_(b?permute|swizzle)")
_COPIES = ("v_mov_b32", "v_mov_b64", "v_pk_mov_b32", "v_accvgpr_", "v_cndmask_b32", "s_cselect_b32")


@functools.cache
def _by_name(name: str) -> tuple[_Rule, bool]:
    """Its rule, and whether it only copies."""
    name = name.replace("v_dual_", "v_")
    if _SHUFFLES.match(name):
        return _Rule.PLAIN, True
    return next(rule for rule in _Rule if rule.value.match(name)), name.startswith(_COPIES)


def _rule(statement: Statement) -> _Rule:
    rule = _by_name(statement.name)[0]
    if rule is _Rule.HALVES and "BYTE" in str(statement.modifiers.get("dst_sel")):
        return _Rule.MAY_IGNORE
    is_wide = any(
        each.size > 1 for each in statement.operands[1:] if each.kind != "s" or statement.unit == Unit.SALU
    )
    return _Rule.MAY_IGNORE if rule is _Rule.PLAIN and (statement.sdwa or is_wide) else rule


class _Routes:
    """Numbers the routes of a kernel, from 1."""

    def __init__(self, wave_size: int) -> None:
        self._numbers: dict[Route, int] = {Route(0): 0}
        self._lanes = (1 << wave_size) - 1

    def number(self, route: Route) -> int:
        return self._numbers.setdefault(route, len(self._numbers))

    def table(self) -> np.ndarray:
        rows = [
            (
                each.lanes or 0,
                np.uint64(each.enabled & self._lanes).view(np.int64),
                each.lanes is None,
                each.ignores_exec,
                each.reads_inactive,
                each.keeps,
            )
            for each in self._numbers
        ]
        return np.array(rows, r.ROUTE)


def _of_dword(statement: Statement, sources: _Sources, dword: int, has_selects: bool) -> int:
    """The reads behind one dword of a result of two. `sources` has their bits, by operand."""
    selects = statement.modifiers.get("op_sel_hi" if dword else "op_sel") if has_selects else None
    if statement.name == "v_pk_mov_b32":  # each half has an operand of its own, and op_sel serves both
        sources, selects = {1 + dword: sources.get(1 + dword, [])}, statement.modifiers.get("op_sel", (0, 0))
    found = 0
    for position, bits in sources.items():
        chosen = (
            selects[position - 1] if isinstance(selects, tuple) and 0 < position <= len(selects) else dword
        )
        # Some targets take both halves of a packed operation from the first of two SGPRs.
        if (
            position >= 0
            and bits
            and not (has_selects and chosen and statement.operands[position].kind == "s")
        ):
            found |= bits[min(chosen, len(bits) - 1)]
    return found


def _choice(select: Select, sources: _Sources) -> Flow:
    """Unless the run shows the mask, a lane is unwritten if both sources are, or its bit of the mask is."""
    if_set, if_clear = (sum(sources.get(position, ())) for position in select[:2])
    mask = sum(sources.get(3) or sources.get(_IMPLIED, []))
    return Flow(0, if_set | if_clear if if_set and if_clear else 0, if_set, if_clear, mask)


def _dependence(statement: Statement, sources: _Sources, dword: int, half: int) -> Flow:
    rule, every = _rule(statement), sum(map(sum, sources.values()))
    if rule in (_Rule.DWORDS, _Rule.PACKED_DWORDS):
        return Flow(any_of=_of_dword(statement, sources, dword, rule is _Rule.PACKED_DWORDS))
    if rule is _Rule.PAIR:
        return Flow(any_of=sum(sources.get(1 + half, ())))
    if rule is _Rule.HALVES:  # the register that its result is merged into counts as implied
        return Flow(any_of=every - sum(sources.get(_IMPLIED, ())))
    return Flow(any_of=every) if rule is _Rule.PLAIN else Flow(all_of=every)


def _with_parts(flow: Flow, sources: _Sources, parts: Mapping[int, int]) -> Flow:
    """`parts` are those of the operands that are not read whole."""
    lows = highs = -1
    for position, part in parts.items():
        bits = sum(sources.get(position, ()))
        lows, highs = lows & ~(0 if part & LOW_HALF else bits), highs & ~(0 if part & HIGH_HALF else bits)
    return flow._replace(lows=lows, highs=highs)


class _Result(NamedTuple):
    """One written operand."""

    statement: Statement  # the instruction, or the half of a dual one, that makes it
    sources: _Sources
    route: Route | None
    moves: Moves | None

    @property
    def fate(self) -> int:
        name = self.statement.name
        if _by_name(name)[1]:
            return r.REARRANGED if self.statement.sdwa else r.COPIED
        return r.REARRANGED if name in MERGES else r.PACKED if is_packed(name) else r.COMPUTED

    def flow(self, dword: int, half: int) -> Flow:
        statement, sources = self.statement, self.sources
        if self.moves:
            parts = dict(self.moves[half])
            bits = [sum(sources.get(position, ())) for position in parts]
            return _with_parts(Flow(all_of=sum(bits) * all(bits)), sources, parts)
        select = select_of(statement)
        flow = _choice(select, sources) if select else _dependence(statement, sources, dword, half)
        if statement.unit == Unit.SALU:
            return flow
        if self.fate == r.COPIED:
            copied = (self.route.source,) if self.route else (1, 2)
            return _with_parts(flow, sources, dict.fromkeys(copied, HALVES[half]))
        named = (position for position in sources if position >= 0)
        return _with_parts(flow, sources, {each: source_part(statement, each, half) for each in named})


def _form(statement: Statement) -> tuple[object, ...]:
    """What flows depend on, which is neither the numbers of registers nor constants."""
    operands = [(each.kind, each.size, each.half) for each in statement.operands]
    paired = statement.paired and _form(statement.paired)
    return statement.name, statement.sdwa, paired, *operands, *statement.modifiers.items()


class FlowTable:
    """The flows of a kernel's touches, worked out once for each form of instruction."""

    def __init__(self, wave_size: int) -> None:
        self.routes = _Routes(wave_size)
        self._rows: list[bytes] = []
        self._known: dict[tuple[object, ...], bytes] = {}

    def add(self, operands: Operands, reads: Sequence[int], part: int) -> None:
        """`reads` are the positions of the registers read, and `part` is what changes of the first result."""
        written = [(use.position, use.size) for use in operands.writes]
        key = (_form(operands.statement), operands.facts.routes, operands.moves, part, *reads, *written)
        if key not in self._known:
            self._known[key] = np.array(_flows_of(operands, reads, part, self.routes), r.FLOW).tobytes()
        self._rows.append(self._known[key])

    def table(self) -> np.ndarray:
        return np.frombuffer(bytearray().join(self._rows), r.FLOW).reshape(-1, 2)


def _flows_of(operands: Operands, reads: Sequence[int], part: int, routes: _Routes) -> list[list[Flow]]:
    """By half, for each read and then for each written register."""
    statement, facts = operands.statement, operands.facts
    flows = [_NONE] * len(reads)
    if statement.unit == Unit.MATRIX or (facts.counters and not facts.routes):
        return flows + [_NONE] * sum(use.size for use in operands.writes)
    for use in operands.writes:
        maker, sources = _maker(statement, use, reads)
        route = next((each for each in facts.routes if each.result in (None, use.position)), None)
        if route and route.result is not None:
            sources = {route.source: sources.get(route.source, [])}
        if part != WHOLE and not select_of(maker):  # the other half keeps its state without a flow
            sources.pop(_IMPLIED, None)
        routed, number = (sum(sources.get(route.source, ())), routes.number(route)) if route else (0, 0)
        result = _Result(maker, sources, route, operands.moves)
        fate = result.fate
        for dword in range(use.size):
            halves = (result.flow(dword, half) for half in range(2))
            flows.append([each._replace(routed=routed, route=number, fate=fate) for each in halves])
    return flows


def _maker(statement: Statement, write: Use, reads: Sequence[int]) -> tuple[Statement, _Sources]:
    first, end = 0, len(statement.operands)
    if statement.paired and write.position >= end:
        statement = statement.paired
        first, end = end, end + len(statement.operands)
    sources: _Sources = {}
    for bit, position in enumerate(reads[:_MOST_READS]):
        if first <= position < end or position < 0:
            sources.setdefault(max(position - first, _IMPLIED), []).append(1 << bit)
    return statement, sources
