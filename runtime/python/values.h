// Python objects as the numbers and dtypes of a call. Each parser gives nothing for an object of
// another type, and throws core::Error for a bad value, with a message that follows its name.
#pragma once

#include "python/arrays.h"

#include <forward_list>
#include <vector>

namespace opsmith::python {

// A Python number, or a NumPy scalar.
bool parse_number(PyObject* object, core::Number& number);

// Just a Python float, or an int of 64 bits.
inline bool parse_plain_number(PyObject* object, opsmith_argument& number) {
  if (PyFloat_CheckExact(object)) {
    number.tag = OPSMITH_IS_FLOAT;
    number.real = PyFloat_AS_DOUBLE(object);
    return true;
  }
  if (!PyLong_CheckExact(object)) return false;
  int overflow;
  number.tag = OPSMITH_IS_INT;
  number.integer = PyLong_AsLongLongAndOverflow(object, &overflow);
  number.real = static_cast<double>(number.integer);
  return !overflow;
}

// Anything with __index__, but a bool or a symbolic size.
bool parse_int(PyObject* object, int64_t& value);

// Holds the ints of a call's sequences, of which a few need no allocation.
class IntStorage {
 public:
  int64_t* take(size_t count) {
    if (count > std::size(first_) - used_) return others_.emplace_front(count).data();
    return first_ + std::exchange(used_, used_ + count);
  }

 private:
  size_t used_ = 0;
  std::forward_list<std::vector<int64_t>> others_;
  int64_t first_[32];
};

// A sequence of ints, or a lone int that is repeated `length` times if that is not 0.
bool parse_ints(PyObject* object, int length, IntStorage& storage, opsmith_argument& argument);

// These set `library` to the one that the object belongs to, if any.
std::optional<opsmith_dtype> parse_dtype(PyObject* object, ArrayLibrary*& library);
std::optional<Device> parse_device(PyObject* object, ArrayLibrary*& library);

// The way back, for any value but a tensor. A dtype becomes its name.
Object to_python(const opsmith_argument& value, bool is_dtype);

// The UTF-8 of a str.
const char* parse_string(PyObject* object);

}  // namespace opsmith::python
