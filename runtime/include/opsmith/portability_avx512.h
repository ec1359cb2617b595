// Part of portability.h: AVX-512 F, BW, DQ and VL. Flags are bits in the mask registers.
#pragma once

#include <opsmith/portability_x86.h>

namespace opsmith {
inline namespace OPSMITH_TARGET {
namespace native {

// Stands for the flag of a lane of W bytes.
template <int W>
struct flag_t {
  char lane[W];
};
template <int W>
struct Register<flag_t<W>> {
  using type = unsigned_t<8 / W>;
};
template <int W>
using Flags = Reg<flag_t<W>>;

// The lane types that the builtins are declared with.
template <class T>
using Builtin = Reg<std::conditional_t<
    is_float<T>, T,
    std::conditional_t<sizeof(T) == 1, char,
                       std::conditional_t<sizeof(T) == 8, long long, signed_t<sizeof(T)>>>>>;

template <Comparison How, class T>
OPSMITH_INLINE Flags<sizeof(T)> compare(Reg<T> left, Reg<T> right) {
  const auto a = Builtin<T>(left), b = Builtin<T>(right);
  constexpr auto kAll = kGreatest<Flags<sizeof(T)>>;
  constexpr int kCurrentRounding = 4;
#define OPSMITH_COMPARE(Lane, name)      \
  if constexpr (std::is_same_v<T, Lane>) \
    return __builtin_ia32_##name##512_mask(a, b, How & 7, kAll);
  OPSMITH_COMPARE(int8_t, cmpb)
  OPSMITH_COMPARE(int16_t, cmpw)
  OPSMITH_COMPARE(int32_t, cmpd)
  OPSMITH_COMPARE(int64_t, cmpq)
  OPSMITH_COMPARE(uint8_t, ucmpb)
  OPSMITH_COMPARE(uint16_t, ucmpw)
  OPSMITH_COMPARE(uint32_t, ucmpd)
  OPSMITH_COMPARE(uint64_t, ucmpq)
#undef OPSMITH_COMPARE
  if constexpr (std::is_same_v<T, float>) {
    return __builtin_ia32_cmpps512_mask(a, b, How, kAll, kCurrentRounding);
  }
  if constexpr (std::is_same_v<T, double>) {
    return __builtin_ia32_cmppd512_mask(a, b, How, kAll, kCurrentRounding);
  }
}

template <class T>
OPSMITH_INLINE Reg<T> blend(Flags<sizeof(T)> flags, Reg<T> where_set, Reg<T> where_clear) {
  const auto a = Builtin<T>(where_set), b = Builtin<T>(where_clear);
#ifdef __clang__
#define OPSMITH_BLEND(lane) Reg<T>(__builtin_ia32_select##lane##_512(flags, a, b))
#else
#define OPSMITH_BLEND(lane) Reg<T>(__builtin_ia32_blendm##lane##_512_mask(b, a, flags))
#endif
  if constexpr (std::is_same_v<T, float>) return OPSMITH_BLEND(ps);
  if constexpr (std::is_same_v<T, double>) return OPSMITH_BLEND(pd);
  if constexpr (is_integer<T> && sizeof(T) == 1) return OPSMITH_BLEND(b);
  if constexpr (is_integer<T> && sizeof(T) == 2) return OPSMITH_BLEND(w);
  if constexpr (is_integer<T> && sizeof(T) == 4) return OPSMITH_BLEND(d);
  if constexpr (is_integer<T> && sizeof(T) == 8) return OPSMITH_BLEND(q);
#undef OPSMITH_BLEND
}

// Zero where a flag is clear.
template <class T>
OPSMITH_INLINE Reg<T> keep(Flags<sizeof(T)> flags, Reg<T> x) {
  return blend<T>(flags, x, Reg<T>{});
}

template <class T>
OPSMITH_INLINE Reg<T> increment(Flags<sizeof(T)> flags, Reg<T> x) {
  return blend<T>(flags, x + 1, x);
}

// Given plain operators, GCC moves the flags to general registers and back.
#define OPSMITH_ON_FLAGS(name, ...)                                    \
  if constexpr (W == 1) return __builtin_ia32_##name##di(__VA_ARGS__); \
  if constexpr (W == 2) return __builtin_ia32_##name##si(__VA_ARGS__); \
  if constexpr (W == 4) return __builtin_ia32_##name##hi(__VA_ARGS__); \
  if constexpr (W == 8) return __builtin_ia32_##name##qi(__VA_ARGS__)

template <int W>
OPSMITH_INLINE Flags<W> flags_and(Flags<W> a, Flags<W> b) {
  OPSMITH_ON_FLAGS(kand, a, b);
}

template <int W>
OPSMITH_INLINE Flags<W> flags_or(Flags<W> a, Flags<W> b) {
  OPSMITH_ON_FLAGS(kor, a, b);
}

template <int W>
OPSMITH_INLINE Flags<W> flags_xor(Flags<W> a, Flags<W> b) {
  OPSMITH_ON_FLAGS(kxor, a, b);
}

template <int W>
OPSMITH_INLINE Flags<W> flags_not(Flags<W> flags) {
  OPSMITH_ON_FLAGS(knot, flags);
}

// Whether any of the first `Count` flags is set.
template <int W, int Count>
OPSMITH_INLINE bool any_flag(Flags<W> flags) {
  return (flags & ~uint64_t{0} >> (64 - Count)) != 0;
}

template <int W>
OPSMITH_INLINE Flags<W> splat_flag(bool value) {
  return Flags<W>(-int(value));
}

template <int W>
OPSMITH_INLINE bool flag(Flags<W> flags, int lane) {
  return flags >> lane & 1;
}

template <int W>
OPSMITH_INLINE Flags<W> with_flag(Flags<W> flags, int lane, bool value) {
  return Flags<W>((flags & ~(uint64_t{1} << lane)) | uint64_t{value} << lane);
}

#undef OPSMITH_ON_FLAGS

template <class T>
inline constexpr bool is_flag = std::is_same_v<T, flag_t<sizeof(T)>>;

template <class To, class From, int Slice>
OPSMITH_INLINE Reg<To> widen(Reg<From> x) {
  if constexpr (is_flag<From>) {
    // Clang would take the flags apart in a vector register.
    Reg<To> result;
    asm("kshiftrq %2, %1, %0" : "=k"(result) : "k"(x), "n"(Slice * kLanes<To>));
    return result;
  } else {
    return widen_numbers<To, From, Slice>(x);
  }
}

template <class To, class From>
OPSMITH_INLINE Reg<To> narrow(Reg<From> x) {
  if constexpr (is_flag<From>) {
    return x;
  } else {
    return narrow_numbers<To, From>(x);
  }
}

template <class To, class From, bool Fits>
OPSMITH_INLINE Reg<To> narrow_pair(Reg<From> low, Reg<From> high) {
  if constexpr (is_float<From> || is_float<To> || (is_integer<To> && sizeof(To) == 1)) {
    return join_low_halves(narrow<To, From>(low), narrow<To, From>(high));
  } else if constexpr (is_integer<To>) {
    return wrap_pair<To>(low, high);
  } else if constexpr (sizeof(To) == 1) {
    return __builtin_ia32_kunpckdi(high, low);
  } else if constexpr (sizeof(To) == 2) {
    return __builtin_ia32_kunpcksi(high, low);
  } else {
    return __builtin_ia32_kunpckhi(high, low);
  }
}

template <class To, class From>
OPSMITH_INLINE Reg<To> to_float(Reg<From> x) {
  return __builtin_convertvector(x, Reg<To>);
}

// To the signed integer of the same width. It saturates below, but may not above or on NaN.
template <class T>
OPSMITH_INLINE Reg<signed_t<sizeof(T)>> truncate(Reg<T> x) {
  Reg<signed_t<sizeof(T)>> result;
  if constexpr (sizeof(T) == 4) {
    asm("vcvttps2dq %1, %0" : "=v"(result) : "v"(x));
  } else {
    asm("vcvttpd2qq %1, %0" : "=v"(result) : "v"(x));
  }
  return result;
}

OPSMITH_INLINE uint64_t first_flags(int count) {
  return __builtin_ia32_bzhi_di(~uint64_t{0}, opsmith::lesser(count, 64));
}

#ifdef __clang__
using MaskedAddress = Reg<char>*;
#else
using MaskedAddress = char*;
#endif

// Loads `count` > 0 bytes or a whole register, whichever is less, over `rest`. W divides `count`.
template <int W>
OPSMITH_INLINE Bytes load_first(const char* source, int count, Bytes rest) {
  return Bytes(
      __builtin_ia32_loaddquqi512_mask(MaskedAddress(source), Reg<char>(rest), first_flags(count)));
}

template <int W>
OPSMITH_INLINE void store_first(char* target, int count, Bytes x) {
  __builtin_ia32_storedquqi512_mask(MaskedAddress(target), Reg<char>(x), first_flags(count));
}

template <class T>
OPSMITH_INLINE Reg<T> gather(const T* table, Reg<signed_t<sizeof(T)>> index) {
  using R = Builtin<signed_t<sizeof(T)>>;
  if constexpr (sizeof(T) == 4) {
    return Reg<T>(__builtin_ia32_gathersiv16si(R{}, table, R(index), -1, 4));
  } else {
    return Reg<T>(__builtin_ia32_gatherdiv8di(R{}, table, R(index), -1, 8));
  }
}

}  // namespace native
}  // namespace OPSMITH_TARGET
}  // namespace opsmith
