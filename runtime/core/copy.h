// Strided copies: broadcasts, casts, transposes and fills.
#pragma once

#include <opsmith/abi.h>

#include <optional>

#include "core/backend.h"
#include "core/copy_boxes.h"
#include "core/copy_runs.h"
#include "core/copy_shuffles.h"
#include "core/copy_tiles.h"

namespace opsmith::core {

// Broadcasts and converts `source` into `target`, on several threads. They must not overlap.
void copy(const opsmith_view& target, const opsmith_view& source);

// Sets every element of `target`, on several threads.
void fill(const opsmith_view& target, const Element& value);

// A copy between two layouts, which any thread may then run at any addresses.
//
// Long runs move as they are. Anything else is cut into boxes that fit the cache, and each is
// gathered into the target's order: in place, or in a buffer on its way to a target that has gaps
// or another dtype.
class PlannedCopy {
 public:
  // A plan for one call on the whole of two arrays may bypass the cache, and suit itself to the
  // number of threads. One for a tile leaves its target in the cache.
  enum Use { kTile, kWhole };

  // The views' data is not looked at.
  PlannedCopy(const opsmith_view& target, const opsmith_view& source, Use use = kTile);
  // For a copy that is expected to run `repeats` times. The dims may be in any order.
  PlannedCopy(const Nest& nest, Conversion conversion, Use use, int64_t repeats);
  PlannedCopy(const PlannedCopy&) = delete;

  // Whether a plan could beat copy_runs, over so many repeats.
  static bool may_pay(const Nest& nest, Conversion conversion, int64_t repeats);

  // Both take the addresses of element 0. `ahead` leads to the tile that will be copied next.
  void run(char* target, const char* source, Ahead ahead = {}) const;
  void run_on_threads(char* target, const char* source) const;

 private:
  enum Method { kRuns, kGather, kStagedGather, kBands };

  // What one run knows beyond the plan.
  struct Call {
    char* target;
    const char* source;
    bool target_is_resident;
    Ahead ahead;
  };

  bool is_cut() const { return grid_ && grid_->count() > 1; }

  void order_dims(const Nest& nest);
  void plan_gather(int64_t repeats);
  void plan_bands();
  void lay_out_in_scratch(BoxShape& shape);

  void run_box(char* target, const char* source, const Nest& box, Ahead ahead) const;
  void run_boxes(const Call& call, int64_t begin, int64_t end) const;
  void gather(char* target, const char* source, const Nest& box, Ahead ahead) const;
  void gather_through_scratch(char* target, const char* source, const Nest& box, Ahead ahead) const;

  Conversion conversion_;
  int element_;  // Bytes in one of the source's.
  int64_t bytes_ = 0;
  bool uncached_ = false;
  // The nest starts at these offsets, so that the target ascends.
  int64_t target_start_ = 0;
  int64_t source_start_ = 0;
  Nest nest_;

  Method method_ = kRuns;
  std::optional<BoxGrid> grid_;  // None for a copy too small to cut.
  // A gather with neither of these goes run by run.
  std::optional<TileGather> tiles_;
  std::optional<ShuffleGather> shuffles_;
  int64_t scratch_strides_[OPSMITH_MAX_DIMS];
};

}  // namespace opsmith::core
