// Turns many short rows into one line for each of their places, and back.
//
// A block has as many rows as a register has lanes. Each row is padded to a power of two, `Width`,
// so that the block is that many registers. Shuffles are cheapest within groups of 16 bytes, so
// whole groups are sorted first, and then the squares within them are transposed.
#include <string.h>

#include "core/simd/target.h"

namespace opsmith::core::OPSMITH_TARGET {
namespace {

constexpr int64_t kBytesAhead = 8192;

constexpr int kGroups = kRegisterBytes / 16;

// In lanes of 8 bytes: alternates between the groups of a's and b's low (0) or high (1) half.
template <int Half>
struct InterleaveGroups {
  static constexpr int source(int lane, int lanes) {
    return 2 * native::Interleave<Half, kGroups>::source(lane / 2, lanes / 2) + lane % 2;
  }
};

// Reads the lanes as a matrix of `Rows` rows, by columns.
template <int Rows>
struct ByColumns {
  static constexpr int source(int lane, int lanes) {
    return lane % Rows * (lanes / Rows) + lane / Rows;
  }
};

// Each round deals the registers' pairs into a first half and a second. `Undoes` is the reverse.
template <int Ways, int LaneBytes, class First, class Second, bool Undoes, int Count, class R>
OPSMITH_INLINE void shuffle_rounds(R* v) {
#pragma GCC unroll 4
  for (int done = 1; done < Ways; done *= 2) {
    R next[Count];
#pragma GCC unroll 16
    for (int k = 0; k < Count / 2; ++k) {
      const R a = v[Undoes ? k : 2 * k], b = v[Undoes ? k + Count / 2 : 2 * k + 1];
      next[Undoes ? 2 * k : k] = native::shuffle<LaneBytes, First>(a, b);
      next[Undoes ? 2 * k + 1 : k + Count / 2] = native::shuffle<LaneBytes, Second>(a, b);
    }
#pragma GCC unroll 32
    for (int k = 0; k < Count; ++k) v[k] = next[k];
  }
}

template <class T, int Width, bool ToLines>
class Blocks {
 public:
  OPSMITH_INLINE explicit Blocks(const ShortRows& shape) : shape_(shape) {
    const auto lane = native::lane_numbers<T>();
    const T apart = T(shape.row_stride / kSize);
    if constexpr (ToLines) {
      picks_ = lane / Width * apart + lane % Width;
    } else {
      picks_ = lane;
      for (T row = 1; row < kRowsInRegister; ++row) {
        picks_ += (lane >= T(row * apart)) & T(Width - apart);
      }
    }
  }

  // The last registers of a block reach past its rows. So the last rows pass through a buffer.
  OPSMITH_INLINE void move(char* lines, char* rows) const {
    const int64_t block_bytes = kLanes * shape_.row_stride;
    int64_t left = (shape_.count - 1) * shape_.row_stride + shape_.length * kSize;
    for (; left >= block_bytes + kRegisterBytes; left -= block_bytes) {
      move_block(lines, rows);
      lines += kRegisterBytes, rows += block_bytes;
    }
    char last[(2 * kLongestShortRow + 1) * kRegisterBytes];
    if (ToLines) memcpy(last, rows, left);
    for (int64_t done = 0; done < left; done += block_bytes, lines += kRegisterBytes) {
      move_block(lines, last + done);
    }
    if (!ToLines) memcpy(rows, last, left);
  }

 private:
  using R = native::Reg<T>;
  static constexpr int kSize = sizeof(T), kLanes = native::kLanes<T>;
  static constexpr int kRowsInRegister = kLanes / Width, kSide = kLanes / kGroups;

  // What a store writes too much, a later one puts right. So it starts with the rows' ends.
  OPSMITH_INLINE void move_block(char* lines, char* rows) const {
    int first = Width < kLanes ? 0 : (shape_.length - 1) & -Width;
    for (; first >= 0; first -= Width) {
      char *const from = rows + first * kSize, *const to = lines + first * shape_.line_stride;
      ToLines ? to_lines(to, from, shape_.length - first)
              : to_rows(from, to, shape_.length - first);
    }
  }

  OPSMITH_INLINE R picked(R x) const { return Width < kLanes ? native::permute<T>(x, picks_) : x; }

  static OPSMITH_INLINE void transpose_squares(R* v) {
    shuffle_rounds<kSide, kSize, native::Interleave<0, kSide>, native::Interleave<1, kSide>, true,
                   kSide>(v);
  }

  OPSMITH_INLINE void to_lines(char* lines, const char* rows, int count) const {
    R v[Width];
#pragma GCC unroll 32
    for (int k = 0; k < Width; ++k, rows += kRowsInRegister * shape_.row_stride) {
      native::prefetch_near(rows + kBytesAhead);
      v[k] = picked(R(native::load_low<kRegisterBytes>(rows)));
    }
    shuffle_rounds<Width / kSide, 8, native::Alternate<0, 2>, native::Alternate<1, 2>, false,
                   Width>(v);
#pragma GCC unroll 32
    for (int k = 0; k < Width; ++k, lines += shape_.line_stride) {
      if (k == count) break;
      if (k % kSide == 0) transpose_squares(v + k);
      native::write(lines, native::shuffle<kSize, ByColumns<kGroups>>(v[k], v[k]));
    }
  }

  OPSMITH_INLINE void to_rows(char* rows, const char* lines, int count) const {
    R v[Width];
#pragma GCC unroll 32
    for (int k = 0; k < Width; ++k) {
      const R line = R(native::load_low<kRegisterBytes>(lines));
      v[k] = native::shuffle<kSize, ByColumns<kSide>>(line, line);
      if (k + 1 < count) lines += shape_.line_stride;
      if ((k + 1) % kSide == 0) transpose_squares(v + k + 1 - kSide);
    }
    shuffle_rounds<Width / kSide, 8, InterleaveGroups<0>, InterleaveGroups<1>, true, Width>(v);
#pragma GCC unroll 32
    for (int k = 0; k < Width; ++k, rows += kRowsInRegister * shape_.row_stride) {
      native::write(rows, picked(v[k]));
    }
  }

  const ShortRows shape_;
  R picks_;
};

template <class T, int Width, bool ToLines>
void move_short_rows(char* lines, char* rows, const ShortRows& shape) {
  Blocks<T, Width, ToLines>(shape).move(lines, rows);
}

template <class T, int Width = 16 / sizeof(T)>
ShortRowKernel find_mover(int64_t apart, bool to_lines) {
  if constexpr (kRegisterBytes < 32 || (sizeof(T) == 2 && kRegisterBytes < 64)) {
    return nullptr;  // It has no quick permutation of such lanes.
  } else {
    if constexpr (Width < native::kLanes<T>) {
      if (apart > Width) return find_mover<T, 2 * Width>(apart, to_lines);
    }
    return to_lines ? move_short_rows<T, Width, true> : move_short_rows<T, Width, false>;
  }
}

}  // namespace

ShortRowKernel short_row_mover(int size, int64_t length, int64_t stride, bool to_lines) {
  const int64_t apart = stride / size;
  const bool fits = to_lines ? apart >= length && apart <= 4 * length : apart == length;
  if (!fits || stride % size != 0 || length < 2 || apart > kLongestShortRow) return nullptr;
  if (stride <= 8) return nullptr;  // Half of each square would be padding.
  if (size == 2) return find_mover<int16_t>(apart, to_lines);
  if (size == 4) return find_mover<int32_t>(apart, to_lines);
  return size == 8 ? find_mover<int64_t>(apart, to_lines) : nullptr;
}

}  // namespace opsmith::core::OPSMITH_TARGET
