// Part of cpu_rowwise.h: the two loops that run a sweep's `element` method over a chunk.
#pragma once

#include <opsmith/cpu_lanes.h>
#include <opsmith/cpu_rowwise_totals.h>

namespace opsmith {
inline namespace OPSMITH_TARGET {
namespace rowwise {

template <int K, class First, class... Rest>
auto type_at(TypeList<First, Rest...>) {
  if constexpr (K == 0) {
    return TypeTag<First>{};
  } else {
    return type_at<K - 1>(TypeList<Rest...>{});
  }
}

template <int... K>
constexpr uint32_t bits_of(Numbers<K...>) {
  return (0u | ... | (1u << K));
}

template <class Body, class Operands, int K>
struct StreamType : decltype(type_at<K>(Operands{})) {};
template <class Body, class Operands>
struct StreamType<Body, Operands, OPSMITH_KEPT_STREAM> : TypeTag<typename Body::Kept> {};

template <class Body, class S>
using value_t = typename Body::template Value<S>;

// A cursor over the vectors of one stream. `count` lanes are real, and the rest repeat the first.
template <class Body, int K>
class Stream {
 public:
  using S = typename StreamType<Body, typename Body::Storage, K>::type;
  using T = compute_t<typename StreamType<Body, typename Body::Operands, K>::type>;
  using Value = value_t<Body, T>;
  static constexpr int N = Body::kCount;

  Value value;

  OPSMITH_INLINE Stream(const opsmith_row_span& span, int64_t line, int64_t vector)
      : step_(span.streams[K].step),
        stride_(span.streams[K].stride),
        ahead_(span.streams[K].ahead),
        data_(span.streams[K].data + line * stride_ + vector * step_) {}

  OPSMITH_INLINE void next_vector() { data_ += step_; }
  OPSMITH_INLINE void next_line() { data_ += stride_; }

  template <bool IsNear>
  OPSMITH_INLINE void prefetch() const {
    if (__builtin_expect(ahead_ == 0, 1)) return;
    const auto address = reinterpret_cast<const char*>(reinterpret_cast<intptr_t>(data_) + ahead_);
    const auto fetch = [](const char* line) __attribute__((always_inline)) {
      IsNear ? native::prefetch_near(line) : native::prefetch(line);
    };
    fetch(address);
    if constexpr (N * sizeof(S) > 64) fetch(address + 64);
  }

  OPSMITH_INLINE Value read(int64_t count) const {
    if (is_whole(count)) return cast<T>(load<S, N>(data_));
    return cast<T>(load_partial<S, N>(data_, count));
  }

  OPSMITH_INLINE void write(int64_t count) const {
    if (is_whole(count)) return store<S>(data_, value);
    store_partial<S>(data_, value, count);
  }

 private:
  static OPSMITH_INLINE bool is_whole(int64_t count) {
    return K == OPSMITH_KEPT_STREAM || __builtin_expect(count >= N, 1);
  }

  int64_t step_;
  int64_t stride_;
  int64_t ahead_;
  char* data_;
};

// What a body reaches other places in its rows through.
template <class Body>
struct Items {
  static constexpr int N = Body::kCount;

  const opsmith_row_span& span;
  int64_t row;
  int64_t row_step;
  int64_t count;

  template <int K, class S>
  OPSMITH_INLINE value_t<Body, S> item(const Vec<int64_t, N>& index) const {
    int64_t indices[N];
    char items[N * sizeof(S)];
    const int64_t real = lesser<int64_t>(count, N);
    store<int64_t>(reinterpret_cast<char*>(indices), index);
    span.fetch(&span, K, row, row_step, indices, items, real);
    return load_partial<S, N>(items, real);
  }

  template <int K, class S>
  OPSMITH_INLINE value_t<Body, S> item(int64_t index) const {
    return item<K, S>(Vec<int64_t, N>(index));
  }
};

template <class Body, class R>
using lane_reducer_t = typename LaneReducer<R, kInterleave * kRegisterBytes / Body::kCount>::type;

template <class Body, class R>
struct Term : Tally<R, Body::kCount> {
  value_t<Body, typename R::Term> value;
  Vec<typename R::Key, Body::kCount> first_of_pair;
};

// Each list of types is followed by the numbers of its items.
template <class Body, class Sweep, class Reducers, class, class Values, class, class Inputs,
          class KeptInput, class Outputs>
struct ElementLoops;

template <class Body, class Sweep, class... R, int... RI, class... V, int... VI, int... In,
          int... Kept, int... Out>
struct ElementLoops<Body, Sweep, TypeList<R...>, native::Indices<RI...>, TypeList<V...>,
                    native::Indices<VI...>, Numbers<In...>, Numbers<Kept...>, Numbers<Out...>> {
  static constexpr bool kCanSettle = sizeof...(R) > 0 && (kSettles<R> && ...) &&
                                     sizeof...(Out) == 0;

  // Both work from copies of the body and the span, which no store can be taken to change.
  static void along(opsmith_row_span* original) {
    const Body body = *static_cast<const Body*>(original->body);
    const opsmith_row_span span = *original;
    for (int64_t row = 0; row < span.rows; ++row) {
      if (kReduces && !load<bool>(value_at<bool>(span, -1, row))) {
        (slots<R>(span, RI, row).write_row(row % N == 0, R::kEmpty, 0), ...);
        continue;
      }
      run_row(body, span, *original, row, value_t<Body, V>(load<V>(value_at<V>(span, VI, row)))...,
              Stream<Body, In>(span, row, 0)..., Stream<Body, Kept>(span, row, 0)...,
              Stream<Body, Out>(span, row, 0)..., Term<Body, R>()...);
    }
  }

  // It crosses the tile once for each block of lines, so that memory is read in a few long runs.
  static void across(opsmith_row_span* original) {
    const Body body = *static_cast<const Body*>(original->body);
    const opsmith_row_span span = *original;
    for (int64_t line = 0; line < span.length; line += kBlock) {
      for (int64_t row = 0, vector = 0; row < span.rows; row += N, ++vector) {
        if (kReduces && !any_wanted<N>(span, row)) continue;
        // If it knew how the streams move, GCC would keep an address for each unrolled line.
        run_block(body, span, *original, row, line, row_values<V>(span, VI, row)...,
                  Stream<Body, In>(kUnrolls ? *original : span, line, vector)...,
                  Stream<Body, Kept>(span, line, vector)...,
                  Stream<Body, Out>(span, line, vector)..., Term<Body, R>()...);
      }
    }
  }

 private:
  static constexpr int N = Body::kCount;
  static constexpr bool kReduces = sizeof...(R) > 0;
  // Only a cheap body gains from a second copy, which leaves the first with no test for a tail.
  static constexpr bool kCopiesTail =
      Sweep::kCost <= 16 && Sweep::kIsHot && !OPSMITH_TARGET_IS(baseline);

  // A processor's prefetcher follows each load instruction, so each line of a block gets its own.
  // With several inputs, it has enough to follow already.
  static constexpr bool kUnrolls =
      kCopiesTail && Sweep::kCost <= 4 && __builtin_popcount(bits_of(typename Sweep::Reads{})) == 1;

  // The first sweep prefetches for itself, and a later one for the next tile.
  static constexpr bool kIsFirst =
      std::is_same_v<decltype(type_at<0>(typename Body::Sweeps{})), TypeTag<Sweep>>;
  static constexpr bool kPairs = kUnrolls && kReduces;

  using Positions = Vec<int64_t, N>;

  template <class Reducer>
  static OPSMITH_INLINE TotalSlots<Reducer, N> slots(const opsmith_row_span& span, int index,
                                                     int64_t row) {
    return {span.partials, span.pitch, index, row};
  }

  // Spare lanes repeat the first one's elements. In the last chunk of strands, their slots have the
  // values of other rows, with which those elements might fail a check or never leave a loop.
  template <class S>
  static OPSMITH_INLINE auto row_values(const opsmith_row_span& span, int index, int64_t row) {
    const char* const slot = value_at<S>(span, index, row);
    if ((Body::kCanFault || Body::kHasLoops) && __builtin_expect(span.rows - row < N, 0)) {
      return load_partial<S, N>(slot, span.rows - row);
    }
    return load<S, N>(slot);
  }

  template <int K>
  static constexpr bool is_read = bits_of(typename Sweep::Reads{}) >> K & 1;

  template <int K>
  static OPSMITH_INLINE auto read(const Stream<Body, K>& input, int64_t count) {
    if constexpr (is_read<K>) {
      input.template prefetch<kIsFirst>();
      return input.read(count);
    } else {
      return input.value;
    }
  }

  static OPSMITH_INLINE void step(const Body& body, Items<Body> at, opsmith_fault& fault,
                                  const Positions& positions, const value_t<Body, V>&... values,
                                  Stream<Body, In>&... inputs, Stream<Body, Kept>&... kept,
                                  Stream<Body, Out>&... outputs, Term<Body, R>&... terms) {
    body.element(Sweep{}, at, values..., read(inputs, at.count)..., positions, kept.read(N)...,
                 terms.value..., outputs.value..., fault);
    (outputs.write(at.count), ...);
  }

  static OPSMITH_INLINE void run_row(const Body& body, const opsmith_row_span& span,
                                     opsmith_row_span& original, int64_t row,
                                     value_t<Body, V>... values, Stream<Body, In>... inputs,
                                     Stream<Body, Kept>... kept, Stream<Body, Out>... outputs,
                                     Term<Body, R>... terms) {
    const int64_t length = span.length, start = span.position;
    int64_t done = 0;
    const auto compute = [&](int64_t count) __attribute__((always_inline)) {
      const bool is_whole = __builtin_expect(count >= N, 1);
      Positions positions;
      if constexpr (Sweep::kReadsPosition) {
        positions = lane_numbers<int64_t, N>();
        if (!is_whole) positions = select(first_lanes<8, N>(count), positions, Positions());
        positions = add(positions, Positions(start + done));
      }
      step(body, {original, row, 0, count}, original.fault, positions, values..., inputs...,
           kept..., outputs..., terms...);
      (inputs.next_vector(), ...), (kept.next_vector(), ...), (outputs.next_vector(), ...);
    };
    const auto run = [&](int64_t count) __attribute__((always_inline)) {
      compute(count);
      if (__builtin_expect(count >= N, 1)) {
        (terms.take(R::key(terms.value), done), ...);
      } else {
        (terms.take_first(count, R::key(terms.value), done), ...);
      }
    };
    constexpr int64_t kBlockLength = kBlock * (kPairs ? 2 * N : N);
    const auto advance = [&]() __attribute__((always_inline)) {
      done += N;
      if (__builtin_expect((done & (kBlockLength - 1)) != 0, 1)) return;
      (terms.end_block(), ...);
      if (kCanSettle && (terms.is_settled() && ...)) done = length;
    };

    if constexpr (kPairs) {
      while (done + 2 * N <= length) {
        compute(N), done += N;
        ((terms.first_of_pair = R::key(terms.value)), ...);
        compute(N);
        (terms.take_pair(terms.first_of_pair, R::key(terms.value), done - N), ...);
        advance();
      }
      if (done + N <= length) run(N), done += N;
    } else {
      const int64_t end = kCopiesTail ? length & -N : length;
      while (done < end) run(kCopiesTail ? N : length - done), advance();
    }
    if constexpr (kCopiesTail) {
      if (done < length) run((length - done) & (N - 1));
    }
    (terms.end_row(slots<R>(span, RI, row), row % N == 0, done >= kBlockLength, start), ...);
  }

  static OPSMITH_INLINE void run_block(const Body& body, const opsmith_row_span& span,
                                       opsmith_row_span& original, int64_t row, int64_t first_line,
                                       value_t<Body, V>... values, Stream<Body, In>... inputs,
                                       Stream<Body, Kept>... kept, Stream<Body, Out>... outputs,
                                       Term<Body, R>... terms) {
    const int64_t left = span.rows - row, start = span.position;
    const int64_t end = lesser<int64_t>(first_line + kBlock, span.length);
    const auto run = [&](int64_t line, int64_t count) __attribute__((always_inline)) {
      step(body, {original, row, 1, count}, original.fault, Positions(start + line), values...,
           inputs..., kept..., outputs..., terms...);
      (terms.take(R::key(terms.value), line), ...);
      (inputs.next_line(), ...), (kept.next_line(), ...), (outputs.next_line(), ...);
    };
    if (kUnrolls && left >= N && end == first_line + kBlock) {
#pragma GCC unroll 8
      for (int n = 0; n < kBlock; ++n) {
        run(first_line + n, N);
        __atomic_signal_fence(__ATOMIC_SEQ_CST);  // Or GCC would load one register's lines first.
      }
    } else {
      int64_t line = first_line;
      do run(line, left);
      while (++line < end);
    }
    (terms.end_rows(slots<R>(span, RI, row), first_line == 0, end == span.length, start), ...);
  }
};

}  // namespace rowwise
}  // namespace OPSMITH_TARGET
}  // namespace opsmith
