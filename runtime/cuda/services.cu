// The services' table: the range of an integer array, and the calls into the CUDA runtime.
#include "service_body.cuh"

// The host executor lowers this, so that small arrays are split as the largest are.
#ifndef OPSMITH_LAUNCH_LIMIT
#define OPSMITH_LAUNCH_LIMIT (int64_t{1} << 30)
#endif

// The runtime has loaded the driver by now. Linking to it would stop a library from loading
// without.
#ifndef OPSMITH_DRIVER_FUNCTION
#include <dlfcn.h>
#define OPSMITH_DRIVER_FUNCTION(name) dlsym(dlopen("libcuda.so.1", RTLD_LAZY), #name)
#endif

namespace opsmith::cuda {
namespace {

// Static, because a graph capture forbids allocation, and a graph may be replayed at any time.
__device__ opsmith_cuda_record records[OPSMITH_CUDA_RECORDS];

constexpr int kRangeItems = 8;

OPSMITH_KERNEL find_range(const __grid_constant__ opsmith_cuda_walk walk,
                          const __grid_constant__ Operands<1> operands,
                          const opsmith_cuda_outbox outbox) {
  const opsmith_cuda_operand& operand = operands.at[0];
  // Threads past the end repeat the last, so that whole warps reach the shuffles.
  const Place<1> place = locate(walk, operands, lesser(thread_number(), walk.count - 1));
  const Items items = items_at(walk, place);
  uint64_t bits[kRangeItems] = {};
  read_items(place.data[0], operand.item_stride, operand.size, items, bits);

  unsigned long long extremes[2] = {};
#pragma unroll
  for (int item = 0; item < kRangeItems; ++item) {
    if (!items.has(item)) break;
    const unsigned long long ordered =
        cast_bits<int64_t, true>(operand.dtype, bits[item]) ^ uint64_t { 1 } << 63;
    extremes[0] = greater(extremes[0], ~ordered);
    extremes[1] = greater(extremes[1], ordered);
  }
#pragma unroll
  for (int end = 0; end < 2; ++end) {
#pragma unroll
    for (int distance = kWarp / 2; distance > 0; distance /= 2) {
      extremes[end] = greater(extremes[end], __shfl_xor_sync(~0u, extremes[end], distance));
    }
    // The record only grows, so a stale look at it safely spares most warps the atomic.
    auto* kept = reinterpret_cast<unsigned long long*>(&outbox.record->values[end]);
    if (threadIdx.x % kWarp == 0 &&
        extremes[end] > *static_cast<volatile unsigned long long*>(kept)) {
      atomicMax(kept, extremes[end]);
    }
  }
}

opsmith_cuda_error launch_find_range(const opsmith_cuda_launch* launch) {
  return start(find_range, *launch, &launch->walk, launch->operands, &launch->outbox);
}

int64_t launch_limit() { return OPSMITH_LAUNCH_LIMIT; }

opsmith_cuda_error get_device(int32_t* device) { return describe(cudaGetDevice(device)); }

opsmith_cuda_error set_device(int32_t device) { return describe(cudaSetDevice(device)); }

// The driver numbers its errors as the runtime does.
template <class Argument>
opsmith_cuda_error call_driver(void* function, Argument argument) {
  if (!function) return describe(cudaErrorInsufficientDriver);
  return describe(reinterpret_cast<cudaError_t (*)(Argument)>(function)(argument));
}

opsmith_cuda_error get_context(void** context) {
  static void* const function = OPSMITH_DRIVER_FUNCTION(cuCtxGetCurrent);
  return call_driver(function, context);
}

opsmith_cuda_error set_context(void* context) {
  static void* const function = OPSMITH_DRIVER_FUNCTION(cuCtxSetCurrent);
  return call_driver(function, context);
}

opsmith_cuda_error get_shared_limit(int32_t device, int32_t* bytes) {
  return describe(cudaDeviceGetAttribute(bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device));
}

opsmith_cuda_error is_capturing(void* stream, int32_t* capturing) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  const cudaError_t result = cudaStreamIsCapturing(static_cast<cudaStream_t>(stream), &status);
  *capturing = status != cudaStreamCaptureStatusNone;
  return describe(result);
}

opsmith_cuda_error wait_for_device() { return describe(cudaDeviceSynchronize()); }

opsmith_cuda_error find_records(opsmith_cuda_record** found) {
  void* address = nullptr;
  const cudaError_t result = cudaGetSymbolAddress(&address, records);
  *found = static_cast<opsmith_cuda_record*>(address);
  return describe(result);
}

opsmith_cuda_error clear_record(opsmith_cuda_record* record, void* stream) {
  return describe(cudaMemsetAsync(record, 0, sizeof(*record), static_cast<cudaStream_t>(stream)));
}

opsmith_cuda_error read_record(const opsmith_cuda_record* record, void* handle,
                               opsmith_cuda_record* copy) {
  const auto stream = static_cast<cudaStream_t>(handle);
  const cudaError_t copied =
      cudaMemcpyAsync(copy, record, sizeof(*record), cudaMemcpyDeviceToHost, stream);
  return describe(copied == cudaSuccess ? cudaStreamSynchronize(stream) : copied);
}

}  // namespace
}  // namespace opsmith::cuda

using namespace opsmith::cuda;

extern "C" const opsmith_cuda_services opsmith_cuda_device_services = {
    find_copies,
    find_movers,
    {launch_find_range, kRangeItems, 1},
    {launch_add_terms, 1, 1},
    launch_limit,
    get_device,
    set_device,
    get_context,
    set_context,
    get_shared_limit,
    is_capturing,
    wait_for_device,
    find_records,
    clear_record,
    read_record};
