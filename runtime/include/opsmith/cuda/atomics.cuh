// Updates that other threads may make at once. Each rounds exactly as the CPU's does.
#pragma once

#include <opsmith/updates.h>

#include <opsmith/cuda/operands.cuh>

namespace opsmith::cuda {

template <class S, class Update>
OPSMITH_DEVICE void update_alone(char* address, compute_t<S> value) {
  write_element<S>(address, Update::apply(read_element<S>(address), value));
}

// Swaps the aligned word that holds the element. A neighbour's bytes go back as they were, and no
// word straddles two allocations.
template <class S, class Update>
OPSMITH_DEVICE void update_by_swapping(char* address, compute_t<S> value) {
  using Word = std::conditional_t<sizeof(S) == 8, unsigned long long, unsigned>;
  const int before = sizeof(S) < 4 ? reinterpret_cast<uintptr_t>(address) % 4 : 0;
  const Word mask = Word{kGreatest<unsigned_t<sizeof(S)>>} << 8 * before;
  Word* const word = reinterpret_cast<Word*>(address - before);
  OPSMITH_OBSERVE(observe_read(address, sizeof(S)));
  for (Word seen = *static_cast<volatile Word*>(word);;) {
    const Word bits = encode<S>(Update::apply(decode<S>(seen >> 8 * before), value));
    const Word wanted = (seen & ~mask) | bits << 8 * before;
    if (wanted == seen) return;
    const Word found = atomicCAS(word, seen, wanted);
    if (found == seen) return;
    seen = found;
  }
}

// Returns false if the hardware has no such addition, or would round it differently.
template <class S>
OPSMITH_DEVICE bool add_natively([[maybe_unused]] char* address,
                                 [[maybe_unused]] compute_t<S> value) {
  if constexpr (std::is_same_v<S, float>) {
    // It flushes subnormal numbers. Beside a value this large they round away, and no sum is one.
    if (abs(value) < 0x1p-100f) return false;
    atomicAdd(reinterpret_cast<float*>(address), value);
    return true;
  } else if constexpr (std::is_same_v<S, double>) {
    atomicAdd(reinterpret_cast<double*>(address), value);
    return true;
  } else if constexpr (is_integer<S> && sizeof(S) >= 4) {
    using Word = std::conditional_t<sizeof(S) == 8, unsigned long long, unsigned>;
    atomicAdd(reinterpret_cast<Word*>(address), static_cast<Word>(value));
    return true;
#ifdef __CUDA_ARCH__
  } else if constexpr (std::is_same_v<S, float16> || (is_half<S> && __CUDA_ARCH__ >= 900)) {
    // It takes the value as a half, so it serves only where that loses nothing.
    const S half = narrow<S>(value);
    if (widen(half) != value) return false;
    const size_t global = __cvta_generic_to_global(address);
    if constexpr (std::is_same_v<S, float16>) {
      asm volatile("red.global.add.noftz.f16 [%0], %1;" ::"l"(global), "h"(half.bits) : "memory");
    } else {
      asm volatile("red.global.add.noftz.bf16 [%0], %1;" ::"l"(global), "h"(half.bits) : "memory");
    }
    return true;
#endif
  } else {
    return false;
  }
}

template <class S, class Update>
OPSMITH_DEVICE void update_atomically(char* address, compute_t<S> value) {
  if constexpr (std::is_same_v<Update, AddTo>) {
    if (!add_natively<S>(address, value)) update_by_swapping<S, Update>(address, value);
  } else if constexpr (is_integer<S> && sizeof(S) >= 4) {
    using Word = std::conditional_t<sizeof(S) == 8, long long, int>;
    if constexpr (std::is_same_v<Update, RaiseTo>) {
      atomicMax(reinterpret_cast<Word*>(address), Word{value});
    } else {
      atomicMin(reinterpret_cast<Word*>(address), Word{value});
    }
  } else {
    update_by_swapping<S, Update>(address, value);
  }
}

}  // namespace opsmith::cuda
