// Element types, and the operations that generated code applies to one element at a time.
// Shared by CPU kernels, the core and CUDA. vec.h gives the same names to vectors.
#pragma once

#include <opsmith/scalar_arithmetic.h>
#include <opsmith/scalar_cast.h>
#include <opsmith/scalar_types.h>
