"""Finds the counters and instructions that a user's config names and its target lacks.

They get a warning and are left out. An error would shut out configs that have always loaded.
"""

from __future__ import annotations

import fnmatch
import re
import warnings
from collections.abc import Collection, Sequence

from wavesim.arch.catalog import mnemonic_rows
from wavesim.arch.fields import Section, Setting
from wavesim.arch.schema import Arch
from wavesim.base.errors import did_you_mean

_MATRIX = re.compile(r"v_(s?mfmac?|s?wmmac?)_(?!ld_scale)")
_VECTOR_PATTERNS = (
    *(f"alu.{key}" for key in ("cycles", "simple", "unpaired", "pair_only_second", "not_under_matrix")),
    "power.valu_shares",
)
_FEW = 10  # names, which a warning can list
_warned: dict = {}  # a command may load one config several times


def drop_unknown_names(files: Sequence[Section], stock: Arch) -> None:
    """`stock` is a GPU with the instruction set that the files end up with."""
    instructions = [row[0] for row in mnemonic_rows(stock.instruction_set or stock.target) if len(row) > 2]
    matrix = [name for name in instructions if _MATRIX.match(name)]
    vector = [name for name in instructions if name.startswith("v_") and not _MATRIX.match(name)]
    any_format = [name for name in matrix if name.endswith("f8f6f4")]
    choices: dict[str, tuple[str, Collection[str]]] = {
        "counters": ("wait counter", stock.counters),
        "matrix.cycles": ("matrix instruction", matrix),
        "matrix.fp6_cycles": ("f8f6f4 instruction", any_format),
        "matrix.fp4_cycles": ("f8f6f4 instruction", any_format),
        "timing.alu.matrix_holds_valu": ("matrix instruction", matrix),
        **{f"timing.{path}": ("vector instruction", vector) for path in _VECTOR_PATTERNS},
    }
    for file in files:
        for path, (kind, known) in choices.items():
            entry = _entry_at(file, path)
            for name, place in _names_in(entry).items():
                if fnmatch.filter(known, name) if path.startswith("timing.") else name in known:
                    continue
                listed = f"; it has {', '.join(known)}" if 0 < len(known) <= _FEW else ""
                hint = did_you_mean(name, known) or listed
                _warn(place, f"'{name}' in {path} has no effect, as {stock.target} has no such {kind}{hint}")
                if isinstance(entry, Section):
                    del entry.entries[name]


def _entry_at(section: Section, path: str) -> Section | Setting | None:
    entry: Section | Setting | None = section
    for key in path.split("."):
        entry = entry.entries.get(key) if isinstance(entry, Section) else None
    return entry


def _names_in(entry: Section | Setting | None) -> dict[str, str]:
    """A section's keys or a list's items, each with its place."""
    if isinstance(entry, Section):
        return {name: child.place for name, child in entry.entries.items()}
    return dict.fromkeys(entry.value or (), entry.place) if entry else {}


def _warn(place: str, message: str) -> None:
    file, _, line = place.rpartition(":")
    warnings.warn_explicit(message, UserWarning, file, int(line), registry=_warned)
