// Part of portability.h: what the two targets with 16-byte registers share.
#pragma once

#include <opsmith/portability_flags.h>

namespace opsmith {
inline namespace OPSMITH_TARGET {
namespace native {

template <class T>
OPSMITH_INLINE Reg<T> blend(Flags<sizeof(T)> flags, Reg<T> a, Reg<T> b) {
  using Bits = Flags<sizeof(T)>;
  return Reg<T>((flags & Bits(a)) | (~flags & Bits(b)));
}

// Whether any of the first `Count` flags is set.
template <int W, int Count>
OPSMITH_INLINE bool any_flag(Flags<W> flags) {
  const auto words = Reg<uint64_t>(flags);
  if constexpr (W * Count == 16) {
    return (words[0] | words[1]) != 0;
  } else {
    return words[0] << (64 - 8 * W * Count) != 0;
  }
}

// The whole products of the low 4 bytes of each lane.
OPSMITH_INLINE Reg<uint64_t> multiply_words(Reg<uint64_t> a, Reg<uint64_t> b) {
  return (a & 0xffffffff) * (b & 0xffffffff);
}

// The target defines these: both work on the low lanes, between float and double or float16.
template <class To, class From>
Reg<To> widen_float(Reg<From> x);
template <class To, class From>
Reg<To> narrow_float(Reg<From> x);

// Converts the register's `Slice`th group of lanes to a wider type.
template <class To, class From, int Slice>
OPSMITH_INLINE Reg<To> widen(Reg<From> x) {
  constexpr int kRatio = sizeof(To) / sizeof(From);
  if constexpr (is_float<To>) {
    return widen_float<To, From>(bytes_from<8 * Slice>(x));
  } else if constexpr (kRatio == 2) {
    Reg<From> extension{};
    if constexpr (std::is_signed_v<From>) extension = Reg<From>(x < 0);
    return Reg<To>(shuffle<sizeof(From), Interleave<Slice, kLanes<From>>>(x, extension));
  } else {
    using Middle = resized_t<From, sizeof(To) / 2>;
    return widen<To, Middle, Slice % 2>(widen<Middle, From, Slice / 2>(x));
  }
}

// Converts to a type of half the width, into the low half of the register.
template <class To, class From>
OPSMITH_INLINE Reg<To> narrow(Reg<From> x) {
  if constexpr (is_float<From>) {
    return narrow_float<To, From>(x);
  } else {
    return wrap_pair<To>(x, x);
  }
}

template <class To, class From, bool Fits>
OPSMITH_INLINE Reg<To> narrow_pair(Reg<From> low, Reg<From> high) {
  if constexpr (is_float<From>) {
    return join_low_halves(narrow<To, From>(low), narrow<To, From>(high));
  } else {
    return wrap_pair<To>(low, high);
  }
}

template <class To, class From>
OPSMITH_INLINE Reg<To> to_float(Reg<From> x) {
  return __builtin_convertvector(x, Reg<To>);
}

// Loads `Count` bytes, a power of two.
template <int Count>
OPSMITH_INLINE Bytes load_low(const char* source) {
  if constexpr (Count == 16) {
    return read<Bytes>(source);
  } else {
    return Bytes(Reg<uint64_t>{read<unsigned_t<Count>>(source), 0});
  }
}

// Loads `count` > 0 bytes or a whole register, whichever is less, over `rest`. W divides `count`.
template <int W>
OPSMITH_OUT_OF_LINE Bytes load_first(const char* source, int count, Bytes rest) {
  if (count >= 16) return read<Bytes>(source);
  const auto words = count > 8
                         ? Reg<uint64_t>{read<uint64_t>(source), read_short(source + 8, count - 8)}
                         : Reg<uint64_t>{read_short(source, count), 0};
  return lane_numbers<int8_t>() < int8_t(count) ? Bytes(words) : rest;
}

template <int W>
OPSMITH_OUT_OF_LINE void store_first(char* target, int count, Bytes x) {
  const auto words = Reg<uint64_t>(x);
  if (count <= 8) return write_short(target, words[0], count);
  write(target, words[0]);
  write_short(target + 8, words[1], opsmith::lesser(count - 8, 8));
}

// Neither target has a gather instruction, nor gains from keeping a table in registers.
inline constexpr int kTableRegisters = 0;

template <class T>
OPSMITH_INLINE Reg<T> gather(const T* table, Reg<signed_t<sizeof(T)>> index) {
  if constexpr (sizeof(T) == 4) {
    return Reg<T>{table[index[0]], table[index[1]], table[index[2]], table[index[3]]};
  } else {
    return Reg<T>{table[index[0]], table[index[1]]};
  }
}

template <class T>
Reg<T> permute(Reg<T> table, Reg<signed_t<sizeof(T)>> index);

// Nor do they bypass the cache.
OPSMITH_INLINE void stream(char* target, Bytes x) { write(target, x); }
OPSMITH_INLINE void finish_streams() {}

}  // namespace native
}  // namespace OPSMITH_TARGET
}  // namespace opsmith
