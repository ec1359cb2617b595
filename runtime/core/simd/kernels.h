// The inner loops of copies, casts and sums. The files in this folder are compiled once for each
// instruction set, and share no inline function with the rest of the core.
#pragma once

#include <opsmith/abi.h>

namespace opsmith::core {

inline constexpr int kCacheLine = 64;

// A dim of a copy, and how many bytes each side moves along it.
struct Dim {
  int64_t size;
  int64_t target;
  int64_t source;
};

// Runs of up to so many bytes move as a few blocks, if they are contiguous, reversed or repeated.
inline constexpr int kShortRunBytes = 256;
// So many copies of a repeated short row make a longer one, of which the rest are copies.
inline constexpr int kFewRows = 16;

// How far on, in bytes, the next box lies. Kernels prefetch it as they go, on each side that is not
// 0.
struct Ahead {
  int64_t target;
  int64_t source;
};

// A batch of matrices whose rows are dense in the target, and whose columns are dense in the
// source. Both are found through tables, so that each may run through several short dims.
struct Tile {
  int64_t item;  // The bytes in one entry.
  int64_t rows;
  int64_t columns;
  const int64_t* row_targets;
  const int64_t* column_sources;
  Dim batch;
  Ahead ahead;
};

// How one vector of the target is picked from a few windows of the source.
struct Recipe {
  static constexpr int kMaxWindows = 8;
  static constexpr int kMaxBytes = 64;

  int64_t target;
  int window_count;
  int64_t windows[kMaxWindows];
  // By window and lane: the lane of the window to take, or -1.
  char picks[kMaxWindows][kMaxBytes];
};

// Where a recipe repeats: every `step` positions along a dim, and at the last where a cell fits.
struct Repeats {
  Dim along;
  int64_t step;
  int64_t cell;
  Dim batch;
  Ahead ahead;
  int pass;  // How many recipes have been over these cells before.
};

struct Shuffler {
  static constexpr int kMost = 4;

  int lane_bytes;
  int window_bytes;
  int vector_bytes;
  void (*run)(char* target, const char* source, const Recipe& recipe, const Repeats& repeats);
};

// Terms of a gradient. A source is in their buffer, where a run is dense, and a target in the
// totals.
struct TermTile {
  Dim run;
  Dim rows;
  int64_t low;  // In bytes, from a float64 total to where its rounding error is kept; or 0.
};

// `count` rows of a few dense elements, and as many lines, each with room for whole registers.
struct ShortRows {
  int64_t count;
  int length;
  int64_t row_stride;
  int64_t line_stride;
};

inline constexpr int kLongestShortRow = 32;

using ShortRowKernel = void (*)(char* lines, char* rows, const ShortRows& shape);
using TermKernel = void (*)(char* totals, const char* terms, const TermTile& tile);
using TileKernel = void (*)(char* target, const char* source, const Tile& tile);
using CastKernel = void (*)(char* target, const char* source, int64_t count);

struct CopyKernels {
  int register_bytes;

  // Between different dtypes, both contiguous.
  CastKernel (*cast)(opsmith_dtype target, opsmith_dtype source);
  // Moves a run of elements of `size` bytes, with any steps.
  void (*move)(char* target, const char* source, int size, const Dim& run);
  // The same for each of several rows, which is quicker where they are short.
  void (*move_rows)(char* target, const char* source, int size, const Dim& run, const Dim& rows);
  // Moves a run past the cache, to a contiguous target from a contiguous or repeated source. Other
  // threads may not see the result before finish_streams.
  void (*stream)(char* target, const char* source, int size, const Dim& run);
  void (*finish_streams)();
  // Between `count` contiguous pairs of elements, and a contiguous run of each half.
  void (*zip)(char* pairs, const char* firsts, const char* seconds, int size, int64_t count);
  void (*unzip)(const char* pairs, char* firsts, char* seconds, int size, int64_t count);

  // Transposes squares that fit the tile. `side_bytes` is a power of two from 8 to register_bytes,
  // and `item` one of at most 16 and half a side. `collides` says that rows share cache sets.
  TileKernel (*transposer)(int side_bytes, int item, bool collides);
  // Moves items of any size one by one.
  TileKernel (*item_mover)(int64_t item);
  // Has a kernel work in bands of columns, and streams the result past the cache. An item is at
  // most half a line, and the tile at least a line high and a band wide. `carries` is scratch of
  // one line for each row.
  void (*transpose_in_bands)(char* target, const char* source, const Tile& tile, TileKernel kernel,
                             char* carries);
  // Lists up to Shuffler::kMost, the best first, and returns how many.
  int (*shufflers)(Shuffler* list);

  // Transposes short rows to lines or back. It is null where it would not be quick.
  ShortRowKernel (*short_row_mover)(int size, int64_t length, int64_t stride, bool to_lines);

  // Adds floating terms to totals of float64, or of float32 if the terms are no wider.
  TermKernel (*term_adder)(opsmith_dtype total, opsmith_dtype term);
};

// Those of active_isa().
const CopyKernels& copy_kernels();

}  // namespace opsmith::core
