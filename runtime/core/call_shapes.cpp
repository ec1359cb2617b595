// Checks on the shapes of a call's operands, and on the arrays that it writes.
#include <utility>

#include "core/call.h"
#include "core/error.h"
#include "core/layout.h"
#include "core/overlap.h"

namespace opsmith::core {

std::string Call::name_of(int parameter) const {
  return argument_name(op_.parameters[parameter].name);
}

std::string Call::written_name(int result) const {
  if (op_.results[result].mutates >= 0) return name_of(op_.results[result].mutates);
  int place = 0, count = 0;
  for (int other = 0; other < op_.result_count; ++other) {
    if (op_.results[other].mutates >= 0) continue;
    place += other < result;
    ++count;
  }
  return argument_name(count == 1 ? "out" : "out[" + std::to_string(place) + "]");
}

void Call::refuse_broadcast() const {
  std::string shapes;
  bool shown[OPSMITH_MAX_PARAMETERS] = {};
  for (int index = 0; index < op_.operand_count; ++index) {
    const opsmith_operand& operand = op_.operands[index];
    if (!reads(operand) || operand.per_row || !has_tensor(operand.source)) continue;
    if (std::exchange(shown[operand.source], true)) continue;
    shapes += (shapes.empty() ? "'" : ", '") + std::string(operand.name) + "' has shape " +
              describe_shape(given_view(index));
  }
  throw Error(OPSMITH_VALUE_ERROR, "the arguments must broadcast together, but " + shapes);
}

void Call::check_domain() const {
  int64_t count = 1;
  for (int dim = 0; dim < domain_.ndim; ++dim) {
    if (!__builtin_mul_overflow(count, domain_.shape[dim], &count)) continue;
    throw Error(OPSMITH_VALUE_ERROR,
                "the shape " + describe_shape(domain_) + " has too many positions");
  }
}

void Call::check_indexed_shape(int index) const {
  const opsmith_operand& operand = op_.operands[index];
  const auto refuse = [&operand](const std::string& problem) {
    throw Error(OPSMITH_VALUE_ERROR, "'" + std::string(operand.name) + "' " + problem);
  };
  if (operand.role == OPSMITH_COORDINATE) {
    if (operand.source >= -domain_.ndim && operand.source < domain_.ndim) return;
    throw Error(OPSMITH_VALUE_ERROR, "the body reads coordinate " + std::to_string(operand.source) +
                                         ", but positions have shape " + describe_shape(domain_));
  }
  const bool is_output = writes(operand) && op_.results[operand.source].gradient_of < 0;
  const opsmith_view& view = given_view(index);
  const int leading = view.ndim - operand.subscripts;
  if (!operand.anchored) {
    if (leading == 0) return;
    refuse("must have " + std::to_string(operand.subscripts) + " dims, but has shape " +
           describe_shape(view));
  }
  bool fits = is_output ? leading == domain_.ndim : leading >= 0 && leading <= domain_.ndim;
  for (int dim = 0; fits && dim < leading; ++dim) {
    fits = view.shape[dim] == domain_.shape[domain_.ndim - leading + dim] ||
           (!is_output && view.shape[dim] == 1);
  }
  if (fits) return;
  const std::string rest =
      operand.subscripts ? " and then " + std::to_string(operand.subscripts) + " more" : "";
  refuse("must have the dims " + describe_shape(domain_) + rest + ", but has shape " +
         describe_shape(view));
}

// A pointwise or rowwise output is never broadcast, unless it is a gradient.
void Call::check_output_shape(int index) const {
  const opsmith_operand& operand = op_.operands[index];
  const bool mutated = op_.results[operand.source].mutates >= 0;
  opsmith_view rows;
  if (operand.per_row) shape_as_rows(rows, keeps_row_dims(operand));
  const opsmith_view &view = given_view(index), &expected = operand.per_row ? rows : domain_;
  const bool is_gradient = op_.results[operand.source].gradient_of >= 0;
  if (is_gradient ? broadcasts_to(view, expected) : same_shape(view, expected)) return;
  const std::string name =
      mutated ? argument_name(operand.name) : "the result '" + std::string(operand.name) + "'";
  throw Error(OPSMITH_VALUE_ERROR, (operand.role == OPSMITH_OUTPUT ? "" : "the view of ") + name +
                                       " must have shape " + describe_shape(expected) +
                                       ", which the arguments broadcast to, not " +
                                       describe_shape(view));
}

void Call::check_out(int result, const opsmith_view& expected) const {
  const opsmith_view& out = outs_[result];
  if (out.dtype != expected.dtype) {
    throw Error(OPSMITH_TYPE_ERROR, written_name(result) + " must have dtype " +
                                        dtype_name(expected.dtype) + ", not " +
                                        dtype_name(out.dtype));
  }
  if (!same_shape(out, expected)) {
    throw Error(OPSMITH_VALUE_ERROR, written_name(result) + " must have shape " +
                                         describe_shape(expected) + ", not " + describe_shape(out));
  }
}

void Call::adopt_out(int result) {
  opsmith_view& view = results_[result];
  // Its length is not known before the kernel has run.
  if (op_.results[result].shrinks && view.ndim > 0) return allocate_temporary(view);
  check_out(result, view);
  copy_view(view, outs_[result]);
}

void Call::check_written_arrays() const {
  const auto given = [this](int result) -> const opsmith_view* {
    const int parameter = op_.results[result].mutates;
    if (parameter >= 0) return &tensors_[parameter].view;
    return has_out_ && !is_absent(result) ? &outs_[result] : nullptr;
  };
  for (int result = 0; result < op_.result_count; ++result) {
    const opsmith_view* array = given(result);
    if (!array) continue;
    if (may_overlap_itself(*array)) {
      throw Error(OPSMITH_VALUE_ERROR, written_name(result) +
                                           " must not have elements that overlap, as an expansion "
                                           "does");
    }
    for (int other = 0; other < result; ++other) {
      if (!given(other) || !may_overlap(*array, *given(other))) continue;
      throw Error(OPSMITH_VALUE_ERROR,
                  written_name(result) + " must not overlap " + written_name(other));
    }
  }
}

}  // namespace opsmith::core
