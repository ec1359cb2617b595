// Operations on one whole register of the target instruction set, from which vec.h builds Vec.
// Builtins and assembly appear only in the portability headers, and CUDA never includes them.
//
// This file has what the compilers' vector extensions spell well everywhere. The target's header
// adds the rest, under the same names on every target:
//
//   flag_t<W>, compare, any_flag, flag, with_flag, splat_flag, flags_and/or/xor/not
//   blend, keep, increment                 where flags are set
//   fma, sqrt, round, lesser, greater      on floats
//   multiply_words                         on integers
//   widen, narrow, narrow_pair             between lane widths
//   to_float, truncate                     between integers and floats of one width
//   load_low, load_first, store_first      part of a register
//   gather, permute, pick_bytes            lanes chosen at run time
//   stream, finish_streams                 stores that bypass the cache
#pragma once

#include <opsmith/scalar.h>

#include <utility>

#define OPSMITH_TARGET_baseline 0
#define OPSMITH_TARGET_avx2 1
#define OPSMITH_TARGET_avx512 2
#define OPSMITH_TARGET_neon 3
#define OPSMITH_PASTE(a, b) a##b
#define OPSMITH_TARGET_NUMBER(name) OPSMITH_PASTE(OPSMITH_TARGET_, name)
#define OPSMITH_TARGET_IS(name) (OPSMITH_TARGET_NUMBER(OPSMITH_TARGET) == OPSMITH_TARGET_##name)

#define OPSMITH_OUT_OF_LINE inline __attribute__((noinline))

namespace opsmith {
inline namespace OPSMITH_TARGET {

#if OPSMITH_TARGET_IS(avx512)
inline constexpr int kRegisterBytes = 64, kRegisterCount = 32;
#elif OPSMITH_TARGET_IS(avx2)
inline constexpr int kRegisterBytes = 32, kRegisterCount = 16;
#elif defined(__aarch64__)
inline constexpr int kRegisterBytes = 16, kRegisterCount = 32;
#else
inline constexpr int kRegisterBytes = 16, kRegisterCount = 16;
#endif

namespace native {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "lanes are laid out little-endian");

template <int... I>
using Indices = std::integer_sequence<int, I...>;

// Clang 14 tries to deduce through make_integer_sequence unless a class hides it.
template <int Count>
struct Counting {
  using type = std::make_integer_sequence<int, Count>;
};
template <int Count>
using Upto = typename Counting<Count>::type;

template <class T, int Size = kRegisterBytes>
struct Register {
  typedef T type __attribute__((vector_size(Size)));
};
template <>
struct Register<float16> : Register<uint16_t> {};

template <class T>
using Reg = typename Register<T>::type;
using Bytes = Reg<uint8_t>;
template <class T, int Size>
using Vector = typename Register<T, Size>::type;

template <class T>
inline constexpr int kLanes = kRegisterBytes / sizeof(T);

// The integer of another width with T's signedness.
template <class T, int Width>
using resized_t = std::conditional_t<std::is_signed_v<T>, signed_t<Width>, unsigned_t<Width>>;

// Numbered as x86 encodes them.
enum Comparison { kEqual, kLess, kLessEqual, kNotEqual = 4, kGreaterEqual = 13, kGreater };
enum Rounding { kNearest = 8, kDown, kUp, kTowardZero };

template <class T, int... I>
OPSMITH_INLINE Reg<T> splat(T x, Indices<I...>) {
  return Reg<T>{(void(I), x)...};
}

template <class T>
OPSMITH_INLINE Reg<T> splat(T x) {
  return splat(x, Upto<kLanes<T>>{});
}

template <class T, int... I>
OPSMITH_INLINE Reg<T> lane_numbers(Indices<I...>) {
  return Reg<T>{I...};
}

template <class T>
OPSMITH_INLINE Reg<T> lane_numbers() {
  return lane_numbers<T>(Upto<kLanes<T>>{});
}

template <class Pattern, class V, int... I>
OPSMITH_INLINE V shuffle(V a, V b, Indices<I...>) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, Pattern::source(I, sizeof...(I))...);
#else
  constexpr V kSources{Pattern::source(I, sizeof...(I))...};
  return __builtin_shuffle(a, b, kSources);
#endif
}

// With lanes of W bytes, lane i of the result is lane Pattern::source(i, lanes) of a followed by b.
template <int W, class Pattern, class V>
OPSMITH_INLINE V shuffle(V a, V b) {
  using Lanes = Vector<unsigned_t<W>, sizeof(V)>;
  return V(shuffle<Pattern>(Lanes(a), Lanes(b), Upto<sizeof(V) / W>{}));
}

// Takes the even (0) or odd (1) groups of `Group` lanes.
template <int Parity, int Group = 1>
struct Alternate {
  static constexpr int source(int lane, int) {
    return (lane / Group * 2 + Parity) * Group + lane % Group;
  }
};

// Alternates between a's and b's lanes, from the low (0) or high (1) half of each `Group` lanes.
template <int Half, int Group>
struct Interleave {
  static constexpr int source(int lane, int lanes) {
    const int within = lane % Group;
    return lane - within + Half * Group / 2 + within / 2 + lane % 2 * lanes;
  }
};

// The low half of every lane of `low`, and then of `high`.
template <class To, class R>
OPSMITH_INLINE Reg<To> wrap_pair(R low, R high) {
  return shuffle<sizeof(To), Alternate<0>>(Reg<To>(low), Reg<To>(high));
}

struct LowHalves {
  static constexpr int source(int lane, int lanes) {
    return lane < lanes / 2 ? lane : lane + lanes / 2;
  }
};

template <class R>
OPSMITH_INLINE R join_low_halves(R low, R high) {
  return shuffle<8, LowHalves>(low, high);
}

template <int Count>
struct Rotate {
  static constexpr int source(int lane, int lanes) { return (lane + Count) % lanes; }
};

// Moves the bytes from `Offset` on, a multiple of 4, to the start.
template <int Offset, class R>
OPSMITH_INLINE R bytes_from(R x) {
  return shuffle<4, Rotate<Offset / 4>>(x, x);
}

// The 8-byte words of a register's two halves, in turns.
struct Spread {
  static constexpr int source(int lane, int lanes) { return lane / 2 + lane % 2 * lanes / 2; }
};

// Moves the low (0) or high (1) half of the 2-byte lanes to the tops of 4-byte ones, over zeros.
template <int Half>
OPSMITH_INLINE Reg<uint32_t> widen_to_top(Reg<uint16_t> x) {
  return Reg<uint32_t>(shuffle<2, Interleave<Half, 8>>(Reg<uint16_t>{}, shuffle<8, Spread>(x, x)));
}

// In each 16 bytes, the even lanes of 2 bytes and then the odd ones.
struct EvenThenOdd {
  static constexpr int source(int lane, int) { return lane / 8 * 8 + lane % 4 * 2 + lane / 4 % 2; }
};

// The low (0) or top (1) half of every 4-byte lane of `first`, and then of `second`.
template <int Half, class R>
OPSMITH_INLINE Reg<uint16_t> halves(R first, R second) {
  const auto a = Reg<uint16_t>(first), b = Reg<uint16_t>(second);
  if constexpr (OPSMITH_TARGET_IS(avx2)) {
    // Few shuffles cross the middle of its registers, and the two halves share the first of these.
    const auto mixed = shuffle<8, Interleave<Half, 2>>(shuffle<2, EvenThenOdd>(a, a),
                                                       shuffle<2, EvenThenOdd>(b, b));
    return shuffle<8, Spread>(mixed, mixed);
  } else {
    return shuffle<2, Alternate<Half>>(a, b);
  }
}

// Whether `widen` and `narrow` also convert int32 to and from double, and float to and from int64.
// To an integer, they act as `truncate` does.
inline constexpr bool kConvertsInt32AndDouble = kRegisterBytes >= 32;
inline constexpr bool kConvertsFloatAndInt64 = kRegisterBytes >= 64;
// Whether `to_float` and `truncate` take one instruction for lanes of 8 bytes.
inline constexpr bool kConvertsInt64AndDouble = !OPSMITH_TARGET_IS(avx2);

// Whether the target has pick_bytes.
inline constexpr bool kPicksBytes = !OPSMITH_TARGET_IS(baseline);

// Shifts each lane by its own count, modulo the width.
template <class T, bool Left>
OPSMITH_INLINE Reg<T> shift(Reg<T> x, Reg<T> count) {
  constexpr unsigned kNarrowestShift = OPSMITH_TARGET_IS(neon)     ? 1
                                       : OPSMITH_TARGET_IS(avx512) ? 2
                                                                   : 4;
  if constexpr (sizeof(T) >= kNarrowestShift) {
    count &= 8 * sizeof(T) - 1;
    return Left ? x << count : x >> count;
  } else {
    x = (count & 1) == 0 ? x : Left ? x << 1 : x >> 1;
    x = (count & 2) == 0 ? x : Left ? x << 2 : x >> 2;
    x = (count & 4) == 0 ? x : Left ? x << 4 : x >> 4;
    if constexpr (sizeof(T) == 2) x = (count & 8) == 0 ? x : Left ? x << 8 : x >> 8;
    return x;
  }
}

template <class T>
OPSMITH_INLINE T read(const char* source) {
  T value;
  __builtin_memcpy(&value, source, sizeof(T));
  return value;
}

template <class T>
OPSMITH_INLINE void write(char* target, T value) {
  __builtin_memcpy(target, &value, sizeof(T));
}

// Stores the first `Count` bytes, a power of two.
template <int Count>
OPSMITH_INLINE void store_low(char* target, Bytes x) {
  __builtin_memcpy(target, &x, Count);
}

// Reads 0 to 8 bytes as a number. Two reads that overlap cover any count.
OPSMITH_INLINE uint64_t read_short(const char* source, int count) {
  if (count >= 4) {
    return read<uint32_t>(source) | uint64_t{read<uint32_t>(source + count - 4)} << 8 * (count - 4);
  }
  if (count >= 2) {
    return read<uint16_t>(source) | uint64_t{read<uint16_t>(source + count - 2)} << 8 * (count - 2);
  }
  return count == 1 ? read<uint8_t>(source) : 0;
}

OPSMITH_INLINE void write_short(char* target, uint64_t value, int count) {
  if (count >= 4) {
    write(target, uint32_t(value));
    write(target + count - 4, uint32_t(value >> 8 * (count - 4)));
  } else if (count >= 2) {
    write(target, uint16_t(value));
    write(target + count - 2, uint16_t(value >> 8 * (count - 2)));
  } else if (count == 1) {
    write(target, uint8_t(value));
  }
}

// Starts to fetch a cache line into the second-level cache.
OPSMITH_INLINE void prefetch(const char* address) { __builtin_prefetch(address, 0, 2); }

// The same into the first-level cache, for a line that is wanted within a few pages.
OPSMITH_INLINE void prefetch_near(const char* address) { __builtin_prefetch(address, 0, 3); }

}  // namespace native
}  // namespace OPSMITH_TARGET
}  // namespace opsmith

#if OPSMITH_TARGET_IS(avx512)
#include <opsmith/portability_avx512.h>
#elif OPSMITH_TARGET_IS(avx2)
#include <opsmith/portability_avx2.h>
#elif OPSMITH_TARGET_IS(neon)
#include <opsmith/portability_neon.h>
#else
#include <opsmith/portability_baseline.h>
#endif
