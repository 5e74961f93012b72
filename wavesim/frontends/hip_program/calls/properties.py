"""What the device says of itself, from its config."""

from __future__ import annotations

import functools
import os
from typing import Any

from wavesim.arch import Arch
from wavesim.frontends.hip_program import structs
from wavesim.frontends.hip_program.calling import Int, NotNull, Ordinal, call, call_as
from wavesim.frontends.hip_program.runtime import Thread
from wavesim.frontends.hip_program.status import require
from wavesim.frontends.session import memory_clock_khz
from wavesim.isa.targets import mnemonics

_INT_MAX = (1 << 31) - 1
_WALL_CLOCK_KHZ = 100_000
MOST_TEXELS, MOST_LAYERS = 16384, 8192  # of an image's row or column, and of its depth
# hipDeviceArch_t: all but funnel shifts, __syncthreads_count, surfaces and nested launches.
_HAS = 0b0_1001_0111_1111_1111
# hipDeviceAttribute_t, by the property that each gives. Any other is of a feature that is absent.
_ATTRIBUTES = {
    2: "asyncEngineCount", 3: "canMapHostMemory", 4: "canUseHostPointerForRegisteredMem", 5: "clockRate",
    8: "concurrentKernels", 9: "concurrentManagedAccess", 10: "cooperativeLaunch", 12: "deviceOverlap",
    14: "globalL1CacheSupported", 15: "hostNativeAtomicSupported", 16: "integrated", 19: "l2CacheSize",
    20: "localL1CacheSupported", 23: "major", 24: "managedMemory", 25: "maxBlocksPerMultiProcessor",
    26: "maxThreadsPerBlock", 27: "maxThreadsPerBlock", 28: "maxThreadsPerBlock", 29: "maxGridX",
    30: "maxGridY", 31: "maxGridY", **dict.fromkeys((32, 39, 43, 44, 49, 50), "maxTexture1D"),
    51: "maxLayers", 56: "maxThreadsPerBlock",
    57: "maxThreadsPerMultiProcessor", 58: "memPitch",
    59: "memoryBusWidth", 60: "memoryClockRate", 61: "minor", 63: "multiProcessorCount",
    65: "pageableMemoryAccess", 67: "pciBusID",
    71: "regsPerBlock", 72: "regsPerMultiprocessor", 74: "sharedMemPerBlock", 75: "sharedMemPerBlockOptin",
    76: "sharedMemPerMultiprocessor", 78: "streamPrioritiesSupported", 79: "surfaceAlignment",
    81: "textureAlignment", 82: "texturePitchAlignment", 83: "totalConstMem", 84: "totalGlobalMem",
    85: "unifiedAddressing", 87: "warpSize", 88: "memoryPoolsSupported", 89: "virtualMemory",
    90: "hostRegisterSupported",
    91: "poolHandleTypes",
    10000: "clockInstructionRate", 10002: "maxSharedMemoryPerMultiProcessor", 10011: "isLargeBar",
    10013: "canUseStreamWaitValue", 10014: "imageSupport",
    10015: "multiProcessorCount", 10016: "fineGrainSupport",
    10017: "wallClockRate", 10018: "dies", 10019: "maxVgprs",
}  # fmt: skip
_PRESENT = """asyncEngineCount canMapHostMemory canUseHostPointerForRegisteredMem concurrentKernels
concurrentManagedAccess cooperativeLaunch deviceOverlap globalL1CacheSupported hostNativeAtomicSupported
localL1CacheSupported managedMemory streamPrioritiesSupported unifiedAddressing memoryPoolsSupported
hostRegisterSupported isLargeBar canUseStreamWaitValue fineGrainSupport poolHandleTypes
virtualMemory"""


def has_images(arch: Arch) -> bool:
    return "image_sample" in mnemonics(arch.target)


def _image_properties(arch: Arch) -> dict[str, Any]:
    side, layers = (MOST_TEXELS, MOST_LAYERS) if has_images(arch) else (0, 0)
    plane, volume, layered = (side, side), (side, side, layers), (side, layers, side, side, layers)
    return {
        "imageSupport": int(has_images(arch)),
        "maxLayers": layers,
        **dict.fromkeys(("maxTexture1D", "maxSurface1D"), side),
        **dict.fromkeys(("maxTexture2D", "maxSurface2D"), plane),
        **dict.fromkeys(("maxTexture3D", "maxSurface3D"), volume),
        **dict.fromkeys(("maxTextureLayered", "maxSurfaceLayered"), layered),
    }


@functools.cache
def properties_of(arch: Arch, device: int = 0) -> dict[str, Any]:
    digits, wave_size = arch.target.removeprefix("gfx"), arch.wave_sizes[0]
    registers = arch.simds * arch.registers.vgpr_file * wave_size
    return {
        **_image_properties(arch),
        **dict.fromkeys(_PRESENT.split(), 1),
        **dict.fromkeys(("textureAlignment", "texturePitchAlignment", "surfaceAlignment"), 256),
        **dict.fromkeys(("memPitch", "totalConstMem", "maxGridX"), _INT_MAX),
        **dict.fromkeys(("sharedMemPerBlock", "sharedMemPerBlockOptin"), arch.lds.max_workgroup_bytes),
        **dict.fromkeys(("sharedMemPerMultiprocessor", "maxSharedMemoryPerMultiProcessor"), arch.lds.bytes),
        **dict.fromkeys(("regsPerBlock", "regsPerMultiprocessor"), registers),
        **dict.fromkeys(("clockRate", "clockInstructionRate"), round(arch.clock_mhz * 1000)),
        "name": f"AMD {arch.name.upper()} (simulated)".encode()[:255],
        "uuid": b"wavesim-gpu-%04d" % device,
        "pciBusID": device + 1,
        "gcnArchName": arch.target.encode(),
        "gcnArch": int(digits[:-2]) * 100 + int(digits[-2], 16) * 10 + int(digits[-1], 16),
        "major": int(digits[:-2]),
        "minor": int(digits[-2], 16),
        "arch": _HAS,
        "totalGlobalMem": arch.memory.gib << 30,
        "warpSize": wave_size,
        "maxThreadsPerBlock": arch.max_workgroup_size,
        "maxThreadsDim": (arch.max_workgroup_size,) * 3,
        "maxGridSize": (_INT_MAX, 1 << 16, 1 << 16),
        "maxGridY": 1 << 16,
        "multiProcessorCount": arch.compute_units,
        "maxThreadsPerMultiProcessor": arch.simds * arch.waves_per_simd * wave_size,
        "maxBlocksPerMultiProcessor": arch.max_workgroups,
        "integrated": int(arch.memory.integrated),
        "memoryClockRate": memory_clock_khz(arch),
        "memoryBusWidth": arch.memory.bus_bits,
        "l2CacheSize": arch.timing.memory.l2.kib << 10,  # of one die
        "wallClockRate": _WALL_CLOCK_KHZ,
        "dies": arch.dies,
        "maxVgprs": arch.registers.max_vgprs + arch.registers.max_agprs,
    }


def _properties(thread: Thread, device: int) -> dict[str, Any]:
    """With those that depend on the process."""
    properties, has_xnack = properties_of(thread.arch, device), thread.runtime.has_xnack
    name = properties["gcnArchName"] + b":xnack+" * has_xnack
    return {**properties, "gcnArchName": name, "pageableMemoryAccess": int(has_xnack)}


def _put_properties(thread: Thread, out: int, device: int, layout: Any) -> None:
    given = {name: value for name, value in _properties(thread, device).items() if hasattr(layout, name)}
    thread.host.write(out, bytes(layout(**given)))


@call
def hipGetDevicePropertiesR0600(thread: Thread, out: NotNull, device: Ordinal) -> None:
    _put_properties(thread, out, device, structs.Properties)


@call_as("hipGetDeviceProperties", "hipGetDevicePropertiesR0000")
def _old_properties(thread: Thread, out: NotNull, device: Ordinal) -> None:
    _put_properties(thread, out, device, structs.OldProperties)


@call
def hipDeviceGetAttribute(thread: Thread, out: NotNull, attribute: Int, device: Ordinal) -> None:
    require(0 <= attribute <= 91 or 10000 <= attribute <= 10020)
    value = _properties(thread, device)[_ATTRIBUTES[attribute]] if attribute in _ATTRIBUTES else 0
    thread.host.put(out, min(value, _INT_MAX), "i")


@call
def hipDeviceGetName(thread: Thread, out: NotNull, room: Int, device: Ordinal) -> None:
    require(room > 0)
    thread.host.put_string(out, os.fsdecode(properties_of(thread.arch)["name"]), room)


@call
def hipDeviceGetUuid(thread: Thread, out: NotNull, device: Ordinal) -> None:
    thread.host.write(out, properties_of(thread.arch, device)["uuid"])


@call
def hipDeviceTotalMem(thread: Thread, out: NotNull, device: Ordinal) -> None:
    thread.host.put(out, thread.heap.device_bytes)


@call
def hipDeviceComputeCapability(thread: Thread, major: NotNull, minor: NotNull, device: Ordinal) -> None:
    thread.host.put(major, properties_of(thread.arch)["major"], "i")
    thread.host.put(minor, properties_of(thread.arch)["minor"], "i")


def _bus_id(thread: Thread, device: int) -> str:
    return f"0000:{properties_of(thread.arch, device)['pciBusID']:02x}:00.0"


@call
def hipDeviceGetPCIBusId(thread: Thread, out: NotNull, room: Int, device: Ordinal) -> None:
    require(room > 0)
    thread.host.put_string(out, bus_id := _bus_id(thread, device), room)
    require(room > len(bus_id))


@call
def hipDeviceGetByPCIBusId(thread: Thread, out: NotNull, bus_id: NotNull) -> None:
    known = [_bus_id(thread, device) for device in thread.system.devices]
    require((wanted := thread.host.string(bus_id).lower()) in known)
    thread.host.put(out, known.index(wanted), "i")
