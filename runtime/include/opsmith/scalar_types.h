// Part of scalar.h: the element types, and the way from a dtype to each.
#pragma once

#include <opsmith/abi.h>

#include <type_traits>

// Each instruction set has its own namespace, so the linker never mixes their inline functions.
#ifndef OPSMITH_TARGET
#define OPSMITH_TARGET baseline
#endif

#ifdef __CUDACC__
#define OPSMITH_INLINE __host__ __device__ __forceinline__
#define OPSMITH_LIBC(name) ::name
#else
#define OPSMITH_INLINE inline __attribute__((always_inline))
#define OPSMITH_LIBC(name) __builtin_##name
#endif

// Calls X(dtype, storage type) for every dtype.
#define OPSMITH_FOR_EACH_DTYPE(X)                    \
  X(OPSMITH_BOOL, bool)                              \
  X(OPSMITH_UINT8, uint8_t)                          \
  X(OPSMITH_INT8, int8_t)                            \
  X(OPSMITH_INT16, int16_t)                          \
  X(OPSMITH_INT32, int32_t)                          \
  X(OPSMITH_INT64, int64_t)                          \
  X(OPSMITH_FLOAT16, ::opsmith::float16)             \
  X(OPSMITH_BFLOAT16, ::opsmith::bfloat16)           \
  X(OPSMITH_FLOAT32, float)                          \
  X(OPSMITH_FLOAT64, double)                         \
  X(OPSMITH_FLOAT8_E4M3FN, ::opsmith::float8_e4m3fn) \
  X(OPSMITH_FLOAT8_E5M2, ::opsmith::float8_e5m2)

namespace opsmith {
inline namespace OPSMITH_TARGET {

// The half and float8 types are storage only: they are read as float, and rounded on the way out.
struct float16 {
  uint16_t bits;
};

struct bfloat16 {
  uint16_t bits;
};

// It has no infinity, so whatever is too large for it becomes 448.
struct float8_e4m3fn {
  uint8_t bits;
};

struct float8_e5m2 {
  uint8_t bits;
};

template <class S>
inline constexpr bool is_half = std::is_same_v<S, float16> || std::is_same_v<S, bfloat16>;
template <class S>
inline constexpr bool is_float8 =
    std::is_same_v<S, float8_e4m3fn> || std::is_same_v<S, float8_e5m2>;
template <class S>
inline constexpr bool is_storage_only = is_half<S> || is_float8<S>;
template <class T>
inline constexpr bool is_float = std::is_same_v<T, float> || std::is_same_v<T, double>;
template <class T>
inline constexpr bool is_integer = std::is_integral_v<T> && !std::is_same_v<T, bool>;

template <class S>
using compute_t = std::conditional_t<is_storage_only<S>, float, S>;

template <int Bytes>
using signed_t = std::conditional_t<
    Bytes == 1, int8_t,
    std::conditional_t<Bytes == 2, int16_t, std::conditional_t<Bytes == 4, int32_t, int64_t>>>;
template <int Bytes>
using unsigned_t = std::make_unsigned_t<signed_t<Bytes>>;

template <class T>
inline constexpr T kGreatest = T(~uint64_t{0} >> (64 - 8 * sizeof(T) + std::is_signed_v<T>));
template <class T>
inline constexpr T kLeast = T(~kGreatest<T>);

template <class T, class Result = T>
using if_integer = std::enable_if_t<is_integer<T>, Result>;
template <class T, class Result = T>
using if_float = std::enable_if_t<is_float<T>, Result>;
template <class T, class Result = T>
using if_number = std::enable_if_t<is_float<T> || is_integer<T>, Result>;

template <class S>
struct TypeTag {
  using type = S;
};

template <class S>
inline constexpr opsmith_dtype kDType =
#define OPSMITH_MATCH(name, Storage) std::is_same_v<S, Storage> ? name:
    OPSMITH_FOR_EACH_DTYPE(OPSMITH_MATCH) OPSMITH_DTYPE_COUNT;
#undef OPSMITH_MATCH

// Returns visitor(TypeTag<S>{}), where S is the storage type of `dtype`.
template <class Visitor>
constexpr auto visit_dtype(opsmith_dtype dtype, Visitor&& visitor) {
  switch (dtype) {
    default:
#define OPSMITH_VISIT(name, S) \
  case name:                   \
    return visitor(TypeTag<S>{});
      OPSMITH_FOR_EACH_DTYPE(OPSMITH_VISIT)
#undef OPSMITH_VISIT
  }
}

OPSMITH_INLINE constexpr int size_of(opsmith_dtype dtype) {
#define OPSMITH_SIZE(name, S) dtype == name ? int(sizeof(S)):
  return OPSMITH_FOR_EACH_DTYPE(OPSMITH_SIZE) 0;
#undef OPSMITH_SIZE
}

}  // namespace OPSMITH_TARGET
}  // namespace opsmith
