// Results that are gradients (see opsmith_result): which are absent, which a kernel can simply
// store, and where the terms of the others are summed.
#include <algorithm>

#include "core/call.h"
#include "core/layout.h"
#include "core/overlap.h"

namespace opsmith::core {
namespace {

// Up to this many terms are added to a total of their own precision. More need a wider one.
constexpr int64_t kFewTerms = 16;

constexpr Element kZero{};

bool is_floating(opsmith_dtype dtype) { return category_of(dtype) == Category::kFloating; }

}  // namespace

bool Call::is_absent(int result) const {
  const int parameter = op_.results[result].gradient_of;
  if (parameter < 0) return false;
  const Tensor& tensor = tensors_[parameter];
  return !has_tensor(parameter) || tensor.origin == Origin::kNumber ||
         !is_floating(tensor.view.dtype) ||
         (op_.wanted >= 0 && !(arguments_[op_.wanted].integer >> result & 1));
}

// An absent gradient has a shape for the rules to make views of, but no memory.
void Call::prepare_gradient(int result) {
  const opsmith_result& declared = op_.results[result];
  const opsmith_view& argument = tensors_[declared.gradient_of].view;
  opsmith_view& view = results_[result];
  view.ndim = 0;
  if (has_tensor(declared.gradient_of)) copy_shape(view, argument);
  if (is_absent(result)) {
    view.data = nullptr;
    std::fill_n(view.strides, view.ndim, 0);
    view.dtype = dtype_from(declared.dtype_source);
    // Nothing can keep an indexed kernel from its stores.
    if (op_.kind == OPSMITH_INDEXED) allocate_temporary(view);
    return;
  }
  view.dtype = argument.dtype;
  const bool adds_in_place =
      op_.kind == OPSMITH_INDEXED && view.dtype == dtype_from(declared.dtype_source);
  if (adds_in_place) work_.fills[result] = &kZero;
  if (has_out_) return adopt_out(result);

  Allocation allocation{result, 0, false, true, adds_in_place};
  if (declared.layout == OPSMITH_CONTIGUOUS || view.ndim < 2 || is_contiguous(argument)) {
    allocation.bytes = lay_out_contiguous(view);
    allocation.contiguous = true;
  } else {
    const opsmith_view* models[OPSMITH_MAX_OPERANDS + 1] = {&argument};
    std::copy_n(inputs_, input_count_, models + 1);
    allocation.bytes = lay_out_like(view, models, input_count_ + 1);
  }
  if (host_->allocate(view, allocation) && adds_in_place) work_.fills[result] = nullptr;
}

// Puts zeros of another dtype in the place of a gradient, which waits in `outs_` meanwhile.
void Call::redirect_gradient(int result, opsmith_dtype dtype) {
  opsmith_view &gradient = outs_[result], &view = results_[result];
  copy_view(gradient, view);
  view.dtype = dtype;
  const opsmith_view* model = &gradient;
  const int64_t bytes = lay_out_like(view, &model, 1);
  const bool zeroed = host_->allocate(view, {Allocation::kTemporary, bytes, false, true, true});
  work_.fills[result] = zeroed ? nullptr : &kZero;
  redirected_ |= 1u << result;
}

bool Call::operands_overlap(int result) const {
  if (op_.results[result].covered) return false;
  const auto writes_it = [&](int index) {
    return writes(op_.operands[index]) && op_.operands[index].source == result;
  };
  for (int index = 0; index < op_.operand_count; ++index) {
    for (int other = 0; other < index && writes_it(index); ++other) {
      if (writes_it(other) &&
          may_overlap(*work_.operands[index].view, *work_.operands[other].view)) {
        return true;
      }
    }
  }
  return false;
}

// The most terms that one element of the gradient may get, or 0 if there are none at all.
int64_t Call::count_terms(int result, bool overlaps) const {
  int64_t most = 0;
  for (int index = 0; index < op_.operand_count; ++index) {
    if (!writes(op_.operands[index]) || op_.operands[index].source != result) continue;
    const int64_t positions = count_positions(index);
    const int64_t terms =
        positions ? positions / distinct_elements(*work_.operands[index].view) : 0;
    most = overlaps ? most + terms : std::max(most, terms);
  }
  return most;
}

Use Call::plan_gradient(int result) {
  const opsmith_result& declared = op_.results[result];
  const opsmith_view& view = results_[result];
  const opsmith_dtype term = dtype_from(declared.dtype_source);
  if (op_.kind == OPSMITH_INDEXED) {
    work_.outputs_meet |= operands_overlap(result);
    if (view.dtype != term) redirect_gradient(result, term);
    return Use::kStored;
  }
  if (is_absent(result)) return Use::kDiscarded;
  const bool overlaps = operands_overlap(result);
  const int64_t terms = is_floating(term) ? count_terms(result, overlaps) : 0;
  if (terms != 1 || !declared.covered) work_.fills[result] = &kZero;
  if (terms <= 1) return terms ? Use::kStored : Use::kDiscarded;

  work_.outputs_meet |= overlaps;
  const bool is_long = terms > kFewTerms;
  const bool is_wide = is_long || term == OPSMITH_FLOAT64 || view.dtype == OPSMITH_FLOAT64;
  const opsmith_dtype total = is_wide ? OPSMITH_FLOAT64 : OPSMITH_FLOAT32;
  if (view.dtype != total || !is_dense(view) || has_negative_stride(view)) {
    redirect_gradient(result, total);
  }
  work_.totals[result] = {&view, is_long && term == OPSMITH_FLOAT64};
  return Use::kSummed;
}

void Call::plan_gradients() {
  Use uses[OPSMITH_MAX_RESULTS];
  for (int result = 0; result < op_.result_count; ++result) {
    work_.totals[result] = {};
    uses[result] = op_.results[result].gradient_of < 0 ? Use::kStored : plan_gradient(result);
    work_.sums |= uses[result] == Use::kSummed;
  }
  if (redirected_) gather_outputs();
  for (int index = 0; index < op_.operand_count; ++index) {
    if (!writes(op_.operands[index])) continue;
    Operand& operand = work_.operands[index];
    operand.use = uses[op_.operands[index].source];
    if (operand.use != Use::kDiscarded) continue;
    opsmith_view& nowhere = views_[index];
    nowhere.data = nullptr;
    nowhere.dtype = operand.dtype;
    nowhere.ndim = 0;
    operand.view = &nowhere;
  }
}

}  // namespace opsmith::core
