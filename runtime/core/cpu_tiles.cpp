// Kernels take only contiguous runs of their own dtypes, so any other operand passes through a
// buffer, one cache-sized tile at a time. A tile is a box of the collapsed dims. Its first dims
// make one run, and the others count its rows.
#include "core/cpu_tiles.h"

#include <memory>
#include <vector>

#include "core/copy.h"
#include "core/cpu_loops.h"
#include "core/cpu_sums.h"
#include "core/dtypes.h"
#include "core/layout.h"
#include "core/simd/kernels.h"

namespace opsmith::core {
namespace {

// Rows shorter than this may be gathered into longer runs, to spread the cost of their partial
// vectors. Longer ones are too, where one gathering serves every tile.
constexpr int64_t kShortestRun = 64;
constexpr int64_t kShortestRunIfReused = 512;
constexpr int64_t kTimePerRow = 1000;
constexpr int64_t kTimeToGather = 100;
constexpr int64_t kFewestPerCall = 256;
constexpr int64_t kFewestZippedPairs = 16;
// A tile's buffers together stay in the first-level cache. With a transposed operand they fill
// part of the second, so that the tile reads long rows of each operand.
constexpr int64_t kTileBytes = 16 << 10;
constexpr int64_t kTransposedTileBytes = 128 << 10;
constexpr int64_t kTransposedRun = 512;
// Operands that come from memory take short turns, so that all are being fetched at once.
constexpr int64_t kStreamTileBytes = 4 << 10;
constexpr int64_t kShortestStream = 1 << 20;  // In elements.
constexpr int64_t kUnbufferedTile = 8 << 10;  // In elements.

char* thread_buffer() {
  // A tile holds one run at least.
  static_assert(std::max(kShortestRunIfReused, kTransposedRun) * OPSMITH_MAX_OPERANDS *
                    sizeof(Element) <=
                kTransposedTileBytes);
  struct alignas(kCacheLine) Buffer {
    char bytes[kTransposedTileBytes + OPSMITH_MAX_OPERANDS * kCacheLine];
  };
  thread_local const std::unique_ptr<Buffer> buffer(new Buffer);
  return buffer->bytes;
}

int count_inputs(const opsmith_op& op) {
  return int(std::count_if(op.operands, op.operands + op.operand_count, [](const auto& operand) {
    return operand.role == OPSMITH_INPUT || operand.role == OPSMITH_VIEWED_INPUT;
  }));
}

// How a kernel reaches one operand.
struct Access {
  bool repeats;  // It has one value for each run.
  bool buffered;
  opsmith_dtype dtype;  // As the kernel takes it.
  // Two buffered operands whose elements alternate in memory are transferred together.
  enum { kAlone, kFirstOfPair, kSecondOfPair } pairing = kAlone;
};

class TiledLoop {
 public:
  TiledLoop(const Work& work, opsmith_cpu_kernel kernel, int64_t time)
      : work_(work),
        kernel_(kernel),
        time_(time),
        operands_(work.op->operand_count),
        inputs_(count_inputs(*work.op)),
        geometry_(*work.domain) {
    for (int index = 0; index < operands_; ++index) geometry_.add(*work.operands[index].view);
    geometry_.sort_by(leading_operand(work));
    geometry_.collapse();
    choose_run();
    choose_tile();
    find_pairs();
    if (tile_count_ > 1) plan_copies();
  }

  opsmith_fault run() const {
    const int64_t tile_time = tile_size_ * (time_ + 2 * buffered_bytes_ * kTimePerByte);
    if (work_.sums) {
      return SummingSchedule(work_, geometry_, grid_, tile_time).run([this](const auto& share) {
        return run_tiles(share, &share.adder);
      });
    }
    return first_fault(
        tile_count_, grain_for(tile_count_, tile_time),
        [this](int64_t begin, int64_t end) { return run_tiles(TileRange{begin, end}, nullptr); });
  }

 private:
  struct Buffer {
    char* data;
    // The whole tile that it holds, if any, so that what is broadcast across tiles is read once.
    const char* source;
  };

  // One operand's part of a tile: where it is, and where it is buffered.
  struct Transfer {
    opsmith_view strided;
    opsmith_view packed;
  };

  void choose_run() {
    for (int64_t run = geometry_.shape[0]; run_dims_ < geometry_.ndim; ++run_dims_) {
      if (!is_short(run) && !(run < kShortestRunIfReused && is_free_to_merge(run_dims_))) break;
      run *= geometry_.shape[run_dims_];
    }
    for (int index = 0; index < operands_; ++index) {
      const Access access = access_[index] = choose_access(index);
      // One value a run is less than a byte an element.
      if (access.buffered) buffered_bytes_ += access.repeats ? 1 : size_of(access.dtype);
    }
  }

  // Whether gathering such rows costs less than the partial vectors at their ends.
  bool is_short(int64_t run) const {
    const int size = size_of(repeated_dtype(*work_.op, work_.operands[inputs_].dtype));
    const int64_t lanes = 2 * copy_kernels().register_bytes / size, idle = -run & (lanes - 1);
    if (run >= kShortestRun || idle == 0) return false;
    int gathered = 0;
    for (int index = 0; index < operands_; ++index) {
      const int64_t* strides = geometry_.strides[index];
      const int64_t stride = strides[run_dims_], along = strides[run_dims_ - 1];
      const bool runs_on = stride == along * geometry_.shape[run_dims_ - 1];
      const bool is_reused = stride == 0 && run_dims_ == geometry_.ndim - 1;
      // Spreading one value along each row takes twice as long as moving the row.
      if (!runs_on && !is_reused) gathered += along == 0 ? 2 : 1;
    }
    return idle * time_ + kTimePerRow > gathered * (kTimePerRow + run * kTimeToGather);
  }

  // Whether `dim` is the last, of many rows, and each operand runs on along it or stays put.
  bool is_free_to_merge(int dim) const {
    if (dim != geometry_.ndim - 1 || geometry_.size() < 4 * kTileBytes) return false;
    for (int index = 0; index < operands_; ++index) {
      const int64_t* strides = geometry_.strides[index];
      if (strides[dim] != 0 && strides[dim] != strides[dim - 1] * geometry_.shape[dim - 1])
        return false;
    }
    return true;
  }

  Access choose_access(int index) const {
    const Operand& operand = work_.operands[index];
    const opsmith_dtype given = operand.view->dtype,
                        repeated = repeated_dtype(*work_.op, operand.dtype);
    if (operand.immediate) return {true, false, given};
    if (operand.use != Use::kStored) return {false, true, operand.dtype};
    bool contiguous = given == operand.dtype, constant = index < inputs_;
    int64_t expected = size_of(given);
    for (int dim = 0; dim < run_dims_; ++dim) {
      contiguous &= geometry_.strides[index][dim] == expected;
      constant &= geometry_.strides[index][dim] == 0;
      expected *= geometry_.shape[dim];
    }
    // A value that must be rounded to a half type cannot go straight to float32.
    if (constant && (given == operand.dtype || repeated == operand.dtype)) {
      return {true, given != repeated, repeated};
    }
    return {false, !contiguous, operand.dtype};
  }

  // The dim outside the run along which some buffered operand lies in memory, or 0.
  int transposed_dim() const {
    for (int index = 0; index < operands_; ++index) {
      if (!access_[index].buffered || access_[index].repeats) continue;
      int best = 0;
      int64_t least = INT64_MAX;
      for (int dim = 0; dim < geometry_.ndim; ++dim) {
        const int64_t stride = std::abs(geometry_.strides[index][dim]);
        if (stride == 0 || stride >= least) continue;
        least = stride;
        best = dim;
      }
      if (best >= run_dims_ && geometry_.strides[index][0] != 0) return best;
    }
    return 0;
  }

  void choose_tile() {
    const bool is_stream = geometry_.ndim == 1 && geometry_.shape[0] >= kShortestStream;
    const int64_t bytes = is_stream ? kStreamTileBytes : kTileBytes;
    int64_t capacity = buffered_bytes_ ? bytes / buffered_bytes_ : kUnbufferedTile;
    int64_t longest_run = capacity;
    if (const int transposed = transposed_dim()) {
      geometry_.swap_dims(run_dims_, transposed);
      capacity = kTransposedTileBytes / buffered_bytes_;
      longest_run = std::max(kTransposedRun, capacity / geometry_.shape[run_dims_]);
    }
    grid_.ndim = geometry_.ndim;
    for (int dim = 0; dim < geometry_.ndim; ++dim) {
      const int64_t size = geometry_.shape[dim], limit = dim < run_dims_ ? longest_run : capacity;
      tile_[dim] = size;
      grid_.counts[dim] = 1;
      if (dim >= run_dims_ - 1 && tile_size_ * size > limit) {
        int64_t room = std::max<int64_t>(limit / tile_size_, 1);
        // Whole vectors and cache lines, of any dtype.
        if (room > kCacheLine) room -= room % kCacheLine;
        tile_[dim] = room;
        grid_.counts[dim] = (size - 1) / room + 1;
      }
      tile_size_ *= tile_[dim];
      tile_count_ *= grid_.counts[dim];
    }
  }

  bool is_summed(int index) const { return work_.operands[index].use == Use::kSummed; }
  bool is_copied(int index) const {
    return access_[index].buffered && work_.operands[index].use == Use::kStored;
  }

  // Whether one run of the operand's buffer serves every place along a dim outside the run.
  bool stays_put(int index, int dim) const {
    return geometry_.strides[index][dim] == 0 && !is_summed(index);
  }

  void find_pairs() {
    if (geometry_.shape[0] < kFewestZippedPairs) return;
    for (int first = 0, second = 1; second < operands_; ++first, ++second) {
      const opsmith_dtype dtype = access_[first].dtype;
      const auto can_pair = [&](int index) {
        return access_[index].pairing == Access::kAlone && access_[index].dtype == dtype &&
               work_.operands[index].view->dtype == dtype && is_copied(index);
      };
      const int64_t* strides = geometry_.strides[first];
      if (strides[0] == 2 * size_of(dtype) && second != inputs_ && can_pair(first) &&
          can_pair(second) && geometry_.data[second] == geometry_.data[first] + size_of(dtype) &&
          std::equal(strides, strides + geometry_.ndim, geometry_.strides[second])) {
        access_[first].pairing = Access::kFirstOfPair;
        access_[second].pairing = Access::kSecondOfPair;
      }
    }
  }

  void transfer_pair(int first, const int64_t* extents, char* origin, const Buffer* buffers) const {
    const int size = size_of(access_[first].dtype);
    Nest nest;  // Its targets are in the buffers, whichever way the elements go.
    nest.push({extents[0], size, 2 * size});
    for (int dim = 1; dim < geometry_.ndim; ++dim) {
      nest.extend({buffered_extent(first, dim, extents), nest.size() * size,
                   geometry_.strides[first][dim]});
    }
    const CopyKernels& kernels = copy_kernels();
    nest.for_each(1, [&](int64_t packed, int64_t strided) {
      char *firsts = buffers[first].data + packed, *seconds = buffers[first + 1].data + packed;
      first < inputs_ ? kernels.unzip(origin + strided, firsts, seconds, size, nest[0].size)
                      : kernels.zip(origin + strided, firsts, seconds, size, nest[0].size);
    });
  }

  void plan_copies() {
    plans_.resize(operands_);
    for (int index = 0; index < operands_; ++index) {
      if (!is_copied(index) || access_[index].pairing != Access::kAlone) continue;
      Transfer sides;
      describe(index, tile_, sides);
      plans_[index] = index < inputs_ ? std::make_unique<PlannedCopy>(sides.packed, sides.strided)
                                      : std::make_unique<PlannedCopy>(sides.strided, sides.packed);
    }
  }

  // Sets all but the data of both sides, for a tile of these extents.
  void describe(int index, const int64_t* extents, Transfer& sides) const {
    auto& [strided, packed] = sides;
    strided.dtype = work_.operands[index].view->dtype;
    packed.dtype = access_[index].dtype;
    strided.ndim = packed.ndim = geometry_.ndim;
    int64_t dense = size_of(packed.dtype);
    for (int dim = 0, axis = geometry_.ndim - 1; axis >= 0; ++dim, --axis) {
      strided.shape[axis] = packed.shape[axis] = buffered_extent(index, dim, extents);
      strided.strides[axis] = geometry_.strides[index][dim];
      packed.strides[axis] = dense;
      dense *= packed.shape[axis];
    }
  }

  // A buffer leaves out the dims that the kernel can be walked over with a stride of 0.
  int64_t buffered_extent(int index, int dim, const int64_t* extents) const {
    const bool skipped = dim < run_dims_ ? access_[index].repeats : stays_put(index, dim);
    return skipped ? 1 : extents[dim];
  }

  void add_terms(int index, const int64_t* extents, char* totals, const char* terms,
                 const Adder& adder) const {
    const int size = size_of(access_[index].dtype);
    Nest nest;
    nest.push({extents[0], geometry_.strides[index][0], size});
    for (int dim = 1; dim < geometry_.ndim; ++dim) {
      nest.extend({extents[dim], geometry_.strides[index][dim], nest.size() * size});
    }
    adder.add(index, totals, terms, access_[index].dtype, nest);
  }

  template <class Tiles>
  opsmith_fault run_tiles(const Tiles& tiles, const Adder* adder) const {
    opsmith_span span;
    start_span(span, work_);
    Buffer buffers[OPSMITH_MAX_OPERANDS];
    char* unused = buffered_bytes_ ? thread_buffer() : nullptr;
    for (int index = 0; index < operands_; ++index) {
      int64_t bytes = size_of(access_[index].dtype);
      span.steps[index] = access_[index].repeats ? 0 : bytes;
      if (!access_[index].buffered) continue;
      buffers[index] = {unused, nullptr};
      for (int dim = 0; dim < geometry_.ndim; ++dim) bytes *= buffered_extent(index, dim, tile_);
      unused += (bytes + kCacheLine - 1) / kCacheLine * kCacheLine;
    }
    tiles.for_each_tile([&](int64_t tile) { run_tile(tile, buffers, span, adder); });
    return span.fault;
  }

  void run_tile(int64_t number, Buffer* buffers, opsmith_span& span, const Adder* adder) const {
    int64_t extents[OPSMITH_MAX_DIMS];
    char* origins[OPSMITH_MAX_OPERANDS];
    bool whole = true;
    for (int dim = 0; dim < geometry_.ndim; ++dim) {
      int64_t start = 0;
      if (number != 0) {
        start = number % grid_.counts[dim] * tile_[dim];
        number /= grid_.counts[dim];
      }
      extents[dim] = std::min(tile_[dim], geometry_.shape[dim] - start);
      whole &= extents[dim] == tile_[dim];
      for (int k = 0; k < operands_; ++k) {
        origins[k] =
            (dim == 0 ? geometry_.data[k] : origins[k]) + start * geometry_.strides[k][dim];
      }
    }
    const auto transfer = [&](int index) {
      char *packed = buffers[index].data, *strided = origins[index];
      if (access_[index].pairing == Access::kFirstOfPair)
        transfer_pair(index, extents, strided, buffers);
      if (access_[index].pairing != Access::kAlone) return;
      if (whole && tile_count_ > 1) {
        return index < inputs_ ? plans_[index]->run(packed, strided)
                               : plans_[index]->run(strided, packed);
      }
      Transfer sides;
      describe(index, extents, sides);
      sides.packed.data = packed;
      sides.strided.data = strided;
      index < inputs_ ? copy(sides.packed, sides.strided) : copy(sides.strided, sides.packed);
    };
    for (int index = 0; index < inputs_; ++index) {
      if (!access_[index].buffered) continue;
      if (!whole || buffers[index].source != origins[index]) transfer(index);
      buffers[index].source = whole ? origins[index] : nullptr;
    }
    run_rows(extents, origins, buffers, span);
    for (int index = inputs_; index < operands_; ++index) {
      if (is_copied(index)) transfer(index);
      if (is_summed(index)) add_terms(index, extents, origins[index], buffers[index].data, *adder);
    }
  }

  void run_rows(const int64_t* extents, char* const* origins, const Buffer* buffers,
                opsmith_span& span) const {
    span.count = 1;
    for (int dim = 0; dim < run_dims_; ++dim) span.count *= extents[dim];
    opsmith_view shape;
    shape.ndim = geometry_.ndim - run_dims_;
    for (int dim = run_dims_; dim < geometry_.ndim; ++dim)
      shape.shape[geometry_.ndim - 1 - dim] = extents[dim];
    Geometry rows(shape);
    rows.operand_count = operands_;
    for (int index = 0; index < operands_; ++index) {
      const Access& access = access_[index];
      span.data[index] = rows.data[index] = access.buffered ? buffers[index].data : origins[index];
      int64_t dense = size_of(access.dtype) * (access.repeats ? 1 : span.count);
      for (int dim = run_dims_; dim < geometry_.ndim; ++dim) {
        const bool is_packed = access.buffered && !stays_put(index, dim);
        rows.strides[index][dim - run_dims_] = is_packed ? dense : geometry_.strides[index][dim];
        if (is_packed) dense *= extents[dim];
      }
    }
    if (rows.ndim == 0) return kernel_(&span);
    rows.collapse();
    if (rows.ndim > 1 && rows.shape[0] * span.count < kFewestPerCall &&
        rows.shape[1] > rows.shape[0]) {
      rows.swap_dims(0, 1);
    }
    for (int index = 0; index < operands_; ++index) span.row_steps[index] = rows.strides[index][0];
    for_each_run(rows, 0, rows.size(), [&](int64_t count, auto address) {
      for (int index = 0; index < operands_; ++index) span.data[index] = address(index, 0);
      span.rows = count;
      kernel_(&span);
    });
  }

  const Work& work_;
  const opsmith_cpu_kernel kernel_;
  const int64_t time_;  // Of the kernel on one element.
  const int operands_;
  const int inputs_;
  Geometry geometry_;
  int run_dims_ = 1;
  Access access_[OPSMITH_MAX_OPERANDS];
  int64_t buffered_bytes_ = 0;  // For each element of a tile, at most.
  int64_t tile_[OPSMITH_MAX_DIMS];
  TileGrid grid_;
  int64_t tile_size_ = 1;
  int64_t tile_count_ = 1;
  std::vector<std::unique_ptr<PlannedCopy>> plans_;  // By operand, for whole tiles.
};

}  // namespace

opsmith_fault run_in_tiles(const Work& work, opsmith_cpu_kernel kernel, int64_t time) {
  return TiledLoop(work, kernel, time).run();
}

}  // namespace opsmith::core
