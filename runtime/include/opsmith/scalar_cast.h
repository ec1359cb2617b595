// Part of scalar.h: conversions, and the loads and stores that make them.
#pragma once

#include <opsmith/scalar_arithmetic.h>

namespace opsmith {
inline namespace OPSMITH_TARGET {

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

// Those of these that leave their argument's type open serve a scalar or a Vec alike.
namespace rounding {

// Clears the low `Bits` of an integer, and sets the next if any was set. Rounding that to fewer
// digits gives what rounding the original would.
template <int Bits, class X>
OPSMITH_INLINE X to_odd(X x) {
  const X low((int64_t{1} << Bits) - 1);
  return bit_and(bit_or(x, add(bit_and(x, low), low)), bit_not(low));
}

// A float as wide as the integer x, which rounds to any narrower one as x would. T is x's element
// type.
template <class T, class X>
OPSMITH_INLINE auto float_for_narrower(X x) {
  constexpr int kDigits = sizeof(T) == 4 ? 24 : 53;
  const auto excess = shift_right(cast<unsigned_t<sizeof(T)>>(abs(x)), kDigits);
  const X exact = select(excess == decltype(excess)(0), x, to_odd<8 * sizeof(T) - kDigits>(x));
  return cast<std::conditional_t<sizeof(T) == 4, float, double>>(exact);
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
    return float_for_narrower<T>(x);
  } else {
    return float_for_half<double>(float_for_narrower<T>(x));
  }
}

// From the bits of half type S. As in hardware, a float16 NaN becomes quiet.
template <class S>
OPSMITH_INLINE float from_half_bits(uint32_t bits) {
  if constexpr (std::is_same_v<S, bfloat16>) {
    return bitcast<float>(bits << 16);
  } else {
    const uint32_t magnitude = bits & 0x7fff, moved = magnitude << 13;
    const uint32_t subnormal = bitcast<uint32_t>(float(int32_t(magnitude)) * 0x1p-24f);
    const uint32_t finite = magnitude < 0x400 ? subnormal : moved + (112 << 23);
    const uint32_t special = moved | (magnitude == 0x7c00 ? 0x7f800000 : 0x7fc00000);
    return bitcast<float>((bits ^ magnitude) << 16 | (magnitude < 0x7c00 ? finite : special));
  }
}

// Rounds a uint32 at its low `Bits`, to the nearest with ties to even. They then hold anything.
template <int Bits, class U>
OPSMITH_INLINE U to_nearest(U x) {
  const U odd = bit_and(shift_right(x, Bits), U(1));
  return add(add(x, U((1 << (Bits - 1)) - 1)), odd);
}

// A uint32 whose high half is the nearest bfloat16. A NaN becomes quiet.
template <class F>
OPSMITH_INLINE auto to_bfloat16_on_top(F x) {
  const auto bits = bitcast<uint32_t>(x);
  return select(x == x, to_nearest<16>(bits), bit_or(bits, decltype(bits)(0x400000)));
}

// The bits of the nearest value of half type S. A NaN becomes quiet.
template <class S>
OPSMITH_INLINE uint16_t to_half_bits(float x) {
  if constexpr (std::is_same_v<S, bfloat16>) {
    return uint16_t(to_bfloat16_on_top(x) >> 16);
  } else {
    const uint32_t bits = bitcast<uint32_t>(x);
    const float magnitude = lesser(abs(x), 65536.0f);
    const uint32_t normal = to_nearest<13>(bitcast<uint32_t>(magnitude) - (112 << 23)) >> 13;
    // Floats from 0.5 up are spaced as subnormal halves are, so the addition does the rounding.
    const uint32_t subnormal = bitcast<uint32_t>(magnitude + 0.5f) - (126 << 23);
    const uint32_t nan = (bits >> 13 & 0x3ff) | 0x7e00;
    const uint32_t number = magnitude < 0x1p-14f ? subnormal : normal;
    return uint16_t((bits >> 16 & 0x8000) | (x == x ? number : nan));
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
    return rounding::from_half_bits<S>(element.bits);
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
      element.bits = rounding::to_half_bits<S>(value);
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
#if defined(__AVX2__) && !defined(__CUDA_ARCH__)
    // Subscripts come this way. The instruction gives the least integer for whatever does not fit.
    if constexpr (std::is_same_v<To, int64_t>) {
      int64_t whole;
      if constexpr (sizeof(From) == 4) {
        asm("vcvttss2si %1, %0" : "=r"(whole) : "x"(x));
      } else {
        asm("vcvttsd2si %1, %0" : "=r"(whole) : "x"(x));
      }
      if (__builtin_expect(whole != kLeast<To>, 1)) return whole;
    }
#endif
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
