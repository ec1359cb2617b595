// Compares xla_abi.h with jaxlib's own header, and stands in for XLA's GPU runtime: a CPU handler
// that moves its buffers to the host executor's memory, and passes the call to the CUDA handler.
#include <xla/ffi/api/c_api.h>

#include <cstring>
#include <vector>

#include "python/xla_abi.h"

namespace xla = opsmith::xla;

#define SAME_FIELD(Ours, ours, Theirs, theirs)                                    \
  static_assert(offsetof(xla::Ours, ours) == offsetof(XLA_FFI_##Theirs, theirs)); \
  static_assert(sizeof(xla::Ours::ours) == sizeof(XLA_FFI_##Theirs::theirs))

SAME_FIELD(Header, extensions, CallFrame, extension_start);
SAME_FIELD(Extension, type, Extension_Base, type);
SAME_FIELD(Version, major, Api_Version, major_version);
SAME_FIELD(Version, minor, Api_Version, minor_version);
SAME_FIELD(Metadata, version, Metadata, api_version);
SAME_FIELD(Metadata, traits, Metadata, traits);
SAME_FIELD(MetadataExtension, metadata, Metadata_Extension, metadata);
SAME_FIELD(Buffer, dtype, Buffer, dtype);
SAME_FIELD(Buffer, data, Buffer, data);
SAME_FIELD(Buffer, ndim, Buffer, rank);
SAME_FIELD(Buffer, shape, Buffer, dims);
SAME_FIELD(Buffers, count, Args, size);
SAME_FIELD(Buffers, items, Args, args);
SAME_FIELD(Buffers, count, Rets, size);
SAME_FIELD(Buffers, items, Rets, rets);
SAME_FIELD(Text, data, ByteSpan, ptr);
SAME_FIELD(Text, size, ByteSpan, len);
SAME_FIELD(Array, dtype, Array, dtype);
SAME_FIELD(Array, count, Array, size);
SAME_FIELD(Array, data, Array, data);
SAME_FIELD(Attributes, count, Attrs, size);
SAME_FIELD(Attributes, kinds, Attrs, types);
SAME_FIELD(Attributes, names, Attrs, names);
SAME_FIELD(Attributes, values, Attrs, attrs);
SAME_FIELD(NewError, message, Error_Create_Args, message);
SAME_FIELD(NewError, code, Error_Create_Args, errc);
SAME_FIELD(OldError, error, Error_Destroy_Args, error);
SAME_FIELD(Question<void*>, context, Stream_Get_Args, ctx);
SAME_FIELD(Question<void*>, answer, Stream_Get_Args, stream);
SAME_FIELD(Question<int32_t>, context, DeviceOrdinal_Get_Args, ctx);
SAME_FIELD(Question<int32_t>, answer, DeviceOrdinal_Get_Args, device_ordinal);
SAME_FIELD(NewMemory, context, DeviceMemory_Allocate_Args, ctx);
SAME_FIELD(NewMemory, size, DeviceMemory_Allocate_Args, size);
SAME_FIELD(NewMemory, alignment, DeviceMemory_Allocate_Args, alignment);
SAME_FIELD(NewMemory, data, DeviceMemory_Allocate_Args, data);
SAME_FIELD(OldMemory, context, DeviceMemory_Free_Args, ctx);
SAME_FIELD(OldMemory, size, DeviceMemory_Free_Args, size);
SAME_FIELD(OldMemory, data, DeviceMemory_Free_Args, data);
SAME_FIELD(Api, create_error, Api, XLA_FFI_Error_Create);
SAME_FIELD(Api, destroy_error, Api, XLA_FFI_Error_Destroy);
SAME_FIELD(Api, get_stream, Api, XLA_FFI_Stream_Get);
SAME_FIELD(Api, allocate, Api, XLA_FFI_DeviceMemory_Allocate);
SAME_FIELD(Api, free, Api, XLA_FFI_DeviceMemory_Free);
SAME_FIELD(Api, get_device, Api, XLA_FFI_DeviceOrdinal_Get);
SAME_FIELD(CallFrame, api, CallFrame, api);
SAME_FIELD(CallFrame, context, CallFrame, ctx);
SAME_FIELD(CallFrame, stage, CallFrame, stage);
SAME_FIELD(CallFrame, arguments, CallFrame, args);
SAME_FIELD(CallFrame, results, CallFrame, rets);
SAME_FIELD(CallFrame, attributes, CallFrame, attrs);

static_assert(xla::kMajorVersion == XLA_FFI_API_MAJOR && xla::kMinorVersion <= XLA_FFI_API_MINOR);
static_assert(xla::kMetadataExtension == XLA_FFI_Extension_Metadata);
static_assert(xla::kExecuteStage == XLA_FFI_ExecutionStage_EXECUTE);
static_assert(xla::kArrayAttribute == XLA_FFI_AttrType_ARRAY);
static_assert(xla::kStringAttribute == XLA_FFI_AttrType_STRING);
static_assert(xla::kInvalidArgument == XLA_FFI_Error_Code_INVALID_ARGUMENT);
static_assert(xla::kResourceExhausted == XLA_FFI_Error_Code_RESOURCE_EXHAUSTED);
static_assert(xla::kInternal == XLA_FFI_Error_Code_INTERNAL);

#define SAME_DTYPE(ours, theirs) \
  static_assert(xla::kDataTypes[OPSMITH_##ours] == XLA_FFI_DataType_##theirs)

SAME_DTYPE(BOOL, PRED);
SAME_DTYPE(UINT8, U8);
SAME_DTYPE(INT8, S8);
SAME_DTYPE(INT16, S16);
SAME_DTYPE(INT32, S32);
SAME_DTYPE(INT64, S64);
SAME_DTYPE(FLOAT16, F16);
SAME_DTYPE(BFLOAT16, BF16);
SAME_DTYPE(FLOAT32, F32);
SAME_DTYPE(FLOAT64, F64);
SAME_DTYPE(FLOAT8_E4M3FN, F8E4M3FN);
SAME_DTYPE(FLOAT8_E5M2, F8E5M2);

// The test sets them all. Its buffers hold 4-byte elements.
extern "C" {
OPSMITH_EXPORT struct {
  XLA_FFI_Handler* handler;
  void* (*allocate)(int64_t, int);
  void (*release)(void*);
  void (*wait)(void*);
  void* stream;
  int device;
  int scratch_taken;
  int scratch_freed;
} gpu;
}

namespace {

size_t bytes_of(const XLA_FFI_Buffer& buffer) {
  size_t bytes = 4;
  for (int dim = 0; dim < buffer.rank; ++dim) bytes *= buffer.dims[dim];
  return bytes;
}

struct OnDevice {
  OnDevice(void** buffers, int64_t count) : buffers(count), pointers(count) {
    for (int64_t index = 0; index < count; ++index) {
      const auto& host = *static_cast<XLA_FFI_Buffer*>(buffers[index]);
      XLA_FFI_Buffer& moved = this->buffers[index] = host;
      moved.data = std::memcpy(gpu.allocate(bytes_of(host), gpu.device), host.data, bytes_of(host));
      pointers[index] = &moved;
    }
  }

  ~OnDevice() {
    for (const XLA_FFI_Buffer& buffer : buffers) gpu.release(buffer.data);
  }

  std::vector<XLA_FFI_Buffer> buffers;
  std::vector<void*> pointers;
};

}  // namespace

extern "C" OPSMITH_EXPORT XLA_FFI_Error* run_on_stand_in(XLA_FFI_CallFrame* given) {
  if (given->extension_start) return gpu.handler(given);
  XLA_FFI_Api api = *given->api;
  api.XLA_FFI_Stream_Get = [](XLA_FFI_Stream_Get_Args* args) -> XLA_FFI_Error* {
    args->stream = gpu.stream;
    return nullptr;
  };
  api.XLA_FFI_DeviceOrdinal_Get = [](XLA_FFI_DeviceOrdinal_Get_Args* args) -> XLA_FFI_Error* {
    args->device_ordinal = gpu.device;
    return nullptr;
  };
  api.XLA_FFI_DeviceMemory_Allocate =
      [](XLA_FFI_DeviceMemory_Allocate_Args* args) -> XLA_FFI_Error* {
    ++gpu.scratch_taken;
    args->data = gpu.allocate(args->size, gpu.device);
    return nullptr;
  };
  api.XLA_FFI_DeviceMemory_Free = [](XLA_FFI_DeviceMemory_Free_Args* args) -> XLA_FFI_Error* {
    ++gpu.scratch_freed;
    gpu.release(args->data);
    return nullptr;
  };
  OnDevice arguments(given->args.args, given->args.size),
      results(given->rets.rets, given->rets.size);
  XLA_FFI_CallFrame frame = *given;
  frame.api = &api;
  frame.args.args = arguments.pointers.data();
  frame.rets.rets = results.pointers.data();
  XLA_FFI_Error* error = gpu.handler(&frame);
  gpu.wait(gpu.stream);
  for (int64_t index = 0; index < given->rets.size; ++index) {
    const auto& host = *static_cast<XLA_FFI_Buffer*>(given->rets.rets[index]);
    std::memcpy(host.data, results.buffers[index].data, bytes_of(host));
  }
  return error;
}
