// How a thread's share of a row gets from an array to shared memory, and back from registers.
//
// Inputs wait in shared memory as packs of the declared dtype, whatever their layout, so one copy
// of a body serves them all. Each thread has slots of its own there, and needs no barrier.
#pragma once

#include <opsmith/cuda/operands.cuh>

namespace opsmith::cuda {

// ---- Shared memory whose size the launch gives --------------------------------------------------

template <class T>
OPSMITH_DEVICE T& shared_from(int32_t offset) {
#ifdef __CUDACC__
  extern __shared__ __align__(kPack) char launch_shared[];
  return *reinterpret_cast<T*>(launch_shared + offset);
#else
  return *static_cast<T*>(dynamic_shared(offset, sizeof(T)));
#endif
}

// Where this thread's slot of that number lies, in a region of Ts.
template <class T>
OPSMITH_DEVICE int32_t slot_at(int32_t region, int32_t slot) {
  return region + (slot * blockDim.x + threadIdx.x) * sizeof(T);
}

// From sm_80 on this takes no registers, so any number can be in flight. What other rows read too,
// such as a weight, stays in the first-level cache.
template <int Bytes>
OPSMITH_DEVICE void start_copy(int32_t offset, const char* source,
                               [[maybe_unused]] bool is_reused) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  const uint32_t target = __cvta_generic_to_shared(&shared_from<char>(offset));
  const size_t global = __cvta_generic_to_global(source);
  if (Bytes == kPack && !is_reused) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(target), "l"(global) : "memory");
  } else if constexpr (Bytes >= 4) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(target), "l"(global), "n"(Bytes)
                 : "memory");
  } else
#endif
  {
    shared_from<Pack<Bytes>>(offset) = read_pack<Bytes>(source);
    OPSMITH_OBSERVE(observe_copy(offset, Bytes));
  }
}

OPSMITH_DEVICE void finish_copies() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  OPSMITH_OBSERVE(observe_copies_done());
}

// ---- Rows of aligned packs ----------------------------------------------------------------------

// Which elements of a row are in a pack. It may start before the row, or run past its end.
struct Span {
  int32_t first;
  int32_t step;
  uint32_t length;  // Of the row.

  OPSMITH_DEVICE uint32_t element(int lane) const { return first + lane * step; }
  OPSMITH_DEVICE bool has(int lane) const { return element(lane) < length; }
  OPSMITH_DEVICE bool is_whole(int lanes) const { return has(0) && has(lanes - 1); }
  // A lane outside the row takes its last element, so that loads need no guard.
  OPSMITH_DEVICE uint32_t clamped(int lane) const { return lesser(element(lane), length - 1); }
};

// Drops lane 0 and appends `bits`, for a loop that stays a loop: registers cannot be indexed.
template <int Size, int Lanes>
OPSMITH_DEVICE Pack<Lanes * Size> shifted(const Pack<Lanes * Size>& pack, bits_t<Size> bits = 0) {
  Pack<Lanes * Size> result{};
#pragma unroll
  for (int lane = 1; lane < Lanes; ++lane) {
    result.template put<Size>(lane - 1, pack.template get<Size>(lane));
  }
  result.template put<Size>(Lanes - 1, bits);
  return result;
}

// Starts to fill an input's first `count` slots, with packs that are `pack_step` elements apart.
// `address_of` gives an element's address.
template <int Size, int Lanes, class AddressOf>
OPSMITH_DEVICE void stage_packs(const opsmith_cuda_operand& operand, const AddressOf& address_of,
                                Span span, int32_t pack_step, int32_t count) {
  using Packed = Pack<Lanes * Size>;
  int32_t offset = slot_at<Packed>(operand.staged_at, 0);
#pragma unroll 1
  for (; count > 0; --count, span.first += pack_step, offset += blockDim.x * sizeof(Packed)) {
    if (span.is_whole(Lanes)) {
      start_copy<Lanes * Size>(offset, address_of(span.first), operand.is_reused);
      continue;
    }
    Packed pack{};
#pragma unroll 1
    for (int lane = 0; lane < Lanes; ++lane) {
      pack = shifted<Size, Lanes>(pack, read<unsigned_t<Size>>(address_of(span.clamped(lane))));
    }
    shared_from<Packed>(offset) = pack;
  }
}

template <int Size, int Lanes, class AddressOf>
OPSMITH_DEVICE void store_pack(const AddressOf& address_of, const Span& span, bool is_packed,
                               Pack<Lanes * Size> pack) {
  if (is_packed && span.is_whole(Lanes)) return write_pack(address_of(span.first), pack);
#pragma unroll 1
  for (int lane = 0; lane < Lanes; ++lane, pack = shifted<Size, Lanes>(pack)) {
    if (!span.has(lane)) continue;
    write(address_of(span.element(lane)), unsigned_t<Size>(pack.template get<Size>(0)));
  }
}

// The elements of a contiguous row.
template <int Size>
struct Run {
  char* start;

  OPSMITH_DEVICE char* operator()(uint32_t element) const {
    return start + uint64_t{element} * Size;
  }
};

}  // namespace opsmith::cuda
