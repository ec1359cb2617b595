// Callers that compete for the thread pool, change its size, nest their loops and throw from them.
#include <algorithm>
#include <cstdio>
#include <stdexcept>
#include <thread>
#include <vector>

#include "core/threads.h"

using opsmith::core::parallel_for;

namespace {

// Its writes are plain ones, which the pool has to order.
bool covers_each_item_once(int round) {
  std::vector<int> visits(1 + 37 * round % 2000);
  const auto visit = [&](int64_t begin, int64_t end) {
    parallel_for(end - begin, 16, [&](int64_t first, int64_t last) {
      for (int64_t item = begin + first; item < begin + last; ++item) ++visits[item];
    });
    if (round % 7 == 0) throw std::runtime_error("on purpose");
    if (round % 5 == 0) std::this_thread::yield();
  };
  try {
    parallel_for(static_cast<int64_t>(visits.size()), 8, visit);
  } catch (const std::runtime_error&) {
    return round % 7 == 0;
  }
  return std::all_of(visits.begin(), visits.end(), [](int count) { return count == 1; });
}

}  // namespace

int main() {
  std::vector<std::thread> callers;
  for (int caller = 0; caller < 3; ++caller) {
    callers.emplace_back([] {
      for (int round = 0; round < 500; ++round) {
        opsmith::core::set_num_threads(1 + round % 4);
        if (!covers_each_item_once(round)) std::puts("wrong");
      }
    });
  }
  for (std::thread& caller : callers) caller.join();
  std::puts("done");
}
