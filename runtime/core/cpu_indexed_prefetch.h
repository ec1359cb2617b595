// Fetches what an indexed kernel will soon need, where no hardware would foresee it.
#pragma once

#include <opsmith/indexed_abi.h>

#include "core/cpu_indexed_walk.h"
#include "core/cpu_loops.h"

namespace opsmith::core {

// Each span fetches as large a share of what follows as it has of its own. Unless these functions
// are inlined, GCC finds that they have no effect and drops the calls.
class IndexedPrefetcher {
 public:
  // The most positions in a span. What it fetches then fits in the processor's queue of misses.
  static constexpr int64_t kBlock = 256;

  IndexedPrefetcher(const Work& work, const IndexedWalk& walk) : work_(work), walk_(walk) {}

  // The span starts in this row and column of the walk.
  __attribute__((always_inline)) void fetch(const opsmith_indexed_span& span, int64_t row,
                                            int64_t column) const {
    if (walk_.picked_in_rows >= 0) fetch_next_rows(span, column);
    if (walk_.picked_in_columns >= 0) fetch_next_columns(span, row);
  }

 private:
  static constexpr int64_t kPositionsAhead = 2 * kBlock;

  __attribute__((always_inline)) static void fetch_lines(char* start, int64_t bytes, int64_t rows,
                                                         int64_t step) {
    for (; rows > 0; --rows, start = advanced(start, step)) {
      const int64_t ragged = reinterpret_cast<uintptr_t>(start) % kCacheLine;
      for (int64_t at = -ragged; at < bytes; at += kCacheLine) {
        __builtin_prefetch(advanced(start, at), 0, 2);
      }
    }
  }

  // The size and stride of an operand's one subscript.
  std::pair<int64_t, int64_t> subscript_of(int operand) const {
    const opsmith_view& view = *work_.operands[operand].view;
    return {view.shape[view.ndim - 1], view.strides[view.ndim - 1]};
  }

  __attribute__((always_inline)) void fetch_next_rows(const opsmith_indexed_span& span,
                                                      int64_t column) const {
    const int picked = walk_.picked_in_rows;
    const auto [size, stride] = subscript_of(picked);
    const int64_t step = span.row_steps[picked], length = walk_.geometry.shape[0];
    const int64_t begin = size * stride * column / length;
    const int64_t end = size * stride * (column + span.count) / length;
    fetch_lines(advanced(span.data[picked], span.rows * step + begin), end - begin, span.rows,
                step);
  }

  __attribute__((always_inline)) void fetch_next_columns(const opsmith_indexed_span& span,
                                                         int64_t row) const {
    const Geometry& geometry = walk_.geometry;
    const int picked = walk_.picked_in_columns;
    const auto [size, stride] = subscript_of(picked);
    const int64_t* strides = geometry.strides[picked];
    const int64_t height = geometry.shape[1], top = row % height;
    const int64_t begin = size * top / height, end = size * (top + span.rows) / height;
    const int64_t next = geometry.ndim > 2 ? strides[2] : walk_.strip_width * strides[0];
    fetch_lines(advanced(span.data[picked], next + begin * stride), span.count * strides[0],
                end - begin, stride);
    if (walk_.strips == 1) return;
    // The other operands' rows are cut too short to be seen as streams.
    const int64_t rows_ahead = divide_up(kPositionsAhead, walk_.strip_width);
    for (int index = 0; index < work_.op->operand_count; ++index) {
      strides = geometry.strides[index];
      if (!work_.operands[index].view || strides[1] == 0 || strides[0] > kCacheLine) continue;
      fetch_lines(advanced(span.data[index], rows_ahead * strides[1]), span.count * strides[0],
                  span.rows, strides[1]);
    }
  }

  const Work& work_;
  const IndexedWalk& walk_;
};

}  // namespace opsmith::core
