// What passes between the core and a rowwise CPU kernel.
//
// The core cuts the work into tiles of rows, and long rows into chunks. For each tile it runs every
// sweep (`begin`, and then `along` or `across` on each chunk), and last `finish`.
#ifndef OPSMITH_ROW_ABI_H_
#define OPSMITH_ROW_ABI_H_

#include <opsmith/abi.h>

#ifdef __cplusplus
extern "C" {
#endif

#define OPSMITH_MAX_ROW_LANES 128
// The stream of the value that one sweep keeps for later ones.
#define OPSMITH_KEPT_STREAM OPSMITH_MAX_OPERANDS
// The slots that one reduction's running totals take.
#define OPSMITH_SLOTS_PER_TOTAL 2
#define OPSMITH_LONGEST_CHUNK 65536

// Lines of elements of the declared dtype. A line is a row for `along`, and one position of every
// row for `across`. A per-row operand has one line. No pointer needs any alignment.
typedef struct opsmith_row_stream {
  char* data;
  int64_t step;    // From one vector of `lanes` elements to the next: their size, or 0.
  int64_t stride;  // From one line to the next.
  int64_t ahead;   // What to prefetch, in bytes from each vector that is read, or 0.
} opsmith_row_stream;

// One chunk of one tile.
typedef struct opsmith_row_span {
  const void* body;  // What `construct` made.
  int64_t rows;      // More than 0.
  int64_t length;    // Of the chunk, from 1 to OPSMITH_LONGEST_CHUNK.
  int64_t position;  // Of the chunk in its rows.
  // By operand. The kept stream has room for whole vectors.
  opsmith_row_stream streams[OPSMITH_MAX_OPERANDS + 1];
  // The core only makes room for these. Each is a run of slots `pitch` bytes apart, and a slot has
  // 8 bytes for each row, in whole vectors.
  char* totals;    // Of all sweeps, in order.
  char* partials;  // A sweep's totals over the chunk. It may be their place in `totals`.
  char* values;    // Whether each row wants the sweep, and then the sweep's row values.
  int64_t pitch;
  // Sets items[n], in the operand's declared dtype, to the element at indices[n] of the tile's row
  // `row + n * row_step`, or to 0 if there is none.
  void (*fetch)(const struct opsmith_row_span* span, int32_t operand, int64_t row, int64_t row_step,
                const int64_t* indices, char* items, int64_t count);
  const void* host;
  int64_t first_row;  // Of the tile, for `fetch`.
  opsmith_fault fault;
} opsmith_row_span;

typedef void (*opsmith_row_stage)(opsmith_row_span* span);

// A few rows that interleave in memory, or that come in short pieces, would leave most lanes idle.
// So each is dealt out in strands, which the kernel takes for rows. A tile has `run` strands of
// each of its `rows` rows in turn, and that `repeats` times.
typedef struct opsmith_row_strands {
  int64_t run;
  int64_t rows;
  int64_t repeats;
  int64_t last_repeats;  // In one more chunk, which only the first strands have. It may be 0.
} opsmith_row_strands;

// What the core does to the slots of one reduction.
typedef struct opsmith_row_reducer {
  // Adds a chunk's partials. Returns whether every row's total is settled, so that no later
  // element could change it.
  int32_t (*merge)(const opsmith_row_span* span, char* totals, const char* partials,
                   int32_t is_first);
  // Gives each strand the total of its whole row. `last` has the partials of that last chunk.
  void (*join)(const opsmith_row_span* span, char* totals, const char* last,
               const opsmith_row_strands* strands);
} opsmith_row_reducer;

typedef struct opsmith_row_sweep {
  uint32_t reads;         // Bit k is set if it reads the elements of operand k.
  int32_t reducer_count;  // The sweep that has none stores the elements of the outputs.
  int32_t cost;           // Rough operations for each element, or 0 if it reads the kept value.
  int32_t can_settle;     // It may stop once every total is settled.
  const opsmith_row_reducer* reducers;
  // Sets `values`, and empties the sweep's totals. Returns whether any row wants the sweep.
  int32_t (*begin)(opsmith_row_span* span);
  opsmith_row_stage along;   // With a lane for each of a row's elements.
  opsmith_row_stage across;  // With a lane for each row.
} opsmith_row_sweep;

// A rowwise op's opsmith_cpu_kernel takes the address of a pointer, and points it at this.
typedef struct opsmith_row_kernel {
  int32_t lanes;
  int32_t body_size;
  int32_t kept_size;  // Of one kept value, or 0 if the body keeps none.
  int32_t reducer_count;
  int32_t value_slots;
  // With either of these, a row's elements must come in C order.
  uint8_t locates;          // A total is a position.
  uint8_t reads_positions;  // The body does.
  uint8_t widens;           // Its streams have float32 in place of every half or float8 type.
  uint8_t is_narrower;      // Its first stream has the dtype by which it is listed in `narrower`.
  int32_t sweep_count;
  const opsmith_row_sweep* sweeps;
  void (*construct)(void* body, const opsmith_argument* arguments, int64_t row_length,
                    int32_t keeps);
  opsmith_row_stage finish;
  // Null, or by dtype below OPSMITH_INT64: the same kernel for a first operand of that dtype.
  const struct opsmith_row_kernel* narrower;
} opsmith_row_kernel;

#ifdef __cplusplus
}
#endif

#endif  // OPSMITH_ROW_ABI_H_
