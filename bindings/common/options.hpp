#pragma once

#include "recipes/names.hpp"

namespace krylith::bindings {

/// The options of solvers and preconditioners, set by their names in C++.
struct Options {
    SolveOptions solve{};
    recipes::PreconditionerOptions preconditioner{};
    /// The preconditioner of a double-precision matrix works in single precision.
    bool single_precision = false;

    void set(const std::string& name, double value);
};

}  // namespace krylith::bindings
