#include "core/threads.h"

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

#include "core/error.h"
#include "core/system.h"

namespace opsmith::core {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kMaxThreads = 1024;
constexpr int64_t kChunksPerThread = 8;
// Waking a sleeper takes as long as a mid-size call, so a worker stays up between calls in a row.
constexpr std::chrono::microseconds kSpinTime{100};
constexpr int64_t kTimeWorthWaking = 50'000'000;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

// A condition that threads spin on briefly, and then sleep on.
class Signal {
 public:
  template <class Condition>
  void wait(Condition holds) {
    if (spin(holds)) return;
    std::unique_lock lock(mutex_);
    ++sleepers_;
    changed_.wait(lock, holds);
    --sleepers_;
  }

  void notify() {
    if (sleepers_ == 0) return;
    mutex_.lock();  // A sleeper holds it from testing its condition until it sleeps.
    mutex_.unlock();
    changed_.notify_all();
  }

 private:
  template <class Condition>
  static bool spin(Condition holds) {
    if (holds()) return true;
    const auto deadline = Clock::now() + kSpinTime;
    do {
      for (int turn = 0; turn < 256; ++turn) {
        if (holds()) return true;
        relax();
      }
      std::this_thread::yield();  // The awaited thread may need this very CPU.
    } while (Clock::now() < deadline);
    return false;
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<int> sleepers_{0};
};

struct Job {
  detail::RangeFunction function;
  void* context;
  int64_t count;
  int64_t chunk;
  int threads;
  std::fenv_t float_mode;
};

// Never destroyed, so that the process may exit during a call.
class Pool {
 public:
  // Returns false, having done nothing, if the pool is in use.
  bool try_run(const Job& job) {
    if (in_use_.exchange(true, std::memory_order_acquire)) return false;
    hire(job.threads - 1);
    post(job);
    work(0);
    // Workers that have not arrived by now are not waited for.
    open_ = false;
    left_.wait([this] { return present_ == 0; });
    const std::exception_ptr failure = std::exchange(failure_, nullptr);
    wanted_.store(kTimeWorthWaking, std::memory_order_relaxed);
    last_wanted_.store(Clock::now(), std::memory_order_relaxed);
    in_use_.store(false, std::memory_order_release);
    if (failure) std::rethrow_exception(failure);
    return true;
  }

  // Adds to the work that has come in a row, with no gap in which the workers would fall asleep.
  bool is_worth_waking(int64_t time) {
    // The last such call ran in between, and may have taken a few times its estimate.
    const auto longest_gap = kSpinTime + std::chrono::nanoseconds(4 * time / 1000);
    const auto now = Clock::now();
    const bool is_in_a_row = now - last_wanted_.exchange(now) < longest_gap;
    return (is_in_a_row ? wanted_ += time : wanted_ = time) >= kTimeWorthWaking;
  }

 private:
  // One thread's run of chunks. It gets the same run in every call of one size, which keeps the
  // data in its cache and its page faults away from the others'.
  struct alignas(64) Share {
    std::atomic<int64_t> next;
    int64_t end;
  };

  struct alignas(64) Worker {
    std::atomic<bool> called{false};
    Signal signal;
  };

  void hire(int wanted) {
    try {
      for (; hired_ < wanted; ++hired_) {
        workers_[hired_] = std::make_unique<Worker>();
        std::thread(&Pool::serve, this, hired_).detach();
      }
    } catch (const std::exception&) {
      // At a limit on threads or memory, those that exist take the others' shares.
    }
  }

  void post(const Job& job) {
    job_ = job;
    const int64_t chunks = (job.count - 1) / job.chunk + 1;
    for (int thread = 0; thread < job.threads; ++thread) {
      shares_[thread].next.store(chunks * thread / job.threads, std::memory_order_relaxed);
      shares_[thread].end = chunks * (thread + 1) / job.threads;
    }
    open_ = true;
    for (int index = 0; index < std::min(hired_, job.threads - 1); ++index) {
      workers_[index]->called = true;
      workers_[index]->signal.notify();
    }
  }

  void serve(int index) {
    Worker& worker = *workers_[index];
    for (;;) {
      worker.signal.wait([&worker] { return worker.called.load(); });
      worker.called = false;
      ++present_;
      if (open_ && index + 1 < job_.threads) {
        std::fesetenv(&job_.float_mode);
        work(index + 1);
      }
      if (--present_ == 0) left_.notify();
    }
  }

  // Does the thread's own share, and then what is left of the others.
  void work(int thread) {
    try {
      for (int offset = 0; offset < job_.threads; ++offset) {
        Share& share = shares_[(thread + offset) % job_.threads];
        for (int64_t chunk; share.next < share.end && (chunk = share.next++) < share.end;) {
          const int64_t begin = chunk * job_.chunk;
          job_.function(job_.context, begin, begin + std::min(job_.chunk, job_.count - begin));
        }
      }
    } catch (...) {
      const std::lock_guard lock(failure_mutex_);
      failure_ = std::current_exception();
    }
  }

  std::atomic<bool> in_use_{false};
  int hired_ = 0;
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
  std::atomic<Clock::time_point> last_wanted_{{}};
  std::atomic<int64_t> wanted_{0};
  Signal left_;
  alignas(64) std::atomic<bool> open_{false};
  std::atomic<int> present_{0};
  Job job_;
  Share shares_[kMaxThreads];
  std::unique_ptr<Worker> workers_[kMaxThreads];
};

// Neither is guarded by a lock or a function-local static, which a fork could leave held.
std::atomic<Pool*> current_pool{nullptr};
std::atomic<int> thread_count{0};

// A child has none of the workers, and their locks may be held: it abandons the pool.
[[maybe_unused]] const bool kForkHandled =
    (after_fork_in_child([] { current_pool = nullptr; }), true);

Pool& pool() {
  Pool* existing = current_pool;
  if (existing) return *existing;
  auto fresh = std::make_unique<Pool>();
  return current_pool.compare_exchange_strong(existing, fresh.get()) ? *fresh.release() : *existing;
}

int default_thread_count() {
  const char* text = std::getenv("OPSMITH_NUM_THREADS");
  if (!text || !*text) return std::min(available_cpus(), kMaxThreads);
  char* end;
  const long long count = std::strtoll(text, &end, 10);
  if (*end || count < 1) {
    throw Error(OPSMITH_VALUE_ERROR,
                "OPSMITH_NUM_THREADS must be a positive integer, not '" + std::string(text) + "'");
  }
  return static_cast<int>(std::min<long long>(count, kMaxThreads));
}

}  // namespace

int num_threads() {
  int unset = 0;
  if (thread_count == unset) thread_count.compare_exchange_strong(unset, default_thread_count());
  return thread_count;
}

void set_num_threads(int count) {
  if (count < 1) {
    throw Error(OPSMITH_VALUE_ERROR,
                "the number of threads must be positive, not " + std::to_string(count));
  }
  thread_count = std::min(count, kMaxThreads);
}

bool is_worth_sharing(int64_t time) {
  if (time < 2 * kTimeWorthAThread || num_threads() == 1) return false;
  return pool().is_worth_waking(std::min(time, kTimeWorthWaking));
}

void detail::share(int64_t count, int64_t grain, RangeFunction function, void* context) {
  const int64_t grains = (count - 1) / grain + 1;
  const int threads = static_cast<int>(std::min<int64_t>(num_threads(), grains));
  if (threads > 1) {
    const int64_t chunk = grain * std::max<int64_t>(grains / (threads * kChunksPerThread), 1);
    Job job{function, context, count, chunk, threads, {}};
    std::fegetenv(&job.float_mode);
    if (pool().try_run(job)) return;
  }
  function(context, 0, count);
}

}  // namespace opsmith::core
