// The order in which the CPU visits the positions of an indexed op, and how threads share them.
#pragma once

#include <opsmith/indexed_abi.h>

#include "core/backend.h"
#include "core/geometry.h"

namespace opsmith::core {

// Dim 0 makes a row, and is cut into strips. Each strip is walked through all the rows, which are
// cut into groups. Positions that may meet lie in one strip and one group, in their own order.
class IndexedWalk {
 public:
  explicit IndexedWalk(const Work& work);

  // Chooses the dim of a row, and whether it runs in lanes. Without this it is scalar.
  void arrange(const opsmith_indexed_traits& described);

  // Cuts the work, given how many bytes a position writes beyond what the body does.
  void share(int64_t extra_bytes);

  Geometry geometry;
  opsmith_indexed_traits traits{};
  int first_output = -1;
  int output_count = 0;
  bool in_lanes = false;
  bool is_plain = false;     // Lanes are contiguous, and nothing needs converting.
  int cut_along = -1;        // The coordinate that moves along the lanes, if they need a RunCutter.
  bool is_tiled = false;     // Some lanes are far apart in memory, so strips are narrow.
  bool is_backward = false;  // Rows start from their last position.
  int64_t rows;
  int64_t strip_width;
  int64_t strips = 1;
  int64_t group_rows = 1;
  int64_t groups;
  int64_t grain = INT64_MAX;  // A thread's least share of the strips * groups pieces.
  // If this is above 1, there is one piece. So many threads each run all of it, and each makes
  // only the stores to addresses that it owns.
  int owners = 1;
  // Operands too large for the cache, and so worth fetching ahead; or -1. Of the first, each row
  // picks all over its own few lines. Of the second, all the rows of a strip share their lines.
  int picked_in_rows = -1;
  int picked_in_columns = -1;

 private:
  bool is_output(int operand) const;
  bool separates(int dim) const;
  int moving_coordinate(int dim) const;
  bool can_gather() const;
  bool is_simple() const;
  int64_t stencil_step(int operand, int dim) const;
  bool may_walk_back(int dim) const;
  bool suits_sliding(int dim) const;
  bool has_plain_lanes(int dim) const;
  bool suits_lanes(int dim) const;
  int densest_dim(int operand) const;
  int sparse_accesses(int dim) const;
  void choose_lanes();
  void face_stencil();
  void lengthen_rows();
  void move_dim(int from, int to);
  void group();
  void cut(int64_t width);
  void fit_cache();
  void find_picked();
  void cut_for_threads(int64_t time);
  int64_t time_per_position(int64_t extra_bytes) const;

  const Work& work_;
  const opsmith_op& op_;
};

}  // namespace opsmith::core
