// The steps that every kind of call takes, and the operands that it hands to a back end.
#include "core/call.h"

#include <algorithm>
#include <iterator>

#include "core/cast.h"
#include "core/fault.h"
#include "core/layout.h"
#include "core/overlap.h"

namespace opsmith::core {
namespace {

bool is_zero(const Element& element) {
  return std::all_of(std::begin(element.bytes), std::end(element.bytes),
                     [](char byte) { return byte == 0; });
}

}  // namespace

void Call::run(Host& host, Backend& backend) {
  host_ = &host;
  backend_ = &backend;
  work_.op = &op_;
  work_.arguments = arguments_;
  work_.domain = &domain_;
  work_.outputs_meet = work_.sums = false;
  work_.row_dims = 0;
  domain_.ndim = 0;
  plan_.workspace = 0;
  if (op_.kind == OPSMITH_COMPOSE) return run_composed();
  start_results();
  if (op_.rules) apply_rules(op_.rules);
  if (op_.kind == OPSMITH_INDEXED) check_domain();
  const bool widens = op_.flags & OPSMITH_ACCUMULATES && widen_variable();
  gather_inputs();
  if (op_.kind == OPSMITH_ROWWISE) plan_rows();
  prepare_results();
  if (widens) widen_results();
  gather_outputs();
  if (has_gradients_) plan_gradients();
  if (has_out_ || mutates_) copy_overlapping_inputs();
  const opsmith_fault fault = launch();
  if (fault.check) throw fault_error(op_, fault);
  if (redirected_) round_results();
}

// Rules may read a result's dtype, and all of a mutated argument.
inline void Call::start_results() {
  for (int result = 0; result < op_.result_count; ++result) {
    const opsmith_result& declared = op_.results[result];
    results_[result].dtype = dtype_from(declared.dtype_source);
    has_fills_ |= declared.filled;
    has_gradients_ |= declared.gradient_of >= 0;
    if (declared.mutates < 0) continue;
    copy_view(results_[result], tensors_[declared.mutates].view);
    mutates_ = true;
  }
}

// The domain of a pointwise or rowwise op is what its element inputs broadcast to.
inline void Call::gather_inputs() {
  input_count_ = 0;
  for (int index = 0; index < op_.operand_count; ++index) {
    const opsmith_operand& declared = op_.operands[index];
    const int source = declared.source;
    Operand& operand = work_.operands[index];
    if (writes(declared)) continue;
    if (declared.role == OPSMITH_COORDINATE) {
      operand = {nullptr, OPSMITH_INT64, false};
      check_indexed_shape(index);
      continue;
    }
    const bool present = has_tensor(source);
    operand = {&given_view(index), dtype_from(op_.parameters[source].dtype_source),
               !present || tensors_[source].origin != Origin::kArray};
    if (present && op_.kind == OPSMITH_INDEXED) {
      check_indexed_shape(index);
    } else if (present && op_.kind != OPSMITH_DISPATCH && !declared.per_row) {
      const opsmith_view& view = *operand.view;
      if (domain_.ndim == 0) {
        copy_shape(domain_, view);
      } else if (!same_shape(domain_, view) && !broadcast(domain_, view)) {
        refuse_broadcast();
      }
      if (!operand.immediate) inputs_[input_count_++] = &view;
    }
    operand.immediate = operand.immediate || keeps_digits(operand);
    if (!operand.immediate) continue;
    if (present && needs_memory(declared)) {
      place_on_device(index);
    } else {
      make_immediate(index);
    }
  }
}

// Whether a zero-dim array should, like a number, skip the rounding to a half type. A count or a
// loss scale would otherwise overflow.
inline bool Call::keeps_digits(const Operand& operand) const {
  return operand.view->ndim == 0 && operand.view->dtype != operand.dtype &&
         op_.kind == OPSMITH_POINTWISE && repeated_dtype(op_, operand.dtype) != operand.dtype &&
         backend_->is_host();
}

// Whether the kernel reads the operand through a view of its own, so that no immediate will do.
inline bool Call::needs_memory(const opsmith_operand& operand) const {
  return op_.kind == OPSMITH_DISPATCH || (op_.kind == OPSMITH_INDEXED && operand.subscripts > 0);
}

// Stores a number in a temporary. Any view of a zero-dim tensor repeats its one element.
void Call::place_on_device(int index) {
  Operand& operand = work_.operands[index];
  opsmith_view repeated;
  copy_shape(repeated, *operand.view);
  std::fill_n(repeated.strides, repeated.ndim, 0);
  opsmith_view lone;
  lone.dtype = repeated.dtype = operand.dtype;
  lone.ndim = 0;
  allocate_temporary(lone);
  backend_->fill(lone, host_element(op_.operands[index].source, operand.dtype, operand.dtype));
  repeated.data = lone.data;
  copy_view(views_[index], repeated);
  operand = {&views_[index], operand.dtype, false};
}

inline void Call::prepare_results() {
  for (int result = 0; result < op_.result_count; ++result) {
    const opsmith_result& declared = op_.results[result];
    work_.fills[result] = nullptr;
    if (declared.mutates >= 0) continue;
    if (declared.gradient_of >= 0) {
      prepare_gradient(result);
      continue;
    }
    if (!declared.shaped) {
      if (is_per_row(result)) {
        shape_as_rows(results_[result], keeps_row_dims(result));
      } else {
        copy_shape(results_[result], domain_);
      }
    }
    if (declared.filled) plan_fill(result);
    if (has_out_) {
      adopt_out(result);
    } else {
      allocate_result(result);
    }
  }
  if (has_out_ || mutates_) check_written_arrays();
}

void Call::allocate_result(int result) {
  opsmith_view& view = results_[result];
  const opsmith_layout layout = op_.results[result].layout;
  const Element*& fill = work_.fills[result];
  const auto in_c_order = [](const opsmith_view* input) { return is_contiguous(*input); };
  Allocation allocation{result, 0, false, true, fill && is_zero(*fill)};
  if (layout == OPSMITH_RULED_STRIDES) {
    allocation.bytes = lay_out_ruled(view);
    allocation.dense = is_dense(view);
  } else if (layout == OPSMITH_CONTIGUOUS || view.ndim < 2 ||
             std::all_of(inputs_, inputs_ + input_count_, in_c_order)) {
    allocation.bytes = lay_out_contiguous(view);
    allocation.contiguous = true;
  } else if (is_per_row(result) && !keeps_row_dims(result)) {
    allocation.bytes = lay_out_rows(view);
  } else {
    allocation.bytes = lay_out_like(view, inputs_, input_count_);
  }
  if (host_->allocate(view, allocation) && allocation.zeros) fill = nullptr;
}

// Lays out `view` in C order, and gives it memory that lasts until the call ends.
void Call::allocate_temporary(opsmith_view& view) {
  host_->allocate(view, {Allocation::kTemporary, lay_out_contiguous(view), true, true, false});
}

void Call::gather_outputs() {
  if (op_.view_results) apply_rules(op_.view_results);
  for (int index = 0; index < op_.operand_count; ++index) {
    const opsmith_operand& declared = op_.operands[index];
    if (!writes(declared)) continue;
    const opsmith_result& result = op_.results[declared.source];
    work_.operands[index] = {&given_view(index), dtype_from(result.dtype_source), false};
    if (result.gradient_of >= 0 && !has_tensor(result.gradient_of)) {
      // The rules make no view of an argument that is None.
      work_.operands[index].view = &results_[declared.source];
      continue;
    }
    if (op_.kind == OPSMITH_INDEXED) {
      check_indexed_shape(index);
    } else if (op_.kind != OPSMITH_DISPATCH &&
               (result.shaped || result.mutates >= 0 || result.gradient_of >= 0 ||
                declared.role != OPSMITH_OUTPUT)) {
      check_output_shape(index);
    }
    if (declared.per_row) add_row_dims(index);
  }
}

// Copies `input` into a temporary, and points `copy` at that. What was broadcast stays so.
void Call::copy_to_temporary(opsmith_view& copy, const opsmith_view& input, opsmith_dtype dtype) {
  opsmith_view source, target;
  copy_view(source, input);
  for (int dim = 0; dim < input.ndim; ++dim) {
    if (input.strides[dim] == 0) source.shape[dim] = std::min<int64_t>(input.shape[dim], 1);
  }
  copy_shape(target, source);
  target.dtype = dtype;
  const opsmith_view* model = &source;
  const int64_t bytes = lay_out_like(target, &model, 1);
  host_->allocate(target, {Allocation::kTemporary, bytes, false, true, false});
  backend_->copy(target, source);
  for (int dim = 0; dim < input.ndim; ++dim) {
    if (input.strides[dim] == 0) target.strides[dim] = 0;
    target.shape[dim] = input.shape[dim];
  }
  copy_view(copy, target);
}

void Call::replace_by_copy(int index, opsmith_dtype dtype) {
  Operand& operand = work_.operands[index];
  copy_to_temporary(views_[index], *operand.view, dtype);
  operand.view = &views_[index];
}

// Whether writing the outputs could change an element of the input before it is read.
inline bool Call::is_clobbered(int index) const {
  const opsmith_operand& input = op_.operands[index];
  const opsmith_view& view = *work_.operands[index].view;
  if (op_.kind == OPSMITH_INDEXED || op_.kind == OPSMITH_DISPATCH || has_fills_ || has_gradients_) {
    return std::any_of(results_, results_ + op_.result_count, [&view](const opsmith_view& result) {
      return result.data && may_overlap(view, result);
    });
  }
  for (int other = 0; other < op_.operand_count; ++other) {
    const opsmith_operand& output = op_.operands[other];
    if (!writes(output)) continue;
    const opsmith_view& written = *work_.operands[other].view;
    const bool in_place =
        !input.subscripts && input.per_row == output.per_row && same_elements(view, written);
    if (!in_place && may_overlap(view, written)) return true;
  }
  return false;
}

void Call::copy_overlapping_inputs() {
  for (int index = 0; index < op_.operand_count; ++index) {
    const Operand& operand = work_.operands[index];
    if (reads(op_.operands[index]) && !operand.immediate && is_clobbered(index)) {
      replace_by_copy(index, operand.view->dtype);
    }
  }
}

// Dtypes of one size share an indexed kernel that only moves values, which sees them as integers.
void Call::relabel_moved_bits() {
  const opsmith_dtype moved = variables_[0], bits = signed_of_size(size_of(moved));
  for (int index = 0; index < op_.operand_count; ++index) {
    const opsmith_operand& declared = op_.operands[index];
    if (declared.role == OPSMITH_COORDINATE) continue;
    const int source = writes(declared) ? op_.results[declared.source].dtype_source
                                        : op_.parameters[declared.source].dtype_source;
    if (source != OPSMITH_FIRST_VARIABLE) continue;
    Operand& operand = work_.operands[index];
    if (operand.view->dtype != moved) replace_by_copy(index, moved);
    if (operand.view != &views_[index]) copy_view(views_[index], *operand.view);
    views_[index].dtype = bits;
    operand = {&views_[index], bits, operand.immediate};
  }
}

inline opsmith_fault Call::launch() {
  const bool has_elements = op_.kind == OPSMITH_POINTWISE || op_.kind == OPSMITH_ROWWISE;
  if (has_elements && (has_fills_ || has_gradients_)) fill_results();
  switch (op_.kind) {
    case OPSMITH_POINTWISE:
      if (has_gradients_ && !has_elements_to_write()) return {};
      if (!(op_.flags & OPSMITH_COPIES)) return backend_->pointwise(work_, *host_);
      copy_only_input();
      return {};
    case OPSMITH_ROWWISE:
      return has_elements_to_write() ? backend_->rowwise(work_, *host_) : opsmith_fault{};
    case OPSMITH_INDEXED:
      if (op_.flags & OPSMITH_MOVES_BITS) relabel_moved_bits();
      fill_results();
      return backend_->indexed(work_);
    case OPSMITH_DISPATCH:
      run_dispatch();
      return {};
    default:
      fill_results();
      return {};
  }
}

inline bool Call::has_elements_to_write() const {
  for (int index = 0; index < op_.operand_count; ++index) {
    if (!writes(op_.operands[index]) || work_.operands[index].use == Use::kDiscarded) continue;
    if (count_positions(index) != 0) return true;
  }
  return false;
}

inline void Call::copy_only_input() {
  const opsmith_view &source = *work_.operands[0].view, &target = *work_.operands[1].view;
  if (work_.operands[0].immediate) {
    Element value{};
    convert(value.bytes, target.dtype, 0, source.data, source.dtype, 0, 1);
    backend_->fill(target, value);
  } else if (!same_elements(source, target)) {
    backend_->copy(target, source);
  }
}

}  // namespace opsmith::core
