"""The ways into this package: a file, a text or a single line."""

from __future__ import annotations

import os
from pathlib import Path

from wavesim.base.collector import without_collection
from wavesim.base.errors import InputError
from wavesim.base.files import decode_text, read_bytes, tidied
from wavesim.isa import sources, statements
from wavesim.isa.containers import is_binary
from wavesim.isa.directives import read_assembly
from wavesim.isa.listed_data import with_problems
from wavesim.isa.preprocessor import strip_comments
from wavesim.isa.program import Program, Statement
from wavesim.isa.targets import Target, find_target, mnemonics

__all__ = ["assemble", "load_program", "mnemonics", "parse_statement"]


def _read_text(
    text: str, name: str, directory: Path | None, target: Target | None, wave_size: int | None
) -> Program:
    try:
        text, sizes, problems = sources.from_disassembly(sources.unbundle(text, target))
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    program = read_assembly(sources.mangle_labels(text), name, directory, target, wave_size, sizes)
    return with_problems(program, problems)


@without_collection()
def load_program(
    path: str | os.PathLike[str], target: str | None = None, kernel: str | None = None
) -> Program:
    """Load assembly or a code object, told apart by content.

    `kernel` saves time on a library: its code objects that lack that name are left out.
    """
    path = Path(path)
    wanted = find_target(target) if target else None
    data = read_bytes(path)
    if is_binary(data):
        # Importing pyelftools takes longer than loading most assembly.
        from wavesim.isa.code_objects import read_code_objects

        return read_code_objects(data, path.name, wanted, kernel)
    return _read_text(decode_text(data, str(path)), path.name, path.parent, wanted, None)


@without_collection()
def assemble(
    text: str, target: str | None = None, name: str = "<text>", wave_size: int | None = None
) -> Program:
    """Load assembly text, which may be a bare snippet with no descriptor."""
    text = tidied(text.encode(errors="replace").decode("utf-8-sig"))
    return _read_text(text, name, None, find_target(target) if target else None, wave_size)


def parse_statement(text: str, target: str, wave_size: int) -> Statement:
    """Parse one instruction of a recording or a disassembly. A branch keeps its numeric offset."""
    return statements.parse(strip_comments(text, "<text>"), find_target(target), wave_size)
