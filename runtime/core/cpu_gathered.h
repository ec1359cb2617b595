// Makes a small pointwise call one run. Copying an input whole takes less than planning its tiles.
#pragma once

#include <opsmith/abi.h>

#include "core/simd/kernels.h"

namespace opsmith::core {

// Whether `view`, once broadcast, has its elements in the same order as `model`.
bool in_order_of(const opsmith_view& view, const opsmith_view& model);

class Gathered {
 public:
  // Each gives a contiguous copy that lasts as long as this object, or null if there is no room.
  // The first has the shape and order of `model`, which is dense.
  char* add(const opsmith_view& input, opsmith_dtype dtype, const opsmith_view& model);
  char* add_vector(const char* data, opsmith_dtype given, int64_t step, opsmith_dtype dtype,
                   int64_t count);

 private:
  static constexpr int64_t kCapacity = 16 << 10;

  char* reserve(int64_t bytes);

  int64_t used_ = 0;
  alignas(kCacheLine) char bytes_[kCapacity];
};

}  // namespace opsmith::core
