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
constexpr int64_t kMostStagedPositions = 64 << 10;

bool are_alike(const opsmith_indexed_traits& traits, int coordinate) {
  return !(traits.cut_by_row >> coordinate & 1);
}

int64_t block_rows(bool are_alike, int64_t length, int64_t rows) {
  return are_alike ? std::min(rows, std::max(kBlockPositions / length, kFewestBlockRows)) : 1;
}

int64_t shortest_run(int64_t block_rows) {
  return std::max(kShortestRun, kFewestPerCall / block_rows);
}

}  // namespace

RunCutter::RunCutter(const Work& work, const IndexedWalk& walk)
    : work_(work),
      walk_(walk),
      kernel_(kernel_of(work)),
      are_alike_(are_alike(walk.traits, walk.cut_along)),
      block_rows_(block_rows(are_alike_, walk.geometry.shape[0],
                             walk.geometry.ndim > 1 ? walk.geometry.shape[1] : 1)),
      shortest_run_(shortest_run(block_rows_)) {}

bool RunCutter::pays(const opsmith_indexed_traits& traits, int coordinate, int64_t length,
                     int64_t rows) {
  return length >= 2 * shortest_run(block_rows(are_alike(traits, coordinate), length, rows));
}

void RunCutter::start_line(const opsmith_indexed_span& span, int64_t row, int64_t phase) {
  for (int k = 0; k < work_.op->operand_count; ++k) {
    line_[k] = advanced(span.data[k], row * span.row_steps[k] + phase * span.steps[k]);
    part_.steps[k] = span.steps[k] * period_;
  }
  line_length_ = divide_up(span.count - phase, period_);
}

void RunCutter::call(opsmith_indexed_task task, int64_t first, int64_t count) {
  for (int k = 0; k < work_.op->operand_count; ++k) {
    part_.data[k] = advanced(line_[k], first * part_.steps[k]);
  }
  part_.task = task;
  part_.count = count;
  if (count > 0) kernel_(&part_);
}

int64_t RunCutter::reach(int64_t first) {
  call(OPSMITH_FIND_REACH, first, line_length_ - first);
  return part_.count;
}

// `i[1] // 2` is cut at every second position, but never along the even positions or the odd.
void RunCutter::choose_period(const opsmith_indexed_span& span) {
  const bool may_repeat = walk_.traits.divides && are_alike_;
  for (period_ = 1; may_repeat && period_ <= kLongestPeriod; ++period_) {
    start_line(span, 0, 0);
    const int64_t wanted = std::min(line_length_ / 4, kLongestPeriod + 1);
    // A few short runs in a row may be just an edge.
    for (int64_t first = wanted; wanted >= kShortestRun && first < 3 * wanted;) {
      const int64_t run = reach(first);
      if (run >= wanted) return;
      first += run;
    }
  }
  period_ = 1;
}

// An edge grows by half each time, so that a line that is all edge is probed in few places.
RunCutter::Cut RunCutter::find_cut(int64_t first) {
  const int64_t left = line_length_ - first;
  for (int64_t edge = 0; left - edge >= shortest_run_;) {
    const int64_t run = reach(first + edge);
    if (run >= shortest_run_) return {edge, run};
    edge += std::max(run, edge / 2);
  }
  return {left, 0};
}

void RunCutter::run_block(const opsmith_indexed_span& span, int64_t row) {
  const int output = walk_.first_output;
  int64_t number = 0;
  for (int64_t phase = 0; phase < period_; ++phase) {
    start_line(span, row, phase);
    if (lines_) {
      if (phase == 0) {
        lines_->aim(line_[output], {part_.rows, span.row_steps[output]},
                    {span.count, span.steps[output]}, period_);
      }
      line_[output] = lines_->redirect(part_, phase);
    }
    for (int64_t first = 0; first < line_length_; ++number) {
      const Cut cut = number < known_ ? cuts_[number] : find_cut(first);
      if (are_alike_ && number == known_ && known_ < kRemembered) cuts_[known_++] = cut;
      call(OPSMITH_RUN_POSITIONS, first, cut.edge);
      call(OPSMITH_RUN_LANES, first + cut.edge, cut.run);
      first += cut.edge + cut.run;
    }
  }
  if (lines_) lines_->send();
}

void RunCutter::run(opsmith_indexed_span& span) {
  if (span.data[walk_.cut_along] != row_start_ || span.count != row_length_) {
    part_ = span;
    row_start_ = span.data[walk_.cut_along];
    row_length_ = span.count;
    known_ = 0;
    choose_period(span);
    const bool is_staged = period_ > 1 && span.count % period_ == 0 &&
                           block_rows_ * span.count <= kMostStagedPositions &&
                           StagedOutput::suits(work_, walk_.first_output);
    lines_.reset(is_staged ? new StagedOutput(work_, walk_.first_output) : nullptr);
  }
  part_.fault = span.fault;
  for (int64_t row = 0; row < span.rows; row += block_rows_) {
    part_.rows = std::min(block_rows_, span.rows - row);
    run_block(span, row);
  }
  span.fault = part_.fault;
}

}  // namespace opsmith::core
