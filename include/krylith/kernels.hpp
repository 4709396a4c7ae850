#pragma once

// Passes, sums and loops that are written once and run on the host and on a GPU. A source file
// that nvcc compiles serves both; one that g++ compiles serves the host.

#include <krylith/kernels/array.hpp>
#include <krylith/kernels/elements.hpp>
#include <krylith/kernels/loop.hpp>
#include <krylith/kernels/number.hpp>
#include <krylith/kernels/passes.hpp>
#include <krylith/kernels/sums.hpp>
