// The C table that a built library exports: each op's signature, shape rules and CPU kernels.
// Plain C, so that one binary serves Python, C++ and any later host.
#ifndef OPSMITH_ABI_H_
#define OPSMITH_ABI_H_

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef _WIN32
#define OPSMITH_EXPORT __declspec(dllexport)
#else
#define OPSMITH_EXPORT __attribute__((visibility("default")))
#endif

#define OPSMITH_ABI_VERSION 3
#define OPSMITH_MAX_DIMS 64
// Twice what a schema may declare, which leaves room for its derivatives.
#define OPSMITH_MAX_PARAMETERS 64
#define OPSMITH_MAX_OPERANDS 32
#define OPSMITH_MAX_RESULTS 16
#define OPSMITH_MESSAGE_SIZE 512

typedef enum opsmith_dtype {
  OPSMITH_BOOL,
  OPSMITH_UINT8,
  OPSMITH_INT8,
  OPSMITH_INT16,
  OPSMITH_INT32,
  OPSMITH_INT64,
  OPSMITH_FLOAT16,
  OPSMITH_BFLOAT16,
  OPSMITH_FLOAT32,
  OPSMITH_FLOAT64,
  OPSMITH_FLOAT8_E4M3FN,
  OPSMITH_FLOAT8_E5M2,
  OPSMITH_DTYPE_COUNT
} opsmith_dtype;

typedef enum opsmith_isa {
  OPSMITH_BASELINE,
  OPSMITH_AVX2,
  OPSMITH_AVX512,
  OPSMITH_NEON,
  OPSMITH_ISA_COUNT
} opsmith_isa;

typedef enum opsmith_status {
  OPSMITH_OK,
  OPSMITH_TYPE_ERROR,
  OPSMITH_VALUE_ERROR,
  OPSMITH_INDEX_ERROR,
  OPSMITH_ZERO_DIVISION_ERROR,
  OPSMITH_MEMORY_ERROR,
  OPSMITH_RUNTIME_ERROR
} opsmith_status;

// ---- Values -------------------------------------------------------------------------------------

// A strided array. Only the first `ndim` sizes and strides are ever read or written.
typedef struct opsmith_view {
  char* data;
  opsmith_dtype dtype;
  int32_t ndim;
  int64_t shape[OPSMITH_MAX_DIMS];
  int64_t strides[OPSMITH_MAX_DIMS];  // In bytes, of any sign.
} opsmith_view;

typedef enum opsmith_tag {
  OPSMITH_IS_NONE,
  OPSMITH_IS_BOOL,
  OPSMITH_IS_INT,
  OPSMITH_IS_FLOAT,
  OPSMITH_IS_INTS,
  OPSMITH_IS_STRING,
  OPSMITH_IS_TENSOR
} opsmith_tag;

// One argument of a call. Only the fields that the tag names are set.
typedef struct opsmith_argument {
  opsmith_tag tag;
  int64_t integer;      // BOOL and INT (a ScalarType too); for INTS, how many there are.
  double real;          // FLOAT, and also BOOL and INT, so that any number reads as a float.
  const void* pointer;  // INTS: int64_t[]. STRING: UTF-8 ending in NUL. TENSOR: opsmith_view.
} opsmith_argument;

// ---- Signatures ---------------------------------------------------------------------------------

typedef enum opsmith_parameter_type {
  OPSMITH_TENSOR_PARAMETER,
  OPSMITH_BOOL_PARAMETER,
  OPSMITH_INT_PARAMETER,
  OPSMITH_FLOAT_PARAMETER,
  OPSMITH_SCALAR_PARAMETER,  // Any number, but no float where the first variable is integral.
  OPSMITH_INTS_PARAMETER,
  OPSMITH_STRING_PARAMETER,
  OPSMITH_DTYPE_PARAMETER,
  OPSMITH_DEVICE_PARAMETER  // The host reads it; rules and kernels do not.
} opsmith_parameter_type;

// Where a tensor's dtype comes from: an opsmith_dtype where it is fixed, else one of these.
enum {
  OPSMITH_FIRST_VARIABLE = -1,
  OPSMITH_SECOND_VARIABLE = -2,
  OPSMITH_ANY_INTEGER = -3  // An index, which bodies read as int64.
};

typedef struct opsmith_parameter {
  const char* name;
  opsmith_parameter_type type;
  int32_t dtype_source;  // Tensors only.
  int32_t length;        // The N of `int[N]`, to which a lone int is repeated; else 0.
  uint8_t mutated;       // A result names it. It must be an array, and is never converted.
  uint8_t follows;       // It converts to the first variable, but has no say in choosing it.
  uint8_t optional;
  uint8_t keyword_only;
  uint8_t has_default;
  opsmith_argument default_value;  // A Device's default is a STRING.
} opsmith_parameter;

// A type variable takes the dtype that `parameter` names. Where there is no such argument, or it
// is None, it takes the promoted dtype of its tensors, and else the host's default float.
typedef struct opsmith_variable {
  uint32_t dtypes;    // Bit d allows opsmith_dtype d. Zero where the op has no such variable.
  int32_t parameter;  // A ScalarType parameter, or -1.
  int32_t integers;   // The dtype that stands in for a promoted integer or bool, or -1.
} opsmith_variable;

typedef enum opsmith_layout {
  OPSMITH_LIKE_INPUTS,
  OPSMITH_CONTIGUOUS,
  OPSMITH_RULED_STRIDES
} opsmith_layout;

// What an op writes: first what it returns, then the other arguments that it mutates.
typedef struct opsmith_result {
  int32_t dtype_source;
  opsmith_layout layout;
  int32_t mutates;  // The parameter that it is, or -1 if it is allocated or given as out=.
  uint8_t returned;
  uint8_t filled;   // It starts out as the plan's fill.
  uint8_t shaped;   // The rules give its shape. Else it has the domain's, or that of the rows.
  uint8_t shrinks;  // A hand-written kernel may cut its first dim short.
  // The parameter whose gradient it is, or -1. A gradient has that argument's shape and dtype,
  // whatever its operands declare. It starts as zeros, and each of its operands adds to it, summed
  // over the dims along which that operand broadcasts. It is absent unless the argument is a
  // floating array and the op's `wanted` argument has the result's bit set.
  int32_t gradient_of;
  uint8_t covered;  // Each element of the gradient is in exactly one of its operands.
} opsmith_result;

// ---- Rules --------------------------------------------------------------------------------------

// What an op's rules read and decide, before anything is allocated.
typedef struct opsmith_plan {
  // A number given for a tensor has already become a zero-dim tensor.
  const opsmith_argument* arguments;
  // Finds the least and greatest element of an integer tensor that is not empty. On failure it
  // writes `message` itself.
  opsmith_status (*find_range)(struct opsmith_plan* plan, const opsmith_view* tensor,
                               int64_t* least, int64_t* greatest);
  void* host;

  // By operand: `rules` writes those of viewed inputs, and `view_results` those of viewed outputs.
  opsmith_view* views;
  // By result, with the dtype set. Where it is `shaped`, the rules write ndim and shape, and for
  // OPSMITH_RULED_STRIDES the strides, in elements; none is negative. For `view_results` these
  // are the arrays that will be written.
  opsmith_view* results;
  opsmith_argument* fills;  // By result, where it is `filled`: a number, or a tensor to copy.
  opsmith_view* domain;     // Indexed ops: the rules write the ndim and shape of the positions.
  // Rowwise ops: the dims of a row as they were given, unchecked. None at all means every dim.
  int32_t row_dim_count;
  int64_t row_dims[OPSMITH_MAX_DIMS];
  uint8_t keepdim;
  int64_t workspace;  // Hand-written kernels: bytes of scratch memory. The host sets it to 0 first.
  char message[OPSMITH_MESSAGE_SIZE];  // On failure; the host puts the op's name before it.
} opsmith_plan;

// One argument that a composed op passes on.
typedef struct opsmith_keyword {
  const char* name;
  // The composed op's own parameter, to pass just as it was given; or -1, and then `value` holds.
  int32_t forwarded;
  uint8_t is_dtype;  // `value` is an INT that stands for a ScalarType.
  // A tensor is one of the plan's arguments, or a view that `call` gave.
  opsmith_argument value;
} opsmith_keyword;

// Runs the ops that a composed op is made of.
typedef struct opsmith_composer {
  opsmith_plan* plan;
  // Calls an op of the same library, or of the built-in one, and points `results` at views that
  // last until the composed op ends. After a failure the composed op returns that status at once,
  // with an empty message.
  opsmith_status (*call)(struct opsmith_composer* composer, uint8_t built_in, const char* name,
                         const char* overload, const opsmith_keyword* keywords, int32_t count,
                         const opsmith_view** results);
  void* host;
  const opsmith_view* results[OPSMITH_MAX_RESULTS];  // The op sets them, to views that `call` gave.
} opsmith_composer;

// ---- Kernels ------------------------------------------------------------------------------------

typedef enum opsmith_role {
  OPSMITH_INPUT,          // `source` is a parameter. An optional that is None reads as zeros.
  OPSMITH_VIEWED_INPUT,   // The rules made it from parameter `source`.
  OPSMITH_OUTPUT,         // `source` is a result.
  OPSMITH_VIEWED_OUTPUT,  // `view_results` made it from result `source`.
  OPSMITH_COORDINATE      // The position along dim `source` (from the end if negative).
} opsmith_role;

// What a kernel reads or writes. But for indexed ops, inputs come first and then outputs; a rowwise
// op ends with the inputs that its body subscripts. A mutated argument is an input and an output.
typedef struct opsmith_operand {
  const char* name;
  opsmith_role role;
  int32_t source;
  // Indexed ops: the tensor has the domain's dims first if it is anchored (an input may
  // broadcast along them), and then `subscripts` dims that the body indexes itself.
  uint8_t anchored;
  // In a rowwise op it is 1 for an input that is read at places along the row, and else 0.
  uint8_t subscripts;
  uint8_t per_row;  // Rowwise ops: it has one element for each row.
  // Indexed ops with OPSMITH_HAS_LANES: it decides where the body loads or stores. The kernel uses
  // SIMD on a span in which each such operand has step 0, and no output has.
  uint8_t steers;
  // A per-row operand that, like a new result, keeps the row's dims where `keepdim` holds. Any
  // other input, and the gradient of one, lacks them.
  uint8_t follows_keepdim;
} opsmith_operand;

// The first check on data that failed. `check` counts from 1, and 0 means none.
typedef struct opsmith_fault {
  int32_t check;
  int64_t index;
  int64_t size;
} opsmith_fault;

typedef struct opsmith_check {
  opsmith_status status;
  const char* message;
  uint8_t bounds;  // The fault holds a bad index and the size that it had to stay below.
} opsmith_check;

// What a pointwise CPU kernel gets: `rows` > 0 runs of `count` > 0 elements. No pointer needs any
// alignment.
//
// Operands have their declared dtype and each run is contiguous, but for an input whose step is 0.
// That points at one value for the whole run: a float32 in place of a half or float8 type, unless
// the op has OPSMITH_MOVES_BITS. An output may be the very same memory as an input.
typedef struct opsmith_span {
  int64_t count;
  int64_t rows;
  char* data[OPSMITH_MAX_OPERANDS];
  int64_t steps[OPSMITH_MAX_OPERANDS];
  int64_t row_steps[OPSMITH_MAX_OPERANDS];  // Not read if there is one row.
  const opsmith_argument* arguments;
  opsmith_fault fault;
} opsmith_span;

// What a hand-written kernel gets, on the CPU or a GPU.
typedef struct opsmith_dispatch {
  const opsmith_argument* arguments;
  // By operand: in C order, aligned, and of the declared dtype. Null for an optional that is None.
  const opsmith_view* views[OPSMITH_MAX_OPERANDS];
  void* workspace;
  int64_t workspace_size;
  void* stream;
  void (*parallel_for)(int64_t count, int64_t grain, void (*body)(void*, int64_t, int64_t),
                       void* state);
  int64_t lengths[OPSMITH_MAX_RESULTS];  // Of each first dim. A result that shrinks may lower it.
  opsmith_status status;
  char message[OPSMITH_MESSAGE_SIZE];
} opsmith_dispatch;

// It takes an opsmith_span, or by the op's kind an opsmith_row_span or an opsmith_dispatch.
typedef void (*opsmith_cpu_kernel)(void* work);

// ---- The table ----------------------------------------------------------------------------------

typedef enum opsmith_kind {
  OPSMITH_FACTORY,
  OPSMITH_POINTWISE,
  OPSMITH_INDEXED,
  OPSMITH_ROWWISE,
  OPSMITH_COMPOSE,
  OPSMITH_DISPATCH
} opsmith_kind;

enum {
  // The body only moves values of the first variable, so dtypes of one size share a kernel. An
  // indexed kernel expects such an operand's view to have the signed integer dtype of that size.
  OPSMITH_MOVES_BITS = 1,
  // A pointwise body that returns its one input. It has no kernels: the core copies.
  OPSMITH_COPIES = 2,
  // No two positions of an indexed body write to one place. Without this, two positions still
  // write to different places if they differ along a dim in which every output has a stride.
  OPSMITH_OWNS_STORES = 4,
  OPSMITH_HAS_LANES = 8,
  // An indexed body adds to places that it may share, so its result depends on the order.
  OPSMITH_ACCUMULATES = 16
};

typedef struct opsmith_op {
  const char* name;
  const char* overload;  // Empty if it has none.
  const char* signature;
  const char* doc;
  const char* fingerprint;  // Of all that its kernels were rendered from.
  const char* description;  // For Python hosts: its rules on symbolic sizes, and its derivatives.
  opsmith_kind kind;
  uint32_t flags;
  int32_t cost;    // Rough primitive operations per element, to size the work of a thread.
  int32_t wanted;  // The int parameter that has a bit for each gradient to compute, or -1.
  int32_t parameter_count;
  int32_t result_count;
  int32_t operand_count;
  int32_t check_count;
  const opsmith_parameter* parameters;
  const opsmith_result* results;
  const opsmith_operand* operands;
  const opsmith_check* checks;
  opsmith_variable variables[2];
  // Each is null where the op has no use for it.
  opsmith_status (*rules)(opsmith_plan* plan);
  opsmith_status (*view_results)(opsmith_plan* plan);
  opsmith_status (*compose)(opsmith_composer* composer);
  // By ISA (null if not built), then by variant. Variants run through the first variable's dtypes
  // in order, and within each through the second's.
  const opsmith_cpu_kernel* cpu[OPSMITH_ISA_COUNT];
} opsmith_op;

typedef struct opsmith_library {
  int32_t abi_version;
  int32_t op_count;
  const opsmith_op* const* ops;  // In the schema's order.
} opsmith_library;

OPSMITH_EXPORT const opsmith_library* opsmith_get_library(void);

#ifdef __cplusplus
}
#endif

#endif  // OPSMITH_ABI_H_
