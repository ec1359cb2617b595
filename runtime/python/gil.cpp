#include "python/gil.h"

#include <chrono>
#include <thread>

namespace opsmith::python {
namespace {

std::thread::id exiting_thread;

[[noreturn]] void wait_for_good() {
  for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
}

// It may not be part of a destructor, which would end the process at the first sign of unwinding.
[[gnu::noinline]] void take_gil(PyThreadState* state) {
  struct Unwinding {
    bool is_ended = true;
    ~Unwinding() {
      if (is_ended) wait_for_good();
    }
  } unwinding;
  PyEval_RestoreThread(state);
  unwinding.is_ended = false;
}

}  // namespace

void note_exit() {
  exiting_thread = std::this_thread::get_id();
  is_exiting = true;
}

void wait_unless_alive() {
  if (!Py_IsInitialized() && std::this_thread::get_id() != exiting_thread) wait_for_good();
}

ReleasedGil::~ReleasedGil() { take_gil(state_); }

}  // namespace opsmith::python
