// Adds a tile of a gradient's terms to its totals. Four terms are added as they are, and those sums
// in float64. Sums of float64 terms carry their rounding errors along.
#include <opsmith/cpu_rowwise_totals.h>

#include "core/simd/target.h"

namespace opsmith::core::OPSMITH_TARGET {
namespace {

constexpr int N = kRegisterBytes / 4;
constexpr int64_t kShortRow = 8 + N;
using Wide = Vec<double, N>;

struct Plus {
  template <class V>
  static OPSMITH_INLINE V combine(const V& a, const V& b) {
    return a + b;
  }
};

template <class V>
struct Sum {
  V high, low;

  template <bool Compensates>
  OPSMITH_INLINE void add(const V& term) {
    const V before = high;
    high = before + term;
    if constexpr (Compensates) {
      const V taken = high - before, error = (before - (high - taken)) + (term - taken);
      low = low + select(error == error, error, V());  // It is NaN where the sum is not finite.
    }
  }
};

template <class S>
OPSMITH_INLINE auto read(const char* source, int64_t count) {
  return count >= N ? load<S, N>(source) : load_partial<S, N>(source, count);
}

// Adds `count` vectors that lie `stride` apart, of which `lanes` lanes are read.
template <class S>
OPSMITH_INLINE void add_vectors(Sum<Wide>& sum, const char* source, int64_t stride, int64_t count,
                                int64_t lanes) {
  const auto at = [&](int n) __attribute__((always_inline)) {
    return read<S>(source + n * stride, lanes);
  };
  for (; count >= 4; count -= 4, source += 4 * stride) {
    sum.add<sizeof(S) == 8>(cast<double>((at(0) + at(1)) + (at(2) + at(3))));
  }
  for (; count > 0; --count, source += stride) sum.add<sizeof(S) == 8>(cast<double>(at(0)));
}

template <class T>
OPSMITH_INLINE void write(char* target, const Wide& values, int64_t count) {
  count >= N ? store<T>(target, cast<T>(values)) : store_partial<T>(target, cast<T>(values), count);
}

template <class T>
OPSMITH_INLINE void add_one(char* total, int64_t low, double term) {
  Sum<double> sum{load<T>(total), low ? load<double>(total + low) : 0};
  sum.add<true>(term);
  store<T>(total, T(sum.high));
  if (low) store<double>(total + low, sum.low);
}

// Each row of terms goes to one total.
template <class S, class T>
void add_rows(char* totals, const char* terms, const TermTile& tile) {
  for (int64_t row = 0; row < tile.rows.size; ++row) {
    const char* source = terms + row * tile.rows.source;
    Sum<Wide> sum;
    const int64_t whole = tile.run.size / N, left = tile.run.size % N;
    add_vectors<S>(sum, source, N * sizeof(S), whole, N);
    if (left > 0) {
      const Wide last = cast<double>(read<S>(source + whole * N * sizeof(S), left));
      sum.add<sizeof(S) == 8>(select(rowwise::first_lanes<8, N>(left), last, Wide()));
    }
    add_one<T>(totals + row * tile.rows.target, tile.low,
               rowwise::fold<Plus>(sum.high + sum.low).lane(0));
  }
}

// Each column of terms goes to one total.
template <class S, class T>
__attribute__((noinline)) void add_columns(char* totals, const char* terms, const TermTile tile) {
  constexpr bool kCompensates = sizeof(S) == 8;
  const int64_t step = tile.run.target;
  for (int64_t left = tile.run.size; left > 0; left -= N) {
    const bool in_place = __builtin_expect(step == sizeof(T), 1);
    Sum<Wide> sum;
    if (in_place) sum.high = cast<double>(read<T>(totals, left));
    if (kCompensates && in_place && tile.low) sum.low = read<double>(totals + tile.low, left);
    if (__builtin_expect(left >= N, 1)) {
      add_vectors<S>(sum, terms, tile.rows.source, tile.rows.size, N);
    } else {
      add_vectors<S>(sum, terms, tile.rows.source, tile.rows.size, left);
    }
    if (!in_place) {
      double lanes[N];
      store<double>(reinterpret_cast<char*>(lanes), sum.high + sum.low);
      for (int n = 0; n < N && n < left; ++n) add_one<T>(totals + n * step, tile.low, lanes[n]);
    } else if (kCompensates && tile.low) {
      write<T>(totals, sum.high, left);
      write<double>(totals + tile.low, sum.low, left);
    } else {
      write<T>(totals, kCompensates ? sum.high + sum.low : sum.high, left);
    }
    totals += N * step, terms += N * sizeof(S);
  }
}

// Short rows are turned into columns first.
template <class S, class T>
void add_short_rows(char* totals, const char* terms, const TermTile& tile) {
  constexpr int64_t kSize = sizeof(S), kLine = 512, kRows = kLine / kSize;
  alignas(kCacheLine) char lines[kShortRow * kLine];
  const int64_t length = tile.run.size, stride = tile.rows.source;
  const ShortRowKernel transpose = short_row_mover(kSize, length, stride, /*to_lines=*/true);
  for (int64_t first = 0; first < tile.rows.size; first += kRows) {
    const int64_t count = lesser(kRows, tile.rows.size - first);
    char* const rows = const_cast<char*>(terms) + first * stride;
    if (transpose) {
      transpose(lines, rows, {count, int(length), stride, kLine});
    } else {
      move_rows(lines, rows, kSize, {count, kSize, stride}, {length, kLine, kSize});
    }
    add_columns<S, T>(totals + first * sizeof(T), lines,
                      {{count, sizeof(T), kSize}, {length, 0, kLine}, tile.low});
  }
}

template <class S, class T>
void add_terms(char* totals, const char* terms, const TermTile& tile) {
  if (tile.run.target == 0 && tile.run.size <= kShortRow && tile.rows.target == sizeof(T)) {
    return add_short_rows<S, T>(totals, terms, tile);
  }
  if (tile.run.target == 0) return add_rows<S, T>(totals, terms, tile);
  TermTile part = tile;
  if (tile.rows.target != 0) part.rows.size = 1;
  for (int64_t row = 0; row < tile.rows.size; row += part.rows.size) {
    add_columns<S, T>(totals + row * tile.rows.target, terms + row * tile.rows.source, part);
  }
}

}  // namespace

TermKernel term_adder(opsmith_dtype total, opsmith_dtype term) {
  return visit_dtype(term, [total](auto tag) -> TermKernel {
    using S = typename decltype(tag)::type;
    if constexpr (std::is_same_v<S, double>) {
      return add_terms<S, double>;
    } else if constexpr (is_float<compute_t<S>>) {
      return total == OPSMITH_FLOAT64 ? add_terms<S, double> : add_terms<S, float>;
    } else {
      return nullptr;
    }
  });
}

}  // namespace opsmith::core::OPSMITH_TARGET
