// The copies that this thread planned last. Planning a small one takes as long as running it, and
// programs repeat their shapes.
#pragma once

#include <memory>

#include "core/copy.h"

namespace opsmith::core {

// How many more calls are expected of a copy that has come up a few times.
constexpr int64_t kExpectedCalls = 16;

// Whether the copy may ever repay a plan. Otherwise copy_runs is as quick.
inline bool is_worth_remembering(const Nest& nest, Conversion conversion, int64_t repeats) {
  return PlannedCopy::may_pay(nest, conversion, repeats * kExpectedCalls);
}

// A plan for a copy that one call runs `repeats` times.
std::shared_ptr<const PlannedCopy> remembered_copy(const Nest& nest, Conversion conversion,
                                                   PlannedCopy::Use use, int64_t repeats);

}  // namespace opsmith::core
