// Part of portability.h: flags held as lanes of all ones or all zeros, on every target but AVX-512.
#pragma once

namespace opsmith {
inline namespace OPSMITH_TARGET {
namespace native {

template <int W>
using flag_t = signed_t<W>;
template <int W>
using Flags = Reg<flag_t<W>>;

template <Comparison How, class T>
OPSMITH_INLINE Flags<sizeof(T)> compare(Reg<T> a, Reg<T> b) {
  using Result = Flags<sizeof(T)>;
  if constexpr (How == kEqual) return Result(a == b);
  if constexpr (How == kNotEqual) return Result(a != b);
  if constexpr (How == kLess) return Result(a < b);
  if constexpr (How == kLessEqual) return Result(a <= b);
  if constexpr (How == kGreater) return Result(a > b);
  if constexpr (How == kGreaterEqual) return Result(a >= b);
}

#define OPSMITH_FLAGS_FUNCTION(name, op)                 \
  template <int W>                                       \
  OPSMITH_INLINE Flags<W> name(Flags<W> a, Flags<W> b) { \
    return a op b;                                       \
  }
OPSMITH_FLAGS_FUNCTION(flags_and, &)
OPSMITH_FLAGS_FUNCTION(flags_or, |)
OPSMITH_FLAGS_FUNCTION(flags_xor, ^)
#undef OPSMITH_FLAGS_FUNCTION

template <int W>
OPSMITH_INLINE Flags<W> flags_not(Flags<W> flags) {
  return ~flags;
}

// Zero where a flag is clear.
template <class T>
OPSMITH_INLINE Reg<T> keep(Flags<sizeof(T)> flags, Reg<T> x) {
  return Reg<T>(flags & Flags<sizeof(T)>(x));
}

template <class T>
OPSMITH_INLINE Reg<T> increment(Flags<sizeof(T)> flags, Reg<T> x) {
  return x - Reg<T>(flags);
}

template <int W>
OPSMITH_INLINE Flags<W> splat_flag(bool value) {
  return splat(flag_t<W>(-int(value)));
}

template <int W>
OPSMITH_INLINE bool flag(Flags<W> flags, int lane) {
  return flags[lane] != 0;
}

template <int W>
OPSMITH_INLINE Flags<W> with_flag(Flags<W> flags, int lane, bool value) {
  flags[lane] = -int(value);
  return flags;
}

}  // namespace native
}  // namespace OPSMITH_TARGET
}  // namespace opsmith
