#include "core/cpu_sums.h"

#include <cstring>
#include <vector>

#include "core/cpu_loops.h"
#include "core/layout.h"

namespace opsmith::core {
namespace {

// For the most threads that are likely. It is fixed, since the bits of a sum depend on it.
constexpr int64_t kEnoughPieces = 64;
// A part has this many positions for each total that it must clear and merge.
constexpr int64_t kPositionsPerTotal = 32;
// Room for the copies that threads have in hand at once.
constexpr int64_t kWaveBytes = 256 << 10;

int64_t distance(const char* from, const char* to) {
  return reinterpret_cast<intptr_t>(to) - reinterpret_cast<intptr_t>(from);
}

void add_run(char* totals, int64_t low, const char* terms, opsmith_dtype dtype, int64_t count) {
  const int size = size_of(dtype);
  copy_kernels().term_adder(dtype, dtype)(totals, terms, {{count, size, size}, {1, 0, 0}, low});
}

}  // namespace

bool separates_totals(const Work& work, const Geometry& geometry, int dim) {
  for (int k = 0; k < geometry.operand_count; ++k) {
    if (work.operands[k].use == Use::kSummed && geometry.strides[k][dim] == 0) return false;
  }
  return !work.outputs_meet;
}

void Adder::add(int operand, char* total, const char* terms, opsmith_dtype dtype,
                Nest& nest) const {
  const Operand& output = work_->operands[operand];
  const int result = work_->op->operands[operand].source;
  // Rows that share their totals are summed in registers.
  for (int dim = 2; dim < nest.ndim() && nest[1].target != 0; ++dim) {
    if (nest[dim].target == 0) std::swap(nest[1], nest[dim]);
  }
  const TermKernel kernel = copy_kernels().term_adder(output.view->dtype, dtype);
  const TermTile tile{nest[0], nest.dim_or_unit(1), lows_[result]};
  nest.for_each(2, [&](int64_t target, int64_t source) {
    kernel(advanced(total, target + shifts_[result]), terms + source, tile);
  });
}

SummingSchedule::SummingSchedule(const Work& work, const Geometry& geometry, const TileGrid& grid,
                                 int64_t time)
    : work_(work), grid_(grid), time_(time) {
  for (int dim = 0; dim < grid.ndim; ++dim) {
    const bool separates = separates_totals(work, geometry, dim);
    separating_ |= uint64_t{separates} << dim;
    (separates ? groups_ : members_) *= grid.counts[dim];
  }
  const auto reserve = [this](int64_t bytes) {
    return std::exchange(copy_bytes_, copy_bytes_ + divide_up(bytes, kCacheLine) * kCacheLine);
  };
  int64_t total_count = 0;
  for (int result = 0; result < work.op->result_count; ++result) {
    const Totals& totals = work.totals[result];
    if (!totals.view) continue;
    Place& place = places_[result];
    total_count += place.count = element_count(*totals.view);
    place.high = reserve(place.count * size_of(totals.view->dtype));
    if (totals.compensates) place.low = reserve(place.count * size_of(OPSMITH_FLOAT64));
  }
  const int64_t most = std::min({kEnoughPieces / groups_, members_ * time / kTimeWorthAThread,
                                 element_count(*work.domain) / kPositionsPerTotal / total_count});
  // A power of two divides among threads best.
  while (2 * parts_ <= std::min(most, members_)) parts_ *= 2;
}

// A tile's number is that of its group's first, plus that of its like in the first group.
int64_t SummingSchedule::tile_of(int64_t number, bool of_group) const {
  int64_t tile = 0, stride = 1;
  for (int dim = 0; number > 0; stride *= grid_.counts[dim++]) {
    if ((separating_ >> dim & 1) != of_group || grid_.counts[dim] == 1) continue;
    tile += number % grid_.counts[dim] * stride;
    number /= grid_.counts[dim];
  }
  return tile;
}

Adder SummingSchedule::adder_at(char* copy) const {
  Adder adder;
  adder.work_ = &work_;
  for (int result = 0; result < work_.op->result_count; ++result) {
    const Place& place = places_[result];
    if (place.count == 0) continue;
    adder.shifts_[result] = distance(work_.totals[result].view->data, copy + place.high);
    adder.lows_[result] = place.low < 0 ? 0 : place.low - place.high;
  }
  return adder;
}

opsmith_fault SummingSchedule::run(const Run& run, bool shares) const {
  Adder main;
  main.work_ = &work_;
  std::vector<double> lows[OPSMITH_MAX_RESULTS];
  for (int result = 0; result < work_.op->result_count; ++result) {
    main.shifts_[result] = main.lows_[result] = 0;
    if (places_[result].low < 0) continue;
    lows[result].resize(places_[result].count);
    main.lows_[result] = distance(work_.totals[result].view->data,
                                  reinterpret_cast<const char*>(lows[result].data()));
  }
  const auto run_groups = [&](int64_t begin, int64_t end) {
    return run({*this, main, begin, end, 0, members_});
  };
  const int64_t grain = shares ? grain_to_share(groups_, members_ * time_) : groups_;
  const opsmith_fault fault =
      parts_ > 1 ? run_parts(run, main, shares) : first_fault(groups_, grain, run_groups);
  for (int result = 0; result < work_.op->result_count; ++result) {
    if (lows[result].empty()) continue;
    char* const totals = work_.totals[result].view->data;
    add_run(totals, 0, advanced(totals, main.lows_[result]), OPSMITH_FLOAT64,
            places_[result].count);
  }
  return fault;
}

// Only as many copies exist at once as keep the threads busy.
opsmith_fault SummingSchedule::run_parts(const Run& run, const Adder& main, bool shares) const {
  shares = shares && is_worth_sharing(groups_ * members_ * time_);
  const int64_t threads = shares ? num_threads() : 1;
  const int64_t each = threads == 1 ? 1 : std::max<int64_t>(kWaveBytes / copy_bytes_ / threads, 1);
  const int64_t wave = std::min(parts_, each * threads);
  Memory memory;
  char* const copies = memory.at_least(wave * copy_bytes_);
  const auto member = [this](int64_t part) { return members_ * part / parts_; };
  opsmith_fault first{};
  for (int64_t done = 0; done < parts_; done += wave) {
    const int64_t count = std::min(wave, parts_ - done), pieces = count * groups_;
    // A copy that one thread has to itself is cleared by that thread, in its own cache.
    if (groups_ > 1) std::memset(copies, 0, count * copy_bytes_);
    const opsmith_fault fault =
        first_fault(pieces, shares ? 1 : pieces, [&](int64_t begin, int64_t end) {
          opsmith_fault own{};
          for (int64_t piece = begin; piece < end; ++piece) {
            const int64_t group = piece % groups_, part = done + piece / groups_;
            char* const copy = copies + piece / groups_ * copy_bytes_;
            if (groups_ == 1) std::memset(copy, 0, copy_bytes_);
            const opsmith_fault found =
                run({*this, adder_at(copy), group, group + 1, member(part), member(part + 1)});
            if (!own.check) own = found;
          }
          return own;
        });
    if (!first.check) first = fault;
    merge(main, copies, count);
  }
  return first;
}

void SummingSchedule::merge(const Adder& main, const char* copies, int64_t count) const {
  for (int result = 0; result < work_.op->result_count; ++result) {
    const Place& place = places_[result];
    if (place.count == 0) continue;
    const opsmith_view& totals = *work_.totals[result].view;
    const int size = size_of(totals.dtype);
    const int64_t grain = grain_to_share(place.count, 2 * count * size * kTimePerByte);
    parallel_for(place.count, grain, [&](int64_t begin, int64_t end) {
      for (int64_t at = begin * size; at < count * copy_bytes_; at += copy_bytes_) {
        for (const int64_t start : {place.high, place.low}) {
          if (start < 0) continue;
          add_run(totals.data + begin * size, main.lows_[result], copies + at + start, totals.dtype,
                  end - begin);
        }
      }
    });
  }
}

}  // namespace opsmith::core
