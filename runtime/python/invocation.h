// One Python call of one overload.
#pragma once

#include "python/arrays.h"

#include <vector>

#include "core/error.h"
#include "python/described.h"
#include "python/values.h"

namespace opsmith::python {

using core::argument_name;

// Runs `parse`, and puts the argument's name before any complaint.
template <class Parse>
auto naming(const char* name, Parse&& parse) {
  try {
    return parse();
  } catch (const core::Error& error) {
    throw core::Error(error.status(), argument_name(name) + " " + error.what());
  }
}

// An op of the C table, with the Python objects that calling it needs.
struct Overload {
  explicit Overload(const opsmith_op& op);

  const opsmith_op* op;
  core::DirectCall direct;
  int positional_count = 0;
  int returned_count = 0;
  int new_count = 0;  // Of the results that are no mutated argument.
  bool has_gradients = false;
  // It may lack a kernel for one of the dtypes that autocast turns into one another.
  bool heeds_autocast = false;
  // Interned: the parameters', then "out" and "like".
  std::vector<PyObject*> names;

  // The ops that a composed op has called so far.
  struct Callee {
    bool built_in;
    const char* name;
    const char* overload;
    Object op;
  };
  mutable std::vector<Callee> callees;

  // The plans of its autograd nodes so far.
  struct Plan {
    uint64_t wanted;
    Object plan;
  };
  mutable std::vector<Plan> plans;
};

// How a call's arrays are met.
struct Manner {
  // Binding stops at an array, or a state of its library, that only Python can serve.
  bool may_hand_over = false;
  // The call leaves a node in autograd's graph, if an array needs a gradient.
  bool records = false;
  // If set, the arrays are this one's, and the call can be bound but not run.
  DescribedArrays* described = nullptr;
};

// Like core::Call, it lives on the stack and initialises next to nothing.
class Invocation final : private core::Host {
 public:
  Invocation(const Overload& overload, Manner manner)
      : overload_(overload), op_(*overload.op), manner_(manner), call_(op_) {}
  ~Invocation() {
    stop_if_ended();
    for (int index = 0; index < kept_count_; ++index) Py_DECREF(kept_[index]);
  }

  // If the arguments do not suit the signature, it returns false, and says why in any `mismatch`:
  // that is routine for an op with overloads, and too slow to throw.
  bool bind(const Arguments& given, std::string* mismatch);

  // The same for a value of each parameter, in order. `like` counts only where there is no array.
  void bind_in_order(PyObject* const* arguments, PyObject* out, PyObject* like);

  // The same again, for the backward pass too: a tensor may be an outline. It says whether the call
  // can run, and leaves the reason why not to whoever serves it instead.
  bool try_binding(PyObject* const* arguments);

  // Whether binding stopped so that the call can be handed over, and which library asked for that.
  // It is null for an object of no library that the core knows.
  bool is_handed_over() const { return handed_over_; }
  ArrayLibrary* declining_library() const { return library_; }

  // The dtype that a bound call gives each type variable, as a tuple of names.
  Object variables() const;

  // What a bound call has for each parameter. What belongs to an array library is as it was given.
  // Anything else is as the signature read it, so that a `float` given as 2 is a float.
  int parameter_count() const { return op_.parameter_count; }
  Object value_of(int parameter) const;
  const opsmith_view* array_view(int parameter) const { return call_.array_view(parameter); }
  // A bit for each parameter that needs a gradient.
  uint64_t wanted() const { return wanted_; }

  // `library` is the Library that the op belongs to.
  void run(PyObject* library);
  // Each gives a new reference: what the signature returns, or a tuple of all that was written.
  PyObject* returned() const {
    const int count = overload_.returned_count;
    if (count == 1) return Py_NewRef(results_[0]);
    return count == 0 ? Py_NewRef(Py_None) : first_results(count);
  }
  PyObject* written() const { return first_results(op_.result_count); }

 private:
  friend class Composition;

  // A tensor argument, or one of `out`.
  struct Array {
    const char* name;
    int parameter;  // -1 for one of `out`.
    Access access;
    ArrayLibrary* library;
    Device device;
    PyObject* object;
    const opsmith_view* view;
  };

  // binding.cpp
  bool match(const Arguments& given, PyObject** named, std::string* mismatch) const;
  int find_keyword(PyObject* keyword) const;
  bool bind_argument(int parameter, PyObject* object);
  bool bind_tensor(int parameter, PyObject* object);
  void bind_outline(int parameter, PyObject* outline);
  bool bind_value(int parameter, PyObject* object);
  void bind_default(int parameter);
  bool finish_binding(PyObject* out, PyObject* like);
  bool bind_out(PyObject* out);
  bool bind_like(PyObject* like);
  ArrayLibrary* owner_of(PyObject* object) const;
  bool hand_over(ArrayLibrary* declining);
  bool add_array(const char* name, int parameter, ArrayLibrary& library, PyObject* object,
                 opsmith_view& view);

  // invocation.cpp
  bool place();
  void place_by_arrays();
  void place_by_request();
  core::Promotion promotion() const override { return library_->promotion; }
  opsmith_dtype default_float() override { return library_->default_float(); }
  bool allocate(opsmith_view& view, const core::Allocation& allocation) override;

  PyObject* model_array();
  bool has_floating_result() const;
  void run_on_device(PyObject* library);
  PyObject* first_results(int count) const;

  // Holds the object until the call ends.
  PyObject* keep(Object object) {
    if (kept_count_ == kMostKept) bundle_kept();
    return kept_[kept_count_++] = object.release();
  }
  void bundle_kept();

  static constexpr int kMostKept = 16;

  const Overload& overload_;
  const opsmith_op& op_;
  const Manner manner_;
  bool handed_over_ = false;
  int array_count_ = 0;
  int kept_count_ = 0;
  bool writes_arguments_ = false;
  uint64_t wanted_ = 0;
  // What the call asks for, where it has no array to follow.
  ArrayLibrary* like_library_ = nullptr;
  ArrayLibrary* device_library_ = nullptr;
  ArrayLibrary* dtype_library_ = nullptr;
  const char* device_argument_ = nullptr;  // The name of the one that set `requested_device_`.
  Device requested_device_;
  // Where it runs.
  ArrayLibrary* library_;
  Device device_;
  const Array* model_ = nullptr;
  PyObject* objects_[OPSMITH_MAX_PARAMETERS];  // Null for an argument that was left out.
  PyObject* results_[OPSMITH_MAX_RESULTS];
  Array arrays_[OPSMITH_MAX_PARAMETERS + OPSMITH_MAX_RESULTS];
  PyObject* kept_[kMostKept];
  IntStorage ints_;
  core::Call call_;
};

}  // namespace opsmith::python
