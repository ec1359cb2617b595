// Small helpers over Python's C API. The call path avoids pybind11, which is slow to compile and
// costs more than a small call does.
#pragma once

#include "python/gil.h"

#include <initializer_list>
#include <string>
#include <utility>

namespace opsmith::python {

// Thrown when Python's error indicator is set.
struct PythonError {};

inline PyObject* checked(PyObject* result) {
  if (!result) throw PythonError{};
  return result;
}

// An owned reference.
class Object {
 public:
  Object() = default;
  // Takes over the result of a C API call, and throws if that failed.
  explicit Object(PyObject* result) : object_(checked(result)) {}
  Object(Object&& other) noexcept : object_(other.release()) {}
  Object& operator=(Object other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Object() {
    if (!object_) return;
    stop_if_ended();
    Py_DECREF(object_);
  }

  PyObject* get() const { return object_; }
  PyObject* release() { return std::exchange(object_, nullptr); }
  explicit operator bool() const { return object_; }

  Object attribute(const char* name) const;

 private:
  PyObject* object_ = nullptr;
};

// Python caches look-ups by the address of the name, and would keep each fresh copy alive.
inline Object attribute_name(const char* name) { return Object(PyUnicode_InternFromString(name)); }

inline Object attribute(PyObject* object, const char* name) {
  return Object(PyObject_GetAttr(object, attribute_name(name).get()));
}

inline bool has_attribute(PyObject* object, const char* name) {
  return PyObject_HasAttr(object, attribute_name(name).get());
}

inline Object Object::attribute(const char* name) const { return python::attribute(object_, name); }

// The last arguments go by the names in the tuple `keywords`.
inline Object call(PyObject* function, std::initializer_list<PyObject*> arguments = {},
                   PyObject* keywords = nullptr) {
  const size_t positional = arguments.size() - (keywords ? PyTuple_GET_SIZE(keywords) : 0);
  return Object(PyObject_Vectorcall(function, arguments.begin(), positional, keywords));
}

inline bool is_true(const Object& object) {
  if (object.get() == Py_False) return false;
  const int truth = PyObject_IsTrue(object.get());
  if (truth < 0) throw PythonError{};
  return truth;
}

inline int64_t to_int(const Object& object) {
  const int64_t value = PyLong_AsLongLong(object.get());
  if (value == -1 && PyErr_Occurred()) throw PythonError{};
  return value;
}

inline std::string to_text(PyObject* object) {
  const Object text(PyObject_Str(object));
  const Object bytes(PyUnicode_AsEncodedString(text.get(), "utf-8", "backslashreplace"));
  return PyBytes_AS_STRING(bytes.get());
}

inline std::string type_name(PyObject* object) {
  return object == Py_None ? "None" : Py_TYPE(object)->tp_name;
}

inline bool is_instance(PyObject* object, PyObject* type) {
  return PyObject_TypeCheck(object, reinterpret_cast<PyTypeObject*>(type));
}

inline bool has_type(PyObject* object, PyObject* type) {
  return Py_IS_TYPE(object, reinterpret_cast<PyTypeObject*>(type));
}

// For a PyMethodDef, whose flags tell what the function really takes.
template <class Function>
PyCFunction as_method(Function* function) {
  return reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function));
}

// The next two give references that are kept for good.
inline PyObject* intern(const char* text) { return checked(PyUnicode_InternFromString(text)); }

inline PyObject* keyword_names(const char* first, const char* second) {
  return checked(Py_BuildValue("(NN)", intern(first), intern(second)));
}

// A tuple of `values`, each divided by `unit`, which is a power of two.
inline Object int_tuple(const int64_t* values, int count, int64_t unit = 1) {
  const int shift = __builtin_ctzll(unit);
  Object tuple(PyTuple_New(count));
  for (int index = 0; index < count; ++index) {
    PyTuple_SET_ITEM(tuple.get(), index, checked(PyLong_FromLongLong(values[index] >> shift)));
  }
  return tuple;
}

// The module, if the program has imported it as far as defining `member`.
inline Object imported_module(const char* name, const char* member) {
  PyObject* module = PyDict_GetItemString(PyImport_GetModuleDict(), name);
  return module && has_attribute(module, member) ? Object(Py_NewRef(module)) : Object();
}

// For a destructor: runs a C API call while keeping any error that is on its way up.
template <class Step>
void clean_up(Step&& step) {
  stop_if_ended();
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  PyObject* result = step();
  if (!result) PyErr_WriteUnraisable(nullptr);
  Py_XDECREF(result);
  PyErr_Restore(type, value, traceback);
}

// Clears the error that is set, and returns its message.
inline std::string take_whole_error_text() {
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  Py_XDECREF(type);
  Py_XDECREF(traceback);
  return to_text(Object(value).get());
}

// The same, but only the first line.
inline std::string take_error_text() {
  const std::string text = take_whole_error_text();
  return text.substr(0, text.find('\n'));
}

}  // namespace opsmith::python
