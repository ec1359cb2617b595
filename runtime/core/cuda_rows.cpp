// Shares the rows of a rowwise op among teams of GPU threads.
#include "core/cuda_routes.h"
#include "core/cuda_walk.h"
#include "core/layout.h"

namespace opsmith::core {
namespace {

constexpr int kWarp = 32;
constexpr int kBlock = OPSMITH_CUDA_BLOCK;
constexpr int kRowBlock = OPSMITH_CUDA_ROW_BLOCK;
constexpr int kUsualShared = OPSMITH_CUDA_USUAL_SHARED;
// The packs of each input that a thread has in flight.
constexpr int kSlots = 4;
// A longer share makes merging a team's totals cheaper by comparison, but leaves fewer threads. One
// that is resident must also leave a multiprocessor the shared memory for enough of them.
constexpr int kLongShare = 16;
constexpr int kResidentShare = 8;
constexpr int kResidentBytes = 256;
// Up to these lengths a thread takes a whole row. Neighbours' rows are far apart, or interleaved.
constexpr int kShortAlong = 8;
constexpr int kShortAcross = 16;
// Twice what the largest GPUs run at once. It is fixed, so that sums agree from GPU to GPU.
constexpr int64_t kEnoughThreads = 1 << 19;
// A thread's share must be this many packs before further launches pay.
constexpr int kWorthSplitting = 32;
// The most partial totals of other blocks that one thread merges.
constexpr int kMostMerged = 64;

int ceil_log2(int64_t value) {
  int bits = 0;
  while ((int64_t{1} << bits) < value) ++bits;
  return bits;
}

bool is_along_row(const opsmith_operand& operand) {
  return !operand.per_row && !operand.subscripts;
}

// The loops along a row, for the operands that `wanted` picks. The others stay where they are.
template <class Wanted>
Geometry row_loops(Geometry geometry, const Work& work, const Wanted& wanted) {
  for (int dim = 0; dim < geometry.ndim; ++dim) {
    if (!(work.row_dims >> (geometry.ndim - 1 - dim) & 1)) geometry.shape[dim] = 1;
    for (int k = 0; k < geometry.operand_count; ++k) {
      if (!wanted(work.op->operands[k])) geometry.strides[k][dim] = 0;
    }
  }
  return geometry;
}

class RowPlanner {
 public:
  RowPlanner(opsmith_cuda_launch& launch, const Geometry& whole, const Work& work,
             const opsmith_cuda_kernels& kernels)
      : rows(whole),
        elements(row_loops(whole, work, is_along_row)),
        launch_(launch),
        plan_(launch.rows),
        op_(*work.op),
        sweeps_(kernels.sweeps),
        width_(kernels.wide.width),
        leader_(largest_operand(whole, op_, is_along_row)) {
    for (int dim = 0; dim < rows.ndim; ++dim) {
      if (work.row_dims >> (rows.ndim - 1 - dim) & 1) rows.shape[dim] = 1;
    }
    rows.sort_by(leader_);
    rows.collapse();
    if (!sweeps_.reads_positions) elements.sort_by(leader_);
    elements.collapse();
    plan_ = {};
    plan_.length = elements.size();
    plan_.leader = plan_.kept_at = plan_.stage = -1;
    if (plan_.length == 0) elements.ndim = 1, elements.shape[0] = 0;
    const int64_t apart = std::abs(rows.strides[leader_][0]);
    is_across_ = apart != 0 && apart < std::abs(elements.strides[leader_][0]);
    mark_packed();
  }

  bool is_short() const {
    if (plan_.length == 0) return true;
    if (elements.ndim > 1 || plan_.length > (is_across_ ? kShortAcross : kShortAlong)) return false;
    for (int k = 0; k < op_.operand_count; ++k) {
      if (in_memory(k) && launch_.operands[k].dtype != launch_.operands[k].declared) return false;
    }
    return !is_packed(leader_) || plan_.length % width_ != 0;
  }

  bool is_wide() const {
    for (int k = 0; k < op_.operand_count; ++k) {
      const bool is_first = k == 0 && is_along_row(op_.operands[k]);
      if ((is_first || in_memory(k)) && !is_packed(k)) return false;
    }
    return elements.ndim == 1 && is_packed(leader_) && !is_across_;
  }

  // Chooses the teams, and the length of the parts into which rows are split.
  void form_teams(int64_t limit) {
    const int64_t packs = ceil_divide(reach(std::min(plan_.length, limit)), width_);
    const int64_t count = std::min(rows.size(), limit);
    int share = sweeps_.count > 1
                    ? std::min(kResidentBytes / std::max(input_bytes(), 1), kResidentShare)
                    : kLongShare;
    if (static_cast<double>(count) * packs < kEnoughThreads / 2 * share) share = kSlots;
    // The narrow kernel has so many registers that a multiprocessor holds one of the larger blocks.
    int most = is_wide() ? kRowBlock : kBlock;
    while (most > kWarp && most * (input_bytes() + sweeps_.partial_size) > kUsualShared) most /= 2;
    plan_.column_bits = is_across_ ? ceil_log2(std::min<int64_t>(rows.shape[0], kWarp)) : 0;
    // Along a row, a team covers whole sectors if it can.
    const int64_t wanted = std::max(ceil_divide(packs, std::max(share, kSlots)),
                                    is_across_ ? 1 : std::min<int64_t>(packs, 4));
    plan_.team_bits = std::min(ceil_log2(wanted), ceil_log2(most) - plan_.column_bits);
    const int team = 1 << plan_.team_bits;
    plan_.lane_step = is_packed(leader_) ? 1 : team;

    const int64_t all = int64_t{1} << (ceil_log2(count) + plan_.team_bits);
    launch_.threads = std::max<int64_t>(
        {kWarp, team << plan_.column_bits, std::min<int64_t>({all, most, kBlock})});
    share_ = ceil_divide(packs, team);
    if (share_ > kWorthSplitting) {
      const int64_t parts = std::min(
          {share_ / (2 * kSlots), kEnoughThreads / (count * team), int64_t{kMostMerged} * team});
      share_ = ceil_divide(share_, std::max<int64_t>(parts, 1));
    }
    plan_.part_length = static_cast<int32_t>(share_ * team * width_);
  }

  int32_t parts_of(const Geometry& piece) const {
    return static_cast<int32_t>(ceil_divide(reach(piece.size()), plan_.part_length));
  }

  // Keeps a row that has several sweeps in shared memory, if it fits. `find_limit` gives the most
  // that a block can ask for.
  template <class FindLimit>
  void lay_out_shared(const FindLimit& find_limit) {
    const int64_t threads = launch_.threads;
    const bool spans_warps = 1 << (plan_.column_bits + plan_.team_bits) > kWarp;
    int64_t used = spans_warps ? threads * sweeps_.partial_size : 0;
    const int64_t inputs = threads * input_bytes(), kept = threads * width_ * sweeps_.kept_size;
    const bool rereads = sweeps_.count > 1 && plan_.parts == 1;
    const bool needs_more = rereads && used + share_ * (inputs + kept) > kUsualShared;
    launch_.shared_limit = needs_more ? find_limit() : kUsualShared;
    plan_.resident = rereads && used + share_ * inputs <= launch_.shared_limit;
    const int64_t room = (kUsualShared - used) / std::max<int64_t>(inputs, 1);
    plan_.slots =
        static_cast<int32_t>(plan_.resident ? share_ : std::min<int64_t>({share_, room, kSlots}));
    for (int k = 0; k < op_.operand_count; ++k) {
      launch_.operands[k].staged_at = static_cast<int32_t>(used);
      used += threads * plan_.slots * staged_bytes(k);
    }
    // Computing a value again costs less than having few blocks to overlap with this one.
    const int64_t spare = std::max(launch_.shared_limit / 2, kUsualShared) - used;
    if (plan_.resident && kept != 0 && share_ * kept <= spare) {
      plan_.kept_at = static_cast<int32_t>(used);
      used += share_ * kept;
    }
    launch_.shared_bytes = static_cast<int32_t>(used);
  }

  Geometry rows;
  Geometry elements;

 private:
  bool in_memory(int k) const {
    return is_along_row(op_.operands[k]) && has_memory(launch_.operands[k]);
  }
  bool is_packed(int k) const { return launch_.operands[k].mode == OPSMITH_CUDA_PACKED; }

  // Of `length` elements, and the gap before them in their first pack.
  int64_t reach(int64_t length) const { return length + (plan_.leader < 0 ? 0 : width_ - 1); }

  int staged_bytes(int k) const {
    if (!in_memory(k) || writes(op_.operands[k])) return 0;
    return std::max(width_ * size_of(static_cast<opsmith_dtype>(launch_.operands[k].declared)), 4);
  }

  int input_bytes() const {
    int bytes = 0;
    for (int k = 0; k < op_.operand_count; ++k) bytes += staged_bytes(k);
    return bytes;
  }

  // Whether, in every row, operand k's packs start where those of `model` do; or with -1, at the
  // start of each run.
  bool is_in_step(int k, int model) const {
    const opsmith_cuda_operand& operand = launch_.operands[k];
    if (!in_memory(k) || operand.dtype != operand.declared) return false;
    if (elements.strides[k][0] != operand.size) return false;
    const auto lane = [&](int of, int dim) -> uint64_t {
      if (of < 0) return 0;
      const uint64_t bytes =
          dim < 0 ? reinterpret_cast<uintptr_t>(rows.data[of]) : rows.strides[of][dim];
      return bytes / launch_.operands[of].size % width_;
    };
    for (int dim = -1; dim < rows.ndim; ++dim) {
      if (lane(k, dim) != lane(model, dim)) return false;
    }
    for (int dim = 1; dim < elements.ndim; ++dim) {
      if (elements.strides[k][dim] % (width_ * operand.size) != 0) return false;
    }
    return elements.ndim == 1 || elements.shape[0] % width_ == 0;
  }

  // A long row that starts between two packs has a partial pack first, and whole ones after it.
  void mark_packed() {
    if (!is_in_step(leader_, -1)) {
      if (elements.ndim > 1 || plan_.length < 8 * width_ || !is_in_step(leader_, leader_)) return;
      plan_.leader = leader_;
    }
    for (int k = 0; k < op_.operand_count; ++k) {
      if (is_in_step(k, plan_.leader)) launch_.operands[k].mode = OPSMITH_CUDA_PACKED;
      launch_.operands[k].is_reused = rows.strides[k][0] == 0 && rows.shape[0] > 1;
    }
  }

  opsmith_cuda_launch& launch_;
  opsmith_cuda_rows& plan_;
  const opsmith_op& op_;
  const opsmith_cuda_sweeps& sweeps_;
  const int width_;
  const int leader_;  // The operand whose layout decides the order of the loops.
  bool is_across_;    // Neighbours in memory are in different rows.
  int64_t share_;     // The most packs that one thread has.
};

// Gives the row's dims, innermost first, to each operand that the body subscripts.
void describe_items(opsmith_cuda_launch& launch, const Geometry& whole, const Work& work) {
  Geometry items =
      row_loops(whole, work, [](const opsmith_operand& operand) { return operand.subscripts; });
  items.collapse();
  launch.rows.item_rank = items.ndim;
  int axes = 0;
  for (int k = 0; k < items.operand_count; ++k) {
    if (!work.op->operands[k].subscripts) continue;
    check_axes(axes + items.ndim);
    launch.operands[k].first_axis = axes;
    for (int dim = 0; dim < items.ndim; ++dim) {
      launch.axes[axes++] = {items.shape[dim], items.strides[k][dim]};
    }
  }
}

}  // namespace

void CudaRouter::rowwise(const Work& work, const opsmith_cuda_kernels& kernels, Host& host,
                         int device) {
  const opsmith_op& op = *work.op;
  launch_.arguments = work.arguments;
  Geometry whole(*work.domain);
  bool has_row_outputs = false;
  for (int k = 0; k < op.operand_count; ++k) {
    add(whole, work.operands[k], work.operands[k].view->ndim);
    has_row_outputs |= writes(op.operands[k]) && op.operands[k].per_row;
  }
  RowPlanner planner(launch_, whole, work, kernels);
  describe_items(launch_, whole, work);
  opsmith_cuda_rows& plan = launch_.rows;

  if (planner.is_short()) {
    describe_loops(launch_.inner, planner.elements);
    return for_each_piece(planner.rows, limit_, [&](Geometry& rows) {
      walk_by_threads(launch_, rows, 1);
      start(kernels.short_rows);
    });
  }

  planner.form_teams(limit_);
  for_each_piece(planner.elements, limit_,
                 [&](Geometry& piece) { plan.parts += planner.parts_of(piece); });
  planner.lay_out_shared([&] {
    int32_t bytes;
    check_cuda(services_.get_shared_limit(device, &bytes));
    return bytes;
  });
  if (plan.parts > 1) {
    plan.partials = allocate_bytes(host, std::min(planner.rows.size(), limit_) * plan.parts *
                                             kernels.sweeps.count * kernels.sweeps.partial_size);
  }

  for_each_piece(planner.rows, limit_, [&](Geometry& rows) {
    describe_loops(launch_.walk, rows);
    plan.row_blocks = divisor_of(ceil_divide(rows.size(), launch_.threads >> plan.team_bits));
    const auto run = [&](const Geometry& piece, int32_t parts) {
      describe_loops(launch_.inner, piece);
      for (int k = 0; k < op.operand_count; ++k) {
        launch_.operands[k].data = rows.data[k] + (piece.data[k] - whole.data[k]);
      }
      launch_.blocks = plan.row_blocks.value * parts;
      start(planner.is_wide() ? kernels.wide : kernels.narrow);
    };
    if (plan.parts == 1) return run(planner.elements, 1);

    for (plan.stage = 0; plan.stage < kernels.sweeps.count; ++plan.stage) {
      plan.first_part = plan.first_position = 0;
      for_each_piece(planner.elements, limit_, [&](Geometry& piece) {
        run(piece, planner.parts_of(piece));
        plan.first_part += planner.parts_of(piece);
        plan.first_position += piece.size();
      });
    }
    whole.ndim = 1, whole.shape[0] = 0;
    if (has_row_outputs || kernels.sweeps.checks_data) run(whole, 1);
  });
}

}  // namespace opsmith::core
