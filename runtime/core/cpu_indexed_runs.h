// Cuts the rows of a span into runs that a kernel can take in lanes, and the edges between them.
#pragma once

#include <opsmith/indexed_abi.h>

#include "core/cpu_indexed_staging.h"
#include "core/cpu_indexed_walk.h"

namespace opsmith::core {

// The cuts never depend on which rows share a span, so sums have the same bits on any number of
// threads.
class RunCutter {
 public:
  RunCutter(const Work& work, const IndexedWalk& walk);

  // Whether so many rows of this length are worth cutting along the coordinate.
  static bool pays(const opsmith_indexed_traits& traits, int coordinate, int64_t length,
                   int64_t rows);

  void run(opsmith_indexed_span& span);

 private:
  // So many positions in scalar code, and then so many in lanes.
  struct Cut {
    int64_t edge;
    int64_t run;
  };

  void start_line(const opsmith_indexed_span& span, int64_t row, int64_t phase);
  void call(opsmith_indexed_task task, int64_t first, int64_t count);
  int64_t reach(int64_t first);
  void choose_period(const opsmith_indexed_span& span);
  Cut find_cut(int64_t first);
  void run_block(const opsmith_indexed_span& span, int64_t row);

  static constexpr int kRemembered = 256;

  const Work& work_;
  const IndexedWalk& walk_;
  const opsmith_cpu_kernel kernel_;
  const bool are_alike_;  // Every row is cut in the same places.
  const int64_t block_rows_;
  const int64_t shortest_run_;
  opsmith_indexed_span part_;
  // A line takes every so many positions of a row. This is where it starts, and its length.
  int64_t period_ = 1;
  char* line_[OPSMITH_MAX_OPERANDS];
  int64_t line_length_ = 0;
  std::unique_ptr<StagedOutput> lines_;
  // The first cuts of a row that starts at this coordinate, and has this length.
  const char* row_start_ = nullptr;
  int64_t row_length_ = 0;
  int known_ = 0;
  Cut cuts_[kRemembered];
};

}  // namespace opsmith::core
