#include "python/module.h"

#include <map>
#include <string_view>

#include "core/error.h"
#include "core/isa.h"
#include "core/system.h"
#include "core/threads.h"
#include "python/cuda.h"
#include "python/gpu_call.h"
#include "python/invocation.h"
#include "python/op.h"
#include "python/torch.h"
#include "python/torch_node.h"
#include "python/values.h"

namespace py = pybind11;

namespace opsmith::python {
namespace {

using Overloads = std::vector<const opsmith_op*>;

py::object make_op(py::handle library, const Overloads& overloads,
                   const std::string& qualified_name) {
  std::string doc;
  for (const opsmith_op* overload : overloads) {
    doc += (doc.empty() ? "" : "\n\n") + std::string(overload->signature);
    if (overload->doc && *overload->doc) doc += std::string("\n\n") + overload->doc;
  }
  auto op = py::reinterpret_steal<py::object>(new_op(library.ptr(), overloads).release());
  op.attr("__name__") = overloads.front()->name;
  op.attr("__qualname__") = qualified_name;
  op.attr("__doc__") = doc;
  return op;
}

const char* overload_name(const opsmith_op& entry) {
  return *entry.overload ? entry.overload : "default";
}

py::object make_single_op(py::handle library, const opsmith_op& entry) {
  return make_op(library, {&entry}, std::string(entry.name) + "." + overload_name(entry));
}

const opsmith_library& open_table(const std::string& path) {
  using Getter = decltype(&opsmith_get_library);
  const opsmith_library& table =
      *reinterpret_cast<Getter>(core::load_symbol(path, "opsmith_get_library"))();
  if (table.abi_version != OPSMITH_ABI_VERSION) {
    throw core::Error(OPSMITH_RUNTIME_ERROR,
                      path + " was built for ABI version " + std::to_string(table.abi_version) +
                          ", and this Opsmith has " + std::to_string(OPSMITH_ABI_VERSION) +
                          "; build it again");
  }
  // A bad setting in the environment fails here, and not in whichever call first needs it.
  core::active_isa();
  core::num_threads();
  return table;
}

// They are on the description's first line, so that opening a library parses none.
py::list aliases_of(const opsmith_op& op) {
  const std::string_view description = op.description, heading = "# Aliases:";
  if (description.substr(0, heading.size()) != heading) return py::list();
  const std::string_view line = description.substr(0, description.find('\n'));
  return py::str(line.substr(heading.size())).attr("split")();
}

py::dict load_ops(py::handle library, const py::bytes& binary) {
  const opsmith_library& table = open_table(binary);
  std::map<std::string_view, Overloads> by_name;
  for (int index = 0; index < table.op_count; ++index) {
    const opsmith_op* entry = table.ops[index];
    if (entry->name[0] != '_') by_name[entry->name].push_back(entry);
  }
  py::dict ops;
  for (const auto& [name, overloads] : by_name) {
    const py::object op = make_op(library, overloads, std::string(name));
    ops[py::str(name)] = op;
    for (const opsmith_op* overload : overloads) {
      op.attr(overload_name(*overload)) = make_single_op(library, *overload);
      for (const py::handle alias : aliases_of(*overload)) ops[alias] = op;
    }
  }
  return ops;
}

py::object find_op(py::handle library, const py::bytes& binary, const std::string& name,
                   const std::string& overload) {
  const opsmith_library& table = open_table(binary);
  for (int index = 0; index < table.op_count; ++index) {
    const opsmith_op* entry = table.ops[index];
    if (name == entry->name && overload == entry->overload) return make_single_op(library, *entry);
  }
  return py::none();
}

py::object name_dtype(py::handle object) {
  ArrayLibrary* library;
  const std::optional<opsmith_dtype> dtype = parse_dtype(object.ptr(), library);
  if (!dtype) refuse_dtype(to_text(object.ptr()));
  return py::str(core::dtype_name(*dtype));
}

py::dict xla_handlers() {
  const auto capsule = [](auto handler) { return py::capsule(reinterpret_cast<void*>(handler)); };
  return py::dict(py::arg("cpu") = capsule(xla::run_on_cpu),
                  py::arg("CUDA") = capsule(xla::run_on_cuda));
}

void add_xla_target(const std::string& key, py::handle op, bool on_cuda) {
  if (!has_type(op.ptr(), op_type())) throw py::type_error("expected an op");
  xla::Target target{first_overload(op.ptr()).op};
  if (on_cuda) add_cuda_code(op.attr("_library").ptr(), target);
  xla::add_target(key, target);
}

py::tuple dtype_names() {
  py::tuple names(size_t{OPSMITH_DTYPE_COUNT});
  for (int dtype = 0; dtype < OPSMITH_DTYPE_COUNT; ++dtype) {
    names[dtype] = core::dtype_name(static_cast<opsmith_dtype>(dtype));
  }
  return names;
}

void translate(std::exception_ptr exception) {
  try {
    std::rethrow_exception(exception);
  } catch (const core::Error& error) {
    PyErr_Format(exception_type(error.status()), "%s", error.what());
  } catch (const PythonError&) {
    // The error is set already.
  }
}

}  // namespace

void run_on_gpu(PyObject* library, int device, void* stream, core::Call& call, core::Host& host) {
  try {
    with_cuda_backend(library, device, stream,
                      [&](core::Backend& backend) { call.run(host, backend); });
  } catch (py::error_already_set& error) {
    error.restore();
    throw PythonError{};
  }
}

void bind(py::module_& module) {
  py::register_local_exception_translator(translate);
  py::module_::import("atexit").attr("register")(py::cpp_function(note_exit));
  module.attr("Op") = py::handle(op_type());
  module.def("load_ops", load_ops, py::arg("library"), py::arg("binary"),
             "Opens a built library, and returns its ops by name.");
  module.def("find_op", find_op);
  module.def("dtype_name", name_dtype);
  module.attr("DTYPES") = dtype_names();
  module.def("xla_handlers", xla_handlers);
  module.def("add_xla_target", add_xla_target);
  module.def("set_num_threads", core::set_num_threads, py::arg("count"),
             "Sets how many threads may share a call on the CPU, for the whole process.");
  module.def("get_num_threads", core::num_threads, "How many threads may share a call on the CPU.");
  module.def(
      "cpu_isa", [] { return core::isa_name(core::active_isa()); },
      "The instruction set that CPU kernels use: baseline, avx2, avx512 or neon.");
  bind_cuda(module);
  bind_node(module.ptr());
  show_calls_to_dynamo();
}

}  // namespace opsmith::python
