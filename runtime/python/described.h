// Arrays of which only the dtype and the rank are known, such as fake tensors and JAX's tracers.
// That is enough to choose an overload and to promote.
#pragma once

#include "python/arrays.h"

namespace opsmith::python {

class DescribedArrays final : public ArrayLibrary {
 public:
  // `host` is an opsmith.rules.hosts.Host.
  explicit DescribedArrays(PyObject* host);

  bool owns(PyObject* object) const;

  Object read(PyObject* array, Access access, opsmith_view& view, Device& device) override;
  opsmith_dtype default_float() override;

  bool attach() override { return true; }
  Device device_of(PyObject*) override { return {Device::kCpu}; }
  Device default_device() override { return {Device::kCpu}; }
  Device resolve(Device device) override { return device; }
  Object allocate(opsmith_view& view, const Request& request, bool& zeroed) override;

 private:
  PyObject* host_;
};

}  // namespace opsmith::python
