#include "python/numpy_memory.h"

#include <algorithm>
#include <cstring>

#include "core/simd/kernels.h"
#include "core/system.h"

#define NO_IMPORT_ARRAY
#include "python/numpy_api.h"

namespace opsmith::python {
namespace {

using core::kCacheLine;
using core::kHugePageBytes;

constexpr const char* kCapsuleName = "mem_handler";

// It lies just before the data, in a larger block from NumPy's own allocator.
struct Header {
  void* block;
  size_t block_bytes;
  size_t data_bytes;
};

Header& header_of(void* data) { return static_cast<Header*>(data)[-1]; }

void* allocate(void* context, size_t bytes, bool zeroed) {
  const auto& inner = *static_cast<const PyDataMemAllocator*>(context);
  // The ends of a fresh mapping would otherwise be faulted in small page by small page. A last
  // huge page is taken where the data fills three quarters of it.
  const bool huge = bytes >= core::kAlwaysMappedBytes;
  const size_t alignment = huge ? kHugePageBytes : kCacheLine;
  const size_t rounded = (bytes + alignment / 4) / alignment * alignment;
  const size_t total = sizeof(Header) + alignment + std::max(bytes, rounded);
  // Where calloc takes a large block from the heap, it clears it small page by small page.
  void* block =
      zeroed && !huge ? inner.calloc(inner.ctx, total, 1) : inner.malloc(inner.ctx, total);
  if (!block) return nullptr;
  char* data = static_cast<char*>(block) + sizeof(Header);
  data += -reinterpret_cast<uintptr_t>(data) % alignment;
  if (huge) {
    core::avoid_huge_pages(data + rounded, static_cast<char*>(block) + total - (data + rounded));
    if (zeroed && !core::zero_by_discarding(data, bytes)) std::memset(data, 0, bytes);
  }
  header_of(data) = {block, total, bytes};
  return data;
}

void release(void* context, void* data, size_t) {
  const auto& inner = *static_cast<const PyDataMemAllocator*>(context);
  if (data) inner.free(inner.ctx, header_of(data).block, header_of(data).block_bytes);
}

void* resize(void* context, void* data, size_t bytes) {
  void* resized = allocate(context, bytes, false);
  if (!resized || !data) return resized;
  std::memcpy(resized, data, std::min(bytes, header_of(data).data_bytes));
  release(context, data, 0);
  return resized;
}

PyObject* make_handler() {
  auto* inner =
      static_cast<PyDataMem_Handler*>(PyCapsule_GetPointer(PyDataMem_DefaultHandler, kCapsuleName));
  if (!inner) throw PythonError{};
  static PyDataMem_Handler handler = {
      "opsmith_aligned",
      1,
      {&inner->allocator,
       [](void* context, size_t bytes) { return allocate(context, bytes, false); },
       [](void* context, size_t count, size_t size) {
         return allocate(context, count * size, true);
       },
       resize, release}};
  return checked(PyCapsule_New(&handler, kCapsuleName, nullptr));
}

}  // namespace

AlignedNumPyMemory::AlignedNumPyMemory() {
  static PyObject* const handler = make_handler();
  if (Object(PyDataMem_GetHandler()).get() != PyDataMem_DefaultHandler) return;
  former_ = Object(PyDataMem_SetHandler(handler));
}

AlignedNumPyMemory::~AlignedNumPyMemory() {
  if (former_) clean_up([this] { return PyDataMem_SetHandler(former_.get()); });
}

}  // namespace opsmith::python
