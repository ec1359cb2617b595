// Python objects as the numbers and dtypes of a call. Each parser gives nothing for an object of
// another type, and throws core::Error for a bad value, with a message that follows its name.
#pragma once

#include "python/arrays.h"

namespace opsmith::python {

// A Python number, or a NumPy scalar.
bool parse_number(PyObject* object, core::Number& number);

// Anything with __index__, but a bool or a symbolic size.
std::optional<int64_t> parse_int(PyObject* object);

// A sequence of ints, or a lone int that is repeated `length` times if that is not 0. Returns the
// object that holds them.
Object parse_ints(PyObject* object, int length, opsmith_argument& argument);

// These set `library` to the one that the object belongs to, if any.
std::optional<opsmith_dtype> parse_dtype(PyObject* object, ArrayLibrary*& library);
std::optional<Device> parse_device(PyObject* object, ArrayLibrary*& library);

// The way back, for any value but a tensor. A dtype becomes its name.
Object to_python(const opsmith_argument& value, bool is_dtype);

// The UTF-8 of a str.
const char* parse_string(PyObject* object);

}  // namespace opsmith::python
