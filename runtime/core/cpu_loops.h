// What the CPU back end's loops share.
#pragma once

#include <algorithm>
#include <memory>
#include <mutex>

#include "core/backend.h"
#include "core/copy_nest.h"
#include "core/geometry.h"
#include "core/isa.h"
#include "core/threads.h"

namespace opsmith::core {

// For a library that was not built for the active instruction set: the next best.
opsmith_cpu_kernel fallback_kernel(const Work& work);

inline opsmith_cpu_kernel kernel_of(const Work& work) {
  const opsmith_cpu_kernel* kernels = work.op->cpu[active_isa()];
  return kernels ? kernels[work.variant] : fallback_kernel(work);
}

// Rough times on one core, in picoseconds. They only decide when a call is worth sharing.
constexpr int64_t kTimePerByte = 8;
constexpr int64_t kTimePerScalarOperation = 150;
constexpr int64_t kTimePerVectorOperationByte = 2;

// How many of `count` items, of this time each, make a thread's least share.
inline int64_t grain_for(int64_t count, int64_t time) {
  const int64_t grain = std::max<int64_t>(kTimeWorthAThread / time, 1);
  return count < 2 * grain ? count : grain;
}

// The same, or all of them if the pool is asleep and they are not worth waking it. So it must not
// decide anything that a result's bits depend on.
inline int64_t grain_to_share(int64_t count, int64_t time) {
  return is_worth_sharing(count * time) ? grain_for(count, time) : count;
}

// Shares out [0, count) to body(begin, end), which returns its first fault. Returns the fault of
// the earliest range, so that the error does not depend on the number of threads.
template <class Body>
opsmith_fault first_fault(int64_t count, int64_t grain, Body&& body) {
  if (0 < count && count <= grain) return body(int64_t{0}, count);
  opsmith_fault first{};
  int64_t first_begin = count;
  std::mutex mutex;
  parallel_for(count, grain, [&](int64_t begin, int64_t end) {
    const opsmith_fault fault = body(begin, end);
    if (!fault.check) return;
    const std::lock_guard lock(mutex);
    if (begin >= first_begin) return;
    first = fault;
    first_begin = begin;
  });
  return first;
}

// By way of an integer, as a coordinate's address starts from null.
inline char* advanced(char* address, int64_t bytes) {
  return reinterpret_cast<char*>(reinterpret_cast<uintptr_t>(address) + bytes);
}

// Scratch memory that starts on a cache line.
class Memory {
 public:
  // It moves only when it has to grow.
  char* at_least(int64_t bytes) {
    if (bytes > size_) {
      lines_.reset(new CacheLine[divide_up(bytes, kCacheLine)]);
      size_ = bytes;
    }
    return lines_[0].bytes;
  }

 private:
  struct alignas(kCacheLine) CacheLine {
    char bytes[kCacheLine];
  };

  std::unique_ptr<CacheLine[]> lines_;
  int64_t size_ = 0;
};

// A span of one row, with no fault. Kernels keep the first that they meet, across calls too.
inline void start_span(opsmith_span& span, const Work& work) {
  span.rows = 1;
  span.arguments = work.arguments;
  span.fault = {};
}

// Leaves out the dims below `first`, and calls visit(count, address) for each run along that dim
// among positions [begin, end), in order. address(k, n) is that of operand k, n positions into it.
template <class Visit>
void for_each_batch(const Geometry& geometry, int first, int64_t begin, int64_t end,
                    Visit&& visit) {
  const int operands = geometry.operand_count;
  const bool is_lone = first == geometry.ndim;
  int64_t position[OPSMITH_MAX_DIMS];
  uintptr_t addresses[OPSMITH_MAX_OPERANDS];  // Integers, as a coordinate's starts from null.
  const auto move = [&](int dim, int64_t steps) {
    position[dim] += steps;
    for (int k = 0; k < operands; ++k) addresses[k] += steps * geometry.strides[k][dim];
  };
  for (int k = 0; k < operands; ++k) addresses[k] = reinterpret_cast<uintptr_t>(geometry.data[k]);
  int64_t rest = begin;
  for (int dim = first; dim < geometry.ndim; ++dim) {
    position[dim] = 0;
    if (rest == 0) continue;
    move(dim, rest % geometry.shape[dim]);
    rest /= geometry.shape[dim];
  }
  for (const int along = is_lone ? 0 : first;;) {
    const int64_t count =
        is_lone ? 1 : std::min(geometry.shape[first] - position[first], end - begin);
    visit(count, [&](int k, int64_t n) {
      return reinterpret_cast<char*>(addresses[k] + n * geometry.strides[k][along]);
    });
    if ((begin += count) == end) return;
    if (position[first] != 0) move(first, -position[first]);
    int dim = first + 1;
    for (; position[dim] + 1 == geometry.shape[dim]; ++dim) move(dim, -position[dim]);
    move(dim, 1);
  }
}

template <class Visit>
void for_each_run(const Geometry& geometry, int64_t begin, int64_t end, Visit&& visit) {
  for_each_batch(geometry, 0, begin, end, visit);
}

}  // namespace opsmith::core
