// A short cut for the commonest small call, on which Call would spend as long as all the rest.
#pragma once

#include <opsmith/abi.h>

#include <vector>

#include "core/cpu_backend.h"
#include "core/dtypes.h"
#include "core/fault.h"

namespace opsmith::core {

// A pointwise op on the CPU whose inputs are numbers, and arrays that need no conversion. Any other
// argument is a number. The host checks that, and provides the result.
class DirectCall {
 public:
  explicit DirectCall(const opsmith_op& op);

  // How many arrays such a call has, or 0 if the op has no such call.
  int input_count() const { return input_count_; }
  // An input whose dtype is the op's, and which must be an array.
  int leading_input() const { return leading_input_; }

  // Whether the op takes `dtype` as it is, and `count` elements are too few to share.
  bool suits(opsmith_dtype dtype, int64_t count) const {
    return kernels_[dtype] && count > 0 && count < kShortestSharedRun;
  }

  // Operands are the inputs, and then the result.
  opsmith_dtype dtype_of(int operand, opsmith_dtype dtype) const {
    return sources_[operand] >= 0 ? static_cast<opsmith_dtype>(sources_[operand]) : dtype;
  }

  // Whether the result has the dim order of the inputs.
  bool follows_layout() const { return op_.results[0].layout == OPSMITH_LIKE_INPUTS; }

  const std::vector<opsmith_argument>& defaults() const { return defaults_; }
  // A bit for each parameter after the inputs that has no default.
  uint64_t required() const { return required_; }
  // Says whether a parameter that is no tensor takes the int or float, and tags it as it does.
  bool adapt_number(int parameter, opsmith_dtype dtype, opsmith_argument& number) const;

  // Says whether the input takes the number as it is, and if so converts it for the kernel.
  bool convert_number(int input, opsmith_dtype dtype, const opsmith_argument& number,
                      Element& element) const;
  // The one element of an array, as the kernel takes a repeated value.
  Element repeat_element(const char* data, opsmith_dtype dtype) const;

  // The host has set the span's count and arguments, and each operand's data and step.
  void run(opsmith_dtype dtype, opsmith_span& span) const {
    span.rows = 1;
    span.fault.check = 0;
    kernels_[dtype](&span);
    if (span.fault.check) throw fault_error(op_, span.fault);
  }

  // Whether the result, if it overlaps an input of the span, is just the same elements.
  bool is_safe(const opsmith_span& span) const {
    const char* result = span.data[input_count_];
    const int64_t step = span.steps[input_count_];
    for (int input = 0; input < input_count_; ++input) {
      const char* data = span.data[input];
      if (data == result ? span.steps[input] != step
                         : data < result + span.count * step &&
                               result < data + span.count * span.steps[input]) {
        return false;
      }
    }
    return true;
  }

 private:
  const opsmith_op& op_;
  int input_count_ = 0;
  int leading_input_ = -1;
  uint64_t required_ = 0;
  int sources_[OPSMITH_MAX_OPERANDS];
  opsmith_cpu_kernel kernels_[OPSMITH_DTYPE_COUNT] = {};
  std::vector<opsmith_argument> defaults_;
};

}  // namespace opsmith::core
