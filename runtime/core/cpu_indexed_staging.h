// Buffers that stand in for an indexed kernel's operands, a block of positions at a time.
#pragma once

#include <opsmith/indexed_abi.h>
#include <opsmith/scalar.h>

#include "core/backend.h"
#include "core/cast.h"
#include "core/copy.h"
#include "core/cpu_loops.h"
#include "core/geometry.h"
#include "core/layout.h"

namespace opsmith::core {

// Converts the inputs of scalar code in SIMD. The kernel can convert as it loads, but takes two or
// three times as long then.
class StagedInputs {
 public:
  // The most positions in a span.
  static constexpr int64_t kBlock = 1024;
  // An index and a value. The kernel converts any others.
  static constexpr int kMost = 2;

  struct Buffers {
    alignas(64) char of[kMost][kBlock * sizeof(int64_t)];
  };

  // Chooses the inputs, and points their `views` at ones that have the kernel's dtypes.
  void plan(const Work& work, const Geometry& geometry, const opsmith_view** views) {
    geometry_ = &geometry;
    if (geometry.shape[0] < kShortestRun) return;
    for (int index = 0; index < work.op->operand_count && count_ < kMost; ++index) {
      const Operand& operand = work.operands[index];
      const bool moves = geometry.strides[index][0] != 0;
      if (!operand.view || operand.view->dtype == operand.dtype || !moves ||
          work.op->operands[index].subscripts > 0) {
        continue;
      }
      Input& input = inputs_[count_++];
      input.operand = index;
      input.given = operand.view->dtype;
      copy_view(input.view, *operand.view);
      input.view.dtype = operand.dtype;
      views[index] = &input.view;
    }
  }

  bool any() const { return count_ > 0; }

  // Fills the buffers from where the span points, and points it at them instead.
  void stage(opsmith_indexed_span& span, Buffers& buffers) const {
    for (int place = 0; place < count_; ++place) {
      const Input& input = inputs_[place];
      const int index = input.operand;
      const int64_t* strides = geometry_->strides[index];
      const int64_t size = size_of(input.view.dtype), row_bytes = span.count * size;
      for (int64_t row = 0; row < span.rows; ++row) {
        convert(buffers.of[place] + row * row_bytes, input.view.dtype, size,
                span.data[index] + (row ? row * strides[1] : 0), input.given, strides[0],
                span.count);
      }
      span.data[index] = buffers.of[place];
      span.steps[index] = size;
      span.row_steps[index] = row_bytes;
    }
  }

 private:
  static constexpr int64_t kShortestRun = 16;

  struct Input {
    int operand;
    opsmith_dtype given;
    opsmith_view view;
  };

  const Geometry* geometry_;
  Input inputs_[kMost];
  int count_ = 0;
};

// Takes the stores of lanes that are strided in a result, and then transposes them into place.
// Stored lane by lane, rows that lie a power of two apart would push each other out of the cache.
class StagedOutput {
 public:
  struct Extent {
    int64_t size;
    int64_t step;
  };

  // Whether the kernel overwrites each element of the operand.
  static bool suits(const Work& work, int operand) {
    const opsmith_operand& declared = work.op->operands[operand];
    const opsmith_result& result = work.op->results[declared.source];
    return declared.role == OPSMITH_OUTPUT && declared.anchored && declared.subscripts == 0 &&
           !result.filled && result.mutates < 0 && result.gradient_of < 0;
  }

  StagedOutput(const Work& work, int operand) : operand_(operand) {
    tile_.dtype = target_.dtype = work.operands[operand].dtype;
    tile_.ndim = target_.ndim = 3;
  }

  // At a block of the result. Each of its rows is held as `period` lines, which take its elements
  // in turn.
  void aim(char* data, Extent rows, Extent columns, int64_t period) {
    const int64_t size = size_of(tile_.dtype), length = columns.size / period;
    const Dim dims[] = {{rows.size, rows.step, columns.size * size},
                        {length, columns.step * period, size},
                        {period, columns.step, length * size}};
    for (int dim = 0; dim < tile_.ndim; ++dim) {
      tile_.shape[dim] = target_.shape[dim] = dims[dim].size;
      target_.strides[dim] = dims[dim].target;
      tile_.strides[dim] = dims[dim].source;
    }
    target_.data = data;
    tile_.data = memory_.at_least(rows.size * columns.size * size);
  }

  // Gives the span the steps of the buffer, and returns where a line starts in it.
  char* redirect(opsmith_indexed_span& span, int64_t line) const {
    span.row_steps[operand_] = tile_.strides[0];
    span.steps[operand_] = tile_.strides[1];
    return tile_.data + line * tile_.strides[2];
  }

  void send() const { copy(target_, tile_); }

 private:
  const int operand_;
  Memory memory_;
  opsmith_view tile_;
  opsmith_view target_;
};

}  // namespace opsmith::core
