// Every access that a kernel makes to arrays and to shared memory, and the elements inside them.
#pragma once

#include <opsmith/cuda/launch.cuh>

// The host executor defines this to check each access.
#ifndef OPSMITH_OBSERVE
#define OPSMITH_OBSERVE(call)
#endif

namespace opsmith::cuda {

// ---- Accesses -----------------------------------------------------------------------------------

template <class T>
OPSMITH_DEVICE T read(const char* address) {
  OPSMITH_OBSERVE(observe_read(address, sizeof(T)));
  return *reinterpret_cast<const T*>(address);
}

template <class T>
OPSMITH_DEVICE void write(char* address, const T& value) {
  OPSMITH_OBSERVE(observe_write(address, sizeof(T)));
  *reinterpret_cast<T*>(address) = value;
}

// All threads of a warp make each access to shared memory, so that bank conflicts can be counted.
template <class T, int N>
OPSMITH_DEVICE T& shared_at(T (&array)[N], int slot) {
  OPSMITH_OBSERVE(observe_shared(slot, N, sizeof(T)));
  return array[slot];
}

// ---- Elements as bits ---------------------------------------------------------------------------

// The register that holds an element of `Size` bytes, with zeros above it.
template <int Size>
using bits_t = std::conditional_t<Size == 8, uint64_t, uint32_t>;

template <class S>
OPSMITH_DEVICE compute_t<S> decode(uint64_t bits) {
  const auto own = static_cast<unsigned_t<sizeof(S)>>(bits);
  if constexpr (is_storage_only<S>) {
    return widen(S{own});
  } else if constexpr (is_float<S>) {
    return bitcast<S>(own);
  } else {
    return static_cast<S>(own);
  }
}

template <class S>
OPSMITH_DEVICE bits_t<sizeof(S)> encode(compute_t<S> value) {
  if constexpr (is_storage_only<S>) {
    return narrow<S>(value).bits;
  } else if constexpr (is_float<S>) {
    return bitcast<bits_t<sizeof(S)>>(value);
  } else {
    return static_cast<unsigned_t<sizeof(S)>>(value);
  }
}

template <class S>
OPSMITH_DEVICE compute_t<S> read_element(const char* address) {
  return decode<S>(read<unsigned_t<sizeof(S)>>(address));
}

template <class S>
OPSMITH_DEVICE void write_element(char* address, compute_t<S> value) {
  write(address, static_cast<unsigned_t<sizeof(S)>>(encode<S>(value)));
}

// Rounds two values in one instruction, where there is one. That for e5m2 never gives an infinity.
template <class S>
OPSMITH_DEVICE uint32_t encode_pair(float low, float high) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  [[maybe_unused]] unsigned_t<2 * sizeof(S)> pair;
  if constexpr (std::is_same_v<S, float16>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
  } else if constexpr (std::is_same_v<S, bfloat16>) {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
  } else if constexpr (std::is_same_v<S, float8_e4m3fn> && __CUDA_ARCH__ >= 900) {
    asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
    return pair;
  } else
#endif
  {
    return encode<S>(low) | encode<S>(high) << 8 * sizeof(S);
  }
}

// ---- Packs: neighbouring elements that move in one access ---------------------------------------

template <int Bytes>
struct alignas(Bytes < 4 ? 4 : Bytes) Pack {
  uint32_t words[(Bytes + 3) / 4];

  template <int Size>
  OPSMITH_DEVICE bits_t<Size> get(int lane) const {
    if constexpr (Size == 8) {
      return words[2 * lane] | uint64_t{words[2 * lane + 1]} << 32;
    } else {
      return static_cast<unsigned_t<Size>>(words[lane * Size / 4] >> lane * Size % 4 * 8);
    }
  }

  // The lane must hold zeros.
  template <int Size>
  OPSMITH_DEVICE void put(int lane, bits_t<Size> bits) {
    if constexpr (Size == 8) {
      words[2 * lane] = static_cast<uint32_t>(bits);
      words[2 * lane + 1] = static_cast<uint32_t>(bits >> 32);
    } else {
      words[lane * Size / 4] |= bits << lane * Size % 4 * 8;
    }
  }
};

template <int Bytes>
OPSMITH_DEVICE Pack<Bytes> read_pack(const char* address) {
  if constexpr (Bytes < 4) {
    return {{read<unsigned_t<Bytes>>(address)}};
  } else {
    return read<Pack<Bytes>>(address);
  }
}

template <int Bytes>
OPSMITH_DEVICE void write_pack(char* address, const Pack<Bytes>& pack) {
#ifdef __CUDA_ARCH__
  // Spelled out, since nvcc may split a store whose words come from different branches.
  if constexpr (Bytes == kPack) {
    asm volatile(
        "st.global.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(__cvta_generic_to_global(address)),
        "r"(pack.words[0]), "r"(pack.words[1]), "r"(pack.words[2]), "r"(pack.words[3])
        : "memory");
  } else
#endif
      if constexpr (Bytes < 4) {
    write(address, static_cast<unsigned_t<Bytes>>(pack.words[0]));
  } else {
    write(address, pack);
  }
}

template <class S, int N>
OPSMITH_DEVICE Pack<N * sizeof(S)> encode_pack(const compute_t<S> (&values)[N]) {
  Pack<N * sizeof(S)> pack{};
  if constexpr (is_storage_only<S>) {
#pragma unroll
    for (int pair = 0; pair < N / 2; ++pair) {
      pack.template put<2 * sizeof(S)>(pair,
                                       encode_pair<S>(values[2 * pair], values[2 * pair + 1]));
    }
  } else {
#pragma unroll
    for (int lane = 0; lane < N; ++lane)
      pack.template put<sizeof(S)>(lane, encode<S>(values[lane]));
  }
  return pack;
}

}  // namespace opsmith::cuda
