// The dims of a copy, innermost in the target first.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "core/simd/kernels.h"

namespace opsmith::core {

inline int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

// The pitch of a buffer's rows of this length. At an odd number of lines they are aligned, and keep
// out of each other's cache sets. Short ones are left dense.
inline int64_t padded_pitch(int64_t bytes) {
  return bytes < 4 * kCacheLine ? bytes : (divide_up(bytes, kCacheLine) | 1) * kCacheLine;
}

class Nest {
 public:
  Nest() {}
  Nest(const Nest& other) : ndim_(other.ndim_) { std::copy(other.begin(), other.end(), dims_); }
  Nest& operator=(const Nest&) = delete;

  int ndim() const { return ndim_; }
  Dim& operator[](int index) { return dims_[index]; }
  const Dim& operator[](int index) const { return dims_[index]; }
  const Dim* begin() const { return dims_; }
  const Dim* end() const { return dims_ + ndim_; }

  void push(const Dim& dim) { dims_[ndim_++] = dim; }

  // Like push, but it drops a dim of size 1, and merges one that continues the last on both sides.
  void extend(const Dim& dim) {
    if (dim.size == 1) return;
    if (ndim_ > 0) {
      Dim& last = dims_[ndim_ - 1];
      if (last.size * last.target == dim.target && last.size * last.source == dim.source) {
        last.size *= dim.size;
        return;
      }
    }
    push(dim);
  }

  // A dim of size 1 stands in for one that does not exist.
  Dim dim_or_unit(int index) const { return index < ndim_ ? dims_[index] : Dim{1, 0, 0}; }

  int64_t size() const {
    int64_t product = 1;
    for (const Dim& dim : *this) product *= dim.size;
    return product;
  }

  void sort_by(int64_t Dim::* stride) {
    // There are few, and they are often in order already.
    for (int next = 1; next < ndim_; ++next) {
      for (int at = next; at > 0 && std::abs(dims_[at].*stride) < std::abs(dims_[at - 1].*stride);
           --at) {
        std::swap(dims_[at], dims_[at - 1]);
      }
    }
  }

  // The offset of every position on one side, with the first dim moving fastest.
  std::vector<int64_t> offsets(int64_t Dim::* side) const {
    std::vector<int64_t> table(size());
    int64_t* const entries = table.data();
    int64_t filled = 1;
    for (const Dim dim : *this) {
      // Doubling what is there keeps the loop long, and free of waits for its own stores.
      for (int64_t done = 1; done < dim.size; done *= 2) {
        const int64_t count = filled * std::min(done, dim.size - done), shift = done * (dim.*side);
        for (int64_t index = 0; index < count; ++index)
          entries[filled * done + index] = entries[index] + shift;
      }
      filled *= dim.size;
    }
    return table;
  }

  // Calls visit(target offset, source offset) at each position of the dims from `first` on.
  template <class Visit>
  void for_each(int first, Visit&& visit) const {
    int64_t position[OPSMITH_MAX_DIMS];
    std::fill(position, position + ndim_, 0);
    for (int64_t target = 0, source = 0;;) {
      visit(target, source);
      int index = first;
      for (; index < ndim_ && ++position[index] == dims_[index].size; ++index) {
        position[index] = 0;
        target -= (dims_[index].size - 1) * dims_[index].target;
        source -= (dims_[index].size - 1) * dims_[index].source;
      }
      if (index >= ndim_) return;
      target += dims_[index].target, source += dims_[index].source;
    }
  }

 private:
  int ndim_ = 0;
  Dim dims_[OPSMITH_MAX_DIMS];
};

}  // namespace opsmith::core
