"""Finding the code objects in a file: an offload bundle, an executable, a library, or just one of them."""

from __future__ import annotations

import re
import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from wavesim.base.errors import InputError
from wavesim.isa.targets import Target, choose_target, find_target, is_supported, runs_on

MAX_DECOMPRESSED_BYTES = 1 << 30  # of one bundle
MAX_TOTAL_BYTES = 16 << 30
_SIGNATURES = (
    b"\x7fELF",
    b"__CLANG_OFFLOAD_BUNDLE__",
    b"CCOB",
    b"!<arch>\n",
    b"MZ\x90\0",
    b"\x10\xff\x10\xad",
)
# Containers store code objects whole, so their headers can be found without knowing the container.
_CODE_OBJECT = re.compile(rb"\x7fELF\x02\x01\x01\x40.{8}[\x01\x03]\0\xe0\0.{44}", re.DOTALL)
_COMPRESSED = re.compile(rb"CCOB([\x01-\x03])\0([\0\x01])\0.{24}", re.DOTALL)
# By version: the header's size, and the format and offset of the uncompressed size in it.
_COMPRESSED_HEADERS = {1: (20, "<I", 8), 2: (24, "<I", 12), 3: (32, "<Q", 16)}
_NO_BITS = 8
_FIRST_ABI_WITH_ANY = 2  # code object version 4
# LLVM's numbering in the low byte of an ELF header's e_flags. It does not say which targets are supported.
_PROCESSORS = {
    0x2C: "gfx900",
    0x2F: "gfx906",
    0x30: "gfx908",
    0x36: "gfx1030",
    0x3F: "gfx90a",
    0x40: "gfx940",
    0x41: "gfx1100",
    0x43: "gfx1150",
    0x44: "gfx1103",
    0x46: "gfx1101",
    0x47: "gfx1102",
    0x48: "gfx1200",
    0x49: "gfx1250",
    0x4A: "gfx1151",
    0x4B: "gfx941",
    0x4C: "gfx942",
    0x4E: "gfx1201",
    0x4F: "gfx950",
    0x51: "gfx9-generic",
    0x54: "gfx11-generic",
    0x59: "gfx12-generic",
    0x5A: "gfx1251",
    0x5F: "gfx9-4-generic",
}
_METADATA_TARGET = re.compile(rb"amdhsa\.target.{1,2}amdgcn-amd-amdhsa-\w*-(gfx[\w-]+)", re.DOTALL)


class CodeObject(NamedTuple):
    processor: str
    data: bytes

    @property
    def xnack(self) -> bool | None:
        """Whether it was built for XNACK to be on. None if it runs either way."""
        return {2: False, 3: True}.get(self.data[49] & 3) if self.data[8] >= _FIRST_ABI_WITH_ANY else None


def is_binary(data: bytes) -> bool:
    return data.startswith(_SIGNATURES)


def _elf_size(data: bytes, start: int) -> int:
    """An ELF file ends with its section table or with its last section."""
    (table,) = struct.unpack_from("<Q", data, start + 40)
    entry_size, count = struct.unpack_from("<HH", data, start + 58)
    end = table + entry_size * count
    if start + end <= len(data) and entry_size == 64:
        for kind, offset, size in struct.iter_unpack("<4xI16xQQ24x", data[start + table : start + end]):
            end = end if kind == _NO_BITS else max(end, offset + size)
    if start + end > len(data) or end < 64:
        raise InputError("the code object is cut short or damaged")
    return end


def _plain(data: bytes) -> Iterator[CodeObject]:
    position = 0
    while header := _CODE_OBJECT.search(data, position):
        start = header.start()
        position = start + _elf_size(data, start)
        code = data[start:position]
        yield CodeObject(_processor_of(data[start + 48], code), code)


def _processor_of(machine: int, code: bytes) -> str:
    if machine in _PROCESSORS:
        return _PROCESSORS[machine]
    stated = _METADATA_TARGET.search(code)
    return stated[1].decode() if stated else f"machine {machine:#x}"


def _decompress(payload: memoryview, is_zstd: bool, size: int) -> bytes:
    if not is_zstd:
        try:
            return zlib.decompressobj().decompress(payload, size)
        except zlib.error:
            return b""
    import zstandard

    try:
        return zstandard.ZstdDecompressor().stream_reader(payload).read(size)
    except zstandard.ZstdError:
        return b""


def _code_objects(data: bytes) -> Iterator[CodeObject]:
    if _CODE_OBJECT.match(data):
        yield next(_plain(data))
        return
    total = position = 0
    for header in _COMPRESSED.finditer(data):
        yield from _plain(data[position : header.start()])
        version = header[1][0]
        header_bytes, size_format, size_offset = _COMPRESSED_HEADERS[version]
        (size,) = struct.unpack_from(size_format, header[0], size_offset)
        total += size
        if size > MAX_DECOMPRESSED_BYTES or total > MAX_TOTAL_BYTES:
            raise InputError(
                f"it decompresses to more than the limit of {MAX_DECOMPRESSED_BYTES >> 30} GiB a bundle "
                f"or {MAX_TOTAL_BYTES >> 30} GiB in all"
            )
        payload = memoryview(data)[header.start() + header_bytes :]
        bundle = _decompress(payload, header[2] == b"\x01", size) if size else b""
        if len(bundle) != size:
            raise InputError("the compressed bundle is cut short or damaged")
        yield from _plain(bundle)
        # From version 2 on, the header gives the compressed size too.
        position = header.start() + (struct.unpack_from(size_format, header[0], 8)[0] if version > 1 else 0)
    if not data.startswith(b"CCOB"):
        yield from _plain(data[position:])


def pick_processor(processors: list[str], wanted: Target | None) -> tuple[str, Target]:
    """Which of the processors that a file has code for is to be loaded, and as what."""
    if len(processors) == 1:
        return processors[0], choose_target(processors[0], wanted)
    usable = [name for name in processors if (runs_on(name, wanted) if wanted else is_supported(name))]
    listed = ", ".join(processors)
    if not usable:
        raise InputError(
            f"it has code for {listed}, but none for {wanted.name if wanted else 'a supported GPU'}"
        )
    if not wanted and len(usable) > 1:
        raise InputError(f"it has code for {listed}: say which GPU to simulate (arch, or --arch)")
    target = wanted or find_target(usable[0])
    return min(usable, key=lambda name: (name != target.name, "generic" in name)), target


def code_objects_for(data: bytes, wanted: Target | None) -> tuple[list[CodeObject], Target]:
    """The code objects of one target. An executable has one for each of its source files."""
    found: dict[str, list[CodeObject]] = {}
    for code_object in _code_objects(data):
        kept = found.setdefault(code_object.processor, [])
        if wanted is None or runs_on(code_object.processor, wanted):
            kept.append(code_object)
    if not found:
        raise InputError("it holds no AMD GPU code object (LLVM bitcode and SPIR-V must be compiled first)")
    processor, target = pick_processor(sorted(found), wanted)
    return found[processor], target
