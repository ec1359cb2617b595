// Part of cpu_indexed.h: the lanes of a SIMD body, which lie along a row of the span. All have the
// same subscripts.
#pragma once

#include <opsmith/cpu_indexed_access.h>
#include <opsmith/cpu_lanes.h>

namespace opsmith {
inline namespace OPSMITH_TARGET {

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

// ---- Vectors ------------------------------------------------------------------------------------

// Lanes that are strided, or of another dtype, pass through a buffer.
template <class Body, class Access>
class VectorAccess : public Access {
  static constexpr int N = Body::kCount;
  template <class S>
  using Value = typename Body::template Value<S>;

 public:
  using Access::Access;

  int64_t count = N;  // The lanes in use.

  template <int K, class S, class... Index>
  OPSMITH_INLINE Value<S> load_lanes(Index... index) {
    const auto& input = this->template operand<K>();
    const char* source = input.element(index...);
    if (__builtin_expect(input.step != sizeof(S) || input.dtype != kDType<S>, 0)) {
      if (input.step == 0) return Value<S>(load_as<S>(source, input.dtype));
      source = stage<S>(source, input.dtype, input.step);
    }
    if (__builtin_expect(count == N, 1)) return opsmith::load<S, N>(source);
    return load_partial<S, N>(source, count);
  }

  template <int K, class S, class... Index>
  OPSMITH_INLINE void store(const Value<S>& value, Index... index) {
    update<K, S, Assign>(value, index...);
  }

  template <int K, class S, class Update, class... Index>
  OPSMITH_INLINE void update(const Value<S>& value, Index... index) {
    const auto& output = this->template operand<K>();
    char* const place = output.element(index...);
    if (!this->owns(place)) return;
    const bool is_strided = output.step != sizeof(S);
    if (is_strided && !std::is_same_v<Update, Assign>) stage<S>(place, kDType<S>, output.step);
    update_lanes<S, Update, N>(is_strided ? buffer : place, value, count);
    if (is_strided) {
      this->span_.convert(place, kDType<S>, output.step, buffer, kDType<S>, sizeof(S), count);
    }
  }

  // Of N elements. It lies outside, so that the compiler can keep the rest in registers.
  char* buffer;

 private:
  template <class S>
  OPSMITH_INLINE const char* stage(const char* source, opsmith_dtype dtype, int64_t step) {
    this->span_.convert(buffer, kDType<S>, sizeof(S), source, dtype, step, count);
    return buffer;
  }
};

// ---- Whole rows ---------------------------------------------------------------------------------

// In a body that only moves its lanes, one value stands for a whole row. It says where the elements
// are, and a store fetches them.
template <class T>
struct Row {
  const char* data = nullptr;  // Null if every element is `constant`.
  int64_t step = 0;
  opsmith_dtype dtype = kDType<T>;
  opsmith_dtype declared = kDType<T>;  // What each element is converted to as it is read.
  T constant{};

  OPSMITH_INLINE Row() {}
  OPSMITH_INLINE Row(const char* start, int64_t stride, opsmith_dtype given, opsmith_dtype read_as)
      : data(start), step(stride), dtype(given), declared(read_as) {}
  OPSMITH_INLINE explicit Row(T value) : constant(value) {}

  // GCC would copy the whole through memory, and then wait to read the members back.
  OPSMITH_INLINE Row(const Row& other) { *this = other; }
  OPSMITH_INLINE void operator=(const Row& other) {
    data = other.data, step = other.step, constant = other.constant;
    dtype = other.dtype, declared = other.declared;
  }
};

// Moves from Size / 2 to Size bytes, or fewer, as two pieces that may overlap.
template <int Size>
OPSMITH_INLINE void move_few_bytes(char* target, const char* source, int64_t bytes) {
  constexpr int kHalf = Size / 2;
  if (kHalf == 1 ? bytes > 0 : bytes >= kHalf) {
    __builtin_memcpy(target, source, kHalf);
    __builtin_memcpy(target + bytes - kHalf, source + bytes - kHalf, kHalf);
  } else if constexpr (kHalf > 1) {
    move_few_bytes<kHalf>(target, source, bytes);
  }
}

OPSMITH_INLINE void move_bytes(char* target, const char* source, int64_t bytes) {
  if (bytes < kRegisterBytes) return move_few_bytes<kRegisterBytes>(target, source, bytes);
  const int64_t last = bytes - kRegisterBytes;
  for (int64_t at = 0; at < last; at += kRegisterBytes) {
    native::write(target + at, native::read<native::Bytes>(source + at));
  }
  native::write(target + last, native::read<native::Bytes>(source + last));
}

// Both sides are contiguous.
template <class S, class Update, class From>
OPSMITH_INLINE void update_run(char* target, const char* source, int64_t count) {
  constexpr int N = kRegisterBytes / sizeof(S) / (is_float8<S> ? 2 : 1);
  for (; count >= N; count -= N, target += N * sizeof(S), source += N * sizeof(From)) {
    update_lanes<S, Update, N>(target, load<From, N>(source), N);
  }
  if (count > 0) update_lanes<S, Update, N>(target, load_partial<From, N>(source, count), count);
}

// Takes any steps and dtypes.
template <class S, class Update, class T>
__attribute__((noinline)) void update_row(char* target, int64_t step, const Row<T>& row,
                                          int64_t count, opsmith_convert convert) {
  const char* source = row.data ? row.data : reinterpret_cast<const char*>(&row.constant);
  const bool rounds_twice = row.declared != row.dtype && row.declared != kDType<S>;
  if (std::is_same_v<Update, Assign> && !rounds_twice) {
    return convert(target, kDType<S>, step, source, row.dtype, row.step, count);
  }
  constexpr int64_t kChunk = 256;
  alignas(kRegisterBytes) char read[kChunk * sizeof(T)], values[kChunk * sizeof(T)];
  const int size = size_of(row.declared);
  for (; count > 0; count -= kChunk, target += kChunk * step, source += kChunk * row.step) {
    const int64_t length = lesser(count, kChunk);
    const bool widens = row.declared != kDType<T>;
    convert(widens ? read : values, row.declared, size, source, row.dtype, row.step, length);
    if (widens) convert(values, kDType<T>, sizeof(T), read, row.declared, size, length);
    if (step == sizeof(S)) {
      update_run<S, Update, T>(target, values, length);
      continue;
    }
    for (int64_t at = 0; at < length; ++at) {
      update_element<S, Update>(target + at * step, load<T>(values + at * sizeof(T)));
    }
  }
}

// `IsPlain` is what the span says, or false.
template <class Access, bool IsPlain>
class RowAccess : public Access {
 public:
  OPSMITH_INLINE explicit RowAccess(const opsmith_indexed_span& span)
      : Access(span), count_(span.count) {}

  template <int K, class S, class... Index>
  OPSMITH_INLINE Row<compute_t<S>> load_lanes(Index... index) const {
    const auto& input = this->template operand<K>();
    if (IsPlain) return {input.element(index...), sizeof(S), kDType<S>, kDType<S>};
    return {input.element(index...), input.step, input.dtype, kDType<S>};
  }

  template <int K, class S, class... Index>
  OPSMITH_INLINE void store(const Row<compute_t<S>>& row, Index... index) const {
    update<K, S, Assign>(row, index...);
  }

  template <int K, class S, class Update, class... Index>
  OPSMITH_INLINE void update(const Row<compute_t<S>>& row, Index... index) const {
    const auto& output = this->template operand<K>();
    char* const place = output.element(index...);
    if (!IsPlain && !this->owns(place)) return;
    const bool is_plain = row.declared == kDType<S> && row.step == sizeof(S) &&
                          row.dtype == kDType<S> && (IsPlain || output.step == sizeof(S));
    if (__builtin_expect(!is_plain, 0)) {
      update_row<S, Update>(place, output.step, Row<compute_t<S>>(row), count_,
                            this->span_.convert);
    } else if constexpr (std::is_same_v<Update, Assign>) {
      move_bytes(place, row.data, count_ * sizeof(S));
    } else {
      update_run<S, Update, S>(place, row.data, count_);
    }
  }

 private:
  int64_t count_;
};

}  // namespace OPSMITH_TARGET
}  // namespace opsmith
