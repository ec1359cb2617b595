// All that the core asks of the operating system.
#pragma once

#include <cstddef>
#include <string>

namespace opsmith::core {

constexpr size_t kHugePageBytes = 2 << 20;
// From this size up, malloc maps fresh pages, which the system clears on first use.
constexpr size_t kAlwaysMappedBytes = 32 << 20;

// How many CPUs the process's affinity and its container's quota let it keep busy.
int available_cpus();

#ifdef __linux__
// The tightest quota among the process's control groups and their ancestors, or INT_MAX. It looks
// for /proc and /sys in the folder `top`.
int cpu_quota(const std::string& top);
#endif

// Has `handler` run in the child of every later fork.
void after_fork_in_child(void (*handler)());

// Asks for huge pages behind a large fresh allocation, whose first use is otherwise mostly page
// faults. It leaves a small one alone.
void prefer_huge_pages(void* data, size_t bytes);

// Keeps a huge page, most of which would lie unused, from being taken for this memory.
void avoid_huge_pages(void* data, size_t bytes);

// Zeroes a large allocation by handing its pages back, which is free where they are fresh. Returns
// false, and leaves the contents unspecified, where the system cannot, or where the pages are in
// use already and so are quicker to clear.
bool zero_by_discarding(void* data, size_t bytes);

// Whether using `address` needs no page fault. True where that is not known.
bool is_resident(const void* address);

// Finds `symbol` in the shared library at `path`, which stays loaded for good. Throws Error.
void* load_symbol(const std::string& path, const char* symbol);

// The folder of the binary that holds the core, with a separator at its end.
std::string own_folder();

}  // namespace opsmith::core
