"""The structs that calls pass, laid out as in the headers of HIP 7.1."""

from __future__ import annotations

import ctypes
import re
from typing import Any, ClassVar

_TYPES: dict[str, Any] = {
    "char": ctypes.c_char,
    "int": ctypes.c_int32,
    "uint": ctypes.c_uint32,
    "float": ctypes.c_float,
    "size": ctypes.c_uint64,
    "ptr": ctypes.c_uint64,
}


def fields(text: str) -> list[tuple[str, Any]]:
    """From declarations such as "int a b[2]; ptr c"."""
    return [
        (name, _TYPES[kind] * int(length) if length else _TYPES[kind])
        for kind, *members in map(str.split, text.split(";"))
        for name, length in re.findall(r"(\w+)(?:\[(\d+)\])?", " ".join(members))
    ]


class Dim3(ctypes.Structure):
    _fields_ = fields("uint x y z")

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.x, self.y, self.z


class Extent(ctypes.Structure):
    _fields_ = fields("size width height depth")


class Position(ctypes.Structure):
    _fields_ = fields("size x y z")


class PitchedPtr(ctypes.Structure):
    _fields_ = fields("ptr ptr; size pitch xsize ysize")


class Copy3DSide(ctypes.Structure):
    _fields_: ClassVar = [*fields("ptr array"), ("position", Position), ("pitched", PitchedPtr)]


class Copy3D(ctypes.Structure):
    """hipMemcpy3DParms"""

    _fields_: ClassVar = [
        ("source", Copy3DSide),
        ("target", Copy3DSide),
        ("extent", Extent),
        *fields("uint kind"),
    ]


class PeerCopy3D(ctypes.Structure):
    """hipMemcpy3DPeerParms"""

    _fields_: ClassVar = [
        ("source", Copy3DSide),
        *fields("int source_device"),
        ("target", Copy3DSide),
        *fields("int target_device"),
        ("extent", Extent),
    ]


class DriverSide2D(ctypes.Structure):
    _fields_ = fields("size x y; uint type; ptr host device array; size pitch")


class DriverCopy2D(ctypes.Structure):
    """hip_Memcpy2D"""

    _fields_: ClassVar = [("source", DriverSide2D), ("target", DriverSide2D), *fields("size width height")]


class DriverSide3D(ctypes.Structure):
    _fields_ = fields("size x y z level; uint type; ptr host device array; size pitch height")


class DriverCopy3D(ctypes.Structure):
    """HIP_MEMCPY3D"""

    _fields_: ClassVar = [("source", DriverSide3D), ("target", DriverSide3D), ("extent", Extent)]


class ChannelFormat(ctypes.Structure):
    _fields_ = fields("int x y z w kind")


class ArrayDescriptor(ctypes.Structure):
    _fields_ = fields("size width height; uint format channels")


class Array3DDescriptor(ctypes.Structure):
    _fields_ = fields("size width height depth; uint format channels flags")


class PointerAttributes(ctypes.Structure):
    _fields_ = fields("int type device; ptr device_pointer host_pointer; int is_managed; uint flags")


class MemoryHandle(ctypes.Structure):
    """hipIpcMemHandle_t and hipMemPoolPtrExportData, whose contents are the runtime's own."""

    _fields_ = fields("ptr address; size serial; char unused[48]")


class FunctionAttributes(ctypes.Structure):
    _fields_ = fields(
        "int binary_version cache_mode; size constant_bytes scratch_bytes;"
        "int max_dynamic_lds max_threads registers carveout ptx_version; size lds_bytes"
    )


class PoolProperties(ctypes.Structure):
    _fields_ = fields(
        "int type handle_types location_type device; ptr security; size max_size; char reserved[56]"
    )


class AllocationProperties(ctypes.Structure):
    """hipMemAllocationProp"""

    _fields_ = fields("int type handle_types location_type device; ptr security; uint flags")


class AllocationParameters(ctypes.Structure):
    _fields_: ClassVar = [
        ("pool", PoolProperties),
        *fields("ptr access; size access_count size; ptr address"),
    ]


class InstantiateParameters(ctypes.Structure):
    _fields_ = fields("ptr culprit; size flags; int result; ptr stream")


class HostNodeParameters(ctypes.Structure):
    _fields_ = fields("ptr function data")


class AccessPolicyWindow(ctypes.Structure):
    _fields_ = fields("ptr start; int on_hit; float hit_ratio; int on_miss; size size")


class KernelNodeParameters(ctypes.Structure):
    _fields_: ClassVar = [
        ("block", Dim3),
        *fields("ptr extra function"),
        ("grid", Dim3),
        *fields("ptr arguments; uint lds_bytes"),
    ]


class LaunchParameters(ctypes.Structure):
    """hipLaunchParams"""

    _fields_: ClassVar = [
        *fields("ptr function"),
        ("grid", Dim3),
        ("block", Dim3),
        *fields("ptr arguments; size lds_bytes; ptr stream"),
    ]


class FunctionLaunchParameters(ctypes.Structure):
    """hipFunctionLaunchParams"""

    _fields_: ClassVar = [
        *fields("ptr function"),
        ("grid", Dim3),
        ("block", Dim3),
        *fields("uint lds_bytes; ptr stream arguments"),
    ]


class MemsetParameters(ctypes.Structure):
    _fields_ = fields("ptr target; uint element_size; size height pitch; uint value; size width")


class OldDriverMemsetParameters(ctypes.Structure):
    """HIP_MEMSET_NODE_PARAMS, which ROCm 7 replaced with the above."""

    _fields_ = fields("ptr target; size pitch; uint value element_size; size width height")


class LaunchConfiguration(ctypes.Structure):
    """hipLaunchConfig_t"""

    _fields_: ClassVar = [
        ("grid", Dim3),
        ("block", Dim3),
        *fields("size lds_bytes; ptr stream attributes; uint count"),
    ]


class DriverLaunchConfiguration(ctypes.Structure):
    """HIP_LAUNCH_CONFIG"""

    _fields_: ClassVar = [
        ("grid", Dim3),
        ("block", Dim3),
        *fields("uint lds_bytes; ptr stream attributes; uint count"),
    ]


class Properties(ctypes.Structure):
    """hipDeviceProp_t from ROCm 6 on. Runs of members that are zero here are lumped together."""

    _fields_ = fields(
        """char name[256] uuid[16] luid[12]; size totalGlobalMem sharedMemPerBlock; int regsPerBlock warpSize;
        size memPitch; int maxThreadsPerBlock maxThreadsDim[3] maxGridSize[3] clockRate; size totalConstMem;
        int major minor; size textureAlignment texturePitchAlignment; int deviceOverlap multiProcessorCount
        kernelExecTimeoutEnabled integrated canMapHostMemory computeMode maxTexture1D mipmapAndLinear[2]
        maxTexture2D[2] other2D[7] maxTexture3D[3] altAndCubemap[4] maxTextureLayered[5] cubemaps[2]
        maxSurface1D maxSurface2D[2] maxSurface3D[3] maxSurfaceLayered[5] surfaceCubemaps[3];
        size surfaceAlignment; int concurrentKernels ECCEnabled pciBusID pciDeviceID pciDomainID tccDriver
        asyncEngineCount unifiedAddressing memoryClockRate memoryBusWidth l2CacheSize persistingL2CacheMaxSize
        maxThreadsPerMultiProcessor streamPrioritiesSupported globalL1CacheSupported localL1CacheSupported;
        size sharedMemPerMultiprocessor; int regsPerMultiprocessor managedMemory isMultiGpuBoard
        multiGpuBoardGroupID hostNativeAtomicSupported singleToDoublePrecisionPerfRatio pageableMemoryAccess
        concurrentManagedAccess computePreemptionSupported canUseHostPointerForRegisteredMem cooperativeLaunch
        cooperativeMultiDeviceLaunch; size sharedMemPerBlockOptin; int pageableMemoryAccessUsesHostPageTables
        directManagedMemAccessFromHost maxBlocksPerMultiProcessor accessPolicyMaxWindowSize;
        size reservedSharedMemPerBlock; int hostRegisterSupported sparseHipArraySupported
        hostRegisterReadOnlySupported timelineSemaphoreInteropSupported memoryPoolsSupported sharing[8]
        reserved[95]; char gcnArchName[256]; size maxSharedMemoryPerMultiProcessor; int clockInstructionRate
        arch; ptr flushRegisters[2]; int multiDevice[4] isLargeBar asicRevision"""
    )


class OldProperties(ctypes.Structure):
    """hipDeviceProp_t of ROCm 5."""

    _fields_ = fields(
        """char name[256]; size totalGlobalMem sharedMemPerBlock; int regsPerBlock warpSize maxThreadsPerBlock
        maxThreadsDim[3] maxGridSize[3] clockRate memoryClockRate memoryBusWidth; size totalConstMem;
        int major minor multiProcessorCount l2CacheSize maxThreadsPerMultiProcessor computeMode
        clockInstructionRate arch concurrentKernels pciDomainID pciBusID pciDeviceID;
        size maxSharedMemoryPerMultiProcessor;
        int isMultiGpuBoard canMapHostMemory gcnArch; char gcnArchName[256]; int integrated cooperativeLaunch
        cooperativeMultiDeviceLaunch maxTexture1DLinear maxTexture1D maxTexture2D[2] maxTexture3D[3];
        ptr flushRegisters[2]; size memPitch textureAlignment
        texturePitchAlignment; int kernelExecTimeoutEnabled ECCEnabled tccDriver multiDevice[4] isLargeBar
        asicRevision managedMemory directManagedMemAccessFromHost concurrentManagedAccess pageableMemoryAccess
        pageableMemoryAccessUsesHostPageTables"""
    )
