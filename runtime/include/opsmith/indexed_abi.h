// What passes between the core and an indexed CPU kernel.
#ifndef OPSMITH_INDEXED_ABI_H_
#define OPSMITH_INDEXED_ABI_H_

#include <opsmith/abi.h>

#ifdef __cplusplus
extern "C" {
#endif

// Converts `count` elements, or keeps their bits if the dtypes are the same. Steps are in bytes.
typedef void (*opsmith_convert)(char* target, opsmith_dtype target_dtype, int64_t target_step,
                                const char* source, opsmith_dtype source_dtype, int64_t source_step,
                                int64_t count);

typedef enum opsmith_indexed_task {
  OPSMITH_RUN_POSITIONS,
  // Along a row, nothing that the lanes must share changes, and `count` is within reach.
  OPSMITH_RUN_LANES,
  // Lowers `count` to how many positions of the first row one run in lanes can take.
  OPSMITH_FIND_REACH,
  // Sets `traits`, and reads no other field.
  OPSMITH_DESCRIBE
} opsmith_indexed_task;

// What a kernel knows of its body, beyond the op's entry in the table.
typedef struct opsmith_indexed_traits {
  // Each is a set of coordinates, with a bit for each operand.
  uint32_t separating;  // Positions that differ in one never meet.
  uint32_t shared;      // Lanes that slide must share these.
  uint32_t cut;         // Along these a run in lanes has a limited reach,
  uint32_t cut_by_row;  // and along these that differs from row to row.
  // Lanes may differ in their subscripts. Otherwise the op needs OPSMITH_HAS_LANES, and they share
  // each operand that steers.
  uint8_t slides;
  uint8_t commutes;  // Positions that meet may run in any order.
  uint8_t divides;   // It divides a coordinate, so that every nth position may reach further.
  uint8_t skips;     // Its lanes are likely to be strided in memory.
  uint8_t gathers;   // Its lanes must slide, in subscripted tensors of under 2^31 bytes.
} opsmith_indexed_traits;

// `rows` > 0 runs of `count` > 0 positions, to be visited in order. No pointer needs any alignment.
typedef struct opsmith_indexed_span {
  int64_t count;
  int64_t rows;
  // By operand. A coordinate's `data`, read as an integer, is its value.
  char* data[OPSMITH_MAX_OPERANDS];
  int64_t steps[OPSMITH_MAX_OPERANDS];
  int64_t row_steps[OPSMITH_MAX_OPERANDS];
  // They give each tensor's subscripted dims (its last) and its dtype, from which the kernel
  // converts an input as it loads. A coordinate has none.
  const opsmith_view* const* views;
  const opsmith_argument* arguments;
  opsmith_convert convert;
  uint8_t task;  // An opsmith_indexed_task.
  // Lanes that do not slide are contiguous, nothing needs converting, and no store is skipped.
  uint8_t is_plain;
  // In lanes, a store is skipped unless a hash of its address is `first_owned`, or one of the next
  // `more_owned`. Threads that own different hashes can therefore run the same positions.
  uint32_t first_owned;
  uint32_t more_owned;
  opsmith_fault fault;
  opsmith_indexed_traits traits;
} opsmith_indexed_span;

#ifdef __cplusplus
}
#endif

#endif  // OPSMITH_INDEXED_ABI_H_
