#include "core/cpu_gathered.h"

#include <utility>

#include "core/cast.h"
#include "core/copy.h"
#include "core/layout.h"

namespace opsmith::core {

bool in_order_of(const opsmith_view& view, const opsmith_view& model) {
  for (int dim = 0; dim < model.ndim; ++dim) {
    if (model.shape[dim] != 1 && broadcast_stride(view, model, dim) * size_of(model.dtype) !=
                                     model.strides[dim] * size_of(view.dtype)) {
      return false;
    }
  }
  return true;
}

char* Gathered::reserve(int64_t bytes) {
  if (bytes > kCapacity - used_) return nullptr;
  return bytes_ + std::exchange(used_, used_ + divide_up(bytes, kCacheLine) * kCacheLine);
}

char* Gathered::add_vector(const char* data, opsmith_dtype given, int64_t step, opsmith_dtype dtype,
                           int64_t count) {
  char* const target = reserve(count * size_of(dtype));
  if (target) convert(target, dtype, size_of(dtype), data, given, step, count);
  return target;
}

char* Gathered::add(const opsmith_view& input, opsmith_dtype dtype, const opsmith_view& model) {
  if (model.ndim == 1) {
    const int64_t step = broadcast_stride(input, model, 0);
    return add_vector(input.data, input.dtype, step, dtype, model.shape[0]);
  }
  const int64_t size = size_of(dtype);
  opsmith_view target;
  target.data = reserve(element_count(model) * size);
  if (!target.data) return nullptr;
  target.dtype = dtype;
  target.ndim = model.ndim;
  const int shift = __builtin_ctz(size_of(model.dtype));
  for (int dim = 0; dim < model.ndim; ++dim) {
    target.shape[dim] = model.shape[dim];
    target.strides[dim] = model.shape[dim] == 1 ? 0 : (model.strides[dim] >> shift) * size;
  }
  copy(target, input);
  return target.data;
}

}  // namespace opsmith::core
