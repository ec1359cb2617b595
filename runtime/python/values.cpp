#include "python/values.h"

#include <cstring>

#include "core/error.h"

namespace opsmith::python {
namespace {

using core::Error;

void parse_python_int(PyObject* object, opsmith_argument& value) {
  int overflow;
  value.integer = PyLong_AsLongLongAndOverflow(object, &overflow);
  value.tag = PyBool_Check(object) ? OPSMITH_IS_BOOL : OPSMITH_IS_INT;
  value.real = static_cast<double>(value.integer);
  if (!overflow) return;
  value.tag = OPSMITH_IS_FLOAT;
  value.real = PyLong_AsDouble(object);
  if (PyErr_Occurred()) throw Error(OPSMITH_VALUE_ERROR, "is out of range: " + take_error_text());
}

// Clears the error of an object that merely is of the wrong type.
void forgive_type_error() {
  if (!PyErr_ExceptionMatches(PyExc_TypeError)) throw PythonError{};
  PyErr_Clear();
}

}  // namespace

bool parse_number(PyObject* object, core::Number& number) {
  number.weak = true;
  if (PyLong_Check(object)) {
    parse_python_int(object, number.value);
    number.dtype = PyBool_Check(object) ? OPSMITH_BOOL : OPSMITH_INT64;
  } else if (PyFloat_Check(object)) {
    number.value.tag = OPSMITH_IS_FLOAT;
    number.value.real = PyFloat_AS_DOUBLE(object);
    number.dtype = OPSMITH_FLOAT64;
  } else {
    const Object unwrapped = unwrap_numpy_scalar(object);
    return unwrapped && parse_number(unwrapped.get(), number);
  }
  return true;
}

bool parse_int(PyObject* object, int64_t& value) {
  if (!PyLong_CheckExact(object)) {
    if (PyBool_Check(object) || !PyIndex_Check(object)) return false;
    // Reading a symbolic size would tie the traced program to its present value.
    if (std::strcmp(Py_TYPE(object)->tp_name, "SymInt") == 0) return false;
  }
  int overflow;
  value = PyLong_AsLongLongAndOverflow(object, &overflow);
  if (overflow) throw Error(OPSMITH_VALUE_ERROR, "does not fit in 64 bits");
  if (value != -1 || !PyErr_Occurred()) return true;
  forgive_type_error();
  return false;
}

bool parse_ints(PyObject* object, int length, IntStorage& storage, opsmith_argument& argument) {
  if (PyUnicode_Check(object) || PyBytes_Check(object)) return false;
  Object items;
  if (PyTuple_CheckExact(object)) {
    items = Object(Py_NewRef(object));
  } else if (!PyLong_CheckExact(object) && PySequence_Check(object)) {
    // A tuple, since an item's __index__ could change a list.
    PyObject* tuple = PySequence_Tuple(object);
    if (tuple) items = Object(tuple);
    if (!tuple) forgive_type_error();
  }
  if (!items && length == 0) return false;
  const Py_ssize_t count = items ? PyTuple_GET_SIZE(items.get()) : length;
  int64_t* values = storage.take(count);
  for (Py_ssize_t index = 0; index < count; ++index) {
    if (!parse_int(items ? PyTuple_GET_ITEM(items.get(), index) : object, values[index])) {
      return false;
    }
  }
  argument.tag = OPSMITH_IS_INTS;
  argument.integer = count;
  argument.pointer = values;
  return true;
}

std::optional<opsmith_dtype> parse_dtype(PyObject* object, ArrayLibrary*& library) {
  if (const char* name = parse_string(object)) {
    for (int index = 0; index < OPSMITH_DTYPE_COUNT; ++index) {
      const auto dtype = static_cast<opsmith_dtype>(index);
      const char* known = core::dtype_name(dtype);
      if (*name == *known && std::strcmp(name, known) == 0) return dtype;
    }
    refuse_dtype("'" + std::string(name) + "'");
  }
  const auto* type = reinterpret_cast<PyTypeObject*>(object);
  if (type == &PyBool_Type) return OPSMITH_BOOL;
  if (type == &PyLong_Type) return OPSMITH_INT64;
  if (type == &PyFloat_Type) return OPSMITH_FLOAT64;
  if (type == &PyComplex_Type) refuse_dtype("complex");
  std::optional<opsmith_dtype> dtype;
  library = find_library([&](ArrayLibrary& owner) { return dtype = owner.parse_dtype(object); });
  return dtype;
}

std::optional<Device> parse_device(PyObject* object, ArrayLibrary*& library) {
  if (const char* name = parse_string(object)) return parse_device_name(name);
  std::optional<Device> device;
  library = find_library([&](ArrayLibrary& owner) { return device = owner.parse_device(object); });
  return device;
}

Object to_python(const opsmith_argument& value, bool is_dtype) {
  switch (value.tag) {
    case OPSMITH_IS_BOOL:
      return Object(PyBool_FromLong(value.integer != 0));
    case OPSMITH_IS_INT:
      if (!is_dtype) return Object(PyLong_FromLongLong(value.integer));
      return Object(PyUnicode_FromString(core::dtype_name(opsmith_dtype(value.integer))));
    case OPSMITH_IS_FLOAT:
      return Object(PyFloat_FromDouble(value.real));
    case OPSMITH_IS_INTS:
      return int_tuple(static_cast<const int64_t*>(value.pointer), static_cast<int>(value.integer));
    case OPSMITH_IS_STRING:
      return Object(PyUnicode_FromString(static_cast<const char*>(value.pointer)));
    default:
      return Object(Py_NewRef(Py_None));
  }
}

const char* parse_string(PyObject* object) {
  if (!PyUnicode_Check(object)) return nullptr;
  Py_ssize_t size;
  const char* text = PyUnicode_AsUTF8AndSize(object, &size);
  if (!text) throw Error(OPSMITH_VALUE_ERROR, "is not valid text: " + take_error_text());
  if (std::memchr(text, '\0', size)) throw Error(OPSMITH_VALUE_ERROR, "holds a null character");
  return text;
}

}  // namespace opsmith::python
