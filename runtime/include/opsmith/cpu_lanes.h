// The types of a rendered SIMD body.
#pragma once

#include <opsmith/body.h>
#include <opsmith/vec.h>

namespace opsmith {
inline namespace OPSMITH_TARGET {

// Registers per value. Two independent chains hide the latency of a polynomial's steps; with more,
// a branch that few elements take is skipped less often. The baseline has half the code instead.
constexpr int kInterleave = OPSMITH_TARGET_IS(baseline) ? 1 : 2;

// What a SIMD body calls its types, given what holds lanes of each.
template <template <class> class Holder>
struct LaneNames {
  using Bool = Holder<bool>;
  using F32 = Holder<float>;
  using F64 = Holder<double>;
  using I8 = Holder<int8_t>;
  using I16 = Holder<int16_t>;
  using I32 = Holder<int32_t>;
  using I64 = Holder<int64_t>;
  using U8 = Holder<uint8_t>;
  using U16 = Holder<uint16_t>;
  using U32 = Holder<uint32_t>;
  using U64 = Holder<uint64_t>;
};

template <int Size, int Registers>
struct Vectors {
  static constexpr int kCount = Registers * kRegisterBytes / Size;

  template <class S>
  using Value = lanes_t<S, kCount, Size>;
};

// The base of a SIMD body, most of whose values are `Size` bytes wide.
template <int Size, int Registers = kInterleave>
struct Lanes : LaneNames<Vectors<Size, Registers>::template Value> {
  static constexpr int kCount = Vectors<Size, Registers>::kCount;

  template <class S>
  using Value = typename Vectors<Size, Registers>::template Value<S>;
};

// The value in the first lane that is set. There must be one.
template <int W, class T, int N>
OPSMITH_OUT_OF_LINE T first_where(Mask<W, N> mask, Vec<T, N> values) {
  int lane = 0;
  while (!mask.lane(lane)) ++lane;
  return values.lane(lane);
}

}  // namespace OPSMITH_TARGET
}  // namespace opsmith
