// Runs every operation over the inputs in a folder, and prints the results for the tests to judge.
// LANES is the N of every Vec, or 1 for the scalar operations.
#include <opsmith/vec.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

namespace opsmith {
namespace {

constexpr int N = LANES;
constexpr int kCount = 3072;
constexpr int kHalfCount = 65536;

// A type's name, and its three operands of kCount elements each.
struct Input {
  const char* name;
  const char* data;
};

char results[kHalfCount * sizeof(float) + 1];
char* const output = results + 1;  // Misaligned, as the inputs are.

Input read_input(const char* name) {
  char* data = static_cast<char*>(malloc(sizeof(results))) + 1;
  FILE* file = fopen(name, "rb");
  if (!file || fread(data, 1, sizeof(results) - 1, file) == 0) abort();
  fclose(file);
  return {name, data};
}

void report(const char* operation, const Input& input, size_t bytes) {
  printf("%s %s %zu\n", operation, input.name, bytes);
  fwrite(output, 1, bytes, stdout);
}

template <class S>
auto get(const char* source) {
#if LANES == 1
  return load<S>(source);
#else
  return load<S, N>(source);
#endif
}

using Step = void(char* target, const char* a, const char* b, const char* c);

__attribute__((noinline)) void sweep(const char* operation, const Input& input, int source_size,
                                     int target_size, int count, Step* step) {
  for (int index = 0; index < count; index += N) {
    const char* a = input.data + index * source_size;
    step(output + index * target_size, a, a + kCount * source_size, a + 2 * kCount * source_size);
  }
  report(operation, input, count * target_size);
}

// Stores, as type R, an expression of the operands a, b and c.
#define SWEEP(operation, R, count, ...)                                 \
  sweep(operation, input, sizeof(S), sizeof(R), count,                  \
        [](char* target, const char* x, const char* y, const char* z) { \
          [[maybe_unused]] const auto a = get<S>(x);                    \
          [[maybe_unused]] const auto b = [=] { return get<S>(y); };    \
          [[maybe_unused]] const auto c = [=] { return get<S>(z); };    \
          store<R>(target, __VA_ARGS__);                                \
        })
#define RUN(operation, R, ...) SWEEP(operation, R, kCount, __VA_ARGS__)
#define UNARY(function) RUN(#function, S, function(a))
#define BINARY(function) RUN(#function, S, function(a, b()))

template <class S>
void run_casts(const Input& input) {
#define CAST(name, To) RUN("to_" name, compute_t<To>, cast<To>(a))
  CAST("bool", bool);
  CAST("int8", int8_t);
  CAST("int16", int16_t);
  CAST("int32", int32_t);
  CAST("int64", int64_t);
  CAST("uint8", uint8_t);
  CAST("uint16", uint16_t);
  CAST("uint32", uint32_t);
  CAST("uint64", uint64_t);
  CAST("float16", float16);
  CAST("bfloat16", bfloat16);
  CAST("float32", float);
  CAST("float64", double);
}

template <class S>
void run_floats(const Input& input) {
  RUN("add", S, a + b());
  RUN("subtract", S, a - b());
  RUN("multiply", S, a * b());
  RUN("divide", S, a / b());
  RUN("negate", S, -a);
  RUN("fma", S, fma(a, b(), c()));
  UNARY(sqrt);
  UNARY(floor);
  UNARY(ceil);
  UNARY(trunc);
  UNARY(round_even);
  RUN("bitcast", signed_t<sizeof(S)>, bitcast<signed_t<sizeof(S)>>(a));
  RUN("store_float16", float16, cast<float>(a));
  RUN("store_bfloat16", bfloat16, cast<float>(a));
}

template <class S>
void run_integers(const Input& input) {
  // Each run of this many elements is divided by its first divisor.
  constexpr int kRun = 64;
  static const char* const first = input.data;
  BINARY(add);
  BINARY(subtract);
  BINARY(multiply);
  BINARY(quotient);
  RUN("quotient_uniform", S, quotient(a, load<S>(y - (x - first) % (kRun * sizeof(S)))));
  BINARY(bit_and);
  BINARY(bit_or);
  BINARY(bit_xor);
  BINARY(shift_left);
  BINARY(shift_right);
  UNARY(negate);
  UNARY(bit_not);
  RUN("shift_left_3", S, shift_left(a, 3));
  RUN("shift_right_3", S, shift_right(a, 3));
}

// Entry k is 3k + 1. The sizes take one register, several, and a gather.
template <class S, int... K>
void run_lookup(const char* operation, const Input& input, native::Indices<K...>) {
  static constexpr S kTable[] = {S(3 * K + 1)...};
  RUN(operation, S, [&] {
    const auto index = cast<int32_t>(cast<uint8_t>(bitcast<unsigned_t<sizeof(S)>>(a)));
    return lookup(kTable, lesser(index, decltype(index)(sizeof...(K) - 1)));
  }());
}

#if LANES > 1
// Moves 1 to N elements that end at a page which faults, into a buffer that shows stray writes.
template <class S>
void run_partial(const Input& input) {
  const size_t page = sysconf(_SC_PAGESIZE);
  char* const end = page + static_cast<char*>(mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE,
                                                   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  if (mprotect(end, page, PROT_NONE) != 0) abort();
  constexpr int kBytes = N * sizeof(S);
  for (int count = 1; count <= N; ++count) {
    char* const last = end - count * sizeof(S);
    memcpy(last, input.data, count * sizeof(S));
    store<S>(output, load_partial<S, N>(last, count));
    memset(end - kBytes, 0x55, kBytes);
    store_partial<S>(last, load<S, N>(input.data), count);
    memcpy(output + kBytes, end - kBytes, kBytes);
    char operation[32];
    snprintf(operation, sizeof(operation), "partial_%d", count);
    report(operation, input, 2 * kBytes);
  }
}

template <class V>
__attribute__((noinline)) V reverse_lanes(const V& x) {
  V result;
  for (volatile int k = 0; k < N; k = k + 1) result = result.with_lane(k, x.lane(N - 1 - k));
  return result;
}

// Whether `any` sees each lane alone, and nothing in the lanes beyond N.
template <int W>
bool any_sees_each_lane() {
  bool right = !any(Mask<W, N>()) && any(Mask<W, N>(true));
  Mask<W, N> cleared(true);
  for (volatile int k = 0; k < N; k = k + 1) {
    right = right && any(Mask<W, N>().with_lane(k, true)) && any(cleared);
    cleared = cleared.with_lane(k, false);
  }
  return right && !any(cleared);
}

template <class S>
void run_lanes(const Input& input) {
  RUN("reverse", S, reverse_lanes(a));
  RUN("reverse_less", bool, reverse_lanes(a < b()));
  RUN("splat", S, (Vec<S, N>(a.lane(N - 1))));
  *output = any_sees_each_lane<sizeof(S)>();
  report("any", input, 1);
}
#else
template <class S>
void run_partial(const Input&) {}
template <class S>
void run_lanes(const Input&) {}
#endif

template <class S>
void run_numbers(const char* name) {
  const Input input = read_input(name);
  RUN("less", bool, a < b());
  RUN("less_equal", bool, a <= b());
  RUN("greater_than", bool, a > b());
  RUN("greater_equal", bool, a >= b());
  RUN("equal", bool, a == b());
  RUN("not_equal", bool, a != b());
  RUN("select", S, select(b() < c(), a, c()));
  RUN("select_uniform", S, select(x == y, a, select(x != z, b(), c())));
  UNARY(abs);
  BINARY(lesser);
  BINARY(greater);
  run_casts<S>(input);
  run_lanes<S>(input);
  run_partial<S>(input);
  if constexpr (is_float<S>) {
    run_floats<S>(input);
  } else {
    run_integers<S>(input);
  }
  if constexpr (sizeof(S) >= 4 && std::is_signed_v<S>) {
    run_lookup<S>("lookup_3", input, native::Upto<3>{});
    run_lookup<S>("lookup_7", input, native::Upto<7>{});
    run_lookup<S>("lookup_13", input, native::Upto<13>{});
    run_lookup<S>("lookup_200", input, native::Upto<200>{});
  }
  if constexpr (is_integer<S> && std::is_signed_v<S>) {
    // The right operands have other widths, so these convert masks between every two widths.
    RUN("and", bool, a < b() && cast<bool>(cast<int8_t>(c())));
    RUN("or", bool, a < b() || cast<bool>(cast<int16_t>(c())));
    RUN("same", bool, (a < b()) == cast<bool>(cast<int32_t>(c())));
    RUN("differ", bool, (a < b()) != cast<bool>(cast<int64_t>(c())));
    RUN("select_uniform_flags", bool, select(x == y, a < b(), cast<bool>(cast<int32_t>(c()))));
    RUN("select_flags", bool, select(!(a < b()), a < c(), cast<bool>(cast<int16_t>(c()))));
  }
}

template <class S>
void run_storage_only(const char* name) {
  const Input input = read_input(name);
  SWEEP("load", float, kHalfCount, a);
  run_partial<S>(input);
}

void run_all() {
  run_numbers<int8_t>("int8");
  run_numbers<int16_t>("int16");
  run_numbers<int32_t>("int32");
  run_numbers<int64_t>("int64");
  run_numbers<uint8_t>("uint8");
  run_numbers<uint16_t>("uint16");
  run_numbers<uint32_t>("uint32");
  run_numbers<uint64_t>("uint64");
  run_numbers<float>("float32");
  run_numbers<double>("float64");
  run_storage_only<float16>("float16");
  run_storage_only<bfloat16>("bfloat16");
  run_storage_only<float8_e4m3fn>("float8_e4m3fn");
  run_storage_only<float8_e5m2>("float8_e5m2");
  const Input bools = read_input("bool");
  run_casts<bool>(bools);
  run_partial<bool>(bools);
}

}  // namespace
}  // namespace opsmith

int main() { opsmith::run_all(); }
