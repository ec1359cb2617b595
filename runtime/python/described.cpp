#include "python/described.h"

#include "core/error.h"
#include "python/values.h"

namespace opsmith::python {
namespace {

opsmith_dtype to_dtype(const Object& object) {
  ArrayLibrary* library;
  const std::optional<opsmith_dtype> dtype = parse_dtype(object.get(), library);
  if (!dtype) refuse_dtype(to_text(object.get()));
  return *dtype;
}

core::Promotion promotion_of(PyObject* host) {
  return is_true(attribute(host, "tiered")) ? core::Promotion::kPyTorch : core::Promotion::kNumPy;
}

}  // namespace

DescribedArrays::DescribedArrays(PyObject* host)
    : ArrayLibrary("described", promotion_of(host)), host_(host) {}

bool DescribedArrays::owns(PyObject* object) const {
  static PyObject* const owns = intern("owns");
  return is_true(Object(PyObject_CallMethodOneArg(host_, owns, object)));
}

Object DescribedArrays::read(PyObject* array, Access, opsmith_view& view, Device& device) {
  static PyObject *const dtype_of = intern("dtype_of"), *const is_weak = intern("is_weak");
  view.dtype = to_dtype(Object(PyObject_CallMethodOneArg(host_, dtype_of, array)));
  view.ndim = !is_true(Object(PyObject_CallMethodOneArg(host_, is_weak, array)));
  device = {Device::kCpu};
  return {};
}

opsmith_dtype DescribedArrays::default_float() {
  return to_dtype(attribute(host_, "default_float"));
}

Object DescribedArrays::allocate(opsmith_view&, const Request&, bool&) {
  throw core::Error(OPSMITH_RUNTIME_ERROR, "a call on described arrays cannot run");
}

}  // namespace opsmith::python
