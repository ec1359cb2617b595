// Part of cpu_indexed.h: updates of a run of elements, and gathers, with values that lie in memory.
#pragma once

#include <opsmith/cpu_indexed_access.h>
#include <opsmith/cpu_lanes.h>

namespace opsmith {
inline namespace OPSMITH_TARGET {

// The first subscript of a ramp that is not below `size`, given that there is one.
__attribute__((noinline, cold, const)) inline int64_t first_outside(int64_t first, int64_t slope,
                                                                    int64_t size) {
  if (uint64_t(first) >= uint64_t(size)) return first;
  const uint64_t room = slope > 0 ? size - 1 - first : first;
  return add(first, multiply(int64_t(room / uint64_t(abs(slope)) + 1), slope));
}

// One of `count` subscripts of a ramp: the first that is out of range, if any is.
OPSMITH_INLINE int64_t outlier_of(int64_t first, int64_t slope, int64_t size, int64_t count) {
  int64_t travel;
  const bool ends_outside = __builtin_mul_overflow(slope, count - 1, &travel) ||
                            uint64_t(add(first, travel)) >= uint64_t(size);
  return __builtin_expect(ends_outside, 0) ? first_outside(first, slope, size) : first;
}

// Updates the first `count` of N contiguous elements.
template <class S, class Update, int N, class Value>
OPSMITH_INLINE void update_lanes(char* place, Value value, int64_t count) {
  const bool is_full = count >= N;
  if constexpr (!std::is_same_v<Update, Assign>) {
    value =
        Update::apply(Value(is_full ? load<S, N>(place) : load_partial<S, N>(place, count)), value);
  }
  is_full ? store<S>(place, value) : store_partial<S>(place, value, count);
}

template <class S, class Update, class From>
OPSMITH_INLINE void update_contiguous(char* target, const char* source, int64_t count) {
  constexpr int N = kRegisterBytes / sizeof(S) / (is_float8<S> ? 2 : 1);
  for (; count >= N; count -= N, target += N * sizeof(S), source += N * sizeof(From)) {
    update_lanes<S, Update, N>(target, load<From, N>(source), N);
  }
  if (count > 0) update_lanes<S, Update, N>(target, load_partial<From, N>(source, count), count);
}

template <class T, int Bytes = kRegisterBytes / 2>
OPSMITH_INLINE T sum_of_lanes(native::Reg<T> terms) {
  terms += native::bytes_from<Bytes>(terms);
  if constexpr (Bytes > sizeof(T)) return sum_of_lanes<T, Bytes / 2>(terms);
  return terms[0];
}

template <class T>
OPSMITH_INLINE T sum_of(const char* terms, int64_t count) {
  using Sums = native::Reg<T>;
  Sums sums{};
  int bytes = int(count * sizeof(T));
  for (; bytes >= kRegisterBytes; bytes -= kRegisterBytes, terms += kRegisterBytes) {
    sums += native::read<Sums>(terms);
  }
  if (bytes > 0) sums += Sums(native::load_first<sizeof(T)>(terms, bytes, native::Bytes{}));
  return sum_of_lanes<T>(sums);
}

// `values` are of the type that S computes in. The step is 0 only for updates that commute.
template <class S, class Update>
__attribute__((noinline)) void update_spaced(Run run, const char* values, int64_t count) {
  using T = compute_t<S>;
  if constexpr (is_float<T> && std::is_same_v<Update, AddTo>) {
    if (run.step == 0) return update_element<S, Update>(run.start, sum_of<T>(values, count));
  }
#pragma GCC unroll 4
  for (int64_t at = 0; at < count; ++at) {
    update_element<S, Update>(run.start + at * run.step, load<T>(values + at * sizeof(T)));
  }
}

// A register's elements, at these offsets in bytes. Resampling picks them from the few that lie
// between its first lane's and its last's, and permuting those is far faster than a gather.
template <class T, bool MayResample, int N>
OPSMITH_INLINE Vec<T, N> gather_register(const char* base, const Vec<int32_t, N>& offsets) {
  constexpr int kShift = sizeof(T) == 4 ? 2 : 3;
  if constexpr (MayResample && native::kTableRegisters >= 2 && N == native::kLanes<T>) {
    using Index = signed_t<sizeof(T)>;
    using Float = casting::floating_t<sizeof(T)>;
    const int32_t first = offsets.lane(0), last = offsets.lane(N - 1), least = lesser(first, last);
    const int bytes = lesser<int64_t>(abs(int64_t{first} - last) + sizeof(T), 2 * kRegisterBytes);
    const auto places = subtract(offsets, Vec<int32_t, N>(least));
    if (!any(bitcast<uint32_t>(places) >= Vec<uint32_t, N>(bytes))) {
      const auto pick_from = [&](int start) __attribute__((always_inline)) {
        char lanes[kRegisterBytes];
        store<Index>(lanes,
                     cast<Index>(shift_right(subtract(places, Vec<int32_t, N>(start)), kShift)));
        const auto few =
            native::load_first<sizeof(T)>(base + least + start, bytes, native::Bytes{});
        native::write(lanes, native::permute<Float>(native::Reg<Float>(few),
                                                    native::read<native::Reg<Index>>(lanes)));
        return load<T, N>(lanes);
      };
      return select(places < Vec<int32_t, N>(kRegisterBytes), pick_from(0),
                    pick_from(greater(bytes - kRegisterBytes, 0)));
    }
  }
  return lookup(reinterpret_cast<const T*>(base), shift_right(offsets, kShift));
}

// Reads `count` elements of any dtype, at these offsets in bytes, as the type that S computes in.
template <class S>
__attribute__((noinline)) void gather_each(char* values, const char* base, opsmith_dtype dtype,
                                           const char* offsets, int count) {
#pragma GCC unroll 2
  for (int lane = 0; lane < count; ++lane) {
    const char* const source = base + load<int32_t>(offsets + lane * sizeof(int32_t));
    store<compute_t<S>>(values + lane * sizeof(compute_t<S>), load_as<S>(source, dtype));
  }
}

template <class S, class Update>
__attribute__((noinline)) void update_each(char* base, const char* offsets, const char* values,
                                           int64_t count) {
#pragma GCC unroll 2
  for (int64_t lane = 0; lane < count; ++lane) {
    update_element<S, Update>(base + load<int32_t>(offsets + lane * sizeof(int32_t)),
                              load<compute_t<S>>(values + lane * sizeof(compute_t<S>)));
  }
}

}  // namespace OPSMITH_TARGET
}  // namespace opsmith
