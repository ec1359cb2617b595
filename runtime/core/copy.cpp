#include "core/copy.h"

#include <opsmith/scalar.h>

#include <cstdlib>
#include <cstring>
#include <memory>

#include "core/copy_cache.h"
#include "core/system.h"
#include "core/threads.h"

namespace opsmith::core {
namespace {

// What it takes to plan a gather, and to start one.
constexpr double kPlanningCycles = 1000;
constexpr double kStartingCycles = 100;
// How often a tile's plan is taken to run, when weighing what it costs to make.
constexpr int64_t kRunsOfATile = 8;

// In picoseconds, to decide what is worth sharing.
constexpr int64_t kTimeToMoveByte = 16;
constexpr int64_t kTimeToGatherByte = 24;

constexpr int64_t kLongCast = 24;  // In elements.

// The rest are in bytes.
constexpr int64_t kLongRun = 2048;
constexpr int64_t kLargestUncut = 64 << 10;
constexpr int64_t kThreadShare = 64 << 10;
constexpr int64_t kLargestRemembered = 4 << 20;
constexpr int64_t kBeyondLastCache = 10 << 20;
constexpr int64_t kLargestBox = 256 << 10;
constexpr int64_t kLargestBandedBox = 4 << 20;
constexpr int64_t kScratchSize = 2 * kLargestBox;

constexpr BoxGoal kGatherGoal{1024, 512, 16 << 10, kLargestBox};
// These two read each line of the source once, so they need not fit the first-level cache.
constexpr BoxGoal kWholeLinesGoal{2048, 2048, kThreadShare, kLargestBox};
constexpr BoxGoal kOnePassGoal{1024, 512, kThreadShare, kLargestBox};

char* scratch() {
  struct alignas(kCacheLine) Buffer {
    char bytes[kScratchSize];
  };
  thread_local const std::unique_ptr<Buffer> buffer(new Buffer);
  return buffer->bytes;
}

// Whether the first dim has long runs that move well, and no other dim shares their cache lines.
bool has_long_runs(const Nest& nest, Conversion conversion) {
  const Dim first = nest.dim_or_unit(0);
  if (!moves_at_full_speed(first, conversion)) return false;
  const auto is_closer = [&first](const Dim& dim) {
    return (dim.source != 0 && std::abs(dim.source) < std::abs(first.source)) ||
           std::abs(dim.target) < std::abs(first.target);
  };
  // A gather would only add a copy to such a cast.
  const bool is_long = is_contiguous_cast(first, conversion)
                           ? first.size >= kLongCast
                           : first.size * size_of(conversion.source) >= kLongRun;
  return nest.ndim() < 2 || (is_long && std::none_of(nest.begin(), nest.end(), is_closer));
}

// In the order of the target's memory, so that as many merge as can.
Nest in_target_order(const Nest& nest) {
  Nest sorted = nest, merged;
  sorted.sort_by(&Dim::target);
  for (const Dim& dim : sorted) merged.extend(dim);
  return merged;
}

Nest dims_of(const opsmith_view& target, const opsmith_view& source) {
  Nest dims;
  for (int dim = target.ndim - 1; dim >= 0; --dim) {
    dims.extend({target.shape[dim], target.strides[dim], broadcast_stride(source, target, dim)});
  }
  return in_target_order(dims);
}

bool can_stream(const Dim& run, Conversion conversion) {
  const int size = size_of(conversion.source);
  return conversion.keeps_bits() && run.target == size && (run.source == size || run.source == 0);
}

void stream_runs(char* target, const char* source, int element, const Nest& box) {
  const auto stream = copy_kernels().stream;
  box.for_each(
      1, [&](int64_t to, int64_t from) { stream(target + to, source + from, element, box[0]); });
}

}  // namespace

// ---- Planning -----------------------------------------------------------------------------------

PlannedCopy::PlannedCopy(const opsmith_view& target, const opsmith_view& source, Use use)
    : PlannedCopy(dims_of(target, source), {target.dtype, source.dtype}, use,
                  use == kWhole ? 1 : kRunsOfATile) {}

PlannedCopy::PlannedCopy(const Nest& nest, Conversion conversion, Use use, int64_t repeats)
    : conversion_(conversion), element_(size_of(conversion.source)) {
  if (nest.size() == 0) return;
  order_dims(nest);
  bytes_ = nest_.size() * std::max(element_, size_of(conversion_.target));
  uncached_ = use == kWhole && bytes_ >= kBeyondLastCache;
  if (may_pay(nest_, conversion_, repeats)) {
    plan_gather(repeats);
  } else if (use == kWhole && bytes_ > kThreadShare) {
    // memset is at its best on the longest runs.
    const int64_t share =
        std::max(kThreadShare, nest_[0].source == 0 ? bytes_ / (4 * num_threads()) : 0);
    grid_.emplace(nest_, element_, BoxGoal{share, 0, share, 4 * share});
  }
}

bool PlannedCopy::may_pay(const Nest& nest, Conversion conversion, int64_t repeats) {
  // Fewer elements are not even worth an estimate.
  constexpr int64_t kFewest = 64;
  const int64_t count = nest.size(), bytes = count * size_of(conversion.source);
  if (count < kFewest || has_long_runs(nest, conversion)) return false;
  const double spare = cycles_in_runs(nest, conversion) - bytes * kCyclesPerByte - kStartingCycles;
  return bytes > kLargestUncut || spare * repeats >= kPlanningCycles;
}

// Makes the target ascend, and merges the dims that then can be.
void PlannedCopy::order_dims(const Nest& nest) {
  Nest dims;
  for (const Dim& dim : nest) {
    const bool descends = dim.target < 0;
    dims.push(descends ? Dim{dim.size, -dim.target, -dim.source} : dim);
    if (!descends) continue;
    target_start_ += (dim.size - 1) * dim.target;
    source_start_ += (dim.size - 1) * dim.source;
  }
  for (const Dim& dim : in_target_order(dims)) nest_.push(dim);
}

void PlannedCopy::plan_gather(int64_t repeats) {
  const bool in_place = conversion_.keeps_bits() && nest_[0].target == element_;
  method_ = in_place ? kGather : kStagedGather;
  const bool keeps_lines = nest_[0].source == element_ && nest_[0].size * element_ >= kCacheLine;
  grid_.emplace(nest_, element_, keeps_lines ? kWholeLinesGoal : kGatherGoal);
  BoxShape shape = grid_->shape();
  if (!in_place) lay_out_in_scratch(shape);
  TileGather tiles(shape, kGatherGoal.target_run);
  const int64_t bytes_served = repeats * bytes_;
  const double in_tiles = tiles.cycles_per_byte(bytes_served);
  const double in_runs = cycles_in_runs(shape.largest, {conversion_.source, conversion_.source}) /
                         (shape.largest.size() * element_);
  shuffles_ = ShuffleGather::plan(shape, std::min(in_tiles, in_runs), bytes_served);
  if (shuffles_) {
    if (in_place && shuffles_->is_one_pass()) grid_.emplace(nest_, element_, kOnePassGoal);
  } else if (in_tiles <= in_runs || (uncached_ && nest_[0].source > 0)) {
    // Tiles prefetch, and runs do not.
    tiles_.emplace(std::move(tiles)).prepare(shape);
    if (in_place && uncached_) plan_bands();
  }
}

// Changes nothing unless the copy has the long rows and columns that bands need.
void PlannedCopy::plan_bands() {
  const int64_t most = std::clamp(bytes_ / (4 * num_threads()), kLargestBox, kLargestBandedBox);
  const BoxGoal goal{4096, 2048, kThreadShare, most};
  const BoxGrid grid(nest_, element_, goal);
  const BoxShape shape = grid.shape();
  TileGather tiles(shape, goal.target_run);
  tiles.prepare(shape);
  if (!tiles.suits_bands(kScratchSize)) return;
  method_ = kBands;
  grid_.emplace(grid);
  tiles_ = std::move(tiles);
}

// The box is dense, but that where the target's run ends it is padded.
void PlannedCopy::lay_out_in_scratch(BoxShape& shape) {
  int64_t stride = element_;
  bool padded = false;
  for (int index = 0; index < nest_.ndim(); ++index) {
    Dim& dim = shape.largest[index];
    dim.target = scratch_strides_[index] = stride;
    stride *= dim.size;
    if (!padded && dim.size < nest_[index].size && stride >= 4 * kCacheLine) {
      stride = padded_pitch(stride);
      padded = true;
    }
  }
}

// ---- Running ------------------------------------------------------------------------------------

void PlannedCopy::run(char* target, const char* source, Ahead ahead) const {
  const Call call{target + target_start_, source + source_start_, false, ahead};
  if (is_cut()) {
    run_boxes(call, 0, grid_->count());
  } else if (bytes_ > 0) {
    run_box(call.target, call.source, nest_, ahead);
  }
}

void PlannedCopy::run_on_threads(char* target, const char* source) const {
  if (!is_cut()) return run(target, source);
  Call call{target + target_start_, source + source_start_, false, {}};
  // An allocator may have touched either end of fresh memory, so ask about the middle.
  const Dim& outermost = nest_[nest_.ndim() - 1];
  call.target_is_resident =
      uncached_ && is_resident(call.target + outermost.size / 2 * outermost.target);
  const int64_t time = bytes_ * (method_ == kRuns ? kTimeToMoveByte : kTimeToGatherByte);
  const int64_t grain =
      is_worth_sharing(time) ? divide_up(kThreadShare, bytes_ / grid_->count()) : grid_->count();
  parallel_for(grid_->count(), grain,
               [&](int64_t begin, int64_t end) { run_boxes(call, begin, end); });
}

// The operating system clears a fresh page through the cache, so neither prefetching nor streaming
// helps a write that follows soon after.
void PlannedCopy::run_boxes(const Call& call, int64_t begin, int64_t end) const {
  // One memset outruns one thread's streamed stores, but several get in each other's way.
  const bool is_lone_memset = num_threads() == 1 && nest_[0].source == 0 &&
                              std::memcmp(call.source, call.source + 1, element_ - 1) == 0;
  const bool streams_runs = method_ == kRuns && call.target_is_resident && !is_lone_memset &&
                            can_stream(nest_[0], conversion_);
  BoxGrid::Cursor box(*grid_, begin), next(*grid_, begin);
  for (int64_t number = begin; number < end; ++number, box.advance()) {
    char* const target = call.target + box.target;
    const char* const source = call.source + box.source;
    Ahead ahead = call.ahead;
    if (uncached_) {
      next.advance();
      ahead = {call.target_is_resident ? next.target - box.target : 0, next.source - box.source};
    }
    streams_runs ? stream_runs(target, source, element_, box.nest)
                 : run_box(target, source, box.nest, ahead);
  }
  if (streams_runs) copy_kernels().finish_streams();
}

void PlannedCopy::run_box(char* target, const char* source, const Nest& box, Ahead ahead) const {
  switch (method_) {
    case kRuns:
      return copy_runs(target, source, conversion_, box);
    case kGather:
      return gather(target, source, box, ahead);
    case kStagedGather:
      return gather_through_scratch(target, source, box, ahead);
    case kBands:
      return tiles_->run_in_bands(target, source, box, scratch());
  }
}

void PlannedCopy::gather(char* target, const char* source, const Nest& box, Ahead ahead) const {
  if (shuffles_) return shuffles_->run(target, source, box, ahead);
  if (tiles_) return tiles_->run(target, source, box, ahead);
  copy_runs(target, source, {conversion_.source, conversion_.source}, box);
}

void PlannedCopy::gather_through_scratch(char* target, const char* source, const Nest& box,
                                         Ahead ahead) const {
  Nest inward, outward;
  for (int index = 0; index < box.ndim(); ++index) {
    inward.push({box[index].size, scratch_strides_[index], box[index].source});
    outward.extend({box[index].size, box[index].target, scratch_strides_[index]});
  }
  gather(scratch(), source, inward, {0, ahead.source});
  copy_runs(target, scratch(), conversion_, outward);
}

void copy(const opsmith_view& target, const opsmith_view& source) {
  if (element_count(target) == 0) return;
  const Nest dims = dims_of(target, source);
  const Conversion conversion{target.dtype, source.dtype};
  const int64_t bytes = dims.size() * std::max(size_of(target.dtype), size_of(source.dtype));
  const bool is_small = bytes <= kLargestRemembered;
  const bool may_share = bytes * kTimeToMoveByte >= 2 * kTimeWorthAThread && num_threads() > 1;
  if (is_small && is_worth_remembering(dims, conversion, 1)) {
    remembered_copy(dims, conversion, PlannedCopy::kWhole, 1)
        ->run_on_threads(target.data, source.data);
  } else if (is_small && !may_share) {
    copy_runs(target.data, source.data, conversion, dims);
  } else {
    PlannedCopy(dims, conversion, PlannedCopy::kWhole, 1).run_on_threads(target.data, source.data);
  }
}

void fill(const opsmith_view& target, const Element& value) {
  Element element = value;
  opsmith_view source;
  source.data = element.bytes;
  source.dtype = target.dtype;
  source.ndim = 0;
  copy(target, source);
}

}  // namespace opsmith::core
