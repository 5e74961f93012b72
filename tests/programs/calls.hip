// Every group of calls, used well and badly. The errors are those of ROCm's runtime.
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_ext.h>
#include <hip/hiprtc.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "check.h"

extern "C" int run_case(char** words) {
  arguments = words + 1;
  cases.at(words[0])();
  return 0;
}

__constant__ int table[4];
__device__ int counter = 5;
__managed__ int shared_value = 7;
struct Job { char tag; int* values; double scale; };

__global__ void add(int* values, int amount) { values[blockIdx.x * blockDim.x + threadIdx.x] += amount; }
__global__ void set_every_other(int* values) { values[2 * threadIdx.x] = 1; }
__global__ void scale(Job job) { job.values[threadIdx.x] *= job.scale + job.tag; }
__global__ void use_symbols(int* out) { *out = table[2] + counter++ + shared_value++; }
__global__ void add_through(int** pointer) { **pointer += 1; }
__global__ void __launch_bounds__(64) small_blocks() {}
__global__ void rotate(int* values) {
  int mine = values[(blockIdx.x + 1) % gridDim.x];
  cooperative_groups::this_grid().sync();
  if (threadIdx.x == 0) values[blockIdx.x] = mine;
}
__global__ void wait_for(int rounds, int ticks) {
  while (rounds--)
    for (auto start = wall_clock64(); wall_clock64() - start < ticks;) __builtin_amdgcn_s_sleep(10);
}
__global__ void gather(int* out, const int* first, const int* second) { *out = *first + *second; }
__global__ void shake_hands(int* flag) {
  atomicAdd_system(flag, 1);
  while (atomicCAS_system(flag, 2, 3) != 2) {}
}
__global__ void greet(int number) { printf("device %d of %s\n", number, "two"); }
__global__ void insist(int number) { assert(number == 1); }
__global__ void allocate(int** slots) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  slots[i] = (int*)malloc(i ? 40 : 9000);
  slots[i][9] = i + 10;
}
__global__ void release(int** slots, int* out) {
  out[threadIdx.x] = slots[threadIdx.x][9];
  free(slots[threadIdx.x]);
}

CASE(device) {
  hipDeviceProp_t properties;
  int count, value;
  OK(hipGetDeviceCount(&count));
  OK(hipGetDeviceProperties(&properties, 0));
  CHECK(count == 1 && !strcmp(properties.gcnArchName, "gfx942") && properties.major == 9 && properties.minor == 4);
  CHECK(properties.multiProcessorCount == 304 && properties.warpSize == 64 && properties.sharedMemPerBlock == 65536);
  CHECK(properties.totalGlobalMem == 192ull << 30 && properties.clockRate == 2100000 && properties.isLargeBar);
  CHECK(properties.memoryPoolsSupported && properties.arch.hasWarpShuffle && !properties.arch.hasSurfaceFuncs);
#define SAME(attribute, property) \
  OK(hipDeviceGetAttribute(&value, hipDeviceAttribute##attribute, 0)); CHECK(value == properties.property && value)
  SAME(WarpSize, warpSize); SAME(MultiprocessorCount, multiProcessorCount); SAME(MaxGridDimY, maxGridSize[1]);
  SAME(MaxSharedMemoryPerBlock, sharedMemPerBlock); SAME(ComputeCapabilityMinor, minor); SAME(L2CacheSize, l2CacheSize);
  SAME(MemoryBusWidth, memoryBusWidth); SAME(MaxThreadsPerMultiProcessor, maxThreadsPerMultiProcessor);
  SAME(MaxRegistersPerBlock, regsPerBlock); SAME(CooperativeLaunch, cooperativeLaunch); SAME(IsLargeBar, isLargeBar);
  SAME(ManagedMemory, managedMemory); SAME(TexturePitchAlignment, texturePitchAlignment); SAME(ClockRate, clockRate);
  GIVES(hipErrorInvalidValue, hipGetDeviceCount(nullptr));
  GIVES(hipErrorInvalidValue, hipGetDeviceCount((int*)64));
  GIVES(hipErrorInvalidDevice, hipSetDevice(1));
  OK(hipSetDevice(0));
  GIVES(hipErrorInvalidDevice, hipPeekAtLastError());
  GIVES(hipErrorInvalidDevice, hipGetLastError());
  OK(hipGetLastError());
  CHECK(!strcmp(hipGetErrorString(hipErrorOutOfMemory), "out of memory"));
  void* function;
  OK(hipGetProcAddress("hipGetDeviceCount", &function, 700, 0, nullptr));
  CHECK(((hipError_t(*)(int*))function)(&value) == hipSuccess && value == 1);
}

CASE(memory) {
  size_t free_before, free_after, total, pitch;
  char *memory, *rows;
  OK(hipMemGetInfo(&free_before, &total));
  OK(hipMalloc(&memory, 1 << 20));
  OK(hipMemGetInfo(&free_after, &total));
  CHECK(free_before - free_after == 1 << 20);
  GIVES(hipErrorOutOfMemory, hipMalloc(&rows, total + 1));
  hipPointerAttribute_t attributes;
  OK(hipPointerGetAttributes(&attributes, memory + 9));
  CHECK(attributes.type == hipMemoryTypeDevice && attributes.devicePointer == memory + 9);
  OK(hipPointerGetAttributes(&attributes, &total));
  CHECK(attributes.type == hipMemoryTypeUnregistered);
  OK(hipMemsetD32(memory, 0x01020304, 3));
  OK(hipMemsetD16(memory + 4, 0x0506, 1));
  OK(hipMemset(memory + 8, 7, 1));
  CHECK(fetched((int*)memory, 3) == Ints({0x01020304, 0x01020506, 0x01020307}));
  GIVES(hipErrorInvalidValue, hipMemset(&total, 0, 4));
  GIVES(hipErrorInvalidMemcpyDirection, hipMemcpy(memory, &total, 4, hipMemcpyKind(7)));

  char in[2][3][4], out[2][3][4] = {};
  for (int i = 0; i < 24; i++) ((char*)in)[i] = i;
  OK(hipMallocPitch((void**)&rows, &pitch, 4, 3));
  OK(hipMemset2D(rows, pitch, 9, 4, 3));
  OK(hipMemcpy2D(rows + 1, pitch, in[1], 4, 2, 2, hipMemcpyHostToDevice));
  OK(hipMemcpy2D(out, 4, rows, pitch, 4, 3, hipMemcpyDeviceToHost));
  CHECK(pitch == 256 && !memcmp(out, "\11\14\15\11\11\20\21\11\11\11\11\11", 12));
  GIVES(hipErrorInvalidPitchValue, hipMemcpy2D(rows, 2, in, 4, 4, 3, hipMemcpyHostToDevice));
  hipMemcpy3DParms up = {}, down = {};
  OK(hipMalloc3D(&up.dstPtr, up.extent = {4, 3, 2}));
  up.srcPtr = {in, 4, 4, 3}, up.kind = hipMemcpyHostToDevice;
  OK(hipMemcpy3D(&up));
  OK(hipMemset3D(up.dstPtr, 1, {2, 3, 2}));
  GIVES(hipErrorInvalidValue, hipMemset3D({up.dstPtr.ptr, 0, 2, 1}, 1, {2, 1, 1ull << 48}));
  down.srcPtr = up.dstPtr, down.srcPos = {1, 2, 1}, down.dstPtr = {out, 4, 4, 3}, down.extent = {3, 1, 1}, down.kind = hipMemcpyDefault;
  OK(hipMemcpy3D(&down));
  CHECK(!memcmp(out, "\1\26\27", 3));

  hipArray_t array;
  hipChannelFormatDesc format = hipCreateChannelDesc<char>();
  OK(hipMallocArray(&array, &format, 4, 3));
  OK(hipMemcpy2DToArray(array, 0, 0, in, 4, 4, 3, hipMemcpyHostToDevice));
  OK(hipMemcpy2DFromArray(out, 2, array, 1, 1, 2, 2, hipMemcpyDeviceToHost));
  CHECK(!memcmp(out, "\5\6\11\12", 4));
  GIVES(hipErrorInvalidValue, hipMemcpy2DFromArray(out, 4, array, 1, 0, 4, 1, hipMemcpyDeviceToHost));
  OK(hipFreeArray(array));
  OK(hipFree(memory));
  OK(hipFree(nullptr));
}

CASE(host_memory) {
  int *pinned, *managed, *mapped, read_mostly;
  Ints own = {1, 2, 3, 4};
  OK(hipHostMalloc(&pinned, 4));
  OK(hipMallocManaged(&managed, 4));
  OK(hipHostRegister(own.data(), 16, hipHostRegisterMapped));
  OK(hipHostGetDevicePointer((void**)&mapped, own.data(), 0));
  *pinned = 10, *managed = 20, own[1] = 30;
  OK(hipMemPrefetchAsync(managed, 4, 0));
  OK(hipMemAdvise(managed, 4, hipMemAdviseSetReadMostly, 0));
  for (int* each : {pinned, managed, mapped + 1}) add<<<1, 1>>>(each, 5);
  OK(hipDeviceSynchronize());
  CHECK(*pinned == 15 && *managed == 25 && own == Ints({1, 35, 3, 4}));
  OK(hipMemRangeGetAttribute(&read_mostly, 4, hipMemRangeAttributeReadMostly, managed, 4));
  CHECK(read_mostly == 1);
  GIVES(hipErrorHostMemoryAlreadyRegistered, hipHostRegister(pinned, 4, 0));
  OK(hipHostRegister(own.data(), 8, 0));
  OK(hipHostRegister(&own[2], 8, 0));
  OK(hipHostUnregister(own.data()));
  GIVES(hipErrorHostMemoryNotRegistered, hipHostUnregister(own.data()));
  add<<<1, 1>>>(&own[3], 5);
  OK(hipHostUnregister(&own[2]));
  CHECK(own[3] == 9);
  GIVES(hipErrorInvalidValue, hipMallocManaged(&managed, 0));
  OK(hipHostFree(pinned));
}

CASE(registered_behind_a_pointer) {
  Ints own(4, 1);  // two registrations in one page
  int** pointer;
  OK(hipHostRegister(&own[0], 8, 0));
  OK(hipHostRegister(&own[2], 8, 0));
  OK(hipHostMalloc(&pointer, 8));
  *pointer = &own[3];
  add_through<<<1, 1>>>(pointer);
  gather<<<1, 1>>>(&own[0], &own[1], &own[3]);
  OK(hipDeviceSynchronize());
  CHECK(own == Ints({3, 1, 1, 2}));
}

static void use_pageable_memory(bool is_expected) {
  static const int constant = 100;
  static int global = 20;
  int on_stack = 0, has_access, place, *on_heap = new int[2]{3, 4}, **pointer;
  OK(hipDeviceGetAttribute(&has_access, hipDeviceAttributePageableMemoryAccess, 0));
  CHECK(has_access == is_expected);
  gather<<<1, 1>>>(&on_stack, &constant, &global);
  GIVES((is_expected ? hipSuccess : hipErrorIllegalAddress), hipDeviceSynchronize());
  if (!is_expected) return;
  hipDeviceProp_t properties;
  OK(hipGetDeviceProperties(&properties, 0));
  CHECK(on_stack == 120 && properties.pageableMemoryAccess && strstr(properties.gcnArchName, "xnack+"));
  OK(hipMemPrefetchAsync(on_heap, 8, 0));
  OK(hipMemRangeGetAttribute(&place, 4, hipMemRangeAttributeLastPrefetchLocation, on_heap, 8));
  CHECK(place == 0);
  OK(hipMemRangeGetAttribute(&place, 4, hipMemRangeAttributeLastPrefetchLocation, &on_stack, 4));
  CHECK(place == hipInvalidDeviceId);
  int* copy = on_device({0, 0});
  OK(hipHostMalloc(&pointer, 8));
  *pointer = on_heap + 1;
  add_through<<<1, 1>>>(pointer);
  OK(hipMemcpyAsync(copy, on_heap, 8, hipMemcpyHostToDevice));
  CHECK(fetched(copy, 2) == Ints({3, 5}) && on_heap[1] == 5);
}

CASE(pageable_memory) {
  setenv("HSA_XNACK", "1", 1);
  use_pageable_memory(true);
}

CASE(pageable_memory_without_xnack) {
  unsetenv("HSA_XNACK");
  use_pageable_memory(false);
}

CASE(host_writes_beside_a_kernel) {
  setenv("HSA_XNACK", "1", 1);
  volatile int* values = new int[128]();
  int rounds = 0;
  for (int i = 0; i < 8; i++) set_every_other<<<1, 64>>>((int*)values);
  std::atomic<bool> is_done = false;
  std::thread counting([&] { while (!is_done) values[63] = values[63] + 1, rounds++; });
  OK(hipDeviceSynchronize());
  is_done = true;
  counting.join();
  CHECK(values[62] == 1 && values[63] == rounds && values[64] == 1);
}

CASE(misused_pageable_memory) {
  setenv("HSA_XNACK", "1", 1);
  int *values = new int[2](), *freed = on_device({1});
  hipStream_t first = new_stream(), second = new_stream();
  add<<<1, 1, 0, first>>>(values, 1);
  add<<<1, 1, 0, second>>>(values + 1, 1);
  add<<<1, 1, 0, second>>>(values, 1);  // stream-race
  OK(hipMemcpyAsync(freed, values + 1, 4, hipMemcpyHostToDevice, first));  // stream-race
  OK(hipFree(freed));
  add<<<1, 1>>>(freed, 1);  // use-after-free
  GIVES(hipErrorIllegalAddress, hipDeviceSynchronize());
}

CASE(kernel_waits_for_the_host) {
  int* flags[2];
  OK(hipMallocManaged(&flags[0], 4));
  OK(hipExtMallocWithFlags((void**)&flags[1], 4, hipDeviceMallocFinegrained));
  for (int* flag : flags) {
    *flag = 0;
    shake_hands<<<1, 1>>>(flag);
    while (!*(volatile int*)flag) usleep(100);
    usleep(100000);
    *flag = 2;
    OK(hipDeviceSynchronize());
    CHECK(*flag == 3);
  }
}

CASE(kernel_waits_in_vain) {
  int* flag;
  OK(hipHostMalloc(&flag, 4));
  *flag = 0;
  shake_hands<<<1, 1>>>(flag);
  GIVES(hipErrorLaunchFailure, hipDeviceSynchronize());
}

CASE(pools) {
  hipStream_t stream = new_stream();
  hipMemPool_t pool;
  int *memory, result;
  uint64_t used, most;
  OK(hipMallocAsync(&memory, 400, stream));
  OK(hipMemsetAsync(memory, 0, 400, stream));
  add<<<1, 1, 0, stream>>>(memory, 3);
  OK(hipMemcpyAsync(&result, memory, 4, hipMemcpyDeviceToHost, stream));
  OK(hipFreeAsync(memory, stream));
  OK(hipStreamSynchronize(stream));
  OK(hipDeviceGetDefaultMemPool(&pool, 0));
  OK(hipMemPoolGetAttribute(pool, hipMemPoolAttrUsedMemCurrent, &used));
  OK(hipMemPoolGetAttribute(pool, hipMemPoolAttrUsedMemHigh, &most));
  CHECK(result == 3 && used == 0 && most == 400);
  GIVES(hipErrorInvalidValue, hipMemPoolDestroy(pool));
}

CASE(reusing_pool) {
  hipStream_t first = new_stream(), second = new_stream();
  static std::atomic<bool> may_go;
  hipEvent_t freed = new_event();
  hipMemPool_t pool;
  int *old, *again, *other;
  uint64_t used, reserved;
  OK(hipMallocAsync(&old, 400, first));
  OK(hipFreeAsync(old, first));
  OK(hipMallocAsync(&other, 400, second));
  OK(hipLaunchHostFunc(first, [](void*) { while (!may_go) usleep(100); }, nullptr));
  OK(hipMallocAsync(&again, 400, first));
  CHECK(other != old && again == old);
  GIVES(hipErrorNotReady, hipStreamQuery(first));
  OK(hipMemsetAsync(again, 0, 400, first));
  OK(hipFreeAsync(again, first));
  OK(hipEventRecord(freed, first));
  OK(hipStreamWaitEvent(second, freed));
  OK(hipMallocAsync(&again, 400, second));
  OK(hipMemsetD32Async(again, 6, 100, second));
  may_go = true;
  OK(hipDeviceSynchronize());
  OK(hipDeviceGetMemPool(&pool, 0));
  OK(hipMemPoolGetAttribute(pool, hipMemPoolAttrUsedMemCurrent, &used));
  OK(hipMemPoolGetAttribute(pool, hipMemPoolAttrReservedMemHigh, &reserved));
  CHECK(again == old && fetched(again, 100) == Ints(100, 6) && used == 800 && reserved == 800);
}

CASE(trimmed_pool) {
  static std::atomic<bool> may_go;
  hipMemPool_t pool;
  int* memory;
  uint64_t reserved[2], most = UINT64_MAX;
  OK(hipDeviceGetMemPool(&pool, 0));
  OK(hipMemPoolSetAttribute(pool, hipMemPoolAttrReleaseThreshold, &most));
  OK(hipMallocAsync(&memory, 400, 0));
  OK(hipLaunchHostFunc(0, [](void*) { while (!may_go) usleep(100); }, nullptr));
  OK(hipFreeAsync(memory, 0));
  for (uint64_t& each : reserved) {
    OK(hipMemPoolTrimTo(pool, 0));
    OK(hipMemPoolGetAttribute(pool, hipMemPoolAttrReservedMemCurrent, &each));
    may_go = true;
    OK(hipDeviceSynchronize());
  }
  CHECK(reserved[0] == 400 && reserved[1] == 0);
}

CASE(stale_in_a_pool) {
  static std::atomic<bool> may_go;
  int *old, *again;
  OK(hipLaunchHostFunc(0, [](void*) { while (!may_go) usleep(100); }, nullptr));
  OK(hipMallocAsync(&old, 400, 0));
  OK(hipFreeAsync(old, 0));
  add<<<1, 1>>>(old, 1);  // use-after-free
  OK(hipMallocAsync(&again, 400, 0));
  CHECK(again == old);
  may_go = true;
  GIVES(hipErrorIllegalAddress, hipDeviceSynchronize());
}

const hipMemAllocationProp on_first_gpu = {hipMemAllocationTypePinned, {}, {hipMemLocationTypeDevice, 0}};
const hipMemAccessDesc read_write = {on_first_gpu.location, hipMemAccessFlagsProtReadWrite};

CASE(growing_array) {
  hipMemGenericAllocationHandle_t parts[2];
  size_t page, before, after, total;
  int *small, *large, is_supported;
  OK(hipDeviceGetAttribute(&is_supported, hipDeviceAttributeVirtualMemoryManagementSupported, 0));
  OK(hipMemGetAllocationGranularity(&page, &on_first_gpu, hipMemAllocationGranularityMinimum));
  OK(hipMemGetInfo(&before, &total));
  for (auto& each : parts) OK(hipMemCreate(&each, page, &on_first_gpu, 0));
  OK(hipMemAddressReserve((void**)&small, page, 0, nullptr, 0));
  OK(hipMemAddressReserve((void**)&large, 4 * page, 1 << 21, nullptr, 0));
  OK(hipMemMap(small, page, 0, parts[0], 0));
  OK(hipMemSetAccess(small, page, &read_write, 1));
  OK(hipMemsetD32(small, 7, page / 4));
  OK(hipMemUnmap(small, page));
  OK(hipMemAddressFree(small, page));
  for (int i = 0; i < 2; i++) {
    OK(hipMemMap(large + i * page / 4, page, 0, parts[i], 0));
    OK(hipMemSetAccess(large + i * page / 4, page, &read_write, 1));
    OK(hipMemRelease(parts[i]));
  }
  GIVES(hipErrorInvalidValue, hipMemSetAccess(large, 3 * page, &read_write, 1));
  int* seam = large + page / 4;
  OK(hipMemset(seam, 0, 4));
  add<<<1, 2>>>(seam - 1, 1);
  CHECK(is_supported && fetched(seam - 2, 3) == Ints({7, 8, 1}) && size_t(large) % (1 << 21) == 0);
  hipMemAccessDesc read_only = {on_first_gpu.location, hipMemAccessFlagsProtRead};
  OK(hipMemSetAccess(seam, page, &read_only, 1));
  CHECK(fetched(seam - 1, 2) == Ints({8, 1}));
  OK(hipMemUnmap(large, 2 * page));
  OK(hipMemGetInfo(&after, &total));
  CHECK(after == before);
}

CASE(unmapped_memory) {
  hipMemGenericAllocationHandle_t part;
  int* values;
  OK(hipMemCreate(&part, 4096, &on_first_gpu, 0));
  OK(hipMemAddressReserve((void**)&values, 8192, 0, nullptr, 0));
  GIVES(hipErrorInvalidValue, hipMemset(values, 0, 4));  // use-after-free
  OK(hipMemMap(values, 4096, 0, part, 0));
  GIVES(hipErrorInvalidValue, hipMemset(values, 0, 8192));  // copy-out-of-bounds
  GIVES(hipErrorInvalidValue, hipFree(values));  // invalid-free
  add<<<1, 1>>>(values, 1);  // wrong-gpu
  GIVES(hipErrorIllegalAddress, hipDeviceSynchronize());
}

CASE(symbols) {
  int *out = on_device({0}), hundred = 100, found, *address;
  OK(hipMemcpyToSymbol(table, &hundred, 4, 8));
  shared_value += 1;
  use_symbols<<<1, 1>>>(out);
  OK(hipGetSymbolAddress((void**)&address, counter));
  add<<<1, 1>>>(address, 10);
  OK(hipMemcpyFromSymbol(&found, counter, 4));
  CHECK(fetched(out, 1)[0] == 113 && found == 16 && shared_value == 9);
  GIVES(hipErrorInvalidSymbol, hipMemcpyToSymbol(hundred, &hundred, 4));
}

CASE(launches) {
  int *values = on_device({1, 2, 3, 4}), amount = 10, blocks;
  void* given[] = {&values, &amount};
  scale<<<1, 4>>>({1, values, 2.0});
  OK(hipLaunchKernel((void*)add, 2, 2, given));
  hipExtLaunchKernelGGL(add, 1, 1, 0, 0, nullptr, nullptr, 0, values, 100);
  OK(hipLaunchCooperativeKernel(rotate, 4, 64, given, 0, 0));
  CHECK(fetched(values, 4) == Ints({16, 19, 22, 113}));
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, add, 256, 20000));
  CHECK(blocks == 65536 / 20000);
  hipFuncAttributes attributes;
  OK(hipFuncGetAttributes(&attributes, (void*)small_blocks));
  CHECK(attributes.maxThreadsPerBlock == 64);
  GIVES(hipErrorInvalidDeviceFunction, hipFuncGetAttributes(&attributes, &blocks));
}

CASE(refused_launches) {
  int* values = on_device({1});
  void* given[] = {&values};
  add<<<1, 2048>>>(values, 1);  // refused-launch
  GIVES(hipErrorInvalidConfiguration, hipGetLastError());
  small_blocks<<<1, 128>>>();  // refused-launch
  GIVES(hipErrorLaunchFailure, hipGetLastError());
  add<<<1, 1, 70000>>>(values, 1);  // refused-launch
  GIVES(hipErrorInvalidValue, hipGetLastError());
  GIVES(hipErrorCooperativeLaunchTooLarge, hipLaunchCooperativeKernel(rotate, 99999, 64, given, 0, 0));  // refused-launch
  CHECK(fetched(values, 1)[0] == 1);
}

CASE(modules) {
  const char* source = "__device__ int bias = 4 * __HIPCC_RTC__; template <int N> __global__ void times(int* a) { *a = *a * N + bias; }";
  const char* symbol;
  hiprtcProgram program;
  size_t size;
  CHECK(!hiprtcCreateProgram(&program, source, "times.hip", 0, nullptr, nullptr));
  CHECK(hiprtcGetLoweredName(program, "times<3>", &symbol) == HIPRTC_ERROR_NAME_EXPRESSION_NOT_VALID);
  CHECK(!hiprtcAddNameExpression(program, "&times<3>") && !hiprtcCompileProgram(program, 0, nullptr));
  CHECK(!hiprtcGetLoweredName(program, "times<3>", &symbol) && !hiprtcGetCodeSize(program, &size));
  std::vector<char> code(size);
  CHECK(!hiprtcGetCode(program, code.data()));
  hipModule_t module;
  hipFunction_t function;
  hipDeviceptr_t bias;
  int* value = on_device({2});
  void *given[] = {&value}, *extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &value, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size, HIP_LAUNCH_PARAM_END};
  OK(hipModuleLoadData(&module, code.data()));
  OK(hipModuleGetFunction(&function, module, symbol));
  OK(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, given, nullptr));
  OK(hipModuleGetGlobal(&bias, &size, module, "bias"));
  OK(hipMemsetD32(bias, 1, 1));
  size = 8;
  OK(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, nullptr, extra));
  CHECK(fetched(value, 1)[0] == 31);
  GIVES(hipErrorNotFound, hipModuleGetFunction(&function, module, "absent"));
  OK(hipModuleUnload(module));
  GIVES(hipErrorInvalidImage, hipModuleLoadData(&module, source));
  GIVES(hipErrorFileNotFound, hipModuleLoad(&module, "absent.hsaco"));
}

CASE(streams_and_events) {
  hipStream_t first = new_stream(), second = new_stream();
  hipEvent_t start = new_event(), stop = new_event(), untimed = new_event(hipEventDisableTiming);
  int *values = on_device({0}), *seen;
  static std::atomic<int> stage;
  float milliseconds;
  OK(hipHostMalloc(&seen, 4));
  OK(hipLaunchHostFunc(first, [](void*) { while (stage != 1) usleep(100); stage = 2; }, nullptr));
  OK(hipEventRecord(start, first));
  add<<<1, 1, 0, first>>>(values, 1);
  OK(hipEventRecord(stop, first));
  OK(hipStreamWaitEvent(second, stop));
  OK(hipMemcpyAsync(seen, values, 4, hipMemcpyDeviceToHost, second));
  OK(hipStreamAddCallback(second, [](hipStream_t, hipError_t, void* seen) { stage += *(int*)seen; }, seen, 0));
  for (int i = 0; i < 2; i++) GIVES(hipErrorNotReady, hipStreamQuery(second));
  GIVES(hipErrorNotReady, hipEventElapsedTime(&milliseconds, start, stop));
  stage = 1;
  OK(hipStreamSynchronize(second));
  CHECK(stage == 3);
  OK(hipEventElapsedTime(&milliseconds, start, stop));
  printf("%g\n", milliseconds * 1000);
  OK(hipStreamWaitValue32(first, seen, 9, hipStreamWaitValueEq));
  add<<<1, 1, 0, first>>>(values, 1);
  for (int i = 0; i < 2; i++) GIVES(hipErrorNotReady, hipStreamQuery(first));
  *seen = 9;
  OK(hipEventRecord(untimed, first));
  OK(hipEventSynchronize(untimed));
  CHECK(fetched(values, 1)[0] == 2);
  GIVES(hipErrorInvalidHandle, hipEventElapsedTime(&milliseconds, start, untimed));
  OK(hipStreamDestroy(first));
  GIVES(hipErrorContextIsDestroyed, hipStreamSynchronize(first));
}

CASE(host_polls_for_a_result) {
  int* flag;
  OK(hipHostMalloc(&flag, 4));
  *flag = 0;
  add<<<1, 1>>>(flag, 1);
  while (!*(volatile int*)flag) usleep(100);
}

CASE(graphs) {
  hipStream_t stream = new_stream(), side = new_stream();
  hipEvent_t fork = new_event(), join = new_event();
  int *values = on_device({0, 0}), amount = 100, result[2];
  hipGraph_t graph;
  hipGraphExec_t executable;
  size_t count;
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  OK(hipEventRecord(fork, stream));
  OK(hipStreamWaitEvent(side, fork));
  add<<<1, 1, 0, stream>>>(values, 1);
  add<<<1, 1, 0, side>>>(values + 1, 2);
  OK(hipEventRecord(join, side));
  OK(hipStreamWaitEvent(stream, join));
  OK(hipMemcpyAsync(result, values, 8, hipMemcpyDeviceToHost, stream));
  OK(hipStreamEndCapture(stream, &graph));
  CHECK(fetched(values, 2) == Ints({0, 0}));
  hipGraphNode_t nodes[3], added;
  OK(hipGraphGetNodes(graph, nodes, &(count = 3)));
  void* given[] = {&values, &amount};
  hipKernelNodeParams parameters = {2, nullptr, (void*)add, 1, given, 0};
  OK(hipGraphAddKernelNode(&added, graph, nodes + 2, 1, &parameters));
  OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  OK(hipGraphLaunch(executable, stream));
  amount = 1000;
  OK(hipGraphExecKernelNodeSetParams(executable, added, &parameters));
  OK(hipGraphLaunch(executable, stream));
  OK(hipStreamSynchronize(stream));
  CHECK(result[0] == 102 && result[1] == 104 && fetched(values, 2) == Ints({1102, 1104}));
  OK(hipGraphAddDependencies(graph, &added, nodes, 1));
  GIVES(hipErrorInvalidValue, hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  GIVES(hipErrorStreamCaptureUnsupported, hipMalloc(&values, 4));
  GIVES(hipErrorStreamCaptureInvalidated, hipStreamEndCapture(stream, &graph));
}

CASE(changed_graphs) {
  hipStream_t stream = new_stream();
  int *values = on_device({0}), result, other = 7;
  hipGraph_t graph, unlike;
  hipGraphExec_t executable;
  hipGraphNode_t nodes[2], added, culprit;
  size_t count = 2;
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  add<<<1, 1, 0, stream>>>(values, 3);
  OK(hipMemcpyAsync(&result, values, 4, hipMemcpyDeviceToHost, stream));
  OK(hipStreamEndCapture(stream, &graph));
  OK(hipGraphGetNodes(graph, nodes, &count));
  hipGraphNodeParams any = {hipGraphNodeTypeKernel};
  hipMemcpy3DParms copy;
  OK(hipGraphKernelNodeGetParams(nodes[0], &any.kernel));
  OK(hipGraphMemcpyNodeGetParams(nodes[1], &copy));
  CHECK(any.kernel.func == (void*)add && *(int*)any.kernel.kernelParams[1] == 3);
  CHECK(copy.dstPtr.ptr == &result && copy.extent.width == 4 && copy.kind == hipMemcpyDeviceToHost);
  any.kernel.kernelParams[1] = &other;
  OK(hipGraphAddNode(&added, graph, nodes + 1, 1, &any));
  hipKernelNodeAttrValue set = {.cooperative = 1}, got = {};
  OK(hipGraphKernelNodeSetAttribute(added, hipKernelNodeAttributeCooperative, &set));
  OK(hipGraphKernelNodeGetAttribute(added, hipKernelNodeAttributeCooperative, &got));
  hipGraphInstantiateParams how = {};
  OK(hipGraphInstantiateWithParams(&executable, graph, &how));
  OK(hipGraphLaunch(executable, stream));
  OK(hipStreamSynchronize(stream));
  CHECK(result == 3 && fetched(values, 1)[0] == 10 && got.cooperative);
  hipGraph_t outer;
  hipGraphExec_t nested;
  OK(hipGraphNodeSetEnabled(executable, added, 0));
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  OK(hipGraphLaunch(executable, stream));
  OK(hipStreamEndCapture(stream, &outer));
  OK(hipGraphInstantiate(&nested, outer, nullptr, nullptr, 0));
  OK(hipGraphLaunch(nested, stream));
  OK(hipStreamSynchronize(stream));
  CHECK(fetched(values, 1)[0] == 13);

  GIVES(hipErrorInvalidValue, hipGraphInstantiateWithFlags(&executable, graph, hipGraphInstantiateFlagUpload));
  GIVES(hipErrorInvalidValue, hipGraphExecMemcpyNodeSetParams1D(executable, nodes[1], values, &result, 4, hipMemcpyHostToDevice));
  OK(hipGraphClone(&unlike, graph));
  OK(hipGraphNodeFindInClone(&added, nodes[1], unlike));
  OK(hipGraphMemcpyNodeSetParams1D(added, values, &result, 4, hipMemcpyHostToDevice));
  hipGraphExecUpdateResult outcome;
  GIVES(hipErrorGraphExecUpdateFailure, hipGraphExecUpdate(executable, unlike, &culprit, &outcome));
  CHECK(culprit == added && outcome == hipGraphExecUpdateErrorParametersChanged);
  nodes[1] = nodes[0];
  GIVES(hipErrorInvalidValue, hipGraphAddEmptyNode(&added, graph, nodes, 2));
  OK(hipGraphDestroy(graph));
  GIVES(hipErrorIllegalState, hipGraphDestroy(graph));
}

CASE(graph_memory_and_capture_errors) {
  hipStream_t stream = new_stream(), other = new_stream();
  hipGraph_t graph, clone;
  hipGraphExec_t executable;
  int *memory, result;
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  OK(hipMallocAsync(&memory, 4, stream));
  OK(hipStreamEndCapture(stream, &graph));
  GIVES(hipErrorNotSupported, hipGraphClone(&clone, graph));
  OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  OK(hipGraphLaunch(executable, stream));
  GIVES(hipErrorInvalidValue, hipGraphLaunch(executable, stream));
  OK(hipFreeAsync(memory, stream));
  OK(hipGraphLaunch(executable, stream));
  OK(hipStreamSynchronize(stream));
  size_t used, reserved;
  OK(hipDeviceGetGraphMemAttribute(0, hipGraphMemAttrUsedMemCurrent, &used));
  OK(hipFree(memory));
  OK(hipDeviceGraphMemTrim(0));
  OK(hipDeviceGetGraphMemAttribute(0, hipGraphMemAttrReservedMemCurrent, &reserved));
  CHECK(used == 4 && reserved == 0);
  memory = on_device({0});
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  GIVES(hipErrorStreamCaptureUnsupported, hipStreamSynchronize(other));
  GIVES(hipErrorStreamCaptureInvalidated, hipStreamEndCapture(stream, &graph));
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeRelaxed));
  OK(hipStreamSynchronize(other));
  GIVES(hipErrorStreamCaptureImplicit, hipMemcpy(&result, memory, 4, hipMemcpyDeviceToHost));
}

CASE(shared_memory_between_processes) {
  int *values = on_device({5}), *opened, status;
  hipIpcMemHandle_t handle;
  OK(hipIpcGetMemHandle(&handle, values));
  GIVES(hipErrorInvalidContext, hipIpcOpenMemHandle((void**)&opened, handle, hipIpcMemLazyEnablePeerAccess));
  if (!fork()) {
    OK(hipIpcOpenMemHandle((void**)&opened, handle, hipIpcMemLazyEnablePeerAccess));
    add<<<1, 1>>>(opened, 2);
    OK(hipIpcCloseMemHandle(opened));
    GIVES(hipErrorInvalidValue, hipIpcCloseMemHandle(opened));
    _exit(0);
  }
  CHECK(wait(&status) > 0 && status == 0 && fetched(values, 1)[0] == 7);
}

template <class Work> void print_microseconds_of(Work work) {
  hipEvent_t start = new_event(), stop = new_event();
  float milliseconds;
  OK(hipEventRecord(start));
  work();
  OK(hipEventRecord(stop));
  OK(hipEventSynchronize(stop));
  OK(hipEventElapsedTime(&milliseconds, start, stop));
  printf("%g\n", milliseconds * 1000);
}

CASE(overlap) {
  hipStream_t streams[5];
  for (auto& each : streams) each = new_stream(hipStreamDefault);
  auto wait_1_ms = [&](int stream) { wait_for<<<1, 1, 0, streams[stream]>>>(1, 100000); };
  char *pinned, *memory;
  size_t size = 5600000;
  OK(hipHostMalloc(&pinned, 2 * size));
  OK(hipMalloc(&memory, 2 * size));
  auto up = [&](int stream, size_t at) { OK(hipMemcpyHtoDAsync(memory + at, pinned + at, size, streams[stream])); };
  print_microseconds_of([&] { wait_1_ms(0), wait_1_ms(0); });
  print_microseconds_of([&] { wait_1_ms(0), wait_1_ms(1), up(2, 0); });
  print_microseconds_of([&] { for (int i = 0; i < 5; i++) wait_1_ms(i); });
  print_microseconds_of([&] { wait_1_ms(0); OK(hipStreamSynchronize(streams[0])); wait_1_ms(1); });
  print_microseconds_of([&] { up(0, 0), up(1, size); });
  print_microseconds_of([&] { up(0, size); OK(hipMemcpyDtoHAsync(pinned, memory, size, streams[1])); });
  uint32_t one_unit = 1, mask[10];
  OK(hipExtStreamCreateWithCUMask(&streams[0], 1, &one_unit));
  OK(hipExtStreamGetCUMask(streams[0], 10, mask));
  CHECK(mask[0] == 1 && mask[9] == 0);
  print_microseconds_of([&] { wait_for<<<3, 1, 0, streams[0]>>>(1, 100000); });
}

CASE(several_gpus) {
  int count, found, *values[3];
  size_t room[2], total;
  hipPointerAttribute_t attributes;
  OK(hipGetDeviceCount(&count));
  CHECK(count == 3);
  for (int gpu = 0; gpu < 3; gpu++) {
    OK(hipSetDevice(gpu));
    OK(hipMemcpyToSymbol(counter, &gpu, 4));
    values[gpu] = on_device(Ints(1400000));
    add<<<1, 1>>>(values[gpu], 10 * gpu);
  }
  std::thread([&] { OK(hipGetDevice(&found)); }).join();
  CHECK(found == 0);
  OK(hipStreamGetDevice(new_stream(), &found));
  OK(hipPointerGetAttributes(&attributes, values[1]));
  CHECK(found == 2 && attributes.device == 1);
  CHECK(fetched(values[1], 1)[0] == 10);
  on_device(Ints(1024));
  OK(hipMemGetInfo(&room[0], &total));
  OK(hipSetDevice(1));
  OK(hipMemGetInfo(&room[1], &total));
  OK(hipMemcpyFromSymbol(&found, counter, 4));
  CHECK(room[1] - room[0] == 4096 && found == 1);

  OK(hipDeviceCanAccessPeer(&found, 1, 0));
  OK(hipDeviceEnablePeerAccess(0, 0));
  GIVES(hipErrorPeerAccessAlreadyEnabled, hipDeviceEnablePeerAccess(0, 0));
  GIVES(hipErrorInvalidDevice, hipDeviceEnablePeerAccess(1, 0));
  GIVES(hipErrorPeerAccessNotEnabled, hipDeviceDisablePeerAccess(2));
  CHECK(found && fetched(values[0], 1)[0] == 0);
  add<<<1, 1>>>(values[0], 5);
  OK(hipMemcpyPeer(values[2] + 1, 2, values[0], 0, 4));
  OK(hipSetDevice(2));
  add<<<1, 2>>>(values[2], 100);
  CHECK(fetched(values[2], 2) == Ints({120, 105}));

  print_microseconds_of([&] {
    for (int gpu : {0, 0, 0, 0, 1, 2}) {
      OK(hipSetDevice(gpu));
      wait_for<<<1, 1, 0, new_stream(hipStreamDefault)>>>(1, 100000);
    }
  });
  print_microseconds_of([&] {
    for (int gpu : {0, 1}) OK(hipMemcpyPeerAsync(values[gpu] + 2, gpu, values[2], 2, 5599992, new_stream(hipStreamDefault)));
  });
  OK(hipDeviceReset());
  CHECK(fetched(values[1] + 2, 1)[0] == 120);
}

CASE(wrong_gpu) {
  int *near = on_device({1}), **pointer;
  hipEvent_t event = new_event();
  OK(hipSetDevice(1));
  GIVES(hipErrorInvalidHandle, hipEventRecord(event));  // wrong-gpu
  OK(hipDeviceEnablePeerAccess(0, 0));
  int* far = on_device({1});
  add<<<1, 1>>>(near, 1);
  OK(hipSetDevice(0));
  OK(hipDeviceSynchronize());
  add<<<1, 1>>>(near, 1);  // stream-race
  add<<<1, 1>>>(far, 1);  // wrong-gpu
  GIVES(hipErrorIllegalAddress, hipDeviceSynchronize());
  OK(hipDeviceReset());
  OK(hipHostMalloc(&pointer, 8));
  *pointer = far;
  add_through<<<1, 1>>>(pointer);  // wrong-gpu
  GIVES(hipErrorIllegalAddress, hipDeviceSynchronize());
}

CASE(ordered_by_a_callback) {
  static std::atomic<bool> is_done;
  int* values = on_device({0});
  hipStream_t first = new_stream();
  add<<<1, 1, 0, first>>>(values, 1);
  OK(hipLaunchHostFunc(first, [](void*) { is_done = true; }, nullptr));
  while (!is_done) usleep(100);
  add<<<1, 1, 0, new_stream()>>>(values, 1);
  OK(hipDeviceSynchronize());
}

CASE(one_call_for_two_gpus) {
  int *values, amounts[] = {3, 4}, *places[2];
  void* lists[][2] = {{&places[0], &amounts[0]}, {&places[1], &amounts[1]}};
  hipLaunchParams launches[2];
  hipFunctionLaunchParams of_functions[2];
  OK(hipHostMalloc(&values, 16));
  memset(values, 0, 16);
  for (int gpu = 0; gpu < 2; gpu++) {
    hipFunction_t function;
    OK(hipSetDevice(gpu));
    OK(hipGetFuncBySymbol(&function, (void*)add));
    places[gpu] = values + 2 * gpu;
    launches[gpu] = {(void*)add, 1, 2, lists[gpu], 0, new_stream()};
    of_functions[gpu] = {function, 1, 1, 1, 1, 1, 1, 0, launches[gpu].stream, lists[gpu]};
  }
  OK(hipExtLaunchMultiKernelMultiDevice(launches, 2, 0));
  OK(hipLaunchCooperativeKernelMultiDevice(launches, 2, 0));
  OK(hipModuleLaunchCooperativeKernelMultiDevice(of_functions, 2, 0));
  CHECK(Ints(values, values + 4) == Ints({9, 6, 12, 8}));
  GIVES(hipErrorInvalidValue, hipLaunchCooperativeKernelMultiDevice(launches, 3, 0));
  launches[1].func = (void*)rotate;
  GIVES(hipErrorNotSupported, hipLaunchCooperativeKernelMultiDevice(launches, 2, 0));
  launches[1].stream = launches[0].stream;
  GIVES(hipErrorInvalidDevice, hipLaunchCooperativeKernelMultiDevice(launches, 2, 0));
  GIVES(hipErrorInvalidValue, hipExtModuleLaunchKernel(of_functions[0].function, 1, 1, 1, 2048, 1, 1, 0, 0, lists[0], nullptr));
}

CASE(busy_stream) {
  hipStream_t busy = new_stream(), other = new_stream();
  wait_for<<<1, 1, 0, busy>>>(500, 100000);
  OK(hipMemsetAsync(on_device({1}), 0, 4, other));
  small_blocks<<<1, 1, 0, other>>>();
  OK(hipStreamSynchronize(other));
  GIVES(hipErrorNotReady, hipStreamQuery(busy));
  OK(hipStreamSynchronize(busy));
}

CASE(threads_and_children) {
  int* values = on_device({0, 0, 0});
  std::vector<std::thread> threads;
  for (int i = 0; i < 3; i++)
    threads.emplace_back([=] {
      add<<<1, 1, 0, hipStreamPerThread>>>(values + i, i + 1);
      OK(hipStreamSynchronize(hipStreamPerThread));
    });
  for (auto& each : threads) each.join();
  CHECK(fetched(values, 3) == Ints({1, 2, 3}));
  int status;
  if (!fork()) {
    add<<<1, 1>>>(values = on_device({40}), 2);
    _exit(fetched(values, 1)[0]);
  }
  CHECK(wait(&status) > 0 && WEXITSTATUS(status) == 42);
}

CASE(device_malloc) {
  int **slots, *out = on_device(Ints(200));
  OK(hipMalloc(&slots, 200 * sizeof(int*)));
  allocate<<<2, 100>>>(slots);
  release<<<1, 200>>>(slots, out);
  Ints found = fetched(out, 200);
  for (int i = 0; i < 200; i++) CHECK(found[i] == i + 10);
}

CASE(halves_of_one_buffer) {
  int* values = on_device(Ints(128));
  for (int i = 0; i < 2; i++) set_every_other<<<1, 64, 0, new_stream()>>>(values + i);
  OK(hipDeviceSynchronize());
  CHECK(fetched(values, 128) == Ints(128, 1));
}

CASE(printing) {
  printf("before\n");
  greet<<<1, 1>>>(1);
  OK(hipDeviceSynchronize());
  printf("between\n");
  greet<<<1, 1>>>(2);
}

CASE(unimplemented) {
  GIVES(hipErrorNotSupported, hipDestroyTextureObject(nullptr));
}

CASE(failed_assertion) {
  insist<<<1, 1>>>(2);
  GIVES(hipErrorAssert, hipDeviceSynchronize());
}

CASE(uses_after_free) {
  int *values = on_device({1}), host;
  OK(hipFree(values));
  GIVES(hipErrorInvalidValue, hipMemcpy(&host, values, 4, hipMemcpyDeviceToHost));  // use-after-free
  GIVES(hipErrorInvalidValue, hipFree(values));  // use-after-free
  GIVES(hipErrorInvalidValue, hipFree(&host));  // invalid-free
  add<<<1, 1>>>(values, 1);  // use-after-free
  GIVES(hipErrorIllegalAddress, hipDeviceSynchronize());
}

CASE(copies_past_the_end) {
  int *values = on_device({1, 2}), host[8] = {};
  GIVES(hipErrorInvalidValue, hipMemcpy(values + 1, host, 8, hipMemcpyHostToDevice));  // copy-out-of-bounds
  GIVES(hipErrorInvalidValue, hipMemset(values + 2, 0, 4));  // copy-out-of-bounds
  GIVES(hipErrorInvalidValue, hipMemcpyToSymbol(table, host, 20));  // copy-out-of-bounds
  GIVES(hipErrorInvalidValue, hipMemcpy((void*)4096, values, 4, hipMemcpyDeviceToHost));  // copy-out-of-bounds
  CHECK(fetched(values, 2) == Ints({1, 2}));
}

CASE(unordered_streams) {
  int* values = on_device({1, 2});
  hipStream_t first = new_stream(), second = new_stream();
  add<<<1, 2, 0, first>>>(values, 1);
  OK(hipLaunchHostFunc(first, [](void*) {}, nullptr));
  add<<<1, 1, 0, second>>>(values + 1, 1);  // stream-race
  OK(hipDeviceSynchronize());
  add<<<1, 2, 0, first>>>(values, 1);
  OK(hipMemsetAsync(values, 0, 4));  // stream-race
}

CASE(stream_created_later) {
  int *values = on_device({1}), *filled = on_device({1});
  add<<<1, 1>>>(values, 1);
  OK(hipMemsetAsync(filled, 0, 4));
  usleep(100000);  // in which both run, while there is no other stream
  hipStream_t late = new_stream();
  add<<<1, 1, 0, late>>>(values, 1);  // stream-race
  add<<<1, 1, 0, late>>>(filled, 1);  // stream-race
}

CASE(unwritten_memory) {
  int* values;
  OK(hipMalloc(&values, 4));
  add<<<1, 1>>>(values, 1);
}

CASE(echo) {
  char line[80];
  printf("%s|%s|%s", arguments[0], arguments[1], fgets(line, sizeof line, stdin));
  exit(7);
}

CASE(crash) {
  add<<<1, 1>>>(on_device({1}), 1);
  OK(hipDeviceSynchronize());
  raise(SIGSEGV);
}

CASE(await_signal) {
  signal(SIGTERM, [](int) { _exit(9); });
  puts("ready");
  fflush(stdout);
  for (;;) pause();
}

CASE(repeats) {
  int* values = on_device({0});
  for (int i = 0; i < 600; i++) add<<<1, 1>>>(values, 1);
  CHECK(fetched(values, 1)[0] == 600);
}
