"""The program's own memory. Nothing in it is trusted: a bad pointer is an error of the call."""

from __future__ import annotations

import ctypes
import os
import struct
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from wavesim.frontends.hip_program.status import Error, Refused

PAGE = 4096
_LONGEST_STRING = 1 << 28
_LONGEST_LIST = 1 << 24
Struct = TypeVar("Struct", bound=ctypes.Structure)


class BadPointer(Refused):
    def __init__(self, address: int) -> None:
        super().__init__(Error.InvalidValue, f"the program has no memory at {address:#x}")


class HostMemory:
    """`file` is the program's /proc/self/mem, and `environment` the address of its `environ`."""

    def __init__(self, file: int, environment: int) -> None:
        self._file, self._environment = file, environment

    def close(self) -> None:
        if self._file >= 0:
            os.close(self._file)
        self._file = -1

    def _move(self, move: Any, address: int, data: memoryview) -> None:
        done = 0
        while done < len(data):
            try:
                moved = move(self._file, [data[done:]], address + done)
            except (OSError, OverflowError):
                moved = 0
            if not moved:
                raise BadPointer(address + done)
            done += moved

    def read_into(self, address: int, memory: np.ndarray | bytearray) -> None:
        self._move(os.preadv, address, memoryview(memory))  # type: ignore[arg-type]

    def write(self, address: int, data: Any) -> None:
        self._move(os.pwritev, address, memoryview(data).cast("B"))

    def read(self, address: int, size: int) -> bytes:
        if size > PAGE:  # a damaged size must not be allocated
            self.read(address + size - 1, 1)
        data = bytearray(size)
        self.read_into(address, data)
        return bytes(data)

    def get(self, address: int, layout: str = "Q") -> Any:
        """One value, in the notation of `struct`."""
        return struct.unpack(layout, self.read(address, struct.calcsize(layout)))[0]

    def put(self, address: int, value: float, layout: str = "Q") -> None:
        self.write(address, struct.pack(layout, value))

    def put_if_wanted(self, address: int, value: float, layout: str = "Q") -> None:
        if address:
            self.put(address, value, layout)

    def words(self, address: int, count: int, layout: str = "Q") -> Sequence[int]:
        if count > _LONGEST_LIST:
            raise BadPointer(address)
        return struct.unpack(f"{count}{layout}", self.read(address, count * struct.calcsize(layout)))

    def struct(self, address: int, kind: type[Struct]) -> Struct:
        return kind.from_buffer_copy(self.read(address, ctypes.sizeof(kind)))

    def string(self, address: int) -> str:
        data = bytearray()
        while len(data) < _LONGEST_STRING:
            at = address + len(data)
            piece, end, _ = self.read(at, PAGE - at % PAGE).partition(b"\0")
            data += piece
            if end:
                return os.fsdecode(bytes(data))
        raise BadPointer(address)

    def getenv(self, name: str) -> str | None:
        """As it is now, which the program may have changed."""
        entry = self.get(self._environment)
        while entry and (text := self.get(entry)):
            key, _, value = self.string(text).partition("=")
            if key == name:
                return value
            entry += 8
        return None

    def put_string(self, address: int, text: str, room: int) -> None:
        self.write(address, os.fsencode(text)[: room - 1] + b"\0")

    def is_gone(self) -> bool:
        """The file of a process that has ended is empty. A live one has an error at address 0."""
        try:
            return self._file < 0 or not os.pread(self._file, 1, 0)
        except OSError:
            return False
