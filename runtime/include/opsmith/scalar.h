// Element types, and the operations that generated code applies to one element at a time.
// Shared by CPU kernels, the core and CUDA. vec.h gives the same names to vectors.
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

// ---- Types --------------------------------------------------------------------------------------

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

// ---- Floats -------------------------------------------------------------------------------------

#define OPSMITH_FLOAT_FUNCTION(name, libc) \
  template <class T>                       \
  OPSMITH_INLINE if_float<T> name(T x) {   \
    if constexpr (sizeof(T) == 4) {        \
      return OPSMITH_LIBC(libc##f)(x);     \
    } else {                               \
      return OPSMITH_LIBC(libc)(x);        \
    }                                      \
  }
OPSMITH_FLOAT_FUNCTION(sqrt, sqrt)
OPSMITH_FLOAT_FUNCTION(floor, floor)
OPSMITH_FLOAT_FUNCTION(ceil, ceil)
OPSMITH_FLOAT_FUNCTION(trunc, trunc)
OPSMITH_FLOAT_FUNCTION(round_even, rint)
OPSMITH_FLOAT_FUNCTION(abs, fabs)
#undef OPSMITH_FLOAT_FUNCTION

template <class T>
OPSMITH_INLINE if_float<T> fma(T a, T b, T c) {
  if constexpr (sizeof(T) == 4) {
    return OPSMITH_LIBC(fmaf)(a, b, c);
  } else {
    return OPSMITH_LIBC(fma)(a, b, c);
  }
}

// ---- Integers, which wrap -----------------------------------------------------------------------

// Unsigned, and wide enough that C++ does not promote it to int.
template <class T>
using wrapping_t = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

#define OPSMITH_INTEGER_FUNCTION(name, op)          \
  template <class T>                                \
  OPSMITH_INLINE if_integer<T> name(T a, T b) {     \
    return T(wrapping_t<T>(a) op wrapping_t<T>(b)); \
  }
OPSMITH_INTEGER_FUNCTION(add, +)
OPSMITH_INTEGER_FUNCTION(subtract, -)
OPSMITH_INTEGER_FUNCTION(multiply, *)
OPSMITH_INTEGER_FUNCTION(bit_and, &)
OPSMITH_INTEGER_FUNCTION(bit_or, |)
OPSMITH_INTEGER_FUNCTION(bit_xor, ^)
#undef OPSMITH_INTEGER_FUNCTION

template <class T>
OPSMITH_INLINE if_integer<T> bit_not(T a) {
  return T(~a);
}

template <class T>
OPSMITH_INLINE if_integer<T> negate(T a) {
  return subtract(T(0), a);
}

template <class T>
OPSMITH_INLINE if_integer<T> abs(T a) {
  return std::is_unsigned_v<T> || a > 0 ? a : negate(a);
}

// Truncates, and gives 0 where b is 0.
template <class T>
OPSMITH_INLINE if_integer<T> quotient(T a, T b) {
  if (b == 0) return 0;
  return std::is_signed_v<T> && b == T(-1) ? negate(a) : T(a / b);
}

// Counts are taken modulo the width.
template <class T>
OPSMITH_INLINE if_integer<T> shift_left(T a, typename TypeTag<T>::type count) {
  return T(wrapping_t<T>(a) << (count & (8 * sizeof(T) - 1)));
}

template <class T>
OPSMITH_INLINE if_integer<T> shift_right(T a, typename TypeTag<T>::type count) {
  return T(a >> (count & (8 * sizeof(T) - 1)));
}

// ---- Choices ------------------------------------------------------------------------------------

// For Arm, Clang turns a comparison with a constant and a choice into fminnm or fmaxnm, which
// differ on a signalling NaN. So it must not see that the two use the same value.
template <class T>
OPSMITH_INLINE T compared(T x) {
#if defined(__clang__) && defined(__aarch64__) && !defined(__CUDACC__)
  if constexpr (!std::is_integral_v<T>) asm("" : "+w"(x));
#endif
  return x;
}

// Both give b where either is NaN.
template <class T>
OPSMITH_INLINE if_number<T> lesser(T a, T b) {
  return compared(a) < compared(b) ? a : b;
}

template <class T>
OPSMITH_INLINE if_number<T> greater(T a, T b) {
  return compared(a) > compared(b) ? a : b;
}

template <class T>
OPSMITH_INLINE T select(bool condition, T a, T b) {
  return condition ? a : b;
}

OPSMITH_INLINE bool any(bool condition) { return condition; }

template <class T>
OPSMITH_INLINE T lookup(const T* table, int32_t index) {
  return table[index];
}

// ---- Conversions --------------------------------------------------------------------------------

template <class To, class From>
OPSMITH_INLINE if_number<From, To> bitcast(From x) {
  static_assert(sizeof(To) == sizeof(From), "bitcast keeps the width");
  To result;
  OPSMITH_LIBC(memcpy)(&result, &x, sizeof(To));
  return result;
}

// A float saturates to an integer, and NaN gives 0. An integer wraps. A cast to a half or float8
// type rounds once, and gives the value as a float.
template <class To, class From>
OPSMITH_INLINE std::enable_if_t<std::is_arithmetic_v<From>, compute_t<To>> cast(From x);

// These have no branches, so that they serve a scalar or a Vec alike.
namespace rounding {

// Clears the low `Bits` of an unsigned 64-bit integer, and sets the next if any was set. Rounding
// that to fewer digits gives what rounding the original would.
template <int Bits, class U>
OPSMITH_INLINE U to_odd(U x) {
  const U low((uint64_t{1} << Bits) - 1);
  return bit_and(bit_or(x, add(bit_and(x, low), low)), bit_not(low));
}

// A double that rounds to any narrower float as the 64-bit integer would. T is x's element type.
template <class T, class X>
OPSMITH_INLINE auto double_for_float(X x) {
  const X odd = cast<T>(to_odd<11>(cast<uint64_t>(x)));
  const auto excess = shift_right(cast<uint64_t>(abs(x)), 53);
  return cast<double>(select(cast<bool>(excess), odd, x));
}

// A float that rounds to any half or float8 type as x would. T is x's element type.
template <class T, class X>
OPSMITH_INLINE auto float_for_half(X x) {
  if constexpr (std::is_same_v<T, double>) {
    // The 13 digits that remain fit a float, wherever a half type does not round them to zero.
    return cast<float>(bitcast<double>(to_odd<40>(bitcast<uint64_t>(x))));
  } else if constexpr (is_float<T> || sizeof(T) < 4) {
    return cast<float>(x);
  } else if constexpr (sizeof(T) == 4) {
    return float_for_half<double>(cast<double>(x));
  } else {
    return float_for_half<double>(double_for_float<T>(x));
  }
}

// From the bits of half type S, held in a uint32. As in hardware, a float16 NaN becomes quiet.
template <class S, class U>
OPSMITH_INLINE auto from_half_bits(U bits) {
  if constexpr (std::is_same_v<S, bfloat16>) {
    return bitcast<float>(shift_left(bits, 16));
  } else {
    using F = decltype(bitcast<float>(bits));
    const U magnitude = bit_and(bits, U(0x7fff));
    const U moved = shift_left(magnitude, 13);
    const U subnormal = bitcast<uint32_t>(cast<float>(cast<int32_t>(magnitude)) * F(0x1p-24f));
    const U finite = select(magnitude < U(0x400), subnormal, add(moved, U(112 << 23)));
    const U special = bit_or(moved, select(magnitude == U(0x7c00), U(0x7f800000), U(0x7fc00000)));
    const U sign = shift_left(bit_xor(bits, magnitude), 16);
    return bitcast<float>(bit_or(sign, select(magnitude < U(0x7c00), finite, special)));
  }
}

// Drops the low `Bits` of a uint32, to the nearest with ties to even.
template <int Bits, class U>
OPSMITH_INLINE U shift_to_nearest(U x) {
  const U odd = bit_and(shift_right(x, Bits), U(1));
  return shift_right(add(add(x, U((1 << (Bits - 1)) - 1)), odd), Bits);
}

// The bits of the nearest value of half type S, held in a uint32. A NaN becomes quiet.
template <class S, class F>
OPSMITH_INLINE auto to_half_bits(F x) {
  const auto bits = bitcast<uint32_t>(x);
  using U = std::remove_const_t<decltype(bits)>;
  if constexpr (std::is_same_v<S, bfloat16>) {
    return select(x == x, shift_to_nearest<16>(bits), bit_or(shift_right(bits, 16), U(0x40)));
  } else {
    const F magnitude = lesser(abs(x), F(65536.0f));
    const U normal = shift_to_nearest<13>(subtract(bitcast<uint32_t>(magnitude), U(112 << 23)));
    // Floats from 0.5 up are spaced as subnormal halves are, so the addition does the rounding.
    const U subnormal = subtract(bitcast<uint32_t>(magnitude + F(0.5f)), U(126 << 23));
    const U nan = bit_or(bit_and(shift_right(bits, 13), U(0x3ff)), U(0x7e00));
    const U number = select(magnitude < F(0x1p-14f), subnormal, normal);
    return bit_or(bit_and(shift_right(bits, 16), U(0x8000)), select(x == x, number, nan));
  }
}

// The bits of a float16 that is a float8 value divided by kFloat8Scale. Both are held in a uint16.
template <class S, class U>
OPSMITH_INLINE U float8_to_float16_bits(U bits) {
  if constexpr (std::is_same_v<S, float8_e5m2>) {
    return shift_left(bits, 8);
  } else {
    const U moved = shift_left(add(bits, bit_and(bits, U(0x80))), 7);
    // Only NaN carries into the top bit of the exponent.
    return bit_or(moved, bit_and(add(moved, U(0x80)), U(0x4000)));
  }
}

template <class S>
inline constexpr float kFloat8Scale = std::is_same_v<S, float8_e5m2> ? 1 : 256;

// A uint32 whose low byte holds the nearest value of float8 type S.
template <class S, class F>
OPSMITH_INLINE auto to_float8_bits(F x) {
  using U = decltype(bitcast<uint32_t>(x));
  constexpr bool kSaturates = std::is_same_v<S, float8_e4m3fn>;
  constexpr uint32_t kFraction = kSaturates ? 3 : 2, kLeastNormal = 127 - (kSaturates ? 6 : 14);
  constexpr uint32_t kDropped = 23 - kFraction;
  const F magnitude = lesser(abs(x), F(kSaturates ? 448.0f : 65536.0f));
  const U power =
      greater(bit_and(bitcast<uint32_t>(magnitude), U(0x7f800000)), U(kLeastNormal << 23));
  // Floats near this one are spaced as the result's neighbours are, so the addition rounds, and
  // leaves the significand in the low bits. Those start at what corrects the exponent's bias.
  constexpr uint32_t kBias = (0 - ((kLeastNormal + kDropped) << kFraction)) & 0xff;
  const U sum =
      bitcast<uint32_t>(magnitude + bitcast<float>(add(power, U(kDropped << 23 | kBias))));
  const U number = add(sum, shift_right(sum, kDropped));
  const U sign = bit_and(shift_right(bitcast<uint32_t>(x), 24), U(0x80));
  return bit_or(sign, select(x == x, number, U(kSaturates ? 0x7f : 0x7e)));
}

}  // namespace rounding

// An element's value, in the type that it computes in.
template <class S>
OPSMITH_INLINE compute_t<S> widen(S element) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<S, float16>) {
    float result;
    asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(element.bits));
    return result;
  } else
#elif defined(__F16C__)
  if constexpr (std::is_same_v<S, float16>) {
    float result;
    asm("vmovd %1, %0\n\tvcvtph2ps %0, %0" : "=x"(result) : "r"(uint32_t{element.bits}));
    return result;
  } else
#endif
      if constexpr (is_half<S>) {
    return rounding::from_half_bits<S>(uint32_t{element.bits});
  } else if constexpr (is_float8<S>) {
    const float16 scaled{rounding::float8_to_float16_bits<S>(uint16_t{element.bits})};
    return widen(scaled) * rounding::kFloat8Scale<S>;
  } else {
    return element;
  }
}

// The element nearest to a value, with ties to even.
template <class S>
OPSMITH_INLINE S narrow(compute_t<S> value) {
  if constexpr (is_half<S>) {
    S element;
#ifdef __CUDA_ARCH__
    if constexpr (std::is_same_v<S, float16>) {
      asm("cvt.rn.f16.f32 %0, %1;" : "=h"(element.bits) : "f"(value));
    } else if constexpr (__CUDA_ARCH__ >= 800) {
      asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(element.bits) : "f"(value));
    } else
#elif defined(__F16C__)
    if constexpr (std::is_same_v<S, float16>) {
      uint32_t bits;
      asm("vcvtps2ph $0, %1, %1\n\tvmovd %1, %0" : "=r"(bits), "+x"(value));
      element.bits = uint16_t(bits);
    } else
#endif
    {
      element.bits = uint16_t(rounding::to_half_bits<S>(value));
    }
    return element;
  } else if constexpr (is_float8<S>) {
    return S{uint8_t(rounding::to_float8_bits<S>(value))};
  } else {
    return value;
  }
}

template <class To, class From>
OPSMITH_INLINE std::enable_if_t<std::is_arithmetic_v<From>, compute_t<To>> cast(From x) {
  if constexpr (is_storage_only<To>) {
    return widen(narrow<To>(rounding::float_for_half<From>(x)));
  } else if constexpr (is_float<From> && is_integer<To>) {
    // Where the greatest integer is not exact as a From, it rounds up to the first that overflows.
    if (x >= From(kGreatest<To>)) return kGreatest<To>;
    if (x > From(kLeast<To>)) return To(x);
    return x == x ? kLeast<To> : To(0);
  } else {
    return To(x);
  }
}

// ---- Memory, of any alignment -------------------------------------------------------------------

template <class S>
OPSMITH_INLINE compute_t<S> load(const char* source) {
  if constexpr (std::is_same_v<S, bool>) {
    return *source != 0;
  } else {
    S element;
    OPSMITH_LIBC(memcpy)(&element, source, sizeof(S));
    return widen(element);
  }
}

template <class S>
OPSMITH_INLINE void store(char* target, compute_t<S> value) {
  const S element = narrow<S>(value);
  OPSMITH_LIBC(memcpy)(target, &element, sizeof(S));
}

}  // namespace OPSMITH_TARGET
}  // namespace opsmith
