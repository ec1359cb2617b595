// Part of cpu_indexed.h: how a body reaches its tensors, one element at a time. The body has
// checked every subscript that it passes.
#pragma once

#include <opsmith/body.h>
#include <opsmith/indexed_abi.h>
#include <opsmith/updates.h>

#include <utility>

namespace opsmith {
inline namespace OPSMITH_TARGET {

// An anchored tensor moves with the position, and a whole one has only subscripts.
enum class Reached { kAnchored, kWhole, kCoordinate };

// Evenly spaced elements.
struct Run {
  char* start;
  int64_t step;
};

// One operand at the current position. It keeps its own copy of the view's sizes, which the
// compiler would otherwise have to read again after every store.
template <int K, int Subscripts, Reached How>
struct SpanOperand {
  static constexpr bool kIsCoordinate = How == Reached::kCoordinate;

  intptr_t address;
  int64_t step;
  int64_t row_step;
  opsmith_dtype dtype = OPSMITH_INT64;
  int64_t shape[Subscripts + 1];
  int64_t strides[Subscripts + 1];

  OPSMITH_INLINE explicit SpanOperand(const opsmith_indexed_span& span)
      : address(reinterpret_cast<intptr_t>(span.data[K])),
        step(How == Reached::kWhole ? 0 : span.steps[K]),
        row_step(How == Reached::kWhole ? 0 : span.row_steps[K]),
        shape{},
        strides{} {
    const opsmith_view* view = span.views[K];
    if (kIsCoordinate) return;
    dtype = view->dtype;
    // An absent optional is zero-dim. The body never reaches it.
    if (view->ndim >= Subscripts) copy_dims(*view, std::make_integer_sequence<int, Subscripts>{});
  }

  template <class... Index>
  OPSMITH_INLINE char* element(Index... index) const {
    [[maybe_unused]] int dim = 0;
    intptr_t place = address;
    ((place += index * strides[dim++]), ...);
    return reinterpret_cast<char*>(place);
  }

  // The elements of successive lanes. If subscripts change, each one's slope follows them all.
  template <class... Index>
  OPSMITH_INLINE Run run(Index... index) const {
    return run_of(std::make_integer_sequence<int, sizeof...(Index)>{}, index...);
  }

  template <class S>
  OPSMITH_INLINE bool is_dense() {
    return kIsCoordinate || (dtype == kDType<S> && last_stride() == sizeof(S));
  }

  template <class S>
  OPSMITH_INLINE void assume_dense() {
    if (!kIsCoordinate) dtype = kDType<S>, last_stride() = sizeof(S);
  }

  // Its step where, of the coordinates, only those in the set `last` move, and by one.
  OPSMITH_INLINE int64_t plain_step(uint32_t last) const {
    return kIsCoordinate ? last >> K & 1 : step;
  }

 private:
  OPSMITH_INLINE int64_t& last_stride() {
    return Subscripts == 0 ? step : strides[Subscripts > 0 ? Subscripts - 1 : 0];
  }

  template <int... Place, class... Index>
  OPSMITH_INLINE Run run_of(std::integer_sequence<int, Place...>, Index... index) const {
    const intptr_t start = (address + ... + (Place < Subscripts ? moved<Place>(index) : 0));
    return {reinterpret_cast<char*>(start),
            (step + ... + (Place < Subscripts ? 0 : moved<Place>(index)))};
  }

  template <int Place>
  OPSMITH_INLINE int64_t moved(int64_t index) const {
    return index * strides[Place % Subscripts];
  }

  template <int... Dim>
  OPSMITH_INLINE void copy_dims(const opsmith_view& view, std::integer_sequence<int, Dim...>) {
    ((shape[Dim] = view.shape[view.ndim - Subscripts + Dim]), ...);
    ((strides[Dim] = view.strides[view.ndim - Subscripts + Dim]), ...);
  }
};

template <class S>
__attribute__((noinline, pure)) compute_t<S> load_converted(const char* source,
                                                            opsmith_dtype dtype) {
  return visit_dtype(
      dtype, [source](auto from) { return cast<S>(load<typename decltype(from)::type>(source)); });
}

template <class S>
OPSMITH_INLINE compute_t<S> load_as(const char* source, opsmith_dtype dtype) {
  if (__builtin_expect(dtype == kDType<S>, 1)) return load<S>(source);
  if constexpr (std::is_same_v<S, int64_t>) {
    if (__builtin_expect(dtype == OPSMITH_INT32, 1)) return load<int32_t>(source);
  }
  return load_converted<S>(source, dtype);
}

// A plain store, among the updates of updates.h.
struct Assign {};

template <class S, class Update>
OPSMITH_INLINE void update_element(char* place, compute_t<S> value) {
  if constexpr (!std::is_same_v<Update, Assign>) value = Update::apply(load<S>(place), value);
  store<S>(place, value);
}

template <class... Operands>
class SpanAccess : Operands... {
 public:
  OPSMITH_INLINE explicit SpanAccess(const opsmith_indexed_span& span)
      : Operands(span)..., span_(span) {}

  template <class... S>
  OPSMITH_INLINE bool is_unconverted(TypeList<S...>) const {
    return ((Operands::dtype == kDType<S>) && ...);
  }

  // Moreover, a tensor is contiguous along its last subscript, or else along the row.
  template <class... S>
  OPSMITH_INLINE bool is_dense(TypeList<S...>) {
    return (Operands::template is_dense<S>() && ...);
  }

  // An assumption changes nothing, but lets the compiler use constants.
  template <class... S>
  OPSMITH_INLINE void assume_dense(TypeList<S...>) {
    (Operands::template assume_dense<S>(), ...);
  }

  OPSMITH_INLINE bool has_plain_steps(uint32_t last) const {
    return ((Operands::step == Operands::plain_step(last)) && ...);
  }

  OPSMITH_INLINE void assume_plain_steps(uint32_t last) {
    ((Operands::step = Operands::plain_step(last)), ...);
  }

  // The coordinate that slides is the same in every row.
  OPSMITH_INLINE void assume_columns(uint32_t last) {
    ((Operands::row_step =
          Operands::kIsCoordinate && Operands::plain_step(last) ? 0 : Operands::row_step),
     ...);
  }

  OPSMITH_INLINE void advance(int64_t count) {
    ((Operands::address += count * Operands::step), ...);
  }

  OPSMITH_INLINE void next_row(int64_t rows = 1) {
    ((Operands::address += rows * Operands::row_step), ...);
  }

  template <int K>
  OPSMITH_INLINE int64_t coordinate() const {
    return operand<K>().address;
  }

  template <int K>
  OPSMITH_INLINE int64_t coordinate_step() const {
    return operand<K>().step;
  }

  template <int K>
  OPSMITH_INLINE int64_t size(int subscript) const {
    return operand<K>().shape[subscript];
  }

  template <int K, class S, class... Index>
  OPSMITH_INLINE compute_t<S> load(Index... index) const {
    return load_as<S>(operand<K>().element(index...), operand<K>().dtype);
  }

  template <int K, class S, class... Index>
  OPSMITH_INLINE void store(compute_t<S> value, Index... index) const {
    update<K, S, Assign>(value, index...);
  }

  template <int K, class S, class Update, class... Index>
  OPSMITH_INLINE void update(compute_t<S> value, Index... index) const {
    update_element<S, Update>(operand<K>().element(index...), value);
  }

 protected:
  template <int K>
  OPSMITH_INLINE const auto& operand() const {
    return base<K>(*this);
  }

  OPSMITH_INLINE bool owns(const char* place) const {
    const uint32_t hash = uint32_t(reinterpret_cast<uintptr_t>(place) >> 14) * 0x9e3779b9;
    return hash - span_.first_owned <= span_.more_owned;
  }

  const opsmith_indexed_span& span_;

 private:
  template <int K, int Subscripts, Reached How>
  OPSMITH_INLINE static const auto& base(const SpanOperand<K, Subscripts, How>& operand) {
    return operand;
  }
};

// For a span in which nothing needs converting.
template <class Access>
struct UnconvertedAccess : Access {
  using Access::Access;

  template <int K, class S, class... Index>
  OPSMITH_INLINE compute_t<S> load(Index... index) const {
    return opsmith::load<S>(this->template operand<K>().element(index...));
  }
};

// Counts the positions, from the span's first, over which each comparison keeps its answer.
template <class Access>
class ReachAccess : public Access {
 public:
  OPSMITH_INLINE explicit ReachAccess(const opsmith_indexed_span& span)
      : Access(span), count(span.count) {}

  // It goes on past a failed check, and into branches that the body does not take.
  template <int K, class S, class... Index>
  OPSMITH_INLINE compute_t<S> load(Index... index) const {
    [[maybe_unused]] int dim = 0;
    const bool is_inside = ((uint64_t(index) < uint64_t(this->template size<K>(dim++))) && ...);
    return is_inside ? Access::template load<K, S>(index...) : compute_t<S>{};
  }

  OPSMITH_INLINE int64_t outlier(int64_t first, int64_t, int64_t) const { return first; }

  // Wrapping round changes the sign too.
  OPSMITH_INLINE void keep_sign(int64_t first, int64_t slope) {
    const uint64_t room = (slope > 0 ? ~first : first) & INT64_MAX, pace = abs(slope);
    uint64_t travel;
    if (__builtin_mul_overflow(pace, count - 1, &travel) || travel > room) count = room / pace + 1;
  }

  OPSMITH_INLINE bool may_go_on(bool wants_to) {
    if (--passes_left_ < 0) count = 1;
    return wants_to && count > 1;
  }

  int64_t count;

 private:
  int64_t passes_left_ = 1 << 18;
};

}  // namespace OPSMITH_TARGET
}  // namespace opsmith
