// Pointwise kernels on the CPU.
#include "core/cpu_backend.h"
#include "core/cpu_loops.h"
#include "core/cpu_tiles.h"
#include "core/dtypes.h"
#include "core/layout.h"
#include "core/simd/kernels.h"

namespace opsmith::core {
namespace {

int64_t time_per_element(const Work& work) {
  int64_t bytes = 0, widest = 1;
  for (int index = 0; index < work.op->operand_count; ++index) {
    const Operand& operand = work.operands[index];
    bytes += operand.immediate ? 0 : size_of(operand.view->dtype);
    widest = std::max<int64_t>(widest, size_of(repeated_dtype(*work.op, operand.dtype)));
  }
  return bytes * kTimePerByte + work.op->cost * widest * kTimePerVectorOperationByte;
}

// Whether `view` has its elements in the same order as `model`, which has the domain's shape.
bool in_order_of(const opsmith_view& view, const opsmith_view& model) {
  for (int dim = 0; dim < model.ndim; ++dim) {
    if (model.shape[dim] != 1 && broadcast_stride(view, model, dim) * size_of(model.dtype) !=
                                     model.strides[dim] * size_of(view.dtype)) {
      return false;
    }
  }
  return true;
}

// Whether an input has one element, of the type in which kernels take a repeated value.
bool is_one_value(const Work& work, int index) {
  const Operand& operand = work.operands[index];
  return reads(work.op->operands[index]) && distinct_elements(*operand.view) == 1 &&
         operand.view->dtype == operand.dtype &&
         repeated_dtype(*work.op, operand.dtype) == operand.dtype;
}

// Sets the operands of `span` to the whole of the work, if that is one run.
bool as_one_run(const Work& work, opsmith_span& span) {
  const int last = work.op->operand_count - 1;
  const opsmith_view& output = *work.operands[last].view;
  for (int index = 0; index <= last; ++index) {
    const Operand& operand = work.operands[index];
    const opsmith_view& view = *operand.view;
    span.data[index] = view.data;
    span.steps[index] = 0;
    if (operand.immediate || is_one_value(work, index)) continue;
    span.steps[index] = size_of(view.dtype);
    if (view.dtype != operand.dtype || operand.use != Use::kStored) return false;
    if (index != last && !in_order_of(view, output)) return false;
  }
  return is_contiguous(output) || is_dense(output);
}

opsmith_fault share_run(const Work& work, opsmith_cpu_kernel kernel, const opsmith_span& whole) {
  // Blocks start on cache lines of the last output, which the allocator may not have aligned.
  constexpr int64_t kBlock = 256;
  const int operands = work.op->operand_count;
  const auto address = reinterpret_cast<uintptr_t>(whole.data[operands - 1]);
  const int64_t head = static_cast<int64_t>(-address % kCacheLine) / whole.steps[operands - 1];
  const int64_t blocks = (whole.count - head - 1) / kBlock + 1;
  const int64_t grain = grain_to_share(blocks, kBlock * time_per_element(work));
  return first_fault(blocks, grain, [&](int64_t first_block, int64_t end_block) {
    opsmith_span span;
    start_span(span, work);
    const auto run = [&](int64_t begin, int64_t end) {
      span.count = end - begin;
      for (int index = 0; index < operands; ++index) {
        span.data[index] = whole.data[index] + begin * whole.steps[index];
        span.steps[index] = whole.steps[index];
      }
      kernel(&span);
    };
    if (first_block == 0 && head > 0) run(0, head);
    run(head + first_block * kBlock, std::min(head + end_block * kBlock, whole.count));
    return span.fault;
  });
}

}  // namespace

opsmith_fault CpuBackend::pointwise(const Work& work, Host&) {
  opsmith_span span;
  span.count = element_count(*work.domain);
  if (span.count == 0) return {};
  const opsmith_cpu_kernel kernel = kernel_of(work);
  if (!as_one_run(work, span)) return run_in_tiles(work, kernel, time_per_element(work));
  if (span.count >= kShortestSharedRun) return share_run(work, kernel, span);
  start_span(span, work);
  kernel(&span);
  return span.fault;
}

}  // namespace opsmith::core
