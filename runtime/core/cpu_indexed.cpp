// Indexed kernels on the CPU.
#include <opsmith/indexed_abi.h>

#include <cstring>
#include <memory>

#include "core/cast.h"
#include "core/copy.h"
#include "core/cpu_backend.h"
#include "core/cpu_indexed_prefetch.h"
#include "core/cpu_indexed_runs.h"
#include "core/cpu_indexed_staging.h"
#include "core/cpu_indexed_walk.h"
#include "core/cpu_loops.h"
#include "core/layout.h"
#include "core/simd/kernels.h"
#include "core/system.h"

namespace opsmith::core {
namespace {

// How much is filled just ahead of the stores, so that they find it in cache.
constexpr int64_t kBlockBytes = 256 << 10;
// A longer row is worth several threads by itself.
constexpr int64_t kLongestFusedRow = 1 << 20;
// A result this large is written past the cache, which saves reading it first; but fresh pages are
// in cache already, as the system has just cleared them. Short rows are made in a buffer. Long ones
// are all filled beforehand, since their stores are too few for the misses to matter.
constexpr int64_t kStreamedFrom = 32 << 20;
constexpr int64_t kStreamedBlockBytes = 8 << 10;
constexpr int64_t kLongestStreamedRow = 640;
// On more, memset turns to string instructions, which wait for streamed stores to drain.
constexpr int64_t kStreamedFillBytes = 2 << 10;

constexpr int64_t kTilePositions = 8192;
// So little work is done sooner than planned.
constexpr int64_t kFewestPlanned = 24;
constexpr int64_t kLeastPlannedCost = 200;

struct Interval {
  int64_t begin;
  int64_t end;
};

// A result in which each position owns one contiguous row, and which is filled as the kernel goes.
struct FusedFill {
  int operand;
  int64_t row_bytes;
  int element_bytes;
  const Element* value;

  void write(char* target, int64_t rows, int64_t piece) const {
    const auto move = copy_kernels().move;
    for (int64_t left = rows * row_bytes; left > 0; left -= piece, target += piece) {
      move(target, value->bytes, element_bytes,
           {std::min(left, piece) / element_bytes, element_bytes, 0});
    }
  }
};

// Gathers bytes that are bound for consecutive addresses, and sends them on in whole cache lines.
class Stream {
 public:
  explicit Stream(char* target) : target_(target) {}
  Stream(const Stream&) = delete;

  ~Stream() {
    std::memcpy(target_, buffer_, held_);
    kernels_.finish_streams();
  }

  // Room for the next block.
  char* room() { return buffer_ + held_; }

  void send(int64_t bytes) {
    const int64_t ragged = reinterpret_cast<uintptr_t>(target_ + held_ + bytes) % kCacheLine;
    const int64_t ready = std::max<int64_t>(held_ + bytes - ragged, 0);
    kernels_.stream(target_, buffer_, 1, {ready, 1, 1});
    std::memmove(buffer_, buffer_ + ready, kCacheLine);
    target_ += ready;
    held_ += bytes - ready;
  }

 private:
  const CopyKernels& kernels_ = copy_kernels();
  char* target_;
  int64_t held_ = 0;
  alignas(kCacheLine) char buffer_[kStreamedBlockBytes + 2 * kCacheLine];
};

class IndexedLoop {
 public:
  explicit IndexedLoop(const Work& work)
      : work_(work), op_(*work.op), walk_(work), count_(walk_.geometry.size()) {
    for (int index = 0; index < op_.operand_count; ++index) {
      views_[index] = work.operands[index].view;
    }
    if (count_ > 0) kernel_ = kernel_of(work);
    if (is_planned()) walk_.arrange(describe());
  }

  opsmith_fault run() {
    plan_fills();
    if (count_ == 0) return {};
    if (is_planned() || filled_bytes_ > kBlockBytes / kFewestPlanned) walk_.share(filled_bytes_);
    if (walk_.picked_in_rows >= 0 || walk_.picked_in_columns >= 0) {
      block_ = std::min(block_, IndexedPrefetcher::kBlock);
    }
    if (!walk_.in_lanes) staged_.plan(work_, walk_.geometry, views_);
    if (staged_.any()) block_ = std::min(block_, StagedInputs::kBlock);
    const int64_t* strides = walk_.geometry.strides[walk_.first_output];
    const bool is_strided = (walk_.is_backward && strides[0] < 0) ||
                            (walk_.is_tiled && std::abs(strides[0]) > std::abs(strides[1]));
    stages_output_ = is_strided && StagedOutput::suits(work_, walk_.first_output);
    if (stages_output_) block_ = std::min(block_, kTilePositions);
    if (walk_.owners > 1) return run_as_owners();
    return first_fault(walk_.strips * walk_.groups, walk_.grain, [&](int64_t begin, int64_t end) {
      opsmith_indexed_span span;
      start(span);
      run_pieces(span, begin, end);
      return span.fault;
    });
  }

 private:
  bool is_planned() const {
    return count_ >= kFewestPlanned || count_ * op_.cost >= kLeastPlannedCost;
  }

  opsmith_indexed_traits describe() const {
    opsmith_indexed_span span;
    span.task = OPSMITH_DESCRIBE;
    kernel_(&span);
    return span.traits;
  }

  // Whether each position in turn owns the next `row_bytes` of an operand.
  bool is_walked_in_order(int operand, int64_t row_bytes) const {
    const Geometry& geometry = walk_.geometry;
    for (int dim = 0; dim < geometry.ndim; row_bytes *= geometry.shape[dim++]) {
      if (geometry.shape[dim] > 1 && geometry.strides[operand][dim] != row_bytes) return false;
    }
    return op_.flags & OPSMITH_OWNS_STORES && is_contiguous(*views_[operand]);
  }

  // Takes on the fills that can be fused with the stores, and does the others now.
  void plan_fills() {
    bool planned[OPSMITH_MAX_RESULTS] = {};
    int64_t fused_bytes = 0;
    for (int index = 0; index < op_.operand_count; ++index) {
      const int result = op_.operands[index].source;
      if (op_.operands[index].role != OPSMITH_OUTPUT || std::exchange(planned[result], true)) {
        continue;
      }
      const opsmith_view& view = *views_[index];
      const int64_t bytes = element_count(view) * size_of(view.dtype);
      const int64_t row_bytes = count_ > 0 ? bytes / count_ : 0;
      const Element* value = work_.fills[result];
      if (!value || bytes == 0) continue;
      // Even if it is filled beforehand, each store is likely to miss the cache.
      filled_bytes_ += std::min(row_bytes, kLongestFusedRow);
      const bool streams = walk_.output_count == 1 && bytes >= kStreamedFrom &&
                           is_contiguous(view) && is_resident(view.data + bytes / 2);
      if (row_bytes > 0 && row_bytes <= (streams ? kLongestStreamedRow : kLongestFusedRow) &&
          is_walked_in_order(index, row_bytes)) {
        fills_[fill_count_++] = {index, row_bytes, size_of(view.dtype), value};
        fused_bytes += row_bytes;
        block_ = std::max<int64_t>((streams ? kStreamedBlockBytes : kBlockBytes) / fused_bytes, 1);
        streams_ = streams;
      } else {
        fill(view, *value);
      }
    }
  }

  void start(opsmith_indexed_span& span) const {
    const Geometry& geometry = walk_.geometry;
    for (int index = 0; index < op_.operand_count; ++index) {
      span.steps[index] = geometry.strides[index][0];
      span.row_steps[index] = geometry.ndim > 1 ? geometry.strides[index][1] : 0;
    }
    span.views = views_;
    span.arguments = work_.arguments;
    span.convert = convert;
    span.task = walk_.in_lanes ? OPSMITH_RUN_LANES : OPSMITH_RUN_POSITIONS;
    span.is_plain = walk_.is_plain && walk_.owners == 1;
    span.first_owned = 0;
    span.more_owned = UINT32_MAX;
    span.fault = {};
  }

  opsmith_fault run_as_owners() const {
    const auto hash = [this](int64_t owner) { return uint32_t((owner << 32) / walk_.owners); };
    return first_fault(walk_.owners, 1, [&](int64_t begin, int64_t end) {
      opsmith_indexed_span span;
      start(span);
      span.first_owned = hash(begin);
      span.more_owned = hash(end) - hash(begin) - 1;
      run_pieces(span, 0, 1);
      return span.fault;
    });
  }

  // Pieces are numbered through the groups of each strip in turn.
  void run_pieces(opsmith_indexed_span& span, int64_t begin, int64_t end) const {
    const int64_t length = walk_.geometry.shape[0], width = walk_.strip_width;
    if (walk_.rows == 1)
      return run_rows(span, {begin * width, std::min(end * width, length)}, {0, 1});
    for (int64_t strip = begin / walk_.groups; strip * walk_.groups < end; ++strip) {
      const auto row = [&](int64_t piece) {
        return std::clamp<int64_t>(piece - strip * walk_.groups, 0, walk_.groups) *
               walk_.group_rows;
      };
      run_rows(span, {strip * width, std::min((strip + 1) * width, length)},
               {row(begin), row(end)});
    }
  }

  void run_rows(opsmith_indexed_span& span, Interval columns, Interval rows) const {
    const Geometry& geometry = walk_.geometry;
    const int64_t width = columns.end - columns.begin;
    // What is filled at one time must be contiguous.
    const bool adjoin = width == geometry.shape[0] || walk_.rows == 1;
    const int64_t most_rows = adjoin || fill_count_ == 0 ? std::max<int64_t>(block_ / width, 1) : 1;
    StagedInputs::Buffers buffers;
    std::unique_ptr<Stream> stream;
    if (streams_ && adjoin) {
      const int64_t first = rows.begin * geometry.shape[0] + columns.begin;
      stream = std::make_unique<Stream>(geometry.data[fills_->operand] + first * fills_->row_bytes);
    }
    std::unique_ptr<RunCutter> cutter;
    if (walk_.cut_along >= 0) cutter = std::make_unique<RunCutter>(work_, walk_);
    std::unique_ptr<StagedOutput> tile;
    if (stages_output_) tile = std::make_unique<StagedOutput>(work_, walk_.first_output);
    for_each_batch(geometry, 1, rows.begin, rows.end, [&](int64_t count, auto address) {
      for (int64_t row = 0; row < count; row += span.rows) {
        span.rows = std::min(most_rows, count - row);
        for (int64_t column = columns.begin; column < columns.end; column += span.count) {
          span.count = std::min(block_, columns.end - column);
          for (int index = 0; index < op_.operand_count; ++index) {
            span.data[index] = advanced(address(index, row), column * geometry.strides[index][0]);
          }
          IndexedPrefetcher(work_, walk_).fetch(span, rows.begin + row, column);
          staged_.stage(span, buffers);
          if (tile) stage(span, *tile);
          run_block(span, stream.get(), cutter.get());
          if (tile) tile->send();
        }
      }
      rows.begin += count;
    });
  }

  void stage(opsmith_indexed_span& span, StagedOutput& tile) const {
    const int64_t* strides = walk_.geometry.strides[walk_.first_output];
    char*& data = span.data[walk_.first_output];
    tile.aim(data, {span.rows, span.rows > 1 ? strides[1] : 0}, {span.count, strides[0]}, 1);
    data = tile.redirect(span, 0);
  }

  void run_block(opsmith_indexed_span& span, Stream* stream, RunCutter* cutter) const {
    const int64_t positions = span.count * span.rows;
    if (stream) span.data[fills_->operand] = stream->room();
    for (const FusedFill* fill = fills_; fill < fills_ + fill_count_; ++fill) {
      fill->write(span.data[fill->operand], positions,
                  stream ? kStreamedFillBytes : kLongestFusedRow);
    }
    cutter ? cutter->run(span) : kernel_(&span);
    if (stream) stream->send(positions * fills_->row_bytes);
  }

  const Work& work_;
  const opsmith_op& op_;
  IndexedWalk walk_;
  const int64_t count_;
  opsmith_cpu_kernel kernel_ = nullptr;
  const opsmith_view* views_[OPSMITH_MAX_OPERANDS];
  StagedInputs staged_;
  FusedFill fills_[OPSMITH_MAX_RESULTS];
  int fill_count_ = 0;
  bool streams_ = false;
  bool stages_output_ = false;
  int64_t block_ = INT64_MAX;  // In positions.
  int64_t filled_bytes_ = 0;   // For one position.
};

}  // namespace

opsmith_fault CpuBackend::indexed(const Work& work) { return IndexedLoop(work).run(); }

}  // namespace opsmith::core
