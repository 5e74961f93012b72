"""Who wrote an instruction and in what language, so that a fix can be put in the user's terms."""

from __future__ import annotations

import functools
import linecache
import os
import re
from typing import NamedTuple

from wavesim.isa.origin import Origin
from wavesim.isa.program import Program
from wavesim.isa.sources import bare_name


class Language(NamedTuple):
    name: str
    barrier: str  # as it is written
    is_compiled: bool = True
    manages_lds: bool = False  # its compiler places the barriers and the waits for copies


ASSEMBLY = Language("assembly", "s_barrier, after a wait for the earlier accesses,", is_compiled=False)
HIP = Language("hip", "__syncthreads()")
TRITON = Language("triton", "tl.debug_barrier()", manages_lds=True)
_GLUON = Language("gluon", "gl.barrier()")
_FLYDSL, _BUNDLED = Language("flydsl", "barrier()"), Language("wavesim", "barrier()")
_FILE = re.compile(r'^\s*\.file\s+\d+\s+"([^"]*)"(?:\s+"([^"]*)")?', re.MULTILINE)
_DECORATOR = re.compile(r"\s*@([\w.]*(?:jit|kernel))\b")
_INLINE_ASSEMBLY = re.compile(r"#ASM(START|END)")


class Authorship:
    def __init__(self, program: Program, origin: Origin | None) -> None:
        self._program, self._origin = program, origin
        self._text = origin.code if origin and isinstance(origin.code, str) else ""

    @functools.cached_property
    def _lines(self) -> list[str]:
        return self._text.split("\n")

    @functools.cached_property
    def _paths(self) -> dict[str, str]:
        paths = (os.path.join(*filter(None, parts)) for parts in _FILE.findall(self._text) if any(parts))
        return {bare_name(path): path for path in paths if os.path.isfile(path)}

    def _source_up_to(self, index: int) -> list[str]:
        source = self._program.instructions[index].source
        if not source or source.file not in self._paths:
            return []
        return linecache.getlines(self._paths[source.file])[: source.line]

    def source_text(self, index: int) -> str:
        """The line that an instruction was compiled from, if its file is at hand."""
        return "".join(self._source_up_to(index)[-1:])

    def comments_before(self, index: int) -> str:
        """All the text since the instruction before it."""
        instructions = self._program.instructions
        return "\n".join(
            self._lines[instructions[index - 1].line if index else 0 : instructions[index].line - 1]
        )

    def language(self, index: int) -> Language:
        source = self._program.instructions[index].source
        if source is None:  # code that a compiler made up has none
            source = next((each.source for each in self._program.instructions if each.source), None)
        if source is None or source.file.lower().endswith((".s", ".asm")):
            return HIP if self._origin and self._origin.compiler else ASSEMBLY
        if not source.file.endswith(".py"):
            return HIP
        decorators = (
            found[1] for line in reversed(self._source_up_to(index)) if (found := _DECORATOR.match(line))
        )
        other = _FLYDSL if any("flydsl" in line for line in self._source_up_to(index)) else _BUNDLED
        return {"gluon.jit": _GLUON, "triton.jit": TRITON}.get(next(decorators, ""), other)

    @property
    def is_handwritten(self) -> bool:
        """Whether the code has no mark of any compiler, be its language known or not."""
        return self.language(0) is ASSEMBLY and not (self._origin and self._origin.is_from_llvm)

    @property
    def has_spare_waves(self) -> bool:
        """Where a tensor is too small for a workgroup, Triton's spare waves load it and store nothing."""
        return self.language(0) is not HIP and not self.is_handwritten

    def _is_inline(self, index: int) -> bool:
        before = reversed(self._lines[: self._program.instructions[index].line])
        return next((found[1] for line in before if (found := _INLINE_ASSEMBLY.search(line))), "") == "START"

    def is_users_own(self, index: int) -> bool:
        """Whether a wait was written, and not placed by a compiler."""
        is_named = "wait" in self.source_text(index)
        return is_named or not self.language(index).is_compiled or self._is_inline(index)

    def blame(self, *indices: int) -> list[str]:
        """A line on who is at fault for what only a compiler could have got wrong; none for assembly."""
        if any(map(self._is_inline, indices)):
            return ["the compiler does not look inside inline assembly, so the fix belongs there"]
        if not self.language(indices[0]).is_compiled:
            return []
        unless = "its output was edited" if self._text else "this is inline assembly"
        return [f"the compiler is at fault, unless {unless}: try another version of it"]
