#include "python/op.h"

#include <structmember.h>

#include <memory>
#include <new>

#include "core/error.h"
#include "python/invocation.h"

namespace opsmith::python {
namespace {

using core::Error;

struct Op {
  PyObject base;
  vectorcallfunc vectorcall;
  PyObject* attributes;
  PyObject* weak_references;
  PyObject* library;
  const std::vector<Overload>* overloads;
};

Op& as_op(PyObject* object) { return *reinterpret_cast<Op*>(object); }

// Turns what `step` throws into a Python error that names the op.
template <class Step>
PyObject* guarded(const Op& op, Step&& step) {
  const auto fail = [&op](PyObject* type, const char* message) {
    return PyErr_Format(type, "%s(): %s", op.overloads->front().op->name, message);
  };
  try {
    return step();
  } catch (const PythonError&) {
    return nullptr;
  } catch (const Error& error) {
    return fail(exception_type(error.status()), error.what());
  } catch (const std::bad_alloc&) {
    return fail(PyExc_MemoryError, "out of memory");
  } catch (const std::exception& error) {
    return fail(PyExc_RuntimeError, error.what());
  }
}

// Whether the invocation is bound, or wants the call handed over.
bool takes(Invocation& invocation, const Arguments& given, std::string* mismatch) {
  try {
    return invocation.bind(given, mismatch) || invocation.is_handed_over();
  } catch (const Error& error) {
    if (error.status() != OPSMITH_TYPE_ERROR) throw;
    if (mismatch) *mismatch = error.what();
    return false;
  }
}

// Binds the arguments once more, to say why each overload refuses them.
[[noreturn, gnu::noinline]] void refuse_arguments(const Op& op, Manner manner,
                                                  const Arguments& given) {
  std::string mismatches, shared;
  for (const Overload& overload : *op.overloads) {
    std::string mismatch;
    takes(*std::make_unique<Invocation>(overload, manner), given, &mismatch);
    shared = mismatches.empty() || mismatch == shared ? mismatch : "";
    mismatches.append("\n  ").append(overload.op->signature).append("\n    ").append(mismatch);
  }
  if (!shared.empty()) throw Error(OPSMITH_TYPE_ERROR, shared);
  throw Error(OPSMITH_TYPE_ERROR, "no overload takes these arguments" + mismatches);
}

// Gives `use` the first overload that takes the arguments.
template <class Use>
PyObject* with_first_match(const Op& op, Manner manner, const Arguments& given, Use&& use) {
  for (const Overload& overload : *op.overloads) {
    Invocation invocation(overload, manner);
    if (takes(invocation, given, nullptr)) return use(invocation, overload);
  }
  refuse_arguments(op, manner, given);
}

// A module of Python's that serves calls.
class Handler {
 public:
  explicit Handler(const char* module) : module_(module) {}

  PyObject* function() {
    if (!call_) call_ = Object(PyImport_ImportModule(module_)).attribute("call").release();
    return call_;
  }

 private:
  const char* module_;
  PyObject* call_ = nullptr;
};

Handler any_handler("opsmith.handover"), torch_handler("opsmith.torch");

// What its `call(op, args, kwargs)` gives, or nothing if that is NotImplemented.
Object hand_over(Handler& handler, Op& op, const Arguments& given) {
  const Object args(PyTuple_New(given.count)), kwargs(PyDict_New());
  for (Py_ssize_t index = 0; index < given.count; ++index) {
    PyTuple_SET_ITEM(args.get(), index, Py_NewRef(given.values[index]));
  }
  for (Py_ssize_t index = 0; given.keywords && index < PyTuple_GET_SIZE(given.keywords); ++index) {
    PyObject* name = PyTuple_GET_ITEM(given.keywords, index);
    if (PyDict_SetItem(kwargs.get(), name, given.values[given.count + index]) < 0) {
      throw PythonError{};
    }
  }
  Object result = call(handler.function(), {&op.base, args.get(), kwargs.get()});
  return result.get() == Py_NotImplemented ? Object() : std::move(result);
}

// It is not inlined, so that a direct call does not pay for its large frame.
[[gnu::noinline]] PyObject* dispatch(Op& op, const Arguments& given, bool may_hand_over) {
  Handler* handler = &any_handler;
  bool started = false;
  try {
    const auto run = [&](Invocation& invocation, const Overload&) -> PyObject* {
      if (invocation.is_handed_over()) {
        if (invocation.declining_library() == &torch_library) handler = &torch_handler;
        return nullptr;
      }
      started = true;
      invocation.run(op.library);
      return invocation.returned();
    };
    if (PyObject* result =
            with_first_match(op, {may_hand_over, /*records=*/may_hand_over}, given, run))
      return result;
  } catch (const Error&) {
    // What does not bind may yet be a library's that only Python knows, such as a JAX dtype.
    if (started || !may_hand_over) throw;
  }
  if (Object result = hand_over(*handler, op, given)) return result.release();
  return dispatch(op, given, false);
}

inline PyObject* call_by_shortest_way(Op& op, const Arguments& given, bool may_hand_over) {
  const Overload& first = op.overloads->front();
  if (first.direct.input_count() > 0 && given.count >= first.direct.input_count()) {
    if (PyObject* result = try_direct_call(first, given)) return result;
  }
  return dispatch(op, given, may_hand_over);
}

PyObject* vectorcall(PyObject* self, PyObject* const* arguments, size_t count, PyObject* keywords) {
  return guarded(as_op(self), [&] {
    return call_by_shortest_way(as_op(self), {arguments, PyVectorcall_NARGS(count), keywords},
                                true);
  });
}

// ---- What opsmith.overloads is built on: see _core.pyi ------------------------------------------

// The items of a tuple that has one for each parameter of the op's first overload.
PyObject* const* in_order(const Op& op, PyObject* arguments) {
  const int count = op.overloads->front().op->parameter_count;
  if (PyTuple_Check(arguments) && PyTuple_GET_SIZE(arguments) == count) {
    return PySequence_Fast_ITEMS(arguments);
  }
  throw Error(OPSMITH_TYPE_ERROR, "expected a tuple of " + std::to_string(count) + " arguments");
}

PyObject* run_in_order(PyObject* self, PyObject* args) {
  PyObject *arguments, *out, *like;
  if (!PyArg_UnpackTuple(args, "_run", 3, 3, &arguments, &out, &like)) return nullptr;
  const Op& op = as_op(self);
  return guarded(op, [&] {
    Invocation invocation(op.overloads->front(), {});
    invocation.bind_in_order(in_order(op, arguments), out, like);
    invocation.run(op.library);
    return invocation.written();
  });
}

PyObject* try_running(PyObject* self, PyObject* arguments) {
  return guarded(as_op(self), [&] {
    Object results = try_in_order(self, in_order(as_op(self), arguments), /*records=*/true);
    return results ? results.release() : Py_NewRef(Py_None);
  });
}

PyObject* resolve_variables(PyObject* self, PyObject* args) {
  PyObject *host, *arguments;
  if (!PyArg_UnpackTuple(args, "_variables", 2, 2, &host, &arguments)) return nullptr;
  const Op& op = as_op(self);
  return guarded(op, [&] {
    DescribedArrays described(host);
    Invocation invocation(op.overloads->front(), {false, false, &described});
    invocation.bind_in_order(in_order(op, arguments), nullptr, nullptr);
    return invocation.variables().release();
  });
}

PyObject* choose(PyObject* self, PyObject* const* values, Py_ssize_t count, PyObject* keywords) {
  const Op& op = as_op(self);
  return guarded(op, [&] {
    if (count == 0) throw Error(OPSMITH_TYPE_ERROR, "expected a host before the arguments");
    DescribedArrays described(values[0]);
    return with_first_match(op, {false, false, &described}, {values + 1, count - 1, keywords},
                            [](Invocation&, const Overload& overload) {
                              return PyUnicode_FromString(overload.op->overload);
                            });
  });
}

PyObject* list_entries(PyObject* self, PyObject*) {
  const Op& op = as_op(self);
  return guarded(op, [&] {
    Object entries(PyTuple_New(op.overloads->size()));
    Py_ssize_t index = 0;
    for (const Overload& overload : *op.overloads) {
      const opsmith_op& entry = *overload.op;
      PyTuple_SET_ITEM(entries.get(), index++,
                       checked(Py_BuildValue("(sssss)", entry.overload, entry.signature, entry.doc,
                                             entry.fingerprint, entry.description)));
    }
    return entries.release();
  });
}

// ---- The type -----------------------------------------------------------------------------------

PyObject* ask_module(const char* module, const char* function, PyObject* self) {
  return guarded(as_op(self), [&] {
    return call(Object(PyImport_ImportModule(module)).attribute(function).get(), {self}).release();
  });
}

PyObject* get_signature(PyObject* self, void*) {
  return ask_module("opsmith.signatures", "signature_of", self);
}

PyObject* reduce(PyObject* self, PyObject*) {
  return ask_module("opsmith.library", "reduce_op", self);
}

// With this, help() shows an op as a function. Like a built-in one, it does not bind.
PyObject* get_from_class(PyObject* self, PyObject*, PyObject*) { return Py_NewRef(self); }

PyObject* repr(PyObject* self) {
  const std::vector<Overload>& overloads = *as_op(self).overloads;
  const opsmith_op& first = *overloads.front().op;
  if (overloads.size() == 1) return PyUnicode_FromFormat("<opsmith op %s>", first.signature);
  return PyUnicode_FromFormat("<opsmith op %s, with %zu overloads>", first.name, overloads.size());
}

int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(as_op(self).attributes);
  Py_VISIT(as_op(self).library);
  if (!as_op(self).overloads) return 0;
  for (const Overload& overload : *as_op(self).overloads) {
    for (const Overload::Callee& callee : overload.callees) Py_VISIT(callee.op.get());
    for (const Overload::Plan& known : overload.plans) Py_VISIT(known.plan.get());
  }
  return 0;
}

// There is no tp_clear: any cycle passes through a dict, which has one.
void deallocate(PyObject* self) {
  PyObject_GC_UnTrack(self);
  Op& op = as_op(self);
  if (op.weak_references) PyObject_ClearWeakRefs(self);
  Py_XDECREF(op.attributes);
  Py_XDECREF(op.library);
  delete op.overloads;
  PyTypeObject* type = Py_TYPE(self);
  type->tp_free(self);
  Py_DECREF(type);
}

PyObject* make_type() {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(Op, vectorcall), READONLY, nullptr},
      {"__dictoffset__", T_PYSSIZET, offsetof(Op, attributes), READONLY, nullptr},
      {"__weaklistoffset__", T_PYSSIZET, offsetof(Op, weak_references), READONLY, nullptr},
      {"_library", T_OBJECT_EX, offsetof(Op, library), READONLY, nullptr},
      {}};
  static PyGetSetDef properties[] = {
      {"__dict__", PyObject_GenericGetDict, nullptr, nullptr, nullptr},
      {"__signature__", get_signature, nullptr, nullptr, nullptr},
      {}};
  // Like a function, an op is its own copy, so that a model that holds one can be copied.
  const PyCFunction itself = [](PyObject* self, PyObject*) { return Py_NewRef(self); };
  static PyMethodDef methods[] = {
      {"__copy__", itself, METH_NOARGS, nullptr},
      {"__deepcopy__", itself, METH_O, nullptr},
      {"__reduce__", reduce, METH_NOARGS, nullptr},
      {"_choose", as_method(choose), METH_FASTCALL | METH_KEYWORDS, nullptr},
      {"_entries", list_entries, METH_NOARGS, nullptr},
      {"_run", run_in_order, METH_VARARGS, nullptr},
      {"_try", try_running, METH_O, nullptr},
      {"_variables", resolve_variables, METH_VARARGS, nullptr},
      {}};
  static PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                                {Py_tp_repr, reinterpret_cast<void*>(repr)},
                                {Py_tp_descr_get, reinterpret_cast<void*>(get_from_class)},
                                {Py_tp_traverse, reinterpret_cast<void*>(traverse)},
                                {Py_tp_dealloc, reinterpret_cast<void*>(deallocate)},
                                {Py_tp_members, members},
                                {Py_tp_methods, methods},
                                {Py_tp_getset, properties},
                                {}};
  static PyType_Spec spec = {"opsmith._core.Op", sizeof(Op), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL |
                                 Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                             slots};
  return checked(PyType_FromSpec(&spec));
}

}  // namespace

PyObject* exception_type(opsmith_status status) {
  switch (status) {
    case OPSMITH_TYPE_ERROR:
      return PyExc_TypeError;
    case OPSMITH_VALUE_ERROR:
      return PyExc_ValueError;
    case OPSMITH_INDEX_ERROR:
      return PyExc_IndexError;
    case OPSMITH_ZERO_DIVISION_ERROR:
      return PyExc_ZeroDivisionError;
    case OPSMITH_MEMORY_ERROR:
      return PyExc_MemoryError;
    default:
      return PyExc_RuntimeError;
  }
}

PyObject* op_type() {
  static PyObject* const type = make_type();
  return type;
}

const Overload& first_overload(PyObject* op) { return as_op(op).overloads->front(); }

PyObject* call_inner(PyObject* op, const Arguments& given, bool records) {
  return guarded(as_op(op), [&] {
    if (first_overload(op).op->kind != OPSMITH_COMPOSE) {
      return call_by_shortest_way(as_op(op), given, records);
    }
    // On the heap, since it is large and composed ops nest.
    const auto invocation =
        std::make_unique<Invocation>(first_overload(op), Manner{records, records});
    if (std::string mismatch; !invocation->bind(given, &mismatch)) {
      if (!invocation->is_handed_over()) throw Error(OPSMITH_TYPE_ERROR, mismatch);
      return hand_over(torch_handler, as_op(op), given).release();
    }
    invocation->run(as_op(op).library);
    return invocation->returned();
  });
}

Object try_in_order(PyObject* op, PyObject* const* arguments, bool records) {
  bool declined = false;
  PyObject* results = guarded(as_op(op), [&]() -> PyObject* {
    Invocation invocation(first_overload(op), {/*may_hand_over=*/true, records});
    if ((declined = !invocation.try_binding(arguments))) return nullptr;
    invocation.run(as_op(op).library);
    return invocation.written();
  });
  return declined ? Object() : Object(results);
}

Object new_op(PyObject* library, const std::vector<const opsmith_op*>& entries) {
  auto overloads = std::make_unique<std::vector<Overload>>();
  for (const opsmith_op* entry : entries) overloads->emplace_back(*entry);
  Object object(PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(op_type()), 0));
  Op& op = as_op(object.get());
  op.vectorcall = vectorcall;
  op.library = Py_NewRef(library);
  op.overloads = overloads.release();
  return object;
}

}  // namespace opsmith::python
