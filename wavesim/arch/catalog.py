"""Which GPUs, targets and generations there are. The configs are the only list of them."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
# A wheel has the configs inside the package, a checkout beside it.
STOCK_FOLDER = (_PACKAGE if (_PACKAGE / "arch_configs").is_dir() else _PACKAGE.parent) / "arch_configs"
_TARGET_NAME = re.compile(r"gfx(\d{1,2})\d[0-9a-f]")
# The instruction set of each target that only a user's config names.
_user_targets: dict[str, str] = {}


def _stated(key: str, folder: Path) -> dict[str, str]:
    """By file, the word that it gives a key itself. Parsing every config would slow each start."""
    line = re.compile(rf"^{key}: *[\"']?([\w-]+)".encode(), re.MULTILINE)
    found = {path.stem: line.search(path.read_bytes()) for path in sorted(folder.glob("*.yaml"))}
    return {name: match[1].decode() for name, match in found.items() if match}


def _in_order(target: str) -> tuple[int, str]:
    return len(target), target


@functools.cache
def stock_names() -> tuple[str, ...]:
    return tuple(sorted(path.stem for path in STOCK_FOLDER.glob("*.yaml")))


@functools.cache
def stock_targets() -> Mapping[str, str]:
    """The GPU that each target stands for: the one whose own file names the target."""
    gpus = {target: gpu for gpu, target in _stated("target", STOCK_FOLDER).items()}
    return {target: gpus[target] for target in sorted(gpus, key=_in_order)}


@functools.cache
def generation_targets() -> tuple[str, ...]:
    """A target of each generation."""
    return tuple(sorted(_stated("target", STOCK_FOLDER / "generations").values(), key=_in_order))


@functools.cache
def instruction_sets() -> tuple[str, ...]:
    return tuple(sorted(_stated("instruction_set", STOCK_FOLDER / "generations").values(), key=_in_order))


@functools.cache
def generic_targets() -> Mapping[str, str]:
    """For each of LLVM's generic targets, the target that its code is loaded for by default."""
    targets = _stated("target", STOCK_FOLDER / "generations")
    generic = _stated("generic_target", STOCK_FOLDER / "generations")
    return {name: targets[generation] for generation, name in generic.items()}


@functools.cache
def _mnemonic_table() -> list[list[str]]:
    text = Path(__file__).with_name("mnemonics.txt").read_text(encoding="ascii")
    return [line.split() for line in text.splitlines() if line[0] != "#"]


def mnemonic_rows(instruction_set: str) -> list[list[str]]:
    """Its rows of mnemonics.txt, without their last column."""
    number = instruction_set.removeprefix("gfx")
    return [row[:-1] for row in _mnemonic_table() if number in row[-1]]


def major_version(target: str) -> int | None:
    """11 for gfx1100, and None for what is not the name of a target."""
    found = _TARGET_NAME.fullmatch(target)
    return int(found[1]) if found else None


def add_user_target(target: str, instruction_set: str) -> None:
    """Code names its target by a word alone, so the word has to be known to whatever reads that code."""
    _user_targets[target] = instruction_set


def described_by(target: str) -> str | None:
    """The stock target whose config describes a target's instructions, or None for an unknown one."""
    return target if target in stock_targets() else _user_targets.get(target)
