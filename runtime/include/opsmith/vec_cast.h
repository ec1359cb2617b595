// Part of vec.h: conversions, by the rules of the scalar cast.
#pragma once

#include <opsmith/vec_arithmetic.h>

namespace opsmith {
inline namespace OPSMITH_TARGET {

template <class To, class T, int N, int... I>
OPSMITH_INLINE Vec<To, N> bitcast(OPSMITH_VEC(T) x) {
  static_assert(sizeof(To) == sizeof(T), "bitcast keeps the width");
  return OPSMITH_FROM_PARTS(OPSMITH_PART(x), Vec<To, N>);
}

// What N values of type S are held in while they are computed on.
template <class S, int N, int W = 1>
using lanes_t = std::conditional_t<std::is_same_v<S, bool>, Mask<W, N>, Vec<compute_t<S>, N>>;

template <class To, class T, int N>
OPSMITH_INLINE lanes_t<To, N, sizeof(T)> cast(const Vec<T, N>& x);

template <class To, int W, int N>
OPSMITH_INLINE lanes_t<To, N, W> cast(const Mask<W, N>& x) {
  if constexpr (std::is_same_v<To, bool>) {
    return x;
  } else {
    return select(x, lanes_t<To, N>(1), lanes_t<To, N>());
  }
}

namespace casting {

template <int Width>
using floating_t =
    std::conditional_t<Width == 2, float16, std::conditional_t<Width == 4, float, double>>;

template <class To, template <int> class Lane, class T, int N, int... I>
OPSMITH_INLINE Vec<To, N> resize(const Vec<T, N>& x, native::Indices<I...>) {
  return OPSMITH_FROM_PARTS(
      (native::resize<Lane, sizeof(To), sizeof(T), N, I>(native::Access::parts(x))), Vec<To, N>);
}

// Changes the width of the lanes, read as members of the family Lane.
template <class To, template <int> class Lane, class T, int N>
OPSMITH_INLINE Vec<To, N> resize(const Vec<T, N>& x) {
  return resize<To, Lane>(x, native::Parts<sizeof(To), N>{});
}

// Between floats and the bits of a half or float8 type.
template <class S, int N>
OPSMITH_INLINE Vec<float, N> from_bits(const Vec<unsigned_t<sizeof(S)>, N>& bits) {
  if constexpr (is_float8<S>) {
    const auto scaled = rounding::float8_to_float16_bits<S>(cast<uint16_t>(bits));
    return from_bits<float16>(scaled) * Vec<float, N>(rounding::kFloat8Scale<S>);
  } else if constexpr (std::is_same_v<S, float16>) {
    return resize<float, floating_t>(bits);
  } else {
    return rounding::from_half_bits<S>(cast<uint32_t>(bits));
  }
}

template <class S, int N>
OPSMITH_INLINE Vec<unsigned_t<sizeof(S)>, N> to_bits(const Vec<float, N>& x) {
  if constexpr (is_float8<S>) {
    return cast<uint8_t>(rounding::to_float8_bits<S>(x));
  } else if constexpr (std::is_same_v<S, float16>) {
    return resize<uint16_t, floating_t>(x);
  } else {
    return cast<uint16_t>(rounding::to_half_bits<S>(x));
  }
}

// Adding this to a whole double of under 51 bits leaves that number in the low bits of the sum.
inline constexpr double kIntegerBias = 0x1.8p52;

template <class To, class T, int N, int... I>
OPSMITH_INLINE Vec<To, N> integer_to_float(OPSMITH_VEC(T) x) {
  if constexpr (sizeof(To) == sizeof(T)) {
    return OPSMITH_FROM_PARTS((native::to_float<To, T>(OPSMITH_PART(x))), Vec<To, N>);
  } else if constexpr (sizeof(To) == 8) {
    const Vec<double, N> bias(kIntegerBias);
    return bitcast<double>(add(cast<int64_t>(x), bitcast<int64_t>(bias))) - bias;
  } else if constexpr (sizeof(T) == 8) {
    return cast<float>(rounding::double_for_float<T>(x));
  } else {
    return cast<float>(cast<int32_t>(x));
  }
}

template <class T, int N, int... I>
OPSMITH_INLINE Vec<signed_t<sizeof(T)>, N> truncate(OPSMITH_VEC(T) x) {
  return OPSMITH_FROM_PARTS(native::truncate<T>(OPSMITH_PART(x)), Vec<signed_t<sizeof(T)>, N>);
}

template <class To, class T, int N>
OPSMITH_INLINE Vec<To, N> float_to_integer(const Vec<T, N>& x) {
  using Floats = Vec<T, N>;
  using Result = Vec<To, N>;
  if constexpr (sizeof(To) < sizeof(T)) {
    // `greater` turns NaN into its second operand, which for an unsigned type is already right.
    const Floats number = std::is_signed_v<To> ? select(x == x, x, Floats()) : x;
    const Floats clamped = lesser(greater(number, Floats(kLeast<To>)), Floats(kGreatest<To>));
    if constexpr (sizeof(T) == 8 && kRegisterBytes == 32) {
      return cast<To>(bitcast<int64_t>(trunc(clamped) + Floats(kIntegerBias)));
    } else {
      return cast<To>(truncate(clamped));
    }
  } else if constexpr (sizeof(To) == sizeof(T) && std::is_signed_v<To>) {
    const auto too_large = x >= Floats(-T(kLeast<To>));
    return select(x == x, select(too_large, Result(kGreatest<To>), truncate(x)), Result());
  } else if constexpr (sizeof(T) == 4) {
    return cast<To>(cast<double>(x));
  } else {
    const auto top_bit = x >= Floats(0x1p63);
    const auto rest = cast<int64_t>(select(top_bit, x - Floats(0x1p63), greater(x, Floats())));
    return bit_or(bitcast<To>(rest), select(top_bit, Result(To{1} << 63), Result()));
  }
}

}  // namespace casting

template <class To, class T, int N>
OPSMITH_INLINE lanes_t<To, N, sizeof(T)> cast(const Vec<T, N>& x) {
  if constexpr (std::is_same_v<To, T>) {
    return x;
  } else if constexpr (std::is_same_v<To, bool>) {
    return x != Vec<T, N>();
  } else if constexpr (std::is_same_v<To, bfloat16>) {
    return rounding::from_half_bits<To>(rounding::to_half_bits<To>(rounding::float_for_half<T>(x)));
  } else if constexpr (is_storage_only<To>) {
    return casting::from_bits<To>(casting::to_bits<To>(rounding::float_for_half<T>(x)));
  } else if constexpr (is_float<To> && is_float<T>) {
    return casting::resize<To, casting::floating_t>(x);
  } else if constexpr (is_float<To>) {
    return casting::integer_to_float<To>(x);
  } else if constexpr (is_float<T>) {
    return casting::float_to_integer<To>(x);
  } else if constexpr (std::is_signed_v<T>) {
    return casting::resize<To, signed_t>(x);
  } else {
    return casting::resize<To, unsigned_t>(x);
  }
}

// No target divides integers in vectors. A float twice as wide gives the exact quotient.
template <class T, int N, int... I>
OPSMITH_INLINE if_integer<T, Vec<T, N>> quotient(OPSMITH_VEC(T) a, const Vec<T, N>& b) {
  using V = Vec<T, N>;
  if constexpr (sizeof(T) <= 2 || std::is_same_v<T, int32_t>) {
    using F = std::conditional_t<sizeof(T) <= 2, float, double>;
    const V whole = cast<T>(cast<int32_t>(cast<F>(a) / cast<F>(b)));
    const V wrapped = std::is_same_v<T, int32_t> ? select(b == V(T(-1)), negate(a), whole) : whole;
    return select(b == V(), V(), wrapped);
  } else {
    return OPSMITH_FROM_PARTS(
        native::quotient<T>(OPSMITH_PART(a), OPSMITH_PART(b), N / sizeof...(I)), V);
  }
}

}  // namespace OPSMITH_TARGET
}  // namespace opsmith
