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
    return keep(x, lanes_t<To, N>(1));
  }
}

namespace casting {

template <int Width>
using floating_t =
    std::conditional_t<Width == 2, float16, std::conditional_t<Width == 4, float, double>>;

template <int Width>
using int32_or_double_t = std::conditional_t<Width == 4, int32_t, double>;
template <int Width>
using float_or_int64_t = std::conditional_t<Width == 4, float, int64_t>;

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

// ---- Between floats and the bits of a half or float8 type ---------------------------------------

template <int N, int... I>
OPSMITH_INLINE Vec<float, N> from_bfloat16(const Vec<uint16_t, N>& bits, native::Indices<I...>) {
  return OPSMITH_FROM_PARTS(native::widen_to_top<I % 2>(native::Access::parts(bits)[I / 2]),
                            Vec<float, N>);
}

// Split into halves, the floats round twice as many to an instruction.
template <int N, int... I>
OPSMITH_INLINE Vec<uint16_t, N> to_bfloat16(const Vec<float, N>& x, native::Indices<I...>) {
  using Halves = Vec<uint16_t, N>;
  constexpr int kNext = N > native::kLanes<float>;
  const auto& parts = native::Access::parts(x);
  const auto low =
      OPSMITH_FROM_PARTS(native::halves<0>(parts[2 * I], parts[2 * I + kNext]), Halves);
  const auto top =
      OPSMITH_FROM_PARTS(native::halves<1>(parts[2 * I], parts[2 * I + kNext]), Halves);
  const auto past_tie = bit_or(bit_xor(low, Halves(0x8000)), bit_and(top, Halves(1)));
  const auto size = bit_or(bit_and(top, Halves(0x7fff)), lesser(low, Halves(1)));
  const auto is_nan = bitcast<int16_t>(size) > Vec<int16_t, N>(0x7f80);
  const auto rounds_up = bitcast<int16_t>(past_tie) > Vec<int16_t, N>();
  return select(is_nan, bit_or(top, Halves(0x40)), increment(rounds_up, top));
}

template <class S, int N>
OPSMITH_INLINE Vec<float, N> from_bits(const Vec<unsigned_t<sizeof(S)>, N>& bits) {
  if constexpr (is_float8<S>) {
    const auto scaled = rounding::float8_to_float16_bits<S>(cast<uint16_t>(bits));
    return from_bits<float16>(scaled) * Vec<float, N>(rounding::kFloat8Scale<S>);
  } else if constexpr (std::is_same_v<S, float16>) {
    return resize<float, floating_t>(bits);
  } else {
    return from_bfloat16(bits, native::Parts<sizeof(float), N>{});
  }
}

template <class S, int N>
OPSMITH_INLINE Vec<unsigned_t<sizeof(S)>, N> to_bits(const Vec<float, N>& x) {
  if constexpr (is_float8<S>) {
    return cast<uint8_t>(rounding::to_float8_bits<S>(x));
  } else if constexpr (std::is_same_v<S, float16>) {
    return resize<uint16_t, floating_t>(x);
  } else {
    return to_bfloat16(x, native::Parts<sizeof(S), N>{});
  }
}

// ---- Between integers and floats ----------------------------------------------------------------

// An integer is short if its size is below this, as nearly all are. It then lies in the low bits of
// its sum with kShortBias, which converts it faster than a target with no instruction for that can.
inline constexpr double kShortBelow = 0x1p50, kShortBias = 0x1.8p52;

// Nonzero in the lanes of a 64-bit integer that are not short.
template <class T, int N>
OPSMITH_INLINE Vec<uint64_t, N> excess(const Vec<T, N>& x) {
  if constexpr (std::is_signed_v<T>) {
    return shift_right(bitcast<uint64_t>(add(x, Vec<T, N>(T(kShortBelow)))), 51);
  } else {
    return shift_right(x, 50);
  }
}

template <class T, int N, int... I>
OPSMITH_INLINE Vec<floating_t<sizeof(T)>, N> to_float(OPSMITH_VEC(T) x) {
  using To = floating_t<sizeof(T)>;
  return OPSMITH_FROM_PARTS((native::to_float<To, T>(OPSMITH_PART(x))), Vec<To, N>);
}

template <class T, int N, int... I>
OPSMITH_INLINE Vec<signed_t<sizeof(T)>, N> truncate(OPSMITH_VEC(T) x) {
  return OPSMITH_FROM_PARTS(native::truncate<T>(OPSMITH_PART(x)), Vec<signed_t<sizeof(T)>, N>);
}

template <class T>
inline constexpr bool fits_int32 = sizeof(T) < 4 || std::is_same_v<T, int32_t>;

template <class T, int N>
OPSMITH_INLINE Vec<double, N> short_to_double(const Vec<T, N>& x) {
  if constexpr (native::kConvertsInt32AndDouble && fits_int32<T>) {
    return resize<double, int32_or_double_t>(cast<int32_t>(x));
  } else if constexpr (native::kConvertsInt64AndDouble) {
    return to_float(cast<int64_t>(x));
  } else {
    const Vec<double, N> bias(kShortBias);
    return bitcast<double>(add(cast<int64_t>(x), bitcast<int64_t>(bias))) - bias;
  }
}

// Truncates floats whose whole parts are short, and fit To or else are the size of its least value.
// Where To has under 4 bytes, NaN gives 0.
template <class To, class T, int N>
OPSMITH_INLINE Vec<To, N> truncate_short(const Vec<T, N>& x) {
  if constexpr (sizeof(T) == 8 && native::kConvertsInt32AndDouble && fits_int32<To>) {
    return cast<To>(resize<int32_t, int32_or_double_t>(x));
  } else if constexpr (sizeof(T) == 4 || native::kConvertsInt64AndDouble) {
    return cast<To>(truncate(x));
  } else {
    const Vec<double, N> bias(kShortBias);
    return cast<To>(subtract(bitcast<int64_t>(trunc(x) + bias), bitcast<int64_t>(bias)));
  }
}

template <class To, class T, int N>
OPSMITH_INLINE Vec<To, N> integer_to_float(const Vec<T, N>& x) {
  if constexpr (sizeof(To) == sizeof(T)) {
    return to_float(x);
  } else if constexpr (sizeof(To) == 8) {
    return short_to_double(x);
  } else if constexpr (std::is_same_v<T, int64_t> && native::kConvertsFloatAndInt64) {
    return resize<float, float_or_int64_t>(x);
  } else if constexpr (sizeof(T) == 8) {
    if constexpr (!native::kConvertsInt64AndDouble) {
      if (__builtin_expect(!any(cast<bool>(excess(x))), 1)) return cast<float>(short_to_double(x));
    }
    return cast<float>(rounding::float_for_narrower<T>(x));
  } else {
    return cast<float>(cast<int32_t>(x));
  }
}

// Corrects what the target's own truncation makes of NaN, and of a float that is too large.
template <class To, class T, int N>
OPSMITH_INLINE Vec<To, N> with_limits(const Vec<T, N>& x, const Vec<To, N>& truncated) {
  const auto too_large = x >= Vec<T, N>(-T(kLeast<To>));
  return keep(x == x, select(too_large, Vec<To, N>(kGreatest<To>), truncated));
}

template <class To, class T, int N>
OPSMITH_INLINE Vec<To, N> saturate(const Vec<T, N>& x) {
  using Floats = Vec<T, N>;
  using Result = Vec<To, N>;
  if constexpr (sizeof(To) < sizeof(T)) {
    const Floats number = sizeof(To) < 4 ? x : keep(x == x, x);
    return truncate_short<To>(greater(Floats(kLeast<To>), lesser(Floats(kGreatest<To>), number)));
  } else if constexpr (sizeof(To) == sizeof(T) && std::is_signed_v<To>) {
    return with_limits(x, truncate(x));
  } else if constexpr (std::is_signed_v<To> && native::kConvertsFloatAndInt64) {
    return with_limits(x, resize<To, float_or_int64_t>(x));
  } else if constexpr (sizeof(T) == 4) {
    return saturate<To>(cast<double>(x));
  } else {
    const auto top_bit = x >= Floats(0x1p63);
    const auto rest = saturate<int64_t>(select(top_bit, x - Floats(0x1p63), greater(x, Floats())));
    return bit_or(bitcast<To>(rest), keep(top_bit, Result(To{1} << 63)));
  }
}

template <class To, class T, int N>
OPSMITH_INLINE Vec<To, N> float_to_integer(const Vec<T, N>& x) {
  if constexpr (std::is_same_v<To, int64_t> && !native::kConvertsInt64AndDouble) {
    const Vec<T, N> limit(sizeof(T) == 4 ? 0x1p31 : kShortBelow);
    if (__builtin_expect(!any(!(abs(x) < limit)), 1)) return truncate_short<To>(x);
  }
  return saturate<To>(x);
}

}  // namespace casting

template <class To, class T, int N>
OPSMITH_INLINE lanes_t<To, N, sizeof(T)> cast(const Vec<T, N>& x) {
  if constexpr (std::is_same_v<To, T>) {
    return x;
  } else if constexpr (std::is_same_v<To, bool>) {
    return x != Vec<T, N>();
  } else if constexpr (std::is_same_v<To, bfloat16>) {
    const auto on_top = rounding::to_bfloat16_on_top(rounding::float_for_half<T>(x));
    return bitcast<float>(bit_and(on_top, Vec<uint32_t, N>(0xffff0000)));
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

}  // namespace OPSMITH_TARGET
}  // namespace opsmith
