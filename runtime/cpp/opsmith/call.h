// What libopsmith.so exports: calls on CPU arrays, with no Python. It is plain C, so that it suits
// any compiler and standard library. C++ programs use <opsmith/ops.h>, which wraps it.
#ifndef OPSMITH_CALL_H_
#define OPSMITH_CALL_H_

#include <opsmith/abi.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct opsmith_value {
  // Null for an argument that goes by position. "out" comes once for each new result, or never.
  const char* name;
  opsmith_argument value;
  uint8_t is_dtype;  // `value` is an INT that stands for an opsmith_dtype.
  uint8_t read_only;
} opsmith_value;

typedef struct opsmith_returned {
  opsmith_view view;
  int32_t argument;  // Which of the values it is, if it was mutated or given as out. Else -1.
  void* memory;      // Where `argument` is -1, the caller passes this to opsmith_release.
} opsmith_returned;

typedef struct opsmith_outcome {
  int32_t count;
  opsmith_returned results[OPSMITH_MAX_RESULTS];
  char message[4 * OPSMITH_MESSAGE_SIZE];  // On failure.
} opsmith_outcome;

// Calls the first overload of "name" that takes the values, or just "name.overload". A null
// `library` stands for the built-in one. Any thread may call it at any time.
OPSMITH_EXPORT opsmith_status opsmith_call(const opsmith_library* library, const char* name,
                                           const opsmith_value* values, int32_t count,
                                           opsmith_outcome* outcome);

OPSMITH_EXPORT void opsmith_release(void* memory);

// How many threads may share a call, for the whole process. It must be positive.
OPSMITH_EXPORT opsmith_status opsmith_set_num_threads(int32_t count);

#ifdef __cplusplus
}
#endif

#endif  // OPSMITH_CALL_H_
