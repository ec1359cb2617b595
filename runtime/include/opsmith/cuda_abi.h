// The C table that a CUDA module exports: launchers for ops, and the device's services.
// It names no CUDA type, so the core that plans launches builds without a toolkit.
#ifndef OPSMITH_CUDA_ABI_H_
#define OPSMITH_CUDA_ABI_H_

#include <opsmith/abi.h>

#ifdef __cplusplus
extern "C" {
#endif

#define OPSMITH_CUDA_ABI_VERSION 2
#define OPSMITH_CUDA_BLOCK 256      // The most threads in a block,
#define OPSMITH_CUDA_ROW_BLOCK 512  // but for one that sweeps long rows.
#define OPSMITH_CUDA_PACK 16        // Bytes in the widest access.
// A block may have this much shared memory without asking.
#define OPSMITH_CUDA_USUAL_SHARED (48 << 10)
#define OPSMITH_CUDA_MAX_RANK 24
#define OPSMITH_CUDA_MAX_STRIDES 72
#define OPSMITH_CUDA_MAX_AXES 32
#define OPSMITH_CUDA_MAX_CHANNELS 4
#define OPSMITH_CUDA_RECORDS 4096

// Null on success, and else a description that outlives the call.
typedef const char* opsmith_cuda_error;

// ---- Launches -----------------------------------------------------------------------------------

// For n < 2^31, n / value is (n + (n * multiplier >> 32)) >> shift.
typedef struct opsmith_cuda_divisor {
  uint32_t value;
  uint32_t multiplier;
  uint32_t shift;
} opsmith_cuda_divisor;

// Takes the number of a thread, or of a tile's block, to an address in each operand. Numbers are
// 32 bits wide and offsets 64.
typedef struct opsmith_cuda_walk {
  uint32_t count;
  int32_t rank;
  // The dims whose last step may be partial, and their sizes before they were cut into steps: the
  // dim along which a thread's items lie, or the two sides of a tile.
  int32_t cut_dims[2];
  int32_t cut_sizes[2];
  int32_t cut_steps[2];  // A thread's items are this far apart; a tile's side is this long.
  opsmith_cuda_divisor sizes[OPSMITH_CUDA_MAX_RANK];  // Outermost first.
  int64_t strides[OPSMITH_CUDA_MAX_STRIDES];          // In bytes, by dim and then by operand.
} opsmith_cuda_walk;

// One order in which a block's threads cover a tile. Side 0 is the short one.
typedef struct opsmith_cuda_sweep {
  int32_t side;              // Neighbouring threads lie along this side,
  opsmith_cuda_divisor run;  // this many of them.
  int32_t advance[2];        // From one of a thread's items to the next. One of the two is 0.
} opsmith_cuda_sweep;

typedef struct opsmith_cuda_tile {
  int32_t used;
  // Shared memory skips a word each 2^pad_shift places along the long side.
  int32_t pad_shift;
  opsmith_cuda_sweep own;     // The order of the outputs' memory.
  opsmith_cuda_sweep across;  // The order of the transposed inputs' memory.
} opsmith_cuda_tile;

typedef enum opsmith_cuda_mode {
  OPSMITH_CUDA_PLAIN,
  OPSMITH_CUDA_IMMEDIATE,  // `value` stands for every element.
  OPSMITH_CUDA_REPEATED,   // Wide kernels: one element stands for a whole pack.
  OPSMITH_CUDA_ACROSS,     // Tiles: it is read in the `across` sweep.
  OPSMITH_CUDA_PACKED,     // Rows: each whole pack moves in one access.
  OPSMITH_CUDA_DISCARDED   // An absent gradient, which is not stored.
} opsmith_cuda_mode;

// It is packed so that the most operands fit the 4 KB of a kernel's parameters.
typedef struct opsmith_cuda_operand {
  char* data;
  int64_t item_stride;      // In bytes, from one of a thread's items to the next.
  int64_t tile_strides[2];  // In bytes, along each side of a tile.
  uint64_t value;           // The bits of an immediate, or of the fill of an output.
  uint8_t mode;
  uint8_t dtype;     // What memory, or `value`, holds.
  uint8_t size;      // Of that dtype.
  uint8_t declared;  // What the kernel takes it as.
  uint32_t first_axis : 8;
  uint32_t is_reused : 1;   // Rows: neighbouring rows read the same elements of it.
  uint32_t staged_at : 23;  // Rows: where its packs wait, in bytes into shared memory.
} opsmith_cuda_operand;

// A dim that a body subscripts.
typedef struct opsmith_cuda_axis {
  int64_t size;
  int64_t stride;
} opsmith_cuda_axis;

// How teams of threads share rows. A thread's number in its block is made of, from the lowest bit:
// `column_bits` that choose a row, `team_bits` that choose a member, and more that choose a row.
typedef struct opsmith_cuda_rows {
  int32_t column_bits;
  int32_t team_bits;
  int32_t lane_step;  // Between the elements of a thread's pack: 1, or the size of the team.
  int32_t leader;     // Packs start where this operand is aligned; or -1, and then with the row.
  int32_t slots;      // The packs of each input that a thread has in shared memory at once.
  int32_t resident;   // They are its whole share, which it therefore reads once.
  int32_t kept_at;    // Where kept values wait in shared memory, or -1 if they are recomputed.
  int32_t item_rank;  // The axes of each operand that the body subscripts.
  int64_t length;

  // Rows that are split among blocks take a launch for each sweep, and then one to finish.
  int32_t stage;  // The number of that launch, or -1 if one does it all.
  int32_t part_length;
  int32_t parts;                    // Of a whole row.
  int32_t first_part;               // Of this launch,
  int64_t first_position;           // and where that starts.
  opsmith_cuda_divisor row_blocks;  // The blocks that run one part of every row.
  char* partials;                   // By sweep, row and part.
} opsmith_cuda_rows;

// How teams of threads add terms to a gradient's totals. Teams are numbered by copy and then total.
typedef struct opsmith_cuda_sums {
  int32_t team_bits;
  opsmith_cuda_divisor total_count;
  uint32_t copies;      // Of the totals, among which the terms are dealt out.
  int64_t copy_stride;  // In bytes.
  int64_t low;          // In bytes, from a total to where its rounding error is kept; or 0.
} opsmith_cuda_sums;

// Device memory in which kernels leave an answer for the host. It starts as zeros.
typedef struct opsmith_cuda_record {
  int32_t check;
  uint32_t tag;
  // A fault's index and size. A range's complemented least and its greatest, each with the sign
  // bit flipped, so that both only grow.
  uint64_t values[2];
} opsmith_cuda_record;

typedef struct opsmith_cuda_outbox {
  opsmith_cuda_record* record;
  uint32_t tag;  // Left beside a fault, to say whose it is.
} opsmith_cuda_outbox;

typedef struct opsmith_cuda_launch {
  uint32_t blocks;
  uint32_t threads;
  int32_t shared_bytes;
  int32_t shared_limit;  // The device's, where `shared_bytes` is more than the usual.
  void* stream;
  const opsmith_argument* arguments;
  opsmith_cuda_outbox outbox;
  opsmith_cuda_walk walk;
  opsmith_cuda_walk inner;  // A row's elements, a total's terms, or positions that run in order.
  opsmith_cuda_tile tile;
  opsmith_cuda_rows rows;
  opsmith_cuda_sums sums;
  opsmith_cuda_operand operands[OPSMITH_MAX_OPERANDS];
  opsmith_cuda_axis axes[OPSMITH_CUDA_MAX_AXES];
  opsmith_cuda_divisor row;  // Wide indexed kernels: the elements that each position owns.
  int32_t unit;              // Moving kernels: the bytes in each access.
  int32_t owner_bits;        // Ordered kernels: the log of the warps that share places, or -1.
} opsmith_cuda_launch;

typedef struct opsmith_cuda_kernel {
  opsmith_cuda_error (*launch)(const opsmith_cuda_launch* launch);  // Null if there is none.
  // How many a thread handles. For a square transposition, packs to a side; and for an ordered
  // kernel, the most warps that may share a group's places.
  int32_t items;
  int32_t width;  // Elements in an item.
} opsmith_cuda_kernel;

// What the core must know of a rowwise body.
typedef struct opsmith_cuda_sweeps {
  int32_t count;
  int32_t partial_size;  // The most that one sweep's partial totals take, in whole packs.
  int32_t kept_size;     // Of one value, or 0.
  int32_t reads_positions;
  int32_t checks_data;  // Without this, only an empty row can fail, and no other call need wait.
} opsmith_cuda_sweeps;

// One variant of an op.
typedef struct opsmith_cuda_kernels {
  // Takes aligned rows of the declared dtypes. Indexed: writes a whole dense output, fill included.
  opsmith_cuda_kernel wide;
  opsmith_cuda_kernel narrow;  // Takes any strides, and converts its inputs.
  int32_t can_fault;
  opsmith_cuda_kernel
      short_rows;               // Rowwise: a thread takes a row of one dim, and converts nothing.
  opsmith_cuda_kernel moving;   // Indexed: copies runs along a dim in which nothing steers.
  opsmith_cuda_kernel ordered;  // Indexed: writes to each place in the order of the positions.
  opsmith_cuda_sweeps sweeps;
} opsmith_cuda_kernels;

// ---- The table ----------------------------------------------------------------------------------

typedef struct opsmith_cuda_op {
  const char* fingerprint;  // That of its opsmith_op.
  // By variant. An op has one of the two.
  const opsmith_cuda_kernels* variants;
  const opsmith_cpu_kernel* hand_written;  // Each takes an opsmith_dispatch.
} opsmith_cuda_op;

// For elements of one size. Operand 0 is the source and operand 1 the target.
typedef struct opsmith_cuda_movers {
  opsmith_cuda_kernels fill;  // It has no source: the bits are its first argument's integer.
  opsmith_cuda_kernel square;
  // Between interleaved channels and planes, by the number of channels less 2.
  opsmith_cuda_kernel to_planes[OPSMITH_CUDA_MAX_CHANNELS - 1];
  opsmith_cuda_kernel from_planes[OPSMITH_CUDA_MAX_CHANNELS - 1];
} opsmith_cuda_movers;

// What no op owns. Calls act on the thread's current device.
typedef struct opsmith_cuda_services {
  const opsmith_cuda_kernels* (*copies)(opsmith_dtype target, opsmith_dtype source);
  const opsmith_cuda_movers* (*movers)(int32_t element_size);
  opsmith_cuda_kernel find_range;
  opsmith_cuda_kernel add_terms;

  int64_t (*launch_limit)(void);  // The most elements in one launch: a power of two, 2^30 at most.
  opsmith_cuda_error (*get_device)(int32_t* device);
  opsmith_cuda_error (*set_device)(int32_t device);
  // The thread's context, which may be null. They may be called only after get_device.
  opsmith_cuda_error (*get_context)(void** context);
  opsmith_cuda_error (*set_context)(void* context);
  opsmith_cuda_error (*get_shared_limit)(int32_t device, int32_t* bytes);  // Of one block.
  opsmith_cuda_error (*is_capturing)(void* stream, int32_t* capturing);
  opsmith_cuda_error (*wait_for_device)(void);
  opsmith_cuda_error (*find_records)(opsmith_cuda_record** records);
  opsmith_cuda_error (*clear_record)(opsmith_cuda_record* record, void* stream);
  // Waits for the stream.
  opsmith_cuda_error (*read_record)(const opsmith_cuda_record* record, void* stream,
                                    opsmith_cuda_record* copy);
} opsmith_cuda_services;

typedef struct opsmith_cuda_module {
  int32_t abi_version;
  int32_t op_count;
  const opsmith_cuda_op* const* ops;
  const opsmith_cuda_services* services;  // Null in a module that holds only ops.
} opsmith_cuda_module;

extern const opsmith_cuda_services opsmith_cuda_device_services;

OPSMITH_EXPORT const opsmith_cuda_module* opsmith_get_cuda_module(void);

#ifdef __cplusplus
}
#endif

#endif  // OPSMITH_CUDA_ABI_H_
