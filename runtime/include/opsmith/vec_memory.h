// Part of vec.h: loads, stores and table lookups. No address needs any alignment.
#pragma once

#include <opsmith/vec_cast.h>

namespace opsmith {
inline namespace OPSMITH_TARGET {

namespace storage {

// The lane that holds an element's bits as they lie in memory.
template <class S>
using raw_t =
    std::conditional_t<is_storage_only<S> || std::is_same_v<S, bool>, unsigned_t<sizeof(S)>, S>;

template <class S, int N>
OPSMITH_INLINE lanes_t<S, N> decode(const Vec<raw_t<S>, N>& raw) {
  if constexpr (is_storage_only<S>) {
    return casting::from_bits<S>(raw);
  } else {
    return cast<S>(raw);
  }
}

template <class S, int N>
OPSMITH_INLINE Vec<raw_t<S>, N> encode(const Vec<compute_t<S>, N>& x) {
  if constexpr (is_storage_only<S>) {
    return casting::to_bits<S>(x);
  } else {
    return x;
  }
}

template <class S, int W, int N>
OPSMITH_INLINE Vec<uint8_t, N> encode(const Mask<W, N>& x) {
  static_assert(std::is_same_v<S, bool>, "a Mask is stored as bool");
  return cast<uint8_t>(x);
}

template <class T, int N, int... I>
OPSMITH_INLINE Vec<T, N> read(const char* source, native::Indices<I...>) {
  constexpr int kPartBytes = N * sizeof(T) / sizeof...(I);
  return OPSMITH_FROM_PARTS(native::load_low<kPartBytes>(source + I * kPartBytes), Vec<T, N>);
}

template <class T, int N, int... I>
OPSMITH_INLINE Vec<T, N> read_first(const char* source, int bytes, native::Indices<I...>) {
  const auto first = native::Bytes(native::splat(native::read<T>(source)));
  return OPSMITH_FROM_PARTS(I > 0 && bytes <= I * kRegisterBytes
                                ? first
                                : native::load_first<sizeof(T)>(source + I * kRegisterBytes,
                                                                bytes - I * kRegisterBytes, first),
                            Vec<T, N>);
}

template <class T, int N, int... I>
OPSMITH_INLINE void write(char* target, OPSMITH_VEC(T) x) {
  constexpr int kPartBytes = N * sizeof(T) / sizeof...(I);
  (native::store_low<kPartBytes>(target + I * kPartBytes, native::Bytes(OPSMITH_PART(x))), ...);
}

template <class T, int N, int... I>
OPSMITH_INLINE void write_first(char* target, OPSMITH_VEC(T) x, int count) {
  const int bytes = count * int{sizeof(T)};
  (void)((native::store_first<sizeof(T)>(target + I * kRegisterBytes, bytes - I * kRegisterBytes,
                                         native::Bytes(OPSMITH_PART(x))),
          bytes > (I + 1) * kRegisterBytes) &&
         ...);
}

// Word `Word`, of T's width, of an entry.
template <class T, int Word, class Entry>
OPSMITH_INLINE T word_of(Entry entry) {
  const auto bits = bitcast<unsigned_t<sizeof(Entry)>>(entry) >> 8 * sizeof(T) * Word;
  return bitcast<T>(unsigned_t<sizeof(T)>(bits));
}

// Looks up `index` among such words from `Start` on, of a table that fits a few registers.
template <class T, int Word, int Start = 0, class Entry, int Size, int... Lane>
OPSMITH_INLINE native::Reg<T> permute(const Entry (&table)[Size],
                                      native::Reg<signed_t<sizeof(T)>> index,
                                      native::Indices<Lane...> lanes) {
  using Index = signed_t<sizeof(T)>;
  constexpr int kNext = Start + sizeof...(Lane);
  const native::Reg<T> entries{word_of<T, Word>(table[Start + Lane < Size ? Start + Lane : 0])...};
  const auto found = native::permute<T>(entries, index);
  if constexpr (kNext >= Size) {
    return found;
  } else {
    const auto beyond =
        native::compare<native::kGreater, Index>(index, native::splat<Index>(kNext - 1));
    return native::blend<T>(beyond, permute<T, Word, kNext>(table, index, lanes), found);
  }
}

// Taken apart into their two words, entries of 8 bytes need half as many permutations.
template <class T, class Table, int N, int... I, int... Wide>
OPSMITH_INLINE Vec<T, N> look_up_words(const Table& table, OPSMITH_VEC(int32_t) index,
                                       native::Indices<Wide...>) {
  using namespace native;
  constexpr Upto<kLanes<int32_t>> kAll{};
  const Reg<int32_t> spread[] = {shuffle<8, Spread>(OPSMITH_PART(index), OPSMITH_PART(index))...};
  const Reg<int32_t> low[] = {storage::permute<int32_t, 0>(table, spread[I], kAll)...};
  const Reg<int32_t> high[] = {storage::permute<int32_t, 1>(table, spread[I], kAll)...};
  return OPSMITH_FROM_PARTS((shuffle<4, Interleave<Wide % 2, 4>>(low[Wide / 2], high[Wide / 2])),
                            Vec<T, N>);
}

template <class Table>
inline constexpr bool fits_registers =
    std::is_array_v<Table> && sizeof(Table) <= native::kTableRegisters * kRegisterBytes;

template <class T, class Table, int N, int... I>
OPSMITH_INLINE Vec<T, N> look_up(const Table& table, OPSMITH_VEC(signed_t<sizeof(T)>) index) {
  if constexpr (fits_registers<Table>) {
    constexpr native::Upto<native::kLanes<T>> kAll{};
    return OPSMITH_FROM_PARTS((permute<T, 0>(table, OPSMITH_PART(index), kAll)), Vec<T, N>);
  } else {
    const auto used = native::lane_numbers<signed_t<sizeof(T)>>() < N;
    return OPSMITH_FROM_PARTS(native::gather<T>(table, OPSMITH_PART(index) & used), Vec<T, N>);
  }
}

}  // namespace storage

// N elements of storage type S: a Mask for bool, and otherwise a Vec of the type it computes in.
template <class S, int N>
OPSMITH_INLINE lanes_t<S, N> load(const char* source) {
  return storage::decode<S>(
      storage::read<storage::raw_t<S>, N>(source, native::Parts<sizeof(S), N>{}));
}

// Reads only `count` elements, from 1 to N. The other lanes repeat the first, so that they take no
// branch and fail no check that a real element does not.
template <class S, int N>
OPSMITH_INLINE lanes_t<S, N> load_partial(const char* source, int64_t count) {
  return storage::decode<S>(storage::read_first<storage::raw_t<S>, N>(
      source, int(count * sizeof(S)), native::Parts<sizeof(S), N>{}));
}

template <class S, class Lanes>
OPSMITH_INLINE auto store(char* target, const Lanes& x) -> decltype(void(storage::encode<S>(x))) {
  storage::write(target, storage::encode<S>(x));
}

// Writes only `count` elements, from 1 to N.
template <class S, class Lanes>
OPSMITH_INLINE void store_partial(char* target, const Lanes& x, int64_t count) {
  storage::write_first(target, storage::encode<S>(x), int(count));
}

// table[index] in each lane, where every index is in range. Pass a small table as an array, not a
// pointer: it is then held in registers.
template <class Table, int N>
OPSMITH_INLINE auto lookup(const Table& table, const Vec<int32_t, N>& index) {
  using T = std::remove_cv_t<std::remove_reference_t<decltype(*table)>>;
  static_assert(sizeof(T) >= 4, "a table's entries have 4 or 8 bytes");
  if constexpr (sizeof(T) == 8 && storage::fits_registers<Table> &&
                sizeof(Table) > kRegisterBytes) {
    return storage::look_up_words<T>(table, index, native::Parts<8, N>{});
  } else {
    return storage::look_up<T>(table, cast<signed_t<sizeof(T)>>(index));
  }
}

}  // namespace OPSMITH_TARGET
}  // namespace opsmith
