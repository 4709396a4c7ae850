#pragma once

#include <krylith/petsc.hpp>

// Between PETSc's error codes and vectors, and ours.
namespace krylith::petsc {

/// PETSc has printed its own message.
struct Failed {
    PetscErrorCode code;
};

inline void call(PetscErrorCode code) {
    if (code != 0) throw Failed{code};
}

template <class Object>
MPI_Comm comm_of(Object object) {
    return PetscObjectComm(reinterpret_cast<PetscObject>(object));
}

/// No exception may cross PETSc's C.
template <class Work>
PetscErrorCode guarded(const Work& work) noexcept {
    try {
        work();
    } catch (const Failed& failed) {
        return failed.code;
    } catch (const std::exception& error) {
        SETERRQ(PETSC_COMM_SELF, PETSC_ERR_LIB, "Krylith: %s", error.what());
    }
    return {};
}

inline void upload_vec(Vec from, const View<PetscScalar>& to) {
    const PetscScalar* values = nullptr;
    call(VecGetArrayRead(from, &values));
    upload(values, to.rows(), to);
    call(VecRestoreArrayRead(from, &values));
}

inline void download_vec(const View<const PetscScalar>& from, Vec to) {
    PetscScalar* values = nullptr;
    call(VecGetArrayWrite(to, &values));
    download(from, values, from.rows());
    call(VecRestoreArrayWrite(to, &values));
}

}  // namespace krylith::petsc
