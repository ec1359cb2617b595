// The Python side of core::DirectCall. It is compiled for each array library, which gives it:
//
//   peek(object, glance)   Looks at a plain array on the CPU, or says no. It leaves every complaint
//                          to the general call.
//   permits(overload, arrays, count)
//                          The checks that are too slow to make before the rest is known to suit.
//   is_writable(array)     Whether it may be `out=`.
//   make(glance)           A new array like that, whose data it sets. Its strides are in bytes,
//                          or null for C order.
#pragma once

#include "python/invocation.h"

#include <cstring>

#include "core/layout.h"
#include "python/values.h"

namespace opsmith::python {

// An array as its library holds it, which is quicker to get than a view.
struct Glance {
  char* data;
  opsmith_dtype dtype;
  int size;  // Of an element.
  int ndim;
  bool in_c_order;
  const int64_t *shape, *strides;
  int stride_bytes;  // What a stride counts.

  int64_t element_count() const {
    uint64_t count = 1;
    for (int dim = 0; dim < ndim; ++dim) count *= static_cast<uint64_t>(shape[dim]);
    return static_cast<int64_t>(count);
  }

  bool has_shape_of(const Glance& other) const {
    for (int dim = 0; ndim == other.ndim && dim < ndim; ++dim) {
      if (shape[dim] != other.shape[dim]) return false;
    }
    return ndim == other.ndim;
  }

  // For an array of the same shape.
  bool has_order_of(const Glance& other) const;
  // Whether it is dense, and has no dim of size 1, whose stride would say nothing.
  bool is_permuted() const;
};

// Contiguous copies of strided vectors.
class Gathered {
 public:
  // Gives null if the array is no vector, or there is no room.
  char* add(const Glance& array);

 private:
  static constexpr int64_t kCapacity = 2 << 10;

  int64_t used_ = 0;
  char bytes_[kCapacity];
};

// Sets `arguments` to the defaults, and to the plain numbers that follow the inputs.
bool bind_direct_numbers(const Overload& overload, const Arguments& given, opsmith_dtype dtype,
                         opsmith_argument* arguments, PyObject*& out);

// The result, or null if the call does not suit.
template <class Library>
PyObject* run_directly(Library& library, const Overload& overload, const Arguments& given) {
  const core::DirectCall& direct = overload.direct;
  const int leading = direct.leading_input(), last = direct.input_count();
  Glance model;
  if (!library.peek(given.values[leading], model)) return nullptr;
  const opsmith_dtype dtype = model.dtype;
  opsmith_span span;
  span.count = model.element_count();
  if (!direct.suits(dtype, span.count)) return nullptr;
  const bool in_c_order = model.in_c_order || model.ndim == 1;
  if (!in_c_order && !(direct.follows_layout() && model.is_permuted())) return nullptr;
  const auto is_in_step = [&](const Glance& array) {
    return in_c_order ? array.in_c_order : array.has_order_of(model);
  };

  core::Element repeated[OPSMITH_MAX_OPERANDS];
  PyObject* arrays[OPSMITH_MAX_OPERANDS];
  int array_count = 0;
  Gathered gathered;
  for (int index = 0; index < last; ++index) {
    PyObject* object = given.values[index];
    Glance other;
    const bool is_array = index == leading || library.peek(object, other);
    const Glance& input = index == leading ? model : other;
    if (is_array && input.dtype != direct.dtype_of(index, dtype)) return nullptr;
    if (is_array) arrays[array_count++] = object;
    if (is_array && (index == leading || input.has_shape_of(model))) {
      span.data[index] = is_in_step(input) ? input.data : gathered.add(input);
      span.steps[index] = input.size;
      if (!span.data[index]) return nullptr;
      continue;
    }
    span.data[index] = repeated[index].bytes;
    span.steps[index] = 0;
    if (is_array) {
      if (input.ndim > 0 || !direct.repeats_as_it_is(input.dtype)) return nullptr;
      std::memcpy(repeated[index].bytes, input.data, input.size);
    } else if (opsmith_argument number;
               !parse_plain_number(object, number) ||
               !direct.convert_number(index, dtype, number, repeated[index])) {
      return nullptr;
    }
  }

  PyObject* out = nullptr;
  opsmith_argument arguments[OPSMITH_MAX_PARAMETERS];
  span.arguments = direct.defaults().data();
  if (given.keywords || given.count > last || direct.required()) {
    if (!bind_direct_numbers(overload, given, dtype, arguments, out)) return nullptr;
    span.arguments = arguments;
  }
  if (!library.permits(overload, arrays, array_count)) return nullptr;

  Glance target = model;
  Object result;
  if (out) {
    if (!library.peek(out, target) || !library.is_writable(out) ||
        target.dtype != direct.dtype_of(last, dtype) || !target.has_shape_of(model) ||
        !is_in_step(target)) {
      return nullptr;
    }
    result = Object(Py_NewRef(out));
  } else {
    target.dtype = direct.dtype_of(last, dtype);
    if (target.dtype != dtype) target.size = size_of(target.dtype);
    int64_t strides[OPSMITH_MAX_DIMS];
    for (int dim = 0; !in_c_order && dim < model.ndim; ++dim) {
      strides[dim] = model.strides[dim] * model.stride_bytes / model.size * target.size;
    }
    target.strides = in_c_order ? nullptr : strides;
    result = library.make(target);
  }
  span.data[last] = target.data;
  span.steps[last] = target.size;
  if (out && !direct.is_safe(span)) return nullptr;
  direct.run(dtype, span);
  return result.release();
}

}  // namespace opsmith::python
