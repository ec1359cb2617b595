// Part of portability.h: AVX2 with FMA and F16C.
#pragma once

#include <opsmith/portability_flags.h>

#include <opsmith/portability_x86.h>

namespace opsmith {
inline namespace OPSMITH_TARGET {
namespace native {

using Chars = Reg<char>;

template <class T>
OPSMITH_INLINE Reg<T> blend(Flags<sizeof(T)> flags, Reg<T> a, Reg<T> b) {
  if constexpr (sizeof(T) == 8) {
    using R = Reg<double>;
    return Reg<T>(__builtin_ia32_blendvpd256(R(b), R(a), R(flags)));
  } else if constexpr (sizeof(T) == 4) {
    using R = Reg<float>;
    return Reg<T>(__builtin_ia32_blendvps256(R(b), R(a), R(flags)));
  } else {
    // Given the builtin, GCC would compare the flags with zero again.
    Reg<T> result;
    asm("vpblendvb %3, %2, %1, %0" : "=x"(result) : "x"(b), "x"(a), "x"(flags));
    return result;
  }
}

// Whether any of the first `Count` flags is set.
template <int W, int Count>
OPSMITH_INLINE bool any_flag(Flags<W> flags) {
  return uint32_t(__builtin_ia32_pmovmskb256(Chars(flags))) << (32 - W * Count) != 0;
}

template <class To, class From, int Slice>
OPSMITH_INLINE Reg<To> widen(Reg<From> x) {
  return widen_numbers<To, From, Slice>(x);
}

// Most shuffles keep within each half of a register. So narrowing works on the halves, as this
// pattern does, and then brings their results together.
struct EvenInHalves {
  static constexpr int source(int lane, int lanes) {
    const int quarter = lane / (lanes / 4);
    return lane % (lanes / 4) * 2 + quarter / 2 * lanes / 2 + quarter % 2 * lanes;
  }
};

template <class To, class From>
OPSMITH_INLINE Reg<To> narrow(Reg<From> x) {
  if constexpr (is_float<From>) {
    return narrow_numbers<To, From>(x);
  } else {
    const auto halves = shuffle<sizeof(To), EvenInHalves>(x, x);
    return Reg<To>(shuffle<8, Spread>(halves, halves));
  }
}

// `Fits` says that every lane, read as signed, keeps its value.
template <class To, class From, bool Fits>
OPSMITH_INLINE Reg<To> narrow_pair(Reg<From> low, Reg<From> high) {
  using Words = Reg<int16_t>;
  Reg<To> halves;
  if constexpr (is_float<From>) {
    return join_low_halves(narrow<To, From>(low), narrow<To, From>(high));
  } else if constexpr (sizeof(To) == 4) {
    asm("vshufps $0x88, %2, %1, %0" : "=x"(halves) : "x"(low), "x"(high));
  } else if constexpr (!Fits) {
    return wrap_pair<To>(low, high);
  } else if constexpr (sizeof(To) == 2) {
    halves = Reg<To>(__builtin_ia32_packssdw256(Reg<int32_t>(low), Reg<int32_t>(high)));
  } else {
    halves = Reg<To>(__builtin_ia32_packsswb256(Words(low), Words(high)));
  }
  if constexpr (!is_float<From>) return shuffle<8, Spread>(halves, halves);
}

// AVX2 cannot convert 64-bit integers. Each 32-bit half passes through the low digits of a double
// whose exponent gives those digits the right weight.
template <class To, class From>
OPSMITH_INLINE Reg<To> to_float(Reg<From> x) {
  if constexpr (sizeof(From) == 4) {
    return __builtin_convertvector(x, Reg<To>);
  } else {
    constexpr uint64_t kSign = std::is_signed_v<From> ? 0x80000000 : 0;
    const auto bits = Reg<uint64_t>(x);
    const auto high = Reg<double>((bits >> 32) ^ (bitcast<uint64_t>(0x1p84) | kSign));
    const auto low = Reg<double>((bits & 0xffffffff) | bitcast<uint64_t>(0x1p52));
    return (high - (0x1p84 + 0x1p32 * kSign + 0x1p52)) + low;
  }
}

// To the signed integer of the same width. It saturates below, but may not above or on NaN.
template <class T>
OPSMITH_INLINE Reg<signed_t<sizeof(T)>> truncate(Reg<T> x) {
  if constexpr (sizeof(T) == 4) {
    Reg<int32_t> result;
    asm("vcvttps2dq %1, %0" : "=v"(result) : "v"(x));
    return result;
  } else {
    const auto whole = round<kTowardZero, T>(greater<T>(x, splat(-0x1p63)));
    const auto high = round<kDown, T>(whole * 0x1p-32);
    const auto low = fma<T>(high, splat(-0x1p32), whole);
    using Bits = Reg<uint64_t>;
    return Reg<int64_t>(Bits(high + 0x1.8p52) << 32 | (Bits(low + 0x1p52) & 0xffffffff));
  }
}

// Loads `count` > 0 bytes or a whole register, whichever is less, over `rest`. W divides `count`.
template <int W>
OPSMITH_INLINE Bytes load_first(const char* source, int count, Bytes rest);
template <int W>
OPSMITH_INLINE void store_first(char* target, int count, Bytes x);

// Masked accesses move whole 4-byte words, so up to three bytes are left to move by hand.
OPSMITH_OUT_OF_LINE Bytes load_bytes(const char* source, int count, Bytes rest) {
  if (count >= 32) return read<Bytes>(source);
  const auto last = uint32_t(read_short(source + (count & ~3), count & 3));
  const Bytes loaded = load_first<4>(source, count & ~3, Bytes(splat(last)));
  return lane_numbers<int8_t>() < int8_t(count) ? loaded : rest;
}

OPSMITH_OUT_OF_LINE void store_bytes(char* target, int count, Bytes x) {
  if (count >= 32) return write(target, x);
  store_first<4>(target, count & ~3, x);
  const auto last = permute<uint32_t>(Reg<uint32_t>(x), splat(count >> 2));
  write_short(target + (count & ~3), last[0], count & 3);
}

template <int W>
OPSMITH_INLINE Bytes load_first(const char* source, int count, Bytes rest) {
  if constexpr (W < 4) {
    return load_bytes(source, count, rest);
  } else {
    const Flags<4> wanted = lane_numbers<int32_t>() * 4 < count;
    const auto loaded = __builtin_ia32_maskloadd256((const Reg<int32_t>*)source, wanted);
    return Bytes(blend<int32_t>(wanted, loaded, Reg<int32_t>(rest)));
  }
}

template <int W>
OPSMITH_INLINE void store_first(char* target, int count, Bytes x) {
  if constexpr (W < 4) {
    store_bytes(target, count, x);
  } else if (count >= 32) {
    write(target, x);  // A masked store is slow on AMD processors.
  } else {
    const Flags<4> wanted = lane_numbers<int32_t>() * 4 < count;
    __builtin_ia32_maskstored256((Reg<int32_t>*)target, wanted, Reg<int32_t>(x));
  }
}

template <class T>
OPSMITH_INLINE Reg<T> gather(const T* table, Reg<signed_t<sizeof(T)>> index) {
#ifdef __clang__
#define OPSMITH_GATHER(clang, gcc) __builtin_ia32_##clang
#else
#define OPSMITH_GATHER(clang, gcc) __builtin_ia32_##gcc
#endif
  if constexpr (sizeof(T) == 4) {
    using R = Reg<int>;
    return Reg<T>(
        OPSMITH_GATHER(gatherd_d256, gathersiv8si)(R{}, (const int*)table, index, ~R{}, 4));
  } else {
    using R = Reg<long long>;
    const auto* base = (const long long*)table;
    return Reg<T>(OPSMITH_GATHER(gatherq_q256, gatherdiv4di)(R{}, base, R(index), ~R{}, 8));
  }
#undef OPSMITH_GATHER
}

}  // namespace native
}  // namespace OPSMITH_TARGET
}  // namespace opsmith
