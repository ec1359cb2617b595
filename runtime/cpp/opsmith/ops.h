// Calls ops from C++. docs/cpp.md has the whole story.
//
//   opsmith::Array y = my_ops::swiglu(gate, up, opsmith::arg("beta", 1.7));
#pragma once

#include <opsmith/call.h>

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace opsmith {

// A shape, strides, or any other `int[]` argument.
using Shape = std::vector<int64_t>;

class Error : public std::runtime_error {
 public:
  Error(opsmith_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}

  opsmith_status status() const { return status_; }

 private:
  opsmith_status status_;
};

template <class T>
constexpr opsmith_dtype dtype_of() {
  using Element = std::remove_const_t<T>;
  if constexpr (std::is_same_v<Element, bool>) {
    return OPSMITH_BOOL;
  } else if constexpr (std::is_same_v<Element, uint8_t>) {
    return OPSMITH_UINT8;
  } else if constexpr (std::is_same_v<Element, float> || std::is_same_v<Element, double>) {
    return sizeof(T) == 4 ? OPSMITH_FLOAT32 : OPSMITH_FLOAT64;
  } else {
    static_assert(std::is_integral_v<T> && std::is_signed_v<T>, "no dtype has this element type");
    if (sizeof(T) <= 2) return sizeof(T) == 1 ? OPSMITH_INT8 : OPSMITH_INT16;
    return sizeof(T) == 4 ? OPSMITH_INT32 : OPSMITH_INT64;
  }
}

// A strided array in CPU memory. Copies share its elements. A result keeps its memory alive, but
// an array that you make only points at yours.
class Array {
 public:
  // Strides count elements, and default to C order. Through a `const T*` nothing is ever written.
  template <class T>
  Array(T* data, const Shape& shape, const Shape& strides = {})
      : Array(data, dtype_of<T>(), shape, strides) {}

  // For a dtype that C++ lacks, such as OPSMITH_BFLOAT16 held in uint16_t.
  template <class T>
  Array(T* data, opsmith_dtype dtype, const Shape& shape, const Shape& strides = {})
      : read_only_(std::is_const_v<T>) {
    if (dtype >= OPSMITH_DTYPE_COUNT || kSizes[dtype] != sizeof(T)) {
      throw Error(OPSMITH_TYPE_ERROR, "Array: the element type does not have the dtype's size");
    }
    if (shape.size() > OPSMITH_MAX_DIMS || (!strides.empty() && strides.size() != shape.size())) {
      throw Error(OPSMITH_VALUE_ERROR, "Array: expected at most 64 dims, and a stride for each");
    }
    view_.data = reinterpret_cast<char*>(const_cast<std::remove_const_t<T>*>(data));
    view_.dtype = dtype;
    view_.ndim = static_cast<int32_t>(shape.size());
    int64_t dense = sizeof(T);
    for (size_t dim = shape.size(); dim-- > 0;) {
      view_.shape[dim] = shape[dim];
      view_.strides[dim] = strides.empty() ? dense : strides[dim] * int64_t{sizeof(T)};
      if (shape[dim] < 0 || __builtin_mul_overflow(dense, shape[dim], &dense)) {
        throw Error(OPSMITH_VALUE_ERROR, "Array: a size is negative or too large");
      }
    }
  }

  // Takes over a result of opsmith_call.
  explicit Array(const opsmith_returned& result)
      : view_(result.view), memory_(result.memory, opsmith_release) {}

  opsmith_dtype dtype() const { return view_.dtype; }
  Shape shape() const { return Shape(view_.shape, view_.shape + view_.ndim); }
  const opsmith_view& view() const { return view_; }
  bool is_read_only() const { return read_only_; }

  // In elements. A result has the dim order of the inputs, which need not be C order.
  Shape strides() const {
    Shape strides(view_.strides, view_.strides + view_.ndim);
    for (int64_t& stride : strides) stride /= static_cast<int64_t>(kSizes[view_.dtype]);
    return strides;
  }

  int64_t size() const {
    int64_t count = 1;
    for (int dim = 0; dim < view_.ndim; ++dim) count *= view_.shape[dim];
    return count;
  }

  template <class T>
  T* data() const {
    if (dtype_of<T>() != view_.dtype || (read_only_ && !std::is_const_v<T>)) {
      throw Error(OPSMITH_TYPE_ERROR, "Array: it has another dtype, or is read-only");
    }
    return reinterpret_cast<T*>(view_.data);
  }

  // A copy of the elements, in C order.
  template <class T>
  std::vector<T> to_vector() const {
    const T* first = data<const T>();
    const Shape steps = strides();
    std::vector<T> elements(static_cast<size_t>(size()));
    for (size_t index = 0; index < elements.size(); ++index) {
      int64_t rest = static_cast<int64_t>(index), offset = 0;
      for (size_t dim = steps.size(); dim-- > 0; rest /= view_.shape[dim]) {
        offset += rest % view_.shape[dim] * steps[dim];
      }
      elements[index] = first[offset];
    }
    return elements;
  }

 private:
  static constexpr size_t kSizes[] = {1, 1, 1, 2, 4, 8, 2, 2, 4, 8, 1, 1};
  static_assert(std::size(kSizes) == OPSMITH_DTYPE_COUNT);

  opsmith_view view_{};
  bool read_only_ = false;
  std::shared_ptr<void> memory_;
};

// One argument of a call. It points at arrays, lists and text, so it lasts as long as they do.
class Argument {
 public:
  Argument(const Array& array) : array_(&array) {
    value_.value = {OPSMITH_IS_TENSOR, 0, 0, &array.view()};
    value_.read_only = array.is_read_only();
  }

  template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
  Argument(T number) {
    value_.value = {OPSMITH_IS_FLOAT, 0, static_cast<double>(number), nullptr};
    if constexpr (std::is_integral_v<T>) {
      value_.value.tag = std::is_same_v<T, bool> ? OPSMITH_IS_BOOL : OPSMITH_IS_INT;
      value_.value.integer = static_cast<int64_t>(number);
      if (std::is_unsigned_v<T> && value_.value.integer < 0) {
        throw Error(OPSMITH_VALUE_ERROR, "an argument does not fit in 64 signed bits");
      }
    }
  }

  Argument(opsmith_dtype dtype) : Argument(int64_t{dtype}) { value_.is_dtype = true; }
  Argument(const Shape& ints) {
    value_.value = {OPSMITH_IS_INTS, static_cast<int64_t>(ints.size()), 0, ints.data()};
  }
  Argument(const char* text) {
    value_.value = {text ? OPSMITH_IS_STRING : OPSMITH_IS_NONE, 0, 0, text};
  }
  Argument(const std::string& text) : Argument(text.c_str()) {}
  Argument(std::nullopt_t) {}

 private:
  friend Argument arg(const char* name, Argument value);
  template <int>
  friend class Op;

  opsmith_value value_{};
  const Array* array_ = nullptr;
};

// An argument that goes by name.
inline Argument arg(const char* name, Argument value) {
  value.value_.name = name;
  return value;
}

constexpr int kAnyCount = -1;

// An op with `Count` results. A call gives nothing, an Array or a std::array of them; and a
// std::vector where overloads differ. It throws Error.
template <int Count>
class Op {
 public:
  using Library = const opsmith_library* (*)();

  constexpr Op(Library library, const char* name) : library_(library), name_(name) {}

  template <class... Values>
  auto operator()(const Values&... values) const {
    std::vector<Array> results = call({Argument(values)...});
    if constexpr (Count == kAnyCount) {
      return results;
    } else if constexpr (Count == 1) {
      return Array(std::move(results[0]));
    } else if constexpr (Count > 1) {
      return unpack(results, std::make_index_sequence<Count>());
    }
  }

 private:
  std::vector<Array> call(const std::vector<Argument>& arguments) const {
    std::vector<opsmith_value> values;
    for (const Argument& argument : arguments) values.push_back(argument.value_);
    opsmith_outcome outcome;
    const opsmith_status status =
        opsmith_call(library_ ? library_() : nullptr, name_, values.data(),
                     static_cast<int32_t>(values.size()), &outcome);
    if (status != OPSMITH_OK) throw Error(status, outcome.message);
    std::vector<Array> results;
    std::for_each_n(outcome.results, outcome.count, [&](const opsmith_returned& result) {
      const auto given = static_cast<size_t>(result.argument);
      results.push_back(result.argument < 0 ? Array(result) : *arguments[given].array_);
    });
    if (Count != kAnyCount && outcome.count != Count) {
      throw Error(OPSMITH_TYPE_ERROR, std::string(name_) + "(): it has " +
                                          std::to_string(outcome.count) + " results, not " +
                                          std::to_string(Count));
    }
    return results;
  }

  template <size_t... Index>
  static auto unpack(std::vector<Array>& results, std::index_sequence<Index...>) {
    return std::array<Array, sizeof...(Index)>{std::move(results[Index])...};
  }

  Library library_;
  const char* name_;
};

// An op of the built-in library, such as built_in("softmax").
template <int Count = 1>
constexpr Op<Count> built_in(const char* name) {
  return {nullptr, name};
}

inline void set_num_threads(int count) {
  if (const opsmith_status status = opsmith_set_num_threads(count)) {
    throw Error(status, "set_num_threads: the count must be positive");
  }
}

}  // namespace opsmith
