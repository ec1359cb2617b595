#include "core/system.h"

#ifdef _WIN32
#define NOMINMAX 1
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
#else
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>
#endif

#include <algorithm>
#include <climits>
#include <cstdint>
#include <fstream>
#include <system_error>
#include <thread>

#include "core/error.h"

namespace opsmith::core {
namespace {

#ifdef __linux__
uintptr_t page_bytes() { return static_cast<uintptr_t>(sysconf(_SC_PAGESIZE)); }

struct Pages {
  char* begin;
  char* end;
};

Pages pages_within(void* data, size_t bytes) {
  char *begin = static_cast<char*>(data), *end = begin + bytes;
  return {begin + -reinterpret_cast<uintptr_t>(begin) % page_bytes(),
          end - reinterpret_cast<uintptr_t>(end) % page_bytes()};
}

// The CPUs that one control group's quota pays for, in either version's files.
int quota_of(const std::string& folder) {
  int64_t quota = 0, period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return INT_MAX;
  return static_cast<int>(std::min<int64_t>((quota - 1) / period + 1, INT_MAX));
}

#elif defined(_WIN32)
// Paths are UTF-8 everywhere else in the core.
std::wstring to_wide(const std::string& text) {
  std::wstring wide(text.size(), 0);
  const int size = static_cast<int>(text.size());
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), size, wide.data(), size));
  return wide;
}

std::string from_wide(const std::wstring& wide) {
  std::string text(3 * wide.size(), 0);
  const int size = static_cast<int>(wide.size());
  text.resize(
      WideCharToMultiByte(CP_UTF8, 0, wide.data(), size, text.data(), 3 * size, nullptr, nullptr));
  return text;
}

constexpr DWORD kLongestPath = 32768;
#endif

}  // namespace

#ifdef __linux__
int cpu_quota(const std::string& top) {
  int cpus = INT_MAX;
  std::ifstream groups(top + "/proc/self/cgroup");
  std::string id, controllers, path;
  while (getline(groups, id, ':') && getline(groups, controllers, ':') && getline(groups, path)) {
    const bool unified = controllers.empty();
    if (!unified && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const std::string root = top + (unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    for (size_t end = path.size(); end != std::string::npos; end = path.rfind('/')) {
      path.resize(end);
      cpus = std::min(cpus, quota_of(root + path));
    }
  }
  return cpus;
}
#endif

int available_cpus() {
  int cpus = static_cast<int>(std::thread::hardware_concurrency());
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cpus = CPU_COUNT(&allowed);
  cpus = std::min(cpus, cpu_quota(""));
#elif defined(_WIN32)
  DWORD_PTR allowed, present;
  if (GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present) && allowed != present) {
    cpus = __builtin_popcountll(allowed);
  }
#endif
  return std::max(cpus, 1);
}

#ifdef __linux__
void prefer_huge_pages(void* data, size_t bytes) {
  if (bytes < 2 * kHugePageBytes) return;
  const Pages pages = pages_within(data, bytes);
  madvise(pages.begin, pages.end - pages.begin, MADV_HUGEPAGE);
}

void avoid_huge_pages(void* data, size_t bytes) {
  const auto [begin, end] = pages_within(data, bytes);
  if (begin < end) madvise(begin, end - begin, MADV_NOHUGEPAGE);
}

bool zero_by_discarding(void* data, size_t bytes) {
  const auto [begin, end] = pages_within(data, bytes);
  if (end <= begin || is_resident(begin + bytes / 2)) return false;
  // Only private anonymous memory reads as zeros afterwards, and only it takes MADV_FREE. The mark
  // catches an emulator that ignores advice.
  volatile char& mark = *begin;
  mark = 1;
  if (madvise(begin, end - begin, MADV_FREE) != 0 ||
      madvise(begin, end - begin, MADV_DONTNEED) != 0 || mark != 0) {
    return false;
  }
  std::fill(static_cast<char*>(data), begin, 0);
  std::fill(end, static_cast<char*>(data) + bytes, 0);
  return true;
}

bool is_resident(const void* address) {
  const uintptr_t page = reinterpret_cast<uintptr_t>(address) / page_bytes() * page_bytes();
  unsigned char state;
  return mincore(reinterpret_cast<void*>(page), 1, &state) != 0 || (state & 1);
}
#else
void prefer_huge_pages(void*, size_t) {}
void avoid_huge_pages(void*, size_t) {}
bool zero_by_discarding(void*, size_t) { return false; }
bool is_resident(const void*) { return true; }
#endif

#ifdef _WIN32
void after_fork_in_child(void (*)()) {}

void* load_symbol(const std::string& path, const char* symbol) {
  // Only with a full path does Windows look beside the library for those that it needs.
  std::wstring full(kLongestPath, 0);
  GetFullPathNameW(to_wide(path).c_str(), kLongestPath, full.data(), nullptr);
  const HMODULE library = LoadLibraryExW(full.c_str(), nullptr, LOAD_WITH_ALTERED_SEARCH_PATH);
  if (const FARPROC address = library ? GetProcAddress(library, symbol) : nullptr) {
    return reinterpret_cast<void*>(address);
  }
  const int reason = static_cast<int>(GetLastError());
  throw Error(OPSMITH_RUNTIME_ERROR, path + ": " + std::system_category().message(reason));
}

std::string own_folder() {
  HMODULE own = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                     reinterpret_cast<LPCWSTR>(&own_folder), &own);
  std::wstring path(kLongestPath, 0);
  path.resize(GetModuleFileNameW(own, path.data(), kLongestPath));
  return from_wide(path.substr(0, path.rfind(L'\\') + 1));
}
#else
void after_fork_in_child(void (*handler)()) { pthread_atfork(nullptr, nullptr, handler); }

void* load_symbol(const std::string& path, const char* symbol) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* address = library ? dlsym(library, symbol) : nullptr;
  if (address) return address;
  const char* reason = dlerror();
  throw Error(OPSMITH_RUNTIME_ERROR, reason ? reason : path + ": cannot be loaded");
}

std::string own_folder() {
  Dl_info own;
  dladdr(reinterpret_cast<void*>(&own_folder), &own);
  const std::string path = own.dli_fname;
  return path.substr(0, path.rfind('/') + 1);
}
#endif

}  // namespace opsmith::core
