// Shares out the tiles of a pointwise or rowwise call that sums gradients, so that no two threads
// add to one total, and the order of the additions depends on the shapes alone.
//
// Tiles that never meet in a total are in different groups. If the groups are few, each is cut into
// parts, whose sums start from zero in a copy of the totals and are then added to them in order.
#pragma once

#include <functional>

#include "core/backend.h"
#include "core/copy_nest.h"
#include "core/geometry.h"

namespace opsmith::core {

// Tiles are numbered with dim 0 moving fastest. The dims are those of a Geometry.
struct TileGrid {
  int ndim = 0;
  int64_t counts[OPSMITH_MAX_DIMS];
};

// Whether positions that differ along `dim` add to different totals.
bool separates_totals(const Work& work, const Geometry& geometry, int dim);

// Where one thread adds its terms.
class Adder {
 public:
  // `terms` is dense along the first dim of `nest`, whose targets count from `total`.
  void add(int operand, char* total, const char* terms, opsmith_dtype dtype, Nest& nest) const;

 private:
  friend class SummingSchedule;
  const Work* work_;
  // By result, in bytes: from a total to its copy, and from that to its rounding error or 0.
  int64_t shifts_[OPSMITH_MAX_RESULTS];
  int64_t lows_[OPSMITH_MAX_RESULTS];
};

// One thread's tiles where nothing is summed.
struct TileRange {
  int64_t begin, end;

  template <class Visit>
  void for_each_tile(Visit&& visit) const {
    for (int64_t tile = begin; tile < end; ++tile) visit(tile);
  }
};

class SummingSchedule {
 public:
  // Some tiles for one thread to run in order.
  struct Share {
    const SummingSchedule& schedule;
    const Adder& adder;
    int64_t first_group, end_group;
    int64_t first_member, end_member;

    template <class Visit>
    void for_each_tile(Visit&& visit) const {
      for (int64_t group = first_group; group < end_group; ++group) {
        const int64_t start = schedule.tile_of(group, true);
        for (int64_t member = first_member; member < end_member; ++member) {
          visit(start + schedule.tile_of(member, false));
        }
      }
    }
  };

  using Run = std::function<opsmith_fault(const Share&)>;

  // `time` is that of one tile, in the unit of grain_for.
  SummingSchedule(const Work& work, const Geometry& geometry, const TileGrid& grid, int64_t time);

  // How many threads it could keep busy.
  int64_t piece_count() const { return groups_ * parts_; }

  // Unless it `shares`, the calling thread runs every piece, and the pool is left free.
  opsmith_fault run(const Run& run, bool shares = true) const;

 private:
  int64_t tile_of(int64_t number, bool of_group) const;
  Adder adder_at(char* copy) const;
  void merge(const Adder& main, const char* copies, int64_t count) const;
  opsmith_fault run_parts(const Run& run, const Adder& main, bool shares) const;

  // Where a result's totals lie in a copy of them all.
  struct Place {
    int64_t count = 0;
    int64_t high;
    int64_t low = -1;
  };

  const Work& work_;
  const TileGrid grid_;
  const int64_t time_;
  uint64_t separating_ = 0;
  int64_t groups_ = 1;
  int64_t members_ = 1;  // Of each group.
  int64_t parts_ = 1;
  Place places_[OPSMITH_MAX_RESULTS];
  int64_t copy_bytes_ = 0;
};

}  // namespace opsmith::core
