#include "core/copy_runs.h"

#include <opsmith/scalar.h>

#include <cstdlib>

#include "core/cast.h"

namespace opsmith::core {
namespace {

constexpr double kCyclesPerCall = 20;
constexpr double kCyclesPerRun = 5;
constexpr double kCyclesPerShortRun = 2;
constexpr double kCyclesPerElement = 0.8;
constexpr double kCyclesPerScatteredElement = 1.2;
constexpr double kCyclesPerPackedElement = 0.6;

// Whether the run moves in blocks of many elements, however short it is.
bool is_block(const Dim& run, Conversion conversion) {
  const int size = size_of(conversion.source);
  return conversion.keeps_bits() && run.target == size &&
         (std::abs(run.source) == size || run.source == 0);
}

double cycles_per_run(const Dim& run, Conversion conversion) {
  const int size = size_of(conversion.source);
  const double in_vectors = run.size * size * kCyclesPerByte;
  if (is_block(run, conversion)) return kCyclesPerShortRun + in_vectors;
  if (run.target != size_of(conversion.target))
    return kCyclesPerRun + run.size * kCyclesPerScatteredElement;
  if (std::abs(run.source) <= 2 * size && run.size * size >= kCacheLine)
    return kCyclesPerRun + 2 * in_vectors;
  return kCyclesPerRun + run.size * (size >= 4 ? kCyclesPerPackedElement : kCyclesPerElement);
}

}  // namespace

bool is_contiguous_cast(const Dim& run, Conversion conversion) {
  return !conversion.keeps_bits() && run.target == size_of(conversion.target) &&
         run.source == size_of(conversion.source);
}

bool moves_at_full_speed(const Dim& run, Conversion conversion) {
  const int size = size_of(conversion.source);
  const int64_t step = std::abs(run.source);
  if (step == size || step == 0) return true;
  // Only shuffles are quick on narrow elements.
  return run.target == size_of(conversion.target) && (size >= 4 || run.source == 2 * size);
}

// The first, unless it is so short that starting runs is all the cost.
int run_dim(const Nest& nest, Conversion conversion) {
  if (nest.ndim() < 2 || nest[0].size >= 16) return 0;
  if (nest[0].size > 2 && is_block(nest[0], conversion)) return 0;
  const auto shorter = [](const Dim& a, const Dim& b) { return a.size < b.size; };
  return int(std::max_element(nest.begin(), nest.end(), shorter) - nest.begin());
}

double cycles_in_runs(const Nest& nest, Conversion conversion) {
  const int along = run_dim(nest, conversion);
  const Dim run = nest.dim_or_unit(along), rows = nest.dim_or_unit(along == 1 ? 0 : 1);
  // Most copies of a repeated row move in long blocks.
  const bool repeats =
      conversion.keeps_bits() && rows.source == 0 && run.target * run.size == rows.target;
  const double share = repeats ? std::min(1.0, 0.1 + double(kFewRows) / rows.size) : 1;
  const double per_call = kCyclesPerCall / (conversion.keeps_bits() ? rows.size : 1);
  const double per_run = cycles_per_run(run, conversion);
  return nest.size() * (per_call + share * per_run) / run.size;
}

void copy_rows(char* target, const char* source, Conversion conversion, const Dim& run,
               const Dim& rows) {
  if (conversion.keeps_bits()) {
    return copy_kernels().move_rows(target, source, size_of(conversion.source), run, rows);
  }
  const CastKernel cast = is_contiguous_cast(run, conversion)
                              ? copy_kernels().cast(conversion.target, conversion.source)
                              : nullptr;
  for (int64_t row = 0; row < rows.size; ++row, target += rows.target, source += rows.source) {
    cast ? cast(target, source, run.size)
         : convert(target, conversion.target, run.target, source, conversion.source, run.source,
                   run.size);
  }
}

void copy_runs(char* target, const char* source, Conversion conversion, const Nest& given) {
  Nest nest = given;
  if (const int along = run_dim(nest, conversion)) std::swap(nest[0], nest[along]);
  const Dim run = nest.dim_or_unit(0), rows = nest.dim_or_unit(1);
  nest.for_each(2, [&](int64_t to, int64_t from) {
    copy_rows(target + to, source + from, conversion, run, rows);
  });
}

}  // namespace opsmith::core
