"""Code that is easy to simulate slowly, beside plain code of the same length."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from figures import TARGET, Figure, best_in_turns, processor_seconds

import wavesim

KERNEL = """.text
k:
{}
s_endpgm
.rodata
.amdhsa_kernel k
.amdhsa_group_segment_fixed_size 16384
.amdhsa_user_sgpr_kernarg_segment_ptr 1
.amdhsa_next_free_vgpr 16
.amdhsa_next_free_sgpr 16
.amdhsa_accum_offset 16
.amdhsa_float_denorm_mode_32 3
.end_amdhsa_kernel
"""
# v1 holds scattered LDS addresses, and v2 two halves near 1.
LOOP = """v_mul_u32_u24 v1, 0x9e3779, v0
v_and_b32 v1, 0xffc, v1
v_add_u32 v2, 0x3b003b00, v0
.irp n,4,5,6,7,8,9,10,11
v_mov_b32 v\\n, v2
.endr
s_movk_i32 s8, 2000
again:
{}
s_waitcnt lgkmcnt(0)
v_add_u32 v1, 0x150, v1
v_and_b32 v1, 0xffc, v1
s_sub_u32 s8, s8, 1
s_cmp_lg_u32 s8, 0
s_cbranch_scc1 again"""
BODIES = {
    "FMA": "v_fma_f32 v{0}, v2, v{0}, v2",
    "packed f16": "v_pk_fma_f16 v{0}, v2, v{0}, v2",
    "LDS gather": "ds_read_b32 v{0}, v1 offset:{1}",
    # No pattern of addresses comes twice. Three instructions of each four work out the next.
    "random LDS gather": "v_mad_u32_u24 v3, v3, v2, v1\nv_bfe_u32 v12, v3, 8, 12\n"
    "v_lshlrev_b32 v12, 2, v12\nds_read_b32 v{0}, v12",
    "LDS atomic": "ds_add_u32 v1, v2 offset:{1}",
}
# Each thread adds 1 to scattered words of an array of 4,096.
HISTOGRAM = """s_load_dwordx2 s[4:5], s[0:1], 0
v_mov_b32 v2, 1
s_waitcnt lgkmcnt(0)
.rept 64
v_mad_u32_u24 v0, v0, 37, 11
v_and_b32 v0, 0xfff, v0
v_lshlrev_b32 v1, 2, v0
global_atomic_add v1, v2, s[4:5]
.endr"""
LITERALS = 100_000


def _load(code: str) -> wavesim.Kernel:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "k.s")
        path.write_text(KERNEL.format(code))
        return wavesim.load(path, arch=TARGET)


def _nanoseconds(body: str) -> float:
    kernel = _load(LOOP.format("\n".join(body.format(4 + each % 8, 4 * each) for each in range(16))))

    def launch() -> wavesim.Result:
        return kernel.run(32, 256, timing=False, checks=False, threads=1)

    return 1e9 * processor_seconds(launch, repeat=3) / launch().instructions


def slow_instructions() -> Iterator[Figure]:
    costs = {name: _nanoseconds(body) for name, body in BODIES.items()}
    for name, cost in costs.items():
        yield Figure(f"loop of {name}", f"{cost:.1f} ns an instruction, {cost / costs['FMA']:.1f}x FMA")


def global_atomics() -> Iterator[Figure]:
    kernel, workgroups = _load(HISTOGRAM), 8192

    def launch(threads: int) -> None:
        bins = np.zeros(4096, np.int32)
        kernel.run(workgroups, 256, [bins], timing=False, checks=False, threads=threads)
        assert bins.sum() == workgroups * 256 * 64

    one, two = best_in_turns(lambda: launch(1), lambda: launch(2))
    yield Figure("global atomics, two threads", f"{one / two:.2f}x one", "at least 1.5x", one >= 1.5 * two)


def distinct_literals() -> Iterator[Figure]:
    _load("s_nop 0").run(1, 64)
    code = "\n".join(f"v_add_f32 v{1 + each % 3}, {100.5 + each}, v0" for each in range(LITERALS))
    seconds = processor_seconds(lambda: _load(code).run(1, 64))
    yield Figure(f"{LITERALS:,} distinct literals", f"{seconds:.1f} s", "at most 5 s", seconds <= 5)
