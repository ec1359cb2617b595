// From a Python call's arguments to those of core::Call.
#include "python/invocation.h"

#include <algorithm>

#include "core/error.h"
#include "python/torch_node.h"
#include "python/values.h"

namespace opsmith::python {
namespace {

using core::Error;

[[noreturn]] void refuse_non_array(PyObject* object) {
  throw Error(OPSMITH_TYPE_ERROR,
              "must be a NumPy, PyTorch, CuPy or JAX array, not " + type_name(object));
}

const char* expectation(const opsmith_parameter& parameter) {
  switch (parameter.type) {
    case OPSMITH_TENSOR_PARAMETER:
      if (parameter.mutated) return "a NumPy, PyTorch, CuPy or JAX array, since it is mutated";
      return "a NumPy, PyTorch, CuPy or JAX array, or a real number";
    case OPSMITH_BOOL_PARAMETER:
      return "a bool";
    case OPSMITH_INT_PARAMETER:
      return "an int";
    case OPSMITH_FLOAT_PARAMETER:
      return "a float";
    case OPSMITH_SCALAR_PARAMETER:
      return "a real number";
    case OPSMITH_INTS_PARAMETER:
      return "a sequence of ints";
    case OPSMITH_STRING_PARAMETER:
      return "a str";
    case OPSMITH_DTYPE_PARAMETER:
      return "a dtype or its name";
    case OPSMITH_DEVICE_PARAMETER:
      return "a device or its name";
  }
  return "";
}

std::string describe_mismatch(const opsmith_parameter& parameter, PyObject* object) {
  const bool bad_item =
      parameter.type == OPSMITH_INTS_PARAMETER && (PyTuple_Check(object) || PyList_Check(object));
  return argument_name(parameter.name) + " must be " + expectation(parameter) +
         (parameter.optional ? " or None" : "") + ", not " +
         (bad_item ? to_text(object) : type_name(object));
}

// Gives false. It words the reason only if that is asked for.
template <class Reason>
bool explain(std::string* mismatch, Reason&& reason) {
  if (mismatch) *mismatch = reason();
  return false;
}

void set_int(opsmith_argument& argument, int64_t value) {
  argument.tag = OPSMITH_IS_INT;
  argument.integer = value;
  argument.real = static_cast<double>(value);
}

// Whether the parameter takes some of autocast's dtypes, but not all.
bool is_partly_served(const opsmith_op& op, const opsmith_parameter& parameter) {
  constexpr core::DtypeSet kConverted = core::kHalfDtypes | core::set_of(OPSMITH_FLOAT32);
  const int source = parameter.dtype_source;
  if (parameter.type != OPSMITH_TENSOR_PARAMETER || source == OPSMITH_ANY_INTEGER) return false;
  const core::DtypeSet taken = source >= 0 ? core::set_of(static_cast<opsmith_dtype>(source))
                                           : op.variables[-1 - source].dtypes;
  return (taken & kConverted) && (~taken & kConverted);
}

}  // namespace

Overload::Overload(const opsmith_op& op) : op(&op), direct(op) {
  heeds_autocast = op.kind == OPSMITH_COMPOSE;
  for (int index = 0; index < op.parameter_count; ++index) {
    names.push_back(intern(op.parameters[index].name));
    positional_count += !op.parameters[index].keyword_only;
    heeds_autocast |= is_partly_served(op, op.parameters[index]);
  }
  for (int result = 0; result < op.result_count; ++result) {
    returned_count += op.results[result].returned;
    new_count += op.results[result].mutates < 0;
    has_gradients |= op.results[result].gradient_of >= 0;
  }
  names.push_back(intern("out"));
  names.push_back(intern("like"));
}

bool Invocation::bind(const Arguments& given, std::string* mismatch) {
  if (given.count > overload_.positional_count) {
    return explain(mismatch, [&] {
      return "takes at most " + std::to_string(overload_.positional_count) +
             " positional arguments, but got " + std::to_string(given.count);
    });
  }
  PyObject* named[OPSMITH_MAX_PARAMETERS + 2];
  if (given.keywords && !match(given, named, mismatch)) return false;

  for (int index = 0; index < op_.parameter_count; ++index) {
    const opsmith_parameter& parameter = op_.parameters[index];
    PyObject* object = objects_[index] = index < given.count ? given.values[index]
                                         : given.keywords    ? named[index]
                                                             : nullptr;
    if (object) {
      if (naming(parameter.name, [&] { return bind_argument(index, object); })) continue;
      return explain(mismatch, [&] { return describe_mismatch(parameter, object); });
    }
    if (!parameter.has_default) {
      return explain(mismatch, [&] { return argument_name(parameter.name) + " is missing"; });
    }
    bind_default(index);
  }
  if (!given.keywords) return finish_binding(nullptr, nullptr);
  return finish_binding(named[op_.parameter_count], named[op_.parameter_count + 1]);
}

void Invocation::bind_in_order(PyObject* const* arguments, PyObject* out, PyObject* like) {
  for (int index = 0; index < op_.parameter_count; ++index) {
    const opsmith_parameter& parameter = op_.parameters[index];
    PyObject* object = objects_[index] = arguments[index];
    if (naming(parameter.name, [&] { return bind_argument(index, object); })) continue;
    throw Error(OPSMITH_TYPE_ERROR, describe_mismatch(parameter, object));
  }
  finish_binding(out, array_count_ == 0 ? like : nullptr);
}

bool Invocation::try_binding(PyObject* const* arguments) try {
  bool has_outline = false;
  for (int index = 0; index < op_.parameter_count; ++index) {
    PyObject* object = objects_[index] = arguments[index];
    if (op_.parameters[index].type == OPSMITH_TENSOR_PARAMETER && is_outline(object)) {
      has_outline = true;
      bind_outline(index, object);
    } else if (!bind_argument(index, object)) {
      return false;
    }
  }
  return array_count_ > 0 && finish_binding(nullptr, nullptr) && (!has_outline || device_.is_cpu());
} catch (const Error&) {
  return false;
}

void Invocation::bind_outline(int index, PyObject* outline) {
  read_outline(outline, call_.set_array(index));
  // A pointwise kernel then takes it as a number, and so still has the others in one run.
  if (op_.kind == OPSMITH_POINTWISE) call_.keep_on_host(index);
}

Object Invocation::value_of(int parameter) const {
  const opsmith_parameter_type type = op_.parameters[parameter].type;
  const bool is_dtype = type == OPSMITH_DTYPE_PARAMETER;
  PyObject* given = objects_[parameter];
  if (given && (is_dtype || type == OPSMITH_TENSOR_PARAMETER || type == OPSMITH_DEVICE_PARAMETER)) {
    return Object(Py_NewRef(given));
  }
  return to_python(call_.argument(parameter), is_dtype);
}

inline bool Invocation::finish_binding(PyObject* out, PyObject* like) {
  if (like && like != Py_None && !naming("like", [&] { return bind_like(like); })) return false;
  if (out && out != Py_None && !naming("out", [&] { return bind_out(out); })) return false;
  // Python has the rules for a gradient through what is written to.
  if (wanted_ && writes_arguments_) return hand_over(&torch_library);
  if (!place()) return false;
  call_.resolve_dtypes(*this);
  return true;
}

inline ArrayLibrary* Invocation::owner_of(PyObject* object) const {
  if (!manner_.described) return library_of(object);
  return manner_.described->owns(object) ? manner_.described : nullptr;
}

// Gives false, as every step of binding does to stop it.
bool Invocation::hand_over(ArrayLibrary* declining) {
  handed_over_ = true;
  library_ = declining;
  return false;
}

// Sorts the values of keyword arguments into `named`, in the order of the overload's names.
bool Invocation::match(const Arguments& given, PyObject** named, std::string* mismatch) const {
  std::fill_n(named, overload_.names.size(), nullptr);
  for (Py_ssize_t index = 0; index < PyTuple_GET_SIZE(given.keywords); ++index) {
    PyObject* keyword = PyTuple_GET_ITEM(given.keywords, index);
    const int place = find_keyword(keyword);
    if (place < given.count) {
      return explain(mismatch, [&] {
        return argument_name(to_text(keyword)) +
               (place < 0 ? " is not one that it takes" : " is given twice");
      });
    }
    named[place] = given.values[given.count + index];
  }
  return true;
}

int Invocation::find_keyword(PyObject* keyword) const {
  const std::vector<PyObject*>& names = overload_.names;
  auto found = std::find(names.begin(), names.end(), keyword);
  if (found == names.end()) {
    found = std::find_if(names.begin(), names.end(),
                         [=](PyObject* name) { return PyUnicode_Compare(name, keyword) == 0; });
  }
  return found == names.end() ? -1 : static_cast<int>(found - names.begin());
}

inline void Invocation::bind_default(int index) {
  const opsmith_parameter& parameter = op_.parameters[index];
  const opsmith_argument& value = call_.argument(index) = parameter.default_value;
  if (parameter.type != OPSMITH_DEVICE_PARAMETER || value.tag == OPSMITH_IS_NONE) return;
  const auto* name = static_cast<const char*>(value.pointer);
  requested_device_ = naming(parameter.name, [=] { return parse_device_name(name); });
  device_argument_ = parameter.name;
}

inline bool Invocation::bind_argument(int index, PyObject* object) {
  const opsmith_parameter& parameter = op_.parameters[index];
  if (object == Py_None) {
    call_.argument(index).tag = OPSMITH_IS_NONE;
    return parameter.optional;
  }
  if (parameter.type == OPSMITH_TENSOR_PARAMETER) return bind_tensor(index, object);
  return bind_value(index, object);
}

bool Invocation::bind_value(int index, PyObject* object) {
  const opsmith_parameter& parameter = op_.parameters[index];
  opsmith_argument& argument = call_.argument(index);
  switch (parameter.type) {
    case OPSMITH_INT_PARAMETER: {
      int64_t value;
      if (!parse_int(object, value)) return false;
      set_int(argument, value);
      return true;
    }
    case OPSMITH_INTS_PARAMETER:
      return parse_ints(object, parameter.length, ints_, argument);
    case OPSMITH_STRING_PARAMETER:
      argument.tag = OPSMITH_IS_STRING;
      return (argument.pointer = parse_string(object)) != nullptr;
    case OPSMITH_DTYPE_PARAMETER: {
      const std::optional<opsmith_dtype> dtype = parse_dtype(object, dtype_library_);
      if (dtype) set_int(argument, *dtype);
      return dtype.has_value();
    }
    case OPSMITH_DEVICE_PARAMETER: {
      argument.tag = OPSMITH_IS_NONE;
      if (manner_.described && PyUnicode_Check(object)) return true;
      const std::optional<Device> device = parse_device(object, device_library_);
      if (!device) return false;
      requested_device_ = *device;
      device_argument_ = parameter.name;
      return true;
    }
    default: {
      core::Number number;
      if (!parse_number(object, number)) return false;
      argument = number.value;
      if (parameter.type == OPSMITH_SCALAR_PARAMETER) return true;
      if (parameter.type == OPSMITH_FLOAT_PARAMETER) argument.tag = OPSMITH_IS_FLOAT;
      return (number.dtype == OPSMITH_BOOL) == (parameter.type == OPSMITH_BOOL_PARAMETER);
    }
  }
}

inline bool Invocation::bind_tensor(int index, PyObject* object) {
  const bool plain_number = PyLong_Check(object) || PyFloat_CheckExact(object);
  if (ArrayLibrary* library = plain_number ? nullptr : owner_of(object)) {
    return add_array(op_.parameters[index].name, index, *library, object, call_.set_array(index));
  }
  core::Number number;
  if (!parse_number(object, number)) {
    // Before another overload can take it for a sequence of ints.
    return manner_.may_hand_over && has_attribute(object, "shape") && hand_over(nullptr);
  }
  if (op_.parameters[index].mutated) return false;
  if (!plain_number && unwrap_numpy_scalar(object)) {
    number.dtype = numpy_scalar_dtype(object);
    number.weak = false;
  }
  call_.set_number(index, number);
  return true;
}

inline bool Invocation::add_array(const char* name, int parameter, ArrayLibrary& library,
                                  PyObject* object, opsmith_view& view) {
  const bool written = parameter < 0 || op_.parameters[parameter].mutated;
  const Access access = written ? Access::kWrite : Access::kRead;
  Array& array = arrays_[array_count_] = {name, parameter, access, &library, {}, object, &view};
  Object copy;
  if (!manner_.may_hand_over) {
    copy = library.read(object, access, view, array.device);
  } else if ((array_count_ == 0 && !library.serves_now(overload_)) ||
             !library.read_if_served(object, access, view, array.device, copy)) {
    return hand_over(&library);
  }
  if (copy) array.object = keep(std::move(copy));
  ++array_count_;
  writes_arguments_ |= written;
  if (!manner_.records || !library.needs_gradient(object)) return true;
  if (parameter < 0) return hand_over(&library);
  wanted_ |= uint64_t{1} << parameter;
  return true;
}

bool Invocation::bind_out(PyObject* out) {
  const int count = overload_.new_count;
  if (count == 0) throw Error(OPSMITH_TYPE_ERROR, "is for new results, and this op has none");
  const bool is_tuple = PyTuple_Check(out);
  if (is_tuple ? PyTuple_GET_SIZE(out) != count : count != 1) {
    throw Error(OPSMITH_TYPE_ERROR,
                count == 1 ? "must be one array"
                           : "must be a tuple of " + std::to_string(count) + " arrays");
  }
  for (int result = 0, item = 0; item < count; ++result) {
    if (op_.results[result].mutates >= 0) continue;
    PyObject* array = results_[result] = is_tuple ? PyTuple_GET_ITEM(out, item) : out;
    ++item;
    ArrayLibrary* library = owner_of(array);
    if (!library) refuse_non_array(array);
    if (!add_array("out", -1, *library, array, call_.set_out(result))) return false;
  }
  return true;
}

bool Invocation::bind_like(PyObject* like) {
  if (array_count_ > 0) throw Error(OPSMITH_TYPE_ERROR, "is only for calls with no array input");
  like_library_ = owner_of(like);
  if (!like_library_) refuse_non_array(like);
  if (manner_.may_hand_over && !like_library_->serves(like)) return hand_over(like_library_);
  if (device_argument_) return true;
  requested_device_ = like_library_->device_of(like);
  device_argument_ = "like";
  return true;
}

}  // namespace opsmith::python
