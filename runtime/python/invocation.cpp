// Where a bound call runs, and the running of it.
#include "python/invocation.h"

#include "core/cpu_backend.h"
#include "core/error.h"
#include "core/layout.h"
#include "python/composition.h"
#include "python/gpu_call.h"
#include "python/torch_node.h"

namespace opsmith::python {
namespace {

using core::Error;

// Releases the GIL around work that takes longer than getting it back might. The CPU takes its
// scratch memory from the heap, so it leaves the host alone.
class UnlockingBackend final : public core::CpuBackend {
 public:
  opsmith_fault pointwise(const core::Work& work, core::Host& host) override {
    return run(*work.domain, work.op->cost, [&] { return CpuBackend::pointwise(work, host); });
  }

  opsmith_fault indexed(const core::Work& work) override {
    // A position's work has no bound but the size of the tensors.
    int64_t most = core::element_count(*work.domain);
    for (int index = 0; index < work.op->operand_count; ++index) {
      const opsmith_view* view = work.operands[index].view;
      if (view) most = std::max(most, core::element_count(*view));
    }
    return run(most, work.op->cost, [&] { return CpuBackend::indexed(work); });
  }

  opsmith_fault rowwise(const core::Work& work, core::Host& host) override {
    return run(*work.domain, work.op->cost, [&] { return CpuBackend::rowwise(work, host); });
  }

  // Nothing is known of how long a hand-written kernel takes, but that few elements are quick.
  void dispatch(const opsmith_op& op, int variant, opsmith_dispatch& call) override {
    int64_t elements = call.workspace_size;
    for (int index = 0; index < op.operand_count; ++index) {
      if (call.views[index]) elements += core::element_count(*call.views[index]);
    }
    std::optional<ReleasedGil> released;
    if (elements >= kLongDispatch) released.emplace();
    CpuBackend::dispatch(op, variant, call);
  }

  void copy(const opsmith_view& target, const opsmith_view& source) override {
    run(target, 0, [&] { CpuBackend::copy(target, source); });
  }

  void fill(const opsmith_view& target, const core::Element& value) override {
    run(target, 0, [&] { CpuBackend::fill(target, value); });
  }

  core::Range find_range(const opsmith_view& integers) override {
    return run(integers, 0, [&] { return CpuBackend::find_range(integers); });
  }

 private:
  static constexpr double kLongWork = 1 << 18;  // In operations.
  static constexpr int kCostOfAccess = 8;
  static constexpr int64_t kLongDispatch = 1 << 10;  // In elements.

  template <class Work>
  static auto run(const opsmith_view& shape, int cost, Work&& work) -> decltype(work()) {
    return run(core::element_count(shape), cost, work);
  }

  template <class Work>
  static auto run(int64_t elements, int cost, Work&& work) -> decltype(work()) {
    if (static_cast<double>(elements) * (cost + kCostOfAccess) < kLongWork) return work();
    const ReleasedGil released;
    return work();
  }
};

}  // namespace

bool Invocation::place() {
  if (manner_.described) {
    library_ = manner_.described;
    return true;
  }
  if (array_count_ > 0) {
    place_by_arrays();
  } else {
    library_ = like_library_ ? like_library_ : device_library_ ? device_library_ : dtype_library_;
    const bool asks_for_gpu = device_argument_ && !requested_device_.is_cpu();
    // CuPy's dtypes are NumPy's, so those leave the choice open.
    if (asks_for_gpu && !like_library_ && (!library_ || library_ == &numpy_library)) {
      library_ = only_gpu_library();
    }
    if (!library_) library_ = &default_library();
    if (manner_.may_hand_over && !library_->serves_now(overload_)) return hand_over(library_);
  }
  if (array_count_ == 0 || device_argument_) place_by_request();
  return true;
}

inline void Invocation::place_by_arrays() {
  // As in PyTorch, a zero-dim CPU tensor may stand beside GPU tensors.
  const auto may_stay_on_host = [](const Array& array) {
    return array.device.is_cpu() && array.access == Access::kRead && array.view->ndim == 0;
  };
  const Array* first = arrays_;
  for (const Array* array = arrays_ + 1; array < arrays_ + array_count_; ++array) {
    if (array->library != first->library) {
      throw Error(OPSMITH_TYPE_ERROR, argument_name(array->name) + " is a " + array->library->name +
                                          " array, but must be a " + first->library->name +
                                          " array as " + argument_name(first->name) + " is");
    }
    if (first->device.is_cpu() && !array->device.is_cpu()) first = array;
  }
  library_ = first->library;
  device_ = first->device;
  model_ = first;
  for (const Array* array = arrays_; array < arrays_ + array_count_; ++array) {
    if (array->device == device_) continue;
    if (!may_stay_on_host(*array)) {
      throw Error(OPSMITH_VALUE_ERROR, argument_name(array->name) + " is on " +
                                           array->device.name() + ", but must be on " +
                                           device_.name() + " as " + argument_name(first->name) +
                                           " is");
    }
    call_.keep_on_host(array->parameter);
  }
}

void Invocation::place_by_request() {
  if (array_count_ == 0) {
    device_ = naming(device_argument_ ? device_argument_ : "device", [this] {
      return library_->resolve(device_argument_ ? requested_device_ : library_->default_device());
    });
    return;
  }
  if (like_library_ && like_library_ != library_) {
    throw Error(OPSMITH_TYPE_ERROR, argument_name("out") + " must be a " + like_library_->name +
                                        " array as " + argument_name("like") + " is");
  }
  const bool any_gpu = requested_device_.index == Device::kCurrentGpu;
  if (any_gpu ? !device_.is_cpu() : requested_device_ == device_) return;
  throw Error(OPSMITH_VALUE_ERROR, argument_name(device_argument_) + " asks for " +
                                       requested_device_.name() + ", but " +
                                       argument_name(model_->name) + " is on " + device_.name());
}

bool Invocation::allocate(opsmith_view& view, const core::Allocation& allocation) {
  const ArrayLibrary::Request request{allocation, device_, model_ ? model_->object : nullptr,
                                      model_ ? model_->view : nullptr};
  bool zeroed = false;
  try {
    PyObject* array = keep(library_->allocate(view, request, zeroed));
    if (allocation.result != core::Allocation::kTemporary) results_[allocation.result] = array;
    for (int index = 0; allocation.replaces >= 0 && index < array_count_; ++index) {
      if (arrays_[index].parameter != allocation.replaces) continue;
      objects_[allocation.replaces] = arrays_[index].object = array;
    }
  } catch (const PythonError&) {
    if (!device_.is_cpu() || !PyErr_ExceptionMatches(PyExc_MemoryError)) throw;
    throw Error(OPSMITH_MEMORY_ERROR, take_error_text());
  }
  return zeroed;
}

// An array of the call's library, on its device.
PyObject* Invocation::model_array() {
  if (model_) return model_->object;
  opsmith_view view;
  view.dtype = OPSMITH_UINT8;
  view.ndim = 0;
  const core::Allocation allocation{core::Allocation::kTemporary, 1, true, true, false};
  bool zeroed;
  return keep(library_->allocate(view, {allocation, device_, nullptr, nullptr}, zeroed));
}

void Invocation::bundle_kept() {
  PyObject* bundle = checked(PyTuple_New(kept_count_));
  for (int index = 0; index < kept_count_; ++index) PyTuple_SET_ITEM(bundle, index, kept_[index]);
  kept_[0] = bundle;
  kept_count_ = 1;
}

Object Invocation::variables() const {
  const int count = !!op_.variables[0].dtypes + !!op_.variables[1].dtypes;
  Object names(PyTuple_New(count));
  for (int variable = 0; variable < count; ++variable) {
    const char* name = core::dtype_name(call_.dtype_from(OPSMITH_FIRST_VARIABLE - variable));
    PyTuple_SET_ITEM(names.get(), variable, checked(PyUnicode_FromString(name)));
  }
  return names;
}

void Invocation::run(PyObject* library) {
  for (int result = 0; overload_.has_gradients && result < op_.result_count; ++result) {
    if (call_.is_absent(result)) results_[result] = Py_None;
  }
  // Before the kernel, which may fail part of the way through.
  for (int index = 0; writes_arguments_ && index < array_count_; ++index) {
    const Array& array = arrays_[index];
    if (array.access == Access::kRead) continue;
    library_->mark_written(array.object);
    for (int result = 0; array.parameter >= 0 && result < op_.result_count; ++result) {
      if (op_.results[result].mutates == array.parameter) results_[result] = array.object;
    }
  }
  PyObject* plan =
      wanted_ && has_floating_result() ? find_plan(overload_, library, wanted_) : nullptr;
  if (op_.kind == OPSMITH_COMPOSE) {
    Composition composition(*this, library, /*records=*/plan == Py_None);
    call_.set_composer(composition);
    run_on_device(library);
  } else {
    run_on_device(library);
  }
  if (!plan || plan == Py_None) return;
  PyObject* outputs = keep(record(*this, plan, Object(written()).get()));
  std::copy_n(PySequence_Fast_ITEMS(outputs), op_.result_count, results_);
}

// Or may have one, as the dtypes of a composed op are not known before it has run.
bool Invocation::has_floating_result() const {
  const auto is_floating = [this](const opsmith_result& result) {
    return result.gradient_of >= 0 ||
           core::set_of(call_.dtype_from(result.dtype_source)) & core::kFloatingDtypes;
  };
  return op_.kind == OPSMITH_COMPOSE ||
         std::any_of(op_.results, op_.results + op_.result_count, is_floating);
}

inline void Invocation::run_on_device(PyObject* library) {
  if (device_.is_cpu()) {
    UnlockingBackend backend;
    call_.run(*this, backend);
  } else {
    run_on_gpu(library, device_.index, library_->current_stream(device_), call_, *this);
  }
}

PyObject* Invocation::first_results(int count) const {
  PyObject* tuple = checked(PyTuple_New(count));
  for (int result = 0; result < count; ++result) {
    PyTuple_SET_ITEM(tuple, result, Py_NewRef(results_[result]));
  }
  return tuple;
}

}  // namespace opsmith::python
