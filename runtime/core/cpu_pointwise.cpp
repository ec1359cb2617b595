// Pointwise kernels on the CPU.
#include "core/cpu_backend.h"
#include "core/cpu_gathered.h"
#include "core/cpu_loops.h"
#include "core/cpu_tiles.h"
#include "core/dtypes.h"
#include "core/layout.h"
#include "core/simd/kernels.h"
#include "core/system.h"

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

// Whether an input has one element, of the type in which kernels take a repeated value.
bool is_one_value(const Work& work, int index) {
  const Operand& operand = work.operands[index];
  return reads(work.op->operands[index]) && distinct_elements(*operand.view) == 1 &&
         operand.view->dtype == operand.dtype &&
         repeated_dtype(*work.op, operand.dtype) == operand.dtype;
}

// Sets the operands of `span` to the whole of the work, if that is one run or is short enough to be
// made one.
bool as_one_run(const Work& work, opsmith_span& span, Gathered& gathered) {
  const int last = work.op->operand_count - 1;
  const opsmith_view& output = *work.operands[last].view;
  if (!is_contiguous(output) && !is_dense(output)) return false;
  // From the outputs back, so that nothing is gathered in vain.
  for (int index = last; index >= 0; --index) {
    const Operand& operand = work.operands[index];
    const opsmith_view& view = *operand.view;
    span.data[index] = view.data;
    span.steps[index] = 0;
    if (operand.immediate || is_one_value(work, index)) continue;
    span.steps[index] = size_of(operand.dtype);
    if (operand.use != Use::kStored) return false;
    if (view.dtype == operand.dtype && (index == last || in_order_of(view, output))) continue;
    if (span.count >= kShortestSharedRun || writes(work.op->operands[index])) return false;
    span.data[index] = gathered.add(view, operand.dtype, output);
    if (!span.data[index]) return false;
  }
  return true;
}

// Whether the last output had better be written past the cache, which saves reading it first. Fresh
// pages are in the cache already, as the system has just cleared them, and so are inputs.
bool suits_streaming(const Work& work, const opsmith_span& whole) {
  constexpr int64_t kStreamedFrom = 16 << 20;  // In bytes.
  const int last = work.op->operand_count - 1;
  const int64_t bytes = whole.count * whole.steps[last];
  return bytes >= kStreamedFrom &&
         std::count(whole.data, whole.data + last, whole.data[last]) == 0 &&
         is_resident(whole.data[last] + bytes / 2);
}

// Runs positions [begin, end) of `whole`, into `buffer` in place of the last output if it is given.
void run_part(opsmith_cpu_kernel kernel, const opsmith_span& whole, int operands, int64_t begin,
              int64_t end, opsmith_span& span, char* buffer = nullptr) {
  span.count = end - begin;
  for (int index = 0; index < operands; ++index) {
    span.data[index] = whole.data[index] + begin * whole.steps[index];
    span.steps[index] = whole.steps[index];
  }
  if (buffer) span.data[operands - 1] = buffer;
  kernel(&span);
}

void stream_part(opsmith_cpu_kernel kernel, const opsmith_span& whole, int operands, int64_t begin,
                 int64_t end, opsmith_span& span) {
  // It is small, so that loads and streamed stores are under way together.
  alignas(kCacheLine) char buffer[1024];
  const CopyKernels& kernels = copy_kernels();
  const int64_t size = whole.steps[operands - 1], capacity = sizeof buffer / size;
  for (; begin < end; begin += capacity) {
    run_part(kernel, whole, operands, begin, std::min(begin + capacity, end), span, buffer);
    kernels.stream(whole.data[operands - 1] + begin * size, buffer, int(size),
                   {span.count, size, size});
  }
  kernels.finish_streams();
}

opsmith_fault share_run(const Work& work, opsmith_cpu_kernel kernel, const opsmith_span& whole) {
  // Blocks start on cache lines of the last output, which the allocator may not have aligned.
  constexpr int64_t kBlock = 256;
  const int operands = work.op->operand_count;
  const auto address = reinterpret_cast<uintptr_t>(whole.data[operands - 1]);
  const int64_t head = static_cast<int64_t>(-address % kCacheLine) / whole.steps[operands - 1];
  const int64_t blocks = (whole.count - head - 1) / kBlock + 1;
  const int64_t grain = grain_to_share(blocks, kBlock * time_per_element(work));
  const bool streams = suits_streaming(work, whole);
  return first_fault(blocks, grain, [&](int64_t first_block, int64_t end_block) {
    opsmith_span span;
    start_span(span, work);
    if (first_block == 0 && head > 0) run_part(kernel, whole, operands, 0, head, span);
    const int64_t begin = head + first_block * kBlock,
                  end = std::min(head + end_block * kBlock, whole.count);
    streams ? stream_part(kernel, whole, operands, begin, end, span)
            : run_part(kernel, whole, operands, begin, end, span);
    return span.fault;
  });
}

}  // namespace

opsmith_fault CpuBackend::pointwise(const Work& work, Host&) {
  opsmith_span span;
  span.count = element_count(*work.domain);
  if (span.count == 0) return {};
  const opsmith_cpu_kernel kernel = kernel_of(work);
  Gathered gathered;
  if (!as_one_run(work, span, gathered)) return run_in_tiles(work, kernel, time_per_element(work));
  if (span.count >= kShortestSharedRun) return share_run(work, kernel, span);
  start_span(span, work);
  kernel(&span);
  return span.fault;
}

}  // namespace opsmith::core
