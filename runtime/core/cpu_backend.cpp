#include "core/cpu_backend.h"

#include <opsmith/scalar.h>

#include "core/copy.h"
#include "core/cpu_loops.h"
#include "core/error.h"
#include "core/layout.h"

namespace opsmith::core {
namespace {

constexpr Range kEmptyRange{INT64_MAX, INT64_MIN};

Range join(Range a, Range b) {
  return {std::min(a.least, b.least), std::max(a.greatest, b.greatest)};
}

Range range_of_run(const char* data, opsmith_dtype dtype, int64_t step, int64_t count) {
  return visit_dtype(dtype, [=](auto tag) {
    const auto at = [=](int64_t index) {
      const auto value = cast<int64_t>(load<typename decltype(tag)::type>(data + index * step));
      return Range{value, value};
    };
    // Two chains of comparisons, which overlap in the processor.
    Range front = at(count - 1), back = front;
    for (int64_t index = 0; index + 1 < count; index += 2) {
      front = join(front, at(index));
      back = join(back, at(index + 1));
    }
    return join(front, back);
  });
}

}  // namespace

opsmith_cpu_kernel fallback_kernel(const Work& work) {
  const auto& kernels = work.op->cpu;
  const opsmith_isa isa = active_isa();
  if (isa == OPSMITH_AVX512 && kernels[OPSMITH_AVX2]) return kernels[OPSMITH_AVX2][work.variant];
  if (kernels[OPSMITH_BASELINE]) return kernels[OPSMITH_BASELINE][work.variant];
  throw Error(OPSMITH_RUNTIME_ERROR,
              std::string("its library was not built for the instruction set ") + isa_name(isa));
}

void CpuBackend::dispatch(const opsmith_op& op, int variant, opsmith_dispatch& call) {
  if (std::none_of(std::begin(op.cpu), std::end(op.cpu), [](auto* kernels) { return kernels; })) {
    throw Error(OPSMITH_TYPE_ERROR, "has no kernel for the CPU; its 'dispatch' names none");
  }
  call.stream = nullptr;
  call.parallel_for = [](int64_t count, int64_t grain, auto body, void* state) {
    parallel_for(count, grain, [=](int64_t begin, int64_t end) { body(state, begin, end); });
  };
  Work work;
  work.op = &op;
  work.variant = variant;
  kernel_of(work)(&call);
}

void CpuBackend::copy(const opsmith_view& target, const opsmith_view& source) {
  core::copy(target, source);
}

void CpuBackend::fill(const opsmith_view& target, const Element& value) {
  core::fill(target, value);
}

Range CpuBackend::find_range(const opsmith_view& integers) {
  Geometry geometry(integers);
  geometry.add(integers);
  geometry.sort_by(0);
  geometry.collapse();
  const int64_t count = geometry.size();
  Range whole = kEmptyRange;
  std::mutex mutex;
  parallel_for(count, grain_for(count, kTimePerScalarOperation), [&](int64_t begin, int64_t end) {
    Range part = kEmptyRange;
    for_each_run(geometry, begin, end, [&](int64_t length, auto address) {
      part =
          join(part, range_of_run(address(0, 0), integers.dtype, geometry.strides[0][0], length));
    });
    const std::lock_guard lock(mutex);
    whole = join(whole, part);
  });
  return whole;
}

}  // namespace opsmith::core
