// Part of vec.h: the two types, and the operations on masks.
//
// Both are arrays of whole registers, called parts. Compilers scalarise vectors that are wider than
// a register, and independent parts let the processor overlap long dependency chains. Where N lanes
// fill less than a register, the rest hold anything and never reach memory or a branch.
#pragma once

#include <opsmith/portability.h>

namespace opsmith {
inline namespace OPSMITH_TARGET {

namespace native {

// The last parameter of Vec and Mask numbers their parts, so that each operation is one pack
// expansion. That compiles much faster than a loop for the optimiser to unroll.
template <int Width, int N>
using Parts = Upto<(Width * N + kRegisterBytes - 1) / kRegisterBytes>;

template <int N>
inline constexpr bool is_lane_count =
    (N & (N - 1)) == 0 && N >= kRegisterBytes / 8 && N <= 4 * kRegisterBytes;

// The only way to the parts, for the use of the vec headers.
struct Access {
  template <class V>
  static OPSMITH_INLINE const auto& parts(const V& value) {
    return value.parts_;
  }

  template <class V, class... Part>
  static OPSMITH_INLINE V make(Part... parts) {
    return V(Access{}, parts...);
  }
};

// Part `Index` of N lanes converted to another width. Lane<W> is the type at each width between.
// `Fits` promises that the lanes are signed, and that narrowing loses nothing.
template <template <int> class Lane, int To, int From, int N, int Index, bool Fits = false>
OPSMITH_INLINE Reg<Lane<To>> resize(const Reg<Lane<From>>* parts) {
  if constexpr (To == From) {
    return parts[Index];
  } else if constexpr (To > From) {
    return widen<Lane<To>, Lane<From>, Index % (To / From)>(parts[Index / (To / From)]);
  } else if constexpr (2 * To * N <= kRegisterBytes) {
    return narrow<Lane<To>, Lane<2 * To>>(resize<Lane, 2 * To, From, N, 0, Fits>(parts));
  } else {
    return narrow_pair<Lane<To>, Lane<2 * To>, Fits>(
        resize<Lane, 2 * To, From, N, 2 * Index, Fits>(parts),
        resize<Lane, 2 * To, From, N, 2 * Index + 1, Fits>(parts));
  }
}

}  // namespace native

// N lanes of T, where N is a power of two from kRegisterBytes / 8 to 4 * kRegisterBytes.
template <class T, int N = native::kLanes<T>, class = native::Parts<sizeof(T), N>>
class Vec;

// N flags, laid out to select among lanes of W bytes.
template <int W, int N = kRegisterBytes / W, class = native::Parts<W, N>>
class Mask;

template <class T, int N, int... I>
class Vec<T, N, native::Indices<I...>> {
  static_assert(is_float<T> || is_integer<T>, "a lane is an integer, a float or a double");
  static_assert(native::is_lane_count<N>, "this target has no Vec of so many lanes");

 public:
  OPSMITH_INLINE Vec() : parts_{} {}
  OPSMITH_INLINE explicit Vec(T value) : parts_{(void(I), native::splat(value))...} {}

  OPSMITH_INLINE T lane(int k) const { return parts_[k / kPartLanes][k % kPartLanes]; }

  OPSMITH_INLINE Vec with_lane(int k, T value) const {
    Vec result = *this;
    result.parts_[k / kPartLanes][k % kPartLanes] = value;
    return result;
  }

 private:
  friend native::Access;
  static constexpr unsigned kPartLanes = native::kLanes<T>;

  template <class... Part>
  OPSMITH_INLINE explicit Vec(native::Access, Part... parts) : parts_{native::Reg<T>(parts)...} {}

  native::Reg<T> parts_[sizeof...(I)];
};

template <int W, int N, int... I>
class Mask<W, N, native::Indices<I...>> {
  static_assert(W == 1 || W == 2 || W == 4 || W == 8, "a lane has 1, 2, 4 or 8 bytes");
  static_assert(native::is_lane_count<N>, "this target has no Mask of so many lanes");

 public:
  OPSMITH_INLINE Mask() : parts_{} {}
  OPSMITH_INLINE explicit Mask(bool value) : parts_{(void(I), native::splat_flag<W>(value))...} {}

  template <int From>
  OPSMITH_INLINE Mask(const Mask<From, N>& other)
      : parts_{
            native::resize<native::flag_t, W, From, N, I, true>(native::Access::parts(other))...} {}

  OPSMITH_INLINE bool lane(int k) const {
    return native::flag<W>(parts_[k / kPartLanes], k % kPartLanes);
  }

  OPSMITH_INLINE Mask with_lane(int k, bool value) const {
    Mask result = *this;
    auto& part = result.parts_[k / kPartLanes];
    part = native::with_flag<W>(part, k % kPartLanes, value);
    return result;
  }

 private:
  friend native::Access;
  static constexpr unsigned kPartLanes = kRegisterBytes / W;

  template <class... Part>
  OPSMITH_INLINE explicit Mask(native::Access, Part... parts) : parts_{parts...} {}

  native::Flags<W> parts_[sizeof...(I)];
};

// In a function template with a pack I: a parameter that gives I its values, the Ith part of a
// value, and a value made of `part` for each I.
#define OPSMITH_VEC(T) const Vec<T, N, native::Indices<I...>>&
#define OPSMITH_MASK(W) const Mask<W, N, native::Indices<I...>>&
#define OPSMITH_PART(value) native::Access::parts(value)[I]
#define OPSMITH_FROM_PARTS(part, ...) native::Access::make<__VA_ARGS__>((part)...)

// ---- Masks. A result has the width of the first mask -------------------------------------------

#define OPSMITH_MASK_OPERATOR(op, function)                                                       \
  template <int W, int Other, int N, int... I>                                                    \
  OPSMITH_INLINE Mask<W, N> operator op(OPSMITH_MASK(W) a, const Mask<Other, N>& other) {         \
    const Mask<W, N>& b = other;                                                                  \
    return OPSMITH_FROM_PARTS(native::function<W>(OPSMITH_PART(a), OPSMITH_PART(b)), Mask<W, N>); \
  }
OPSMITH_MASK_OPERATOR(&&, flags_and)
OPSMITH_MASK_OPERATOR(||, flags_or)
OPSMITH_MASK_OPERATOR(!=, flags_xor)
#undef OPSMITH_MASK_OPERATOR

template <int W, int N, int... I>
OPSMITH_INLINE Mask<W, N> operator!(OPSMITH_MASK(W) a) {
  return OPSMITH_FROM_PARTS(native::flags_not<W>(OPSMITH_PART(a)), Mask<W, N>);
}

template <int W, int Other, int N>
OPSMITH_INLINE Mask<W, N> operator==(const Mask<W, N>& a, const Mask<Other, N>& b) {
  return !(a != b);
}

template <int W, int N, int... I>
OPSMITH_INLINE bool any(OPSMITH_MASK(W) mask) {
  auto merged = native::Access::parts(mask)[0];
  ((merged = I == 0 ? merged : native::flags_or<W>(merged, OPSMITH_PART(mask))), ...);
  return native::any_flag<W, N / sizeof...(I)>(merged);
}

template <int W, class T, int N, int... I>
OPSMITH_INLINE Vec<T, N> select(const Mask<W, N>& condition, OPSMITH_VEC(T) a, const Vec<T, N>& b) {
  const Mask<sizeof(T), N>& flags = condition;
  return OPSMITH_FROM_PARTS(native::blend<T>(OPSMITH_PART(flags), OPSMITH_PART(a), OPSMITH_PART(b)),
                            Vec<T, N>);
}

// As `select` with zero on the other side, which needs no blend.
template <int W, class T, int N, int... I>
OPSMITH_INLINE Vec<T, N> keep(const Mask<W, N>& condition, OPSMITH_VEC(T) x) {
  const Mask<sizeof(T), N>& flags = condition;
  return OPSMITH_FROM_PARTS(native::keep<T>(OPSMITH_PART(flags), OPSMITH_PART(x)), Vec<T, N>);
}

// Adds 1 to an unsigned integer where the condition holds.
template <class T, int N, int... I>
OPSMITH_INLINE Vec<T, N> increment(const Mask<sizeof(T), N>& condition, OPSMITH_VEC(T) x) {
  return OPSMITH_FROM_PARTS(native::increment<T>(OPSMITH_PART(condition), OPSMITH_PART(x)),
                            Vec<T, N>);
}

template <int W, int A, int B, int N>
OPSMITH_INLINE Mask<W, N> select(const Mask<W, N>& condition, const Mask<A, N>& a,
                                 const Mask<B, N>& b) {
  return (condition && a) || (!condition && b);
}

// Choosing between whole values would send both through memory, so these choose part by part.
template <class T, int N, int... I>
OPSMITH_INLINE Vec<T, N> select(bool condition, OPSMITH_VEC(T) a, OPSMITH_VEC(T) b) {
  return OPSMITH_FROM_PARTS(select(condition, OPSMITH_PART(a), OPSMITH_PART(b)), Vec<T, N>);
}

template <int W, int N, int... I>
OPSMITH_INLINE Mask<W, N> select(bool condition, OPSMITH_MASK(W) a, OPSMITH_MASK(W) b) {
  return OPSMITH_FROM_PARTS(select(condition, OPSMITH_PART(a), OPSMITH_PART(b)), Mask<W, N>);
}

template <int A, int B, int N, class = std::enable_if_t<A != B>>
OPSMITH_INLINE Mask<A, N> select(bool condition, const Mask<A, N>& a, const Mask<B, N>& b) {
  return select(condition, a, Mask<A, N>(b));
}

}  // namespace OPSMITH_TARGET
}  // namespace opsmith
