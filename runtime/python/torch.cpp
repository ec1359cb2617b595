// PyTorch tensors, through DLPack's C exchange API and with no link to libtorch. That API checks
// almost nothing, so a call in which memory is not the whole meaning goes to opsmith.torch.
#include "python/torch.h"

#include <algorithm>

#include "core/error.h"
#include "core/layout.h"
#include "core/system.h"
#include "python/dlpack.h"
#include "python/invocation.h"
#include "python/op.h"

namespace opsmith::python {
namespace {

using core::Error;

class Torch final : public ArrayLibrary {
 public:
  Torch() : ArrayLibrary("PyTorch", core::Promotion::kPyTorch) {}

  bool attach() override {
    const Object torch = imported_module("torch", "compile");
    if (!torch) return false;
    const auto keep = [](const Object& owner, const char* name) {
      return owner.attribute(name).release();
    };
    Object tensor_type = torch.attribute("Tensor");
    const Object internals = torch.attribute("_C");
    parameter_type_ = keep(torch.attribute("nn"), "Parameter");
    dtype_type_ = keep(torch, "dtype");
    device_type_ = keep(torch, "device");
    empty_like_ = keep(torch, "empty_like");
    empty_strided_ = keep(torch, "empty_strided");
    get_default_dtype_ = keep(torch, "get_default_dtype");
    is_grad_enabled_ = keep(torch, "is_grad_enabled");
    is_neg_ = keep(tensor_type, "is_neg");
    storage_offset_ = keep(tensor_type, "storage_offset");
    forward_ad_ = keep(torch.attribute("autograd"), "forward_ad");
    for (int dtype = 0; dtype < OPSMITH_DTYPE_COUNT; ++dtype) {
      dtypes_[dtype] = keep(torch, core::dtype_name(static_cast<opsmith_dtype>(dtype)));
    }
    cpu_ = call(device_type_, {Object(PyUnicode_FromString("cpu")).get()}).release();
    requires_grad_ = intern("requires_grad");
    current_level_ = intern("_current_level");
    dtype_and_device_ = keyword_names("dtype", "device");
    if ((api_ = exchange_api(tensor_type.get()))) {
      increment_version_ = keep(internals, "_increment_version");
      has_function_mode_ = keep(internals, "_is_torch_function_mode_enabled");
      has_autocast_ = keep(internals, "_is_any_autocast_enabled");
      PyObject** observer = observers_;
      for (const char* name : kObservers) *observer++ = keep(internals, name);
      *observer++ = has_function_mode_;
      *observer = keep(internals.attribute("_autograd"), "_profiler_enabled");
    }
    empty_on_cpu_ = find_cpu_allocator(internals.get());
    module_ = Py_NewRef(torch.get());
    array_type = tensor_type.release();
    return true;
  }

  bool serves_now(const Overload& overload) override {
    require_api();
    if (!registered_) {  // Importing it puts the ops in torch.ops.
      const Object module(PyImport_ImportModule("opsmith.torch"));
      registered_ = true;
    }
    for (PyObject* is_active : observers_) {
      if (is_true(call(is_active))) return false;
    }
    if (overload.heeds_autocast && is_true(call(has_autocast_))) return false;
    // No dispatch key tells of forward mode.
    return to_int(Object(PyObject_GetAttr(forward_ad_, current_level_))) < 0;
  }

  bool serves(PyObject* tensor) override {
    require_api();
    if (!is_plain(tensor)) return false;
    // Meta tensors and the wrappers of transforms fail, and zero and functional tensors give null.
    dlpack::Tensor borrowed;
    if (api_->borrow(tensor, &borrowed) != 0) {
      PyErr_Clear();
      return is_true(attribute(tensor, "is_nested"));  // To be refused by name.
    }
    const int64_t* end = borrowed.shape + borrowed.ndim;
    return borrowed.data || std::find(borrowed.shape, end, 0) != end;
  }

  bool needs_gradient(PyObject* tensor) override {
    return is_true(Object(PyObject_GetAttr(tensor, requires_grad_))) && is_grad_enabled();
  }

  bool is_grad_enabled() const { return is_true(call(is_grad_enabled_)); }
  PyObject* dtype(opsmith_dtype dtype) const { return dtypes_[dtype]; }

  PyObject* try_direct(const Overload& overload, PyObject* const* inputs, PyObject* out) override {
    const core::DirectCall& direct = overload.direct;
    const int leading = direct.leading_input(), last = direct.input_count();
    if (out || !is_plain(inputs[leading]) || !serves_now(overload)) return nullptr;
    opsmith_view model, view;
    if (!read_contiguous(inputs[leading], model)) return nullptr;
    const opsmith_dtype dtype = model.dtype;
    opsmith_span span;
    span.count = core::element_count(model);
    if (!direct.suits(dtype, span.count)) return nullptr;
    for (int index = 0; index < last; ++index) {
      const opsmith_view& input = index == leading ? model : view;
      if (index != leading && !(is_plain(inputs[index]) && read_contiguous(inputs[index], view) &&
                                view.dtype == direct.dtype_of(index, dtype) &&
                                std::equal(view.shape, view.shape + view.ndim, model.shape,
                                           model.shape + model.ndim))) {
        return nullptr;
      }
      span.data[index] = input.data;
      span.steps[index] = size_of(input.dtype);
    }
    model.dtype = direct.dtype_of(last, dtype);
    const core::Allocation allocation{0, core::lay_out_contiguous(model), true, true, false};
    bool zeroed;
    Object result = allocate(model, {allocation, {Device::kCpu}, nullptr, nullptr}, zeroed);
    span.data[last] = model.data;
    span.steps[last] = size_of(model.dtype);
    direct.run(dtype, span);
    return result.release();
  }

  Object read(PyObject* tensor, Access access, opsmith_view& view, Device& device) override {
    require_api();
    device = borrow(tensor, view);
    refuse_freed_view(tensor, view);
    if (!is_true(call(is_neg_, {tensor}))) return {};
    if (access == Access::kWrite) throw Error(OPSMITH_VALUE_ERROR, "is a lazily negated view");
    Object resolved = call(attribute(tensor, "resolve_neg").get());
    borrow(resolved.get(), view);
    return resolved;
  }

  void read_result(PyObject* tensor, opsmith_view& view, Device& device) override {
    device = borrow(tensor, view);
  }

  Device device_of(PyObject* tensor) override {
    return parse_device_name(to_text(attribute(tensor, "device").get()));
  }

  std::optional<opsmith_dtype> parse_dtype(PyObject* object) override {
    if (!has_type(object, dtype_type_)) return {};
    for (int dtype = 0; dtype < OPSMITH_DTYPE_COUNT; ++dtype) {
      if (dtypes_[dtype] == object) return static_cast<opsmith_dtype>(dtype);
    }
    refuse_dtype(to_text(object));
  }

  std::optional<Device> parse_device(PyObject* object) override {
    if (!has_type(object, device_type_)) return {};
    return parse_device_name(to_text(object));
  }

  opsmith_dtype default_float() override { return *parse_dtype(call(get_default_dtype_).get()); }

  Device default_device() override {
    require_api();
    // Another default takes a function mode, which is far quicker to ask about.
    if (!is_true(call(has_function_mode_))) return {Device::kCpu};
    return *parse_device(call(attribute(module_, "get_default_device").get()).get());
  }

  Device resolve(Device device) override {
    if (device.index != Device::kCurrentGpu) return device;
    const Object cuda = attribute(module_, "cuda");
    if (!is_true(call(cuda.attribute("is_available").get()))) {
      throw Error(OPSMITH_VALUE_ERROR, "is 'cuda', but PyTorch finds no GPU");
    }
    return {static_cast<int>(to_int(call(cuda.attribute("current_device").get())))};
  }

  void* current_stream(Device device) override {
    void* stream;
    if (api_->current_stream(dlpack::kCuda, device.index, &stream) != 0) throw PythonError{};
    return stream;
  }

  Object allocate(opsmith_view& view, const Request& request, bool& zeroed) override {
    Object tensor;
    try {
      tensor = new_tensor(view, request);
    } catch (const PythonError&) {
      // A GPU's OutOfMemoryError passes as it is, since programs catch it by that name.
      if (!request.device.is_cpu() || !PyErr_ExceptionMatches(PyExc_RuntimeError)) throw;
      throw Error(OPSMITH_MEMORY_ERROR, take_error_text());
    }
    opsmith_view made;
    // A function mode can make a constructor return anything.
    if (!has_type(tensor.get(), array_type) || borrow(tensor.get(), made) != request.device ||
        (request.allocation.bytes > 0 && !core::same_layout(made, view))) {
      throw Error(OPSMITH_RUNTIME_ERROR, "PyTorch did not allocate the tensor that was asked for");
    }
    view.data = made.data;
    if (request.device.is_cpu()) {
      const auto bytes = static_cast<size_t>(request.allocation.bytes);
      zeroed = request.allocation.zeros && bytes >= core::kAlwaysMappedBytes &&
               core::zero_by_discarding(view.data, bytes);
      core::prefer_huge_pages(view.data, bytes);
    }
    return tensor;
  }

  // Autograd would otherwise use the new values of a tensor that it had saved.
  void mark_written(PyObject* tensor) override {
    call(increment_version_, {Object(PyTuple_Pack(1, tensor)).get()});
  }

 private:
  // Functions of torch._C that tell of something which has to see every op.
  static constexpr const char* kObservers[] = {"_len_torch_dispatch_stack",
                                               "_are_functorch_transforms_active", "_is_tracing"};

  static const dlpack::ExchangeApi* exchange_api(PyObject* tensor_type) {
    const char* name = "__dlpack_c_exchange_api__";
    if (!has_attribute(tensor_type, name)) return nullptr;
    const Object capsule = attribute(tensor_type, name);
    if (!PyCapsule_IsValid(capsule.get(), "dlpack_exchange_api")) return nullptr;
    auto* api = static_cast<const dlpack::ExchangeApi*>(
        PyCapsule_GetPointer(capsule.get(), "dlpack_exchange_api"));
    while (api && api->major_version != 1) api = api->older;
    return api && api->borrow ? api : nullptr;
  }

  // What torch.compile's code allocates with. It skips the dispatcher, and so takes half the time.
  static PyObject* find_cpu_allocator(PyObject* internals) {
    Object found(Py_NewRef(internals));
    for (const char* name : {"_dynamo", "guards", "_empty_strided_cpu"}) {
      if (!has_attribute(found.get(), name)) return nullptr;
      found = found.attribute(name);
    }
    return found.release();
  }

  void require_api() const {
    if (!api_) throw Error(OPSMITH_TYPE_ERROR, "needs PyTorch 2.10 or later");
  }

  bool is_plain(PyObject* object) const {
    return has_type(object, array_type) || has_type(object, parameter_type_);
  }

  // Says whether the tensor suits a direct call. It leaves all complaints to the general one.
  bool read_contiguous(PyObject* tensor, opsmith_view& view) {
    if (needs_gradient(tensor)) return false;
    try {
      if (!borrow(tensor, view).is_cpu() || !core::is_contiguous(view)) return false;
      refuse_freed_view(tensor, view);
    } catch (const Error&) {
      return false;
    }
    return !is_true(call(is_neg_, {tensor}));
  }

  // Where the storage was freed, a view's address is merely its offset, and so a low one.
  void refuse_freed_view(PyObject* tensor, const opsmith_view& view) const {
    const auto address = reinterpret_cast<intptr_t>(view.data);
    if (address == 0 || address >> 40 != 0 || core::element_count(view) == 0) return;
    if (address != to_int(call(storage_offset_, {tensor})) * size_of(view.dtype)) return;
    throw Error(OPSMITH_TYPE_ERROR, "has no memory behind it");
  }

  Device borrow(PyObject* tensor, opsmith_view& view) const {
    dlpack::Tensor borrowed;
    if (api_->borrow(tensor, &borrowed) == 0) return dlpack::read(borrowed, tensor, view);
    std::string reason = "PyTorch says: " + take_error_text();
    const std::string layout = to_text(attribute(tensor, "layout").get());
    if (layout != "torch.strided") reason = "its layout is " + layout;
    throw Error(OPSMITH_TYPE_ERROR, "must be a plain tensor in memory, but " + reason);
  }

  Object new_tensor(const opsmith_view& view, const Request& request) const {
    const bool skips_dispatcher = request.device.is_cpu() && empty_on_cpu_;
    // The next quickest constructor, where it gives the right strides.
    if (!skips_dispatcher && request.model && request.allocation.dense &&
        core::same_layout(*request.model_view, view)) {
      return call(empty_like_, {request.model});
    }
    const Object shape = int_tuple(view.shape, view.ndim);
    const Object strides = int_tuple(view.strides, view.ndim, size_of(view.dtype));
    if (skips_dispatcher)
      return call(empty_on_cpu_, {shape.get(), strides.get(), dtypes_[view.dtype]});
    const Object device(request.device.is_cpu() ? Py_NewRef(cpu_)
                                                : PyObject_CallFunction(device_type_, "si", "cuda",
                                                                        request.device.index));
    return call(empty_strided_, {shape.get(), strides.get(), dtypes_[view.dtype], device.get()},
                dtype_and_device_);
  }

  const dlpack::ExchangeApi* api_;
  bool registered_ = false;
  PyObject* observers_[std::size(kObservers) + 2];  // Then function modes, and the profiler.
  PyObject *module_, *forward_ad_;
  PyObject *parameter_type_, *dtype_type_, *device_type_;
  PyObject *empty_like_, *empty_strided_, *get_default_dtype_, *is_grad_enabled_, *is_neg_,
      *storage_offset_, *increment_version_, *has_function_mode_, *has_autocast_;
  PyObject* empty_on_cpu_;  // Null where this PyTorch lacks it.
  PyObject *dtypes_[OPSMITH_DTYPE_COUNT], *cpu_;
  PyObject *requires_grad_, *current_level_, *dtype_and_device_;
};

Torch torch;

}  // namespace

ArrayLibrary& torch_library = torch;

PyObject* torch_dtype(opsmith_dtype dtype) { return torch.dtype(dtype); }
bool is_grad_enabled() { return torch.is_grad_enabled(); }

void show_calls_to_dynamo() {
  // torch.compile traces an object's __call__ if that is Python. The type's slots stay as they are.
  auto* type = reinterpret_cast<PyTypeObject*>(op_type());
  const Object traced = Object(PyImport_ImportModule("opsmith.dynamo")).attribute("call");
  if (PyDict_SetItemString(type->tp_dict, "__call__", traced.get()) < 0) throw PythonError{};
  PyType_Modified(type);
}

}  // namespace opsmith::python
