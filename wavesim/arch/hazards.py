"""The `hazards` section of a config: how far software has to keep dependent instructions apart."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, ClassVar

from wavesim.arch.fields import OneOf, Range

# What the second instruction does, with {} for the registers, and what the first did.
RULES = {
    "valu_sgpr_vmem": "reads {}, which a vector ALU instruction wrote",
    "valu_sgpr_lane_select": "selects its lane by {}, which a vector ALU instruction wrote",
    "valu_sgpr_valu": "reads {}, which a vector ALU instruction wrote",
    "valu_sgpr_mask": "takes its lane mask from {}, which a vector ALU instruction wrote",
    "valu_mask_zero": "reads whether {} is zero, which a vector ALU instruction wrote",
    "valu_vcc_div_fmas": "reads {}, which a vector ALU instruction wrote",
    "valu_exec_dpp": "uses DPP under {}, which a vector ALU instruction wrote",
    "valu_exec_lane": "picks a lane under {}, which a vector ALU instruction wrote",
    "valu_exec_matrix": "runs under {}, which a vector ALU instruction wrote",
    "valu_exec_swap": "swaps lanes under {}, which a vector ALU instruction wrote",
    "valu_vgpr_dpp": "reads {} with DPP",
    "valu_vgpr_readlane": "reads a lane of {}",
    "valu_vgpr_swap": "swaps lanes of {}",
    "valu_vgpr_matrix": "reads {}, which a vector ALU instruction wrote",
    "accvgpr_write_factor": "reads {} as A or B",
    "accvgpr_write_addend": "reads {} as C",
    "accvgpr_write_read": "reads {}, which v_accvgpr_write wrote",
    "accvgpr_read_memory": "reads {}, which v_accvgpr_read wrote",
    "transcendental_source": "overwrites {}, the source of a transcendental",
    "transcendental_valu": "reads {}, the result of a transcendental",
    "shifted_result_valu": "reads {}, of which a part was written",
    "dot_result": "uses {}, the result of a dot product",
    "wide_store_valu": "overwrites {}, the data of a wide store",
    "wide_offset_store_valu": "overwrites {}, the data of a wide store",
    "salu_m0_use": "uses {}",
    "salu_m0_buffer": "uses {}",
    "setreg_register": "uses a hardware register that was just set",
    "setprio_getreg": "reads a hardware register that was just set",
    "setreg_mode_vgpr_msb": "changes MODE, which was just set",
    "f64_matrix_fma": "follows an f64 matrix instruction",
    "valu_f64_matrix_memory": "reads {}, written just before an f64 matrix instruction",
}
# LLVM keeps these apart. AMD's guides do not ask for it and AMD's own kernels do without, so no config that
# comes with wavesim gives them a distance.
_LLVM_ONLY = ("valu_sgpr_mask", "salu_m0_buffer")
# What the target leaves to s_wait_alu or to another wait, beside the distances.
ERRATA = (
    *("transcendental_use", "partial_forwarding", "mask_write", "cmpx_permlane", "sgpr_read"),
    *("expert_mode", "loads_overtake", "fences_overtake"),
)
MATRIX_RULES = {
    "factor": "reads {}, a matrix result, as A or B",
    "same_addend": "reads {}, a matrix result, as C",
    "mixed_addend": "reads {}, the result of a matrix instruction with another K, as C",
    "overlapping_addend": "reads {}, part of a matrix result, as C",
    "valu_read": "reads {}, a matrix result",
    "valu_write": "overwrites {}, a matrix result",
    "memory_read": "reads {}, a matrix result",
    "addend_overwritten": "overwrites {}, the C of a matrix instruction",
    "factor_overwritten": "overwrites {}, the A or B of a matrix instruction",
}

_Distance = Annotated[int, Range(0, 30)]
_Rule = Annotated[str, OneOf(tuple(RULES))]
_Class = Annotated[
    str, OneOf(("xdl", "f32", "f64", "wmma", "wmma_short", "wmma_integer", "swmmac", "swmmac_integer"))
]


@dataclass(frozen=True, kw_only=True)
class MatrixHazards:
    """Each list is for a first instruction of 2, 4, 8 and 16 passes; a shorter one repeats its last."""

    USES: ClassVar = tuple(MATRIX_RULES)

    factor: tuple[_Distance, ...] = ()
    same_addend: tuple[_Distance, ...] = ()
    mixed_addend: tuple[_Distance, ...] = ()
    overlapping_addend: tuple[_Distance, ...] = ()
    valu_read: tuple[_Distance, ...] = ()
    valu_write: tuple[_Distance, ...] = ()
    memory_read: tuple[_Distance, ...] = ()
    addend_overwritten: tuple[_Distance, ...] = ()
    factor_overwritten: tuple[_Distance, ...] = ()

    def needed(self, use: str, passes: int) -> int:
        distances: tuple[int, ...] = getattr(self, use) or (0,)
        return distances[min(max(passes.bit_length() - 2, 0), len(distances) - 1)]


@dataclass(frozen=True, kw_only=True)
class Hazards:
    """An instruction is one wait state, and `s_nop n` is n + 1. After a WMMA only vector ALU ones count."""

    wait_states: Mapping[_Rule, _Distance] = field(default_factory=dict)
    valus: Mapping[_Rule, _Distance] = field(default_factory=dict)
    matrix: Mapping[_Class, MatrixHazards] = field(default_factory=dict)
    errata: Mapping[Annotated[str, OneOf(ERRATA)], bool] = field(default_factory=dict)
    # The rules that only LLVM keeps, with nothing in AMD's guide and no failure on record: warnings.
    unconfirmed: tuple[Annotated[str, OneOf((*RULES, *ERRATA))], ...] = ()
    packed_f32_awaits_matrix: bool = False

    def has(self, erratum: str) -> bool:
        return self.errata.get(erratum, False)

    def is_unconfirmed(self, rule: str) -> bool:
        return rule in self.unconfirmed or rule in _LLVM_ONLY
