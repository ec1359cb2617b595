// Cuts a loop nest into boxes of consecutive positions.
#pragma once

#include <algorithm>
#include <optional>

#include "core/copy_nest.h"
#include "core/cpu_sums.h"
#include "core/geometry.h"

namespace opsmith::core {

// `unit` is a power of two.
inline int64_t round_up(int64_t count, int64_t unit) { return (count + unit - 1) & -unit; }

// A box has the whole of the inner dims, a piece of the next, and one place in each of the rest.
class Cut {
 public:
  struct Box {
    int64_t first;
    int64_t size;
    int64_t offsets[OPSMITH_MAX_OPERANDS];
  };

  Cut() = default;

  // The whole of a nest that has one dim.
  explicit Cut(const Geometry& nest) : nest_(&nest), piece_(nest.shape[0]), count_(piece_ > 0) {}

  // Boxes have about `goal` positions, and pieces of dim 0 are multiples of `unit`.
  Cut(const Geometry& nest, int64_t goal, int64_t unit) : nest_(&nest) {
    while (dim_ + 1 < nest.ndim && 2 * inner_ * nest.shape[dim_] <= goal) {
      inner_ *= nest.shape[dim_++];
    }
    const int64_t whole = piece_ = nest.shape[dim_];
    if (inner_ * whole > goal) {
      piece_ = divide_up(whole, divide_up(whole, std::max<int64_t>(goal / inner_, 1)));
      if (dim_ == 0) piece_ = std::min(round_up(piece_, unit), whole);
      pieces_ = divide_up(whole, piece_);
    }
    count_ = whole == 0 ? 0 : pieces_;
    for (int dim = dim_ + 1; dim < nest.ndim; ++dim) count_ *= nest.shape[dim];
  }

  int64_t count() const { return count_; }
  // A box has one of these two sizes.
  int64_t largest() const { return inner_ * piece_; }
  int64_t least() const { return inner_ * (nest_->shape[dim_] - (pieces_ - 1) * piece_); }

  TileGrid grid() const {
    TileGrid grid;
    for (int& dim = grid.ndim; dim < nest_->ndim; ++dim) {
      grid.counts[dim] = dim < dim_ ? 1 : dim == dim_ ? pieces_ : nest_->shape[dim];
    }
    return grid;
  }

  void find(int64_t number, Box& box) const {
    const int operands = nest_->operand_count;
    int64_t outer = number < pieces_ ? 0 : number / pieces_;
    const int64_t start = (number - outer * pieces_) * piece_;
    box.first = (outer * nest_->shape[dim_] + start) * inner_;
    box.size = std::min(piece_, nest_->shape[dim_] - start) * inner_;
    for (int k = 0; k < operands; ++k) box.offsets[k] = start * nest_->strides[k][dim_];
    for (int dim = dim_ + 1; outer > 0; outer /= nest_->shape[dim++]) {
      const int64_t place = outer % nest_->shape[dim];
      for (int k = 0; k < operands; ++k) box.offsets[k] += place * nest_->strides[k][dim];
    }
  }

  // What an operand moves by from each position of a box to the next, if that is even.
  std::optional<int64_t> stride_of(int operand) const {
    const int64_t* strides = nest_->strides[operand];
    for (int dim = 0; dim < dim_; ++dim) {
      if (strides[dim] * nest_->shape[dim] != strides[dim + 1]) return std::nullopt;
    }
    return strides[0];
  }

  // What an operand moves by from one box to the next, as a rule.
  int64_t step_of(int operand) const {
    const int64_t* strides = nest_->strides[operand];
    if (pieces_ > 1) return piece_ * strides[dim_];
    return dim_ + 1 < nest_->ndim ? strides[dim_ + 1] : 0;
  }

  // Calls visit(size, stride) for each dim of a box of `size` positions, innermost first.
  template <class Visit>
  void for_each_dim(int operand, int64_t size, Visit&& visit) const {
    for (int dim = 0; dim < dim_; ++dim) visit(nest_->shape[dim], nest_->strides[operand][dim]);
    visit(size / inner_, nest_->strides[operand][dim_]);
  }

 private:
  const Geometry* nest_ = nullptr;
  int dim_ = 0;
  int64_t inner_ = 1;
  int64_t piece_ = 0;
  int64_t pieces_ = 1;
  int64_t count_ = 0;
};

}  // namespace opsmith::core
