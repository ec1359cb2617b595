#include "python/torch_state.h"

namespace opsmith::python {

Question::Question(const Object& owner, const char* name)
    : object_(owner.attribute(name).release()) {
  const PyMethodDef* method = nullptr;
  if (PyCFunction_Check(object_)) {
    method = reinterpret_cast<PyCFunctionObject*>(object_)->m_ml;
  } else if (Py_IS_TYPE(object_, &PyMethodDescr_Type)) {
    method = reinterpret_cast<PyMethodDescrObject*>(object_)->d_method;
  } else if (Py_IS_TYPE(object_, &PyGetSetDescr_Type)) {
    getter_ = reinterpret_cast<PyGetSetDescrObject*>(object_)->d_getset;
  }
  if (method && method->ml_flags == METH_NOARGS) function_ = method->ml_meth;
}

TorchState::TorchState(const Object& torch)
    : TorchState(torch, torch.attribute("_C"), torch.attribute("Tensor")) {}

TorchState::TorchState(const Object& torch, const Object& internals, const Object& tensor_type)
    : has_function_mode(internals, "_is_torch_function_mode_enabled"),
      has_autocast(internals, "_is_any_autocast_enabled"),
      is_grad_enabled(torch, "is_grad_enabled"),
      requires_grad(tensor_type, "requires_grad"),
      is_neg(tensor_type, "is_neg"),
      observers_{{internals, "_len_torch_dispatch_stack"},
                 {internals, "_are_functorch_transforms_active"},
                 {internals, "_is_tracing"},
                 {internals.attribute("_autograd"), "_profiler_enabled"}},
      forward_ad_(torch.attribute("autograd").attribute("forward_ad").release()),
      current_level_(intern("_current_level")) {}

bool TorchState::is_unobserved() const {
  if (has_function_mode()) return false;
  for (const Question& is_active : observers_) {
    if (is_active()) return false;
  }
  // No dispatch key tells of forward mode.
  return to_int(Object(PyObject_GetAttr(forward_ad_, current_level_))) < 0;
}

}  // namespace opsmith::python
