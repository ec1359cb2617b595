// The two kernels of a pointwise body: a wide one for aligned rows, and a narrow one for the rest.
#pragma once

#include <opsmith/cuda/columns.cuh>
#include <opsmith/cuda/operands.cuh>
#include <opsmith/cuda/tile.cuh>

namespace opsmith::cuda {

// ---- Running a body on registers ----------------------------------------------------------------

template <class Body, int N, class = std::make_integer_sequence<int, kOperandCount<Body>>>
struct Lanes;

// N values of each operand.
template <class Body, int N, int... K>
struct Lanes<Body, N, std::integer_sequence<int, K...>>
    : Column<K, compute_t<storage_t<Body, K>>, N>... {
  // Runs the body on every lane, with `Copies` copies of its code.
  template <int Copies>
  OPSMITH_DEVICE void run(const Body& body, Items items, opsmith_fault& fault) {
    constexpr bool kHarmless = !Body::kCanFault && !Body::kHasLoops;
#pragma unroll 1
    for (int first = 0; first < N; first += Copies) {
#pragma unroll
      for (int lane = 0; lane < Copies; ++lane) {
        if (kHarmless || items.has(first + lane)) body(column<K>(*this)[lane]..., fault);
      }
      if constexpr (Copies < N) (rotate<Copies>(column<K>(*this)), ...);
    }
  }
};

// ---- The wide kernel ----------------------------------------------------------------------------

template <class Body>
inline constexpr int kWidth = kPack / kLargest<typename Body::Operands>;

// Enough packs to keep 32 or 64 bytes of loads in flight, while registers still allow full blocks.
template <class Body>
inline constexpr int kWideItems = kIsCheap<Body> && kWidth<Body> <= 4 && Body::kInputs == 1 ? 4 : 2;

// More copies of a body mean fewer moves between registers, which a very long one does not notice.
template <class Body>
__host__ __device__ constexpr int wide_copies() {
  if (Body::kCost > 512) return 1;
  return kIsHeavy<Body> && kWidth<Body> > 4 ? 4 : kWidth<Body>;
}

template <class Body, class = std::make_integer_sequence<int, Body::kInputs>>
struct Packs;

template <class Body, int... K>
struct Packs<Body, std::integer_sequence<int, K...>>
    : Column<K, Pack<kWidth<Body> * sizeof(storage_t<Body, K>)>, kWideItems<Body>>... {};

// With one input there is nothing to broadcast against, so only the narrow kernel repeats it.
template <class Body>
OPSMITH_DEVICE bool is_packed(const opsmith_cuda_operand& operand) {
  return Body::kInputs == 1 || operand.mode == OPSMITH_CUDA_PLAIN;
}

template <class Body, int N = kOperandCount<Body>>
OPSMITH_KERNEL_OF(Body)
pointwise_wide(const __grid_constant__ Body body, const __grid_constant__ opsmith_cuda_walk walk,
               const __grid_constant__ Operands<N> operands, const opsmith_cuda_outbox outbox) {
  constexpr int kLanes = kWidth<Body>, kItems = kWideItems<Body>;
  if (thread_number() >= walk.count) return;
  const Place<N> place = locate(walk, operands, thread_number());
  const Items items = items_at(walk, place);

  [[maybe_unused]] Packs<Body> packs{};
  for_constants<0, Body::kInputs>([&](auto k) {
    constexpr int K = decltype(k)::value, kSize = sizeof(storage_t<Body, K>);
    const opsmith_cuda_operand& operand = operands.at[K];
    const auto read_each = [&](const auto& read_one) {
#pragma unroll
      for (int item = 0; item < kItems; ++item) {
        if (item > 0 && !items.has(item)) continue;
        read_one(column<K>(packs)[item], place.data[K] + item * operand.item_stride);
      }
    };
    if (is_packed<Body>(operand)) {
      read_each([](auto& pack, const char* at) { pack = read_pack<kLanes * kSize>(at); });
    } else if (operand.mode == OPSMITH_CUDA_REPEATED) {
      read_each([](auto& pack, const char* at) {
        pack.template put<kSize>(0, read<unsigned_t<kSize>>(at));
      });
    }
  });

  opsmith_fault fault{};
#pragma unroll(kIsHeavy<Body> ? 1 : kItems)
  for (int item = 0; item < kItems; ++item) {
    if (item > 0 && !items.has(item)) break;
    Lanes<Body, kLanes> lanes{};
    for_constants<0, Body::kInputs>([&](auto k) {
      constexpr int K = decltype(k)::value;
      using S = storage_t<Body, K>;
      const opsmith_cuda_operand& operand = operands.at[K];
      const auto pack = column<K>(packs)[0];
      rotate<1>(column<K>(packs));
      const auto repeated = operand.mode == OPSMITH_CUDA_IMMEDIATE
                                ? immediate_of<S>(operand)
                                : decode<S>(pack.template get<sizeof(S)>(0));
#pragma unroll
      for (int lane = 0; lane < kLanes; ++lane) {
        column<K>(lanes)[lane] =
            is_packed<Body>(operand) ? decode<S>(pack.template get<sizeof(S)>(lane)) : repeated;
      }
    });
    lanes.template run<wide_copies<Body>()>(body, Items{kLanes, 1}, fault);
    for_constants<Body::kInputs, N>([&](auto k) {
      constexpr int K = decltype(k)::value;
      if (is_discarded<Body, K>(operands.at[K])) return;
      write_pack(place.data[K] + item * operands.at[K].item_stride,
                 encode_pack<storage_t<Body, K>>(column<K>(lanes)));
    });
  }
  publish<Body>(fault, outbox);
}

// ---- The narrow kernel --------------------------------------------------------------------------

// A cheap body takes more items, to keep enough bytes in flight and to spread the cost of finding
// addresses. Tiles need 4, 8 or 16.
template <class Body>
constexpr int narrow_items() {
  if (!kIsCheap<Body> || Body::kInputs > 2) return 4;
  return Body::kInputs == 1 && kWidth<Body> == 16 ? 16 : 8;
}

template <class Body>
inline constexpr int kNarrowItems = narrow_items<Body>();

template <class Body, int K, int N>
OPSMITH_DEVICE void decode_input(const opsmith_cuda_operand& operand, uint64_t (&bits)[N],
                                 compute_t<storage_t<Body, K>> (&values)[N]) {
  using S = storage_t<Body, K>;
  if (operand.mode == OPSMITH_CUDA_IMMEDIATE) {
#pragma unroll
    for (int item = 0; item < N; ++item) values[item] = immediate_of<S>(operand);
    return;
  }
  if (operand.dtype != operand.declared) {
#pragma unroll
    for (int item = 0; item < N; ++item) {
      bits[item] = convert<S, kMeaningOf<Body, K>>(operand.declared, operand.dtype, bits[item]);
    }
  }
#pragma unroll
  for (int item = 0; item < N; ++item) values[item] = decode<S>(bits[item]);
}

template <class Body, int N = kOperandCount<Body>>
OPSMITH_KERNEL_OF(Body)
pointwise_narrow(const __grid_constant__ Body body, const __grid_constant__ opsmith_cuda_walk walk,
                 const __grid_constant__ opsmith_cuda_tile tile,
                 const __grid_constant__ Operands<N> operands, const opsmith_cuda_outbox outbox) {
  constexpr int kItems = kNarrowItems<Body>, kInputs = Body::kInputs;
  if (!tile.used && thread_number() >= walk.count) return;
  Place<N> place = locate(walk, operands, tile.used ? blockIdx.x : thread_number());
  Cursor own{items_at(walk, place), {}, 0, 0}, across = own;
  if (tile.used) {
    own = enter_tile(walk, tile, tile.own, place);
    across = enter_tile(walk, tile, tile.across, place);
#pragma unroll
    for (int k = 0; k < N; ++k) {
      const opsmith_cuda_operand& operand = operands.at[k];
      place.data[k] +=
          operand.mode == OPSMITH_CUDA_ACROSS ? across.offset_in(operand) : own.offset_in(operand);
    }
  }

  [[maybe_unused]] uint64_t bits[kInputs ? kInputs : 1][kItems] = {};
  for_constants<0, kInputs>([&](auto k) {
    constexpr int K = decltype(k)::value;
    const opsmith_cuda_operand& operand = operands.at[K];
    if (operand.mode == OPSMITH_CUDA_IMMEDIATE) return;
    read_items(place.data[K], operand.item_stride, operand.size,
               operand.mode == OPSMITH_CUDA_ACROSS ? across.items : own.items, bits[K]);
  });

  Lanes<Body, kItems> lanes{};
  for_constants<0, kInputs>([&](auto k) {
    constexpr int K = decltype(k)::value;
    decode_input<Body, K>(operands.at[K], bits[K], column<K>(lanes));
    if (operands.at[K].mode == OPSMITH_CUDA_ACROSS) exchange(across, own, column<K>(lanes));
  });

  opsmith_fault fault{};
  lanes.template run<kIsHeavy<Body> ? 1 : kItems>(body, own.items, fault);
  for_constants<kInputs, N>([&](auto k) {
    constexpr int K = decltype(k)::value;
    using S = storage_t<Body, K>;
    if (is_discarded<Body, K>(operands.at[K])) return;
    char* address = place.data[K];
#pragma unroll
    for (int item = 0; item < kItems; ++item, address += operands.at[K].item_stride) {
      if (own.items.has(item)) write_element<S>(address, column<K>(lanes)[item]);
    }
  });
  publish<Body>(fault, outbox);
}

// ---- The table's entries ------------------------------------------------------------------------

template <class Body>
opsmith_cuda_error launch_pointwise_wide(const opsmith_cuda_launch* launch) {
  const Body body(launch->arguments);
  return start(pointwise_wide<Body>, *launch, &body, &launch->walk, launch->operands,
               &launch->outbox);
}

template <class Body>
opsmith_cuda_error launch_pointwise_narrow(const opsmith_cuda_launch* launch) {
  const Body body(launch->arguments);
  return start(pointwise_narrow<Body>, *launch, &body, &launch->walk, &launch->tile,
               launch->operands, &launch->outbox);
}

template <class WideBody, class NarrowBody = WideBody>
constexpr opsmith_cuda_kernels pointwise_kernels() {
  opsmith_cuda_kernels kernels{};
  kernels.wide = {launch_pointwise_wide<WideBody>, kWideItems<WideBody>, kWidth<WideBody>};
  kernels.narrow = {launch_pointwise_narrow<NarrowBody>, kNarrowItems<NarrowBody>, 1};
  kernels.can_fault = WideBody::kCanFault;
  return kernels;
}

}  // namespace opsmith::cuda
