// Part of cpu_rowwise.h: running totals, in registers and in a tile's slots.
#pragma once

#include <opsmith/reducers.h>
#include <opsmith/row_abi.h>
#include <opsmith/vec.h>

namespace opsmith {
inline namespace OPSMITH_TARGET {
namespace rowwise {

// ---- Across the lanes of a Vec ------------------------------------------------------------------

template <class T, int N, int... I>
OPSMITH_INLINE Vec<T, N> lane_numbers(native::Indices<I...>) {
  return OPSMITH_FROM_PARTS(native::lane_numbers<T>() + T(I * native::kLanes<T>), Vec<T, N>);
}

template <class T, int N>
OPSMITH_INLINE Vec<T, N> lane_numbers() {
  return lane_numbers<T, N>(native::Parts<sizeof(T), N>{});
}

template <int Size, int N>
OPSMITH_INLINE Mask<Size, N> first_lanes(int64_t count) {
  using Index = signed_t<Size>;
  return lane_numbers<Index, N>() <= Vec<Index, N>(Index(count - 1));
}

template <int Half, class T, int N, int... I>
OPSMITH_INLINE Vec<T, N / 2> half_of(const Vec<T, N>& x, native::Indices<I...>) {
  return OPSMITH_FROM_PARTS(native::Access::parts(x)[Half * sizeof...(I) + I], Vec<T, N / 2>);
}

template <int Distance>
struct Exchange {
  static constexpr int source(int lane, int) { return lane ^ Distance; }
};

// Combines the lanes as a balanced tree, and leaves the result in each lane of one register.
template <class R, class T, int N, int Bytes = N * sizeof(T) / 2>
OPSMITH_INLINE auto fold(const Vec<T, N>& x) {
  if constexpr (Bytes >= kRegisterBytes) {
    constexpr native::Parts<sizeof(T), N / 2> kParts;
    return fold<R>(R::combine(half_of<0>(x, kParts), half_of<1>(x, kParts)));
  } else if constexpr (Bytes >= sizeof(T)) {
    constexpr int kWidth = Bytes < 8 ? Bytes : 8;
    const auto part = native::Access::parts(x)[0];
    const auto other = native::shuffle<kWidth, Exchange<Bytes / kWidth>>(part, part);
    return fold<R, T, N, Bytes / 2>(R::combine(x, native::Access::make<Vec<T, N>>(other)));
  } else {
    return x;
  }
}

struct Earliest {
  template <class V>
  static OPSMITH_INLINE V combine(V a, V b) {
    return lesser(a, b);
  }
};

// ---- Reducers, as SIMD code runs them -----------------------------------------------------------

// Before AVX-512, ordering floats as integers takes too many steps. Of two equal zeros, or where
// there is a NaN, `lesser` gives its second operand; so both orders together give -0, or a NaN.
template <class T, bool Greatest>
struct FloatExtreme : Reducer<T> {
  static constexpr T kEmpty = T(__builtin_huge_val());

  template <class V>
  static OPSMITH_INLINE V key(V term) {
    return Greatest ? -term : term;
  }

  template <class V>
  static OPSMITH_INLINE V total(V least) {
    return key(least);
  }

  template <class V>
  static OPSMITH_INLINE V combine(V a, V b) {
    using Bits = signed_t<sizeof(T)>;
    return bitcast<T>(bit_or(bitcast<Bits>(lesser(a, b)), bitcast<Bits>(lesser(b, a))));
  }
};

// `Size` is that of the body's lanes.
template <class R, int Size>
struct LaneReducer : TypeTag<R> {};
template <int Size>
struct LaneReducer<Any<bool>, Size> : TypeTag<Any<bool, signed_t<Size>>> {};
template <class T, bool Greatest, int Size>
struct LaneReducer<Extreme<T, Greatest>, Size>
    : std::conditional<is_float<T> && OPSMITH_TARGET_IS(avx2), FloatExtreme<T, Greatest>,
                       Extreme<T, Greatest>> {};

// A total that reaches this key is settled. It is 0 for a reducer whose totals seldom get that far.
template <class R>
inline constexpr int kFinalKey = 0;
template <class Flag>
inline constexpr int kFinalKey<Any<bool, Flag>> = 1;
template <bool Greatest>
inline constexpr int kFinalKey<PlaceOfExtreme<uint8_t, Greatest>> = 255;

template <class R>
inline constexpr bool kSettles = kFinalKey<R> != 0;

template <class R, class Keys>
OPSMITH_INLINE auto are_final(const Keys& keys) {
  return keys == Keys(kFinalKey<R>);
}

// ---- In memory ----------------------------------------------------------------------------------

// The totals of one reduction, with a lane for each of N rows from `row` on, or scalars if N is 1.
// The first slot has keys, and the second positions or rounding errors. Errors are only there while
// a sum is being made: when it is done, they have gone into its key.
template <class R, int N>
class TotalSlots {
  template <class T>
  struct Many : TypeTag<Vec<T, N>> {};
  template <class T>
  using Each = typename std::conditional_t<N == 1, TypeTag<T>, Many<T>>::type;

 public:
  using Key = typename R::Key;
  using Totals = Partial<R, Each<Key>, Each<int64_t>>;

  OPSMITH_INLINE TotalSlots(const char* slots, int64_t pitch, int reduction, int64_t row)
      : keys_(const_cast<char*>(slots) + OPSMITH_SLOTS_PER_TOTAL * reduction * pitch),
        extras_(keys_ + pitch + row * sizeof(Extra)) {
    keys_ += row * sizeof(Key);
  }

  OPSMITH_INLINE Totals read() const {
    Totals totals = Totals::empty();
    totals.key = load_each<Key>(keys_);
    if constexpr (R::kLocates) totals.position = load_each<Extra>(extras_);
    return totals;
  }

  OPSMITH_INLINE Totals read_unfinished() const {
    Totals totals = read();
    if constexpr (R::kCompensates) totals.error = load_each<Extra>(extras_);
    return totals;
  }

  OPSMITH_INLINE auto total() const {
    if constexpr (R::kLocates) {
      return read().position;
    } else {
      return R::total(read().key);
    }
  }

  // Any error is left out.
  OPSMITH_INLINE void write(const Totals& totals) const {
    store<Key>(keys_, totals.key);
    if constexpr (R::kLocates) store<Extra>(extras_, totals.position);
  }

  OPSMITH_INLINE void write_unfinished(const Totals& totals) const {
    write(totals);
    if constexpr (R::kCompensates) store<Extra>(extras_, totals.error);
  }

  // The row that leads a vector sets all of it, so that lanes past the last row repeat a real one.
  OPSMITH_INLINE void write_row(bool leads, Key key, int64_t position) const {
    if (leads) return write(totals_of(Each<Key>(key), Each<int64_t>(position)));
    store<Key>(keys_, key);
    if constexpr (R::kLocates) store<Extra>(extras_, position);
  }

  static OPSMITH_INLINE Totals totals_of(const Each<Key>& keys, const Each<int64_t>& positions) {
    Totals totals = Totals::empty();
    totals.key = keys;
    if constexpr (R::kLocates) totals.position = positions;
    return totals;
  }

 private:
  using Extra = std::conditional_t<R::kLocates, int64_t, Key>;

  template <class T>
  static OPSMITH_INLINE Each<T> load_each(const char* source) {
    if constexpr (N == 1) {
      return load<T>(source);
    } else {
      return load<T, N>(source);
    }
  }

  char* keys_;
  char* extras_;
};

// The value numbered `index` of the row. Number -1 is whether the row wants the sweep.
template <class S>
OPSMITH_INLINE char* value_at(const opsmith_row_span& span, int index, int64_t row) {
  return span.values + (index + 1) * span.pitch + row * sizeof(S);
}

template <int N>
OPSMITH_INLINE bool any_wanted(const opsmith_row_span& span, int64_t row) {
  return any(load<bool, N>(value_at<bool>(span, -1, row)));
}

// See opsmith_row_reducer. Neither function depends on the body, so kernels share them.
template <class R, int N>
int32_t merge_chunk(const opsmith_row_span* span, char* totals, const char* partials,
                    int32_t is_first) {
  bool is_settled = kSettles<R>;
  for (int64_t row = 0; row < span->rows; row += N) {
    if (!any_wanted<N>(*span, row)) continue;
    const TotalSlots<R, N> slots(totals, span->pitch, 0, row);
    auto merged = TotalSlots<R, N>(partials, span->pitch, 0, row).read();
    if (!is_first) merged.merge(slots.read_unfinished());
    slots.write_unfinished(merged);
    if constexpr (kSettles<R>) is_settled &= !any(!are_final<R>(merged.key));
  }
  return is_settled;
}

template <class R, int N>
void join_strands(const opsmith_row_span* span, char* totals, const char* last,
                  const opsmith_row_strands* strands) {
  using Slots = TotalSlots<R, 1>;
  const int64_t run = strands->run, period = run * strands->rows, pitch = span->pitch;
  const int64_t count = span->rows, last_count = period * strands->last_repeats;
  for (int64_t first = 0; first < period; first += run) {
    auto whole = Slots::Totals::empty();
    if constexpr (R::kLocates) whole.position = INT64_MAX;
    const auto take = [&](const char* slots, int64_t end) {
      for (int64_t start = first, place = 0; start < end; start += period) {
        for (int64_t strand = start; strand < start + run; ++strand, ++place) {
          auto part = Slots(slots, pitch, 0, strand).read();
          if constexpr (R::kLocates) {
            part.position = part.position * strands->repeats * run + place;
            whole.merge(part);
          } else {
            whole.add(part.key);
          }
        }
      }
    };
    take(totals, count), take(last, last_count);
    if constexpr (R::kCompensates) whole.key = whole.total();
    for (int64_t start = first; start < count; start += period) {
      for (int64_t strand = start; strand < start + run; ++strand) {
        Slots(totals, pitch, 0, strand).write(whole);
      }
    }
  }
  const auto leading = Slots(totals, pitch, 0, (count - 1) & -N).read();
  for (int64_t spare = count; spare % N; ++spare) Slots(totals, pitch, 0, spare).write(leading);
}

// ---- In registers -------------------------------------------------------------------------------

// Terms that each lane adds plainly, before their sum is compensated.
constexpr int kBlock = 8;

template <class R, int N>
class Tally {
 public:
  using Key = typename R::Key;
  using Keys = Vec<Key, N>;

  // `offset` counts from the start of the chunk.
  OPSMITH_INLINE void take(const Keys& keys, int64_t offset) {
    if constexpr (R::kCompensates) {
      block_ = block_ + keys;
    } else {
      partial_.add(keys, Offsets(Offset(offset)));
    }
  }

  OPSMITH_INLINE void take_first(int64_t count, const Keys& keys, int64_t offset) {
    take(select(first_lanes<sizeof(Key), N>(count), keys, Keys(R::kEmpty)), offset);
  }

  // Two vectors that are taken as one halve the chain of steps that wait for each other.
  OPSMITH_INLINE void take_pair(const Keys& first, const Keys& second, int64_t offset) {
    if constexpr (R::kLocates) {
      const Offsets earlier(static_cast<Offset>(offset)), later(static_cast<Offset>(offset + N));
      partial_.add(R::combine(second, first), select(second > first, later, earlier));
    } else {
      take(R::combine(first, second), offset);
    }
  }

  OPSMITH_INLINE void end_block() {
    if constexpr (R::kCompensates) partial_.add(block_), block_ = Keys();
  }

  // Where the lanes are the elements of one row.
  OPSMITH_INLINE bool is_settled() const { return kSettles<R> && any(are_final<R>(keys())); }

  OPSMITH_INLINE void end_row(const TotalSlots<R, N>& slots, bool leads, bool has_blocks,
                              int64_t start) {
    if constexpr (R::kCompensates) {
      if (has_blocks) block_ = block_ + partial_.finite_error() + partial_.key;
    }
    const Key total = fold<R>(keys()).lane(0);
    if constexpr (R::kLocates) {
      const Offsets offsets = add(partial_.position, lane_numbers<Offset, N>());
      const Offsets never(kGreatest<Offset>);
      start += fold<Earliest>(select(keys() == Keys(total), offsets, never)).lane(0);
    }
    slots.write_row(leads, total, start);
  }

  // Where the lanes are rows, and have taken one block.
  OPSMITH_INLINE void end_rows(const TotalSlots<R, N>& slots, bool is_first, bool is_last,
                               int64_t start) const {
    Vec<int64_t, N> positions(start);
    if constexpr (R::kLocates) positions = add(positions, cast<int64_t>(partial_.position));
    auto totals = slots.totals_of(keys(), positions);
    if (!is_first) {
      totals = slots.read_unfinished();
      totals.add(keys(), positions);
      if constexpr (R::kCompensates) {
        if (is_last) totals.key = totals.total();
      }
    }
    is_last ? slots.write(totals) : slots.write_unfinished(totals);
  }

 private:
  static_assert(OPSMITH_LONGEST_CHUNK - 1 <= kGreatest<uint16_t>);
  using Offset = std::conditional_t<sizeof(Key) <= 2, uint16_t, signed_t<sizeof(Key)>>;
  using Offsets = Vec<Offset, N>;

  OPSMITH_INLINE Keys keys() const { return R::kCompensates ? block_ : partial_.key; }

  Partial<R, Keys, Offsets> partial_ = Partial<R, Keys, Offsets>::empty();
  Keys block_;
};

}  // namespace rowwise
}  // namespace OPSMITH_TARGET
}  // namespace opsmith
