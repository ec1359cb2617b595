#include "python/dlpack.h"

#include "core/error.h"
#include "core/layout.h"

namespace opsmith::python::dlpack {
namespace {

using core::Error;

Device device_of(const Tensor& tensor, PyObject* array) {
  if (tensor.device_type == kCpu || tensor.device_type == kCudaHost) return {Device::kCpu};
  if (tensor.device_type == kCuda || tensor.device_type == kCudaManaged) {
    return {tensor.device_index};
  }
  throw Error(OPSMITH_VALUE_ERROR, "is on the device " + to_text(attribute(array, "device").get()) +
                                       ", but must be on the CPU or an NVIDIA GPU");
}

}  // namespace

opsmith_dtype dtype_of(const Tensor& tensor) {
  for (int index = OPSMITH_DTYPE_COUNT - 1; index >= 0 && tensor.type_lanes == 1; --index) {
    const auto dtype = static_cast<opsmith_dtype>(index);
    if (static_cast<uint8_t>(core::kDtypeFacts[dtype].kind) == tensor.type_code &&
        8 * size_of(dtype) == tensor.type_bits) {
      return dtype;
    }
  }
  return OPSMITH_DTYPE_COUNT;
}

Device read(const Tensor& tensor, PyObject* array, opsmith_view& view) {
  if (tensor.ndim > OPSMITH_MAX_DIMS) {
    throw Error(OPSMITH_VALUE_ERROR, "has more than " + std::to_string(OPSMITH_MAX_DIMS) + " dims");
  }
  view.dtype = dtype_of(tensor);
  if (view.dtype == OPSMITH_DTYPE_COUNT) refuse_dtype(to_text(attribute(array, "dtype").get()));
  const int64_t size = tensor.type_bits / 8;
  view.ndim = tensor.ndim;
  for (int dim = 0; dim < view.ndim; ++dim) {
    view.shape[dim] = tensor.shape[dim];
    // The stride of a dim of size 1 is arbitrary, and may be too large to scale.
    if (tensor.strides && __builtin_mul_overflow(tensor.strides[dim], size, &view.strides[dim])) {
      view.strides[dim] = 0;
    }
  }
  if (!tensor.strides) core::lay_out_contiguous(view);
  if (!tensor.data && core::element_count(view) != 0) {
    throw Error(OPSMITH_TYPE_ERROR, "has no memory behind it");
  }
  view.data = static_cast<char*>(tensor.data) + (tensor.data ? tensor.byte_offset : 0);
  return device_of(tensor, array);
}

}  // namespace opsmith::python::dlpack
