// Rowwise kernels on the CPU.
#include <opsmith/scalar.h>

#include <cstring>

#include "core/cast.h"
#include "core/cpu_backend.h"
#include "core/cpu_loops.h"
#include "core/cpu_rowwise_plan.h"

namespace opsmith::core {
namespace {

// Threads share the chunks of one tile, unless there are this many tiles for each.
constexpr int64_t kTilesPerThread = 8;
// Room for the totals of the chunks that threads have in hand at once.
constexpr int64_t kWaveBytes = 128 << 10;
// A sweep that may stop early starts with one chunk.
constexpr int64_t kGrowthOfWaves = 7;
constexpr int64_t kTimePerRow = 1000;
constexpr int64_t kCostOfASweep = 2;

char* thread_scratch(int64_t bytes) {
  thread_local Memory memory;
  return memory.at_least(bytes);
}

int64_t offset_of(const Geometry& nest, int operand, int64_t position) {
  int64_t offset = 0;
  for (int dim = 0; dim + 1 < nest.ndim; position /= nest.shape[dim++]) {
    offset += position % nest.shape[dim] * nest.strides[operand][dim];
  }
  return offset + position * nest.strides[operand][nest.ndim - 1];
}

// A plan, and the arrays and arguments of one call that follows it.
struct Job {
  const RowPlan& plan;
  const Work& work;

  char* start_of(int k) const {
    return advanced(work.operands[k].view->data, plan.routes[k].start);
  }
};

void fetch(const opsmith_row_span* span, int32_t operand, int64_t row, int64_t row_step,
           const int64_t* indices, char* items, int64_t count) {
  const Job& job = *static_cast<const Job*>(span->host);
  const RowPlan& plan = job.plan;
  const opsmith_view& view = *job.work.operands[operand].view;
  const opsmith_dtype declared = plan.routes[operand].streamed;
  const int64_t first = span->first_row + row;
  char unconverted[OPSMITH_MAX_ROW_LANES * sizeof(int64_t)];
  char* const target = view.dtype == declared ? items : unconverted;
  visit_dtype(view.dtype, [&](auto tag) {
    constexpr size_t kSize = sizeof(typename decltype(tag)::type);
    const auto gather = [=, data = job.start_of(operand),
                         length = plan.row_length](auto offset_at) {
      static constexpr char kZero[kSize] = {};
      for (int64_t n = 0, at = first; n < count; ++n, at += row_step) {
        const bool exists = indices[n] >= 0 && indices[n] < length;
        std::memcpy(target + n * kSize, exists ? data + offset_at(at, indices[n]) : kZero, kSize);
      }
    };
    if (plan.rows.ndim == 1 && plan.columns.ndim == 1) {
      const int64_t down = plan.rows.strides[operand][0], along = plan.columns.strides[operand][0];
      return gather([=](int64_t at, int64_t index) { return at * down + index * along; });
    }
    gather([&](int64_t at, int64_t index) {
      return offset_of(plan.rows, operand, at) + offset_of(plan.columns, operand, index);
    });
  });
  if (target == items) return;
  convert(items, declared, size_of(declared), target, view.dtype, size_of(view.dtype), count);
}

// Reductions past the second sweep are left out, as most are fallbacks that few rows want.
int64_t time_per_element(const RowPlan& plan) {
  int64_t cost = 0;
  for (int index = 0; index < plan.kernel.sweep_count; ++index) {
    const opsmith_row_sweep& sweep = plan.kernel.sweeps[index];
    if (index < 2 || sweep.reducer_count == 0) cost += sweep.cost + kCostOfASweep;
  }
  return plan.element_bytes * kTimePerByte +
         cost * int64_t{sizeof(float)} * kTimePerVectorOperationByte;
}

// Threads that share a tile meet after every sweep, so it must take some `time`. Tiles that lie
// side by side in memory are better shared, or threads would fault on the same fresh pages.
bool suits_sharing_chunks(const RowPlan& plan, int64_t tiles, int64_t time) {
  const int64_t threads = num_threads();
  if (threads == 1 || plan.chunks.count() < 2 || tiles >= kTilesPerThread * threads) return false;
  if (time < 3 * kTimeWorthAThread * std::min(plan.kernel.sweep_count, 3)) return false;
  return tiles % threads != 0 || (plan.is_across && plan.chunks.count() >= 2 * threads);
}

// Whether the chunks of a tile add to different totals.
bool keeps_chunks_apart(const RowPlan& plan, const Work& work) {
  if (!(plan.summed & plan.elements)) return true;
  const TileGrid grid = plan.chunks.grid();
  for (int dim = 0; dim < grid.ndim; ++dim) {
    if (grid.counts[dim] > 1 && !separates_totals(work, plan.columns, dim)) return false;
  }
  return true;
}

// One thread's progress through tiles.
class Worker {
 public:
  Worker(const Job& job, bool shares_chunks, const Adder* adder = nullptr)
      : job_(job),
        plan_(job.plan),
        scratch_(thread_scratch(plan_.scratch.size)),
        shares_chunks_(shares_chunks),
        adder_(adder) {
    plan_.kernel.construct(scratch_, job.work.arguments, plan_.row_length, plan_.kept_stride != 0);
    span_.body = scratch_;
    span_.totals = scratch_ + plan_.scratch.totals;
    span_.values = scratch_ + plan_.scratch.values;
    span_.pitch = plan_.pitch;
    span_.fetch = fetch;
    span_.host = &job;
    span_.fault = {};
    kept_ = scratch_ + plan_.scratch.kept;
    const int64_t kept_step = plan_.kept_stride ? plan_.kernel.lanes * plan_.kernel.kept_size : 0;
    span_.streams[OPSMITH_KEPT_STREAM] = {kept_, kept_step, plan_.kept_stride, 0};
    forget_buffers(plan_.staged);
    for_each_operand(plan_.elements | plan_.per_row, [&](int k) {
      // A sweep steps even a stream that it does not use, which may not be done from null.
      span_.streams[k] = {scratch_, plan_.routes[k].step, plan_.routes[k].stride, 0};
    });
  }

  template <class Tiles>
  opsmith_fault run_tiles(const Tiles& tiles) {
    tiles.for_each_tile([this](int64_t number) { run_tile(number); });
    return span_.fault;
  }

 private:
  // What a buffer was last filled from.
  struct Held {
    const char* array;
    int64_t rows;
    int64_t length;
  };

  void run_tile(int64_t number) {
    plan_.tiles.find(number, tile_);
    span_.rows = tile_.size;
    span_.first_row = tile_.first;
    span_.length = 0;
    for_each_operand(plan_.per_row, [&](int k) { open(k, row_address(k)); });
    char* totals = span_.totals;
    const opsmith_row_sweep* costliest = nullptr;
    for (int index = 0; index < plan_.kernel.sweep_count; ++index) {
      const opsmith_row_sweep& sweep = plan_.kernel.sweeps[index];
      if (sweep.begin(&span_)) {
        run_sweep(sweep, totals);
        if (!costliest || sweep.cost > costliest->cost) costliest = &sweep;
      }
      totals += bytes_of_totals(sweep);
    }
    if (costliest) prefetcher_ = costliest;
    plan_.kernel.finish(&span_);
    span_.length = 0;
    for_each_operand(plan_.per_row & plan_.outputs & plan_.staged,
                     [&](int k) { close(k, row_address(k)); });
  }

  void run_sweep(const opsmith_row_sweep& sweep, char* totals) {
    const int64_t count = plan_.chunks.count();
    char* const partials = scratch_ + plan_.scratch.partials;
    if (count == 1) {
      run_chunk(sweep, 0, totals);
    } else if (shares_chunks_ && (sweep.reducer_count || keeps_chunks_apart(plan_, job_.work))) {
      share_chunks(sweep, totals);
    } else {
      for (int64_t number = 0; number < count; ++number) {
        run_chunk(sweep, number, partials);
        if (merge(sweep, totals, partials, number)) break;
      }
    }
    if (plan_.strands) end_strands(sweep, totals, partials);
  }

  // Returns whether the sweep may stop. That skips no check, as those are in the sweep that stores.
  bool merge(const opsmith_row_sweep& sweep, char* totals, const char* partials, int64_t number) {
    bool is_settled = sweep.can_settle;
    for (int n = 0; n < sweep.reducer_count; ++n) {
      const int64_t at = n * bytes_of_a_total();
      is_settled &= sweep.reducers[n].merge(&span_, totals + at, partials + at, number == 0);
    }
    return is_settled;
  }

  // The totals are merged in the order in which one thread would merge them.
  void share_chunks(const opsmith_row_sweep& sweep, char* totals) {
    const int64_t count = plan_.chunks.count(), bytes = bytes_of_totals(sweep);
    const int64_t wave = bytes ? std::max<int64_t>(kWaveBytes / bytes, 4 * num_threads()) : count;
    char* const partials = wave_.at_least(std::min(wave, count) * bytes + 1);
    forget_buffers(plan_.elements);  // This thread's helper fills them.
    const int64_t time = tile_.size * plan_.chunks.largest() * time_per_element(plan_);
    for (int64_t first = 0, size; first < count; first += size) {
      size = std::min(wave, count - first);
      if (sweep.can_settle) size = std::min(size, kGrowthOfWaves * first + 1);
      const opsmith_fault fault =
          first_fault(size, grain_to_share(size, time), [&](int64_t begin, int64_t end) {
            Worker helper(*this, thread_scratch(plan_.scratch.size));
            for (int64_t n = begin; n < end; ++n)
              helper.run_chunk(sweep, first + n, partials + n * bytes);
            return helper.span_.fault;
          });
      if (!span_.fault.check) span_.fault = fault;
      for (int64_t n = 0; bytes && n < size; ++n) {
        if (merge(sweep, totals, partials + n * bytes, first + n)) return;
      }
    }
  }

  // Runs the chunk that only some strands have, and joins the strands of each row.
  void end_strands(const opsmith_row_sweep& sweep, char* totals, char* partials) {
    const opsmith_row_strands& strands = *plan_.strands;
    if (strands.last_repeats) {
      Cut::Box last;
      plan_.find_last_chunk(last);
      span_.rows = strands.last_repeats * strands.rows * strands.run;
      run_box(sweep, plan_.chunks.count(), last, partials);
      span_.rows = tile_.size;
    }
    for (int n = 0; n < sweep.reducer_count; ++n) {
      const int64_t at = n * bytes_of_a_total();
      sweep.reducers[n].join(&span_, totals + at, partials + at, &strands);
    }
  }

  // A helper with its leader's tile. Only the buffers are its own.
  Worker(const Worker& leader, char* scratch)
      : job_(leader.job_),
        plan_(leader.plan_),
        scratch_(scratch),
        shares_chunks_(false),
        adder_(leader.adder_),
        kept_(plan_.kept_stride ? leader.kept_ : scratch + plan_.scratch.kept),
        span_(leader.span_),
        tile_(leader.tile_) {
    span_.fault = {};
    forget_buffers(plan_.staged);
  }

  void run_chunk(const opsmith_row_sweep& sweep, int64_t number, char* partials) {
    Cut::Box chunk;
    plan_.chunks.find(number, chunk);
    run_box(sweep, number, chunk, partials);
  }

  void run_box(const opsmith_row_sweep& sweep, int64_t number, const Cut::Box& chunk,
               char* partials) {
    span_.length = chunk.size;
    span_.position = chunk.first;
    span_.partials = partials;
    span_.streams[OPSMITH_KEPT_STREAM].data = kept_ + number * plan_.kept_chunk_bytes;
    const auto address = [&](int k) { return advanced(row_address(k), chunk.offsets[k]); };
    const OperandSet stored = sweep.reducer_count ? 0 : plan_.elements & plan_.outputs;
    for_each_operand(sweep.reads | stored, [&](int k) { open(k, address(k)); });
    for_each_operand(plan_.prefetched & sweep.reads, [&](int k) {
      // The kernel may be reading a buffer.
      const int64_t to_array = reinterpret_cast<intptr_t>(address(k)) -
                               reinterpret_cast<intptr_t>(span_.streams[k].data);
      const int64_t ahead = distance_ahead(sweep, plan_.routes[k]);
      span_.streams[k].ahead = ahead ? to_array + ahead : 0;
    });
    (plan_.is_across ? sweep.across : sweep.along)(&span_);
    for_each_operand(stored & plan_.staged, [&](int k) { close(k, address(k)); });
  }

  // Later sweeps find a small tile in the cache, so they have only the next one to ask for.
  int64_t distance_ahead(const opsmith_row_sweep& sweep, const RowPlan::Route& route) const {
    const bool reads_memory = &sweep == plan_.kernel.sweeps || !route.to_next_tile;
    if (reads_memory && route.to_next_elements) return route.to_next_elements;
    return &sweep == prefetcher_ ? route.to_next_tile : 0;
  }

  void forget_buffers(OperandSet operands) {
    for_each_operand(operands, [this](int k) { held_[k].array = nullptr; });
  }

  char* row_address(int k) const { return advanced(job_.start_of(k), tile_.offsets[k]); }

  // Points the operand's stream at its array, or at a buffer, which it fills for an input.
  void open(int k, char* array) {
    if (!contains(plan_.staged, k)) {
      span_.streams[k].data = array;
      return;
    }
    char* const buffer = span_.streams[k].data = scratch_ + plan_.routes[k].buffer;
    Held& held = held_[k];
    if (contains(plan_.outputs, k)) return;
    if (held.array == array && held.rows == span_.rows && held.length == span_.length) return;
    held = {array, span_.rows, span_.length};
    plan_.move(k, array, buffer, span_.rows, span_.length);
  }

  void close(int k, char* array) {
    char* const buffer = span_.streams[k].data;
    if (contains(plan_.summed, k)) {
      plan_.add_terms(k, array, buffer, span_.rows, span_.length, *adder_);
    } else if (!contains(plan_.discarded, k)) {
      plan_.move(k, array, buffer, span_.rows, span_.length);
    }
  }

  int64_t bytes_of_a_total() const { return OPSMITH_SLOTS_PER_TOTAL * plan_.pitch; }
  int64_t bytes_of_totals(const opsmith_row_sweep& sweep) const {
    return sweep.reducer_count * bytes_of_a_total();
  }

  const Job& job_;
  const RowPlan& plan_;
  char* const scratch_;
  const bool shares_chunks_;
  const Adder* const adder_;
  char* kept_;
  // The sweep that took longest in the last tile hides the wait for the next one best.
  const opsmith_row_sweep* prefetcher_ = nullptr;
  opsmith_row_span span_;
  Cut::Box tile_;
  Held held_[OPSMITH_MAX_OPERANDS];
  Memory wave_;
};

}  // namespace

opsmith_fault CpuBackend::rowwise(const Work& work, Host&) {
  const RowPlan& plan = RowPlan::find(work);
  const Job job{plan, work};
  const int64_t tiles = plan.tiles.count();
  if (tiles == 1 && plan.chunks.count() <= 1 && !work.sums)
    return Worker(job, false).run_tiles(TileRange{0, 1});

  const int64_t time =
      plan.tiles.largest() * (plan.row_length * time_per_element(plan) + kTimePerRow);
  if (work.sums) {
    const SummingSchedule schedule(work, plan.rows, plan.tiles.grid(), time);
    const bool shares_chunks = suits_sharing_chunks(plan, schedule.piece_count(), time);
    return schedule.run(
        [&](const auto& share) {
          return Worker(job, shares_chunks, &share.adder).run_tiles(share);
        },
        !shares_chunks);
  }
  if (suits_sharing_chunks(plan, tiles, time))
    return Worker(job, true).run_tiles(TileRange{0, tiles});
  return first_fault(tiles, grain_to_share(tiles, time), [&](int64_t begin, int64_t end) {
    return Worker(job, false).run_tiles(TileRange{begin, end});
  });
}

}  // namespace opsmith::core
