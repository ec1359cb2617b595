// Runs a rendered indexed body over a span of positions.
#pragma once

#include <opsmith/cpu_indexed_rows.h>
#include <opsmith/cpu_indexed_vectors.h>

namespace opsmith {
inline namespace OPSMITH_TARGET {

struct RowLanes : LaneNames<Row> {};

// Wide vectors share the work on subscripts among more lanes. That is most of a loop over shared
// subscripts, and is not shared at all where each lane has its own, in 64 bits.
template <class Traits>
constexpr int registers_per_value(int size) {
  if (Traits::kGathers) return (size + 1) / 2;
  return Traits::kHasLoops && !Traits::kSlides && size > 1 ? 8 : 4;
}

template <int Size, class Traits>
struct VectorLanes : Lanes<Size, registers_per_value<Traits>(Size)> {
  static constexpr int kSize = Size;
};

// The base of a SIMD body.
template <int Size, class Traits>
using IndexedLanes = std::conditional_t<Traits::kOnlyMoves, RowLanes, VectorLanes<Size, Traits>>;

// A body that costs more gains nothing from a loop that is unrolled, and free of tests of dtypes.
constexpr int kCheapBody = 40;

// `Unrolled` has an entry for each position that a turn of the loop visits.
template <class Body, class Access, int... Unrolled>
OPSMITH_INLINE void visit_positions(opsmith_indexed_span& span, Access& row, Numbers<Unrolled...>) {
  constexpr int kUnrolled = sizeof...(Unrolled);
  const Body body(span.arguments);
  const int64_t count = span.count;
  for (int64_t rows = span.rows; rows > 0; --rows, row.next_row()) {
    Access at = row;
    for (int64_t turns = count / kUnrolled; turns > 0; --turns) {
      ((void(Unrolled), body(at, span.fault), at.advance(1)), ...);
    }
    for (int64_t left = count % kUnrolled; left > 0; --left) body(at, span.fault), at.advance(1);
  }
}

template <class Body, class Access>
__attribute__((noinline)) void run_positions(opsmith_indexed_span& span) {
  Access row(span);
  visit_positions<Body>(span, row,
                        std::conditional_t<Body::kCost <= kCheapBody, Numbers<0, 1>, Numbers<0>>{});
}

template <class Body, class Access, bool IsDense>
__attribute__((noinline)) void run_unconverted_positions(opsmith_indexed_span& span) {
  UnconvertedAccess<Access> row(span);
  if constexpr (IsDense) row.assume_dense(typename Body::Operands{});
  visit_positions<Body>(span, row, Numbers<0, 1, 2, 3>{});
}

template <class Body, class Access>
__attribute__((noinline)) void run_rows(opsmith_indexed_span& span) {
  const Body body(span.arguments);
  Access at(span);
  for (int64_t rows = span.rows; rows > 0; --rows, at.next_row()) body(at, span.fault);
}

// In a plain span, tensors are dense along their last subscripts, and lanes slide by one.
template <class Body, class Traits, class Access, bool IsPlain>
__attribute__((noinline)) void run_vectors(opsmith_indexed_span& span) {
  using Vectors = VectorsOf<Body, Traits, Access, IsPlain>;
  const Body body(span.arguments);
  typename Vectors::Buffer buffer;
  Vectors row(span, buffer);
  if constexpr (IsPlain) {
    row.assume_dense(typename Body::Operands{});
    row.assume_plain_steps(Traits::kLast);
  }
  const int64_t length = span.count;
  for (int64_t rows = span.rows; rows > 0; --rows, row.next_row()) {
    Vectors at = row;
    for (int64_t left = length, count; left > 0; left -= count, at.advance(count)) {
      count = at.take(left);
      body(at, span.fault);
    }
  }
}

// Takes a few columns down a block of rows, so that the compiler can work out just once what
// depends only on the column: in resampling, all the subscripts and weights.
template <class Body, class Traits, class Access>
__attribute__((noinline)) void run_columns(opsmith_indexed_span& span) {
  constexpr int64_t kBlockRows = 32;
  using Vectors = VectorsOf<Body, Traits, Access, /*IsLong=*/false>;
  const Body body(span.arguments);
  typename Vectors::Buffer buffer;
  Vectors block(span, buffer);
  block.assume_columns(Traits::kLast);
  const int64_t length = span.count;
  for (int64_t rows = span.rows; rows > 0; rows -= kBlockRows, block.next_row(kBlockRows)) {
    Vectors top = block;
    for (int64_t left = length, count; left > 0; left -= count, top.advance(count)) {
      count = top.take(left);
      Vectors at = top;
      for (int64_t row = lesser(rows, kBlockRows); row > 0; --row, at.next_row()) {
        body(at, span.fault);
      }
    }
  }
}

template <class... S>
constexpr bool has_halves(TypeList<S...>) {
  return (is_storage_only<S> || ...);
}

template <class Body, class Traits, class Access>
OPSMITH_INLINE void run_lanes(opsmith_indexed_span& span) {
  if constexpr (Traits::kOnlyMoves) {
    if constexpr (Body::kCost <= kCheapBody && !Traits::kSlides) {
      if (span.is_plain) return run_rows<Body, RowAccess<UnconvertedAccess<Access>, true>>(span);
    }
    run_rows<Body, RowAccess<Access, false>>(span);
  } else if constexpr (Traits::kGathers) {
    run_columns<Body, Traits, Access>(span);
  } else {
    // A second loop repays its compiling only if it is often run, and no conversion takes the time.
    constexpr bool kIsHot = !Traits::kIsCompact && !OPSMITH_TARGET_IS(baseline);
    if constexpr (Traits::kSlides && kIsHot && !has_halves(typename Body::Operands{})) {
      Access at(span);
      if (at.is_dense(typename Body::Operands{}) && at.has_plain_steps(Traits::kLast) &&
          span.count >= kGroupLanes<Body>) {
        return run_vectors<Body, Traits, Access, /*IsPlain=*/true>(span);
      }
    }
    run_vectors<Body, Traits, Access, /*IsPlain=*/false>(span);
  }
}

template <class Body, class Access>
__attribute__((noinline)) void find_reach(opsmith_indexed_span& span) {
  ReachAccess<Access> at(span);
  Body(span.arguments).reach(at, span.fault);
  span.count = at.count;
}

template <class Traits>
constexpr opsmith_indexed_traits kTraits{Traits::kSeparating, Traits::kShared, Traits::kCut,
                                         Traits::kCutByRow,   Traits::kSlides, Traits::kCommutes,
                                         Traits::kDivides,    Traits::kSkips,  Traits::kGathers};

// SimdBody is void for an op that has none.
template <class Body, class SimdBody, class Traits, class Access>
void run_indexed(void* work) {
  opsmith_indexed_span& span = *static_cast<opsmith_indexed_span*>(work);
  if (span.task == OPSMITH_DESCRIBE) return void(span.traits = kTraits<Traits>);
  if constexpr (Traits::kCut != 0) {
    if (span.task == OPSMITH_FIND_REACH) return find_reach<SimdBody, Access>(span);
  }
  if constexpr (!std::is_void_v<SimdBody>) {
    if (span.task == OPSMITH_RUN_LANES) return run_lanes<SimdBody, Traits, Access>(span);
  }
  // A body that slides leaves too little to scalar code for more loops to pay.
  if constexpr (Body::kCost <= kCheapBody && !Traits::kSlides) {
    Access at(span);
    if (at.is_dense(typename Body::Operands{})) {
      return run_unconverted_positions<Body, Access, /*IsDense=*/true>(span);
    }
    if (at.is_unconverted(typename Body::Operands{})) {
      return run_unconverted_positions<Body, Access, /*IsDense=*/false>(span);
    }
  }
  run_positions<Body, Access>(span);
}

}  // namespace OPSMITH_TARGET
}  // namespace opsmith
