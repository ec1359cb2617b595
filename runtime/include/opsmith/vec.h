// Vec<T, N> and Mask<W, N>, with the operations of scalar.h under the same names and with the same
// bits. Lanes are private, and an operation that a type lacks does not compile.
#pragma once

#include <opsmith/vec_arithmetic.h>
#include <opsmith/vec_cast.h>
#include <opsmith/vec_division.h>
#include <opsmith/vec_memory.h>
