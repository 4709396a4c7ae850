#pragma once

#include "bindings/petsc/calls.hpp"

namespace krylith::petsc {

/// Our copy of an assembled matrix.
class Mirror {
public:
    enum class Change { none, values, pattern };

    Mirror(const mpi::Communicator& ranks, Mat source);

    const mpi::Matrix<PetscScalar>& matrix() const { return matrix_; }
    /// Takes over what has changed on any rank, in `source` or by its being another matrix.
    Change follow(Mat source);

private:
    struct Stamp {
        PetscObjectId id;
        PetscObjectState pattern, values;
    };
    static Stamp stamp_of(Mat source);

    Stamp stamp_;
    mpi::Matrix<PetscScalar> matrix_;
};

}  // namespace krylith::petsc
