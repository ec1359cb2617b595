// Threads that are in a call when the interpreter exits.
//
// Python before 3.14 ends such a thread, when it next wants the GIL, by unwinding its stack. That
// would release objects without the GIL, so the thread waits for the process to end instead.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <atomic>

namespace opsmith::python {

// Set when the interpreter starts to exit.
inline std::atomic<bool> is_exiting{false};

// An exit handler of Python's calls it, on the thread that goes on to finalise the interpreter.
void note_exit();

[[gnu::cold]] void wait_unless_alive();

// A destructor calls this before it uses Python.
inline void stop_if_ended() {
  if (is_exiting.load(std::memory_order_acquire)) wait_unless_alive();
}

class ReleasedGil {
 public:
  ReleasedGil() : state_(PyEval_SaveThread()) {}
  ReleasedGil(const ReleasedGil&) = delete;
  ~ReleasedGil();

 private:
  PyThreadState* state_;
};

}  // namespace opsmith::python
