#include "python/cuda.h"

#include <string>
#include <string_view>
#include <unordered_map>

#include "core/cuda_backend.h"
#include "python/gil.h"

namespace py = pybind11;

namespace opsmith::python {
namespace {

thread_local int deferring = 0;

// What the loaded CUDA modules hold. The GIL guards it, and modules are never unloaded.
struct Loaded {
  const opsmith_cuda_services* services = nullptr;
  std::unordered_map<std::string_view, const opsmith_cuda_op*> ops;  // By fingerprint.
} loaded;

class PythonHost final : public core::CudaHost {
 public:
  explicit PythonHost(PyObject* library) : library_(library) {}

  const opsmith_cuda_services& services() override {
    if (!loaded.services) load(py::none());
    if (!loaded.services) refuse_module("has no device services");
    return *loaded.services;
  }

  const opsmith_cuda_op& kernels_of(const opsmith_op& op) override {
    auto found = loaded.ops.find(op.fingerprint);
    if (found == loaded.ops.end()) {
      load(py::make_tuple(op.name, op.fingerprint));
      found = loaded.ops.find(op.fingerprint);
      if (found == loaded.ops.end() && op.kind == OPSMITH_DISPATCH) {
        throw core::Error(OPSMITH_TYPE_ERROR, "has no kernel for CUDA; its 'dispatch' names none");
      }
      if (found == loaded.ops.end()) refuse_module("does not hold this op");
    }
    return *found->second;
  }

  bool is_deterministic() override {
    return py::module_::import("opsmith.cuda").attr("is_deterministic")().cast<bool>();
  }

  void while_waiting(const std::function<void()>& wait) override {
    const ReleasedGil released;
    wait();
  }

 private:
  [[noreturn]] static void refuse_module(const std::string& reason) {
    throw core::Error(OPSMITH_RUNTIME_ERROR,
                      "the library's CUDA module " + reason + "; build the library again");
  }

  void load(const py::object& op) {
    const py::object address =
        py::module_::import("opsmith.cuda").attr("_load_module")(library_, op);
    const auto& module = *reinterpret_cast<const opsmith_cuda_module*>(address.cast<uintptr_t>());
    if (module.abi_version != OPSMITH_CUDA_ABI_VERSION) {
      refuse_module("is from another version of Opsmith");
    }
    if (!loaded.services) loaded.services = module.services;
    for (int index = 0; index < module.op_count; ++index) {
      loaded.ops.emplace(module.ops[index]->fingerprint, module.ops[index]);
    }
  }

  py::handle library_;
};

void check_errors() {
  const ReleasedGil released;
  if (const auto error = core::take_deferred_error()) throw *error;
}

}  // namespace

void with_cuda_backend(PyObject* library, int device, void* stream,
                       const std::function<void(core::Backend&)>& run) {
  PythonHost host(library);
  core::CudaBackend backend(host, device, stream, deferring > 0);
  run(backend);
  backend.finish();
}

void add_cuda_code(PyObject* library, xla::Target& target) {
  PythonHost host(library);
  const opsmith_op& op = *target.op;
  if (op.kind != OPSMITH_FACTORY && !(op.flags & OPSMITH_COPIES))
    target.kernels = &host.kernels_of(op);
  target.services = &host.services();
}

void bind_cuda(py::module_& module) {
  module.def("defer_checks", [](int change) { deferring += change; });
  module.def("check_errors", check_errors);
  module.def("forget_cuda_modules", [] { loaded = {}; });
}

}  // namespace opsmith::python
