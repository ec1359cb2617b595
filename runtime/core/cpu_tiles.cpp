#include "core/cpu_tiles.h"

#include <memory>
#include <vector>

#include "core/copy_cache.h"
#include "core/cpu_loops.h"
#include "core/cpu_tile_plan.h"

namespace opsmith::core {
namespace {

constexpr int64_t kFewestPerCall = 256;
// In elements. Fewer are likely to be in a nearby cache.
constexpr int64_t kFewestPrefetched = 1 << 20;

// Between an operand and its buffer: by a plan, or else as rows.
struct Transfer {
  Conversion conversion;
  Dim run;
  Dim rows;
  const PlannedCopy* plan;
};

// What all tiles of the same extents have in common.
struct TileShape {
  int64_t extents[OPSMITH_MAX_DIMS];
  // The kernel is called once for each batch.
  int64_t count, rows, batches;
  struct Route {
    int64_t row_step, batch_step;
    Transfer transfer;
  } routes[OPSMITH_MAX_OPERANDS];
};

// Where a thread is.
struct Place {
  int64_t number = -2;
  int64_t along = 0;  // Its position along the first dim that is cut.
  int shape = 0;
  char* origins[OPSMITH_MAX_OPERANDS];
};

class TiledLoop {
 public:
  TiledLoop(const TilePlan& plan, opsmith_cpu_kernel kernel)
      : plan_(plan), geometry_(plan.geometry), kernel_(kernel) {
    int shape_count = 1;
    for (int dim = geometry_.ndim - 1; dim >= 0; --dim) {
      shape_bits_[dim] = 0;
      if (plan.grid.counts[dim] == 1) continue;
      first_cut_ = dim;
      if (plan.grid.counts[dim] * plan.tile[dim] == geometry_.shape[dim]) continue;
      shape_bits_[dim] = shape_count;
      shape_count *= 2;
    }
    for (int shape = 0; shape < shape_count; ++shape) prepare(shape);
  }

  template <class Tiles>
  opsmith_fault run(const Tiles& tiles, const Adder* adder) const {
    thread_local Memory memory;
    char* const buffers = buffer_bytes_ ? memory.at_least(buffer_bytes_) : nullptr;
    opsmith_span span;
    start_span(span, plan_.work);
    // The tile that a buffer holds, so that what is broadcast across tiles is read once.
    const char* held[OPSMITH_MAX_OPERANDS];
    int held_shape = -1;
    for (int k = 0; k < plan_.operands; ++k) {
      span.steps[k] = plan_.access[k].repeats ? 0 : size_of(plan_.access[k].dtype);
    }
    // No processor foresees which lines a transposed operand's next tile is in.
    const bool prefetches = plan_.transposes && geometry_.size() >= kFewestPrefetched;
    Place place, next;
    tiles.for_each_tile([&](int64_t number) {
      move_to(number, place);
      const bool looks_ahead = prefetches && number + 1 < plan_.tile_count;
      if (looks_ahead) move_to(number + 1, next);
      const TileShape& shape = shapes_[place.shape];
      for (int k = 0; k < plan_.inputs; ++k) {
        char* const origin = place.origins[k];
        if (!plan_.access[k].buffered || (place.shape == held_shape && held[k] == origin)) continue;
        transfer(k, shape, held[k] = origin, buffers, looks_ahead ? next.origins[k] - origin : 0);
      }
      held_shape = place.shape;
      run_kernel(shape, place, buffers, span);
      for (int k = plan_.inputs; k < plan_.operands; ++k) {
        if (plan_.is_copied(k)) transfer(k, shape, place.origins[k], buffers, 0);
        if (plan_.is_summed(k)) add_terms(k, shape, place.origins[k], buffers, *adder);
      }
    });
    return span.fault;
  }

 private:
  // Bit shape_bits_[dim] of `number` says that the tile is the smaller last one along that dim.
  void prepare(int number) {
    TileShape& shape = shapes_[number];
    int64_t repeats = 1;
    for (int dim = 0; dim < geometry_.ndim; ++dim) {
      const int64_t count = plan_.grid.counts[dim], size = plan_.tile[dim];
      const bool is_last = number & shape_bits_[dim];
      shape.extents[dim] = is_last ? geometry_.shape[dim] - (count - 1) * size : size;
      if (!is_last) repeats *= count - (shape_bits_[dim] != 0);
    }
    const auto extent = [&](int dim) { return dim < plan_.tile_dims ? shape.extents[dim] : 1; };
    shape.count = 1;
    for (int dim = 0; dim < plan_.run_dims; ++dim) shape.count *= shape.extents[dim];
    int row_dim = plan_.run_dims, batch_dim = row_dim + 1;
    if (extent(row_dim) * shape.count < kFewestPerCall && extent(batch_dim) > extent(row_dim)) {
      std::swap(row_dim, batch_dim);
    }
    shape.rows = extent(row_dim);
    shape.batches = extent(batch_dim);
    for (int k = 0; k < plan_.operands; ++k) {
      int64_t packed[OPSMITH_MAX_DIMS];
      const int64_t* strides = geometry_.strides[k];
      if (plan_.access[k].buffered) {
        const int64_t bytes = lay_out_buffer(k, shape, packed);
        strides = packed;
        if (number == 0) {
          buffer_offsets_[k] = buffer_bytes_;
          buffer_bytes_ += divide_up(bytes, kCacheLine) * kCacheLine;
        }
      }
      TileShape::Route& route = shape.routes[k];
      route.row_step = row_dim < plan_.tile_dims ? strides[row_dim] : 0;
      route.batch_step = batch_dim < plan_.tile_dims ? strides[batch_dim] : 0;
      if (plan_.is_copied(k) && plan_.access[k].pairing == Access::kAlone) {
        route.transfer = plan_transfer(k, shape, packed, repeats);
      }
    }
  }

  // Sets the strides of an operand's buffer, and returns its size.
  int64_t lay_out_buffer(int k, const TileShape& shape, int64_t* strides) const {
    int64_t bytes = size_of(plan_.access[k].dtype);
    const bool pads =
        plan_.transposes && plan_.is_copied(k) && plan_.access[k].pairing == Access::kAlone;
    for (int dim = 0; dim < plan_.tile_dims; ++dim) {
      if (pads && dim == plan_.run_dims) bytes = padded_pitch(bytes);
      const bool skips = plan_.buffer_skips(k, dim);
      strides[dim] = skips ? 0 : bytes;
      if (!skips) bytes *= shape.extents[dim];
    }
    return bytes;
  }

  Transfer plan_transfer(int k, const TileShape& shape, const int64_t* packed, int64_t repeats) {
    const bool is_input = k < plan_.inputs;
    const opsmith_dtype own = plan_.work.operands[k].view->dtype, taken = plan_.access[k].dtype;
    const Conversion conversion = is_input ? Conversion{taken, own} : Conversion{own, taken};
    const int64_t* const strided = geometry_.strides[k];
    const int64_t *target = is_input ? packed : strided, *source = is_input ? strided : packed;
    Nest nest;
    for (int dim = 0; dim < plan_.tile_dims; ++dim) {
      if (packed[dim]) nest.extend({shape.extents[dim], target[dim], source[dim]});
    }
    if (nest.ndim() > 2 || is_worth_remembering(nest, conversion, repeats)) {
      copies_.push_back(remembered_copy(nest, conversion, PlannedCopy::kTile, repeats));
      return {conversion, {}, {}, copies_.back().get()};
    }
    const int along = run_dim(nest, conversion);
    return {conversion, nest.dim_or_unit(along), nest.dim_or_unit(1 - along), nullptr};
  }

  void move_to(int64_t number, Place& place) const {
    const int64_t last = plan_.grid.counts[first_cut_] - 1;
    if (++place.number == number && place.along < last) {
      for (int k = 0; k < plan_.operands; ++k) {
        place.origins[k] += plan_.tile[first_cut_] * geometry_.strides[k][first_cut_];
      }
      if (++place.along == last) place.shape |= shape_bits_[first_cut_];
      return;
    }
    place.number = number;
    place.along = place.shape = 0;
    for (int k = 0; k < plan_.operands; ++k) place.origins[k] = geometry_.data[k];
    for (int dim = first_cut_; number > 0; number /= plan_.grid.counts[dim++]) {
      const int64_t position = number % plan_.grid.counts[dim];
      if (dim == first_cut_) place.along = position;
      if (position == plan_.grid.counts[dim] - 1) place.shape |= shape_bits_[dim];
      for (int k = 0; k < plan_.operands; ++k) {
        place.origins[k] += position * plan_.tile[dim] * geometry_.strides[k][dim];
      }
    }
  }

  void transfer(int k, const TileShape& shape, const char* origin, char* buffers,
                int64_t ahead) const {
    const Access::Pairing pairing = plan_.access[k].pairing;
    char *target = buffers + buffer_offsets_[k], *source = const_cast<char*>(origin);
    if (pairing == Access::kFirstOfPair) transfer_pair(k, shape, source, buffers);
    if (pairing != Access::kAlone) return;
    if (k >= plan_.inputs) std::swap(target, source);
    const Transfer& transfer = shape.routes[k].transfer;
    if (transfer.plan) return transfer.plan->run(target, source, {0, ahead});
    copy_rows(target, source, transfer.conversion, transfer.run, transfer.rows);
  }

  void transfer_pair(int first, const TileShape& shape, char* origin, char* buffers) const {
    const int size = size_of(plan_.access[first].dtype);
    Nest nest;  // Its targets are in the buffers, whichever way the elements go.
    nest.push({shape.extents[0], size, 2 * size});
    for (int dim = 1; dim < plan_.tile_dims; ++dim) {
      if (plan_.buffer_skips(first, dim)) continue;
      nest.extend({shape.extents[dim], nest.size() * size, geometry_.strides[first][dim]});
    }
    const CopyKernels& kernels = copy_kernels();
    nest.for_each(1, [&](int64_t packed, int64_t strided) {
      char* const firsts = buffers + buffer_offsets_[first] + packed;
      char* const seconds = buffers + buffer_offsets_[first + 1] + packed;
      first < plan_.inputs ? kernels.unzip(origin + strided, firsts, seconds, size, nest[0].size)
                           : kernels.zip(origin + strided, firsts, seconds, size, nest[0].size);
    });
  }

  void run_kernel(const TileShape& shape, const Place& place, char* buffers,
                  opsmith_span& span) const {
    span.count = shape.count;
    span.rows = shape.rows;
    for (int64_t batch = 0; batch < shape.batches; ++batch) {
      for (int k = 0; k < plan_.operands; ++k) {
        char* const start =
            plan_.access[k].buffered ? buffers + buffer_offsets_[k] : place.origins[k];
        span.data[k] = start + batch * shape.routes[k].batch_step;
        span.row_steps[k] = shape.routes[k].row_step;
      }
      kernel_(&span);
    }
  }

  void add_terms(int k, const TileShape& shape, char* totals, const char* buffers,
                 const Adder& adder) const {
    const opsmith_dtype dtype = plan_.access[k].dtype;
    Nest nest;
    nest.push({shape.extents[0], geometry_.strides[k][0], size_of(dtype)});
    for (int dim = 1; dim < plan_.tile_dims; ++dim) {
      nest.extend({shape.extents[dim], geometry_.strides[k][dim], nest.size() * size_of(dtype)});
    }
    adder.add(k, totals, buffers + buffer_offsets_[k], dtype, nest);
  }

  const TilePlan& plan_;
  const Geometry& geometry_;
  const opsmith_cpu_kernel kernel_;
  int first_cut_ = 0;
  int shape_bits_[OPSMITH_MAX_DIMS];
  TileShape shapes_[4];
  int64_t buffer_offsets_[OPSMITH_MAX_OPERANDS];
  int64_t buffer_bytes_ = 0;
  std::vector<std::shared_ptr<const PlannedCopy>> copies_;
};

}  // namespace

opsmith_fault run_in_tiles(const Work& work, opsmith_cpu_kernel kernel, int64_t time) {
  const TilePlan plan(work, time);
  const TiledLoop loop(plan, kernel);
  if (work.sums) {
    return SummingSchedule(work, plan.geometry, plan.grid, plan.tile_time())
        .run([&loop](const auto& share) { return loop.run(share, &share.adder); });
  }
  const auto run = [&loop](int64_t begin, int64_t end) {
    return loop.run(TileRange{begin, end}, nullptr);
  };
  if (plan.tile_count == 1) return run(0, 1);
  return first_fault(plan.tile_count, grain_to_share(plan.tile_count, plan.tile_time()), run);
}

}  // namespace opsmith::core
