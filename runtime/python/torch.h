// What the rest of the module asks of PyTorch, beyond its ArrayLibrary.
#pragma once

#include "python/arrays.h"

namespace opsmith::python {

// These two need the library to be attached. The first gives a borrowed reference.
PyObject* torch_dtype(opsmith_dtype dtype);
bool is_grad_enabled();

// Lets torch.compile see into the call of an op.
void show_calls_to_dynamo();

}  // namespace opsmith::python
