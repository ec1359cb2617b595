// Finds an op and its overload, and turns exceptions into statuses.
#include <cstdio>

#include "core/error.h"
#include "core/system.h"
#include "core/threads.h"
#include "cpp/invocation.h"

namespace opsmith::cpp {
namespace {

using core::Error;

const opsmith_library& built_in_library() {
  static const opsmith_library& library = *[] {
    const std::string beside = core::own_folder() + OPSMITH_BUILT_INS;
    using Getter = decltype(&opsmith_get_library);
    return reinterpret_cast<Getter>(core::load_symbol(beside, "opsmith_get_library"))();
  }();
  return library;
}

bool is_named(const opsmith_op& op, const std::string& name, const std::string& overload) {
  const bool is_derived = op.name[0] == '_';
  if (is_derived || name != op.name) return false;
  return overload.empty() || overload == (*op.overload ? op.overload : "default");
}

std::vector<Result> call_first_match(const opsmith_library& library, const std::string& name,
                                     const std::string& overload,
                                     const std::vector<opsmith_value>& values) {
  if (library.abi_version != OPSMITH_ABI_VERSION) {
    throw Error(OPSMITH_RUNTIME_ERROR, "another version of Opsmith built it; build it again");
  }
  std::string mismatch, mismatches;
  int tried = 0;
  for (int index = 0; index < library.op_count; ++index) {
    const opsmith_op& op = *library.ops[index];
    if (!is_named(op, name, overload)) continue;
    // On the heap, since it is large and composed ops nest.
    const auto invocation = std::make_unique<Invocation>(library, op, values);
    try {
      invocation->bind();
    } catch (const Error& error) {
      if (error.status() != OPSMITH_TYPE_ERROR) throw;
      mismatches.append("\n  ").append(op.signature).append("\n    ").append(error.what());
      mismatch = ++tried == 1 ? error.what() : "no overload takes these arguments" + mismatches;
      continue;
    }
    return invocation->run();
  }
  if (tried == 0) throw Error(OPSMITH_VALUE_ERROR, "the library has no such op or overload");
  throw Error(OPSMITH_TYPE_ERROR, mismatch);
}

}  // namespace

std::vector<Result> call(const opsmith_library* library, const std::string& full_name,
                         const std::vector<opsmith_value>& values) {
  const size_t dot = full_name.find('.');
  const std::string name = full_name.substr(0, dot);
  const std::string overload = dot == std::string::npos ? "" : full_name.substr(dot + 1);
  try {
    return call_first_match(library ? *library : built_in_library(), name, overload, values);
  } catch (const Error& error) {
    throw Error(error.status(), name + "(): " + error.what());
  }
}

}  // namespace opsmith::cpp

opsmith_status opsmith_call(const opsmith_library* library, const char* name,
                            const opsmith_value* values, int32_t count, opsmith_outcome* outcome) {
  using opsmith::cpp::Memory;
  outcome->count = 0;
  const auto fail = [outcome](opsmith_status status, const char* message) {
    while (outcome->count > 0) opsmith_release(outcome->results[--outcome->count].memory);
    std::snprintf(outcome->message, sizeof outcome->message, "%s", message);
    return status;
  };
  try {
    for (auto& result : opsmith::cpp::call(library, name, {values, values + count})) {
      Memory* memory = result.argument < 0 ? new Memory(std::move(result.memory)) : nullptr;
      outcome->results[outcome->count++] = {result.view, result.argument, memory};
    }
    return OPSMITH_OK;
  } catch (const opsmith::core::Error& error) {
    return fail(error.status(), error.what());
  } catch (const std::bad_alloc&) {
    return fail(OPSMITH_MEMORY_ERROR, "out of memory");
  } catch (const std::exception& error) {
    return fail(OPSMITH_RUNTIME_ERROR, error.what());
  }
}

void opsmith_release(void* memory) { delete static_cast<opsmith::cpp::Memory*>(memory); }

opsmith_status opsmith_set_num_threads(int32_t count) {
  try {
    opsmith::core::set_num_threads(count);
    return OPSMITH_OK;
  } catch (const opsmith::core::Error& error) {
    return error.status();
  }
}
