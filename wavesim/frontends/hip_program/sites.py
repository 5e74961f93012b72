"""Where in the program's source a call was made."""

from __future__ import annotations

import functools
import json
import os
import subprocess
from pathlib import Path
from typing import NamedTuple

from wavesim.base.tools import find_tool

_SYMBOLIZER_SECONDS = 60


class Site(NamedTuple):
    file: str = ""  # an executable or a library
    offset: int = 0  # of the return address, from where that is loaded

    @property
    def line(self) -> int:
        return _source_line(self)[1]

    def __str__(self) -> str:
        source, line = _source_line(self)
        return f"{source}:{line}" if line else f"{Path(self.file).name or 'the program'}+{self.offset:#x}"


class Mapping(NamedTuple):
    start: int
    end: int
    file: str
    permissions: str  # such as "rw-p"


class Sites:
    """`maps` is the program's /proc/self/maps. An address is looked up at once, as the program may end."""

    def __init__(self, maps: int) -> None:
        self._maps = maps
        self._known: dict[int, Site] = {}
        self._mappings: list[Mapping] = []

    def close(self) -> None:
        if self._maps >= 0:
            os.close(self._maps)
        self._maps = -1

    def mappings(self) -> list[Mapping]:
        """As they are now, in order."""
        if text := self._read():
            rows = (line.split(maxsplit=5) for line in text.split("\n") if line)
            self._mappings = [
                Mapping(int(start, 16), int(end, 16), "".join(row[5:]), row[1])
                for row in rows
                for start, end in [row[0].split("-")]
            ]
        return self._mappings

    def mapping_at(self, address: int, fresh: bool = False) -> Mapping | None:
        mappings = self.mappings() if fresh else self._mappings
        found = next((each for each in mappings if each.start <= address < each.end), None)
        return found if found or fresh else self.mapping_at(address, fresh=True)

    def _read(self) -> str:
        """Nothing, once the program has gone."""
        try:
            os.lseek(self._maps, 0, os.SEEK_SET)
            return os.fsdecode(b"".join(iter(lambda: os.read(self._maps, 1 << 16), b"")))
        except OSError:
            return ""

    def at(self, address: int) -> Site:
        if address not in self._known:
            site = Site()
            if address and (mapping := self.mapping_at(address)):
                base = min(each.start for each in self._mappings if each.file == mapping.file)
                site = Site(mapping.file, address - base)
            self._known[address] = site
        return self._known[address]


@functools.cache
def _source_line(site: Site) -> tuple[str, int]:
    """The innermost inlined frame that is not in HIP's headers; line 0 if that is unknown."""
    if not (site.file and (symbolizer := find_tool("llvm-symbolizer"))):
        return "", 0
    try:
        with open(site.file, "rb") as file:
            is_fixed = file.read(18)[16:] == b"\x02\0"  # linked for one address, which ld makes 0x400000
        address = site.offset - 1 + 0x400000 * is_fixed
        command = [symbolizer, "--output-style=JSON", "--no-debuginfod", f"--obj={site.file}", hex(address)]
        answer = subprocess.run(command, capture_output=True, timeout=_SYMBOLIZER_SECONDS).stdout
        frames = [(each["FileName"], each["Line"]) for each in json.loads(answer)[0]["Symbol"]]
    except (OSError, ValueError, LookupError, subprocess.TimeoutExpired):
        return "", 0
    return next(((Path(name).name, line) for name, line in frames if "/include/hip/" not in name), ("", 0))
