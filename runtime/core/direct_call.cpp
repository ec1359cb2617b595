#include "core/direct_call.h"

#include <algorithm>

#include "core/elements.h"
#include "core/isa.h"

namespace opsmith::core {

DirectCall::DirectCall(const opsmith_op& op) : op_(op) {
  const opsmith_cpu_kernel* kernels = op.cpu[active_isa()];
  const bool plain = op.kind == OPSMITH_POINTWISE && op.result_count == 1 && !op.rules &&
                     !op.view_results && op.results[0].mutates < 0 &&
                     op.results[0].gradient_of < 0 && op.variables[0].parameter < 0 &&
                     !op.variables[1].dtypes;
  if (!plain || !kernels) return;

  const int inputs = op.operand_count - 1;
  const DtypeSet allowed = op.variables[0].dtypes;
  std::vector<opsmith_argument> scalars;
  for (int index = 0; index < op.parameter_count; ++index) {
    const opsmith_parameter& parameter = op.parameters[index];
    opsmith_argument& argument = defaults_.emplace_back(parameter.default_value);
    if (index < inputs) {
      if (op.operands[index].source != index || parameter.keyword_only) return;
      argument.tag = OPSMITH_IS_TENSOR;
      sources_[index] = parameter.dtype_source;
      if (sources_[index] == OPSMITH_ANY_INTEGER) sources_[index] = OPSMITH_INT64;
      if (sources_[index] == OPSMITH_FIRST_VARIABLE && !parameter.follows && leading_input_ < 0)
        leading_input_ = index;
    } else if (parameter.type == OPSMITH_DEVICE_PARAMETER) {
      return;
    } else if (!parameter.has_default) {
      required_ |= uint64_t{1} << index;
    } else if (parameter.type == OPSMITH_SCALAR_PARAMETER) {
      scalars.push_back(argument);
    }
  }
  if (leading_input_ < 0) return;
  sources_[inputs] = op.results[0].dtype_source;
  for (int index = 0; index < OPSMITH_DTYPE_COUNT; ++index) {
    const auto dtype = static_cast<opsmith_dtype>(index);
    const auto taken = [dtype](const opsmith_argument& value) {
      return takes_scalar(dtype, value);
    };
    if (!(allowed & set_of(dtype)) || !std::all_of(scalars.begin(), scalars.end(), taken)) continue;
    if (op.variables[0].integers >= 0 && op.variables[0].integers != dtype &&
        category_of(dtype) != Category::kFloating) {
      continue;
    }
    kernels_[dtype] = kernels[rank_in(allowed, dtype)];
  }
  input_count_ = inputs;
}

bool DirectCall::adapt_number(int parameter, opsmith_dtype dtype, opsmith_argument& number) const {
  switch (op_.parameters[parameter].type) {
    case OPSMITH_FLOAT_PARAMETER:
      number.tag = OPSMITH_IS_FLOAT;
      return true;
    case OPSMITH_INT_PARAMETER:
      return number.tag == OPSMITH_IS_INT;
    case OPSMITH_SCALAR_PARAMETER:
      return takes_scalar(dtype, number);
    default:
      return false;
  }
}

bool DirectCall::convert_number(int input, opsmith_dtype dtype, const opsmith_argument& number,
                                Element& element) const {
  const Category least = number.tag == OPSMITH_IS_FLOAT ? Category::kFloating : Category::kInteger;
  if (sources_[input] != OPSMITH_FIRST_VARIABLE || category_of(dtype) < least ||
      !holds_integer(dtype, number)) {
    return false;
  }
  element = to_element(number, repeated_dtype(op_, dtype));
  return true;
}

Element DirectCall::repeat_element(const char* data, opsmith_dtype dtype) const {
  Element element{};
  convert(element.bytes, repeated_dtype(op_, dtype), 0, data, dtype, 0, 1);
  return element;
}

}  // namespace opsmith::core
