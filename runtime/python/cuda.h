// The bridge from a Python call on GPU arrays to the CUDA back end.
#pragma once

#include <opsmith/abi.h>
#include <pybind11/pybind11.h>

#include <functional>

#include "core/backend.h"
#include "python/xla_call.h"

namespace opsmith::python {

// Calls `run` with a back end that launches on `stream` of `device`, and first builds any
// kernels that `library` lacks. Needs the GIL, and releases it while waiting for the stream.
// Throws core::Error or pybind11::error_already_set.
void with_cuda_backend(PyObject* library, int device, void* stream,
                       const std::function<void(core::Backend&)>& run);

// Gives `target` the CUDA code of its op, which this builds if `library` lacks it.
void add_cuda_code(PyObject* library, xla::Target& target);

// Adds what opsmith.cuda needs to the extension module.
void bind_cuda(pybind11::module_& module);

}  // namespace opsmith::python
