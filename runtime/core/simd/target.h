// What the files in this folder define for one instruction set. See CopyKernels.
#pragma once

#include <opsmith/vec.h>

#include "core/simd/kernels.h"

namespace opsmith::core::OPSMITH_TARGET {

CastKernel cast_kernel(opsmith_dtype target, opsmith_dtype source);
void move(char* target, const char* source, int size, const Dim& run);
void move_rows(char* target, const char* source, int size, const Dim& run, const Dim& rows);
void stream(char* target, const char* source, int size, const Dim& run);
void zip(char* pairs, const char* firsts, const char* seconds, int size, int64_t count);
void unzip(const char* pairs, char* firsts, char* seconds, int size, int64_t count);
TileKernel transposer(int side_bytes, int item, bool collides);
TileKernel item_mover(int64_t item);
void transpose_in_bands(char* target, const char* source, const Tile& tile, TileKernel kernel,
                        char* carries);
int shufflers(Shuffler* list);
ShortRowKernel short_row_mover(int size, int64_t length, int64_t stride, bool to_lines);
TermKernel term_adder(opsmith_dtype total, opsmith_dtype term);

template <int Size>
using Block = native::Vector<uint8_t, Size>;

template <int Size>
OPSMITH_INLINE void move_block(char* target, const char* source) {
  native::write(target, native::read<Block<Size>>(source));
}

// Calls visit(offset) on blocks that cover `bytes` >= Size. The last may overlap the one before.
template <int Size, class Visit>
OPSMITH_INLINE void cover(int64_t bytes, Visit visit) {
  for (int64_t at = 0; at < bytes - Size; at += Size) visit(at);
  visit(bytes - Size);
}

}  // namespace opsmith::core::OPSMITH_TARGET
