#include "python/direct.h"

#include <algorithm>

namespace opsmith::python {
namespace {

void make_view(const Glance& array, opsmith_view& view) {
  view.data = array.data;
  view.dtype = array.dtype;
  view.ndim = array.ndim;
  for (int dim = 0; dim < array.ndim; ++dim) {
    view.shape[dim] = array.shape[dim];
    // The stride of a dim of size 1 is arbitrary, and may be too large to scale.
    view.strides[dim] = array.shape[dim] > 1 ? array.strides[dim] * array.stride_bytes : 0;
  }
}

}  // namespace

bool Glance::has_strides_of(const Glance& other) const {
  for (int dim = 0; dim < ndim; ++dim) {
    if (shape[dim] > 1 && strides[dim] * stride_bytes * other.size !=
                              other.strides[dim] * other.stride_bytes * size) {
      return false;
    }
  }
  return true;
}

bool Glance::is_permuted() const {
  int64_t expected = size;
  for (int found = 0; found < ndim; ++found) {
    int dim = 0;
    while (dim < ndim && !(shape[dim] > 1 && strides[dim] * stride_bytes == expected)) ++dim;
    if (dim == ndim) return false;
    expected *= shape[dim];
  }
  return true;
}

bool UnevenInputs::lay_out(const core::DirectCall& direct, opsmith_dtype dtype,
                           const Glance* inputs, Glance& target) {
  opsmith_view views[OPSMITH_MAX_OPERANDS];
  const opsmith_view* arrays[OPSMITH_MAX_OPERANDS];
  int count = 0;
  bool in_c_order = true;
  result_.dtype = target.dtype;
  result_.ndim = 0;
  for (int index = 0; index < direct.input_count(); ++index) {
    if (!inputs[index].data) continue;
    make_view(inputs[index], views[index]);
    if (!core::broadcast(result_, views[index])) return false;
    arrays[count++] = &views[index];
    in_c_order &= inputs[index].in_c_order;
  }
  if (!direct.suits(dtype, core::element_count(result_))) return false;
  in_c_order |= result_.ndim < 2 || !direct.follows_layout();
  in_c_order ? core::lay_out_contiguous(result_) : core::lay_out_like(result_, arrays, count);
  target.ndim = result_.ndim;
  target.shape = result_.shape;
  target.strides = in_c_order ? nullptr : result_.strides;
  target.in_c_order = in_c_order;
  return true;
}

bool UnevenInputs::gather(const core::DirectCall& direct, const Glance* inputs,
                          core::Gathered& gathered, opsmith_span& span) const {
  span.count = core::element_count(result_);
  for (int index = 0; index < direct.input_count(); ++index) {
    if (span.steps[index] == 0) continue;
    opsmith_view view;
    make_view(inputs[index], view);
    span.data[index] =
        core::in_order_of(view, result_) ? view.data : gathered.add(view, view.dtype, result_);
    if (!span.data[index]) return false;
  }
  return true;
}

bool bind_direct_numbers(const Overload& overload, const Arguments& given, opsmith_dtype dtype,
                         opsmith_argument* arguments, PyObject*& out) {
  const core::DirectCall& direct = overload.direct;
  if (given.count > overload.positional_count) return false;
  std::copy(direct.defaults().begin(), direct.defaults().end(), arguments);
  const Py_ssize_t total = given.count + (given.keywords ? PyTuple_GET_SIZE(given.keywords) : 0);
  const auto names = overload.names.begin();
  const int parameter_count = overload.op->parameter_count;
  uint64_t missing = direct.required();
  for (Py_ssize_t index = direct.input_count(); index < total; ++index) {
    Py_ssize_t place = index;
    if (index >= given.count) {
      PyObject* keyword = PyTuple_GET_ITEM(given.keywords, index - given.count);
      place = std::find(names + given.count, overload.names.end(), keyword) - names;
    }
    if (place == parameter_count) {
      out = given.values[index];
    } else if (place > parameter_count ||
               !parse_plain_number(given.values[index], arguments[place]) ||
               !direct.adapt_number(static_cast<int>(place), dtype, arguments[place])) {
      return false;
    } else {
      missing &= ~(uint64_t{1} << place);
    }
  }
  return !missing;
}

}  // namespace opsmith::python
