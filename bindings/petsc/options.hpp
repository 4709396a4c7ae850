#pragma once

#include "bindings/petsc/calls.hpp"

namespace krylith::petsc {

/// What PETSc's database has said of one PC. An empty text was not given.
struct Options {
    std::string config, method, preconditioner, device;
    Tolerances own;

    /// With `needs_solver`, a config that names only a preconditioner gets a method around it.
    Config to_config(bool needs_solver) const;
    bool has_own_stop_rule() const { return own.rtol || own.max_iterations; }
    /// No option says what the PC should be.
    bool is_left_open() const {
        return !has_own_stop_rule() && config.empty() && method.empty() && preconditioner.empty();
    }
    bool operator==(const Options&) const = default;

    /// Takes over those that are given, and lists all for -help. `items` is PETSc's state of such a
    /// reading, whose type has changed between its releases.
    PetscErrorCode read(void* items);
    /// The same outside `PCSetFromOptions`.
    PetscErrorCode read_for(PC pc);
};

}  // namespace krylith::petsc
