// The part of a RowPlan that puts the dims in the order in which they are walked.
#include <opsmith/scalar.h>

#include "core/cpu_rowwise_plan.h"
#include "core/dtypes.h"

namespace opsmith::core {
namespace {

// Each strand has to be joined to its row, so a tile of few elements gets one vector of them.
constexpr int64_t kVectorsOfStrands = 3;
constexpr int64_t kManyVectors = 256;
constexpr int64_t kMostStrands = 1024;
constexpr int64_t kLeastLines = 16;

// In elements: about a chunk of pieces, the least that repays a tile, and the least for a strand.
constexpr int64_t kChunkOfPieces = 4096;
constexpr int64_t kLeastChunkOfPieces = 512;
constexpr int64_t kLeastStrand = 48;

}  // namespace

void RowPlan::read_operands(const Work& work) {
  for (int dim = 0; dim < rows.ndim; ++dim) {
    (work.row_dims >> (rows.ndim - 1 - dim) & 1 ? rows : columns).shape[dim] = 1;
  }
  int64_t counts[OPSMITH_MAX_OPERANDS], most = 0;
  for (int k = 0; k < work.op->operand_count; ++k) {
    const opsmith_operand& declared = work.op->operands[k];
    const Operand& operand = work.operands[k];
    const bool is_widened = kernel.widens && set_of(operand.dtype) & (kHalfDtypes | kFloat8Dtypes);
    routes[k] = {};
    routes[k].own = operand.view->dtype;
    routes[k].declared = k == 0 && kernel.is_narrower ? routes[k].own : operand.dtype;
    routes[k].streamed = is_widened ? OPSMITH_FLOAT32 : routes[k].declared;
    rows.add(*operand.view);
    columns.add(*operand.view);
    if (writes(declared)) outputs |= 1u << k;
    if (operand.use == Use::kSummed) summed |= 1u << k;
    if (operand.use == Use::kDiscarded) discarded |= 1u << k;
    (declared.subscripts ? subscripted : declared.per_row ? per_row : elements) |= 1u << k;
    if (!contains(elements, k)) continue;
    counts[k] = distinct_elements(*operand.view);
    if (counts[k] > most) most = counts[k], leader_ = k;
  }
  for_each_operand(elements, [&](int k) {
    if (counts[k] > most / 2) large_ |= 1u << k, element_bytes += size_of(routes[k].streamed);
  });
  element_bytes = std::max<int64_t>(element_bytes, 1);
}

// How far the leader moves in memory. A dim along which it repeats is best walked last.
int64_t RowPlan::distance_along(const Geometry& nest, int dim) const {
  const int64_t stride = nest.strides[leader_][dim];
  return stride ? std::abs(stride) : INT64_MAX;
}

void RowPlan::order_dims() {
  const auto sort = [this](Geometry& nest) {
    for (int next = 1; next < nest.ndim; ++next) {
      for (int dim = next; dim > 0 && distance_along(nest, dim) < distance_along(nest, dim - 1);
           --dim) {
        nest.swap_dims(dim, dim - 1);
      }
    }
    nest.collapse();
  };
  sort(rows);
  is_ordered() ? columns.collapse() : sort(columns);
  row_length = columns.size();
  if (row_length == 0) {
    columns.ndim = 1, columns.shape[0] = 0, elements = 0;
    return;
  }
  const Geometry& nearest = interleaves_rows() ? rows : columns;
  int backwards = 0;
  for_each_operand(elements, [&](int k) {
    backwards += (nearest.strides[k][0] < 0) - (nearest.strides[k][0] > 0);
  });
  // Sums of gradients are only quick where their totals ascend.
  if (backwards > 0 && !summed) {
    turn_forwards(rows);
    if (!is_ordered()) turn_forwards(columns);
  }
  if (summed || subscripted || kernel.reads_positions) return;
  deal_interleaved_rows();
  if (!strands && !kernel.locates) deal_pieces_of_rows();
}

// Walks a reversed leader from its other end, so that it needs no staging.
void RowPlan::turn_forwards(Geometry& nest) {
  for (int dim = 0; dim < nest.ndim; ++dim) {
    if (nest.strides[leader_][dim] >= 0) continue;
    for (int k = 0; k < nest.operand_count; ++k) {
      int64_t& stride = nest.strides[k][dim];
      routes[k].start += (nest.shape[dim] - 1) * stride;
      stride = -stride;
    }
  }
  nest.collapse();
}

// Where every operand is one even run through a few rows (see opsmith_row_strands).
void RowPlan::deal_interleaved_rows() {
  const int outer = columns.ndim - 1;
  if (outer > 1 || rows.shape[0] == 1 || interleaves_rows() == (outer == 1)) return;
  const int64_t run = outer ? columns.shape[0] : 1, period = run * rows.shape[0];
  const bool is_long = period * columns.shape[outer] >= kManyVectors * kernel.lanes;
  const int64_t room = (is_long ? kVectorsOfStrands : 1) * kernel.lanes;
  const int64_t repeats = std::max<int64_t>(room / period, 1);
  const int64_t lines = columns.shape[outer] / repeats;
  if (run * repeats == 1 || run >= room || lines < kLeastLines) return;
  if (period * repeats > std::min(kMostStrands, most_rows())) return;

  const auto step_of = [&](int k) { return (outer ? columns : rows).strides[k][0]; };
  bool is_even = true;
  for_each_operand(elements, [&](int k) {
    is_even &=
        rows.strides[k][0] == run * step_of(k) && columns.strides[k][outer] == period * step_of(k);
  });
  if (!is_even) return;

  strands = {run, rows.shape[0], repeats, columns.shape[outer] % repeats};
  for_each_operand(per_row, [&](int k) { routes[k].between_whole_rows = rows.strides[k][0]; });
  for_each_operand(elements, [&](int k) {
    rows.strides[k][0] = step_of(k);
    columns.strides[k][0] = rows.strides[k][0] * period * repeats;
  });
  rows.shape[0] = period * repeats;
  columns.ndim = 1, columns.shape[0] = lines;
}

// Where rows have gaps between short pieces, and are too few to fill a chunk with a piece of each.
void RowPlan::deal_pieces_of_rows() {
  if (columns.ndim < 2 || interleaves_rows() || rows.ndim == OPSMITH_MAX_DIMS) return;
  const int64_t piece = columns.shape[0], pieces = columns.shape[1];
  if (columns.strides[leader_][0] != size_of(routes[leader_].own)) return;
  if (is_short(piece) || piece * rows.shape[0] >= kLeastChunkOfPieces) return;
  const int64_t goal = std::min(round_up(kChunkOfPieces / piece, 8), most_rows() / 2);
  int64_t repeats = pieces;
  if (pieces > 2 * goal || row_length < kLeastStrand * pieces) {
    repeats = std::min(goal, row_length / kLeastStrand);
    if (columns.ndim > 2) return;
  }
  if (repeats * piece < kLeastChunkOfPieces) return;

  strands = {1, 1, repeats, pieces % repeats};
  rows.shape[rows.ndim] = repeats;
  columns.shape[1] = pieces / repeats;
  for (int k = 0; k < rows.operand_count; ++k) {
    rows.strides[k][rows.ndim] = columns.strides[k][1];
    columns.strides[k][1] *= repeats;
  }
  for (int dim = rows.ndim++; dim > 0; --dim) rows.swap_dims(dim, dim - 1);
}

void RowPlan::find_last_chunk(Cut::Box& chunk) const {
  const int outer = columns.ndim - 1;
  chunk.first = columns.size();
  chunk.size = chunk.first / columns.shape[outer];
  for (int k = 0; k < columns.operand_count; ++k) {
    chunk.offsets[k] = columns.shape[outer] * columns.strides[k][outer];
  }
}

}  // namespace opsmith::core
