"""What a program was loaded from, since a real GPU and a launch file need the code itself."""

from __future__ import annotations

import functools
import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from wavesim.base.files import decode_text, read_bytes
from wavesim.isa.containers import is_binary

_COMPILER = re.compile(rb'(?<=["\0])((?:\w+ )?clang version (\d{1,9})[\w.]*)')
_GENERATED = re.compile(rb"amdgpu\.max_num_vgpr|\.AMDGPU\.csdata")


@dataclass(frozen=True)
class Origin:
    code: str | bytes  # assembly, or a code object
    folder: Path | None = None  # that the assembly includes files from
    binary: bytes | None = None  # the compiler's own code object, which a GPU gets in place of `code`

    @classmethod
    def of_file(cls, path: Path) -> Origin:
        data = read_bytes(path)
        return cls(data if is_binary(data) else decode_text(data, str(path)), path.absolute().parent)

    @functools.cached_property
    def compiler(self) -> str | None:
        """Its name and version, where the code says. Device libraries name theirs too, which is no newer."""
        found = _COMPILER.findall(self._data)
        return max(found, key=lambda each: int(each[1]))[0].decode() if found else None

    @functools.cached_property
    def is_from_llvm(self) -> bool:
        """Whether it has a symbol or a section that LLVM's code generator adds."""
        return bool(_GENERATED.search(self._data))

    @property
    def _data(self) -> bytes:
        return self.code.encode(errors="replace") if isinstance(self.code, str) else self.code

    @property
    def digest(self) -> bytes:
        return hashlib.sha256(self.code.encode() if isinstance(self.code, str) else self.code).digest()
