#include "core/copy_cache.h"

#include <vector>

namespace opsmith::core {
namespace {

constexpr int kEntries = 16;
// A copy that comes up this often is planned again, with more effort.
constexpr int kCallsToSettle = 3;

struct Entry {
  std::vector<Dim> dims;
  Conversion conversion;
  PlannedCopy::Use use;
  int64_t repeats;
  int calls;
  std::shared_ptr<const PlannedCopy> plan;
};

// Each new copy takes the place of the oldest.
struct Cache {
  uint64_t hashes[kEntries] = {};
  Entry entries[kEntries];
  unsigned oldest = 0;
};

uint64_t hash_of(const Nest& nest) {
  uint64_t hash = 0;
  for (const Dim& dim : nest) hash = hash * 1009 + uint64_t(dim.size) * 31 + uint64_t(dim.source);
  return hash;
}

bool same_dim(const Dim& a, const Dim& b) {
  return a.size == b.size && a.target == b.target && a.source == b.source;
}

bool is_for(const Entry& entry, const Nest& nest, Conversion conversion, PlannedCopy::Use use,
            int64_t repeats) {
  return entry.plan && entry.use == use && entry.repeats == repeats &&
         entry.conversion.target == conversion.target &&
         entry.conversion.source == conversion.source &&
         std::equal(nest.begin(), nest.end(), entry.dims.begin(), entry.dims.end(), same_dim);
}

}  // namespace

std::shared_ptr<const PlannedCopy> remembered_copy(const Nest& nest, Conversion conversion,
                                                   PlannedCopy::Use use, int64_t repeats) {
  thread_local const std::unique_ptr<Cache> owner = std::make_unique<Cache>();
  Cache& cache = *owner;
  const uint64_t hash = hash_of(nest);
  for (int index = 0; index < kEntries; ++index) {
    Entry& entry = cache.entries[index];
    if (cache.hashes[index] != hash || !is_for(entry, nest, conversion, use, repeats)) continue;
    if (entry.calls < kCallsToSettle && ++entry.calls == kCallsToSettle) {
      entry.plan = std::make_shared<PlannedCopy>(nest, conversion, use, repeats * kExpectedCalls);
    }
    return entry.plan;
  }
  Entry fresh{{nest.begin(), nest.end()},
              conversion,
              use,
              repeats,
              1,
              std::make_shared<PlannedCopy>(nest, conversion, use, repeats)};
  const unsigned index = cache.oldest++ % kEntries;
  cache.hashes[index] = hash;
  return (cache.entries[index] = std::move(fresh)).plan;
}

}  // namespace opsmith::core
