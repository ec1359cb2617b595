#include "core/cpu_tile_plan.h"

#include "core/copy_runs.h"
#include "core/cpu_loops.h"
#include "core/dtypes.h"

namespace opsmith::core {
namespace {

// Rows shorter than this may be gathered into longer runs, to spread the cost of their ends.
constexpr int64_t kShortestRun = 512;
constexpr int64_t kShortestGatheredRun = 64;
constexpr int64_t kTimePerRow = 1000;
constexpr int64_t kTimePerUnmaskedPart = 1500;
constexpr int64_t kTimeToStartGather = 20'000;
constexpr int64_t kTimeToGatherRow = 600;
constexpr int64_t kTimeToGatherByte = 20;
constexpr int64_t kFewestZippedPairs = 16;
// A tile's buffers together stay in the first-level cache. With a transposed operand they fill
// part of the second, so that the tile reads long rows of each operand.
constexpr int64_t kTileBytes = 16 << 10;
constexpr int64_t kTransposedTileBytes = 128 << 10;
constexpr int64_t kTransposedRun = 256;
// Operands that are read straight through take short turns, so that all are being fetched at once.
constexpr int64_t kStreamTileBytes = 6 << 10;

int count_inputs(const opsmith_op& op) {
  return int(std::count_if(op.operands, op.operands + op.operand_count, reads));
}

}  // namespace

TilePlan::TilePlan(const Work& work, int64_t time)
    : work(work),
      operands(work.op->operand_count),
      inputs(count_inputs(*work.op)),
      geometry(*work.domain),
      time_(time) {
  for (int index = 0; index < operands; ++index) geometry.add(*work.operands[index].view);
  geometry.sort_by(leading_operand(work));
  geometry.collapse();
  choose_run();
  choose_tile();
  find_pairs();
}

int64_t TilePlan::tile_time() const {
  return tile_size_ * (time_ + 2 * buffered_bytes_ * kTimePerByte);
}

void TilePlan::choose_run() {
  for (int64_t run = geometry.shape[0]; run_dims < geometry.ndim; ++run_dims) {
    if (run >= kShortestRun || !(is_short(run) || is_free_to_merge(run_dims))) break;
    run *= geometry.shape[run_dims];
  }
  for (int index = 0; index < operands; ++index) {
    const Access& chosen = access[index] = choose_access(index);
    // One value a run is less than a byte an element.
    if (chosen.buffered) buffered_bytes_ += chosen.repeats ? 1 : size_of(chosen.dtype);
  }
}

// Whether gathering such rows costs less than the partial vectors at their ends.
bool TilePlan::is_short(int64_t run) const {
  const int size = size_of(repeated_dtype(*work.op, work.operands[inputs - (inputs > 0)].dtype));
  const int register_bytes = copy_kernels().register_bytes;
  const int64_t lanes = 2 * register_bytes / size, idle = -run & (lanes - 1);
  if (idle == 0) return false;
  const int64_t rows = geometry.size() / run;
  int64_t gathering = 0, per_row = idle * time_ + kTimePerRow;
  for (int index = 0; index < operands; ++index) {
    const int64_t* strides = geometry.strides[index];
    const int64_t stride = strides[run_dims], along = strides[run_dims - 1];
    const int own_size = size_of(work.operands[index].view->dtype);
    // Only AVX-512 masks the narrow elements of a run that is shorter than a vector.
    if (own_size < 4 && run < lanes && register_bytes < kCacheLine) per_row += kTimePerUnmaskedPart;
    const bool runs_on = stride == along * geometry.shape[run_dims - 1];
    const bool is_gathered_anyway = strides[0] != 0 && strides[0] != own_size;
    // It may be transposed, and then needs more such rows than a tile of one run would hold.
    if (is_gathered_anyway && run >= kShortestGatheredRun) return false;
    if (runs_on || is_gathered_anyway) continue;
    const bool is_reused = stride == 0 && run_dims == geometry.ndim - 1;
    const int64_t moved = is_reused ? std::min<int64_t>(rows, kFewRows) : rows;
    gathering +=
        kTimeToStartGather + moved * (kTimeToGatherRow + run * own_size * kTimeToGatherByte);
  }
  return rows * per_row > gathering;
}

// Whether `dim` is the last, of many rows, and each operand runs on along it or stays put.
bool TilePlan::is_free_to_merge(int dim) const {
  if (dim != geometry.ndim - 1 || geometry.size() < 4 * kTileBytes) return false;
  for (int index = 0; index < operands; ++index) {
    const int64_t* strides = geometry.strides[index];
    if (strides[dim] != 0 && strides[dim] != strides[dim - 1] * geometry.shape[dim - 1])
      return false;
  }
  return true;
}

Access TilePlan::choose_access(int index) const {
  const Operand& operand = work.operands[index];
  const opsmith_dtype given = operand.view->dtype,
                      repeated = repeated_dtype(*work.op, operand.dtype);
  if (operand.immediate) return {true, false, given, Access::kAlone};
  if (operand.use != Use::kStored) return {false, true, operand.dtype, Access::kAlone};
  bool contiguous = given == operand.dtype, constant = index < inputs;
  int64_t expected = size_of(given);
  for (int dim = 0; dim < run_dims; ++dim) {
    contiguous &= geometry.strides[index][dim] == expected;
    constant &= geometry.strides[index][dim] == 0;
    expected *= geometry.shape[dim];
  }
  // A value that must be rounded to a half type cannot go straight to float32.
  if (constant && (given == operand.dtype || repeated == operand.dtype)) {
    return {true, given != repeated, repeated, Access::kAlone};
  }
  return {false, !contiguous, operand.dtype, Access::kAlone};
}

// The dim outside the run along which some buffered operand lies in memory, or 0.
int TilePlan::transposed_dim() const {
  for (int index = 0; index < operands; ++index) {
    if (!access[index].buffered || access[index].repeats) continue;
    int best = 0;
    int64_t least = INT64_MAX;
    for (int dim = 0; dim < geometry.ndim; ++dim) {
      const int64_t stride = std::abs(geometry.strides[index][dim]);
      if (stride == 0 || stride >= least) continue;
      least = stride;
      best = dim;
    }
    if (best >= run_dims && geometry.strides[index][0] != 0) return best;
  }
  return 0;
}

// Whether each buffered operand is one long run, which costs little to take up again.
bool TilePlan::is_stream() const {
  if (run_dims > 1 || work.sums) return false;
  for (int index = 0; index < operands; ++index) {
    if (!is_copied(index)) continue;
    const Dim run{geometry.shape[0], size_of(access[index].dtype), geometry.strides[index][0]};
    if (!moves_at_full_speed(run, {access[index].dtype, work.operands[index].view->dtype}))
      return false;
  }
  return geometry.shape[0] * buffered_bytes_ >= kTileBytes;
}

void TilePlan::choose_tile() {
  // Threads share whole tiles.
  int64_t capacity = std::max(kTimeWorthAThread / time_, kShortestRun);
  if (buffered_bytes_) {
    capacity = std::min(capacity, (is_stream() ? kStreamTileBytes : kTileBytes) / buffered_bytes_);
  }
  int64_t longest_run = capacity;
  if (const int transposed = transposed_dim()) {
    transposes = true;
    geometry.swap_dims(run_dims, transposed);
    capacity = kTransposedTileBytes / buffered_bytes_;
    longest_run = std::max(kTransposedRun, capacity / geometry.shape[run_dims]);
  }
  grid.ndim = geometry.ndim;
  tile_dims = std::min(run_dims + kRowDims, geometry.ndim);
  for (int dim = 0; dim < geometry.ndim; ++dim) {
    const int64_t size = geometry.shape[dim], limit = dim < run_dims ? longest_run : capacity;
    tile[dim] = dim < tile_dims ? size : 1;
    grid.counts[dim] = dim < tile_dims ? 1 : size;
    if (dim >= run_dims - 1 && dim < tile_dims && tile_size_ * size > limit) {
      int64_t room = std::max<int64_t>(limit / tile_size_, 1);
      // Whole vectors and cache lines, of any dtype.
      if (room > kCacheLine) room -= room % kCacheLine;
      tile[dim] = room;
      grid.counts[dim] = divide_up(size, room);
      if (dim >= run_dims || !transposes) tile_dims = dim + 1;
    }
    tile_size_ *= tile[dim];
    tile_count *= grid.counts[dim];
  }
}

void TilePlan::find_pairs() {
  if (geometry.shape[0] < kFewestZippedPairs) return;
  for (int first = 0, second = 1; second < operands; ++first, ++second) {
    const opsmith_dtype dtype = access[first].dtype;
    const auto can_pair = [&](int index) {
      return access[index].pairing == Access::kAlone && access[index].dtype == dtype &&
             work.operands[index].view->dtype == dtype && is_copied(index);
    };
    const int64_t* strides = geometry.strides[first];
    if (strides[0] == 2 * size_of(dtype) && second != inputs && can_pair(first) &&
        can_pair(second) && geometry.data[second] == geometry.data[first] + size_of(dtype) &&
        std::equal(strides, strides + geometry.ndim, geometry.strides[second])) {
      access[first].pairing = Access::kFirstOfPair;
      access[second].pairing = Access::kSecondOfPair;
    }
  }
}

}  // namespace opsmith::core
