// Dtypes: their names, their categories, and how they promote.
#pragma once

#include <opsmith/abi.h>
#include <opsmith/scalar.h>

#include <iterator>
#include <string>

namespace opsmith::core {

// Bit d stands for opsmith_dtype d.
using DtypeSet = uint32_t;

constexpr DtypeSet set_of(opsmith_dtype dtype) { return DtypeSet{1} << dtype; }

// The dtype that comes last, in a set that is not empty.
inline opsmith_dtype last_of(DtypeSet dtypes) {
  return static_cast<opsmith_dtype>(31 - __builtin_clz(dtypes));
}

// How many dtypes of a set come before `dtype`. The baseline has no instruction to count bits.
constexpr int rank_in(DtypeSet dtypes, opsmith_dtype dtype) {
  DtypeSet bits = dtypes & (set_of(dtype) - 1);
  bits -= bits >> 1 & 0x5555;
  bits = (bits & 0x3333) + (bits >> 2 & 0x3333);
  return static_cast<int>(bits * 0x1111 >> 12 & 0xf);
}

enum class Category { kBool, kInteger, kFloating };

constexpr Category category_of(opsmith_dtype dtype) {
  if (dtype == OPSMITH_BOOL) return Category::kBool;
  return dtype <= OPSMITH_INT64 ? Category::kInteger : Category::kFloating;
}

constexpr DtypeSet kAllDtypes = set_of(OPSMITH_DTYPE_COUNT) - 1;
constexpr DtypeSet kFloatingDtypes = kAllDtypes & ~(set_of(OPSMITH_FLOAT16) - 1);
constexpr DtypeSet kHalfDtypes = set_of(OPSMITH_FLOAT16) | set_of(OPSMITH_BFLOAT16);
constexpr DtypeSet kFloat8Dtypes = set_of(OPSMITH_FLOAT8_E4M3FN) | set_of(OPSMITH_FLOAT8_E5M2);

constexpr opsmith_dtype signed_of_size(int bytes) {
  if (bytes <= 2) return bytes == 1 ? OPSMITH_INT8 : OPSMITH_INT16;
  return bytes == 4 ? OPSMITH_INT32 : OPSMITH_INT64;
}

// DLPack's type codes.
enum class DtypeKind : uint8_t {
  kSigned = 0,
  kUnsigned = 1,
  kFloat = 2,
  kBrainFloat = 4,
  kBool = 6,
  kFloat8E4M3FN = 10,
  kFloat8E5M2 = 12
};

struct DtypeFacts {
  const char* name;
  DtypeKind kind;
};

constexpr DtypeFacts kDtypeFacts[] = {{"bool", DtypeKind::kBool},
                                      {"uint8", DtypeKind::kUnsigned},
                                      {"int8", DtypeKind::kSigned},
                                      {"int16", DtypeKind::kSigned},
                                      {"int32", DtypeKind::kSigned},
                                      {"int64", DtypeKind::kSigned},
                                      {"float16", DtypeKind::kFloat},
                                      {"bfloat16", DtypeKind::kBrainFloat},
                                      {"float32", DtypeKind::kFloat},
                                      {"float64", DtypeKind::kFloat},
                                      {"float8_e4m3fn", DtypeKind::kFloat8E4M3FN},
                                      {"float8_e5m2", DtypeKind::kFloat8E5M2}};
static_assert(std::size(kDtypeFacts) == OPSMITH_DTYPE_COUNT);

inline const char* dtype_name(opsmith_dtype dtype) { return kDtypeFacts[dtype].name; }

// Such as "float16, float32 or float64".
std::string describe(DtypeSet dtypes);

enum class Promotion { kNumPy, kPyTorch };

// The dtype that holds all of a set that is not empty. An integer widens a float for NumPy only.
// A float8 dtype must be alone in the set.
opsmith_dtype promote(DtypeSet dtypes, Promotion promotion);

// Whether `dtype` has room for an integer, which is beyond 64 bits if it is held as a float.
bool holds_integer(opsmith_dtype dtype, const opsmith_argument& integer);

// Whether a Scalar argument suits an op of this dtype.
inline bool takes_scalar(opsmith_dtype dtype, const opsmith_argument& scalar) {
  if (category_of(dtype) == Category::kFloating) return true;
  if (scalar.tag != OPSMITH_IS_INT) return scalar.tag != OPSMITH_IS_FLOAT;
  // A small negative number wraps for uint8, as in PyTorch, so that `alpha=-1` subtracts.
  if (dtype == OPSMITH_UINT8 && scalar.integer < 0) return scalar.integer >= -UINT8_MAX;
  return holds_integer(dtype, scalar);
}

// The type in which a pointwise kernel takes a value that repeats along a whole run.
constexpr opsmith_dtype repeated_dtype(const opsmith_op& op, opsmith_dtype declared) {
  const bool widens =
      (set_of(declared) & (kHalfDtypes | kFloat8Dtypes)) && !(op.flags & OPSMITH_MOVES_BITS);
  return widens ? OPSMITH_FLOAT32 : declared;
}

}  // namespace opsmith::core
