// As much of the binary layout of XLA's foreign function interface as the handler touches, so that
// building needs no JAX. A test compares it with the header of the installed jaxlib.
#pragma once

#include <opsmith/abi.h>

#include <cstddef>

namespace opsmith::xla {

constexpr int kMajorVersion = 0, kMinorVersion = 3;
constexpr int kMetadataExtension = 1;
constexpr int kExecuteStage = 3;
constexpr int kArrayAttribute = 1, kStringAttribute = 4;
constexpr int kInvalidArgument = 3, kResourceExhausted = 8, kInternal = 13;
// XLA's number for each opsmith_dtype.
constexpr int kDataTypes[OPSMITH_DTYPE_COUNT] = {1, 6, 2, 3, 4, 5, 10, 16, 11, 12, 20, 19};

struct Error;

struct Extension {
  size_t struct_size;
  int type;
  Extension* next;
};

// What most structs start with.
struct Header {
  size_t struct_size;
  Extension* extensions;
};

struct Version {
  Header header;
  int major;
  int minor;
};

struct Metadata {
  size_t struct_size;
  Version version;
  uint32_t traits;
};

struct MetadataExtension {
  Extension base;
  Metadata* metadata;
};

struct Buffer {
  Header header;
  int dtype;
  void* data;
  int64_t ndim;
  const int64_t* shape;
};

struct Buffers {
  Header header;
  int64_t count;
  const int* kinds;
  const Buffer* const* items;
};

struct Text {
  const char* data;
  size_t size;
};

struct Array {
  int dtype;
  size_t count;
  const void* data;
};

// In the order of their names.
struct Attributes {
  Header header;
  int64_t count;
  const int* kinds;
  const Text* const* names;
  const void* const* values;
};

struct NewError {
  Header header;
  const char* message;
  int code;
};

template <class Answer>
struct Question {
  Header header;
  void* context;
  Answer answer;
};

struct NewMemory {
  Header header;
  void* context;
  size_t size;
  size_t alignment;
  void* data;
};

struct OldMemory {
  Header header;
  void* context;
  size_t size;
  void* data;
};

struct OldError {
  Header header;
  Error* error;
};

struct Api {
  Header header;
  Version version;
  const void* internal;
  Error* (*create_error)(NewError*);
  const void* unused_1;
  void (*destroy_error)(OldError*);
  const void* unused_2;
  Error* (*get_stream)(Question<void*>*);
  const void* unused_3[4];
  Error* (*allocate)(NewMemory*);
  Error* (*free)(OldMemory*);
  const void* unused_4[6];
  Error* (*get_device)(Question<int32_t>*);
};

struct CallFrame {
  Header header;
  const Api* api;
  void* context;
  int stage;
  Buffers arguments;
  Buffers results;
  Attributes attributes;
};

}  // namespace opsmith::xla
