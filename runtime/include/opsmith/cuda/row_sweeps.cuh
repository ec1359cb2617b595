// Takes one row through a body's sweeps, whichever kernel runs them.
#pragma once

#include <opsmith/cuda/row_lanes.cuh>

namespace opsmith::cuda {

// ---- What every kernel knows of a row -----------------------------------------------------------

// It is slow, but only `item` in a row of several dims needs it.
__device__ OPSMITH_NOINLINE inline uint64_t long_quotient(uint64_t number, uint64_t divisor) {
  uint64_t rest = 0;
#pragma unroll 1
  for (int bit = 0; bit < 64; ++bit) {
    rest = rest << 1 | number >> 63;
    number <<= 1;
    if (rest >= divisor) rest -= divisor, number |= 1;
  }
  return number;
}

template <class Body, int N = kOperandCount<Body>>
struct Row {
  const Body& body;
  const opsmith_cuda_rows& rows;
  const opsmith_cuda_walk& elements;
  const Operands<N>& operands;
  const Axes& axes;
  Place<N> place;
  bool exists = true;
  opsmith_fault fault = {};

  template <int K, class S>
  OPSMITH_DEVICE compute_t<S> item(int64_t index) const {
    const opsmith_cuda_operand& operand = operands.at[K];
    if (static_cast<uint64_t>(index) >= static_cast<uint64_t>(rows.length)) return {};
    if (operand.mode == OPSMITH_CUDA_IMMEDIATE) return immediate_of<S>(operand);
    const char* address = place.data[K];
    int axis = operand.first_axis;
#pragma unroll 1
    for (; axis < operand.first_axis + rows.item_rank - 1; ++axis) {
      const int64_t outer = long_quotient(index, axes.at[axis].size);
      address += (index - outer * axes.at[axis].size) * axes.at[axis].stride;
      index = outer;
    }
    return load_one<Body, K>(operand, address + index * axes.at[axis].stride);
  }

  template <int K, class S = storage_t<Body, K>>
  OPSMITH_DEVICE compute_t<S> input() const {
    const opsmith_cuda_operand& operand = operands.at[K];
    if (operand.mode == OPSMITH_CUDA_IMMEDIATE) return immediate_of<S>(operand);
    return load_one<Body, K>(operand, place.data[K]);
  }

  template <int K, class S = storage_t<Body, K>>
  OPSMITH_DEVICE void output(compute_t<S> value) const {
    if (!is_discarded<Body, K>(operands.at[K])) write_element<S>(place.data[K], value);
  }

  template <int... K, class... Known>
  OPSMITH_DEVICE void finish(Numbers<K...>, Known... known) {
    [&](compute_t<storage_t<Body, K>>... results) {
      body.finish(*this, known..., results..., fault);
      (output<K>(results), ...);
    }(compute_t<storage_t<Body, K>>{}...);
  }
};

// ---- The order of the sweeps --------------------------------------------------------------------

// `known` are the per-row inputs, and the totals of the sweeps before this one.
template <int Number, class Worker, class... Known>
OPSMITH_DEVICE void run_from(Worker& worker, Known... known);

template <int Number, class Sweep, class Worker, class... Values, int... R, class... Known>
OPSMITH_DEVICE void run_sweep(Worker& worker, TypeList<Values...>, std::integer_sequence<int, R...>,
                              Known... known) {
  PartialsOf<Sweep> partials;
  partials.clear();
  const bool goes_on = [&](Values... values) {
    bool wanted = false;
    if (worker.exists) worker.body.row(Sweep{}, worker, known..., wanted, values..., worker.fault);
    return worker.template sweep<Number, Sweep>(wanted, partials, values...);
  }(Values{}...);
  if (goes_on) run_from<Number + 1>(worker, known..., partials.template at<R>().total()...);
}

template <int Number, class Worker, class... Known>
OPSMITH_DEVICE void run_from(Worker& worker, Known... known) {
  using Body = std::decay_t<decltype(worker.body)>;
  if constexpr (Number < kLength<typename Body::Sweeps>) {
    using Sweep = typename TypeAt<Number, typename Body::Sweeps>::type;
    run_sweep<Number, Sweep>(worker, typename Sweep::RowValues{},
                             indices_of<typename Sweep::Reducers>{}, known...);
  } else if (worker.finishes()) {
    worker.finish(typename Body::RowOutputs{}, known...);
  }
}

template <class Worker, int... K>
OPSMITH_DEVICE void run_row(Worker& worker, Numbers<K...>) {
  run_from<0>(worker, worker.template input<K>()...);
}

}  // namespace opsmith::cuda
