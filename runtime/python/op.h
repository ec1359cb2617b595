// The Python object of an op: a vectorcall over its overloads.
#pragma once

#include "python/arrays.h"

#include <vector>

namespace opsmith::python {

PyObject* exception_type(opsmith_status status);

// The type opsmith._core.Op, as a borrowed reference.
PyObject* op_type();

const Overload& first_overload(PyObject* op);

// A composed op's vectorcall of another. It is never handed over to Python, unless it `records`.
PyObject* call_inner(PyObject* op, const Arguments& given, bool records);

// Runs the first overload on a value for each parameter, and gives a tuple of all that it wrote. It
// gives nothing where Invocation::try_binding says no.
Object try_in_order(PyObject* op, PyObject* const* arguments, bool records);

// An op that tries `overloads` in order. `library` is the Library that it belongs to.
Object new_op(PyObject* library, const std::vector<const opsmith_op*>& overloads);

}  // namespace opsmith::python
