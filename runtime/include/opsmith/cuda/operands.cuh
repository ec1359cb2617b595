// A body's operands: their types, and the conversion of those that arrive in another dtype.
#pragma once

#include <opsmith/cuda/memory.cuh>

namespace opsmith::cuda {

// ---- Elements whose dtype is known only at run time ---------------------------------------------

// Chooses the width once, so that all of the loads are in flight together.
template <int N>
OPSMITH_DEVICE void read_items(const char* address, int64_t stride, int size, Items items,
                               uint64_t (&bits)[N]) {
  for_constants<0, 4>([&](auto log_size) {
    constexpr int kSize = 1 << decltype(log_size)::value;
    if (size != kSize) return;
#pragma unroll
    for (int item = 0; item < N; ++item, address += stride) {
      if (items.has(item)) bits[item] = read<unsigned_t<kSize>>(address);
    }
  });
}

// What an operand's storage type stands for.
enum class Meaning {
  kItself,
  kIndex,  // An int64 that comes from an integer.
  kBits    // Whichever dtype of its size the launch declares.
};

template <class To, bool kIntegersOnly>
OPSMITH_DEVICE bits_t<sizeof(To)> cast_bits(int dtype, uint64_t bits) {
  switch (dtype) {
#define OPSMITH_CAST_FROM(name, From)                         \
  case name:                                                  \
    if constexpr (!kIntegersOnly || std::is_integral_v<From>) \
      return encode<To>(cast<To>(decode<From>(bits)));        \
    break;
    OPSMITH_FOR_EACH_DTYPE(OPSMITH_CAST_FROM)
#undef OPSMITH_CAST_FROM
  }
  return 0;
}

// Out of line, since a kernel would otherwise hold a copy for each of its items.
template <class S, Meaning kMeaning>
__device__ OPSMITH_NOINLINE bits_t<sizeof(S)> convert(int declared, int dtype, uint64_t bits) {
  if constexpr (kMeaning == Meaning::kBits) {
#define OPSMITH_CAST_TO(name, To)                                   \
  if constexpr (sizeof(To) == sizeof(S)) {                          \
    if (declared == name) return cast_bits<To, false>(dtype, bits); \
  }
    OPSMITH_FOR_EACH_DTYPE(OPSMITH_CAST_TO)
#undef OPSMITH_CAST_TO
    return 0;
  } else {
    static_cast<void>(declared);
    return cast_bits<S, kMeaning == Meaning::kIndex>(dtype, bits);
  }
}

// ---- A body's operands --------------------------------------------------------------------------

template <int K, class List>
struct TypeAt;
template <int K, template <class...> class List, class Head, class... Tail>
struct TypeAt<K, List<Head, Tail...>> : TypeAt<K - 1, List<Tail...>> {};
template <template <class...> class List, class Head, class... Tail>
struct TypeAt<0, List<Head, Tail...>> : TypeTag<Head> {};

template <class List>
inline constexpr int kLength = 0;
template <template <class...> class List, class... Types>
inline constexpr int kLength<List<Types...>> = sizeof...(Types);

template <class Body, int K>
using storage_t = typename TypeAt<K, typename Body::Operands>::type;

template <class Body>
inline constexpr int kOperandCount = kLength<typename Body::Operands>;

// Bit K of a body's kIndices or kMovedBits gives operand K that meaning.
template <class Body, int K>
inline constexpr Meaning kMeaningOf = Body::kIndices >> K & 1     ? Meaning::kIndex
                                      : Body::kMovedBits >> K & 1 ? Meaning::kBits
                                                                  : Meaning::kItself;

// Bit K of a body's kGradients says that operand K may be absent.
template <class Body, int K>
OPSMITH_DEVICE bool is_discarded(const opsmith_cuda_operand& operand) {
  return Body::kGradients >> K & 1 && operand.mode == OPSMITH_CUDA_DISCARDED;
}

template <class List>
inline constexpr int kLargest = 0;
template <template <class...> class List, class Head, class... Tail>
inline constexpr int kLargest<List<Head, Tail...>> =
    int(sizeof(Head)) > kLargest<List<Tail...>> ? int(sizeof(Head)) : kLargest<List<Tail...>>;

// In a pointwise or rowwise op, an immediate arrives in the type that it computes in.
template <class S>
OPSMITH_DEVICE compute_t<S> immediate_of(const opsmith_cuda_operand& operand) {
  return decode<compute_t<S>>(operand.value);
}

// One element of operand K, which may be an immediate or have another dtype.
template <class Body, int K, class S = storage_t<Body, K>>
OPSMITH_DEVICE compute_t<S> load_one(const opsmith_cuda_operand& operand, const char* address) {
  const bool in_memory = operand.mode != OPSMITH_CUDA_IMMEDIATE;
  if (in_memory && operand.dtype == operand.declared) return read_element<S>(address);
  uint64_t bits[] = {operand.value};
  if (in_memory) read_items(address, 0, operand.size, Items{1, 1}, bits);
  if (operand.dtype == operand.declared) return decode<S>(bits[0]);
  return decode<S>(convert<S, kMeaningOf<Body, K>>(operand.declared, operand.dtype, bits[0]));
}

// Too long to copy for each lane, and not limited by memory.
template <class Body>
inline constexpr bool kIsHeavy = Body::kHasLoops || Body::kCost > 96;
template <class Body>
inline constexpr bool kIsCheap = !Body::kHasLoops && Body::kCost <= 16;

}  // namespace opsmith::cuda
