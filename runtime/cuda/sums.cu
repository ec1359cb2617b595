// Adds a slab of a gradient's terms to its totals. Each total has one writer, so no atomics are
// needed and the bits are the same in every run.
#include "service_body.cuh"

namespace opsmith::cuda {
namespace {

// The loads that a thread has in flight. Narrow terms are summed in float32 this many at a time,
// since most GPUs are slow at float64.
constexpr int kTerms = 8;

struct Sum {
  double high = 0, low = 0;

  OPSMITH_DEVICE void add(double term) {
    const double before = high;
    high = before + term;
    const double taken = high - before, error = (before - (high - taken)) + (term - taken);
    if (error == error) low += error;  // It is NaN where the sum is not finite.
  }
};

template <class S>
OPSMITH_DEVICE double sum_of(const opsmith_cuda_walk& terms, const Operands<2>& operands,
                             const char* first, uint32_t number, uint32_t step) {
  Sum sum;
#pragma unroll 1
  while (number < terms.count) {
    bits_t<sizeof(S)> bits[kTerms] = {};
#pragma unroll
    for (int item = 0; item < kTerms; ++item, number += step) {
      if (number >= terms.count) continue;
      bits[item] = read<unsigned_t<sizeof(S)>>(first + locate(terms, operands, number).offsets[0]);
    }
    float block = 0;
#pragma unroll
    for (int item = 0; item < kTerms; ++item) {
      if constexpr (sizeof(S) == 8) {
        sum.add(decode<S>(bits[item]));
      } else {
        block += decode<S>(bits[item]);
      }
    }
    sum.high += block;
  }
  return sum.high + sum.low;
}

// Operand 0 is the terms and operand 1 the totals.
template <class S>
OPSMITH_KERNEL add_terms(const __grid_constant__ opsmith_cuda_sums sums,
                         const __grid_constant__ opsmith_cuda_walk totals,
                         const __grid_constant__ opsmith_cuda_walk terms,
                         const __grid_constant__ Operands<2> operands) {
  const uint32_t team = thread_number() >> sums.team_bits, size = 1u << sums.team_bits;
  const uint32_t member = thread_number() & (size - 1), copy = divide(team, sums.total_count);
  const Place<2> place = locate(totals, operands, team - copy * totals.count);
  // Threads past the last team stay, for the sake of the shuffles.
  const bool exists = copy < sums.copies;
  double value = sum_of<S>(terms, operands, place.data[0],
                           exists ? copy * size + member : terms.count, sums.copies * size);
#pragma unroll 1
  for (uint32_t distance = size / 2; distance > 0; distance /= 2) {
    value += __shfl_xor_sync(~0u, value, distance);
  }
  if (!exists || member != 0) return;

  char* const total = place.data[1] + copy * sums.copy_stride;
  if (operands.at[1].size == sizeof(float)) return write(total, float(read<float>(total) + value));
  Sum sum{read<double>(total), sums.low ? read<double>(total + sums.low) : 0};
  sum.add(value);
  write(total, sum.high);
  if (sums.low) write(total + sums.low, sum.low);
}

}  // namespace

opsmith_cuda_error launch_add_terms(const opsmith_cuda_launch* launch) {
  const auto dtype = static_cast<opsmith_dtype>(launch->operands[0].dtype);
  return visit_dtype(dtype, [launch](auto tag) -> opsmith_cuda_error {
    using S = typename decltype(tag)::type;
    if constexpr (is_float<compute_t<S>>) {
      return start(add_terms<S>, *launch, &launch->sums, &launch->walk, &launch->inner,
                   launch->operands);
    } else {
      return "only floating terms are summed";
    }
  });
}

}  // namespace opsmith::cuda
