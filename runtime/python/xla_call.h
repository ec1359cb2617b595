// One call of an op by XLA. There is no Python in it, since XLA's threads do not hold the GIL.
#pragma once

#include <opsmith/cuda_abi.h>

#include <string>

#include "python/xla_abi.h"

namespace opsmith::xla {

// What a custom call's `op` attribute names.
struct Target {
  const opsmith_op* op = nullptr;
  // Null until the op is lowered for CUDA. An op that only copies or fills has no kernels.
  const opsmith_cuda_services* services = nullptr;
  const opsmith_cuda_op* kernels = nullptr;
};

// It keeps any CUDA kernels that an earlier target of this key had, unless it brings its own.
void add_target(const std::string& key, const Target& target);

// The two handlers, which serve every op. runtime/jax/lowering.py says what they are given.
Error* run_on_cpu(CallFrame* frame);
Error* run_on_cuda(CallFrame* frame);

}  // namespace opsmith::xla
