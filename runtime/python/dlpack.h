// The parts of DLPack's ABI (major version 1) that reading an array needs.
#pragma once

#include "python/arrays.h"

namespace opsmith::python::dlpack {

enum DeviceType : int32_t { kCpu = 1, kCuda = 2, kCudaHost = 3, kCudaManaged = 13 };

// The struct in a "dltensor" capsule starts with one.
struct Tensor {
  void* data;
  DeviceType device_type;
  int32_t device_index;
  int32_t ndim;
  uint8_t type_code;
  uint8_t type_bits;
  uint16_t type_lanes;
  const int64_t* shape;
  const int64_t* strides;  // In elements. Null means C order.
  uint64_t byte_offset;
};

// The table in an array type's __dlpack_c_exchange_api__. On failure, a function sets a Python
// error and returns something other than 0.
struct ExchangeApi {
  uint32_t major_version;
  uint32_t minor_version;
  const ExchangeApi* older;
  void (*unused[3])();  // The allocator, and the two conversions that pass ownership.
  int (*borrow)(void* array, Tensor* tensor);
  int (*current_stream)(DeviceType device_type, int32_t device_index, void** stream);
};

// Fills in `view` from `tensor`, which shows `array`, and returns its device.
Device read(const Tensor& tensor, PyObject* array, opsmith_view& view);

// Gives OPSMITH_DTYPE_COUNT for one that is not supported.
opsmith_dtype dtype_of(const Tensor& tensor);

}  // namespace opsmith::python::dlpack
