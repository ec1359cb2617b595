// The calls that a composed op makes. They go through the ops' Python objects, as a user's would.
#pragma once

#include "python/invocation.h"

#include <forward_list>

namespace opsmith::python {

class Composition final : public core::Composer {
 public:
  // `library` is the Library that the composed op belongs to. Unless each call `records` its own
  // gradient, none is handed over.
  Composition(Invocation& invocation, PyObject* library, bool records)
      : invocation_(invocation), library_(library), records_(records) {}

  void call(bool built_in, const char* name, const char* overload, const opsmith_keyword* keywords,
            int count, const opsmith_view** results) override;
  void set_result(int result, const opsmith_view& tensor) override;

 private:
  // A result of one of the calls.
  struct Tensor {
    explicit Tensor(PyObject* array) : array(Py_NewRef(array)) {}

    Object array;
    Device device;
    opsmith_view view;
  };

  PyObject* find_op(bool built_in, const char* name, const char* overload) const;
  const Tensor* find_tensor(const opsmith_view& view) const;
  Object to_object(const opsmith_keyword& keyword) const;
  const opsmith_view& add_tensor(PyObject* array);

  Invocation& invocation_;
  PyObject* library_;
  bool records_;
  std::forward_list<Tensor> tensors_;
};

}  // namespace opsmith::python
