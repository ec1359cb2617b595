// Runs a pointwise or rowwise call whose kernel cannot store some gradient itself.
//
// The domain is cut into slabs, whose terms fit the second-level cache. After each slab another
// kernel adds them to the totals, or converts them. A row is never cut.
#pragma once

#include <functional>
#include <vector>

#include "core/cuda_routes.h"

namespace opsmith::core {

class CudaSlabs {
 public:
  static bool are_needed(const Work& work);

  CudaSlabs(const Work& work, Host& host, const opsmith_cuda_services& services, void* stream);

  // `launch` gets work in which every output is stored as it is declared, or is discarded.
  void run(const std::function<void(const Work&)>& launch);

 private:
  // Where a few totals would leave the GPU idle, teams add to copies of them instead.
  struct Copies {
    int64_t count = 0;  // Until the first slab decides.
    char* data = nullptr;
  };

  void cut();
  void select(const int64_t* starts);
  void shape_terms(int operand, opsmith_view& terms) const;
  void add_terms(int operand);
  void plan_copies(int result, const opsmith_view& terms, const opsmith_view& totals);
  void merge_copies(int result);
  opsmith_view view_of_copies(int result) const;
  CudaRouter router() const { return CudaRouter(services_, stream_); }

  const Work& work_;
  Host& host_;
  const opsmith_cuda_services& services_;
  void* const stream_;
  const opsmith_view* leader_;       // Terms are laid out in its order.
  int64_t sizes_[OPSMITH_MAX_DIMS];  // Of a whole slab.
  Work slab_;
  opsmith_view domain_;
  // By operand: its part of the slab, and where the kernel puts its terms if it is staged.
  std::vector<opsmith_view> parts_, terms_;
  Copies copies_[OPSMITH_MAX_RESULTS];
};

}  // namespace opsmith::core
