// Part of cpu_indexed.h: how a SIMD body that computes on its lanes reaches its tensors.
#pragma once

#include <opsmith/cpu_indexed_runs.h>

namespace opsmith {
inline namespace OPSMITH_TARGET {

template <class... S>
constexpr bool has_floats(TypeList<S...>) {
  return (std::is_same_v<compute_t<S>, float> || ...);
}

// Takes every second lane of two registers, of which the second starts with the first's last lane.
struct EverySecond {
  static constexpr int source(int lane, int lanes) { return 2 * lane + (2 * lane >= lanes); }
};

struct Reversed {
  static constexpr int source(int lane, int lanes) { return lanes - 1 - lane; }
};

// A value is loaded and stored in groups of a register's lanes. With fewer than N positions left,
// groups overlap, so that none needs a mask. Lanes that stand for one position hold the same value,
// and an update loads every group before it stores any. If `IsLong`, a group is always full.
template <class Body, class Traits, class Access, bool IsLong, class = void>
class VectorAccess;

template <class Body>
inline constexpr int kGroupLanes =
    kRegisterBytes / (has_floats(typename Body::Operands{}) && Body::kSize > 4 ? 4 : Body::kSize);

template <class Body, class Traits, class Access, bool IsLong, int... Group>
class VectorAccess<Body, Traits, Access, IsLong, native::Indices<Group...>> : public Access {
  static constexpr int N = Body::kCount, G = kGroupLanes<Body>;
  template <class S>
  using Value = typename Body::template Value<S>;
  using Offsets = Vec<int32_t, N>;

 public:
  // It lies outside, so that the compiler can keep the rest in registers.
  struct alignas(kRegisterBytes) Buffer {
    char values[N * sizeof(int64_t)];
    char offsets[N * sizeof(int32_t)];
  };

  OPSMITH_INLINE VectorAccess(const opsmith_indexed_span& span, Buffer& buffer)
      : Access(span), buffer_(buffer.values), offsets_(buffer.offsets) {}

  // Takes on as many of the positions that are left as it can, but leaves none or a full group.
  OPSMITH_INLINE int64_t take(int64_t left) {
    count_ = left <= N ? left : N > G ? lesser<int64_t>(N, left - G) : N;
    const int64_t last = fills_group() ? count_ - G : 0;
    ((starts_[Group] = Group == 0 ? 0 : lesser<int64_t>(Group * G, last)), ...);
    return count_;
  }

  OPSMITH_INLINE int64_t outlier(int64_t first, int64_t slope, int64_t size) const {
    return outlier_of(first, slope, size, count_);
  }

  // A coordinate is read as a tensor that holds its own subscripts.
  template <int K, class S, class... Index>
  OPSMITH_INLINE Value<S> load_lanes(const Index&... index) {
    const auto& input = this->template operand<K>();
    if constexpr (std::decay_t<decltype(input)>::kIsCoordinate) {
      return ramp(index...);
    } else if constexpr ((std::is_integral_v<Index> && ...)) {
      return load_run<S>(input.run(index...), input.dtype);
    } else {
      return gather<S>(locate(input, index...), input.dtype);
    }
  }

  template <int K, class S, class... Index>
  OPSMITH_INLINE void store(const Value<S>& value, const Index&... index) {
    update<K, S, Assign>(value, index...);
  }

  template <int K, class S, class Update, class... Index>
  OPSMITH_INLINE void update(const Value<S>& value, const Index&... index) {
    const auto& output = this->template operand<K>();
    if constexpr ((std::is_integral_v<Index> && ...)) {
      update_run<S, Update>(output.run(index...), value);
    } else {
      const Scattered places = locate(output, index...);
      write<int32_t, /*MayOverrun=*/true>(offsets_, places.offsets);
      write<compute_t<S>, /*MayOverrun=*/true>(buffer_, value);
      update_each<S, Update>(places.base, offsets_, buffer_, count_);
    }
  }

 private:
  OPSMITH_INLINE bool fills_group() const { return IsLong || __builtin_expect(count_ >= G, 1); }

  // The lane in which groups of S are put together: each must fill whole registers.
  template <class S>
  using Joined = std::conditional_t<is_float<compute_t<S>> ||
                                        (is_integer<S> && sizeof(S) * G >= kRegisterBytes),
                                    compute_t<S>, unsigned_t<kRegisterBytes / G>>;

  template <class S, class... Lanes>
  OPSMITH_INLINE static Value<S> joined(const Lanes&... groups) {
    using J = Joined<S>;
    char whole[N * sizeof(J)];
    (opsmith::store<J>(whole + Group * G * sizeof(J), cast<J>(groups)), ...);
    return cast<compute_t<S>>(opsmith::load<J, N>(whole));
  }

  template <class S>
  OPSMITH_INLINE Value<S> read(const char* source) const {
    if (fills_group()) {
      return joined<S>(opsmith::load<S, G>(source + starts_[Group] * sizeof(S))...);
    }
    const auto few = load_partial<S, G>(source, count_);
    return joined<S>((void(Group), few)...);
  }

  template <class S, bool MayOverrun = false>
  OPSMITH_INLINE void write(char* target, const Value<S>& value) const {
    using J = Joined<S>;
    char whole[N * sizeof(J)];
    opsmith::store<J>(whole, cast<J>(value));
    if (MayOverrun || fills_group()) {
      (opsmith::store<S>(target + starts_[Group] * sizeof(S), group_of<S, Group>(whole)), ...);
    } else {
      store_partial<S>(target, group_of<S, 0>(whole), count_);
    }
  }

  template <class S, int Number>
  OPSMITH_INLINE static auto group_of(const char* whole) {
    return cast<compute_t<S>>(opsmith::load<Joined<S>, G>(whole + Number * G * sizeof(Joined<S>)));
  }

  // A group from two registers, which start so many bytes into the run.
  template <class S, class Pattern>
  OPSMITH_INLINE static auto shuffled(const char* source, int first, int second) {
    using native::Bytes;
    char picked[kRegisterBytes];
    native::write(picked,
                  native::shuffle<sizeof(S), Pattern>(native::read<Bytes>(source + first),
                                                      native::read<Bytes>(source + second)));
    return opsmith::load<S, G>(picked);
  }

  // Lanes of another dtype, or with a rarer stride, pass through the buffer.
  template <class S>
  OPSMITH_INLINE Value<S> load_run(Run run, opsmith_dtype dtype) {
    constexpr int kSize = sizeof(S), kLastLane = kRegisterBytes - kSize;
    if (__builtin_expect(run.step != kSize || dtype != kDType<S>, Traits::kSkips)) {
      if constexpr (Traits::kSlides && !Traits::kIsCompact && kSize * G == kRegisterBytes) {
        const bool is_shuffled = dtype == kDType<S> && fills_group();
        if (is_shuffled && run.step == 2 * kSize) {
          return joined<S>(
              shuffled<S, EverySecond>(run.start + 2 * kSize * starts_[Group], 0, kLastLane)...);
        }
        if (is_shuffled && run.step == -kSize) {
          return joined<S>(
              shuffled<S, Reversed>(run.start - kSize * starts_[Group], -kLastLane, -kLastLane)...);
        }
      }
      if (run.step == 0) return Value<S>(load_as<S>(run.start, dtype));
      this->span_.convert(buffer_, kDType<S>, sizeof(S), run.start, dtype, run.step, count_);
      run.start = buffer_;
    }
    return read<S>(run.start);
  }

  template <class S, class Update>
  OPSMITH_INLINE void update_run(Run run, Value<S> value) {
    if (!Traits::kSlides && !this->owns(run.start)) return;
    if (__builtin_expect(run.step != sizeof(S), 0)) {
      write<compute_t<S>, /*MayOverrun=*/true>(buffer_, value);
      return update_spaced<S, Update>(run, buffer_, count_);
    }
    if constexpr (!std::is_same_v<Update, Assign>) value = Update::apply(read<S>(run.start), value);
    write<S>(run.start, value);
  }

  // Which position each lane stands for. Spare lanes repeat the first, as they do in a load.
  OPSMITH_INLINE Offsets positions() const {
    char numbers[kRegisterBytes];
    native::write(numbers, native::lane_numbers<signed_t<kRegisterBytes / G>>());
    const auto within = cast<int32_t>(opsmith::load<signed_t<kRegisterBytes / G>, G>(numbers));
    const Offsets all = joined<int32_t>(add(within, Vec<int32_t, G>(int32_t(starts_[Group])))...);
    return select(all < Offsets(int32_t(count_)), all, Offsets());
  }

  OPSMITH_INLINE Value<int64_t> ramp(int64_t first, int64_t slope) const {
    using Ramp = Value<int64_t>;
    return add(Ramp(first), multiply(cast<int64_t>(positions()), Ramp(slope)));
  }

  // Elements at any offsets, in bytes.
  struct Scattered {
    char* base;
    Offsets offsets;

    OPSMITH_INLINE void move(int64_t index, int64_t, int64_t stride) { base += index * stride; }

    // Lanes that do not want the element may hold any subscript, and so are brought into range.
    OPSMITH_INLINE void move(const Value<int64_t>& index, int64_t size, int64_t stride) {
      const auto inside = lesser(cast<uint32_t>(index), Vec<uint32_t, N>(uint32_t(size - 1)));
      offsets = add(offsets, multiply(bitcast<int32_t>(inside), Offsets(int32_t(stride))));
    }
  };

  template <class Operand, class... Index>
  OPSMITH_INLINE Scattered locate(const Operand& tensor, const Index&... index) const {
    Scattered found{reinterpret_cast<char*>(tensor.address),
                    multiply(positions(), Offsets(int32_t(tensor.step)))};
    int dim = 0;
    ((found.move(index, tensor.shape[dim], tensor.strides[dim]), ++dim), ...);
    return found;
  }

  template <class S, int... Part>
  OPSMITH_INLINE static Value<S> gather_parts(const Scattered& from, native::Indices<Part...>) {
    constexpr int kLanes = N / sizeof...(Part);
    char offsets[N * sizeof(int32_t)], whole[N * sizeof(S)];
    opsmith::store<int32_t>(offsets, from.offsets);
    (opsmith::store<S>(
         whole + Part * kLanes * sizeof(S),
         gather_register<S, Traits::kResamples>(
             from.base, opsmith::load<int32_t, kLanes>(offsets + Part * kLanes * sizeof(int32_t)))),
     ...);
    return opsmith::load<S, N>(whole);
  }

  template <class S>
  OPSMITH_INLINE Value<S> gather(const Scattered& from, opsmith_dtype dtype) {
    if constexpr (sizeof(S) >= 4) {
      if (__builtin_expect(dtype == kDType<S>, 1)) {
        return gather_parts<S>(from, native::Parts<sizeof(S), N>{});
      }
    }
    opsmith::store<int32_t>(offsets_, from.offsets);
    gather_each<S>(buffer_, from.base, dtype, offsets_, N);
    return opsmith::load<compute_t<S>, N>(buffer_);
  }

  char* buffer_;
  char* offsets_;
  int64_t count_;
  int64_t starts_[sizeof...(Group)];
};

template <class Body, class Traits, class Access, bool IsLong>
using VectorsOf =
    VectorAccess<Body, Traits, Access, IsLong, native::Upto<Body::kCount / kGroupLanes<Body>>>;

}  // namespace OPSMITH_TARGET
}  // namespace opsmith
