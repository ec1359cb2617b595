// Part of scalar.h: arithmetic and choices.
#pragma once

#include <opsmith/scalar_types.h>

namespace opsmith {
inline namespace OPSMITH_TARGET {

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

}  // namespace OPSMITH_TARGET
}  // namespace opsmith
