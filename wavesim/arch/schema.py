"""What a config holds. Each dataclass is a section of the YAML file, and each field a key."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Literal

from wavesim.arch import catalog
from wavesim.arch.fields import GRADES, Lowercase, OneOf, Provenance, Range
from wavesim.arch.formats import FORMAT_BITS, operand_formats
from wavesim.arch.hazards import Hazards
from wavesim.arch.timing import KnownError, Timing
from wavesim.base.errors import InputError, did_you_mean

FEATURES = {
    "agprs": "accumulation registers, a0 and up",
    "unified_agprs": "AGPRs follow the VGPRs in one file, and most instructions can use them",
    "packed_thread_ids": "v0 holds all three work-item ids, ten bits each",
    "architected_scratch": "the hardware sets up the scratch base",
    "architected_sgprs": "workgroup ids arrive in trap registers",
    "wave_number_in_workgroup_info": "bits 20 to 24 of the Work-Group Info SGPR say which wave this is",
    "basic_counters_only": "rocprofv3 counts no matrix instructions, LDS cycles or all VMEM instructions",
    "kernarg_preload": "leading kernel arguments can arrive in SGPRs",
    "xnack": "with HSA_XNACK=1, a HIP program's kernels can use its pageable memory",
    "fp8_fnuz": "8-bit floats have no infinity and no negative zero",
    "fp8_ocp": "8-bit floats follow the OCP standard",
    "true16": "instructions can name either half of a VGPR",
    "vgpr_msb": "s_set_vgpr_msb reaches VGPRs above 255",
    "clusters": "workgroups can form clusters",
    "wgp_mode": "a kernel chooses whether a workgroup spreads over a WGP or stays in one of its two CUs",
    "rdna_isa": "the instruction set of gfx11 and later",
    "gfx12_isa": "the instruction set of gfx12 and later",
    "matrix_f64_negates": "on f64 matrix instructions, the bits of blgp negate A, B and C",
    "dot2_flushes": "a dot product of 16-bit floats flushes denormals, whatever MODE says",
    "fp8_e5m3": "clamp makes a conversion to or from fp8 use E5M3",
    "packed_f32_repeats_scalars": "both halves of a packed f32 operation read a scalar source's first word",
    "matrix_negates_halves": "neg_lo and neg_hi negate the 16-bit floats of a matrix instruction's A and B",
    "matrix_flushes_denormals": "f16 and bf16 matrix instructions flush denormals, whatever MODE says",
    "matrix_f32_inputs_obey_mode": "f32 matrix instructions flush denormals of A and B as MODE says",
    "matrix_f32_sums_obey_mode": "f32 matrix instructions flush denormals of C and D as MODE says",
    "matrix_overflow_saturates": "FP16_OVFL saturates any matrix result from inputs narrower than f32",
    "matrix_f32_overflow_saturates": "FP16_OVFL saturates matrix results from f32 inputs",
    "matrix_scalar_scales_are_f32": "a block scale in an SGPR or a constant is the exponent of an f32",
    "wide_literals": "a literal can have 64 bits",
    "signed_global_offsets": "a global instruction's 32-bit offset from a scalar base is signed",
    "d16_clears_other_half": "registers have ECC, so a 16-bit load clears the other half",
    "atomic_add_flushes": "an f32 atomic add to memory flushes denormals",
    "lane_in_scratch_pointers": "a flat pointer to scratch says whose it is, from bit 52 on",
    "wide_buffer_descriptor": "buffer descriptors have a 57-bit base and a 45-bit size",
}
# Configs of version 1 may name these, which never had an effect.
RETIRED_FEATURES = ("aligned_vgprs", "split_barriers")
LDS_KINDS = ("read", "write", "read2", "write2", "transposed", "atomic", "direct")
LDS_WIDTHS = (1, 2, 4, 8, 12, 16)
MAX_BANKS = 128

Count = Annotated[int, Range(1, 4096)]
Cycles = Annotated[int, Range(1, 4096)]
LdsBytes = Annotated[int, Range(4, 1 << 24)]
_RuleName = Annotated[str, OneOf(tuple(f"{kind}_b{8 * size}" for kind in LDS_KINDS for size in LDS_WIDTHS))]


@dataclass(frozen=True, kw_only=True)
class Registers:
    """The file and the granule count registers of a wave of the default size."""

    max_vgprs: Annotated[int, Range(1, 1024)]
    max_agprs: Annotated[int, Range(0, 256)] = 0
    max_sgprs: Annotated[int, Range(1, 106)]  # that a kernel can name, without VCC
    vgpr_file: Count  # per SIMD
    vgpr_granule: Annotated[int, Range(4, 256)]
    sgpr_file: Count | None = None  # per SIMD; None if every wave slot has its own


@dataclass(frozen=True, kw_only=True)
class BankRule:
    """How the LDS serves one kind of access: a group of lanes in each phase."""

    banks: Annotated[int, Range(4, MAX_BANKS)]
    lanes_per_phase: Annotated[int, Range(1, 64)]
    lane_order: str = "consecutive"
    misaligned_cycles: Cycles | None = None  # of a whole wave, in place of Lds.misaligned_lane_cycles

    def __post_init__(self) -> None:
        if self.banks.bit_count() != 1 or self.lanes_per_phase.bit_count() != 1:
            raise ValueError("banks and lanes_per_phase must be powers of two")


@dataclass(frozen=True, kw_only=True)
class Partitions:
    """Ranges of the LDS that each serve one port in a cycle."""

    bytes: LdsBytes
    ports: Annotated[int, Range(1, 8)]
    port_of_simd: tuple[Annotated[int, Range(0, 7)], ...]

    def __post_init__(self) -> None:
        if any(port >= self.ports for port in self.port_of_simd):
            raise ValueError(f"port_of_simd names a port beyond the {self.ports} that there are")


@dataclass(frozen=True, kw_only=True)
class Lds:
    bytes: LdsBytes  # per compute unit
    max_workgroup_bytes: LdsBytes
    granule_bytes: LdsBytes
    misaligned_lane_cycles: Annotated[int, Range(0, 64)]  # per lane of a wave with any lane misaligned
    lane_orders: Mapping[str, tuple[int, ...]]  # of lanes 0 to 31; lanes 32 to 63 follow alike
    rules: Mapping[_RuleName, BankRule]
    partitions: Partitions | None = None

    def __post_init__(self) -> None:
        for name, order in self.lane_orders.items():
            if sorted(order) != list(range(32)):
                raise ValueError(f"lane_orders.{name} must list each lane from 0 to 31 once")
        for name, rule in self.rules.items():
            if rule.lane_order not in self.lane_orders:
                hint = did_you_mean(rule.lane_order, self.lane_orders)
                raise ValueError(f"rules.{name}: '{rule.lane_order}' is not among the lane_orders{hint}")
        for name in (f"{kind}_b{bits}" for kind in ("read", "write") for bits in (32, 64, 96, 128)):
            if name not in self.rules:
                raise ValueError(f"rules.{name} is missing")


@dataclass(frozen=True, kw_only=True)
class Counter:
    """A wait counter. With "by_kind" only accesses of one kind finish in order, and scalar ones never."""

    bits: Annotated[int, Range(1, 8)]
    ordering: Literal["in_order", "by_kind", "any_order"]


@dataclass(frozen=True, kw_only=True)
class Matrix:
    layout: Literal["cdna", "rdna3", "rdna4", "cdna5"]  # the family of lane maps
    cycles: Mapping[str, Cycles]  # every matrix instruction of the target
    # How products are added and rounded; see semantics/matrix/accumulation.py.
    accumulation: Literal["fused", "pairwise", "aligned", "unknown"] = "unknown"
    # Of the f8f6f4 forms, when the wider operand has 6 or 4 bits.
    fp6_cycles: Mapping[str, Cycles] = field(default_factory=dict)
    fp4_cycles: Mapping[str, Cycles] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Memory:
    """What a program is told of the GPU's memory. Timing uses timing.memory instead."""

    gib: Annotated[int, Range(1, 1 << 16)] = 16
    bus_bits: Annotated[int, Range(32, 1 << 16)] = 1024
    peak_gb_per_s: Annotated[float, Range(1, 1e7)] = 1000
    integrated: bool = False  # it is the host's memory too


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Arch:
    """A GPU. A compute unit is a CU on CDNA 1 to 4, and a WGP elsewhere."""

    name: str
    target: Annotated[str, Lowercase()]
    # A generation gives the next two. A stock target has its own, whatever a user's config inherits.
    instruction_set: Annotated[str, OneOf(catalog.instruction_sets())] | None = None  # in mnemonics.txt
    generic_target: Annotated[str, Lowercase()] | None = None  # LLVM's, whose code runs here too
    features: Mapping[Annotated[str, OneOf(tuple(FEATURES))], bool]
    wave_sizes: tuple[int, ...]  # the default first
    compute_units: Count  # of all dies together
    dies: Annotated[int, Range(1, 64)]
    clock_mhz: Annotated[float, Range(10, 100_000)]
    simds: Annotated[int, Range(1, 16)]  # per compute unit
    waves_per_simd: Annotated[int, Range(1, 64)]
    max_workgroup_size: Annotated[int, Range(1, 1024)]
    max_workgroups: Count  # per compute unit; those of a single wave do not count
    registers: Registers
    lds: Lds
    memory: Memory = Memory()
    counters: Mapping[str, Counter]
    matrix: Matrix
    timing: Timing
    hazards: Hazards
    sources: Mapping[str, str] = field(default_factory=dict)  # what the short names of sources stand for
    provenance: Mapping[str, Provenance] = field(metadata={"derived": True})  # by dotted path

    def __post_init__(self) -> None:
        if self.target not in catalog.stock_targets():
            self._check_new_target()
        if not self.wave_sizes or not set(self.wave_sizes) <= {32, 64}:
            raise ValueError("wave_sizes must list 32, 64 or both")
        if self.dies > self.compute_units:
            raise ValueError(f"{self.compute_units} compute_units cannot fill {self.dies} dies; set dies too")
        if self.lds.partitions and len(self.lds.partitions.port_of_simd) != self.simds:
            raise ValueError(f"lds.partitions.port_of_simd must list a port for each of {self.simds} simds")
        if self.has("wgp_mode") and self.simds % 2:
            raise ValueError("simds must be even, as a WGP is two CUs")

    def _check_new_target(self) -> None:
        version, known = catalog.major_version(self.target), ", ".join(catalog.stock_targets())
        if version is None:
            raise ValueError(f"target cannot be '{self.target}'; it is a name such as {known}")
        if self.instruction_set is None:
            raise ValueError(f"target {self.target} is none of {known}, so inherit from its generation")
        if version != catalog.major_version(self.instruction_set):
            raise ValueError(
                f"target {self.target} is not of the generation of {self.instruction_set}, which it inherits"
            )

    def __repr__(self) -> str:
        return f"<Arch {self.name} ({self.target})>"

    @property
    def known_error(self) -> KnownError | None:
        known = self.timing.known_error
        return known if known and known.gpu.lower() == self.name.lower() else None

    def has(self, feature: str) -> bool:
        if feature not in FEATURES:
            raise KeyError(f"no feature is called '{feature}'{did_you_mean(feature, FEATURES)}")
        return self.features.get(feature, False)

    def grade(self, path: str) -> str:
        """The grade of a number, such as "lds.bytes", or the weakest in a section."""
        section = f"{path}."
        grades = [p.grade for key, p in self.provenance.items() if key.startswith(section) or key == path]
        if not grades:
            raise KeyError(f"{self.name} does not set '{path}'{did_you_mean(path, self.provenance)}")
        return max(grades, key=GRADES.index)

    def checked_wave_size(self, wave_size: int | None) -> int:
        """`wave_size` if this GPU has it, or the default for None."""
        if wave_size is not None and wave_size not in self.wave_sizes:
            sizes = " or ".join(map(str, self.wave_sizes))
            raise InputError(f"a wave on {self.target} has {sizes} lanes, not {wave_size!r}")
        return int(wave_size or self.wave_sizes[0])

    def matrix_cycles(self, mnemonic: str, modifiers: Mapping[str, object] | None = None) -> int:
        """How long an instruction occupies the matrix unit."""
        if mnemonic not in self.matrix.cycles:
            hint = did_you_mean(mnemonic, self.matrix.cycles)
            raise InputError(f"{self.target} has no matrix instruction '{mnemonic}'{hint}")
        cycles = self.matrix.cycles[mnemonic]
        if not mnemonic.endswith("f8f6f4"):
            return cycles
        widest = max(FORMAT_BITS[name] for name in operand_formats(mnemonic, modifiers or {}))
        narrower = {6: self.matrix.fp6_cycles, 4: self.matrix.fp4_cycles}
        return narrower.get(widest, {}).get(mnemonic, cycles)
