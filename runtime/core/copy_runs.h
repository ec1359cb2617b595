// Moves a nest run by run. It needs no plan, and suits long runs and small copies.
#pragma once

#include "core/copy_nest.h"

namespace opsmith::core {

struct Conversion {
  opsmith_dtype target;
  opsmith_dtype source;

  bool keeps_bits() const { return target == source; }
};

bool is_contiguous_cast(const Dim& run, Conversion conversion);

// Whether no planned copy could move a long run with these steps any quicker.
bool moves_at_full_speed(const Dim& run, Conversion conversion);

// What a move takes at the least, in a nearby cache.
constexpr double kCyclesPerByte = 1.0 / 32;

// An estimate for copy_runs.
double cycles_in_runs(const Nest& nest, Conversion conversion);

// Which dim copy_runs takes its runs along.
int run_dim(const Nest& nest, Conversion conversion);

void copy_rows(char* target, const char* source, Conversion conversion, const Dim& run,
               const Dim& rows);
void copy_runs(char* target, const char* source, Conversion conversion, const Nest& nest);

}  // namespace opsmith::core
