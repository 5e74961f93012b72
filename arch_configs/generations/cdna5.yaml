# CDNA 5 grew out of the gfx12 instruction set, not out of CDNA 4.
version: 1
inherits: rdna4
grade: documented
source: isa
target: gfx1250
instruction_set: gfx1250
generic_target: gfx12-5-generic
features:
  matrix_negates_halves: false
  matrix_overflow_saturates: true
  wgp_mode: false
  kernarg_preload: true
  vgpr_msb: true
  clusters: true
  fp8_e5m3: true
  packed_f32_repeats_scalars: true
  wide_literals: true
  signed_global_offsets: true
  wide_buffer_descriptor: true
  lane_in_scratch_pointers: true
  d16_clears_other_half: true
wave_sizes: [32]
registers: {max_vgprs: 1024, vgpr_file: 1024, vgpr_granule: 16}
lds:
  bytes: 327680
  max_workgroup_bytes: 327680
  granule_bytes: 2048
  partitions:
    source: mi450-blog
    bytes: 65536
    ports: 2
    port_of_simd: [0, 1, 0, 1]
  rules:
    # Only the 16 lanes on 64 banks of a 128-bit read are documented; the rest fill the same 256 bytes.
    grade: inferred
    source: mi450-blog
    read_b32: {banks: 64, lanes_per_phase: 32}
    read_b64: {banks: 64, lanes_per_phase: 32}
    read_b96: {banks: 64, lanes_per_phase: 16, lane_order: consecutive}
    read_b128: {banks: 64, lanes_per_phase: 16, lane_order: consecutive, source: "mi450-blog, triton-review"}
    transposed_b64: {banks: 64, lanes_per_phase: 32}
    transposed_b96: {banks: 64, lanes_per_phase: 16}
    transposed_b128: {banks: 64, lanes_per_phase: 16}
    write_b32: {banks: 64, lanes_per_phase: 32}
    write_b64: {banks: 64, lanes_per_phase: 32}
    write_b96: {banks: 64, lanes_per_phase: 16}
    write_b128: {banks: 64, lanes_per_phase: 16}
counters:
  samplecnt: null
  bvhcnt: null
  expcnt: null
  asynccnt: {bits: 6, ordering: by_kind}
  tensorcnt: {bits: 6, ordering: in_order}
  xcnt: {bits: 6, ordering: {value: by_kind, source: llvm}}
matrix:
  layout: cdna5
  cycles:
    # The white paper's peak rates would halve the 8-bit 16x16x64 forms, and f8f6f4 on 4-bit data.
    replace: true
    source: llvm
    v_wmma_f32_16x16x4_f32: 16
    v_wmma_f32_16x16x32_f16: 8
    v_wmma_f16_16x16x32_f16: 8
    v_wmma_f32_16x16x32_bf16: 8
    v_wmma_bf16_16x16x32_bf16: 8
    v_wmma_bf16f32_16x16x32_bf16: 8
    v_wmma_f32_16x16x64_bf8_bf8: 8
    v_wmma_f32_16x16x64_bf8_fp8: 8
    v_wmma_f32_16x16x64_fp8_bf8: 8
    v_wmma_f32_16x16x64_fp8_fp8: 8
    v_wmma_f16_16x16x64_bf8_bf8: 8
    v_wmma_f16_16x16x64_bf8_fp8: 8
    v_wmma_f16_16x16x64_fp8_bf8: 8
    v_wmma_f16_16x16x64_fp8_fp8: 8
    v_wmma_f32_16x16x128_bf8_bf8: 8
    v_wmma_f32_16x16x128_bf8_fp8: 8
    v_wmma_f32_16x16x128_fp8_bf8: 8
    v_wmma_f32_16x16x128_fp8_fp8: 8
    v_wmma_f16_16x16x128_bf8_bf8: 8
    v_wmma_f16_16x16x128_bf8_fp8: 8
    v_wmma_f16_16x16x128_fp8_bf8: 8
    v_wmma_f16_16x16x128_fp8_fp8: 8
    v_wmma_i32_16x16x64_iu8: 16
    v_wmma_f32_16x16x128_f8f6f4: 8
    v_wmma_scale_f32_16x16x128_f8f6f4: 8
    v_wmma_scale16_f32_16x16x128_f8f6f4: 8
    v_wmma_f32_32x16x128_f4: 8
    v_wmma_scale_f32_32x16x128_f4: 8
    v_wmma_scale16_f32_32x16x128_f4: 8
    v_swmmac_f32_16x16x64_f16: 8
    v_swmmac_f16_16x16x64_f16: 8
    v_swmmac_f32_16x16x64_bf16: 8
    v_swmmac_bf16_16x16x64_bf16: 8
    v_swmmac_bf16f32_16x16x64_bf16: 8
    v_swmmac_f32_16x16x128_bf8_bf8: 8
    v_swmmac_f32_16x16x128_bf8_fp8: 8
    v_swmmac_f32_16x16x128_fp8_bf8: 8
    v_swmmac_f32_16x16x128_fp8_fp8: 8
    v_swmmac_f16_16x16x128_bf8_bf8: 8
    v_swmmac_f16_16x16x128_bf8_fp8: 8
    v_swmmac_f16_16x16x128_fp8_bf8: 8
    v_swmmac_f16_16x16x128_fp8_fp8: 8
    v_swmmac_i32_16x16x128_iu8: 16
timing:
  # No recording is public. What is not set here is carried over from RDNA 4.
  grade: documented
  source: isa
  recorded: false
  alu:
    cycles: {source: llvm, "*_f64*": 16}
    transcendental_cycles: 2
    matrix_holds_valu: {"*": 1, grade: inferred}
    matrix_stalls_wave: true
    vgpr_banks: null  # its matrix operands are read in different cycles, and nothing is known of the rest
  alu_queue: {transcendental_latency: 7, source: llvm}
  fetch: {cache: {kib: 64, source: white-paper}}
  lds: {inbound_bytes_per_cycle: 256, return_bytes_per_cycle: 256, banks_per_pair: false, source: mi450-blog}
  memory:
    grade: assumed
    source: specs
    simds_per_path: 4
    bytes_per_cycle: 256
    lines_in_flight: 512
    l1_banks: null
    l1: {kib: {value: 64, grade: documented}}
    l2: {latency: 450, kib: {value: 24576, grade: inferred}, gb_per_s: 50000}
    last_level: {kib: 0, gb_per_s: null}
    dram: {latency: 900, gb_per_s: {value: 18400, grade: inferred}}
    channels: {count: 16, interleave_bytes: 128}
    atomics: {line_cycles: 16}
  dispatch:
    # As on CDNA 3, which also has a dispatcher on each die.
    grade: inferred
    source: launch-times
    wave_interval: 1
    workgroup_interval: 6.05
    launch_microseconds: 2.0
    event_microseconds: 1.8
hazards:
  grade: documented
  source: llvm
  wait_states: {setreg_mode_vgpr_msb: 1}
  valus: {transcendental_valu: 1, transcendental_source: 1}
  errata: {sgpr_read: false, fences_overtake: true}
  matrix:
    wmma: {factor: [5], valu_read: [4], valu_write: [4], factor_overwritten: [4], addend_overwritten: [4]}
    # 8-bit 16x16x64, and f8f6f4 on 4-bit data: as LLVM after 22 has them, and Triton's code relies on.
    wmma_short: {factor: [2], valu_read: [1], valu_write: [1], factor_overwritten: [1], addend_overwritten: [1]}
    wmma_integer: {factor: [9], valu_read: [8], valu_write: [8], factor_overwritten: [8], addend_overwritten: [8]}
    swmmac: {factor: [3], valu_read: [2], valu_write: [2], factor_overwritten: [2], addend_overwritten: [2]}
    swmmac_integer: {factor: [5], valu_read: [4], valu_write: [4], factor_overwritten: [4], addend_overwritten: [4]}
