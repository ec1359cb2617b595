#include "core/cpu_indexed_runs.h"

#include "core/cpu_loops.h"

namespace opsmith::core {
namespace {

// Each run is taken through a block of rows, whose edges then find their lines in cache.
constexpr int64_t kBlockPositions = 8192;
constexpr int64_t kFewestBlockRows = 16;
// A pass in lanes costs about two positions of scalar code, and a call to the kernel many more.
constexpr int64_t kShortestRun = 3;
constexpr int64_t kFewestPerCall = 32;
constexpr int64_t kLongestPeriod = 8;

int64_t block_rows(const opsmith_indexed_traits& traits, int64_t length, int64_t rows) {
  if (!traits.cuts_rows_alike) return 1;
  return std::min(rows, std::max(kBlockPositions / length, kFewestBlockRows));
}

int64_t shortest_run(int64_t block_rows) {
  return std::max(kShortestRun, kFewestPerCall / block_rows);
}

}  // namespace

RunCutter::RunCutter(opsmith_cpu_kernel kernel, const opsmith_indexed_traits& traits,
                     const Geometry& geometry, int coordinate)
    : kernel_(kernel),
      traits_(traits),
      operand_count_(geometry.operand_count),
      coordinate_(coordinate),
      block_rows_(block_rows(traits, geometry.shape[0], geometry.ndim > 1 ? geometry.shape[1] : 1)),
      shortest_run_(shortest_run(block_rows_)) {}

bool RunCutter::pays(const opsmith_indexed_traits& traits, int64_t length, int64_t rows) {
  return length >= 2 * shortest_run(block_rows(traits, length, rows));
}

void RunCutter::place(const opsmith_indexed_span& span, int64_t row, int64_t column) {
  for (int k = 0; k < operand_count_; ++k) {
    part_.data[k] = advanced(span.data[k], row * span.row_steps[k] + column * span.steps[k]);
  }
}

void RunCutter::use_period(const opsmith_indexed_span& span, int64_t period) {
  period_ = period;
  for (int k = 0; k < operand_count_; ++k) part_.steps[k] = span.steps[k] * period;
}

int64_t RunCutter::reach(const opsmith_indexed_span& span, int64_t row, int64_t column) {
  place(span, row, column);
  part_.count = divide_up(span.count - column, period_);
  part_.task = OPSMITH_FIND_REACH;
  kernel_(&part_);
  return part_.count;
}

// `i[1] // 2` is cut at every second position, but never along the even positions or the odd.
void RunCutter::choose_period(const opsmith_indexed_span& span) {
  const bool may_repeat = traits_.divides && traits_.cuts_rows_alike;
  for (int64_t period = 1; may_repeat && period <= kLongestPeriod; ++period) {
    use_period(span, period);
    const int64_t column = span.count / 3, wanted = std::min(column / period, kLongestPeriod + 1);
    if (wanted >= kShortestRun && reach(span, 0, column) >= wanted) return;
  }
  use_period(span, 1);
}

// An edge grows by half each time, so that a row that is all edge is probed in few places.
RunCutter::Cut RunCutter::find_cut(const opsmith_indexed_span& span, int64_t row, int64_t column) {
  const int64_t left = divide_up(span.count - column, period_);
  for (int64_t edge = 0; left - edge >= shortest_run_;) {
    const int64_t run = reach(span, row, column + edge * period_);
    if (run >= shortest_run_) return {edge, run};
    edge += std::max(run, edge / 2);
  }
  return {left, 0};
}

void RunCutter::run_block(const opsmith_indexed_span& span, int64_t row) {
  int64_t number = 0;
  for (int64_t phase = 0; phase < period_; ++phase) {
    for (int64_t column = phase; column < span.count; ++number) {
      const Cut cut = number < known_ ? cuts_[number] : find_cut(span, row, column);
      if (traits_.cuts_rows_alike && number == known_ && known_ < kRemembered) {
        cuts_[known_++] = cut;
      }
      for (const auto& [task, count] :
           {std::pair{OPSMITH_RUN_POSITIONS, cut.edge}, std::pair{OPSMITH_RUN_LANES, cut.run}}) {
        if (count == 0) continue;
        place(span, row, column);
        part_.count = count;
        part_.task = task;
        kernel_(&part_);
        column += count * period_;
      }
    }
  }
}

void RunCutter::run(opsmith_indexed_span& span) {
  if (span.data[coordinate_] != start_ || span.count != length_) {
    part_ = span;
    start_ = span.data[coordinate_];
    length_ = span.count;
    known_ = 0;
    choose_period(span);
  }
  part_.fault = span.fault;
  for (int64_t row = 0; row < span.rows; row += block_rows_) {
    part_.rows = std::min(block_rows_, span.rows - row);
    run_block(span, row);
  }
  span.fault = part_.fault;
}

}  // namespace opsmith::core
