// Turns a rendered rowwise body into the stages of row_abi.h.
//
// A body's `row` and `finish` methods have a lane for each row, so that a division or a logarithm
// is shared by many rows. All that depends on layout is in the core, and is compiled once.
#pragma once

#include <opsmith/cpu_rowwise_elements.h>

#include <new>

namespace opsmith {
inline namespace OPSMITH_TARGET {

namespace rowwise {

// ---- Lists --------------------------------------------------------------------------------------

template <class... A, class... B>
TypeList<A..., B...> operator+(TypeList<A...>, TypeList<B...>);
template <int... A, int... B>
Numbers<A..., B...> operator+(Numbers<A...>, Numbers<B...>);

template <class List>
inline constexpr int kLength = 0;
template <class... Types>
inline constexpr int kLength<TypeList<Types...>> = sizeof...(Types);

template <class List>
using numbers_of = native::Upto<kLength<List>>;

template <class Body, class... R>
TypeList<lane_reducer_t<Body, R>...> lane_reducers(TypeList<R...>);

template <class Body, class Sweep>
using reducers_t = decltype(lane_reducers<Body>(typename Sweep::Reducers{}));

// Those of the first `Count` sweeps.
template <class Body, int Count, class... Sweep, int... I>
auto earlier_reducers(TypeList<Sweep...>, native::Indices<I...>)
    -> decltype((TypeList<>{} + ... +
                 std::conditional_t<(I < Count), reducers_t<Body, Sweep>, TypeList<>>{}));

template <class Body, int Count>
using earlier_reducers_t = decltype(earlier_reducers<Body, Count>(
    typename Body::Sweeps{}, numbers_of<typename Body::Sweeps>{}));

template <bool Has>
using kept_if = std::conditional_t<Has, Numbers<OPSMITH_KEPT_STREAM>, Numbers<>>;

// A body, with the types in which its operands are stored.
template <class Body, class... S>
struct Stored : Body {
  using Body::Body;
  using Storage = TypeList<S...>;
};

// ---- The stages that have a lane for each row ---------------------------------------------------

// Calls method(at, per-row inputs..., totals...) on the vector of rows from `row` on. As in
// ElementLoops, `span` is a copy of the original.
template <class Body, int... In, class... R, int... RI, class Method>
OPSMITH_INLINE void with_totals(const opsmith_row_span& span, opsmith_row_span& original,
                                int64_t row, Numbers<In...>, TypeList<R...>, native::Indices<RI...>,
                                Method method) {
  constexpr int N = Body::kCount;
  Items<Body> at{original, row, 1, span.rows - row};
  method(at, Stream<Body, In>(span, 0, row / N).read(at.count)...,
         TotalSlots<R, N>(span.totals, span.pitch, RI, row).total()...);
}

template <class Body, class Sweep, class Earlier, class Reducers, class, class Values, class>
struct SweepStages;

template <class Body, class Sweep, class Earlier, class... R, int... RI, class... V, int... VI>
struct SweepStages<Body, Sweep, Earlier, TypeList<R...>, native::Indices<RI...>, TypeList<V...>,
                   native::Indices<VI...>> {
  static constexpr int N = Body::kCount;

  static int32_t begin(opsmith_row_span* original) {
    const Body body = *static_cast<const Body*>(original->body);
    const opsmith_row_span span = *original;
    bool is_wanted = false;
    for (int64_t row = 0; row < span.rows; row += N) {
      is_wanted |= begin_rows(body, span, *original, row, value_t<Body, V>()...);
    }
    return is_wanted;
  }

  using Outputs = std::conditional_t<sizeof...(R) == 0, typename Body::ElementOutputs, Numbers<>>;
  template <class Whole>
  using Loops =
      ElementLoops<Whole, Sweep, TypeList<R...>, native::Indices<RI...>, TypeList<V...>,
                   native::Indices<VI...>, typename Body::ElementInputs, kept_if<Sweep::kReadsKept>,
                   decltype(Outputs{} + kept_if<Sweep::kWritesKept>{})>;

  template <class Whole>
  static constexpr opsmith_row_sweep describe() {
    return {bits_of(typename Sweep::Reads{}),
            sizeof...(R),
            Sweep::kReadsKept ? 0 : Sweep::kCost,
            Loops<Whole>::kCanSettle,
            kReducers,
            begin,
            Loops<Whole>::along,
            Loops<Whole>::across};
  }

 private:
  // It ends with a spare item, as a sweep may have no reducers.
  static constexpr opsmith_row_reducer kReducers[] = {{merge_chunk<R, N>, join_strands<R, N>}...,
                                                      {}};

  static OPSMITH_INLINE bool begin_rows(const Body& body, const opsmith_row_span& span,
                                        opsmith_row_span& original, int64_t row,
                                        value_t<Body, V>... values) {
    typename Body::Bool wanted;
    with_totals<Body>(span, original, row, typename Body::RowInputs{}, Earlier{},
                      numbers_of<Earlier>{},
                      [&](auto& at, const auto&... known) __attribute__((always_inline)) {
                        body.row(Sweep{}, at, known..., wanted, values..., original.fault);
                      });
    store<bool>(value_at<bool>(span, -1, row), wanted);
    (TotalSlots<R, N>(span.totals, span.pitch, kLength<Earlier> + RI, row)
         .write(TotalSlots<R, N>::Totals::empty()),
     ...);
    if (!any(wanted)) return false;
    (store<V>(value_at<V>(span, VI, row), values), ...);
    return true;
  }
};

template <class Body, class Sweep, int Number, class Reducers = reducers_t<Body, Sweep>,
          class Values = typename Sweep::RowValues>
using stages_t = SweepStages<Body, Sweep, earlier_reducers_t<Body, Number>, Reducers,
                             numbers_of<Reducers>, Values, numbers_of<Values>>;

// ---- The whole kernel ---------------------------------------------------------------------------

template <class Body, class Sweeps = typename Body::Sweeps, class = numbers_of<Sweeps>,
          class RowOutputs = typename Body::RowOutputs>
struct Kernel;

template <class Body, class... Sweep, int... I, int... Out>
struct Kernel<Body, TypeList<Sweep...>, native::Indices<I...>, Numbers<Out...>> {
  static_assert(Body::kCount <= OPSMITH_MAX_ROW_LANES);

  using Reducers = earlier_reducers_t<Body, sizeof...(Sweep)>;

  static void construct(void* body, const opsmith_argument* arguments, int64_t row_length,
                        int32_t keeps) {
    new (body) Body(arguments, row_length, keeps);
  }

  static OPSMITH_INLINE void finish_rows(const Body& body, const opsmith_row_span& span,
                                         opsmith_row_span& original, int64_t row,
                                         Stream<Body, Out>... outputs) {
    with_totals<Body>(span, original, row, typename Body::RowInputs{}, Reducers{},
                      numbers_of<Reducers>{},
                      [&](auto& at, const auto&... known) __attribute__((always_inline)) {
                        body.finish(at, known..., outputs.value..., original.fault);
                        (outputs.write(at.count), ...);
                      });
  }

  static void finish(opsmith_row_span* original) {
    const Body body = *static_cast<const Body*>(original->body);
    const opsmith_row_span span = *original;
    for (int64_t row = 0; row < span.rows; row += Body::kCount) {
      finish_rows(body, span, *original, row, Stream<Body, Out>(span, 0, row / Body::kCount)...);
    }
  }

  static constexpr int kept_size() {
    if constexpr (std::is_void_v<typename Body::Kept>) {
      return 0;
    } else {
      return sizeof(typename Body::Kept);
    }
  }

  static constexpr int value_slots() {
    int most = 0;
    for (const int count : kValueCounts) most = count > most ? count : most;
    return 1 + most;
  }

  // Each ends with a spare item, as a body may have no sweeps.
  static constexpr int kValueCounts[] = {kLength<typename Sweep::RowValues>..., 0};
  template <class Whole>
  static constexpr opsmith_row_sweep kSweeps[] = {
      stages_t<Body, Sweep, I>::template describe<Whole>()..., {}};

  template <class... R>
  static constexpr bool locates(TypeList<R...>) {
    return (R::kLocates || ...);
  }

  // `Body` says how per-row operands are stored, and `Whole` how the others are too.
  template <class Whole>
  static constexpr opsmith_row_kernel describe() {
    return {Body::kCount,
            sizeof(Body),
            kept_size(),
            kLength<Reducers>,
            value_slots(),
            locates(Reducers{}),
            (Sweep::kReadsPosition || ...),
            false,
            false,
            sizeof...(I),
            kSweeps<Whole>,
            construct,
            finish,
            nullptr};
  }
};

// Dtypes that have one body also share the stages that touch no element.
template <class Body, class... T, class... S, int... K>
constexpr opsmith_row_kernel describe(TypeList<T...>, TypeList<S...>, native::Indices<K...>) {
  constexpr uint32_t kPerRow =
      bits_of(typename Body::RowInputs{}) | bits_of(typename Body::RowOutputs{});
  using Rows = Stored<Body, std::conditional_t<(kPerRow >> K & 1) != 0, S, compute_t<T>>...>;
  return Kernel<Rows>::template describe<Stored<Body, S...>>();
}

template <class Body, class... S>
constexpr opsmith_row_kernel describe(bool widens, bool is_narrower,
                                      const opsmith_row_kernel* narrower) {
  opsmith_row_kernel kernel =
      describe<Body>(typename Body::Operands{}, TypeList<S...>{}, native::Upto<sizeof...(S)>{});
  kernel.widens = widens, kernel.is_narrower = is_narrower, kernel.narrower = narrower;
  return kernel;
}

template <class Body, class, class... S>
inline constexpr opsmith_row_kernel kNarrower[] = {
    describe<Body, bool, S...>(false, true, nullptr),
    describe<Body, uint8_t, S...>(false, true, nullptr),
    describe<Body, int8_t, S...>(false, true, nullptr),
    describe<Body, int16_t, S...>(false, true, nullptr),
    describe<Body, int32_t, S...>(false, true, nullptr)};

// Widening its one input in a buffer would take longer than a cheap body does.
template <class Body, bool Promotes, class... S>
constexpr const opsmith_row_kernel* narrower_kernels() {
  if constexpr (Promotes && !OPSMITH_TARGET_IS(baseline) && !Body::kIsCompact && Body::kCost <= 2 &&
                kLength<typename Body::Sweeps> == 1 &&
                std::is_same_v<typename Body::ElementInputs, Numbers<0>> &&
                std::is_same_v<decltype(type_at<0>(TypeList<S...>{})), TypeTag<int64_t>>) {
    static_assert(OPSMITH_INT64 == sizeof(kNarrower<Body, S...>) / sizeof(opsmith_row_kernel));
    return kNarrower<Body, S...>;
  } else {
    return nullptr;
  }
}

}  // namespace rowwise

// For operands that are stored as S. `Shares` says that other dtypes have this body too: where
// speed matters least, they then have one kernel, for which the core converts. `Promotes` says that
// the op runs in int64 for any integer.
template <class Body, bool Shares, bool Promotes, class... S>
void run_rowwise(void* work) {
  constexpr bool kWidens =
      Shares && (OPSMITH_TARGET_IS(baseline) || Body::kIsCompact) && (is_storage_only<S> || ...);
  static constexpr opsmith_row_kernel kKernel =
      rowwise::describe<Body, std::conditional_t<kWidens, compute_t<S>, S>...>(
          kWidens, false, rowwise::narrower_kernels<Body, Promotes, S...>());
  *static_cast<const opsmith_row_kernel**>(work) = &kKernel;
}

}  // namespace OPSMITH_TARGET
}  // namespace opsmith
