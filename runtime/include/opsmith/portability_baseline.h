// Part of portability.h: any processor. What has no portable vector spelling runs lane by lane,
// out of line so that kernels stay small.
#pragma once

#include <opsmith/portability_128.h>

namespace opsmith {
inline namespace OPSMITH_TARGET {
namespace native {

template <class T>
OPSMITH_INLINE Reg<T> lesser(Reg<T> a, Reg<T> b) {
  return compared(a) < compared(b) ? a : b;
}

template <class T>
OPSMITH_INLINE Reg<T> greater(Reg<T> a, Reg<T> b) {
  return compared(a) > compared(b) ? a : b;
}

template <class T>
OPSMITH_OUT_OF_LINE Reg<T> fma(Reg<T> a, Reg<T> b, Reg<T> c) {
  for (int lane = 0; lane < kLanes<T>; ++lane) a[lane] = opsmith::fma<T>(a[lane], b[lane], c[lane]);
  return a;
}

template <class T>
OPSMITH_OUT_OF_LINE Reg<T> sqrt(Reg<T> x) {
  for (int lane = 0; lane < kLanes<T>; ++lane) x[lane] = opsmith::sqrt<T>(x[lane]);
  return x;
}

template <Rounding How, class T>
OPSMITH_OUT_OF_LINE Reg<T> round(Reg<T> x) {
  for (int lane = 0; lane < kLanes<T>; ++lane) {
    if constexpr (How == kNearest) x[lane] = round_even<T>(x[lane]);
    if constexpr (How == kDown) x[lane] = floor<T>(x[lane]);
    if constexpr (How == kUp) x[lane] = ceil<T>(x[lane]);
    if constexpr (How == kTowardZero) x[lane] = trunc<T>(x[lane]);
  }
  return x;
}

template <class To, class From>
OPSMITH_OUT_OF_LINE Reg<To> widen_float(Reg<From> x) {
  Reg<To> result{};
  for (int lane = 0; lane < kLanes<To>; ++lane) result[lane] = opsmith::widen(From{x[lane]});
  return result;
}

template <class To, class From>
OPSMITH_OUT_OF_LINE Reg<To> narrow_float(Reg<From> x) {
  Reg<To> result{};
  for (int lane = 0; lane < kLanes<From>; ++lane) {
    if constexpr (is_half<To>) {
      result[lane] = opsmith::narrow<To>(x[lane]).bits;
    } else {
      result[lane] = To(x[lane]);
    }
  }
  return result;
}

template <class V>
V pick_bytes(const char* table, V index);

// To the signed integer of the same width. It saturates below, but may not above or on NaN.
template <class T>
OPSMITH_OUT_OF_LINE Reg<signed_t<sizeof(T)>> truncate(Reg<T> x) {
  using Integer = signed_t<sizeof(T)>;
  Reg<Integer> result{};
  for (int lane = 0; lane < kLanes<T>; ++lane) result[lane] = cast<Integer, T>(x[lane]);
  return result;
}

}  // namespace native
}  // namespace OPSMITH_TARGET
}  // namespace opsmith
