#include "python/torch_node.h"

#include <algorithm>

#include "core/layout.h"
#include "python/op.h"
#include "python/torch.h"

namespace opsmith::python {
namespace {

// The fields of autograd.py's _Plan and _Call, and of gradients.py's Step.
enum PlanField { kApply, kWanted, kSaved, kSteps, kGeneralPass };
enum CallField { kPlan, kArguments, kResults };
enum StepField { kOp, kCotangents, kGradients };
enum GradientField { kResult, kParameter, kTwin };

PyObject* item(PyObject* tuple, Py_ssize_t index) { return PyTuple_GET_ITEM(tuple, index); }
int int_item(PyObject* tuple, Py_ssize_t index) {
  return static_cast<int>(PyLong_AsLongLong(item(tuple, index)));
}
int length(PyObject* tuple) { return static_cast<int>(PyTuple_GET_SIZE(tuple)); }

Object tuple_of(PyObject* const* items, int count) {
  Object tuple(PyTuple_New(count));
  for (int index = 0; index < count; ++index) {
    PyTuple_SET_ITEM(tuple.get(), index, Py_NewRef(items[index]));
  }
  return tuple;
}

// Attributes of a node.
struct {
  PyObject *call, *to_save, *saved_tensors, *materialize_grads;
} names;

Object outline_of(const opsmith_view& view) {
  return Object(PyTuple_Pack(2, int_tuple(view.shape, view.ndim).get(), torch_dtype(view.dtype)));
}

// ---- Forward ------------------------------------------------------------------------------------

// What `forward` is to put on its node. As arguments of `apply`, each would cost a slow type check.
struct Recording {
  PyObject *call, *saved, *results;
};

thread_local const Recording* current_recording = nullptr;

PyObject* forward(PyObject*, PyObject* const* arguments, Py_ssize_t count) {
  const Recording* recording = current_recording;
  if (!recording || count == 0) return PyErr_Format(PyExc_TypeError, "no call is being recorded");
  PyObject* node = arguments[0];
  if (PyObject_SetAttr(node, names.call, recording->call) < 0 ||
      PyObject_SetAttr(node, names.materialize_grads, Py_False) < 0 ||
      (length(recording->saved) && PyObject_SetAttr(node, names.to_save, recording->saved) < 0)) {
    return nullptr;
  }
  return Py_NewRef(recording->results);
}

// The cotangent of a lone result is never absent where it is needed.
Object outlines_of_several(PyObject* results) {
  if (length(results) == 1) return Object(Py_NewRef(Py_None));
  Object outlines(PyTuple_New(length(results)));
  for (int index = 0; index < length(results); ++index) {
    PyObject* result = item(results, index);
    opsmith_view view;
    Device device;
    if (result != Py_None) torch_library.read_result(result, view, device);
    PyTuple_SET_ITEM(outlines.get(), index,
                     result == Py_None ? Py_NewRef(Py_None) : outline_of(view).release());
  }
  return outlines;
}

// ---- Backward -----------------------------------------------------------------------------------

bool read_shape_and_dtype(PyObject* object, opsmith_view& view) {
  if (is_outline(object)) {
    read_outline(object, view);
    return true;
  }
  if (!torch_library.serves(object)) return false;
  Device device;
  torch_library.read_result(object, view, device);
  return true;
}

bool are_alike(PyObject* one, PyObject* other) {
  opsmith_view first, second;
  return read_shape_and_dtype(one, first) && read_shape_and_dtype(other, second) &&
         first.dtype == second.dtype && core::same_shape(first, second);
}

// Follows a plan's steps.
class BackwardPass {
 public:
  BackwardPass(PyObject* call, PyObject* saved, PyObject* const* cotangents)
      : plan_(item(call, kPlan)),
        parameter_count_(length(item(call, kArguments))),
        cotangents_(cotangents),
        gradients_(PyTuple_New(length(item(plan_, kWanted)))) {
    for (int index = 0, next = 0; index < parameter_count_; ++index) {
      PyObject* kept = item(item(call, kArguments), index);
      arguments_[index] = kept == Py_Ellipsis ? item(saved, next++) : kept;
    }
  }

  // The wanted gradients, or nothing if the pass is Python's after all.
  Object run() {
    PyObject* steps = item(plan_, kSteps);
    for (int index = 0; index < length(steps); ++index) {
      if (!take(item(steps, index))) return {};
    }
    return std::move(gradients_);
  }

 private:
  bool take(PyObject* step) {
    PyObject *taken = item(step, kCotangents), *gradients = item(step, kGradients);
    int count = parameter_count_;
    for (int index = 0; index < length(taken); ++index) {
      arguments_[count++] = cotangents_[int_item(taken, index)];
    }
    // By gradient, the argument that it equals or, from ~0 down, the result that holds it.
    int sources[OPSMITH_MAX_RESULTS];
    int bits = 0;
    for (int index = 0; index < length(gradients); ++index) {
      sources[index] = source_of(gradients, index);
      if (sources[index] < 0) bits |= 1 << ~sources[index];
    }
    Object results;
    if (bits) {
      if (item(step, kOp) == Py_None) return false;
      const Object wanted(PyLong_FromLong(bits));
      arguments_[count] = wanted.get();
      if (!(results = try_in_order(item(step, kOp), arguments_, /*records=*/false))) return false;
    }
    for (int index = 0; index < length(gradients); ++index) {
      const int source = sources[index];
      set_gradient(int_item(item(gradients, index), kParameter),
                   source < 0 ? item(results.get(), ~source) : arguments_[source]);
    }
    return true;
  }

  int source_of(PyObject* gradients, int index) const {
    PyObject* gradient = item(gradients, index);
    const int computed = ~int_item(gradient, kResult);
    if (item(gradient, kTwin) == Py_None) return computed;
    PyObject* owner = arguments_[int_item(gradient, kParameter)];
    const int twin = int_item(gradient, kTwin);
    if (twin < 0) return are_alike(owner, arguments_[~twin]) ? ~twin : computed;
    for (int other = 0; other < index; ++other) {
      if (int_item(item(gradients, other), kResult) == twin &&
          are_alike(owner, arguments_[int_item(item(gradients, other), kParameter)])) {
        return source_of(gradients, other);
      }
    }
    return computed;
  }

  void set_gradient(int parameter, PyObject* gradient) {
    int place = 0;
    while (int_item(item(plan_, kWanted), place) != parameter) ++place;
    PyTuple_SET_ITEM(gradients_.get(), place, Py_NewRef(gradient));
  }

  PyObject* const plan_;
  const int parameter_count_;
  PyObject* const* const cotangents_;
  Object gradients_;
  // The call's, and then those that a step adds.
  PyObject* arguments_[OPSMITH_MAX_PARAMETERS + OPSMITH_MAX_RESULTS];
};

// A node that saved nothing can run again without `retain_graph`, as a native one can.
Object unpack_saved(PyObject* node, PyObject* kept) {
  PyObject** values = PySequence_Fast_ITEMS(kept);
  const bool has_saved = std::count(values, values + length(kept), Py_Ellipsis) > 0;
  return Object(has_saved ? PyObject_GetAttr(node, names.saved_tensors) : PyTuple_New(0));
}

// Takes the node, and then a cotangent or None for each result.
PyObject* backward(PyObject*, PyObject* const* arguments, Py_ssize_t count) try {
  if (count == 0) return PyErr_Format(PyExc_TypeError, "expected a node");
  const Object kept(PyObject_GetAttr(arguments[0], names.call));
  PyObject *plan = item(kept.get(), kPlan), *made = item(kept.get(), kResults);
  const int result_count = made == Py_None ? 1 : length(made);
  if (count - 1 != result_count) {
    return PyErr_Format(PyExc_TypeError, "expected %d cotangents", result_count);
  }
  // Only once, as a checkpoint refuses to unpack a tensor twice.
  const Object saved = unpack_saved(arguments[0], item(kept.get(), kArguments));
  PyObject* const* cotangents = arguments + 1;
  const bool has_any = std::count(cotangents, cotangents + result_count, Py_None) < result_count;
  if (item(plan, kSteps) != Py_None && has_any && !is_grad_enabled()) {
    if (Object gradients = BackwardPass(kept.get(), saved.get(), cotangents).run()) {
      return gradients.release();
    }
  }
  return call(item(plan, kGeneralPass),
              {kept.get(), saved.get(), tuple_of(cotangents, result_count).get()})
      .release();
} catch (const PythonError&) {
  return nullptr;
} catch (const core::Error& error) {
  return PyErr_Format(exception_type(error.status()), "%s", error.what());
}

}  // namespace

PyObject* find_plan(const Overload& overload, PyObject* library, uint64_t wanted) {
  for (const Overload::Plan& known : overload.plans) {
    if (known.wanted == wanted) return known.plan.get();
  }
  const Object module(PyImport_ImportModule("opsmith.torch.autograd"));
  Object plan(PyObject_CallMethod(module.get(), "plan_eager_node", "OssK", library,
                                  overload.op->name, overload.op->overload,
                                  static_cast<unsigned long long>(wanted)));
  overload.plans.push_back({wanted, std::move(plan)});
  return overload.plans.back().plan.get();
}

Object record(const Invocation& invocation, PyObject* plan, PyObject* results) {
  const int count = invocation.parameter_count();
  const uint64_t saved_bits = PyLong_AsUnsignedLongLong(item(plan, kSaved));
  const Object arguments(PyTuple_New(count));
  PyObject *inputs[OPSMITH_MAX_PARAMETERS], *saved[OPSMITH_MAX_PARAMETERS];
  int input_count = 0, saved_count = 0;
  for (int index = 0; index < count; ++index) {
    Object value = invocation.value_of(index);
    if (const opsmith_view* view = invocation.array_view(index)) {
      if (invocation.wanted() >> index & 1) inputs[input_count++] = value.get();
      const bool is_saved = saved_bits >> index & 1;
      if (is_saved) saved[saved_count++] = value.get();
      value = is_saved ? Object(Py_NewRef(Py_Ellipsis)) : outline_of(*view);
    }
    PyTuple_SET_ITEM(arguments.get(), index, value.release());
  }
  const Object call(PyTuple_Pack(3, plan, arguments.get(), outlines_of_several(results).get()));
  const Object to_save = tuple_of(saved, saved_count);
  const Recording recording{call.get(), to_save.get(), results};
  // Any allocation may run a finaliser, and so another op.
  const Recording* outer = std::exchange(current_recording, &recording);
  PyObject* outputs = PyObject_Vectorcall(item(plan, kApply), inputs, input_count, nullptr);
  current_recording = outer;
  return Object(outputs);
}

void read_outline(PyObject* outline, opsmith_view& view) {
  static constexpr core::Element kZero{};
  PyObject* shape = length(outline) == 2 ? item(outline, 0) : Py_None;
  const bool has_shape = PyTuple_Check(shape) && length(shape) <= OPSMITH_MAX_DIMS;
  const auto dtype = has_shape ? torch_library.parse_dtype(item(outline, 1)) : std::nullopt;
  if (!dtype) throw core::Error(OPSMITH_TYPE_ERROR, "is not a shape and a dtype");
  view.data = const_cast<char*>(kZero.bytes);
  view.dtype = *dtype;
  view.ndim = length(shape);
  for (int dim = 0; dim < view.ndim; ++dim) {
    view.shape[dim] = to_int(Object(Py_NewRef(item(shape, dim))));
    view.strides[dim] = 0;
  }
}

void bind_node(PyObject* module) {
  names = {intern("call"), intern("to_save"), intern("saved_tensors"), intern("materialize_grads")};
  static PyMethodDef methods[] = {{"node_forward", as_method(forward), METH_FASTCALL, nullptr},
                                  {"node_backward", as_method(backward), METH_FASTCALL, nullptr}};
  const Object first(PyCFunction_New(&methods[0], nullptr));
  const Object second(PyInstanceMethod_New(Object(PyCFunction_New(&methods[1], nullptr)).get()));
  if (PyModule_AddObjectRef(module, methods[0].ml_name, first.get()) < 0 ||
      PyModule_AddObjectRef(module, methods[1].ml_name, second.get()) < 0) {
    throw PythonError{};
  }
}

}  // namespace opsmith::python
