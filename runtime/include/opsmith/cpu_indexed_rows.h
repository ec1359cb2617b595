// Part of cpu_indexed.h: how a SIMD body that only moves its lanes reaches its tensors.
#pragma once

#include <opsmith/cpu_indexed_runs.h>

namespace opsmith {
inline namespace OPSMITH_TARGET {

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
      update_contiguous<S, Update, T>(target, values, length);
    } else {
      update_spaced<S, Update>({target, step}, values, length);
    }
  }
}

// `IsPlain` is what the span says, or false.
template <class Access, bool IsPlain>
class RowAccess : public Access {
 public:
  OPSMITH_INLINE explicit RowAccess(const opsmith_indexed_span& span)
      : Access(span), count_(span.count) {}

  OPSMITH_INLINE int64_t outlier(int64_t first, int64_t slope, int64_t size) const {
    return outlier_of(first, slope, size, count_);
  }

  template <int K, class S, class... Index>
  OPSMITH_INLINE Row<compute_t<S>> load_lanes(Index... index) const {
    const auto& input = this->template operand<K>();
    const Run run = input.run(index...);
    if (IsPlain) return {run.start, sizeof(S), kDType<S>, kDType<S>};
    return {run.start, run.step, input.dtype, kDType<S>};
  }

  template <int K, class S, class... Index>
  OPSMITH_INLINE void store(const Row<compute_t<S>>& row, Index... index) const {
    update<K, S, Assign>(row, index...);
  }

  template <int K, class S, class Update, class... Index>
  OPSMITH_INLINE void update(const Row<compute_t<S>>& row, Index... index) const {
    const auto [place, step] = this->template operand<K>().run(index...);
    if (!IsPlain && !this->owns(place)) return;
    const bool is_plain = row.declared == kDType<S> && row.step == sizeof(S) &&
                          row.dtype == kDType<S> && (IsPlain || step == sizeof(S));
    if (__builtin_expect(!is_plain, 0)) {
      update_row<S, Update>(place, step, Row<compute_t<S>>(row), count_, this->span_.convert);
    } else if constexpr (std::is_same_v<Update, Assign>) {
      move_bytes(place, row.data, count_ * sizeof(S));
    } else {
      update_contiguous<S, Update, S>(place, row.data, count_);
    }
  }

 private:
  int64_t count_;
};

}  // namespace OPSMITH_TARGET
}  // namespace opsmith
