// Moves runs that are contiguous, repeated, reversed or strided, through the cache or past it.
#include <string.h>

#include "core/simd/target.h"

namespace opsmith::core::OPSMITH_TARGET {
namespace {

using native::Bytes;

constexpr int64_t kPageBytes = 4096;

// Over a long run memset repays its call, and may write whole lines without reading them first.
bool suits_memset(const char* element, int size, int64_t bytes) {
  return bytes >= 512 && memcmp(element, element + 1, size - 1) == 0;
}

struct Reverse {
  static constexpr int source(int lane, int lanes) { return lanes - 1 - lane; }
};

// The element at `source`, and then those before it.
template <class T, int Size>
OPSMITH_INLINE Block<Size> read_backwards(const char* source) {
  const auto x = native::read<Block<Size>>(source + sizeof(T) - Size);
  return native::shuffle<sizeof(T), Reverse>(x, x);
}

// Every Step-th element of Step vectors makes one, a vector at a time. This adds vector `Last`. The
// last of all is read early, so that it ends with the last element that is wanted.
template <int Step, int Last>
struct Every {
  static constexpr int kEarly = Last == Step - 1 ? Step - 1 : 0;

  static constexpr int source(int lane, int lanes) {
    const int place = lane * Step - Last * lanes;
    if (place < 0) return Last == 1 ? lane * Step : lane;
    return lanes + (place + kEarly) % lanes;
  }
};

template <int Size, int Step, int Last = Step - 1>
OPSMITH_INLINE Bytes read_every(const char* source) {
  // The processor's own prefetching falls behind on a source that is read in short turns.
  constexpr int kAhead = 1024 * Step;
  const char* const from = source + Last * kRegisterBytes;
  if (Last * kRegisterBytes % kCacheLine == 0) native::prefetch_near(from + kAhead);
  if constexpr (Last == 0) {
    return native::read<Bytes>(from);
  } else {
    using Pattern = Every<Step, Last>;
    return native::shuffle<Size, Pattern>(read_every<Size, Step, Last - 1>(source),
                                          native::read<Bytes>(from - Pattern::kEarly * Size));
  }
}

// Stores are scarcer than loads, so elements that lie far apart are packed before they are stored.
template <class T, int... Lane>
OPSMITH_INLINE void pack(char* target, const char* source, int64_t step, native::Indices<Lane...>) {
  native::write(target, native::Vector<T, 16>{native::read<T>(source + Lane * step)...});
}

// To a contiguous target of a vector or more. Returns false where packing elements is as quick.
template <class T>
OPSMITH_INLINE bool move_vectors(char* target, const char* source, int64_t bytes, int64_t step) {
  constexpr int kSize = sizeof(T);
  const auto write_each = [=](auto vector_at) {
    // Between a first vector and a last, the stores are aligned if the elements are.
    const int64_t last = bytes - kRegisterBytes;
    int64_t at =
        kRegisterBytes - reinterpret_cast<uintptr_t>(target) % kRegisterBytes / kSize * kSize;
    native::write(target, vector_at(0));
#pragma GCC unroll 4
    for (; at < last; at += kRegisterBytes) native::write(target + at, vector_at(at));
    native::write(target + last, vector_at(last));
  };
  if (step == kSize) {
    memcpy(target, source, bytes);
  } else if (step == 0 && suits_memset(source, kSize, bytes)) {
    memset(target, *source, bytes);
  } else if (step == 0) {
    write_each([repeated = native::splat(native::read<T>(source))](int64_t) { return repeated; });
  } else if (step == -kSize) {
    write_each([=](int64_t at) { return read_backwards<T, kRegisterBytes>(source - at); });
  } else if (step == 2 * kSize) {
    write_each([=](int64_t at) { return read_every<kSize, 2>(source + 2 * at); });
  } else if (step == 3 * kSize && kSize == 4 && kRegisterBytes > 16) {
    write_each([=](int64_t at) { return read_every<4, 3>(source + 3 * at); });
  } else {
    return false;
  }
  return true;
}

template <class T>
OPSMITH_INLINE void move_elements(char* target, const char* source, Dim run) {
  constexpr int kSize = sizeof(T), kPacked = 16 / kSize;
  int64_t left = run.size;
  if (kSize >= 4 && run.target == kSize) {
#pragma GCC unroll 4
    for (; left >= kPacked; left -= kPacked, target += 16, source += kPacked * run.source) {
      pack<T>(target, source, run.source, native::Upto<kPacked>{});
    }
  }
#pragma GCC unroll 4
  for (int64_t index = 0; index < left; ++index) {
    native::write(target + index * run.target, native::read<T>(source + index * run.source));
  }
}

// Runs of `bytes` >= Size, from a source that moves by `Step` elements of type T: 1, 0 or -1.
template <class T, int Step, int Size = sizeof(T)>
void move_short_runs(char* target, const char* source, int64_t bytes, Dim rows) {
  if constexpr (Size < kRegisterBytes) {
    if (bytes >= 2 * Size) return move_short_runs<T, Step, 2 * Size>(target, source, bytes, rows);
  }
  // No processor foresees rows that go one way, and their elements the other.
  [[maybe_unused]] const int64_t ahead = (1 + kPageBytes / bytes) * rows.source;
  for (; rows.size > 0; --rows.size, target += rows.target, source += rows.source) {
    const auto repeated = Bytes(native::splat(native::read<T>(source)));
    const auto write_block = [=](int64_t at) {
      if constexpr (Step == 1) move_block<Size>(target + at, source + at);
      if constexpr (Step == 0) native::store_low<Size>(target + at, repeated);
      if constexpr (Step == -1 && Size >= 32) native::prefetch_near(source + ahead - at);
      if constexpr (Step == -1) native::write(target + at, read_backwards<T, Size>(source - at));
    };
    if constexpr (Size < kRegisterBytes) {
      write_block(0), write_block(bytes - Size);
    } else {
      cover<Size>(bytes, write_block);
    }
  }
}

// Writes whole cache lines past the cache, and the ragged ends through it.
template <class VectorAt>
OPSMITH_INLINE void stream_lines(char* target, int64_t bytes, VectorAt vector_at) {
  const int64_t head = -reinterpret_cast<uintptr_t>(target) % kCacheLine;
  const int64_t tail = bytes - (bytes - head) % kCacheLine;
  int64_t at = 0;
  for (; at < head; at += kRegisterBytes) {
    native::store_first<1>(target + at, int(head - at), vector_at(at));
  }
  for (at = head; at < tail; at += kRegisterBytes) native::stream(target + at, vector_at(at));
  for (; at + kRegisterBytes <= bytes; at += kRegisterBytes)
    native::write(target + at, vector_at(at));
  if (at < bytes) {
    const int left = int(bytes - at);
    native::store_first<1>(target + at, left, vector_at(at, left));
  }
}

// Calls vector(offset) on vectors that cover a run and may overlap, or else element(offset).
template <class T, class OnVector, class OnElement>
OPSMITH_INLINE void cover_run(int64_t count, OnVector vector, OnElement element) {
  const int64_t bytes = count * sizeof(T);
  if (bytes >= kRegisterBytes) return cover<kRegisterBytes>(bytes, vector);
  for (int64_t at = 0; at < bytes; at += sizeof(T)) element(at);
}

template <class Visitor>
OPSMITH_INLINE void visit_size(int size, Visitor visitor) {
  switch (size) {
    case 1:
      return visitor(uint8_t{});
    case 2:
      return visitor(uint16_t{});
    case 4:
      return visitor(uint32_t{});
    default:
      return visitor(uint64_t{});
  }
}

}  // namespace

void move(char* target, const char* source, int size, const Dim& run) {
  visit_size(size, [&](auto element) {
    using T = decltype(element);
    const int64_t bytes = run.size * sizeof(T);
    const bool fills_vectors = run.target == sizeof(T) && bytes >= kRegisterBytes;
    if (fills_vectors && move_vectors<T>(target, source, bytes, run.source)) return;
    move_elements<T>(target, source, run);
  });
}

void move_rows(char* target, const char* source, int size, const Dim& run, const Dim& rows) {
  if (rows.size == 1) return move(target, source, size, run);
  const int64_t bytes = run.size * size;
  const bool is_short = bytes <= kShortRunBytes, is_dense = run.target == size;
  if (is_short && is_dense && rows.source == 0 && rows.target == bytes &&
      rows.size >= 3 * kFewRows) {
    const int64_t block = kFewRows * bytes, blocks = rows.size / kFewRows;
    move_rows(target, source, size, run, {kFewRows, bytes, 0});
    move_rows(target + block, target, 1, {block, 1, 1}, {blocks - 1, block, 0});
    return void(memcpy(target + blocks * block, target, rows.size % kFewRows * bytes));
  }
  if (is_short && is_dense && run.source == size) {
    return move_short_runs<uint8_t, 1>(target, source, bytes, rows);
  }
  visit_size(size, [&](auto element) {
    using T = decltype(element);
    if (is_short && is_dense && run.source == 0) {
      return move_short_runs<T, 0>(target, source, bytes, rows);
    }
    if (bytes <= kPageBytes && is_dense && run.source == -size) {
      return move_short_runs<T, -1>(target, source, bytes, rows);
    }
    for (Dim left = rows; left.size > 0;
         --left.size, target += left.target, source += left.source) {
      bytes < kRegisterBytes ? move_elements<T>(target, source, run)
                             : move(target, source, size, run);
    }
  });
}

void zip(char* pairs, const char* firsts, const char* seconds, int size, int64_t count) {
  visit_size(size, [=](auto element) {
    using T = decltype(element);
    cover_run<T>(
        count,
        [=](int64_t at) {
          const auto a = native::read<Bytes>(firsts + at), b = native::read<Bytes>(seconds + at);
          native::write(pairs + 2 * at,
                        native::shuffle<sizeof(T), native::Interleave<0, native::kLanes<T>>>(a, b));
          native::write(pairs + 2 * at + kRegisterBytes,
                        native::shuffle<sizeof(T), native::Interleave<1, native::kLanes<T>>>(a, b));
        },
        [=](int64_t at) {
          native::write(pairs + 2 * at, native::read<T>(firsts + at));
          native::write(pairs + 2 * at + sizeof(T), native::read<T>(seconds + at));
        });
  });
}

void unzip(const char* pairs, char* firsts, char* seconds, int size, int64_t count) {
  visit_size(size, [=](auto element) {
    using T = decltype(element);
    cover_run<T>(
        count,
        [=](int64_t at) {
          const auto low = native::read<Bytes>(pairs + 2 * at);
          const auto high = native::read<Bytes>(pairs + 2 * at + kRegisterBytes);
          native::write(firsts + at, native::shuffle<sizeof(T), native::Alternate<0>>(low, high));
          native::write(seconds + at, native::shuffle<sizeof(T), native::Alternate<1>>(low, high));
        },
        [=](int64_t at) {
          native::write(firsts + at, native::read<T>(pairs + 2 * at));
          native::write(seconds + at, native::read<T>(pairs + 2 * at + sizeof(T)));
        });
  });
}

void stream(char* target, const char* source, int size, const Dim& run) {
  const int64_t bytes = run.size * size;
  if (bytes < 2 * kCacheLine) return move(target, source, size, run);
  if (run.source != 0) {
    return stream_lines(target, bytes, [source](int64_t at, int count = kRegisterBytes) {
      return count == kRegisterBytes ? native::read<Bytes>(source + at)
                                     : native::load_first<1>(source + at, count, Bytes{});
    });
  }
  // A line may start in the middle of an element, so the pattern is one word longer than a vector.
  char pattern[kRegisterBytes + 8];
  move(pattern, source, size, {int64_t{sizeof(pattern)} / size, size, 0});
  stream_lines(target, bytes,
               [&](int64_t at, int = 0) { return native::read<Bytes>(pattern + (at & 7)); });
}

}  // namespace opsmith::core::OPSMITH_TARGET
