// The dtypes of a call, and the numbers that must be converted to them.
#include <algorithm>

#include "core/call.h"
#include "core/cast.h"
#include "core/elements.h"
#include "core/error.h"

namespace opsmith::core {
namespace {

[[noreturn]] void refuse_range(const std::string& name, const opsmith_argument& integer,
                               opsmith_dtype dtype) {
  const bool huge = integer.tag == OPSMITH_IS_FLOAT;
  throw Error(OPSMITH_VALUE_ERROR, name + (huge ? "" : " = " + std::to_string(integer.integer)) +
                                       " is out of range for " + dtype_name(dtype));
}

bool is_variable(int source) {
  return source == OPSMITH_FIRST_VARIABLE || source == OPSMITH_SECOND_VARIABLE;
}

bool mixes_float8(DtypeSet dtypes) { return (dtypes & kFloat8Dtypes) && (dtypes & (dtypes - 1)); }

// The host's default float if the op takes it, and else the widest dtype that the op takes.
opsmith_dtype usual_dtype(DtypeSet allowed, Host& host) {
  const opsmith_dtype usual = host.default_float();
  if (allowed & set_of(usual)) return usual;
  return last_of(allowed & ~kFloat8Dtypes ? allowed & ~kFloat8Dtypes : allowed);
}

// A ScalarType argument that was given for the variable, or null.
const opsmith_argument* named_dtype(const opsmith_variable& variable,
                                    const opsmith_argument* arguments) {
  if (variable.parameter < 0 || arguments[variable.parameter].tag == OPSMITH_IS_NONE) {
    return nullptr;
  }
  return &arguments[variable.parameter];
}

bool would_wrap(opsmith_dtype from, opsmith_dtype to) {
  if (category_of(from) != Category::kInteger || category_of(to) != Category::kInteger)
    return false;
  return from != to && (size_of(from) >= size_of(to) || to == OPSMITH_UINT8);
}

}  // namespace

void Call::set_number(int parameter, const Number& number) {
  opsmith_view& view = set_array(parameter);
  Tensor& tensor = tensors_[parameter];
  tensor.origin = Origin::kNumber;
  tensor.number = number;
  view.data = const_cast<char*>(stored_element(tensor.number.value));
  view.dtype = stored_dtype(number.value);
  view.ndim = 0;
}

void Call::resolve_dtypes(Host& host) {
  if (op_.kind == OPSMITH_COMPOSE) return;
  for (int variable = 0; variable < 2; ++variable) {
    if (op_.variables[variable].dtypes) variables_[variable] = resolve_variable(variable, host);
  }
  choose_variant();
  for (int index = 0; index < op_.parameter_count; ++index) {
    const opsmith_parameter& parameter = op_.parameters[index];
    if (parameter.type == OPSMITH_SCALAR_PARAMETER) {
      check_scalar(index);
    } else if (parameter.mutated) {
      check_mutated_dtype(index);
    } else if (has_tensor(index) && (parameter.follows || !is_variable(parameter.dtype_source))) {
      check_fixed_dtype(index);
    }
  }
}

inline bool Call::decides(int parameter, int source) const {
  const opsmith_parameter& declared = op_.parameters[parameter];
  return declared.dtype_source == source && !declared.follows && has_tensor(parameter);
}

inline opsmith_dtype Call::promotes_as(int parameter) const {
  const Tensor& tensor = tensors_[parameter];
  return tensor.origin == Origin::kNumber ? tensor.number.dtype : tensor.view.dtype;
}

inline opsmith_dtype Call::resolve_variable(int variable, Host& host) const {
  const DtypeSet allowed = op_.variables[variable].dtypes;
  if (const opsmith_argument* named = named_dtype(op_.variables[variable], arguments_)) {
    const auto dtype = static_cast<opsmith_dtype>(named->integer);
    if (!(allowed & set_of(dtype))) refuse_variable(variable, dtype);
    return dtype;
  }
  for (int result = 0; result < op_.result_count; ++result) {
    const opsmith_result& declared = op_.results[result];
    if (declared.mutates >= 0 && declared.dtype_source == -1 - variable) {
      return dtype_of_mutated(variable, declared.mutates);
    }
  }
  if (opsmith_dtype dtype = promote_tensors(-1 - variable, host); dtype != OPSMITH_DTYPE_COUNT) {
    const bool floating = set_of(dtype) & kFloatingDtypes;
    const int stand_in = op_.variables[variable].integers;
    if (!floating && stand_in >= 0) dtype = static_cast<opsmith_dtype>(stand_in);
    if (allowed & set_of(dtype)) return dtype;
    if (floating || (allowed & ~kFloatingDtypes)) refuse_variable(variable, dtype);
  }
  return usual_dtype(allowed, host);
}

// A mutated argument decides its variable, and the other tensors must convert to its dtype.
opsmith_dtype Call::dtype_of_mutated(int variable, int parameter) const {
  const opsmith_dtype dtype = tensors_[parameter].view.dtype;
  const DtypeSet allowed = op_.variables[variable].dtypes;
  if (!(allowed & set_of(dtype))) {
    throw Error(OPSMITH_TYPE_ERROR, name_of(parameter) + " must have dtype " + describe(allowed) +
                                        ", not " + dtype_name(dtype));
  }
  for (int index = 0; index < op_.parameter_count; ++index) {
    if (!decides(index, -1 - variable) || op_.parameters[index].mutated) continue;
    const opsmith_dtype given = promotes_as(index);
    if (category_of(given) > category_of(dtype)) {
      throw Error(OPSMITH_TYPE_ERROR, name_of(index) + " has dtype " + dtype_name(given) +
                                          ", which does not convert to the " + dtype_name(dtype) +
                                          " of the mutated " + name_of(parameter));
    }
    const bool weak = tensors_[index].origin == Origin::kNumber && tensors_[index].number.weak;
    if (!weak && mixes_float8(set_of(given) | set_of(dtype))) refuse_float8(-1 - variable);
  }
  return dtype;
}

// Gives OPSMITH_DTYPE_COUNT where the variable has no tensors.
inline opsmith_dtype Call::promote_tensors(int source, Host& host) const {
  // Each of these tiers counts only where its category is above that of the tiers before it.
  DtypeSet arrays = 0, zero_dim = 0, weak = 0;
  const Promotion promotion = host.promotion();
  const bool tiered = promotion == Promotion::kPyTorch;
  for (int index = 0; index < op_.parameter_count; ++index) {
    if (!decides(index, source)) continue;
    const Tensor& tensor = tensors_[index];
    const DtypeSet dtype = set_of(promotes_as(index));
    if (tensor.origin == Origin::kNumber && (tensor.number.weak || tiered)) {
      weak |= dtype;
    } else if (tiered && tensor.view.ndim == 0) {
      zero_dim |= dtype;
    } else {
      arrays |= dtype;
    }
  }
  if (arrays && !((arrays & (arrays - 1)) | zero_dim | weak)) return last_of(arrays);
  if (mixes_float8(arrays | zero_dim)) refuse_float8(source);

  opsmith_dtype promoted = OPSMITH_DTYPE_COUNT;
  const auto outranks = [&promoted](DtypeSet tier) {
    return tier &&
           (promoted == OPSMITH_DTYPE_COUNT || category_of(last_of(tier)) > category_of(promoted));
  };
  if (arrays) promoted = promote(arrays, promotion);
  if (outranks(zero_dim)) promoted = promote(zero_dim, promotion);
  if (!outranks(weak)) return promoted;
  if (weak & kFloatingDtypes) {
    const DtypeSet floats = op_.variables[-1 - source].dtypes & kFloatingDtypes;
    return floats ? usual_dtype(floats, host) : host.default_float();
  }
  return weak == set_of(OPSMITH_BOOL) ? OPSMITH_BOOL : OPSMITH_INT64;
}

void Call::refuse_variable(int variable, opsmith_dtype dtype) const {
  const opsmith_variable& declared = op_.variables[variable];
  const std::string expected = describe(declared.dtypes) + ", not " + dtype_name(dtype);
  if (named_dtype(declared, arguments_)) {
    throw Error(OPSMITH_TYPE_ERROR, name_of(declared.parameter) + " must be " + expected);
  }
  std::string names;
  int count = 0;
  for (int index = 0; index < op_.parameter_count; ++index) {
    if (!decides(index, -1 - variable)) continue;
    names += (count++ ? " and " : "") + name_of(index);
  }
  throw Error(OPSMITH_TYPE_ERROR,
              names + (count > 1 ? " must promote to " : " must have dtype ") + expected);
}

void Call::refuse_float8(int source) const {
  std::string dtypes;
  for (int index = 0; index < op_.parameter_count; ++index) {
    if (!decides(index, source)) continue;
    if (tensors_[index].origin == Origin::kNumber && tensors_[index].number.weak) continue;
    dtypes += (dtypes.empty() ? "" : " and ") + name_of(index) + " has dtype " +
              dtype_name(promotes_as(index));
  }
  throw Error(OPSMITH_TYPE_ERROR,
              "a float8 dtype promotes with no other, but " + dtypes + "; convert one first");
}

void Call::check_mutated_dtype(int parameter) const {
  const opsmith_dtype given = tensors_[parameter].view.dtype;
  const opsmith_dtype declared = dtype_from(op_.parameters[parameter].dtype_source);
  if (given == declared) return;
  throw Error(OPSMITH_TYPE_ERROR, name_of(parameter) + " is mutated, so it must have dtype " +
                                      dtype_name(declared) + ", not " + dtype_name(given));
}

void Call::check_fixed_dtype(int parameter) const {
  const int source = op_.parameters[parameter].dtype_source;
  const opsmith_dtype given = promotes_as(parameter), declared = dtype_from(source);
  const bool is_index = source == OPSMITH_ANY_INTEGER;
  if (tensors_[parameter].origin != Origin::kNumber && would_wrap(given, declared)) {
    throw Error(OPSMITH_TYPE_ERROR, name_of(parameter) + " must have dtype " +
                                        dtype_name(declared) + " or a narrower one, not " +
                                        dtype_name(given));
  }
  if (is_index ? category_of(given) == Category::kInteger
               : category_of(given) <= category_of(declared)) {
    return;
  }
  const char* expected = declared == OPSMITH_BOOL ? "dtype bool" : "an integer dtype";
  throw Error(OPSMITH_TYPE_ERROR,
              name_of(parameter) + " must have " + expected + ", not " + dtype_name(given));
}

inline void Call::check_scalar(int parameter) const {
  const opsmith_argument& scalar = arguments_[parameter];
  if (!op_.variables[0].dtypes || takes_scalar(variables_[0], scalar)) return;
  if (scalar.tag != OPSMITH_IS_FLOAT) refuse_range(name_of(parameter), scalar, variables_[0]);
  throw Error(OPSMITH_TYPE_ERROR, name_of(parameter) +
                                      " must be a 64-bit integer where the dtype is " +
                                      dtype_name(variables_[0]));
}

// The value of a tensor in host memory that is read as `declared`, in the dtype `held`.
Element Call::host_element(int parameter, opsmith_dtype declared, opsmith_dtype held) const {
  const Tensor& tensor = tensors_[parameter];
  if (tensor.origin == Origin::kNumber) {
    const Number& number = tensor.number;
    if (category_of(number.dtype) == Category::kInteger && !holds_integer(declared, number.value)) {
      refuse_range(name_of(parameter), number.value, declared);
    }
    return to_element(number.value, held);
  }
  Element element{};
  convert(element.bytes, held, 0, tensor.view.data, tensor.view.dtype, 0, 1);
  return element;
}

void Call::make_immediate(int index) {
  Operand& operand = work_.operands[index];
  const int parameter = op_.operands[index].source;
  const bool repeats = op_.kind != OPSMITH_INDEXED && !(op_.flags & OPSMITH_COPIES);
  opsmith_view& view = views_[index];
  view.data = immediates_[index].bytes;
  view.dtype = repeats ? repeated_dtype(op_, operand.dtype) : operand.dtype;
  view.ndim = 0;
  immediates_[index] =
      has_tensor(parameter) ? host_element(parameter, operand.dtype, view.dtype) : Element{};
  operand.view = &view;
}

Element Call::fill_element(const opsmith_argument& number, opsmith_dtype dtype) {
  if (number.tag == OPSMITH_IS_INT && !holds_integer(dtype, number)) {
    refuse_range("fill", number, dtype);
  }
  return to_element(number, dtype);
}

}  // namespace opsmith::core
