// Each kernel is wrong in the way that its name says, unless it begins with "fine".
#include <hip/hip_runtime.h>

#define KERNEL(name) extern "C" __global__ void name(int* a, int* b, int* flags)
#define AGENT __HIP_MEMORY_SCOPE_AGENT
#define T int(threadIdx.x)
#define B int(blockIdx.x)
#define I (B * 128 + T)

KERNEL(forgotten_atomic) { if (T == 0) b[0] += a[B]; }
KERNEL(forgotten_atomic_in_one_workgroup) { if (T % 64 == 0) b[B] += 1; }
KERNEL(stores_of_different_values) { if (T == 0) b[0] = B; }
KERNEL(tiles_overlap_by_one) { b[B * 127 + T] = I + 1; }
KERNEL(tiles_overlap_by_a_byte) { ((char*)b)[B * 127 + T] = T + 1; }
KERNEL(stencil_in_place) { a[I] = a[I + 128] + 1; }
KERNEL(barrier_for_a_grid_barrier) {
  a[I] = I;
  __threadfence();
  __syncthreads();
  b[I] = a[(B + 1) % gridDim.x * 128 + T];
}
KERNEL(barrier_forgotten) {
  a[I] = I;
  b[I] = ((volatile int*)a)[B * 128 + 127 - T];
}
KERNEL(sum_read_too_early) {
  atomicAdd(&a[T], 1);
  __syncthreads();
  b[I] = a[T];
}
KERNEL(flag_before_the_data) {
  if (T) return;
  if (B == 1) {
    __hip_atomic_store(flags, 1, __ATOMIC_RELEASE, AGENT);
    a[0] = 7;
  } else if (B == 0) {
    while (!__hip_atomic_load(flags, __ATOMIC_ACQUIRE, AGENT)) {}
    b[0] = a[0];
  }
}
KERNEL(flag_without_a_barrier) {
  if (B == 1) {
    a[T] = 7;
    if (T == 0) __hip_atomic_store(flags, 1, __ATOMIC_RELEASE, AGENT);
  } else if (B == 0) {
    while (!__hip_atomic_load(flags, __ATOMIC_ACQUIRE, AGENT)) {}
    b[T] = a[T];
  }
}
KERNEL(unlocked_too_early) {
  if (T) return;
  while (atomicCAS(flags, 0, 1)) {}
  __threadfence();
  int sum = b[0] + 1;
  __threadfence();
  atomicExch(flags, 0);
  b[0] = sum;
}

KERNEL(grid_barrier_with_one_buffer) {
  for (int round = 1; round < 4; ++round) {
    a[I] = round;
    __syncthreads();
    if (T == 0) {
      __hip_atomic_fetch_add(flags, 1, __ATOMIC_RELEASE, AGENT);
      while (__hip_atomic_load(flags, __ATOMIC_ACQUIRE, AGENT) < round * gridDim.x) {}
    }
    __syncthreads();
    b[I] += a[(B + 1) % gridDim.x * 128 + T];
  }
}
KERNEL(ring_without_back_pressure) {
  for (int item = 0; item < 4 && T == 0 && B < 2; ++item) {
    if (B == 1) {
      a[item % 2] = item + 1;
      __hip_atomic_store(flags, item + 1, __ATOMIC_RELEASE, AGENT);
    } else {
      while (__hip_atomic_load(flags, __ATOMIC_ACQUIRE, AGENT) <= item) {}
      b[item] = a[item % 2];
    }
  }
}
// Unrolled, this keeps its flag's address where wavesim cannot tell which array it points to.
KERNEL(rings_of_rows_without_back_pressure) {
  volatile int* head = flags + B / 2 * 64;
  int sum = 0;
  for (int item = 0; item < 6; ++item) {
    int* row = a + (B / 2 * 2 + item % 2) * 128;
    if (B & 1) {
      row[T] = b[I] + item;
      __threadfence();
      __syncthreads();
      if (T == 0) *head = item + 1;
    } else {
      if (T == 0) {
        while (*head <= item) {}
        __threadfence();
      }
      __syncthreads();
      sum += row[T];
    }
  }
  b[I] = sum;
}
KERNEL(histogram_without_atomics) { b[T % 7] += 1; }

// Workgroup 0 has ended before the others look at its flag.
template <int FIRST_ORDER, bool AWAITS_FIRST>
__device__ void in_two_stages(int* a, int* b, int* flags) {
  if (T) return;
  if (B == 0) {
    a[0] = 7;
    __hip_atomic_store(flags, 1, FIRST_ORDER, AGENT);
    a[32] = 8;
    __hip_atomic_store(flags, 2, __ATOMIC_RELEASE, AGENT);
    return;
  }
  while (__hip_atomic_load(flags, __ATOMIC_ACQUIRE, AGENT) < (AWAITS_FIRST ? 1 : 2)) {}
  b[B] = a[0];
  while (AWAITS_FIRST && __hip_atomic_load(flags, __ATOMIC_ACQUIRE, AGENT) < 2) {}
  b[B] += a[32];
}
KERNEL(relaxed_first_stage) { in_two_stages<__ATOMIC_RELAXED, true>(a, b, flags); }
KERNEL(fine_two_stages) { in_two_stages<__ATOMIC_RELEASE, true>(a, b, flags); }
KERNEL(fine_stage_that_nobody_awaits) { in_two_stages<__ATOMIC_RELAXED, false>(a, b, flags); }

KERNEL(relaxed_flag) {
  if (T) return;
  if (B == 1) {
    a[0] = 7;
    __hip_atomic_store(flags, 1, __ATOMIC_RELAXED, AGENT);
  } else if (B == 0) {
    while (!__hip_atomic_load(flags, __ATOMIC_ACQUIRE, AGENT)) {}
    b[0] = a[0];
  }
}
KERNEL(lock_without_fences) {
  if (T) return;
  while (atomicCAS(flags, 0, 1)) {}
  b[0] += 1;
  atomicExch(flags, 0);
}
KERNEL(workgroup_fence_for_the_device) {
  if (T) return;
  a[B] = B;
  __threadfence_block();
  if (atomicAdd(flags, 1) != gridDim.x - 1) return;
  __threadfence_block();
  for (int each = 0; each < gridDim.x; ++each) b[0] += a[each];
}

KERNEL(fine_neighbouring_bytes) { ((char*)b)[T * gridDim.x + B] = B + 1; }
KERNEL(fine_overlap_with_equal_values) { b[B * 100 + T] = B * 100 + T + 1; }
KERNEL(fine_clamped_tail) { b[min(I, 1000)] = a[min(I, 1000)] + 1; }
KERNEL(fine_transpose) { b[T * gridDim.x + B] = a[I]; }
KERNEL(fine_compaction) { b[atomicAdd(flags, 1)] = I + 1; }
KERNEL(fine_counting_sort) { b[T * gridDim.x + atomicAdd(&flags[T], 1)] = I + 1; }
KERNEL(fine_work_queue) {
  __shared__ int next;
  while (true) {
    __syncthreads();
    if (T == 0) next = atomicAdd(flags, 1);
    __syncthreads();
    if (next >= gridDim.x) return;
    b[next * 128 + T] += a[next * 128 + T];
  }
}
KERNEL(fine_poll_that_invalidates) {
  if (T) return;
  if (B == 1) {
    a[0] = 7;
    __hip_atomic_store(flags, 1, __ATOMIC_RELEASE, AGENT);
  } else if (B == 0) {
    do __threadfence();
    while (!__hip_atomic_load(flags, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WAVEFRONT));
    __threadfence();
    b[0] = a[0];
  }
}
// Every workgroup draws a ticket, and the last reads what all have stored.
KERNEL(fine_long_chain) {
  __shared__ bool is_last;
  a[I] = 1;
  __syncthreads();
  if (T == 0) is_last = __hip_atomic_fetch_add(flags, 1, __ATOMIC_ACQ_REL, AGENT) == gridDim.x - 1;
  __syncthreads();
  for (int each = 0; is_last && each < gridDim.x; ++each) b[T] += a[each * 128 + T];
}
KERNEL(one_of_a_long_chain_is_late) {
  __shared__ bool is_last;
  if (B != 1234) a[I] = 1;
  __syncthreads();
  if (T == 0) is_last = __hip_atomic_fetch_add(flags, 1, __ATOMIC_ACQ_REL, AGENT) == gridDim.x - 1;
  __syncthreads();
  if (B == 1234) a[I] = 1;
  for (int each = 0; is_last && each < gridDim.x; ++each) b[T] += a[each * 128 + T];
}
KERNEL(only_the_last_workgroup_strays) { b[B == gridDim.x - 1 && T == 5 ? 77 : I] = I + 1; }
