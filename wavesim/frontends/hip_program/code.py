"""A program's device code: fat binaries and modules, each loaded when it is first used."""

from __future__ import annotations

import functools
import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from wavesim.base.errors import InputError
from wavesim.frontends.hip_program.heap import Block, Kind
from wavesim.frontends.hip_program.host import HostMemory
from wavesim.frontends.hip_program.sites import Site, Sites
from wavesim.frontends.hip_program.status import Error, Refused, require
from wavesim.frontends.hip_program.system import System
from wavesim.isa.code_objects import read_code_objects
from wavesim.isa.containers import code_objects_for
from wavesim.isa.origin import Origin
from wavesim.isa.program import Program, Variable
from wavesim.isa.targets import find_target
from wavesim.runtime.allocations import owner_of
from wavesim.runtime.device import Device
from wavesim.runtime.kernel import LoadedKernel
from wavesim.runtime.module import Module

_BUNDLE = b"__CLANG_OFFLOAD_BUNDLE__"
_MOST_BUNDLE_ENTRIES = 1024
_NO_BITS = 8


def read_image(host: HostMemory, sites: Sites, address: int) -> bytes:
    """A code object or a bundle, of which HIP is told only the start."""
    magic = host.read(address, 4)
    if magic == b"\x7fELF":
        table, count = host.get(address + 40), host.get(address + 60, "H")
        sections = struct.iter_unpack("<4xI16xQQ24x", host.read(address + table, 64 * count))
        ends = [offset + size for kind, offset, size in sections if kind != _NO_BITS]
        return host.read(address, max([table + 64 * count, *ends]))
    if magic == b"CCOB":
        if (version := host.get(address + 4, "H")) > 1:
            return host.read(address, host.get(address + 8, "I" if version == 2 else "Q"))
        mapping = sites.mapping_at(address, fresh=True)
        assert mapping
        return b"CCOB" + host.read(address + 4, mapping.end - address - 4).partition(b"CCOB\x01\0")[0]
    is_bundle = magic == _BUNDLE[:4] and host.read(address, len(_BUNDLE)) == _BUNDLE
    require(is_bundle, Error.InvalidImage, "it is neither a code object nor an offload bundle")
    entry, end = address + len(_BUNDLE) + 8, 0
    for _ in range(min(host.get(entry - 8), _MOST_BUNDLE_ENTRIES)):
        offset, size, name_bytes = host.words(entry, 3)
        entry, end = entry + 24 + name_bytes, max(end, offset + size)
    return host.read(address, end)


class Process(Protocol):
    @property
    def has_xnack(self) -> bool: ...


class Code:
    """A hipModule_t, which is for one `device`, or the fat binary of one source file, which is for all."""

    def __init__(
        self, system: System, owner: Process, name: str, read: Callable[[], bytes], device: int | None = None
    ) -> None:
        self.system, self.owner, self.name, self.read, self.device = system, owner, name, read, device
        self.managed: dict[str, Block] = {}  # the code has a pointer to each
        self.functions: dict[str, int] = {}  # their handles
        self._instances: dict[int, Instance] = {}

    @functools.cached_property
    def contents(self) -> tuple[Program, Origin]:
        arch = self.system.arch
        target, name = find_target(arch.target), f"{self.name}.{arch.target}.hsaco"
        try:
            found, has_xnack = code_objects_for(self.read(), target)[0], self.owner.has_xnack
            chosen = next((each for each in found if each.xnack in (None, has_xnack)), found[0])
            if chosen.xnack not in (None, has_xnack):
                setting = "with HSA_XNACK=1" if chosen.xnack else "without HSA_XNACK=1"
                self.system.note(f"{self.name} is built so that HIP would load it only {setting}")
            if chosen.processor not in (target.name, target.generic):
                raise InputError(
                    f"it was built for {chosen.processor}, which HIP does not load on {target.name}"
                )
            program = read_code_objects(chosen.data, name, target, None, may_lack_code=True)
        except InputError as error:
            raise Refused(
                Error.NoBinaryForGpu, f"the device code of {self.name} cannot be loaded: {error}"
            ) from None
        return program, Origin(chosen.data)

    def on(self, device: int) -> Instance:
        """A module's is that of its own GPU, whichever is asked for."""
        device = device if self.device is None else self.device
        if device not in self._instances:
            self._instances[device] = Instance(self, device)
        return self._instances[device]

    def add_managed(self, name: str, initial: bytes) -> Block:
        block = self.managed[name] = self.system.heap.allocate(Kind.MANAGED, len(initial), self, Site())
        assert block.memory is not None
        block.name, block.memory.data[:] = name, initial
        return block

    def unload(self) -> None:
        for block in (each for instance in self._instances.values() for each in instance.variables.values()):
            if self.system.heap.find_live(block.start) is block:
                self.system.heap.free(block, Site())


class Instance:
    """Code that is loaded on one GPU, which has variables of its own."""

    def __init__(self, code: Code, device: int) -> None:
        self._code, self._program, heap = code, code.contents[0], code.system.heap
        self._module = Module(self._program)
        self._kernels: dict[str, LoadedKernel] = {}
        self.variables: dict[str, Block] = {}
        for variable in self._program.variables:
            memory = self._module.bytes_of(variable)
            block = Block(Kind.VARIABLE, memory.ctypes.data, variable.size, code.owner, Site())
            block.name, block.device, block.memory = variable.name, device, memory
            block.on_write = functools.partial(self._module.variables.assigned.add, variable.symbol)
            self.variables[variable.symbol] = block
            if variable.size and not heap.overlapping(block.start, block.end):
                heap.add(block)
            Device.memory.add(owner_of(memory))
            if (name := variable.symbol.removesuffix(".managed")) not in (variable.symbol, *code.managed):
                code.add_managed(name, memory.tobytes())
        for name, block in code.managed.items():
            if name in self._program.symbols:
                pointer = self._module.bytes_of(Variable(name, name, self._program.symbols[name], 8, False))
                pointer.data[:] = struct.pack("<Q", block.start)

    def update_module(self) -> None:
        """A saved launch takes the values of managed variables from the module."""
        for name, block in self._code.managed.items():
            if (own := self.variables.get(f"{name}.managed")) and own.memory is not None:
                own.memory[:] = block.memory

    def kernel(self, name: str) -> LoadedKernel | None:
        if name not in self._kernels:
            if not (info := next((each for each in self._program.kernels if each.name == name), None)):
                return None
            arch, origin = self._code.system.arch, self._code.contents[1]
            self._kernels[name] = LoadedKernel(self._program, info, arch, self._module, origin)
        return self._kernels[name]

    def variable(self, name: str) -> Block | None:
        return self._code.managed.get(name) or self.variables.get(name)


@dataclass(eq=False)
class Symbol:
    """A kernel or a variable. A kernel's is also a hipFunction_t."""

    code: Code
    name: str
    stand_in: int = 0  # its address in the host's code, unless it is a module's
    attributes: dict[int, int] = field(default_factory=dict)

    def kernel(self, device: int) -> LoadedKernel:
        if not (kernel := self.code.on(device).kernel(self.name)):
            raise Refused(Error.InvalidDeviceFunction, f"{self.code.name} has no kernel {self.name}")
        return kernel
