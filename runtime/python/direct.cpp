#include "python/direct.h"

#include <algorithm>

#include "core/cast.h"

namespace opsmith::python {

bool Glance::has_order_of(const Glance& other) const {
  for (int dim = 0; dim < ndim; ++dim) {
    if (strides[dim] * stride_bytes * other.size !=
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

char* Gathered::add(const Glance& array) {
  if (array.ndim != 1 || used_ + array.shape[0] * array.size > kCapacity) return nullptr;
  char* copy = bytes_ + std::exchange(used_, used_ + array.shape[0] * array.size);
  core::convert(copy, array.dtype, array.size, array.data, array.dtype,
                array.strides[0] * array.stride_bytes, array.shape[0]);
  return copy;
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
