// PyTorch tensors, through DLPack's C exchange API and with no link to libtorch. That API checks
// almost nothing, so a call in which memory is not the whole meaning goes to opsmith.torch.
#include "python/torch.h"

#include <algorithm>

#include "core/error.h"
#include "core/layout.h"
#include "core/system.h"
#include "python/direct.h"
#include "python/dlpack.h"
#include "python/op.h"
#include "python/torch_state.h"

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
    storage_offset_ = keep(tensor_type, "storage_offset");
    for (int dtype = 0; dtype < OPSMITH_DTYPE_COUNT; ++dtype) {
      dtypes_[dtype] = keep(torch, core::dtype_name(static_cast<opsmith_dtype>(dtype)));
    }
    cpu_ = call(device_type_, {Object(PyUnicode_FromString("cpu")).get()}).release();
    dtype_and_device_ = keyword_names("dtype", "device");
    if ((api_ = exchange_api(tensor_type.get()))) {
      increment_version_ = keep(internals, "_increment_version");
      state_.emplace(torch);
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
    return state_->is_unobserved() && !(overload.heeds_autocast && state_->has_autocast());
  }

  bool serves(PyObject* tensor) override {
    require_api();
    dlpack::Tensor borrowed;
    return borrow_plain(tensor, borrowed) || is_nested(tensor);
  }

  bool read_if_served(PyObject* tensor, Access access, opsmith_view& view, Device& device,
                      Object& copy) override {
    require_api();
    dlpack::Tensor borrowed;
    if (!borrow_plain(tensor, borrowed)) {
      return ArrayLibrary::read_if_served(tensor, access, view, device, copy);
    }
    device = dlpack::read(borrowed, tensor, view);
    copy = finish_reading(tensor, access, view);
    return true;
  }

  bool needs_gradient(PyObject* tensor) override {
    return state_->requires_grad(tensor) && is_grad_enabled();
  }

  bool is_grad_enabled() const { return state_->is_grad_enabled(); }
  PyObject* dtype(opsmith_dtype dtype) const { return dtypes_[dtype]; }

  PyObject* try_direct(const Overload& overload, const Arguments& given) override {
    return api_ ? run_directly(*this, overload, given) : nullptr;
  }

  bool peek(PyObject* tensor, Glance& glance) const {
    dlpack::Tensor borrowed;
    if (!borrow_plain(tensor, borrowed) || borrowed.device_type != dlpack::kCpu || !borrowed.data ||
        borrowed.ndim > OPSMITH_MAX_DIMS || (borrowed.ndim && !borrowed.strides)) {
      return false;
    }
    const int size = borrowed.type_bits / 8;
    glance = {static_cast<char*>(borrowed.data) + borrowed.byte_offset,
              dlpack::dtype_of(borrowed),
              size,
              borrowed.ndim,
              true,
              borrowed.shape,
              borrowed.strides,
              size};
    int64_t expected = 1;
    for (int dim = glance.ndim - 1; dim >= 0; expected *= glance.shape[dim--]) {
      glance.in_c_order &= glance.strides[dim] == expected || glance.shape[dim] == 1;
    }
    return glance.dtype != OPSMITH_DTYPE_COUNT && !is_freed_view(tensor, glance.data, size);
  }

  bool permits(const Overload& overload, PyObject* const* tensors, int count) {
    const auto is_special = [this](PyObject* tensor) {
      return needs_gradient(tensor) || state_->is_neg(tensor);
    };
    return std::none_of(tensors, tensors + count, is_special) && serves_now(overload);
  }

  static bool is_writable(PyObject*) { return false; }  // Its version would have to move.

  Object make(Glance& glance) {
    opsmith_view view;
    view.dtype = glance.dtype;
    view.ndim = glance.ndim;
    for (int dim = 0; dim < view.ndim; ++dim) {
      view.shape[dim] = glance.shape[dim];
      if (glance.strides) view.strides[dim] = glance.strides[dim];
    }
    if (!glance.strides) core::lay_out_contiguous(view);
    const core::Allocation allocation{0, glance.element_count() * glance.size, !glance.strides,
                                      true, false};
    bool zeroed;
    Object tensor = allocate(view, {allocation, {Device::kCpu}, nullptr, nullptr}, zeroed);
    glance.data = view.data;
    return tensor;
  }

  Object read(PyObject* tensor, Access access, opsmith_view& view, Device& device) override {
    require_api();
    device = borrow(tensor, view);
    return finish_reading(tensor, access, view);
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
    if (!state_->has_function_mode()) return {Device::kCpu};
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

  // Meta tensors and the wrappers of transforms fail, and zero and functional tensors give null.
  bool borrow_plain(PyObject* object, dlpack::Tensor& borrowed) const {
    if (!is_plain(object)) return false;
    if (api_->borrow(object, &borrowed) != 0) {
      PyErr_Clear();
      return false;
    }
    const int64_t* end = borrowed.shape + borrowed.ndim;
    return borrowed.data || std::find(borrowed.shape, end, 0) != end;
  }

  // The core serves it, in order to refuse it by name.
  bool is_nested(PyObject* tensor) const {
    return is_plain(tensor) && is_true(attribute(tensor, "is_nested"));
  }

  Object finish_reading(PyObject* tensor, Access access, opsmith_view& view) const {
    if (is_freed_view(tensor, view.data, size_of(view.dtype)) && core::element_count(view) != 0) {
      throw Error(OPSMITH_TYPE_ERROR, "has no memory behind it");
    }
    if (!state_->is_neg(tensor)) return {};
    if (access == Access::kWrite) throw Error(OPSMITH_VALUE_ERROR, "is a lazily negated view");
    Object resolved = call(attribute(tensor, "resolve_neg").get());
    borrow(resolved.get(), view);
    return resolved;
  }

  // Where the storage was freed, a view's address is merely its offset, and so a low one.
  bool is_freed_view(PyObject* tensor, const char* data, int size) const {
    const auto address = reinterpret_cast<intptr_t>(data);
    return address >> 40 == 0 && address == to_int(call(storage_offset_, {tensor})) * size;
  }

  Device borrow(PyObject* tensor, opsmith_view& view) const {
    dlpack::Tensor borrowed;
    if (api_->borrow(tensor, &borrowed) == 0) return dlpack::read(borrowed, tensor, view);
    std::string reason = "PyTorch says: " + take_error_text();
    const std::string layout = to_text(attribute(tensor, "layout").get());
    if (layout != "torch.strided") reason = "its layout is " + layout;
    throw Error(OPSMITH_TYPE_ERROR, "must be a plain tensor in memory, but " + reason);
  }

  Object new_tensor(const opsmith_view& view, const Request& request) {
    if (request.device.is_cpu() && empty_on_cpu_) {
      return Object(PyObject_Call(empty_on_cpu_, layout_arguments(view).get(), nullptr));
    }
    // The next quickest constructor, where it gives the right strides.
    if (request.model && request.allocation.dense && core::same_layout(*request.model_view, view)) {
      return call(empty_like_, {request.model});
    }
    const Object shape = int_tuple(view.shape, view.ndim);
    const Object strides = int_tuple(view.strides, view.ndim, size_of(view.dtype));
    const Object device(request.device.is_cpu() ? Py_NewRef(cpu_)
                                                : PyObject_CallFunction(device_type_, "si", "cuda",
                                                                        request.device.index));
    return call(empty_strided_, {shape.get(), strides.get(), dtypes_[view.dtype], device.get()},
                dtype_and_device_);
  }

  // A shape, strides and a dtype. Most results are laid out as the one before, and share its.
  Object layout_arguments(const opsmith_view& view) {
    if (last_arguments_ && core::same_layout(view, last_layout_)) {
      return Object(Py_NewRef(last_arguments_));
    }
    Object arguments(PyTuple_Pack(3, int_tuple(view.shape, view.ndim).get(),
                                  int_tuple(view.strides, view.ndim, size_of(view.dtype)).get(),
                                  dtypes_[view.dtype]));
    core::copy_view(last_layout_, view);
    Py_XSETREF(last_arguments_, Py_NewRef(arguments.get()));
    return arguments;
  }

  const dlpack::ExchangeApi* api_;
  bool registered_ = false;
  std::optional<TorchState> state_;
  PyObject* module_;
  PyObject *parameter_type_, *dtype_type_, *device_type_;
  PyObject *empty_like_, *empty_strided_, *get_default_dtype_, *storage_offset_,
      *increment_version_;
  PyObject* empty_on_cpu_;  // Null where this PyTorch lacks it.
  PyObject *dtypes_[OPSMITH_DTYPE_COUNT], *cpu_;
  PyObject* dtype_and_device_;
  PyObject* last_arguments_ = nullptr;
  opsmith_view last_layout_;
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
