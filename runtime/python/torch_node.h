// The node that an eager call leaves in autograd's graph, and its first-order backward pass.
// opsmith/torch/autograd.py plans both, and serves every backward pass that this one declines.
#pragma once

#include "python/invocation.h"

namespace opsmith::python {

// A borrowed plan for the gradients of the parameters whose bits `wanted` has. It is None for a
// composed op whose own calls are to be recorded.
PyObject* find_plan(const Overload& overload, PyObject* library, uint64_t wanted);

// Makes `results`, a tuple of all that the call wrote, the outputs of a new node, and returns them.
Object record(const Invocation& invocation, PyObject* plan, PyObject* results);

// An outline is the pair of a shape and a dtype that is kept of a tensor whose elements are not.
inline bool is_outline(PyObject* object) { return PyTuple_CheckExact(object); }

// Shows it as zeros, in the host's memory.
void read_outline(PyObject* outline, opsmith_view& view);

// Adds the node's two methods to the extension module.
void bind_node(PyObject* module);

}  // namespace opsmith::python
