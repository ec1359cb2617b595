#include "core/dtypes.h"

#include <algorithm>

namespace opsmith::core {
namespace {

constexpr DtypeSet kByteDtypes = set_of(OPSMITH_UINT8) | set_of(OPSMITH_INT8);

}  // namespace

std::string describe(DtypeSet dtypes) {
  std::string text;
  for (int dtype = 0; dtype < OPSMITH_DTYPE_COUNT; ++dtype) {
    if (!(dtypes >> dtype & 1)) continue;
    if (!text.empty()) text += dtypes >> dtype == 1 ? " or " : ", ";
    text += kDtypeFacts[dtype].name;
  }
  return text;
}

opsmith_dtype promote(DtypeSet dtypes, Promotion promotion) {
  const auto has_both = [dtypes](DtypeSet pair) { return (dtypes & pair) == pair; };
  opsmith_dtype least = OPSMITH_BOOL;
  if (has_both(kByteDtypes)) least = OPSMITH_INT16;
  if (has_both(kHalfDtypes)) least = OPSMITH_FLOAT32;
  if (promotion == Promotion::kNumPy && (dtypes & kFloatingDtypes)) {
    if (dtypes & set_of(OPSMITH_INT16)) least = OPSMITH_FLOAT32;
    if (dtypes & (set_of(OPSMITH_INT32) | set_of(OPSMITH_INT64))) least = OPSMITH_FLOAT64;
  }
  return std::max(last_of(dtypes), least);
}

bool holds_integer(opsmith_dtype dtype, const opsmith_argument& integer) {
  if (category_of(dtype) != Category::kInteger) return true;
  if (integer.tag == OPSMITH_IS_FLOAT) return false;
  return visit_dtype(dtype, [&integer](auto tag) {
    return cast<int64_t>(cast<typename decltype(tag)::type>(integer.integer)) == integer.integer;
  });
}

}  // namespace opsmith::core
