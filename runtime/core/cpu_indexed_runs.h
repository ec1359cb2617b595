// Cuts the rows of a span into runs that a kernel can take in lanes, and the edges between them.
#pragma once

#include <opsmith/indexed_abi.h>

#include "core/geometry.h"

namespace opsmith::core {

// For a kernel whose traits say that it cuts. The cuts depend only on where a row starts and ends,
// and never on which rows share a span, so that sums have the same bits on any number of threads.
class RunCutter {
 public:
  RunCutter(opsmith_cpu_kernel kernel, const opsmith_indexed_traits& traits,
            const Geometry& geometry, int coordinate);

  // Whether rows of this shape are worth cutting.
  static bool pays(const opsmith_indexed_traits& traits, int64_t length, int64_t rows);

  void run(opsmith_indexed_span& span);

 private:
  // So many positions in scalar code, and then so many in lanes.
  struct Cut {
    int64_t edge;
    int64_t run;
  };

  void place(const opsmith_indexed_span& span, int64_t row, int64_t column);
  void use_period(const opsmith_indexed_span& span, int64_t period);
  void choose_period(const opsmith_indexed_span& span);
  int64_t reach(const opsmith_indexed_span& span, int64_t row, int64_t column);
  Cut find_cut(const opsmith_indexed_span& span, int64_t row, int64_t column);
  void run_block(const opsmith_indexed_span& span, int64_t row);

  static constexpr int kRemembered = 256;

  const opsmith_cpu_kernel kernel_;
  const opsmith_indexed_traits traits_;
  const int operand_count_;
  const int coordinate_;
  const int64_t block_rows_;
  const int64_t shortest_run_;
  opsmith_indexed_span part_;
  // A run takes every so many positions.
  int64_t period_ = 1;
  // The first cuts of a row that starts at this coordinate, and has this length.
  const char* start_ = nullptr;
  int64_t length_ = 0;
  int known_ = 0;
  Cut cuts_[kRemembered];
};

}  // namespace opsmith::core
