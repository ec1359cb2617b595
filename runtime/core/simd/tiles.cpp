// Transposes: of squares in registers where an item is a power of two, and else item by item.
#include "core/simd/target.h"

namespace opsmith::core::OPSMITH_TARGET {
namespace {

// A square is held as one vector for each line. Shuffles are cheapest within groups of 16 bytes,
// so it transposes whole groups first, and then the items within each.

template <int Count, class V>
OPSMITH_INLINE void transpose_groups(V (&v)[Count]) {
#pragma GCC unroll 2
  for (int done = 1; done < Count; done *= 2) {
    V next[Count];
#pragma GCC unroll 2
    for (int k = 0; k < Count / 2; ++k) {
      next[k] = native::shuffle<8, native::Alternate<0, 2>>(v[2 * k], v[2 * k + 1]);
      next[k + Count / 2] = native::shuffle<8, native::Alternate<1, 2>>(v[2 * k], v[2 * k + 1]);
    }
#pragma GCC unroll 4
    for (int k = 0; k < Count; ++k) v[k] = next[k];
  }
}

template <int Item, int Count, class V>
OPSMITH_INLINE void transpose_within_groups(V (&v)[Count]) {
  if constexpr (Count > 1) {
#pragma GCC unroll 4
    for (int done = 1; done < Count; done *= 2) {
      V next[Count];
#pragma GCC unroll 8
      for (int k = 0; k < Count / 2; ++k) {
        const V a = v[k], b = v[k + Count / 2];
        next[2 * k] = native::shuffle<Item, native::Interleave<0, Count>>(a, b);
        next[2 * k + 1] = native::shuffle<Item, native::Interleave<1, Count>>(a, b);
      }
#pragma GCC unroll 16
      for (int k = 0; k < Count; ++k) v[k] = next[k];
    }
  }
}

template <int SideBytes, int Item>
OPSMITH_INLINE void transpose_square(char* target, const int64_t* row_targets, const char* source,
                                     const int64_t* column_sources) {
  using V = Block<SideBytes>;
  constexpr int kGroups = (SideBytes + 15) / 16;
  constexpr int kPerGroup = SideBytes / kGroups / Item;
  V square[kGroups][kPerGroup];
#pragma GCC unroll 16
  for (int k = 0; k < kPerGroup; ++k) {
    V across[kGroups];
#pragma GCC unroll 4
    for (int group = 0; group < kGroups; ++group) {
      across[group] = native::read<V>(source + column_sources[group * kPerGroup + k]);
    }
    if constexpr (kGroups > 1) transpose_groups(across);
#pragma GCC unroll 4
    for (int group = 0; group < kGroups; ++group) square[group][k] = across[group];
  }
#pragma GCC unroll 4
  for (int group = 0; group < kGroups; ++group) {
    transpose_within_groups<Item>(square[group]);
#pragma GCC unroll 16
    for (int k = 0; k < kPerGroup; ++k) {
      native::write(target + row_targets[group * kPerGroup + k], square[group][k]);
    }
  }
}

template <int Count>
OPSMITH_INLINE void prefetch_each(const char* base, const int64_t* offsets) {
#pragma GCC unroll 8
  for (int k = 0; k < Count; ++k) native::prefetch(base + offsets[k] + kCacheLine - 1);
}

// The last square each way steps back to overlap its neighbour, so none needs a mask.
template <int SideBytes, int Item>
OPSMITH_INLINE void transpose_at(char* target, const char* source, const Tile& tile, int64_t row,
                                 int64_t column) {
  constexpr int64_t kSide = SideBytes / Item;
  const int64_t i = lesser(row, tile.rows - kSide), j = lesser(column, tile.columns - kSide);
  target += j * Item, source += i * Item;
  if (tile.ahead.source && row * Item % kCacheLine == 0) {
    prefetch_each<kSide>(source + tile.ahead.source, tile.column_sources + j);
  }
  if (tile.ahead.target && column * Item % kCacheLine == 0) {
    prefetch_each<kSide>(target + tile.ahead.target, tile.row_targets + i);
  }
  transpose_square<SideBytes, Item>(target, tile.row_targets + i, source, tile.column_sources + j);
}

template <int SideBytes, int Item>
void transpose(char* target, const char* source, const Tile& shared) {
  constexpr int64_t kSide = SideBytes / Item;
  const Tile tile = shared;  // A copy, which the compiler knows that no store changes.
  for (int64_t matrix = 0; matrix < tile.batch.size; ++matrix) {
    for (int64_t row = 0; row < tile.rows; row += kSide) {
      for (int64_t column = 0; column < tile.columns; column += kSide) {
        transpose_at<SideBytes, Item>(target, source, tile, row, column);
      }
    }
    target += tile.batch.target, source += tile.batch.source;
  }
}

// For strides near a multiple of the page size, where all the lines of a square compete for one
// cache set. It finishes a block of whole lines at once, and goes on diagonally, to other sets.
template <int Item>
void transpose_diagonally(char* target, const char* source, const Tile& shared) {
  constexpr int64_t kSide = kRegisterBytes / Item, kLine = kCacheLine / Item;
  const Tile tile = shared;
  for (int64_t matrix = 0; matrix < tile.batch.size; ++matrix) {
    for (int64_t first = 0; first < tile.rows; first += kLine) {
      for (int64_t top = first, left = 0; left < tile.columns; left += kLine) {
        for (int64_t down = 0; down < kLine; down += kSide) {
          for (int64_t across = 0; across < kLine; across += kSide) {
            transpose_at<kRegisterBytes, Item>(target, source, tile, top + down, left + across);
          }
        }
        top = top + kLine < tile.rows ? top + kLine : 0;
      }
    }
    target += tile.batch.target, source += tile.batch.source;
  }
}

template <int SideBytes = 8, int Item = 1>
TileKernel find_transposer(int side_bytes, int item, bool collides) {
  if constexpr (SideBytes < kRegisterBytes && Item == 1) {
    if (side_bytes > SideBytes) return find_transposer<2 * SideBytes>(side_bytes, item, collides);
  }
  if constexpr (Item < 16 && 2 * Item < SideBytes) {
    if (item > Item) return find_transposer<SideBytes, 2 * Item>(side_bytes, item, collides);
  }
  if constexpr (SideBytes == kRegisterBytes) {
    if (collides) return transpose_diagonally<Item>;
  }
  return transpose<SideBytes, Item>;
}

OPSMITH_INLINE void prefetch_run(const char* start, int64_t bytes) {
  for (int64_t done = 0; done < bytes; done += kCacheLine) {
    native::prefetch(start + done + kCacheLine - 1);
  }
}

// Calls move_row(target, source, is the last row) for each row.
template <class MoveRow>
OPSMITH_INLINE void for_each_row(char* target, const char* source, const Tile& tile,
                                 MoveRow move_row) {
  for (int64_t matrix = 0; matrix < tile.batch.size; ++matrix) {
    for (int64_t row = 0; row < tile.rows; ++row) {
      move_row(target + tile.row_targets[row], source + row * tile.item, row + 1 == tile.rows);
    }
    target += tile.batch.target, source += tile.batch.source;
  }
}

// Items of more than half of `Size` bytes, up to all of it. Most move as one block: what it reads
// too much is the next row's, and what it writes too much the next column overwrites.
template <int Size>
void move_small_items(char* target, const char* source, const Tile& shared) {
  const Tile tile = shared;
  const int64_t item = tile.item;
  for_each_row(target, source, tile, [&](char* to, const char* from, bool is_last_row) {
    if (tile.ahead.target) prefetch_run(to + tile.ahead.target, tile.columns * item);
    if (tile.ahead.source && int64_t(reinterpret_cast<uintptr_t>(from) % kCacheLine) < item) {
      for (int64_t column = 0; column < tile.columns; ++column) {
        native::prefetch(from + tile.ahead.source + tile.column_sources[column]);
      }
    }
    const int64_t roomy = item == Size ? tile.columns : is_last_row ? 0 : tile.columns - 1;
    int64_t column = 0;
#pragma GCC unroll 4
    for (; column < roomy; ++column, to += item)
      move_block<Size>(to, from + tile.column_sources[column]);
    for (; column < tile.columns; ++column, to += item) {
      constexpr int kHalf = (Size + 1) / 2;
      move_block<kHalf>(to, from + tile.column_sources[column]);
      move_block<kHalf>(to + item - kHalf, from + tile.column_sources[column] + item - kHalf);
    }
  });
}

void move_large_items(char* target, const char* source, const Tile& shared) {
  const Tile tile = shared;
  for_each_row(target, source, tile, [&](char* to, const char* from, bool) {
    for (int64_t column = 0; column < tile.columns; ++column, to += tile.item) {
      const char* const item = from + tile.column_sources[column];
      if (tile.ahead.source) prefetch_run(item + tile.ahead.source, tile.item);
      if (tile.ahead.target) prefetch_run(to + tile.ahead.target, tile.item);
      cover<kRegisterBytes>(tile.item,
                            [=](int64_t at) { move_block<kRegisterBytes>(to + at, item + at); });
    }
  });
}

template <int Size = 1>
TileKernel find_item_mover(int64_t item) {
  if constexpr (Size > kRegisterBytes) {
    return move_large_items;
  } else {
    return item <= Size ? move_small_items<Size> : find_item_mover<2 * Size>(item);
  }
}

}  // namespace

TileKernel transposer(int side_bytes, int item, bool collides) {
  return find_transposer(side_bytes, item, collides);
}

TileKernel item_mover(int64_t item) { return find_item_mover(item); }

}  // namespace opsmith::core::OPSMITH_TARGET
