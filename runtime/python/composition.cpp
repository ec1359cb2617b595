#include "python/composition.h"

#include <cstring>

#include "python/op.h"
#include "python/values.h"

namespace opsmith::python {
namespace {

using core::Error;

// Passes on the error that is set. One that an op raises comes to name the composed op too.
[[noreturn]] void pass_on_error() {
  for (int code = OPSMITH_TYPE_ERROR; code <= OPSMITH_RUNTIME_ERROR; ++code) {
    const auto status = static_cast<opsmith_status>(code);
    if (PyErr_Occurred() == exception_type(status)) throw Error(status, take_whole_error_text());
  }
  throw PythonError{};
}

Object keyword_name(const Overload& callee, const char* name) {
  for (int index = 0; index < callee.op->parameter_count; ++index) {
    if (std::strcmp(name, callee.op->parameters[index].name) == 0) {
      return Object(Py_NewRef(callee.names[index]));
    }
  }
  return Object(PyUnicode_FromString(name));
}

// How many of the keywords can go by position, which is quicker.
int count_positional(const Overload& callee, const opsmith_keyword* keywords, int count) {
  int index = 0;
  while (index < count && index < callee.positional_count &&
         std::strcmp(keywords[index].name, callee.op->parameters[index].name) == 0) {
    ++index;
  }
  return index;
}

}  // namespace

void Composition::call(bool built_in, const char* name, const char* overload,
                       const opsmith_keyword* keywords, int count, const opsmith_view** results) {
  PyObject* op = find_op(built_in, name, overload);
  const Overload& callee = first_overload(op);
  Object held[OPSMITH_MAX_PARAMETERS];
  PyObject* arguments[OPSMITH_MAX_PARAMETERS + 1];
  bool has_array = false;
  for (int index = 0; index < count; ++index) {
    arguments[index] = (held[index] = to_object(keywords[index])).get();
    has_array |= is_instance(arguments[index], invocation_.library_->array_type);
  }
  // A call with no array follows the composed op to its library and device.
  if (!has_array) arguments[count] = invocation_.model_array();

  const int positional = count_positional(callee, keywords, count), total = count + !has_array;
  Object names;
  if (positional < total) names = Object(PyTuple_New(total - positional));
  for (int index = positional; index < total; ++index) {
    PyTuple_SET_ITEM(names.get(), index - positional,
                     keyword_name(callee, index < count ? keywords[index].name : "like").release());
  }
  PyObject* returned = call_inner(op, {arguments, positional, names.get()}, records_);
  if (!returned) pass_on_error();
  const Object owner(returned);
  for (int index = 0; index < callee.returned_count; ++index) {
    results[index] =
        &add_tensor(callee.returned_count == 1 ? returned : PyTuple_GET_ITEM(returned, index));
  }
}

void Composition::set_result(int result, const opsmith_view& view) {
  const Tensor& tensor = *find_tensor(view);
  PyObject*& target = invocation_.results_[result];
  if (!invocation_.call_.has_out()) {
    target = invocation_.keep(Object(Py_NewRef(tensor.array.get())));
  } else if (tensor.device != invocation_.device_) {
    throw Error(OPSMITH_VALUE_ERROR, argument_name("out") + " is on " + invocation_.device_.name() +
                                         ", but the result is on " + tensor.device.name());
  }
}

PyObject* Composition::find_op(bool built_in, const char* name, const char* overload) const {
  // The names are constants of the library, so their addresses will do as a key.
  std::vector<Overload::Callee>& callees = invocation_.overload_.callees;
  for (const Overload::Callee& callee : callees) {
    if (callee.name == name && callee.overload == overload && callee.built_in == built_in) {
      return callee.op.get();
    }
  }
  const Object library = built_in
                             ? Object(PyImport_ImportModule("opsmith.ops")).attribute("_library")
                             : Object(Py_NewRef(library_));
  Object op(PyObject_CallMethod(library.get(), "_op", "ss", name, overload));
  if (!has_type(op.get(), op_type())) {
    throw Error(OPSMITH_TYPE_ERROR, std::string("the op '") + name + "' has been replaced");
  }
  callees.push_back({built_in, name, overload, std::move(op)});
  return callees.back().op.get();
}

const Composition::Tensor* Composition::find_tensor(const opsmith_view& view) const {
  for (const Tensor& tensor : tensors_) {
    if (&tensor.view == &view) return &tensor;
  }
  return nullptr;
}

Object Composition::to_object(const opsmith_keyword& keyword) const {
  if (keyword.forwarded >= 0) return invocation_.value_of(keyword.forwarded);
  if (keyword.value.tag != OPSMITH_IS_TENSOR) return to_python(keyword.value, keyword.is_dtype);
  const auto& view = *static_cast<const opsmith_view*>(keyword.value.pointer);
  if (const Tensor* tensor = find_tensor(view)) return Object(Py_NewRef(tensor->array.get()));
  return invocation_.value_of(invocation_.call_.parameter_of(view));
}

const opsmith_view& Composition::add_tensor(PyObject* array) {
  if (array == Py_None) throw Error(OPSMITH_TYPE_ERROR, "needs a gradient that is absent");
  Tensor& tensor = tensors_.emplace_front(array);
  library_of(array)->read_result(array, tensor.view, tensor.device);
  return tensor.view;
}

}  // namespace opsmith::python
