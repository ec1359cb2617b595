// How pointwise work on the CPU is cut into tiles.
//
// Kernels take only contiguous runs of their own dtypes, so any other operand passes through a
// buffer, one cache-sized tile at a time. A tile is a box of the collapsed dims. Its first dims
// make one run, and up to two more count its rows.
#pragma once

#include "core/backend.h"
#include "core/cpu_sums.h"
#include "core/geometry.h"

namespace opsmith::core {

// How a kernel reaches one operand.
struct Access {
  bool repeats;  // It has one value for each run.
  bool buffered;
  opsmith_dtype dtype;  // As the kernel takes it.
  // Two buffered operands whose elements alternate in memory are transferred together.
  enum Pairing { kAlone, kFirstOfPair, kSecondOfPair } pairing;
};

class TilePlan {
 public:
  static constexpr int kRowDims = 2;

  // `time` is that of the kernel on one element, in the unit of grain_for.
  TilePlan(const Work& work, int64_t time);

  bool is_summed(int index) const { return work.operands[index].use == Use::kSummed; }
  bool is_copied(int index) const {
    return access[index].buffered && work.operands[index].use == Use::kStored;
  }

  // A buffer leaves out the dims that the kernel can be walked over with a stride of 0.
  bool buffer_skips(int index, int dim) const {
    if (dim < run_dims) return access[index].repeats;
    return geometry.strides[index][dim] == 0 && !is_summed(index);
  }

  int64_t tile_time() const;

  const Work& work;
  const int operands;
  const int inputs;
  Geometry geometry;
  int run_dims = 1;
  int tile_dims;            // A tile has size 1 in all the later ones.
  bool transposes = false;  // Some buffered operand lies in memory along a dim outside the run.
  Access access[OPSMITH_MAX_OPERANDS];
  // The last tile along a dim may be smaller, but in two dims at most.
  int64_t tile[OPSMITH_MAX_DIMS];
  TileGrid grid;
  int64_t tile_count = 1;

 private:
  void choose_run();
  bool is_short(int64_t run) const;
  bool is_free_to_merge(int dim) const;
  Access choose_access(int index) const;
  int transposed_dim() const;
  bool is_stream() const;
  void choose_tile();
  void find_pairs();

  const int64_t time_;
  int64_t buffered_bytes_ = 0;  // For each element of a tile, at most.
  int64_t tile_size_ = 1;
};

}  // namespace opsmith::core
