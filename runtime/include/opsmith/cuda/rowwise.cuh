// The kernels of a rowwise body. Two give each row a team of threads: a wide one for aligned packs,
// and a narrow one for any layout. The third gives a short row one thread.
#pragma once

#include <opsmith/cuda/row_member.cuh>

// With room for only one block, ptxas never spills to fit another.
#define OPSMITH_ROW_KERNEL __global__ void __launch_bounds__(OPSMITH_CUDA_ROW_BLOCK, 1)

namespace opsmith::cuda {

// ---- A team for each row ------------------------------------------------------------------------

template <bool kWide, class Body, int N>
OPSMITH_DEVICE void run_team(const Body& body, const opsmith_cuda_rows& rows,
                             const opsmith_cuda_walk& walk, const opsmith_cuda_walk& elements,
                             const Operands<N>& operands, const Axes& axes,
                             const opsmith_cuda_outbox& outbox) {
  const Team team{kWide ? 0 : rows.column_bits, rows.team_bits};
  const uint32_t part = divide(blockIdx.x, rows.row_blocks);
  const uint32_t row = team.row_in(blockIdx.x - part * rows.row_blocks.value);
  // Threads past the last row stay, for the sake of shuffles and barriers.
  const Place<N> place = locate(walk, operands, lesser(row, walk.count - 1));
  Member<Body, kWide> member{
      {body, rows, elements, operands, axes, place, row < walk.count}, team, row, part};
  member.find_share();
  run_row(member, typename Body::RowInputs{});
  if constexpr (Body::kChecksData) publish<Body>(member.fault, outbox);
}

template <class Body, int N = kOperandCount<Body>>
OPSMITH_ROW_KERNEL rowwise_wide(const __grid_constant__ Body body,
                                const __grid_constant__ opsmith_cuda_rows rows,
                                const __grid_constant__ opsmith_cuda_walk walk,
                                const __grid_constant__ opsmith_cuda_walk elements,
                                const __grid_constant__ Operands<N> operands,
                                const __grid_constant__ Axes axes,
                                const opsmith_cuda_outbox outbox) {
  run_team<true>(body, rows, walk, elements, operands, axes, outbox);
}

template <class Body, int N = kOperandCount<Body>>
OPSMITH_ROW_KERNEL rowwise_narrow(const __grid_constant__ Body body,
                                  const __grid_constant__ opsmith_cuda_rows rows,
                                  const __grid_constant__ opsmith_cuda_walk walk,
                                  const __grid_constant__ opsmith_cuda_walk elements,
                                  const __grid_constant__ Operands<N> operands,
                                  const __grid_constant__ Axes axes,
                                  const opsmith_cuda_outbox outbox) {
  run_team<false>(body, rows, walk, elements, operands, axes, outbox);
}

// ---- A thread for each row ----------------------------------------------------------------------

// It reads the row again for each sweep, from the first-level cache.
template <class Body>
struct Loner : Row<Body> {
  template <int Number, class Sweep, class... Values>
  OPSMITH_DEVICE bool sweep(bool wanted, PartialsOf<Sweep>& partials, const Values&... values) {
    // The first sweep is the one that waits for memory.
    constexpr int kLanes = Number == 0 && Sweep::kCost <= 16 ? 4 : 1;
    Span span{0, 1, wanted ? this->elements.count : 0};
#pragma unroll 1
    for (; span.has(0); span.first += kLanes) {
      SweepLanes<Body, Sweep, kLanes> lanes{};
      lanes.for_inputs([&](auto k, auto& column) {
        constexpr int K = decltype(k)::value;
        using S = storage_t<Body, K>;
        const opsmith_cuda_operand& operand = this->operands.at[K];
#pragma unroll
        for (int lane = 0; lane < kLanes; ++lane) {
          column[lane] = operand.mode == OPSMITH_CUDA_IMMEDIATE
                             ? immediate_of<S>(operand)
                             : read_element<S>(address<K>(span.clamped(lane)));
        }
      });
      lanes.run(*this, span, partials, values...);
      lanes.for_outputs([&](auto k, auto& column) {
        constexpr int K = decltype(k)::value;
        if (is_discarded<Body, K>(this->operands.at[K])) return;
#pragma unroll
        for (int lane = 0; lane < kLanes; ++lane) {
          if (!span.has(lane)) break;
          write_element<storage_t<Body, K>>(address<K>(span.element(lane)), column[lane]);
        }
      });
    }
    return true;
  }

  OPSMITH_DEVICE bool finishes() const { return true; }

  template <int K>
  OPSMITH_DEVICE char* address(uint32_t element) const {
    return this->place.data[K] + element * this->elements.strides[K];
  }
};

template <class Body, int N = kOperandCount<Body>>
OPSMITH_KERNEL_OF(Body)
rowwise_short(const __grid_constant__ Body body, const __grid_constant__ opsmith_cuda_rows rows,
              const __grid_constant__ opsmith_cuda_walk walk,
              const __grid_constant__ opsmith_cuda_walk elements,
              const __grid_constant__ Operands<N> operands, const __grid_constant__ Axes axes,
              const opsmith_cuda_outbox outbox) {
  if (thread_number() >= walk.count) return;
  Loner<Body> loner{
      {body, rows, elements, operands, axes, locate(walk, operands, thread_number())}};
  run_row(loner, typename Body::RowInputs{});
  publish<Body>(loner.fault, outbox);
}

// ---- The table's entries ------------------------------------------------------------------------

template <class Body, auto kKernel>
opsmith_cuda_error launch_rowwise(const opsmith_cuda_launch* launch) {
  const Body body(launch->arguments, launch->rows.length, launch->rows.kept_at >= 0);
  return start(kKernel, *launch, &body, &launch->rows, &launch->walk, &launch->inner,
               launch->operands, launch->axes, &launch->outbox);
}

template <class... R>
constexpr bool locates(TypeList<R...>) {
  return (R::kLocates || ...);
}

template <class... Sweeps>
constexpr bool reads_positions(TypeList<Sweeps...>) {
  return ((Sweeps::kReadsPosition || locates(typename Sweeps::Reducers{})) || ...);
}

template <class Body>
constexpr opsmith_cuda_kernels rowwise_kernels() {
  using Sweeps = typename Body::Sweeps;
  opsmith_cuda_kernels kernels{};
  kernels.wide = {launch_rowwise<Body, rowwise_wide<Body>>, 0, kRowLanes<Body>};
  kernels.narrow = {launch_rowwise<Body, rowwise_narrow<Body>>, 0, kRowLanes<Body>};
  kernels.short_rows = {launch_rowwise<Body, rowwise_short<Body>>, 1, 1};
  kernels.can_fault = Body::kCanFault;
  kernels.sweeps = {kLength<Sweeps>, kPartialSize<Sweeps>, 0, reads_positions(Sweeps{}),
                    Body::kChecksData};
  if constexpr (!std::is_void_v<typename Body::Kept>) {
    kernels.sweeps.kept_size = sizeof(typename Body::Kept);
  }
  return kernels;
}

}  // namespace opsmith::cuda
