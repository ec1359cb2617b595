// Chooses the kernel for an indexed op's positions.
#include "core/cuda_routes.h"
#include "core/cuda_walk.h"
#include "core/layout.h"

namespace opsmith::core {
namespace {

constexpr int kPack = OPSMITH_CUDA_PACK;
constexpr int kBlock = OPSMITH_CUDA_BLOCK;
constexpr int kWarp = 32;
// A shorter run would leave the threads of a warp too far apart.
constexpr int kShortestRun = 32;
// An ordered scatter aims for this many warps, which the largest GPUs run at once.
constexpr int64_t kEnoughWarps = 1 << 12;

bool is_any(const opsmith_operand&) { return true; }

// Whether positions that differ along `dim` write to different places.
bool keeps_apart(const Geometry& positions, const Work& work, int dim) {
  const opsmith_op& op = *work.op;
  for (int k = 0; k < op.operand_count; ++k) {
    if (writes(op.operands[k]) && positions.strides[k][dim] == 0) return false;
  }
  return !work.outputs_meet;
}

}  // namespace

void CudaRouter::indexed(const Work& work, const opsmith_cuda_kernels& kernels, bool in_order) {
  const opsmith_op& op = *work.op;
  launch_.arguments = work.arguments;
  Geometry positions(*work.domain);
  int axes = 0;
  for (int k = 0; k < op.operand_count; ++k) {
    const opsmith_operand& declared = op.operands[k];
    const opsmith_view* view = work.operands[k].view;
    if (!view) {
      positions.add_coordinate(declared.source);
      continue;
    }
    check_axes(axes + declared.subscripts);
    // An absent optional has no dims, and its axes stay empty.
    const int rank = std::max(view->ndim - declared.subscripts, 0);
    add(positions, work.operands[k], declared.anchored ? rank : 0);
    launch_.operands[k].first_axis = axes;
    for (int dim = rank; dim < view->ndim; ++dim) {
      launch_.axes[axes + dim - rank] = {view->shape[dim], view->strides[dim]};
    }
    axes += declared.subscripts;
  }

  const bool has_positions = element_count(*work.domain) != 0;
  if (has_positions && !in_order) {
    positions.sort_by(largest_operand(positions, op, is_any));
    positions.collapse();
    if (kernels.wide.launch && write_rows(positions, work, kernels.wide)) return;
  }
  for (int k = 0; k < op.operand_count; ++k) {
    if (op.operands[k].role != OPSMITH_OUTPUT) continue;
    const Element* value = work.fills[op.operands[k].source];
    const opsmith_view& output = *work.operands[k].view;
    if (value && element_count(output) != 0) {
      CudaRouter(services_, launch_.stream).fill(output, *value);
    }
  }
  if (!has_positions) return;
  if (in_order) return write_in_order(positions, work, kernels.ordered);
  for_each_piece(positions, limit_, [&](Geometry& piece) {
    if (kernels.moving.launch && move_runs(piece, op, kernels.moving)) return;
    walk_by_threads(launch_, piece, 1);
    start(kernels.narrow);
  });
}

// Runs the kernel that writes fill and stores together, if the output is rows end to end.
bool CudaRouter::write_rows(Geometry& positions, const Work& work,
                            const opsmith_cuda_kernel& kernel) {
  const int k = first_output(*work.op);
  opsmith_cuda_operand& output = launch_.operands[k];
  const Element* value = work.fills[work.op->operands[k].source];
  const opsmith_cuda_axis row = launch_.axes[output.first_axis];
  if (!value || row.size == 0 || row.size > limit_) return false;
  if (row.size > 1 && row.stride != output.size) return false;
  int64_t expected = row.size * output.size;
  for (int dim = 0; dim < positions.ndim; expected *= positions.shape[dim++]) {
    if (positions.shape[dim] > 1 && positions.strides[k][dim] != expected) return false;
  }

  output.value = bits_of(value->bytes, output.size);
  launch_.row = divisor_of(row.size);
  for_each_piece(positions, limit_ / row.size, [&](Geometry& piece) {
    walk_by_threads(launch_, piece, 1);
    const int64_t head = reinterpret_cast<uintptr_t>(output.data) % kPack / output.size;
    const int64_t packs = ceil_divide(head + launch_.walk.count * row.size, kernel.width);
    launch_.blocks = static_cast<uint32_t>(ceil_divide(packs, kBlock * kernel.items));
    start(kernel);
  });
  return true;
}

// Runs the kernel that copies runs, if the innermost dim is contiguous in all that moves, and
// nothing that steers changes along it.
bool CudaRouter::move_runs(Geometry& piece, const opsmith_op& op,
                           const opsmith_cuda_kernel& kernel) {
  int size = 0;
  uint64_t offsets = kPack;
  for (int k = 0; k < op.operand_count; ++k) {
    const opsmith_cuda_operand& operand = launch_.operands[k];
    if (piece.strides[k][0] != (op.operands[k].steers ? 0 : operand.size)) return false;
    if (op.operands[k].steers) continue;
    if (operand.dtype != operand.declared) return false;
    size = operand.size;
    offsets |= reinterpret_cast<uintptr_t>(piece.data[k]) | piece.shape[0] * size;
    for (int dim = 1; dim < piece.ndim; ++dim) offsets |= piece.strides[k][dim];
    for (int axis = 0; axis < op.operands[k].subscripts; ++axis) {
      offsets |= launch_.axes[operand.first_axis + axis].stride;
    }
  }
  launch_.unit = static_cast<int32_t>(offsets & -offsets);
  const int64_t bytes = piece.shape[0] * size;
  if (launch_.unit < size || bytes < kShortestRun) return false;

  piece.shape[0] = bytes / launch_.unit;
  for (int k = 0; k < op.operand_count; ++k) piece.strides[k][0] *= launch_.unit / size;
  // Neighbouring threads cover a sector at least.
  walk_by_threads(launch_, piece, std::min<int64_t>(kernel.items, bytes / kShortestRun), 0);
  start(kernel);
  return true;
}

// Positions that may meet stay in C order. Where they take several launches, so do those.
void CudaRouter::write_in_order(Geometry& positions, const Work& work,
                                const opsmith_cuda_kernel& kernel) {
  const opsmith_op& op = *work.op;
  Geometry groups = positions;
  for (int dim = 0; dim < positions.ndim; ++dim) {
    (keeps_apart(positions, work, dim) ? positions : groups).shape[dim] = 1;
  }
  groups.sort_by(first_output(op));
  groups.collapse();
  positions.collapse();

  for_each_piece(groups, limit_, [&](Geometry& some) {
    // Trying positions 32 at a time pays while threads would be idle otherwise.
    const bool by_warps = some.size() <= kEnoughWarps / 4 && positions.size() >= 2 * kWarp;
    const int64_t most =
        std::min({int64_t{kernel.items}, kEnoughWarps / some.size(), positions.size() / kWarp});
    launch_.owner_bits = -1;
    while (by_warps && int64_t{1} << (launch_.owner_bits + 1) <= most) ++launch_.owner_bits;
    const int64_t threads = by_warps ? some.size() * kWarp << launch_.owner_bits : some.size();
    launch_.threads = kBlock;
    launch_.blocks = static_cast<uint32_t>(ceil_divide(threads, kBlock));
    describe_loops(launch_.walk, some);
    for_each_piece(positions, limit_, [&](Geometry& piece) {
      describe_loops(launch_.inner, piece);
      for (int k = 0; k < op.operand_count; ++k) {
        launch_.operands[k].data = some.data[k] + (piece.data[k] - positions.data[k]);
      }
      start(kernel);
    });
  });
}

}  // namespace opsmith::core
