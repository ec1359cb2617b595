// Follows a Recipe: each vector of the target is a few windows of the source, permuted and merged.
#include "core/isa.h"
#include "core/simd/target.h"

namespace opsmith::core::OPSMITH_TARGET {
namespace {

// Permutes lanes of W bytes across a whole register.
template <int W>
struct Across {
  static constexpr int kLane = W, kWindow = kRegisterBytes, kVector = kRegisterBytes;
  using V = Block<kVector>;

  static OPSMITH_INLINE V pick(const char* window, V picks) {
    using R = native::Reg<signed_t<W>>;
    return V(native::permute<signed_t<W>>(native::read<R>(window), R(picks)));
  }

  static OPSMITH_INLINE V merge(V merged, V picked, V picks) {
    using T = signed_t<W>;
    using R = native::Reg<T>;
    return V(
        native::blend<T>(native::compare<native::kLess, T>(R(picks), R{}), R(merged), R(picked)));
  }
};

// Picks the bytes of a vector from a window of 16.
template <int Size>
struct FromSixteen {
  static constexpr int kLane = 1, kWindow = 16, kVector = Size;
  using V = Block<kVector>;

  static OPSMITH_INLINE V pick(const char* window, V picks) {
    return native::pick_bytes(window, picks);
  }
  static OPSMITH_INLINE V merge(V merged, V picked, V) { return merged | picked; }
};

template <class Method, int... Later>
void follow(char* target, const char* source, const Recipe& recipe, const Repeats& repeats,
            native::Indices<Later...>) {
  using V = typename Method::V;
  const V picks[] = {native::read<V>(recipe.picks[0]), native::read<V>(recipe.picks[Later + 1])...};
  const int64_t windows[] = {0, recipe.windows[Later + 1] - recipe.windows[0]...};
  const auto make_vector = [&](char* to, const char* from) __attribute__((always_inline)) {
    V merged = Method::pick(from, picks[0]);
    ((merged = Method::merge(merged, Method::pick(from + windows[Later + 1], picks[Later + 1]),
                             picks[Later + 1])),
     ...);
    native::write(to, merged);
  };
  const Dim along = repeats.along, batch = repeats.batch;
  const Ahead ahead = repeats.ahead;
  const int64_t step = repeats.step, last = along.size - repeats.cell;
  target += recipe.target, source += recipe.windows[0];
  const int64_t* const turns = recipe.windows;
  unsigned turn = repeats.pass % (sizeof...(Later) + 1);
  for (int64_t index = 0; index < batch.size; ++index) {
    // Passes over the same source take turns to prefetch its windows.
    const int64_t wanted = ahead.source + turns[turn] - turns[0];
    turn = turn == sizeof...(Later) ? 0 : turn + 1;
    for (int64_t at = 0; at < last; at += step) {
      char* const to = target + at * along.target;
      const char* const from = source + at * along.source;
      if (ahead.target) native::prefetch(to + ahead.target);
      if (ahead.source) native::prefetch(from + wanted);
      make_vector(to, from);
    }
    make_vector(target + last * along.target, source + last * along.source);
    target += batch.target, source += batch.source;
  }
}

// The count of windows is a constant in the loop, so that their picks stay in registers.
template <class Method, int Count = 1>
void run(char* target, const char* source, const Recipe& recipe, const Repeats& repeats) {
  if constexpr (Count < Recipe::kMaxWindows) {
    if (recipe.window_count > Count) return run<Method, Count + 1>(target, source, recipe, repeats);
  }
  follow<Method>(target, source, recipe, repeats, native::Upto<Count - 1>{});
}

template <class Method>
constexpr Shuffler kShuffler{Method::kLane, Method::kWindow, Method::kVector, run<Method>};

// A template, so that a target compiles only the methods that it has. Clang 22 also compiles those
// in a discarded branch, unless they depend on `Size`.
template <int Size>
int list_shufflers(Shuffler* list) {
  int count = 0;
  if constexpr (Size >= 32) list[count++] = kShuffler<Across<4>>;
  if constexpr (Size == 64) {
    list[count++] = kShuffler<Across<2>>;
    list[count++] = has_byte_permutes() ? kShuffler<Across<1>> : kShuffler<FromSixteen<Size / 2>>;
  }
  if constexpr (Size == 32) list[count++] = kShuffler<FromSixteen<Size>>;
  if constexpr (Size >= 16) list[count++] = kShuffler<FromSixteen<16>>;
  return count;
}

}  // namespace

int shufflers(Shuffler* list) {
  return list_shufflers<native::kPicksBytes ? kRegisterBytes : 0>(list);
}

}  // namespace opsmith::core::OPSMITH_TARGET
