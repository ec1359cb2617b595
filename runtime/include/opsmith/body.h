// What a rendered body needs beside arithmetic, on the CPU and on a GPU alike.
#pragma once

#include <opsmith/abi.h>
#include <opsmith/scalar.h>
#include <string.h>

// Each body states all its traits, and a back end reads those that it needs.
#ifdef __clang__
#pragma clang diagnostic ignored "-Wunused-const-variable"
#endif

namespace opsmith {
inline namespace OPSMITH_TARGET {

template <class... Types>
struct TypeList {};

template <int... Values>
struct Numbers {};

template <class T>
inline constexpr T kInfinity = T(__builtin_huge_val());
template <class T>
inline constexpr T kNaN = T(__builtin_nan(""));

// A polynomial in a scalar or a Vec, with its coefficients from the highest power down.
template <class X, class T, class... Lower>
OPSMITH_INLINE X horner(const X& x, T highest, Lower... lower) {
  X total(highest);
  ((total = fma(total, x, X(lower))), ...);
  return total;
}

// Compilers move the code around a call to this out of the way, and then drop the call.
__attribute__((cold)) inline void mark_rare() {}

OPSMITH_INLINE void report(opsmith_fault& fault, int32_t check, int64_t index, int64_t size) {
#ifndef __CUDACC__
  mark_rare();
#endif
  if (fault.check == 0) fault = {check, index, size};
}

// A body's constructor reads its arguments before any branch on them, so each of these accepts
// None and an index out of range.

inline bool is_given(const opsmith_argument& argument) { return argument.tag != OPSMITH_IS_NONE; }

inline int64_t integer_of(const opsmith_argument& argument) {
  return is_given(argument) ? argument.integer : 0;
}

inline double real_of(const opsmith_argument& argument) {
  return is_given(argument) ? argument.real : 0;
}

inline bool string_is(const opsmith_argument& argument, const char* text) {
  return is_given(argument) && strcmp(static_cast<const char*>(argument.pointer), text) == 0;
}

// Of a list of ints, or of a tensor's shape.
inline int64_t length_of(const opsmith_argument& argument) {
  if (argument.tag != OPSMITH_IS_TENSOR) return integer_of(argument);
  return static_cast<const opsmith_view*>(argument.pointer)->ndim;
}

inline int64_t item_of(const opsmith_argument& argument, int64_t index) {
  if (index < 0 || index >= length_of(argument)) return 0;
  if (argument.tag != OPSMITH_IS_TENSOR)
    return static_cast<const int64_t*>(argument.pointer)[index];
  return static_cast<const opsmith_view*>(argument.pointer)->shape[index];
}

}  // namespace OPSMITH_TARGET
}  // namespace opsmith
