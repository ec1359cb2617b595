// The process's thread pool. It survives fork, and any thread may use it at any time.
#pragma once

#include <cstdint>

namespace opsmith::core {

// How many threads share a call, the caller included: OPSMITH_NUM_THREADS, else as many as the
// process's affinity and CPU quota allow. Both throw Error on a count that is not positive.
int num_threads();
void set_num_threads(int count);

// In picoseconds of one core, as all of the core's estimates of time are.
constexpr int64_t kTimeWorthAThread = 3'000'000;

// Whether work of this length should be shared now. Waking the pool takes as long as a mid-size
// call, so such calls run alone until enough of them have come in a row.
bool is_worth_sharing(int64_t time);

namespace detail {
using RangeFunction = void (*)(void* context, int64_t begin, int64_t end);
void share(int64_t count, int64_t grain, RangeFunction function, void* context);
}  // namespace detail

// Calls body(begin, end) on ranges that cover [0, count) once, each starting at a multiple of
// `grain`, which should be worth a few microseconds. Workers take on the caller's floating-point
// mode. While the pool serves another call, or an enclosing one, the caller does all the work.
template <class Body>
void parallel_for(int64_t count, int64_t grain, Body&& body) {
  if (count <= 0) return;
  if (count <= grain) return body(int64_t{0}, count);
  auto call = [&body](int64_t begin, int64_t end) { body(begin, end); };
  const auto function = [](void* context, int64_t begin, int64_t end) {
    (*static_cast<decltype(call)*>(context))(begin, end);
  };
  detail::share(count, grain < 1 ? 1 : grain, function, &call);
}

}  // namespace opsmith::core
