// Shapes and strides.
#pragma once

#include <opsmith/abi.h>
#include <opsmith/scalar.h>

#include <algorithm>
#include <string>

namespace opsmith::core {

inline int64_t element_count(const opsmith_view& view) {
  uint64_t count = 1;  // Unsigned: sizes before a zero may overflow.
  for (int dim = 0; dim < view.ndim; ++dim) count *= static_cast<uint64_t>(view.shape[dim]);
  return static_cast<int64_t>(count);
}

// Leaves out the dims along which it repeats.
inline int64_t distinct_elements(const opsmith_view& view) {
  int64_t count = 1;
  for (int dim = 0; dim < view.ndim; ++dim) count *= view.strides[dim] ? view.shape[dim] : 1;
  return count;
}

inline bool has_negative_stride(const opsmith_view& view) {
  return std::any_of(view.strides, view.strides + view.ndim,
                     [](int64_t stride) { return stride < 0; });
}

inline bool same_shape(const opsmith_view& first, const opsmith_view& second) {
  if (first.ndim != second.ndim) return false;
  for (int dim = 0; dim < first.ndim; ++dim) {
    if (first.shape[dim] != second.shape[dim]) return false;
  }
  return true;
}

inline bool same_layout(const opsmith_view& first, const opsmith_view& second) {
  if (first.dtype != second.dtype || first.ndim != second.ndim) return false;
  for (int dim = 0; dim < first.ndim; ++dim) {
    if (first.shape[dim] != second.shape[dim]) return false;
    if (first.strides[dim] != second.strides[dim]) return false;
  }
  return true;
}

// In C order with no gaps. The stride of a dim of size 1 does not matter.
inline bool is_contiguous(const opsmith_view& view) {
  int64_t expected = size_of(view.dtype);
  for (int dim = view.ndim - 1; dim >= 0; --dim) {
    if (view.strides[dim] != expected && view.shape[dim] != 1) return false;
    expected *= view.shape[dim];
  }
  return true;
}

inline void copy_shape(opsmith_view& target, const opsmith_view& source) {
  target.ndim = source.ndim;
  // Written so that it stays a loop: a call to memcpy costs more than the usual few dims.
  for (int dim = 0; dim < source.ndim && source.shape[dim] >= 0; ++dim) {
    target.shape[dim] = source.shape[dim];
  }
}

inline void copy_view(opsmith_view& target, const opsmith_view& source) {
  target.data = source.data;
  target.dtype = source.dtype;
  target.ndim = source.ndim;
  // As in copy_shape, the second condition keeps it a loop.
  for (int dim = 0; dim < source.ndim && source.shape[dim] >= 0; ++dim) {
    target.shape[dim] = source.shape[dim];
    target.strides[dim] = source.strides[dim];
  }
}

inline bool broadcasts_to(const opsmith_view& view, const opsmith_view& domain) {
  const int added = domain.ndim - view.ndim;
  for (int dim = 0; added >= 0 && dim < view.ndim; ++dim) {
    if (view.shape[dim] != 1 && view.shape[dim] != domain.shape[added + dim]) return false;
  }
  return added >= 0;
}

// The stride with which `view` moves along a dim of `domain` that it is broadcast over.
inline int64_t broadcast_stride(const opsmith_view& view, const opsmith_view& domain, int dim) {
  const int own = dim - (domain.ndim - view.ndim);
  return own >= 0 && view.shape[own] != 1 ? view.strides[own] : 0;
}

// Grows `domain` to take in the shape of `view`. Returns false if they do not broadcast.
bool broadcast(opsmith_view& domain, const opsmith_view& view);

// These set the strides of a result from its shape and dtype. They return how many bytes it
// spans, and throw Error if that does not fit in 63 bits.
int64_t lay_out_contiguous(opsmith_view& result);
// Dense, in the dim order of `inputs`. The first input that tells two dims apart decides.
int64_t lay_out_like(opsmith_view& result, const opsmith_view* const* inputs, int count);
// From the strides in elements that it holds, which may leave gaps or overlap.
int64_t lay_out_ruled(opsmith_view& result);

// Whether the elements fill their span exactly, in some order of the dims.
bool is_dense(const opsmith_view& view);

// Such as "(2, 3)".
std::string describe_shape(const opsmith_view& view);

}  // namespace opsmith::core
