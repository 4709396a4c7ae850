#pragma once

#include "bindings/petsc/calls.hpp"

// What a PETSc program has told PETSc about its problem.
namespace krylith::petsc {

/// From `PCSetCoordinates`: this rank's points, one after the other.
struct Points {
    Index dimensions = 0;
    std::vector<double> values{};
};

/// The matrix's null space and near-null space, and the points. A is our copy of the matrix.
Inputs inputs_of(Mat matrix, const Operator<PetscScalar>& A, const Points& points);

/// Differs whenever `inputs_of` or `left_null_space_of` would find other vectors, or a null space
/// that is no longer one.
std::vector<PetscObjectId> signature_of_null_spaces(Mat matrix, const Operator<PetscScalar>& A);

/// The matrix's transposed null space, or else its null space if that is one too. Orthonormal.
std::optional<MultiVector<PetscScalar>> left_null_space_of(Mat matrix,
                                                           const Operator<PetscScalar>& A);

/// The matrix's block size is the default of the keys that count a node's unknowns.
Config with_block_size(Config config, Mat matrix);

/// Removes the warnings that those went unused, since the user did not give them to us.
void excuse_unused(const Config& asked, Report& report);

}  // namespace krylith::petsc
