// The back end that runs kernels on this machine's CPUs.
#pragma once

#include "core/backend.h"

namespace opsmith::core {

// A contiguous run of fewer elements is one call of the kernel, whatever the op costs.
constexpr int64_t kShortestSharedRun = 1024;

class CpuBackend : public Backend {
 public:
  bool is_host() const override { return true; }
  opsmith_fault pointwise(const Work& work, Host& host) override;
  opsmith_fault indexed(const Work& work) override;
  opsmith_fault rowwise(const Work& work, Host& host) override;
  void dispatch(const opsmith_op& op, int variant, opsmith_dispatch& call) override;
  void copy(const opsmith_view& target, const opsmith_view& source) override;
  void fill(const opsmith_view& target, const Element& value) override;
  Range find_range(const opsmith_view& integers) override;
};

}  // namespace opsmith::core
