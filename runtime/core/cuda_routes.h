// Chooses the kernels that serve a layout, and launches them. Failures throw Error.
#pragma once

#include <opsmith/cuda_abi.h>

#include "core/backend.h"
#include "core/geometry.h"

namespace opsmith::core {

void check_cuda(opsmith_cuda_error error);
// Refuses more subscripted dims than a launch holds.
void check_axes(int count);

uint64_t bits_of(const char* element, int size);

inline bool has_memory(const opsmith_cuda_operand& operand) {
  return operand.mode != OPSMITH_CUDA_IMMEDIATE && operand.mode != OPSMITH_CUDA_DISCARDED;
}

// It lasts until the call ends.
char* allocate_bytes(Host& host, int64_t bytes);

int first_output(const opsmith_op& op);

// Of the wanted operands, the one that is broadcast least. An output wins a tie.
int largest_operand(const Geometry& geometry, const opsmith_op& op,
                    bool (*wanted)(const opsmith_operand&));

// No domain or view may be empty.
class CudaRouter {
 public:
  CudaRouter(const opsmith_cuda_services& services, void* stream,
             const opsmith_cuda_outbox& outbox = {});

  void pointwise(const Work& work, const opsmith_cuda_kernels& kernels);
  // Fills too, and takes an empty domain. With `in_order` it runs the ordered kernel.
  void indexed(const Work& work, const opsmith_cuda_kernels& kernels, bool in_order);
  // Takes empty rows, but there must be some.
  void rowwise(const Work& work, const opsmith_cuda_kernels& kernels, Host& host, int device);
  void copy(const opsmith_view& target, const opsmith_view& source);
  void fill(const opsmith_view& target, const Element& value);
  // `totals` broadcasts to `terms`. Of `copies`, only what describes the totals' copies is set.
  void add_terms(const opsmith_view& totals, const opsmith_view& terms,
                 const opsmith_cuda_sums& copies);
  void find_range(const opsmith_view& integers);

 private:
  // Adds an operand that has `rank` dims in the geometry.
  void add(Geometry& geometry, const Operand& operand, int rank);
  void start(const opsmith_cuda_kernel& kernel);

  bool map_packs(Geometry& piece, const opsmith_cuda_kernels& kernels, int inputs);
  void map_elements(Geometry& piece, const opsmith_cuda_kernel& kernel, int inputs);
  void merge_elements(Geometry& geometry);
  bool transpose_packs(Geometry& piece);
  bool write_rows(Geometry& positions, const Work& work, const opsmith_cuda_kernel& kernel);
  bool move_runs(Geometry& piece, const opsmith_op& op, const opsmith_cuda_kernel& kernel);
  void write_in_order(Geometry& positions, const Work& work, const opsmith_cuda_kernel& kernel);

  const opsmith_cuda_services& services_;
  const int64_t limit_;
  opsmith_cuda_launch launch_{};
};

}  // namespace opsmith::core
