// An indexed op that adds to a new half or float8 result runs in float32 and rounds once. Rounded
// after each addition, a bfloat16 sum of ones would stop growing at 256.
#include "core/call.h"
#include "core/cast.h"
#include "core/layout.h"

namespace opsmith::core {

// A mutated argument is left out: it may be far larger than the part of it that a call touches.
bool Call::widen_variable() {
  const DtypeSet allowed = op_.variables[0].dtypes;
  const opsmith_dtype dtype = variables_[0];
  if (mutates_ || repeated_dtype(op_, dtype) == dtype || !(allowed & set_of(OPSMITH_FLOAT32))) {
    return false;
  }
  variables_[0] = OPSMITH_FLOAT32;
  choose_variant();
  return true;
}

// The arrays that the caller gets wait in `outs_` meanwhile.
void Call::widen_results() {
  for (int result = 0; result < op_.result_count; ++result) {
    const opsmith_result& declared = op_.results[result];
    if (declared.dtype_source != OPSMITH_FIRST_VARIABLE || declared.gradient_of >= 0) continue;
    opsmith_view& view = results_[result];
    if (declared.filled && fills_[result].tag != OPSMITH_IS_TENSOR) {
      const Element narrow = fill_elements_[result];
      convert(fill_elements_[result].bytes, OPSMITH_FLOAT32, 0, narrow.bytes, view.dtype, 0, 1);
      work_.fills[result] = &fill_elements_[result];
    }
    copy_view(outs_[result], view);
    view.dtype = OPSMITH_FLOAT32;
    allocate_temporary(view);
    redirected_ |= 1u << result;
  }
}

void Call::round_results() {
  for (int result = 0; result < op_.result_count; ++result) {
    if (redirected_ >> result & 1) backend_->copy(outs_[result], results_[result]);
  }
}

}  // namespace opsmith::core
