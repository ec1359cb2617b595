// From the values of a C call to the arguments of core::Call.
#include <cstring>

#include "core/error.h"
#include "core/layout.h"
#include "cpp/invocation.h"

namespace opsmith::cpp {
namespace {

using core::argument_name;

[[noreturn]] void refuse(const std::string& message) {
  throw core::Error(OPSMITH_TYPE_ERROR, message);
}

const opsmith_view& view_of(const opsmith_value& given) {
  return *static_cast<const opsmith_view*>(given.value.pointer);
}

bool is_writable(const opsmith_value& given) {
  return given.value.tag == OPSMITH_IS_TENSOR && !given.read_only;
}

bool is_number(const opsmith_value& given) {
  const opsmith_tag tag = given.value.tag;
  return !given.is_dtype && tag >= OPSMITH_IS_BOOL && tag <= OPSMITH_IS_FLOAT;
}

std::string expectation(const opsmith_parameter& parameter) {
  // In the order of opsmith_parameter_type.
  static constexpr const char* kTypes[] = {
      "an array or a number", "a bool",   "an integer",       "a float", "a number",
      "a list of integers",   "a string", "an opsmith_dtype", "\"cpu\""};
  return parameter.mutated ? "an array that can be written" : kTypes[parameter.type];
}

}  // namespace

void Invocation::bind() {
  std::vector<int> outs;
  int position = 0;
  for (size_t index = 0; index < values_.size(); ++index) {
    const char* name = values_[index].name;
    const int parameter = name ? parameter_named(name) : position++;
    if (name && parameter < 0) {
      if (std::strcmp(name, "out") != 0) refuse(argument_name(name) + " is not one that it takes");
      outs.push_back(static_cast<int>(index));
      continue;
    }
    if (!name && (parameter >= op_.parameter_count || op_.parameters[parameter].keyword_only)) {
      refuse("takes at most " + std::to_string(parameter) + " positional arguments");
    }
    if (given_[parameter] >= 0) {
      refuse(argument_name(op_.parameters[parameter].name) + " is given twice");
    }
    given_[parameter] = static_cast<int>(index);
  }
  for (int index = 0; index < op_.parameter_count; ++index) {
    const opsmith_parameter& parameter = op_.parameters[index];
    const bool is_given = given_[index] >= 0;
    if (!is_given && !parameter.has_default) refuse(argument_name(parameter.name) + " is missing");
    const bool is_dtype = parameter.type == OPSMITH_DTYPE_PARAMETER;
    bound_[index] = is_given ? values_[given_[index]]
                             : opsmith_value{nullptr, parameter.default_value, is_dtype, true};
    if (!bind_value(index, bound_[index])) {
      refuse(argument_name(parameter.name) + " must be " + expectation(parameter));
    }
    // What a composed op passes on is what its signature read: a `float` given as 2 is a float.
    if (parameter.type != OPSMITH_TENSOR_PARAMETER) bound_[index].value = call_.argument(index);
  }
  if (!outs.empty()) bind_out(outs);
  call_.resolve_dtypes(*this);
}

int Invocation::parameter_named(const char* name) const {
  for (int index = 0; index < op_.parameter_count; ++index) {
    if (std::strcmp(name, op_.parameters[index].name) == 0) return index;
  }
  return -1;
}

void Invocation::bind_out(const std::vector<int>& outs) {
  std::vector<int> fresh;
  for (int result = 0; result < op_.result_count; ++result) {
    if (op_.results[result].mutates < 0) fresh.push_back(result);
  }
  if (outs.size() != fresh.size()) {
    refuse(argument_name("out") + " must be given once for each new result, of which it has " +
           std::to_string(fresh.size()));
  }
  for (size_t index = 0; index < outs.size(); ++index) {
    const opsmith_value& out = values_[outs[index]];
    if (!is_writable(out)) refuse(argument_name("out") + " must be an array that can be written");
    core::copy_view(call_.set_out(fresh[index]), view_of(out));
    results_[fresh[index]] = {view_of(out), nullptr, outs[index]};
  }
}

bool Invocation::bind_value(int index, const opsmith_value& given) {
  const opsmith_parameter& parameter = op_.parameters[index];
  opsmith_argument& argument = call_.argument(index) = given.value;
  if (argument.tag == OPSMITH_IS_NONE) return parameter.optional;
  switch (parameter.type) {
    case OPSMITH_TENSOR_PARAMETER:
      return bind_tensor(index, given);
    case OPSMITH_BOOL_PARAMETER:
      return argument.tag == OPSMITH_IS_BOOL;
    case OPSMITH_INT_PARAMETER:
      return is_number(given) && argument.tag == OPSMITH_IS_INT;
    case OPSMITH_FLOAT_PARAMETER:
      argument.tag = OPSMITH_IS_FLOAT;
      return is_number(given) && given.value.tag != OPSMITH_IS_BOOL;
    case OPSMITH_SCALAR_PARAMETER:
      return is_number(given);
    case OPSMITH_INTS_PARAMETER:
      return !given.is_dtype && bind_ints(index, given.value);
    case OPSMITH_STRING_PARAMETER:
      return argument.tag == OPSMITH_IS_STRING;
    case OPSMITH_DTYPE_PARAMETER:
      return given.is_dtype && argument.integer >= 0 && argument.integer < OPSMITH_DTYPE_COUNT;
    case OPSMITH_DEVICE_PARAMETER:
      return argument.tag == OPSMITH_IS_STRING &&
             std::strcmp(static_cast<const char*>(argument.pointer), "cpu") == 0;
  }
  return false;
}

bool Invocation::bind_tensor(int index, const opsmith_value& given) {
  if (op_.parameters[index].mutated && !is_writable(given)) return false;
  if (given.value.tag == OPSMITH_IS_TENSOR) {
    core::copy_view(call_.set_array(index), view_of(given));
    return true;
  }
  if (!is_number(given)) return false;
  const opsmith_tag tag = given.value.tag;
  const opsmith_dtype integral = tag == OPSMITH_IS_BOOL ? OPSMITH_BOOL : OPSMITH_INT64;
  call_.set_number(index,
                   {given.value, tag == OPSMITH_IS_FLOAT ? OPSMITH_FLOAT64 : integral, true});
  return true;
}

bool Invocation::bind_ints(int index, const opsmith_argument& given) {
  const int length = op_.parameters[index].length;
  if (given.tag != OPSMITH_IS_INT || length == 0) return given.tag == OPSMITH_IS_INTS;
  const int64_t* repeated = repeated_ints_.emplace_front(length, given.integer).data();
  call_.argument(index) = {OPSMITH_IS_INTS, length, 0, repeated};
  return true;
}

}  // namespace opsmith::cpp
