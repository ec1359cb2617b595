// Part of portability.h: what AVX2 and AVX-512 share.
//
// immintrin.h takes longer to parse than a kernel does to compile, and builtins come and go between
// compilers. So an instruction that the optimiser has no need to understand is written as assembly.
#pragma once

namespace opsmith {
inline namespace OPSMITH_TARGET {
namespace native {

// OPSMITH_HALF is the operand modifier that names the low half of a register.
#if OPSMITH_TARGET_IS(avx512)
#define OPSMITH_HALF "t"
#define OPSMITH_ROUND "vrndscale"
#else
#define OPSMITH_HALF "x"
#define OPSMITH_ROUND "vround"
#endif

// Offered the choice of a register or memory, Clang always takes memory. And Clang 22 names the
// wrong register for a part of any but the first 16, so an operand with a modifier is OPSMITH_PART.
#ifdef __clang__
#define OPSMITH_SOURCE "v"
#define OPSMITH_PART "x"
#else
#define OPSMITH_SOURCE "vm"
#define OPSMITH_PART "v"
#endif

#define OPSMITH_ON_FLOATS(instruction, operands, ...)                    \
  Reg<T> result;                                                         \
  if constexpr (sizeof(T) == 4) {                                        \
    asm(instruction "ps " operands ", %0" : "=v"(result) : __VA_ARGS__); \
  } else {                                                               \
    asm(instruction "pd " operands ", %0" : "=v"(result) : __VA_ARGS__); \
  }                                                                      \
  return result

template <class T>
OPSMITH_INLINE Reg<T> sqrt(Reg<T> x) {
  OPSMITH_ON_FLOATS("vsqrt", "%1", "v"(x));
}

template <Rounding How, class T>
OPSMITH_INLINE Reg<T> round(Reg<T> x) {
  OPSMITH_ON_FLOATS(OPSMITH_ROUND, "%2, %1", "v"(x), "n"(int{How}));
}

template <class T>
OPSMITH_INLINE Reg<T> lesser(Reg<T> a, Reg<T> b) {
  OPSMITH_ON_FLOATS("vmin", "%2, %1", "v"(a), OPSMITH_SOURCE(b));
}

template <class T>
OPSMITH_INLINE Reg<T> greater(Reg<T> a, Reg<T> b) {
  OPSMITH_ON_FLOATS("vmax", "%2, %1", "v"(a), OPSMITH_SOURCE(b));
}

template <class T>
OPSMITH_INLINE Reg<T> fma(Reg<T> a, Reg<T> b, Reg<T> c) {
#if __has_builtin(__builtin_elementwise_fma)
  return __builtin_elementwise_fma(a, b, c);
#elif OPSMITH_TARGET_IS(avx512)
  constexpr int kCurrentRounding = 4;
  if constexpr (sizeof(T) == 4) {
    return __builtin_ia32_vfmaddps512_mask(a, b, c, 0xffff, kCurrentRounding);
  } else {
    return __builtin_ia32_vfmaddpd512_mask(a, b, c, 0xff, kCurrentRounding);
  }
#else
  if constexpr (sizeof(T) == 4) {
    return __builtin_ia32_vfmaddps256(a, b, c);
  } else {
    return __builtin_ia32_vfmaddpd256(a, b, c);
  }
#endif
}

// The whole products of the low 4 bytes of each lane.
OPSMITH_INLINE Reg<uint64_t> multiply_words(Reg<uint64_t> a, Reg<uint64_t> b) {
  Reg<uint64_t> result;
  asm("vpmuludq %2, %1, %0" : "=v"(result) : "v"(a), OPSMITH_SOURCE(b));
  return result;
}

// Converts the register's `Slice`th group of lanes to a wider type.
template <class To, class From, int Slice>
OPSMITH_INLINE Reg<To> widen_numbers(Reg<From> whole) {
  const Reg<From> x = bytes_from<Slice * kLanes<To> * sizeof(From)>(whole);
  Reg<To> result;
#define OPSMITH_EXTEND(from, to, suffix, part)                                  \
  if constexpr (sizeof(From) == from && sizeof(To) == to) {                     \
    if constexpr (std::is_signed_v<From>) {                                     \
      asm("vpmovsx" suffix " %" part "1, %0" : "=v"(result) : OPSMITH_PART(x)); \
    } else {                                                                    \
      asm("vpmovzx" suffix " %" part "1, %0" : "=v"(result) : OPSMITH_PART(x)); \
    }                                                                           \
  }
  if constexpr (is_half<From>) {
    asm("vcvtph2ps %" OPSMITH_HALF "1, %0" : "=v"(result) : OPSMITH_PART(x));
  } else if constexpr (is_float<From> && is_integer<To>) {
    asm("vcvttps2qq %t1, %0" : "=v"(result) : OPSMITH_PART(x));
  } else if constexpr (is_float<From>) {
    asm("vcvtps2pd %" OPSMITH_HALF "1, %0" : "=v"(result) : OPSMITH_PART(x));
  } else if constexpr (is_float<To>) {
    asm("vcvtdq2pd %" OPSMITH_HALF "1, %0" : "=v"(result) : OPSMITH_PART(x));
  } else {
    OPSMITH_EXTEND(1, 2, "bw", OPSMITH_HALF)
    OPSMITH_EXTEND(1, 4, "bd", "x")
    OPSMITH_EXTEND(1, 8, "bq", "x")
    OPSMITH_EXTEND(2, 4, "wd", OPSMITH_HALF)
    OPSMITH_EXTEND(2, 8, "wq", "x")
    OPSMITH_EXTEND(4, 8, "dq", OPSMITH_HALF)
  }
#undef OPSMITH_EXTEND
  return result;
}

// Converts to a type of half the width, into the low half of the register. From an integer, that
// needs AVX-512.
template <class To, class From>
OPSMITH_INLINE Reg<To> narrow_numbers(Reg<From> x) {
  Reg<To> result;
  if constexpr (is_half<To>) {
    asm("vcvtps2ph $0, %1, %" OPSMITH_HALF "0" : "=" OPSMITH_PART(result) : "v"(x));
  } else if constexpr (is_float<To> && is_integer<From>) {
    asm("vcvtqq2ps %1, %t0" : "=" OPSMITH_PART(result) : "v"(x));
  } else if constexpr (is_float<To>) {
    asm("vcvtpd2ps %1, %" OPSMITH_HALF "0" : "=" OPSMITH_PART(result) : "v"(x));
  } else if constexpr (is_float<From>) {
    asm("vcvttpd2dq %1, %" OPSMITH_HALF "0" : "=" OPSMITH_PART(result) : "v"(x));
  } else if constexpr (sizeof(To) == 1) {
    asm("vpmovwb %1, %t0" : "=" OPSMITH_PART(result) : "v"(x));
  } else if constexpr (sizeof(To) == 2) {
    asm("vpmovdw %1, %t0" : "=" OPSMITH_PART(result) : "v"(x));
  } else {
    asm("vpmovqd %1, %t0" : "=" OPSMITH_PART(result) : "v"(x));
  }
  return result;
}

template <int Count>
struct __attribute__((may_alias)) Memory {
  char bytes[Count];
};

// An operand that tells the compiler just which bytes an instruction reads.
template <int Count>
OPSMITH_INLINE const Memory<Count>& memory(const char* source) {
  return *reinterpret_cast<const Memory<Count>*>(source);
}

// Loads `Count` bytes, a power of two.
template <int Count>
OPSMITH_INLINE Bytes load_low(const char* source) {
  Bytes result;
  if constexpr (Count == kRegisterBytes) {
    result = read<Bytes>(source);
    asm("" : "+v"(result));  // Or GCC would load it again for each use, often across two lines.
  } else if constexpr (Count == 32) {
    asm("vmovups %1, %t0" : "=" OPSMITH_PART(result) : "m"(memory<Count>(source)));
  } else if constexpr (Count == 16) {
    asm("vmovups %1, %x0" : "=" OPSMITH_PART(result) : "m"(memory<Count>(source)));
  } else if constexpr (Count == 8) {
    asm("vmovq %1, %x0" : "=" OPSMITH_PART(result) : "m"(memory<Count>(source)));
  } else {
    static_assert(Count == 4);
    asm("vmovd %1, %x0" : "=" OPSMITH_PART(result) : "m"(memory<Count>(source)));
  }
  return result;
}

// Lane i of the result is table[index[i] % lanes]. Lanes of 2 bytes need AVX-512, and single
// bytes its VBMI extension, which the caller must have asked the processor about.
template <class T>
OPSMITH_INLINE Reg<T> permute(Reg<T> table, Reg<signed_t<sizeof(T)>> index) {
  if constexpr (sizeof(T) == 8 && kRegisterBytes == 32) {
    const auto doubled = Reg<uint64_t>(index) << 1;
    return Reg<T>(permute<float>(Reg<float>(table), Reg<int32_t>(doubled | (doubled + 1) << 32)));
  } else if constexpr (sizeof(T) == 1) {
    Reg<T> result;
    asm("vpermb %2, %1, %0" : "=v"(result) : "v"(index), OPSMITH_SOURCE(table));
    return result;
  } else if constexpr (sizeof(T) == 2) {
    Reg<T> result;
    asm("vpermw %2, %1, %0" : "=v"(result) : "v"(index), OPSMITH_SOURCE(table));
    return result;
  } else {
    OPSMITH_ON_FLOATS("vperm", "%2, %1", "v"(index), OPSMITH_SOURCE(table));
  }
}

// Byte i of the result is table[index[i]] from a table of 16, or 0 where that index is 255.
template <class V>
OPSMITH_INLINE V pick_bytes(const char* table, V index) {
  using Chars = Vector<char, sizeof(V)>;
  if constexpr (sizeof(V) == 16) {
    return V(__builtin_ia32_pshufb128(read<Chars>(table), Chars(index)));
  } else {
    Chars twice;
    asm("vbroadcastf128 %1, %0" : "=x"(twice) : "m"(memory<16>(table)));
    return V(__builtin_ia32_pshufb256(twice, Chars(index)));
  }
}

// Permuting and blending this many registers still beats a gather.
inline constexpr int kTableRegisters = 4;

// Stores to an aligned address without reading its cache line, or keeping it.
OPSMITH_INLINE void stream(char* target, Bytes x) {
  asm volatile("vmovntdq %1, %0" : "=m"(*reinterpret_cast<Bytes*>(target)) : "v"(x));
}

// Orders streamed stores before later ones, so that another thread sees them.
OPSMITH_INLINE void finish_streams() { asm volatile("sfence" ::: "memory"); }

#undef OPSMITH_HALF
#undef OPSMITH_ROUND
#undef OPSMITH_SOURCE
#undef OPSMITH_PART
#undef OPSMITH_ON_FLOATS

}  // namespace native
}  // namespace OPSMITH_TARGET
}  // namespace opsmith
