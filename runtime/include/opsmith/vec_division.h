// Part of vec.h: the quotient of integers. No target has that for vectors, so floats stand in.
//
// They multiply by the inverse of b. So where b is the same for every element, compilers take the
// division out of the loop.
#pragma once

#include <opsmith/vec_cast.h>

namespace opsmith {
inline namespace OPSMITH_TARGET {

namespace division {

// Of whole floats with three bits to spare. The inverse errs upwards, so the product is never below
// a whole quotient, and never reaches the next.
template <class T, class F, int N>
OPSMITH_INLINE Vec<T, N> short_quotient(const Vec<F, N>& a, const Vec<F, N>& b) {
  const Vec<F, N> above_one(sizeof(F) == 4 ? 1 + 0x1p-23 : 1 + 0x1p-52);
  return casting::truncate_short<T>(a * (above_one / b));
}

// Two estimates, of which the first is good to 2^17 and the second to 1. Neither is too large,
// since the inverse errs downwards by more than four roundings can add.
template <int N>
OPSMITH_INLINE Vec<uint64_t, N> long_quotient(const Vec<uint64_t, N>& a,
                                              const Vec<uint64_t, N>& b) {
  using namespace casting;
  const auto inverse = Vec<double, N>(1 - 0x1p-50) / cast<double>(b);
  const auto first =
      shift_left(truncate_short<uint64_t>(short_to_double(shift_right(a, 14)) * inverse), 14);
  const auto rest = subtract(a, multiply(first, b));
  const auto second = truncate_short<uint64_t>(cast<double>(rest) * inverse);
  return increment(subtract(rest, multiply(second, b)) >= b, add(first, second));
}

template <class T, int N>
OPSMITH_INLINE Vec<T, N> by_nonzero(const Vec<T, N>& a, const Vec<T, N>& b) {
  using namespace casting;
  if constexpr (sizeof(T) <= 2) {
    return short_quotient<T>(cast<float>(a), cast<float>(b));
  } else {
    if constexpr (sizeof(T) == 8) {
      if (any(cast<bool>(bit_or(excess(a), excess(b))))) {
        const auto size = cast<T>(long_quotient(cast<uint64_t>(abs(a)), cast<uint64_t>(abs(b))));
        return std::is_signed_v<T> ? select(bit_xor(a, b) < Vec<T, N>(), negate(size), size) : size;
      }
    }
    return short_quotient<T>(short_to_double(a), short_to_double(b));
  }
}

}  // namespace division

template <class T, int N>
OPSMITH_INLINE if_integer<T, Vec<T, N>> quotient(const Vec<T, N>& a, const Vec<T, N>& b) {
  return keep(!(b == Vec<T, N>()), division::by_nonzero(a, b));
}

}  // namespace OPSMITH_TARGET
}  // namespace opsmith
