// What the hand-written pointwise bodies of the services have in common.
#pragma once

#include <opsmith/body.h>

#include <opsmith/cuda/pointwise.cuh>

namespace opsmith::cuda {

template <class... Types>
struct ServiceBody {
  using Operands = TypeList<Types...>;
  static constexpr int kInputs = sizeof...(Types) - 1, kCost = 1;
  static constexpr bool kCanFault = false, kHasLoops = false;
  static constexpr uint32_t kIndices = 0, kMovedBits = 0, kGradients = 0;
};

const opsmith_cuda_kernels* find_copies(opsmith_dtype target, opsmith_dtype source);
const opsmith_cuda_movers* find_movers(int32_t element_size);
opsmith_cuda_error launch_add_terms(const opsmith_cuda_launch* launch);

}  // namespace opsmith::cuda
