#pragma once

// Eigen's objects to a device and back, `solve` and `build` for them, our solvers behind Eigen's
// interface, and our operators inside Eigen's solvers.

#include <krylith/eigen/convert.hpp>
#include <krylith/eigen/direct.hpp>
#include <krylith/eigen/operator.hpp>
#include <krylith/eigen/solve.hpp>
#include <krylith/eigen/solvers.hpp>
