// The running of a bound call: its memory, and the calls that a composed op makes.
#include "cpp/invocation.h"

#include <new>

#include "core/cpu_backend.h"
#include "core/error.h"
#include "core/layout.h"
#include "core/system.h"

namespace opsmith::cpp {
namespace {

constexpr size_t kCacheLineBytes = 64;
constexpr std::align_val_t kAlignment{kCacheLineBytes};

}  // namespace

Invocation::Invocation(const opsmith_library& library, const opsmith_op& op,
                       const std::vector<opsmith_value>& values)
    : library_(library),
      op_(op),
      values_(values),
      call_(op),
      given_(op.parameter_count, -1),
      bound_(op.parameter_count),
      results_(op.result_count) {}

std::vector<Result> Invocation::run() {
  core::CpuBackend backend;
  call_.set_composer(*this);
  call_.run(*this, backend);
  std::vector<Result> returned;
  for (int index = 0; index < op_.result_count; ++index) {
    const opsmith_result& declared = op_.results[index];
    if (!declared.returned) continue;
    if (declared.mutates >= 0) {
      const void* view = bound_[declared.mutates].value.pointer;
      core::copy_view(results_[index].view, *static_cast<const opsmith_view*>(view));
      results_[index].argument = given_[declared.mutates];
    }
    returned.push_back(std::move(results_[index]));
  }
  return returned;
}

bool Invocation::allocate(opsmith_view& view, const core::Allocation& allocation) {
  const size_t bytes = (allocation.bytes / kCacheLineBytes + 1) * kCacheLineBytes;
  Memory memory(operator new(bytes, kAlignment, std::nothrow),
                [](void* data) { operator delete(data, kAlignment); });
  if (!memory) {
    throw core::Error(OPSMITH_MEMORY_ERROR, "cannot allocate " + std::to_string(bytes) + " bytes");
  }
  core::prefer_huge_pages(memory.get(), bytes);
  view.data = static_cast<char*>(memory.get());
  const bool is_temporary = allocation.result == core::Allocation::kTemporary;
  Result& result = is_temporary ? held_.emplace_front() : results_[allocation.result];
  // A result that shrinks is allocated again, and then copied from its first memory.
  if (result.memory) held_.push_front(result);
  core::copy_view(result.view, view);
  result.memory = std::move(memory);
  if (allocation.replaces >= 0) bound_[allocation.replaces].value.pointer = &result.view;
  return false;
}

const Result* Invocation::made_by_a_call(const void* view) const {
  for (const Result& held : held_) {
    if (&held.view == view) return &held;
  }
  return nullptr;
}

opsmith_value Invocation::passed_on(const opsmith_keyword& keyword) const {
  opsmith_value value{nullptr, keyword.value, keyword.is_dtype, false};
  if (keyword.forwarded >= 0) {
    value = bound_[keyword.forwarded];
  } else if (keyword.value.tag == OPSMITH_IS_TENSOR && !made_by_a_call(keyword.value.pointer)) {
    value = bound_[call_.parameter_of(*static_cast<const opsmith_view*>(keyword.value.pointer))];
  }
  value.name = keyword.name;
  return value;
}

void Invocation::call(bool built_in, const char* name, const char* overload,
                      const opsmith_keyword* keywords, int count, const opsmith_view** results) {
  std::vector<opsmith_value> values;
  for (int index = 0; index < count; ++index) values.push_back(passed_on(keywords[index]));
  const std::string full_name = std::string(name) + "." + (*overload ? overload : "default");
  for (Result& result : cpp::call(built_in ? nullptr : &library_, full_name, values)) {
    if (result.argument >= 0) {
      const Result* mutated = made_by_a_call(values[result.argument].value.pointer);
      result.memory = mutated ? mutated->memory : nullptr;
      result.argument = -1;
    }
    *results++ = &held_.emplace_front(std::move(result)).view;
  }
}

void Invocation::set_result(int result, const opsmith_view& tensor) {
  if (!call_.has_out()) results_[result] = *made_by_a_call(&tensor);
}

}  // namespace opsmith::cpp
