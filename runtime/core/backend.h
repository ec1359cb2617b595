// What a checked and allocated call asks of a device. Failures throw Error.
#pragma once

#include <opsmith/abi.h>

#include "core/host.h"
#include "core/layout.h"

namespace opsmith::core {

inline bool reads(const opsmith_operand& operand) {
  return operand.role == OPSMITH_INPUT || operand.role == OPSMITH_VIEWED_INPUT;
}

inline bool writes(const opsmith_operand& operand) {
  return operand.role == OPSMITH_OUTPUT || operand.role == OPSMITH_VIEWED_OUTPUT;
}

// One element, of any dtype.
struct Element {
  alignas(8) char bytes[8];
};

// What becomes of the values that a pointwise or rowwise kernel gives for an output.
enum class Use : uint8_t {
  kStored,
  kSummed,    // They are added to the view, which may broadcast, and is of the result's Totals.
  kDiscarded  // The view is zero-dim, and has no memory.
};

// Where the terms of a gradient are summed.
struct Totals {
  // Zeros of float32 or float64, dense and ascending. Null for a result that is not summed.
  const opsmith_view* view;
  // The terms are many and float64 too, so the back end must make up for rounding errors.
  bool compensates;
};

struct Operand {
  // Not yet broadcast. Null for a coordinate. No input overlaps an output, but that a pointwise
  // input may be the very same elements.
  const opsmith_view* view;
  // What the kernel declares. The view of an input or a gradient may differ, and is converted.
  opsmith_dtype dtype;
  // The view is zero-dim and in host memory, whatever the device: a Python number, a CPU scalar
  // tensor beside GPU tensors, or the zero of an absent optional. In a pointwise op it already
  // has the type in which kernels take a repeated value (see opsmith_span).
  bool immediate;
  Use use;

  Operand() {}
  Operand(const opsmith_view* view, opsmith_dtype dtype, bool immediate)
      : view(view), dtype(dtype), immediate(immediate), use(Use::kStored) {}
};

struct Work {
  const opsmith_op* op;
  int variant;
  const opsmith_argument* arguments;
  const opsmith_view* domain;  // The shape to run over. It may be empty.
  Operand operands[OPSMITH_MAX_OPERANDS];
  // Rowwise ops: bit d is set if a row runs along the domain's dim d. A per-row operand's view
  // has as many dims as the domain, with size 1 in those.
  uint64_t row_dims;
  // Indexed ops, by result: what to fill it with first, or null if it needs no filling. It is null
  // for a result that is stored to through a view.
  const Element* fills[OPSMITH_MAX_RESULTS];
  // Two operands of one gradient may overlap, so that any two positions may add to one place.
  bool outputs_meet;
  bool sums;                           // Some output is summed,
  Totals totals[OPSMITH_MAX_RESULTS];  // and only then are these set.
};

// The operand whose layout decides the order of a walk: the first output of elements that
// is stored, or else the operand that is broadcast least.
inline int leading_operand(const Work& work) {
  int largest = 0;
  for (int k = 0; k < work.op->operand_count; ++k) {
    const Operand& operand = work.operands[k];
    const opsmith_operand& declared = work.op->operands[k];
    if (writes(declared) && !declared.per_row && operand.use == Use::kStored) return k;
    if (distinct_elements(*operand.view) > distinct_elements(*work.operands[largest].view))
      largest = k;
  }
  return largest;
}

struct Range {
  int64_t least;
  int64_t greatest;
};

class Backend {
 public:
  // Whether the host can read its memory.
  virtual bool is_host() const { return false; }

  // They run the op's kernel, and return the first failed check on data.
  virtual opsmith_fault indexed(const Work& work) = 0;
  // A back end takes any scratch memory on the device from `host`.
  virtual opsmith_fault pointwise(const Work& work, Host& host) = 0;
  virtual opsmith_fault rowwise(const Work& work, Host& host) = 0;
  // Sets the stream and parallel_for of `call`, and runs a hand-written kernel on it.
  virtual void dispatch(const opsmith_op& op, int variant, opsmith_dispatch& call) = 0;

  // Broadcasts and converts `source` into `target`. They do not overlap.
  virtual void copy(const opsmith_view& target, const opsmith_view& source) = 0;
  virtual void fill(const opsmith_view& target, const Element& value) = 0;
  virtual Range find_range(const opsmith_view& integers) = 0;

 protected:
  ~Backend() = default;
};

}  // namespace opsmith::core
