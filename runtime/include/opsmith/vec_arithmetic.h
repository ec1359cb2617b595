// Part of vec.h: arithmetic and comparisons.
#pragma once

#include <opsmith/vec_types.h>

namespace opsmith {
inline namespace OPSMITH_TARGET {

// Each defines a function for the lane types that `allowed` accepts. `part` computes one register
// of the result, from the registers a and b.
#define OPSMITH_UNARY(allowed, name, part)                            \
  template <class T, int N, int... I>                                 \
  OPSMITH_INLINE allowed<T, Vec<T, N>> name(OPSMITH_VEC(T) operand) { \
    const auto& a = native::Access::parts(operand);                   \
    return OPSMITH_FROM_PARTS(part, Vec<T, N>);                       \
  }
#define OPSMITH_BINARY(allowed, name, part)                                                \
  template <class T, int N, int... I>                                                      \
  OPSMITH_INLINE allowed<T, Vec<T, N>> name(OPSMITH_VEC(T) left, const Vec<T, N>& right) { \
    const auto &a = native::Access::parts(left), &b = native::Access::parts(right);        \
    return OPSMITH_FROM_PARTS(part, Vec<T, N>);                                            \
  }

namespace native {
// A register as unsigned integers, on which arithmetic wraps.
template <class T>
using Bits = Reg<unsigned_t<sizeof(T)>>;
}  // namespace native

// ---- Floats -------------------------------------------------------------------------------------

OPSMITH_BINARY(if_float, operator+, a[I] + b[I])
OPSMITH_BINARY(if_float, operator-, a[I] - b[I])
OPSMITH_BINARY(if_float, operator*, a[I] * b[I])
OPSMITH_BINARY(if_float, operator/, a[I] / b[I])
OPSMITH_BINARY(if_float, lesser, native::lesser<T>(a[I], b[I]))
OPSMITH_BINARY(if_float, greater, native::greater<T>(a[I], b[I]))
OPSMITH_UNARY(if_float, operator-, -a[I])
OPSMITH_UNARY(if_float, abs, native::Bits<T>(a[I]) & kGreatest<signed_t<sizeof(T)>>)
OPSMITH_UNARY(if_float, sqrt, native::sqrt<T>(a[I]))
OPSMITH_UNARY(if_float, floor, (native::round<native::kDown, T>(a[I])))
OPSMITH_UNARY(if_float, ceil, (native::round<native::kUp, T>(a[I])))
OPSMITH_UNARY(if_float, trunc, (native::round<native::kTowardZero, T>(a[I])))
OPSMITH_UNARY(if_float, round_even, (native::round<native::kNearest, T>(a[I])))

template <class T, int N, int... I>
OPSMITH_INLINE if_float<T, Vec<T, N>> fma(OPSMITH_VEC(T) a, const Vec<T, N>& b,
                                          const Vec<T, N>& c) {
  return OPSMITH_FROM_PARTS(native::fma<T>(OPSMITH_PART(a), OPSMITH_PART(b), OPSMITH_PART(c)),
                            Vec<T, N>);
}

// ---- Integers -----------------------------------------------------------------------------------

OPSMITH_BINARY(if_integer, add, native::Bits<T>(a[I]) + native::Bits<T>(b[I]))
OPSMITH_BINARY(if_integer, subtract, native::Bits<T>(a[I]) - native::Bits<T>(b[I]))
OPSMITH_BINARY(if_integer, multiply, native::Bits<T>(a[I]) * native::Bits<T>(b[I]))
OPSMITH_BINARY(if_integer, bit_and, a[I] & b[I])
OPSMITH_BINARY(if_integer, bit_or, a[I] | b[I])
OPSMITH_BINARY(if_integer, bit_xor, a[I] ^ b[I])
OPSMITH_BINARY(if_integer, lesser, a[I] < b[I] ? a[I] : b[I])
OPSMITH_BINARY(if_integer, greater, a[I] > b[I] ? a[I] : b[I])
OPSMITH_BINARY(if_integer, shift_right, (native::shift<T, false>(a[I], b[I])))
OPSMITH_BINARY(if_integer, shift_left,
               (native::shift<unsigned_t<sizeof(T)>, true>(native::Bits<T>(a[I]),
                                                           native::Bits<T>(b[I]))))
OPSMITH_UNARY(if_integer, bit_not, ~a[I])
OPSMITH_UNARY(if_integer, negate, -native::Bits<T>(a[I]))

#undef OPSMITH_UNARY
#undef OPSMITH_BINARY

template <class T, int N>
OPSMITH_INLINE if_integer<T, Vec<T, N>> abs(const Vec<T, N>& a) {
  return std::is_signed_v<T> ? greater(a, negate(a)) : a;
}

template <class T, int N, int... I>
OPSMITH_INLINE if_integer<T, Vec<T, N>> shift_left(OPSMITH_VEC(T) a, int count) {
  count &= 8 * sizeof(T) - 1;
  return OPSMITH_FROM_PARTS(native::Bits<T>(OPSMITH_PART(a)) << count, Vec<T, N>);
}

template <class T, int N, int... I>
OPSMITH_INLINE if_integer<T, Vec<T, N>> shift_right(OPSMITH_VEC(T) a, int count) {
  count &= 8 * sizeof(T) - 1;
  return OPSMITH_FROM_PARTS(OPSMITH_PART(a) >> count, Vec<T, N>);
}

// ---- Comparisons --------------------------------------------------------------------------------

#define OPSMITH_COMPARISON(op, how)                                                                \
  template <class T, int N, int... I>                                                              \
  OPSMITH_INLINE Mask<sizeof(T), N> operator op(OPSMITH_VEC(T) a, const Vec<T, N>& b) {            \
    return OPSMITH_FROM_PARTS((native::compare<native::how, T>(OPSMITH_PART(a), OPSMITH_PART(b))), \
                              Mask<sizeof(T), N>);                                                 \
  }
OPSMITH_COMPARISON(==, kEqual)
OPSMITH_COMPARISON(!=, kNotEqual)
OPSMITH_COMPARISON(<, kLess)
OPSMITH_COMPARISON(<=, kLessEqual)
OPSMITH_COMPARISON(>, kGreater)
OPSMITH_COMPARISON(>=, kGreaterEqual)
#undef OPSMITH_COMPARISON

}  // namespace OPSMITH_TARGET
}  // namespace opsmith
