// Programs repeat their layouts, and planning takes as long as running a few thousand elements. So
// each thread keeps its latest plans. Libraries are never unloaded, so an op's address names it.
#include "core/cpu_rowwise_plan.h"

namespace opsmith::core {
namespace {

constexpr int kPlaceBits = 4;

// Gives `take` all that a plan depends on, a word at a time, for as long as it returns true.
template <class Take>
bool describe(const Work& work, Take&& take) {
  const opsmith_view& domain = *work.domain;
  if (!take(reinterpret_cast<intptr_t>(work.op)) || !take(int64_t{work.variant} << 8 | domain.ndim))
    return false;
  if (!take(work.row_dims)) return false;
  for (int dim = 0; dim < domain.ndim; ++dim) {
    if (!take(domain.shape[dim])) return false;
  }
  for (int k = 0; k < work.op->operand_count; ++k) {
    const Operand& operand = work.operands[k];
    const opsmith_view& view = *operand.view;
    if (!take(view.ndim << 24 | int(operand.use) << 16 | operand.dtype << 8 | view.dtype))
      return false;
    for (int dim = 0; dim < view.ndim; ++dim) {
      if (!take(view.shape[dim]) || !take(view.strides[dim])) return false;
    }
  }
  return true;
}

size_t place_of(const Work& work) {
  uint64_t mixed = reinterpret_cast<uintptr_t>(work.op) + work.variant + (work.row_dims << 8);
  for (int dim = 0; dim < work.domain->ndim; ++dim) mixed = 33 * mixed + work.domain->shape[dim];
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  return mixed * kGoldenRatio >> (64 - kPlaceBits);
}

struct Entry {
  Entry() {}  // Or the plan's room would be cleared, and most of it is never touched.

  std::vector<int64_t> description;
  std::optional<RowPlan> plan;
};

}  // namespace

const RowPlan& RowPlan::find(const Work& work) {
  thread_local std::unique_ptr<Entry> entries[1 << kPlaceBits];
  std::unique_ptr<Entry>& entry = entries[place_of(work)];
  if (!entry) entry = std::make_unique<Entry>();
  // Descriptions differ in an op or a rank before they differ in length, so none is overrun.
  const int64_t* known = entry->description.data();
  if (entry->plan && describe(work, [&](int64_t word) { return word == *known++; })) {
    return *entry->plan;
  }
  entry->plan.reset();
  entry->description.clear();
  describe(work, [&](int64_t word) { return entry->description.push_back(word), true; });
  return entry->plan.emplace(work);
}

}  // namespace opsmith::core
