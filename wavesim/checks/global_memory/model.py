"""What a target asks of waves that hand each other data, after the memory models of LLVM's AMDGPUUsage."""

from __future__ import annotations

from typing import NamedTuple

from wavesim.arch import Arch
from wavesim.isa.program import KernelInfo
from wavesim.semantics.memory.cache_policy import stores_have_scope


class MemoryModel(NamedTuple):
    keeps_order: bool  # the vector accesses of a workgroup share one queue, so a barrier needs no wait
    splits_workgroup: bool  # its waves may lie on CUs with different vector caches
    needs_write_back: bool  # each die has an L2 of its own, which holds plain stores back
    barrier_finishes: bool  # a wave's release also covers the accesses that a barrier has handed to it
    stores_have_scope: bool  # if not, an atomic store looks like any other
    awaits_invalidation: bool  # it serves the other waves of a workgroup only once it has been waited for
    fences_overtake: bool  # a write-back may pass its wave's stores, and the wave's loads an invalidation


class Spelling(NamedTuple):
    """How a target's assembly says things."""

    device_bits: str
    workgroup_bits: str
    invalidate: str
    invalidate_nearest: str
    write_back: str


def memory_model(arch: Arch, kernel: KernelInfo, is_handwritten: bool = False) -> MemoryModel:
    is_rdna, has_scopes = arch.has("rdna_isa"), stores_have_scope(arch)
    if is_rdna:
        splits = arch.has("wgp_mode") and bool(kernel.descriptor.get("workgroup_processor_mode", 1))
    else:
        splits = bool(kernel.descriptor.get("tg_split"))
    # Where there is no WGP mode to choose, the SIMDs share a cache but reach it through two queues.
    keeps_order = not splits and (arch.has("wgp_mode") or not is_rdna)
    return MemoryModel(
        keeps_order=keeps_order,
        splits_workgroup=splits,
        needs_write_back=has_scopes and arch.dies > 1,
        barrier_finishes=not (is_rdna or splits),
        stores_have_scope=has_scopes,
        awaits_invalidation=arch.has("gfx12_isa") and not keeps_order,
        # clang 22 emits no waits for this, so every fence that it compiles would be reported.
        fences_overtake=arch.hazards.has("fences_overtake") and is_handwritten,
    )


def spelling(arch: Arch) -> Spelling:
    if arch.has("gfx12_isa"):
        device, engine = "scope:SCOPE_DEV", "scope:SCOPE_SE"
        return Spelling(device, engine, f"global_inv {device}", f"global_inv {engine}", f"global_wb {device}")
    if arch.has("rdna_isa"):
        return Spelling("glc", "glc", "buffer_gl1_inv and buffer_gl0_inv", "buffer_gl0_inv", "")
    if stores_have_scope(arch):
        return Spelling("sc1", "sc0", "buffer_inv sc1", "buffer_inv sc0", "buffer_wbl2 sc1")
    return Spelling("glc", "glc", "buffer_wbinvl1_vol", "buffer_wbinvl1_vol", "")
