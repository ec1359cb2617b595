// The rows of a rowwise call, and the shapes of what has one element for each.
#include <algorithm>

#include "core/call.h"
#include "core/error.h"
#include "core/layout.h"

namespace opsmith::core {
namespace {

uint64_t row_mask(const opsmith_plan& plan, int ndim) {
  const uint64_t all = ndim == 0 ? 0 : ~uint64_t{0} >> (64 - ndim);
  if (plan.row_dim_count == 0) return all;
  // As in PyTorch, a zero-dim tensor has a dim 0 for those that ask for it.
  const int64_t count = std::max(ndim, 1);
  uint64_t mask = 0;
  for (int index = 0; index < plan.row_dim_count; ++index) {
    const int64_t given = plan.row_dims[index], dim = given < 0 ? given + count : given;
    if (dim < 0 || dim >= count) {
      throw Error(OPSMITH_INDEX_ERROR, "expected a dim from " + std::to_string(-count) + " to " +
                                           std::to_string(count - 1) + ", but got " +
                                           std::to_string(given));
    }
    if (mask >> dim & 1) {
      throw Error(OPSMITH_VALUE_ERROR, "dim " + std::to_string(dim) + " is named twice");
    }
    mask |= uint64_t{1} << dim;
  }
  return mask & all;
}

}  // namespace

void Call::plan_rows() {
  check_domain();
  work_.row_dims = row_mask(plan_, domain_.ndim);
  for (int index = 0; index < op_.operand_count; ++index) {
    const opsmith_operand& declared = op_.operands[index];
    if (!declared.per_row) continue;
    if (writes(declared)) {
      per_row_results_ |= 1u << declared.source;
      keeping_results_ |= keeps_row_dims(declared) << declared.source;
    } else if (!work_.operands[index].immediate) {
      opsmith_view rows;
      shape_as_rows(rows, keeps_row_dims(declared));
      if (!broadcasts_to(given_view(index), rows)) {
        throw Error(OPSMITH_VALUE_ERROR,
                    argument_name(declared.name) +
                        " has one element for each row, so it must broadcast to the shape " +
                        describe_shape(rows) + ", but has shape " +
                        describe_shape(given_view(index)));
      }
      add_row_dims(index);
    }
  }
}

void Call::shape_as_rows(opsmith_view& view, bool keepdim) const {
  int count = 0;
  for (int dim = 0; dim < domain_.ndim; ++dim) {
    const bool in_row = work_.row_dims >> dim & 1;
    if (keepdim || !in_row) view.shape[count++] = in_row ? 1 : domain_.shape[dim];
  }
  view.ndim = count;
}

// Lays out a result that lacks the row's dims in the order that the inputs give the others.
int64_t Call::lay_out_rows(opsmith_view& view) const {
  opsmith_view kept;
  kept.dtype = view.dtype;
  shape_as_rows(kept, true);
  const int64_t bytes = lay_out_like(kept, inputs_, input_count_);
  for (int dim = 0, own = 0; dim < kept.ndim; ++dim) {
    if (!(work_.row_dims >> dim & 1)) view.strides[own++] = kept.strides[dim];
  }
  return bytes;
}

// Gives a per-row operand the domain's rank.
void Call::add_row_dims(int index) {
  const opsmith_view& given = *work_.operands[index].view;
  if (given.ndim == domain_.ndim) return;
  const uint64_t lacked = keeps_row_dims(op_.operands[index]) ? 0 : work_.row_dims;
  // From the last dim, since `given` may be the view that this writes.
  opsmith_view& view = views_[index];
  for (int dim = domain_.ndim - 1, own = given.ndim; dim >= 0; --dim) {
    const bool added = (lacked >> dim & 1) || --own < 0;
    view.shape[dim] = added ? 1 : given.shape[own];
    view.strides[dim] = added ? 0 : given.strides[own];
  }
  view.data = given.data;
  view.dtype = given.dtype;
  view.ndim = domain_.ndim;
  work_.operands[index].view = &view;
}

// How many values the kernel reads or gives for an operand of a pointwise or rowwise op.
int64_t Call::count_positions(int index) const {
  if (!op_.operands[index].per_row) return element_count(domain_);
  opsmith_view rows;
  shape_as_rows(rows, false);
  return element_count(rows);
}

}  // namespace opsmith::core
