// Part of vec.h: the quotient of integers. No target has that for vectors, so each way here
// multiplies by an inverse, which compilers take out of a loop in which the divisor is uniform.
#pragma once

#include <opsmith/vec_cast.h>

namespace opsmith {
inline namespace OPSMITH_TARGET {

namespace division {

// An inverse of this errs upwards. Its product with a whole float that has three bits to spare is
// then never below a whole quotient, and never reaches the next.
template <class F>
inline constexpr F kAboveOne = sizeof(F) == 4 ? 1 + 0x1p-23 : 1 + 0x1p-52;

template <class T, class F, int N>
OPSMITH_INLINE Vec<T, N> short_quotient(const Vec<F, N>& a, const Vec<F, N>& b) {
  return casting::truncate_short<T>(a * (Vec<F, N>(kAboveOne<F>) / b));
}

template <class T>
OPSMITH_OUT_OF_LINE native::Reg<T> lane_by_lane(native::Reg<T> a, native::Reg<T> b) {
  for (int lane = 0; lane < native::kLanes<T>; ++lane) a[lane] = quotient<T>(a[lane], b[lane]);
  return a;
}

// The top 64 bits of the product.
template <int N, int... I>
OPSMITH_INLINE Vec<uint64_t, N> multiply_high(OPSMITH_VEC(uint64_t) x, uint64_t factor) {
  const auto part = [low = native::splat(factor), top = native::splat(factor >> 32)](auto a) {
    using native::multiply_words;
    const auto middle = multiply_words(a >> 32, low) + (multiply_words(a, low) >> 32);
    const auto carry = multiply_words(a, top) + (middle & 0xffffffff);
    return multiply_words(a >> 32, top) + (middle >> 32) + (carry >> 32);
  };
  return OPSMITH_FROM_PARTS(part(OPSMITH_PART(x)), Vec<uint64_t, N>);
}

// These two give anything for a divisor of zero.
template <class T, int N, int... I>
OPSMITH_INLINE Vec<T, N> by_lanes(OPSMITH_VEC(T) a, const Vec<T, N>& b) {
  using namespace casting;
  if constexpr (sizeof(T) <= 2) {
    return short_quotient<T>(cast<float>(a), cast<float>(b));
  } else {
    if constexpr (sizeof(T) == 8) {
      if (__builtin_expect(any(cast<bool>(bit_or(excess(a), excess(b)))), 0)) {
        return OPSMITH_FROM_PARTS(lane_by_lane<T>(OPSMITH_PART(a), OPSMITH_PART(b)), Vec<T, N>);
      }
    }
    return short_quotient<T>(short_to_double(a), short_to_double(b));
  }
}

template <class T, int N>
OPSMITH_INLINE Vec<T, N> by_number(const Vec<T, N>& a, T b) {
  using namespace casting;
  using Sizes = Vec<uint64_t, N>;
  const uint64_t divisor = greater<uint64_t>(abs(b), 1), whole_inverse = ~uint64_t{0} / divisor;
  const Vec<double, N> inverse(kAboveOne<double> / double(b));
  if (!any(cast<bool>(excess(a)))) return truncate_short<T>(short_to_double(a) * inverse);
  // Barrett's estimate, which is at most 1 too small.
  const Sizes size = cast<uint64_t>(abs(a)), estimate = multiply_high(size, whole_inverse);
  const Sizes rest = subtract(size, multiply(estimate, Sizes(divisor)));
  const auto whole = cast<T>(increment(rest > Sizes(divisor - 1), estimate));
  if constexpr (std::is_unsigned_v<T>) return whole;
  return select(bit_xor(a, Vec<T, N>(b)) < Vec<T, N>(), negate(whole), whole);
}

}  // namespace division

template <class T, int N>
OPSMITH_INLINE if_integer<T, Vec<T, N>> quotient(const Vec<T, N>& a, const Vec<T, N>& b) {
  return keep(cast<bool>(b), division::by_lanes(a, b));
}

template <class T, int N>
OPSMITH_INLINE if_integer<T, Vec<T, N>> quotient(const Vec<T, N>& a, typename TypeTag<T>::type b) {
  if constexpr (sizeof(T) == 8) {
    return keep(cast<bool>(Vec<T, N>(b)), division::by_number(a, b));
  } else {
    return quotient(a, Vec<T, N>(b));
  }
}

}  // namespace OPSMITH_TARGET
}  // namespace opsmith
