// One thread of the team that shares a row, or one part of a long row.
#pragma once

#include <opsmith/cuda/row_strides.cuh>
#include <opsmith/cuda/row_sweeps.cuh>
#include <opsmith/cuda/row_team.cuh>

namespace opsmith::cuda {

// Elements in a pack. A body may have no operand that runs along the row.
template <class Body>
inline constexpr int kRowLanes =
    kPack / kLargest<typename Joined<typename ElementInputs<Body>::Stored,
                                     typename ElementOutputs<Body>::Stored, TypeList<char>>::type>;

template <class Sweeps>
inline constexpr int kPartialSize = 0;
template <class... Sweeps>
inline constexpr int kPartialSize<TypeList<Sweeps...>> =
    kLargest<TypeList<Words<PartialsOf<Sweeps>>...>>;

// With kWide, every operand along the row is one run of aligned packs, or an immediate that is not
// the first operand.
template <class Body, bool kWide>
struct Member : Row<Body> {
  using Row<Body>::rows, Row<Body>::operands;
  static constexpr int kLanes = kRowLanes<Body>;

  Team team;
  uint32_t row;
  uint32_t part;
  int32_t first = 0;  // The element at which this thread's first pack starts.
  int32_t count = 0;  // Of its packs.
  bool is_staged = false;

  OPSMITH_DEVICE int32_t lane_step() const { return kWide ? 1 : rows.lane_step; }
  OPSMITH_DEVICE int32_t pack_step() const { return kLanes << team.bits; }

  OPSMITH_DEVICE void find_share() {
    int32_t start = part * rows.part_length;
    const auto align = [&](auto k, auto) {
      constexpr int K = decltype(k)::value, kSize = sizeof(storage_t<Body, K>);
      if (K == rows.leader)
        start -= reinterpret_cast<uintptr_t>(this->place.data[K]) / kSize % kLanes;
    };
    ElementInputs<Body>::for_each(align);
    ElementOutputs<Body>::for_each(align);
    const int32_t end = lesser(start + rows.part_length, int32_t(this->elements.count));
    first = start + team.member() * (lane_step() == 1 ? kLanes : 1);
    if (first < end) count = ((end - first - 1) / uint32_t{kLanes} >> team.bits) + 1;
  }

  // Returns whether this launch goes on to the next sweep.
  template <int Number, class Sweep, class... Values>
  OPSMITH_DEVICE bool sweep(bool wanted, PartialsOf<Sweep>& partials, const Values&... values) {
    const bool is_last = rows.stage == Number, is_done = rows.stage > Number;
    if (wanted && !is_done) walk<Sweep>(partials, values...);
    if constexpr (!Shape<Body, Sweep>::kStores) {
      if (team.any(wanted)) {
        if (wanted && is_done) collect<Number>(partials);
        team.merge(partials);
        if (wanted && is_last && team.member() == 0) leave<Number>(partials);
      }
    }
    return !is_last;
  }

  OPSMITH_DEVICE bool finishes() const {
    // A per-row output may be an input that others have yet to read.
    if constexpr (OperandsIn<Body, typename Body::RowInputs>::kBits != 0) team.wait();
    return this->exists && team.member() == 0;
  }

 private:
  template <int K>
  OPSMITH_DEVICE bool is_immediate() const {
    return !(kWide && K == 0) && operands.at[K].mode == OPSMITH_CUDA_IMMEDIATE;
  }

  template <int K>
  OPSMITH_DEVICE auto line() const {
    if constexpr (kWide) {
      return Run<sizeof(storage_t<Body, K>)>{this->place.data[K]};
    } else {
      return Line{this->elements, K, kOperandCount<Body>, this->place.data[K]};
    }
  }

  template <class Sweep, class... Values>
  OPSMITH_DEVICE void walk(PartialsOf<Sweep>& partials, const Values&... values) {
    using Columns = Shape<Body, Sweep>;
    Span span{first, lane_step(), this->elements.count};
#pragma unroll 1
    for (int32_t left = count; left > 0; left -= rows.slots) {
      const int32_t slots = lesser(left, rows.slots);
      stage_inputs<Sweep>(span, slots);
#pragma unroll 1
      for (int32_t slot = 0; slot < slots; ++slot, span.first += pack_step()) {
        SweepLanes<Body, Sweep, kLanes> lanes{};
        lanes.for_inputs([&](auto k, auto& column) { fetch<decltype(k)::value>(slot, column); });
        if constexpr (Sweep::kReadsKept) move_kept<false>(slot, column<Columns::kKeptIn>(lanes));
        lanes.run(*this, span, partials, values...);
        if constexpr (Sweep::kWritesKept) move_kept<true>(slot, column<Columns::kKeptOut>(lanes));
        lanes.for_outputs([&](auto k, auto& column) { store<decltype(k)::value>(span, column); });
      }
    }
  }

  // A resident row takes all of its inputs in the first sweep that it wants.
  template <class Sweep>
  OPSMITH_DEVICE void stage_inputs(const Span& span, int32_t slots) {
    if (is_staged) return;
    ElementInputs<Body>::for_each([&](auto k, auto) {
      constexpr int K = decltype(k)::value;
      const bool is_read = rows.resident || OperandsIn<Body, typename Sweep::Reads>::kBits >> K & 1;
      if (!is_read || is_immediate<K>()) return;
      using S = storage_t<Body, K>;
      if constexpr (kWide) {
        stage_packs<sizeof(S), kLanes>(operands.at[K], line<K>(), span, pack_step(), slots);
      } else {
        stage_any<S, kLanes, kMeaningOf<Body, K>>(operands.at[K], line<K>(), span, pack_step(),
                                                  slots);
      }
    });
    finish_copies();
    is_staged = rows.resident;
  }

  template <int K, class S = storage_t<Body, K>>
  OPSMITH_DEVICE void fetch(int32_t slot, compute_t<S> (&values)[kLanes]) const {
    using Packed = Pack<kLanes * sizeof(S)>;
    const opsmith_cuda_operand& operand = operands.at[K];
    if (is_immediate<K>()) {
#pragma unroll
      for (auto& value : values) value = immediate_of<S>(operand);
      return;
    }
    const Packed pack = shared_from<Packed>(slot_at<Packed>(operand.staged_at, slot));
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) {
      values[lane] = decode<S>(pack.template get<sizeof(S)>(lane));
    }
  }

  template <int K, class S = storage_t<Body, K>>
  OPSMITH_DEVICE void store(const Span& span, const compute_t<S> (&values)[kLanes]) const {
    if (is_discarded<Body, K>(operands.at[K])) return;
    if constexpr (kWide) {
      store_pack<sizeof(S), kLanes>(line<K>(), span, true, encode_pack<S>(values));
    } else {
      const bool is_packed = operands.at[K].mode == OPSMITH_CUDA_PACKED;
      store_any<sizeof(S), kLanes>(line<K>(), span, is_packed, encode_pack<S>(values));
    }
  }

  template <bool kOut, class T>
  OPSMITH_DEVICE void move_kept(int32_t slot, T (&values)[kLanes]) const {
    constexpr int kBytes = kLanes * sizeof(T) < kPack ? kLanes * sizeof(T) : kPack;
    constexpr int kEach = kBytes / sizeof(T), kPacks = kLanes / kEach;
    if (rows.kept_at < 0) return;
#pragma unroll
    for (int number = 0; number < kPacks; ++number) {
      auto& shared =
          shared_from<Pack<kBytes>>(slot_at<Pack<kBytes>>(rows.kept_at, slot * kPacks + number));
      Pack<kBytes> pack = kOut ? Pack<kBytes>{} : shared;
#pragma unroll
      for (int lane = 0; lane < kEach; ++lane) {
        T& value = values[number * kEach + lane];
        if constexpr (kOut) {
          pack.template put<sizeof(T)>(lane, encode<T>(value));
        } else {
          value = decode<T>(pack.template get<sizeof(T)>(lane));
        }
      }
      if constexpr (kOut) shared = pack;
    }
  }

  template <int Number>
  OPSMITH_DEVICE char* partial_of(int32_t wanted_part) const {
    const int64_t place = (int64_t{row} * kLength<typename Body::Sweeps> + Number) * rows.parts;
    return rows.partials + (place + wanted_part) * kPartialSize<typename Body::Sweeps>;
  }

  template <int Number, class Partials>
  OPSMITH_DEVICE void leave(const Partials& partials) const {
    const Words<Partials> words(partials);
    char* address = partial_of<Number>(rows.first_part + part);
#pragma unroll
    for (int k = 0; k < words.kPacks; ++k) write_pack(address + k * kPack, words.packs[k]);
  }

  template <int Number, class Partials>
  OPSMITH_DEVICE void collect(Partials& partials) const {
#pragma unroll 1
    for (int32_t other = team.member(); other < rows.parts; other += team.size()) {
      Words<Partials> words;
#pragma unroll
      for (int k = 0; k < words.kPacks; ++k) {
        words.packs[k] = read_pack<kPack>(partial_of<Number>(other) + k * kPack);
      }
      partials.merge(words.value());
    }
  }
};

}  // namespace opsmith::cuda
