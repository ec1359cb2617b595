#include "core/cpu_indexed_walk.h"

#include <opsmith/scalar.h>

#include "core/copy_nest.h"
#include "core/cpu_indexed_runs.h"
#include "core/cpu_loops.h"
#include "core/dtypes.h"

namespace opsmith::core {
namespace {

// A body that costs more is worth SIMD even on lanes that must be gathered one by one.
constexpr int kCostlyBody = 200;
constexpr int64_t kFewestLanes = 2;
constexpr int64_t kFewestStridedLanes = 16;
constexpr int64_t kFewestSlidingLanes = 4;
constexpr int64_t kFewestSimpleLanes = 8;
// Kernels shuffle whole registers out of a strided run. They copy a shorter one for each access.
constexpr int64_t kShortestShuffledBytes = 64;
// How many times faster than scalar code a body slides.
constexpr int64_t kSlidingGain = 24;
constexpr int kStencilAccesses = 3;
constexpr int64_t kTileWidth = 128;
// The widest vectors of a SIMD body, which share its scalar work.
constexpr int64_t kMostLanes = 128;

// What the subscripts of one strip range over should stay in the second-level cache.
constexpr int64_t kStripBytes = 512 << 10;
constexpr int64_t kUncachedBytes = 4 << 20;
constexpr int64_t kNarrowestStrip = 32;
constexpr int64_t kMostStreams = 32;
// Threads that share a row in lanes get this many bytes each. With fewer, they fetch each other's
// cache lines.
constexpr int64_t kShortestSharedLanes = 4096;
constexpr int64_t kShortestOwnedRow = 512;
constexpr int64_t kEnoughPieces = 8;

constexpr int64_t kShortestScalarRow = 12;
constexpr int64_t kMostShortPositions = 12;
constexpr int64_t kShortStripPositions = 1024;

// Whether the cache can hold a strip of so many rows, which are too many for the hardware to
// follow. Rows that lie a large power of two apart compete for a few of its sets.
bool has_cacheable_strips(int64_t rows, int64_t stride, int64_t step) {
  return rows > kMostStreams && rows * step * kNarrowestStrip <= kUncachedBytes &&
         rows * (stride & -stride) <= 2 * kStripBytes;
}

// Whether different values of some subscript reach the same element.
bool repeats(const opsmith_view& view, int subscripts) {
  for (int dim = std::max(view.ndim - subscripts, 0); dim < view.ndim; ++dim) {
    if (view.strides[dim] == 0 && view.shape[dim] > 1) return true;
  }
  return false;
}

// Whether 32 bits hold each subscript, and each offset from one element to another, which must be
// a whole number of elements.
bool suits_gathers(const opsmith_view& view) {
  const int64_t size = size_of(view.dtype);
  uint64_t bytes = 0, bits = 0;
  for (int dim = 0; dim < view.ndim; ++dim) {
    if (view.shape[dim] > INT32_MAX) return false;
    if (view.shape[dim] <= 1) continue;
    bytes += (view.shape[dim] - 1) * std::abs(view.strides[dim]);
    bits |= view.strides[dim];
  }
  return bytes <= INT32_MAX && bits % size == 0;
}

}  // namespace

IndexedWalk::IndexedWalk(const Work& work) : geometry(*work.domain), work_(work), op_(*work.op) {
  for (int index = 0; index < op_.operand_count; ++index) {
    const opsmith_operand& operand = op_.operands[index];
    if (const opsmith_view* view = work.operands[index].view) {
      geometry.add(*view, operand.anchored ? std::max(view->ndim - operand.subscripts, 0) : 0);
    } else {
      geometry.add_coordinate(operand.source);
    }
    if (is_output(index) && output_count++ == 0) first_output = index;
  }
  if (op_.flags & OPSMITH_OWNS_STORES) geometry.sort_by(first_output);
  geometry.collapse();
  strip_width = geometry.shape[0];
  group();
}

void IndexedWalk::arrange(const opsmith_indexed_traits& described) {
  traits = described;
  if (traits.slides ? !traits.gathers || can_gather() : op_.flags & OPSMITH_HAS_LANES) {
    choose_lanes();
  }
  strip_width = geometry.shape[0];
  if (!in_lanes) lengthen_rows();
  // The lines that strided lanes touch should still be in cache for the next row.
  if (is_tiled) cut(kTileWidth);
  group();
}

bool IndexedWalk::is_output(int operand) const {
  const opsmith_role role = op_.operands[operand].role;
  return role == OPSMITH_OUTPUT || role == OPSMITH_VIEWED_OUTPUT;
}

// Whether positions that differ along `dim` never meet.
bool IndexedWalk::separates(int dim) const {
  if (work_.outputs_meet) return false;
  if (op_.flags & OPSMITH_OWNS_STORES) return true;
  const int coordinate = moving_coordinate(dim);
  const bool is_subscript = coordinate >= 0 && traits.separating >> coordinate & 1;
  for (int index = 0; index < op_.operand_count; ++index) {
    if (!is_output(index) || geometry.strides[index][dim] != 0) continue;
    if (!is_subscript || repeats(*work_.operands[index].view, op_.operands[index].subscripts)) {
      return false;
    }
  }
  return true;
}

// The first operand that is the coordinate along `dim`, or -1.
int IndexedWalk::moving_coordinate(int dim) const {
  for (int index = 0; index < op_.operand_count; ++index) {
    if (!work_.operands[index].view && geometry.strides[index][dim] != 0) return index;
  }
  return -1;
}

// -1 if the operand is denser along a subscript than along any of the positions' dims.
int IndexedWalk::densest_dim(int operand) const {
  int densest = -1;
  int64_t least = INT64_MAX;
  const auto consider = [&](int dim, int64_t size, int64_t stride) {
    if (size > 1 && stride != 0 && std::abs(stride) < least)
      least = std::abs(stride), densest = dim;
  };
  for (int dim = 0; dim < geometry.ndim; ++dim) {
    consider(dim, geometry.shape[dim], geometry.strides[operand][dim]);
  }
  const opsmith_view& view = *work_.operands[operand].view;
  for (int dim = std::max(view.ndim - op_.operands[operand].subscripts, 0); dim < view.ndim;
       ++dim) {
    consider(-1, view.shape[dim], view.strides[dim]);
  }
  return densest;
}

bool IndexedWalk::has_plain_lanes(int dim) const {
  for (int index = 0; index < op_.operand_count; ++index) {
    const Operand& tensor = work_.operands[index];
    if (tensor.view && tensor.view->dtype != tensor.dtype) return false;
    const bool has_lanes = op_.operands[index].anchored && !op_.operands[index].steers;
    if (has_lanes && geometry.strides[index][dim] != size_of(tensor.dtype)) return false;
  }
  return true;
}

bool IndexedWalk::suits_lanes(int dim) const {
  bool is_contiguous = true, is_densest = false;
  for (int index = 0; index < op_.operand_count; ++index) {
    const opsmith_operand& operand = op_.operands[index];
    const int64_t stride = geometry.strides[index][dim];
    if (operand.steers ? stride != 0 : is_output(index) && stride == 0) return false;
    if (stride == 0) continue;
    const Operand& tensor = work_.operands[index];
    is_contiguous &= stride == size_of(tensor.dtype) && tensor.view->dtype == tensor.dtype;
    is_densest |= densest_dim(index) == dim;
  }
  if (is_contiguous || op_.cost >= kCostlyBody) return geometry.shape[dim] >= kFewestLanes;
  return is_densest && geometry.shape[dim] >= kFewestStridedLanes;
}

bool IndexedWalk::can_gather() const {
  for (int index = 0; index < op_.operand_count; ++index) {
    if (op_.operands[index].subscripts > 0 && !suits_gathers(*work_.operands[index].view))
      return false;
  }
  return true;
}

// Whether lanes have little to share: a few operations, and no conditions at the edges.
bool IndexedWalk::is_simple() const {
  return traits.slides && !traits.cut && !traits.gathers && op_.cost < kCostlyBody;
}

// A tensor that has a subscript for each dim of the positions is taken to follow them, as a
// stencil's does. This is how many elements it then moves along `dim`, and 0 for other operands.
int64_t IndexedWalk::stencil_step(int operand, int dim) const {
  const int coordinate = moving_coordinate(dim), rank = work_.domain->ndim;
  const opsmith_view* view = work_.operands[operand].view;
  if (!view || op_.operands[operand].anchored || coordinate < 0 || view->ndim != rank) return 0;
  return view->strides[(op_.operands[coordinate].source + rank) % rank] / size_of(view->dtype);
}

bool IndexedWalk::may_walk_back(int dim) const {
  return op_.flags & OPSMITH_OWNS_STORES && !traits.gathers && separates(dim);
}

bool IndexedWalk::suits_sliding(int dim) const {
  if (!traits.commutes && !separates(dim)) return false;
  const int coordinate = moving_coordinate(dim);
  for (int index = 0; index < op_.operand_count; ++index) {
    if (work_.operands[index].view) continue;
    const bool is_shared = traits.shared >> index & 1, moves = geometry.strides[index][dim] != 0;
    if (moves ? is_shared || index != coordinate : !is_shared && traits.gathers) return false;
  }
  const int64_t length = geometry.shape[dim];
  const bool is_dense = dim == 0 && !traits.skips && !traits.gathers;
  const int64_t fewest = is_simple() ? kFewestSimpleLanes : kFewestSlidingLanes;
  if (length < (is_dense ? fewest : kFewestStridedLanes)) return false;
  for (int index = 0; index < op_.operand_count && !traits.gathers; ++index) {
    const int64_t step = stencil_step(index, dim);
    const bool is_strided = std::abs(step) > 1 || (step < 0 && !may_walk_back(dim));
    if (is_strided && length * size_of(work_.operands[index].dtype) < kShortestShuffledBytes) {
      return false;
    }
  }
  if (coordinate < 0 || !(traits.cut >> coordinate & 1)) return true;
  const int64_t next_rows = geometry.ndim > 1 ? geometry.shape[dim == 0] : 1;
  return RunCutter::pays(traits, coordinate, length, next_rows);
}

// A guess at how many accesses are far from dense along `dim`.
int IndexedWalk::sparse_accesses(int dim) const {
  int count = 0;
  for (int index = 0; index < op_.operand_count; ++index) {
    const opsmith_view* view = work_.operands[index].view;
    count += view && std::abs(geometry.strides[index][dim]) > 2 * size_of(view->dtype);
    count += std::abs(stencil_step(index, dim)) > 2 ? kStencilAccesses : 0;
  }
  return count;
}

// Moving such a dim reorders no positions that may meet, unless their order does not matter.
void IndexedWalk::choose_lanes() {
  int best = -1, fewest = INT32_MAX;
  for (int dim = 0; dim < geometry.ndim && fewest > 0; ++dim) {
    if (!(traits.slides ? suits_sliding(dim) : suits_lanes(dim))) continue;
    const int count = traits.slides ? sparse_accesses(dim) : 0;
    if (count < fewest) best = dim, fewest = count;
  }
  // Short rows run sooner in scalar code than across, with every load and store strided.
  if (best < 0 || (best > 0 && is_simple() && fewest >= kStencilAccesses)) return;
  in_lanes = true;
  is_plain = !traits.slides && has_plain_lanes(best);
  is_tiled = fewest > 0 && geometry.ndim > 1 && separates(best);
  const int coordinate = traits.cut ? moving_coordinate(best) : -1;
  if (coordinate >= 0 && traits.cut >> coordinate & 1) cut_along = coordinate;
  move_dim(best, 0);
  if (traits.slides && may_walk_back(0)) face_stencil();
}

// Walking a reversed tensor from its far end turns round one store instead of many loads. That pays
// where the kernel cannot shuffle them: in short rows, and where it converts.
void IndexedWalk::face_stencil() {
  for (int index = 0; index < op_.operand_count; ++index) {
    if (stencil_step(index, 0) != -1) continue;
    const Operand& tensor = work_.operands[index];
    is_backward |= tensor.view->dtype != tensor.dtype || set_of(tensor.dtype) & kHalfDtypes ||
                   geometry.shape[0] * size_of(tensor.dtype) < kShortestShuffledBytes;
  }
  for (int index = 0; index < op_.operand_count && is_backward; ++index) {
    int64_t& stride = geometry.strides[index][0];
    geometry.data[index] = advanced(geometry.data[index], (geometry.shape[0] - 1) * stride);
    stride = -stride;
  }
}

// Scalar code spends longer between short rows than in them. A strip of a long dim further out then
// makes the row, and stays in cache while it is taken through the short dims.
void IndexedWalk::lengthen_rows() {
  int64_t inner = geometry.shape[0];
  if (geometry.ndim < 2 || inner >= kShortestScalarRow) return;
  for (int dim = 1; dim < geometry.ndim && inner <= kMostShortPositions; ++dim) {
    const bool is_worth_it = dim > 1 || inner < kShortestScalarRow / 2;
    if (is_worth_it && geometry.shape[dim] >= kNarrowestStrip && separates(dim)) {
      move_dim(dim, 0);
      strip_width = geometry.shape[0];
      return cut(kShortStripPositions / inner);
    }
    inner *= geometry.shape[dim];
  }
}

void IndexedWalk::move_dim(int from, int to) {
  for (const int way = to > from ? 1 : -1; from != to; from += way) {
    geometry.swap_dims(from, from + way);
  }
}

void IndexedWalk::group() {
  rows = group_rows = 1;
  for (int dim = 1; dim < geometry.ndim; ++dim) {
    rows *= geometry.shape[dim];
    if (!separates(dim)) group_rows = rows;
  }
  groups = group_rows > 1 ? rows / group_rows : rows;
}

// Strips end on cache lines, of any dtype that is likely to be cut.
void IndexedWalk::cut(int64_t width) {
  strip_width = std::min(strip_width, divide_up(width, kNarrowestStrip) * kNarrowestStrip);
  strips = divide_up(geometry.shape[0], strip_width);
}

// Where each row picks single elements from the same columns of a large tensor, a few columns at a
// time stay in the cache from row to row.
void IndexedWalk::fit_cache() {
  int64_t column_bytes = 0;
  for (int index = 0; index < op_.operand_count; ++index) {
    const int subscripts = op_.operands[index].subscripts;
    const int64_t* strides = geometry.strides[index];
    if (subscripts == 0 || strides[0] == 0 || strides[1] != 0) continue;
    const opsmith_view& view = *work_.operands[index].view;
    int64_t bytes = size_of(view.dtype);
    if (in_lanes && strides[0] == bytes) continue;
    for (int dim = view.ndim - subscripts; dim < view.ndim; ++dim) bytes *= view.shape[dim];
    column_bytes += bytes;
  }
  if (column_bytes == 0) return;
  if (picked_in_columns >= 0) column_bytes *= 2;  // The next strip is on its way in.
  cut(std::max(kStripBytes / column_bytes, in_lanes ? kMostLanes : kNarrowestStrip));
}

// Fetching pays only if most lines are picked from several times.
void IndexedWalk::find_picked() {
  for (int index = 0; index < op_.operand_count; ++index) {
    if (op_.operands[index].subscripts != 1) continue;
    const opsmith_view& view = *work_.operands[index].view;
    if (view.ndim == 0) continue;  // An absent optional.
    const int64_t* strides = geometry.strides[index];
    const int64_t size = view.shape[view.ndim - 1], stride = view.strides[view.ndim - 1];
    const bool in_rows = strides[0] == 0;
    if (in_rows == (strides[1] == 0)) continue;
    // Lines are shared along the subscript, or else along the row.
    const int64_t step = in_rows ? stride : strides[0], picks = geometry.shape[!in_rows];
    const bool is_covered = step <= kCacheLine && size * step <= picks * kCacheLine / 2;
    if (!is_covered || size * step * (geometry.size() / picks) < kUncachedBytes) continue;
    if (in_rows && size * step <= kStripBytes / 2) picked_in_rows = index;
    if (!in_rows && separates(0) && has_cacheable_strips(size, stride, step))
      picked_in_columns = index;
  }
}

int64_t IndexedWalk::time_per_position(int64_t extra_bytes) const {
  int64_t bytes = extra_bytes;
  for (int index = 0; index < op_.operand_count; ++index) {
    if (work_.operands[index].view && geometry.strides[index][0] != 0) {
      bytes += size_of(work_.operands[index].dtype);
    }
  }
  const int64_t most = traits.slides ? kSlidingGain : 4 * kMostLanes;
  const int64_t sharing = in_lanes ? std::min(geometry.shape[0], most) : 3;
  return (op_.cost + 1) * kTimePerScalarOperation / sharing + bytes * kTimePerByte + 1;
}

void IndexedWalk::cut_for_threads(int64_t time) {
  const int64_t width = geometry.shape[0];
  const int64_t size = size_of(work_.operands[first_output].dtype);
  if (separates(0)) {
    if (group_rows == 1) return cut(kTimeWorthAThread / time + 1);
    // A short strip of many rows is slow to walk, so there are no more than is useful.
    const int64_t wanted = in_lanes ? num_threads() : kEnoughPieces;
    const int64_t shortest = in_lanes ? kShortestSharedLanes / size : 2 * kNarrowestStrip;
    cut(divide_up(width, std::clamp<int64_t>(width / shortest, 1, wanted)));
  }
  if (strips * groups > 1) return;
  for (int dim = geometry.ndim - 1; dim > 0; --dim) {
    if (!separates(dim) || width * size < kShortestOwnedRow) continue;
    move_dim(dim, geometry.ndim - 1);
    return group();
  }
  if (in_lanes && !traits.slides && !work_.outputs_meet && op_.cost < kCostlyBody &&
      width * size >= kShortestOwnedRow && rows * width * size >= kUncachedBytes) {
    // Each owner works out the subscripts of every row, which a few soon spend all their time on.
    owners = int(std::min<int64_t>(num_threads(), 2 * width * size / kShortestOwnedRow));
  }
}

void IndexedWalk::share(int64_t extra_bytes) {
  const int64_t time = time_per_position(extra_bytes), positions = geometry.size();
  if (grain_for(positions, time) == positions) return;
  if (geometry.ndim > 1 && !in_lanes) find_picked();
  if (geometry.ndim > 1 && separates(0)) fit_cache();
  if (strips * groups < (group_rows == 1 ? kEnoughPieces * kEnoughPieces : kEnoughPieces)) {
    cut_for_threads(time);
  }
  if (strips > 1) picked_in_rows = -1;
  if (!is_worth_sharing(positions * time)) return;
  grain = std::max<int64_t>(kTimeWorthAThread / time / (strip_width * group_rows), 1);
}

}  // namespace opsmith::core
