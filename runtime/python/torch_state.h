// Asks PyTorch what has to see an op. Every call asks, so each question takes the shortest way.
#pragma once

#include "python/object.h"

namespace opsmith::python {

// A function or a property's getter that gives a truth. One written in C is entered directly.
class Question {
 public:
  Question() = default;
  // It keeps the attribute for good.
  Question(const Object& owner, const char* name);

  bool operator()() const {
    if (function_) return is_true(Object(function_(PyCFunction_GET_SELF(object_), nullptr)));
    return is_true(call(object_));
  }

  // For an attribute of a type, about an instance of that type.
  bool operator()(PyObject* instance) const {
    if (getter_) return is_true(Object(getter_->get(instance, getter_->closure)));
    if (function_) return is_true(Object(function_(instance, nullptr)));
    if (PyCallable_Check(object_)) return is_true(call(object_, {instance}));
    return is_true(Object(PyObject_CallMethod(object_, "__get__", "O", instance)));
  }

 private:
  PyObject* object_ = nullptr;
  PyCFunction function_ = nullptr;
  const PyGetSetDef* getter_ = nullptr;
};

class TorchState {
 public:
  explicit TorchState(const Object& torch);

  // Whether no mode, transform, tracer or profiler is active, and nor is forward mode.
  bool is_unobserved() const;

  const Question has_function_mode, has_autocast, is_grad_enabled;
  // About a tensor.
  const Question requires_grad, is_neg;

 private:
  TorchState(const Object& torch, const Object& internals, const Object& tensor_type);

  const Question observers_[4];
  PyObject *forward_ad_, *current_level_;
};

}  // namespace opsmith::python
