version: 1
inherits: cdna1
grade: documented
source: isa
target: gfx90a
instruction_set: gfx90a
features:
  basic_counters_only: false
  dot2_flushes: true
  unified_agprs: true
  packed_thread_ids: true
  kernarg_preload: true
  xnack: true
  matrix_flushes_denormals: true
waves_per_simd: {value: 8, source: llvm}
registers: {vgpr_file: 512, vgpr_granule: 8}
lds:
  rules:
    read_b32: {banks: 32, lanes_per_phase: 32, grade: measured, source: rocprof-compute}
matrix:
  accumulation: {value: pairwise, grade: measured, source: mma-sim}
  cycles:
    source: calculator
    v_mfma_f32_32x32x4bf16_1k: 64
    v_mfma_f32_16x16x4bf16_1k: 32
    v_mfma_f32_4x4x4bf16_1k: 8
    v_mfma_f32_32x32x8bf16_1k: 64
    v_mfma_f32_16x16x16bf16_1k: 32
    v_mfma_f64_16x16x4f64: 32
    v_mfma_f64_4x4x4f64: 16
timing:
  alu:
    cycles: {replace: true, source: llvm, "*": 4}
    matrix_holds_valu: {source: calculator, "*": 4, "*f64": 4096}
    not_under_matrix: {value: ["v_pk_*_f32"], grade: inferred, source: pyhip}
    matrix_drain: {value: 12, grade: inferred, source: pyhip}
  fetch: {cache: {shared_by: 2, grade: documented, source: specs}}
  memory:
    grade: measured
    source: gpu-benches, mt4g
    scalar_cache_shared_by: {value: 2, grade: documented, source: specs}
    l1_banks: {tags: 4, grade: fitted, source: gpu-benches}
    l1: {latency: 120}
    l2: {latency: 272, gb_per_s: 4850, write_cost: {value: 1.75, grade: fitted, source: launch-times}}
    channels: {least_store: 0.43, grade: fitted, source: launch-times}
    dram:
      latency: 584  # of an access that hits in the TLB
      turnaround_latency: {value: 700, grade: fitted, source: gpu-benches}
      gb_per_s: 1370
  dispatch:
    grade: measured
    source: gpu-benches
    wave_interval: 0.53
    workgroup_interval: 4.1
    launch_microseconds: {value: 0.8, grade: inferred}
hazards:
  grade: documented
  source: isa, llvm
  wait_states: {dot_result: 3, f64_matrix_fma: 2, valu_f64_matrix_memory: 2}
  unconfirmed: [f64_matrix_fma]
  matrix:
    xdl:
      factor: [5, 7, 11, 19]
      overlapping_addend: [2, 4, 8, 16]
      valu_read: [5, 7, 11, 19]
      valu_write: [5, 7, 11, 19]
      memory_read: [5, 7, 11, 19]
      addend_overwritten: [1, 3, 7, 15]
    f32:
      factor: [5, 7, 11, 19]
      overlapping_addend: [2, 4, 8, 16]
      valu_read: [5, 7, 11, 19]
      valu_write: [5, 7, 11, 19]
      memory_read: [5, 7, 11, 19]
      addend_overwritten: [1, 3, 7, 15]
    f64:
      factor: [6, 6, 11]
      same_addend: [4, 4, 0]
      overlapping_addend: [4, 4, 9]
      valu_read: [6, 6, 11]
      valu_write: [6, 6, 11]
      memory_read: [9, 9, 18]
