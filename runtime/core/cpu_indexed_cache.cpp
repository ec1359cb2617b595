// The part of an IndexedWalk that keeps what subscripts pick from in the cache.
#include <opsmith/scalar.h>

#include "core/cpu_indexed_walk.h"
#include "core/cpu_loops.h"

namespace opsmith::core {
namespace {

// What the subscripts of one strip range over should stay in the second-level cache.
constexpr int64_t kStripBytes = 512 << 10;
constexpr int64_t kMostStreams = 32;

// Whether the cache can hold a strip of so many rows, which are too many for the hardware to
// follow. Rows that lie a large power of two apart compete for a few of its sets.
bool has_cacheable_strips(int64_t rows, int64_t stride, int64_t step) {
  return rows > kMostStreams &&
         rows * step * IndexedWalk::kNarrowestStrip <= IndexedWalk::kUncachedBytes &&
         rows * (stride & -stride) <= 2 * kStripBytes;
}

}  // namespace

// The cache that an operand takes for each position of a row, over all values of its subscripts.
int64_t IndexedWalk::footprint(int operand) const {
  const opsmith_view& view = *work_.operands[operand].view;
  int64_t count = 1, step = std::min<int64_t>(std::abs(geometry.strides[operand][0]), kCacheLine);
  for (int dim = std::max(view.ndim - op_.operands[operand].subscripts, 0); dim < view.ndim;
       ++dim) {
    if (view.shape[dim] <= 1 || view.strides[dim] == 0) continue;
    count *= view.shape[dim];
    step = std::min(step, std::abs(view.strides[dim]));
  }
  return count * step;
}

// Whether a subscripted operand's lines leave the cache before the walk comes back to them. With
// short rows or many subscripts, another order would cost the other operands more than it saves.
bool IndexedWalk::loses_lines(int operand) const {
  if (op_.operands[operand].subscripts == 0 || strip_width < kTileWidth) return false;
  const int64_t* strides = geometry.strides[operand];
  const int64_t near = std::min<int64_t>(std::abs(strides[0]), kCacheLine);
  int64_t columns = strip_width, between_visits = 0;
  for (int dim = 1; dim < geometry.ndim; ++dim) {
    if (std::abs(strides[dim]) < near) {
      between_visits = columns;
    } else {
      columns *= geometry.shape[dim];
    }
  }
  if (between_visits == 0) return false;
  const int64_t cached = kStripBytes / footprint(operand);
  return cached >= kTileWidth && between_visits > cached;
}

// Takes the rows in the order of an operand's memory, but keeps that of positions that may meet.
void IndexedWalk::follow_memory(int operand) {
  const auto distance = [&](int dim) { return std::abs(geometry.strides[operand][dim]); };
  for (int next = 2; next < geometry.ndim; ++next) {
    for (int dim = next; dim > 1 && distance(dim) < distance(dim - 1); --dim) {
      if (!separates(dim) && !separates(dim - 1)) break;
      geometry.swap_dims(dim, dim - 1);
    }
  }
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

}  // namespace opsmith::core
