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

#include "core/cpu_gathered.h"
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
  bool has_order_of(const Glance& other) const {
    return other.in_c_order ? in_c_order : has_strides_of(other);
  }
  bool has_strides_of(const Glance& other) const;
  // Whether it is dense, and has no dim of size 1, whose stride would say nothing.
  bool is_permuted() const;
};

// For inputs that differ in shape or order, or have gaps. One that is a number has null data.
class UnevenInputs {
 public:
  // Gives `target`, which has its dtype, the shape and strides that the general call would. Says no
  // if the inputs do not broadcast, or make too many elements.
  bool lay_out(const core::DirectCall& direct, opsmith_dtype dtype, const Glance* inputs,
               Glance& target);
  // Points `span` at a copy of each input that is not in the result's order, if there is room.
  bool gather(const core::DirectCall& direct, const Glance* inputs, core::Gathered& gathered,
              opsmith_span& span) const;

 private:
  opsmith_view result_;
};

// Sets `arguments` to the defaults, and to the plain numbers that follow the inputs.
bool bind_direct_numbers(const Overload& overload, const Arguments& given, opsmith_dtype dtype,
                         opsmith_argument* arguments, PyObject*& out);

// The result, or null if the call does not suit.
template <class Library>
PyObject* run_directly(Library& library, const Overload& overload, const Arguments& given) {
  const core::DirectCall& direct = overload.direct;
  const int leading = direct.leading_input(), last = direct.input_count();
  Glance inputs[OPSMITH_MAX_OPERANDS];
  const Glance& model = inputs[leading];
  if (!library.peek(given.values[leading], inputs[leading])) return nullptr;
  const opsmith_dtype dtype = model.dtype;
  opsmith_span span;
  span.count = model.element_count();
  if (!direct.suits(dtype, span.count)) return nullptr;
  const bool in_c_order = model.in_c_order || model.ndim == 1;
  // Whether the result can take its shape and order from the model, and the inputs share them.
  bool is_even = in_c_order || (direct.follows_layout() && model.is_permuted());

  core::Element repeated[OPSMITH_MAX_OPERANDS];
  PyObject* arrays[OPSMITH_MAX_OPERANDS];
  int array_count = 0;
  core::Gathered gathered;
  for (int index = 0; index < last; ++index) {
    PyObject* object = given.values[index];
    Glance& input = inputs[index];
    span.data[index] = repeated[index].bytes;
    span.steps[index] = 0;
    if (index != leading && !library.peek(object, input)) {
      input.data = nullptr;
      opsmith_argument number;
      if (!parse_plain_number(object, number) ||
          !direct.convert_number(index, dtype, number, repeated[index])) {
        return nullptr;
      }
      continue;
    }
    if (input.dtype != direct.dtype_of(index, dtype)) return nullptr;
    arrays[array_count++] = object;
    const bool is_alike = index == leading || input.has_shape_of(model);
    if (!is_alike && input.element_count() == 1) {
      repeated[index] = direct.repeat_element(input.data, input.dtype);
      is_even &= input.ndim <= model.ndim;
      continue;
    }
    span.data[index] = input.data;
    span.steps[index] = input.size;
    if (is_alike && input.ndim == 1 && !input.in_c_order) {
      const int64_t step = input.strides[0] * input.stride_bytes;
      span.data[index] =
          gathered.add_vector(input.data, input.dtype, step, input.dtype, span.count);
      if (!span.data[index]) return nullptr;
    } else if (index != leading) {
      is_even = is_even && is_alike && (input.ndim == 1 || input.has_order_of(model));
    }
  }

  PyObject* out = nullptr;
  opsmith_argument arguments[OPSMITH_MAX_PARAMETERS];
  span.arguments = direct.defaults().data();
  if (given.keywords || given.count > last || direct.required()) {
    if (!bind_direct_numbers(overload, given, dtype, arguments, out)) return nullptr;
    span.arguments = arguments;
  }

  const opsmith_dtype written_dtype = direct.dtype_of(last, dtype);
  const int size = written_dtype == dtype ? model.size : size_of(written_dtype);
  Glance target{nullptr, written_dtype, size, model.ndim, in_c_order, model.shape, nullptr, 1};
  int64_t strides[OPSMITH_MAX_DIMS];
  UnevenInputs uneven;
  if (!is_even) {
    if (!uneven.lay_out(direct, dtype, inputs, target)) return nullptr;
  } else if (!in_c_order) {
    for (int dim = 0; dim < model.ndim; ++dim) {
      strides[dim] = model.strides[dim] * model.stride_bytes / model.size * size;
    }
    target.strides = strides;
  }
  if (out) {
    Glance written;
    if (!library.peek(out, written) || !library.is_writable(out) || written.dtype != target.dtype ||
        !written.has_shape_of(target) || !written.has_order_of(target)) {
      return nullptr;
    }
    target.data = written.data;
  }
  if (!library.permits(overload, arrays, array_count)) return nullptr;
  if (!is_even && !uneven.gather(direct, inputs, gathered, span)) return nullptr;

  Object result = out ? Object(Py_NewRef(out)) : library.make(target);
  span.data[last] = target.data;
  span.steps[last] = target.size;
  if (out && !direct.is_safe(span)) return nullptr;
  direct.run(dtype, span);
  return result.release();
}

}  // namespace opsmith::python
