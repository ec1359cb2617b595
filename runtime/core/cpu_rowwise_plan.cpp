#include "core/cpu_rowwise_plan.h"

#include <opsmith/scalar.h>

#include "core/cpu_loops.h"

namespace opsmith::core {
namespace {

// In bytes.
constexpr int64_t kFirstCacheTile = 32 << 10;
constexpr int64_t kSecondCacheTile = 256 << 10;
constexpr int64_t kChunkBytes = 128 << 10;
constexpr int64_t kBeyondLastCache = 24 << 20;
constexpr int64_t kLongRun = 4096;
constexpr int64_t kShortestRun = 512;
constexpr int64_t kPackedRun = 1024;
// These three bound a thread's scratch memory.
constexpr int64_t kMostStaged = 128 << 10;
constexpr int64_t kMostKept = 256 << 10;
constexpr int64_t kMostSlots = 112 << 10;
constexpr int64_t kSlotBytes = 8;

// In elements.
constexpr int64_t kSmallCall = 2048;
constexpr int64_t kWorthAStage = 512;
constexpr int64_t kLongestTransposed = 48;
// Merging totals costs as much as a few positions do.
constexpr int64_t kShortestChunkAcross = 128;
constexpr int64_t kLongestChunkAcross = 8192;
constexpr int64_t kBlockAcross = 8;

constexpr int64_t kFewBoxes = 16;
constexpr int64_t kFewestPackedRuns = 4;
constexpr int64_t kRowsSummedTogether = 8;
constexpr int64_t kRowsFromMemory = 256;

// A box that stays within dim 0 needs no staging. That is worth smaller boxes, unless they are many
// and tiny. Each of its positions has `depth` elements.
bool suits_flat_boxes(const Geometry& nest, int64_t depth) {
  return nest.shape[0] * depth >= kWorthAStage || nest.size() <= kFewBoxes * nest.shape[0];
}

const opsmith_row_kernel& row_kernel_of(const Work& work) {
  const opsmith_row_kernel* kernel;
  kernel_of(work)(&kernel);
  const opsmith_dtype first = work.operands[0].view->dtype;
  return kernel->narrower && first < OPSMITH_INT64 ? kernel->narrower[first] : *kernel;
}

}  // namespace

RowPlan::RowPlan(const Work& work)
    : kernel(row_kernel_of(work)), rows(*work.domain), columns(*work.domain) {
  read_operands(work);
  order_dims();
  is_across = suits_across();
  scratch.totals = cut_and_route(round_up(kernel.body_size, kCacheLine));
  for_each_operand(staged & ~summed & ~discarded, [&](int operand) { plan_copies(operand); });
  plan_prefetches(element_count(*work.domain));

  pitch = spread(round_up(tiles.largest(), kernel.lanes) * kSlotBytes);
  const int64_t total_bytes = kernel.reducer_count * OPSMITH_SLOTS_PER_TOTAL * pitch;
  scratch.values = scratch.totals + total_bytes;
  scratch.partials = scratch.values + kernel.value_slots * pitch;
  scratch.kept = scratch.partials + (chunks.count() > 1 || strands ? total_bytes : 0);
  scratch.size = scratch.kept + plan_kept();
}

// Places buffers from `start` on, and returns where they end.
int64_t RowPlan::cut_and_route(int64_t start) {
  if (has_pieces()) {
    tiles = Cut(rows, rows.shape[0], 1);
    chunks = Cut(columns, columns.shape[0], 1);
    return route_operands(start);
  }
  // What is staged depends on the cuts, so they shrink until the buffers fit.
  for (int64_t most = INT64_MAX;; most = std::min(most, tiles.largest() * chunks.largest()) / 2) {
    is_across ? cut_across(most) : cut_along(most);
    const int64_t end = route_operands(start);
    if (end - start <= kMostStaged || most <= kWorthAStage) return end;
  }
}

// How many rows interleave in the leader's memory, whatever gaps they leave.
int64_t RowPlan::interleaved_rows() const {
  int64_t count = 1;
  for (int dim = 0; dim < rows.ndim && distance_along(rows, dim) < distance_along(columns); ++dim) {
    count *= rows.shape[dim];
  }
  return count;
}

// Whether a tile should pack many short runs of long rows into its lanes. With one run, it would
// use a little of more cache lines than stay for the next tile.
bool RowPlan::suits_packing() const {
  const int64_t run = rows.shape[0];
  return row_length >= kShortestChunkAcross && run * size_of(routes[leader_].own) < kCacheLine &&
         interleaved_rows() >= std::max<int64_t>(kFewestPackedRuns * run, kernel.lanes / 2);
}

// Lanes follow the leader's memory, unless its runs are too short to fill them.
bool RowPlan::suits_across() const {
  if (strands) return !has_pieces();
  if (suits_packing()) return true;
  if (interleaves_rows())
    return 8 * rows.shape[0] >= 3 * kernel.lanes || row_length < 2 * kLongestTransposed;
  const int64_t row_count = rows.size();
  if (row_count * row_length >= kSmallCall) return is_short(row_length);
  return is_short(2 * row_length) && row_count >= row_length + 8;
}

// Whether such rows are quicker to transpose than to total one by one.
bool RowPlan::is_short(int64_t length) const {
  const bool totals_slowly = kernel.locates || kernel.sweep_count > 1;
  return length < kLongestTransposed && length < (8 + kernel.lanes / 2) * (totals_slowly ? 2 : 1);
}

// A tile stays in the first-level cache from one sweep to the next, if a row fits there.
void RowPlan::cut_along(int64_t most_elements) {
  if (rows.ndim == 1 && columns.ndim == 1 && rows.shape[0] <= kernel.lanes &&
      rows.shape[0] * row_length <= std::min(kSmallCall, most_elements)) {
    tiles = Cut(rows);
    chunks = Cut(columns);
    return;
  }
  // Rows that share cache lines share a tile. So do a few whose terms go to the same totals.
  int64_t together = interleaves_rows() ? rows.shape[0] : 1;
  if (together == 1 && summed & elements) {
    const int64_t fitting = 2 * kSecondCacheTile / element_bytes / row_length;
    together = std::clamp<int64_t>(fitting, 1, std::min(kRowsSummedTogether, rows.shape[0]));
  }
  const Route& leader = routes[leader_];
  const bool is_dense = columns.strides[leader_][0] == size_of(leader.own);
  // A buffer stays in the first-level cache, unless a larger one would serve every sweep.
  const bool is_staged = !is_dense || leader.own != leader.streamed;
  const bool is_held =
      kernel.sweep_count > 1 && together * row_length <= kChunkBytes / element_bytes;
  const int64_t chunk_bytes = is_staged && !is_held ? kFirstCacheTile / 2 : kChunkBytes;
  int64_t length = std::min(chunk_bytes / element_bytes, most_elements) / together;
  length = std::min<int64_t>(length, OPSMITH_LONGEST_CHUNK / 2);  // A Cut may round up.
  if (is_dense && columns.shape[0] >= kernel.lanes && suits_flat_boxes(columns, rows.shape[0])) {
    length = std::min(length, columns.shape[0]);
  }
  chunks = Cut(columns, length, kernel.lanes);

  length = std::max<int64_t>(chunks.largest(), 1);
  const int64_t cached = kFirstCacheTile / element_bytes / std::max<int64_t>(row_length, 1);
  int64_t count = std::max(cached, 8 * kWorthAStage / length);
  count = std::max(std::min({count, most_elements / length, most_rows()}), together);
  if (suits_flat_boxes(rows, length)) count = std::min(count, rows.shape[0]);
  tiles = Cut(rows, count, count >= 2 * kernel.lanes ? kernel.lanes : 1);
}

// A tile that is read in place is wide, for long runs of memory. It narrows only where it then
// stays in the cache for later sweeps. One that is transposed fits the first-level cache.
void RowPlan::cut_across(int64_t most_elements) {
  const int64_t size = size_of(routes[leader_].own);
  const int64_t length = std::max<int64_t>(row_length, 1);
  const bool is_packed = suits_packing();
  const bool is_flat = !is_packed && suits_flat_boxes(rows, length);
  const bool is_in_place =
      rows.strides[leader_][0] == size && is_flat &&
      (4 * rows.shape[0] >= kernel.lanes || rows.size() <= kFewBoxes * rows.shape[0]);
  int64_t count = kFirstCacheTile / 2 / element_bytes / length;
  // Memory stands idle between one tile's transposition and the next, so those must be brief.
  if (kernel.sweep_count == 1 && rows.size() * length >= kBeyondLastCache / element_bytes) {
    count = std::min(count, kRowsFromMemory);
  }
  if (is_packed) count = std::max(count, std::min(kPackedRun / size, interleaved_rows()));
  if (interleaves_rows() && (is_in_place || (is_flat && rows.shape[0] >= kernel.lanes))) {
    count = std::min(kLongRun / size, rows.shape[0]);
    const int64_t cached = kSecondCacheTile / element_bytes / length;
    if (kernel.sweep_count > 1 && cached * size >= kShortestRun) count = std::min(count, cached);
  }
  count = std::min({count, most_rows(), most_elements / std::min(length, kShortestChunkAcross)});
  count = std::max<int64_t>(count, kernel.lanes);
  if (is_in_place) count = std::min(count, rows.shape[0]);
  tiles = Cut(rows, strands ? rows.shape[0] : count, kernel.lanes);

  const int64_t width = tiles.largest();
  int64_t lines = kChunkBytes / element_bytes / width;
  lines =
      std::min(std::clamp(lines, kShortestChunkAcross, kLongestChunkAcross), most_elements / width);
  if (is_in_place && suits_flat_boxes(columns, width)) lines = std::min(lines, columns.shape[0]);
  chunks = Cut(columns, lines, kBlockAcross);
}

int64_t RowPlan::most_rows() const {
  const int64_t slots = 2 * kernel.reducer_count * OPSMITH_SLOTS_PER_TOTAL + kernel.value_slots;
  return std::max<int64_t>(kMostSlots / (slots * kSlotBytes), kernel.lanes);
}

// Returns the bytes that it needs. Where nothing is kept, one vector takes every load and store.
int64_t RowPlan::plan_kept() {
  if (kernel.kept_size == 0) return 0;
  const Cut &lanes = is_across ? tiles : chunks, &lines = is_across ? chunks : tiles;
  const int64_t stride = spread(round_up(lanes.largest(), kernel.lanes) * kernel.kept_size);
  const int64_t chunk_bytes = lines.largest() * stride;
  int64_t bytes = chunk_bytes * chunks.count();
  // Some strands have one more chunk, of a piece or of one position.
  if (strands) bytes += has_pieces() ? chunk_bytes : stride;
  if (bytes > kMostKept) return kernel.lanes * kernel.kept_size;
  kept_stride = stride;
  kept_chunk_bytes = chunk_bytes;
  return bytes;
}

}  // namespace opsmith::core
