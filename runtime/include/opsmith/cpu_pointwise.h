// Runs a rendered pointwise body over a span. The baseline's bodies are scalar: it has no speed
// target, and they compile several times faster.
#pragma once

#include <opsmith/cpu_lanes.h>

namespace opsmith {
inline namespace OPSMITH_TARGET {
namespace pointwise {

// How `left` elements, or the first N of them, pass between memory and a body's value.
template <class S, class Value, int N>
struct Transfer {
  // Lanes past the end repeat a real element, so they take no branch and fail no check of their
  // own.
  static OPSMITH_INLINE Value read(const char* source, int64_t left) {
    if (__builtin_expect(left >= N, 1)) return load<S, N>(source);
    return load_partial<S, N>(source, left);
  }

  static OPSMITH_INLINE void write(char* target, const Value& value, int64_t left) {
    if (__builtin_expect(left >= N, 1)) return store<S>(target, value);
    store_partial<S>(target, value, left);
  }
};

template <class S, class Value>
struct Transfer<S, Value, 1> {
  static OPSMITH_INLINE Value read(const char* source, int64_t) { return load<S>(source); }
  static OPSMITH_INLINE void write(char* target, Value value, int64_t) { store<S>(target, value); }
};

struct OneLane {
  static constexpr int kCount = 1;

  template <class S>
  using Value = compute_t<S>;
};

template <class Body>
using lanes_of_t = std::conditional_t<OPSMITH_TARGET_IS(baseline), OneLane, Body>;

template <class S, class Value, int N>
struct Input {
  const char* data;
  bool repeats;

  OPSMITH_INLINE Input(char* data, int64_t step) : data(data), repeats(step == 0) {}

  OPSMITH_INLINE compute_t<S> number() const { return load<compute_t<S>>(data); }

  OPSMITH_INLINE Value argument(int64_t done, int64_t left) const {
    if (__builtin_expect(repeats, 0)) return Value(number());
    return Transfer<S, Value, N>::read(data + done * sizeof(S), left);
  }

  OPSMITH_INLINE void finish(int64_t, int64_t) const {}
};

template <class S, class Value, int N>
struct Output {
  char* data;
  Value value{};

  OPSMITH_INLINE Output(char* data, int64_t) : data(data) {}

  OPSMITH_INLINE Value& argument(int64_t, int64_t) { return value; }

  OPSMITH_INLINE void finish(int64_t done, int64_t left) const {
    Transfer<S, Value, N>::write(data + done * sizeof(S), value, left);
  }
};

template <class Body, class Storage, class Numbers>
struct Loop;

template <class Body, class... S, int... K>
struct Loop<Body, TypeList<S...>, native::Indices<K...>> {
  static constexpr int N = lanes_of_t<Body>::kCount;

  // Without masks, a last vector that overlaps the one before is quicker than a partial one. It
  // cannot be used in place.
  static constexpr bool kPrefersWhole = N > 1 && !OPSMITH_TARGET_IS(avx512);

  template <int Number, class T, class Value = typename lanes_of_t<Body>::template Value<T>>
  using Operand =
      std::conditional_t<(Number < Body::kInputs), Input<T, Value, N>, Output<T, Value, N>>;

  static void run(void* work) {
    opsmith_span& span = *static_cast<opsmith_span*>(work);
    run_rows(span, Operand<K, S>(span.data[K], span.steps[K])...);
  }

  static OPSMITH_INLINE void run_rows(opsmith_span& span, Operand<K, S>... operands) {
    const Body body(span.arguments);
    const int64_t count = span.count, last = count - N;
    const bool steps_back =
        kPrefersWhole && last >= 0 && !((K >= Body::kInputs && is_read(span, span.data[K])) || ...);
    for (int64_t rows = span.rows;;) {
      int64_t done = 0;
      if constexpr (Body::kTakesNumber)
        done = run_beside_number(body, last, span.fault, operands...);
      do {
        int64_t left = N;
        if (__builtin_expect(done > last, 0)) {
          if (steps_back) {
            done = last;
          } else {
            left = count & (N - 1);
          }
        }
        body(operands.argument(done, left)..., span.fault);
        (operands.finish(done, left), ...);
      } while ((done += N) < count);
      if (--rows == 0) return;
      ((operands.data += span.row_steps[K]), ...);
    }
  }

  static OPSMITH_INLINE bool is_read(const opsmith_span& span, const char* data) {
    return ((K < Body::kInputs && span.data[K] == data) || ...);
  }

  // If only the second input repeats, runs the vectors that start before `last`. Returns how far
  // it got.
  template <class First, class Second, class Result>
  static OPSMITH_INLINE int64_t run_beside_number(const Body& body, int64_t last,
                                                  opsmith_fault& fault, const First& first,
                                                  const Second& second, Result& result) {
    int64_t done = 0;
    if (first.repeats || !second.repeats) return done;
    for (const auto number = second.number(); done < last; done += N) {
      body(first.argument(done, N), number, result.value, fault);
      result.finish(done, N);
    }
    return done;
  }
};

template <class Body, class... S>
using loop_t = Loop<Body, TypeList<S...>, native::Upto<sizeof...(S)>>;

// ---- Half types, by way of the loop for float32 -------------------------------------------------

// Converting through buffers takes a few operations, which a body that costs this much hides. AVX2
// rounds to bfloat16 in a long chain of steps, which is better kept apart from all but short
// bodies.
template <class... S>
constexpr int worth_sharing() {
  if (OPSMITH_TARGET_IS(baseline)) return 0;
  return OPSMITH_TARGET_IS(avx2) && (std::is_same_v<S, bfloat16> || ...) ? 6 * sizeof...(S) : 100;
}

template <class To, class From>
OPSMITH_OUT_OF_LINE void convert(char* target, const char* source, int64_t count) {
  constexpr int N = kInterleave * native::kLanes<float>;
  for (; count > 0; count -= N, target += N * sizeof(To), source += N * sizeof(From)) {
    using Floats = Vec<float, N>;
    Transfer<To, Floats, N>::write(target, Transfer<From, Floats, N>::read(source, count), count);
  }
}

// Null for an operand that is held as it is computed.
using Converter = void (*)(char* target, const char* source, int64_t count);

template <class S>
constexpr Converter converter(bool is_input) {
  if constexpr (is_storage_only<S>) return is_input ? convert<float, S> : convert<S, float>;
  return nullptr;
}

OPSMITH_OUT_OF_LINE void run_widened(opsmith_span& span, opsmith_cpu_kernel kernel,
                                     const Converter* converters, int inputs, int operands) {
  constexpr int64_t kChunk = 256;
  alignas(64) char buffers[OPSMITH_MAX_OPERANDS][kChunk * sizeof(float)];
  opsmith_span chunk;
  chunk.rows = 1;
  chunk.arguments = span.arguments;
  chunk.fault = span.fault;
  for (int64_t row = 0; row < span.rows; ++row) {
    for (int64_t done = 0; done < span.count; done += kChunk) {
      chunk.count = lesser(kChunk, span.count - done);
      const auto address = [&](int k) {
        return span.data[k] + (row ? row * span.row_steps[k] : 0) + done * span.steps[k];
      };
      for (int k = 0; k < operands; ++k) {
        const bool is_widened = converters[k] && span.steps[k] != 0;
        chunk.data[k] = is_widened ? buffers[k] : address(k);
        chunk.steps[k] = is_widened ? sizeof(float) : span.steps[k];
        if (is_widened && k < inputs) converters[k](buffers[k], address(k), chunk.count);
      }
      kernel(&chunk);
      for (int k = inputs; k < operands; ++k) {
        if (converters[k]) converters[k](address(k), buffers[k], chunk.count);
      }
    }
  }
  span.fault = chunk.fault;
}

template <class Body, class... S, int... K>
OPSMITH_INLINE void widen_and_run(opsmith_span& span, native::Indices<K...>) {
  static constexpr Converter kConverters[] = {converter<S>(K < Body::kInputs)...};
  run_widened(span, loop_t<Body, compute_t<S>...>::run, kConverters, Body::kInputs, sizeof...(S));
}

template <class Body, class... S>
void run_shared(void* work) {
  widen_and_run<Body, S...>(*static_cast<opsmith_span*>(work), native::Upto<sizeof...(S)>{});
}

}  // namespace pointwise

// The kernel for operands that are stored as S. `Shares` says that other dtypes have this body too.
template <class Body, bool Shares, class... S>
constexpr opsmith_cpu_kernel pointwise_kernel() {
  if constexpr (Shares && Body::kCost >= pointwise::worth_sharing<S...>() &&
                (is_storage_only<S> || ...)) {
    return pointwise::run_shared<Body, S...>;
  } else {
    return pointwise::loop_t<Body, S...>::run;
  }
}

}  // namespace OPSMITH_TARGET
}  // namespace opsmith
