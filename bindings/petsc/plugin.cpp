#include <krylith/petsc.hpp>

/// PETSc calls this when -dll_append loads the library, and finds it by the file's name.
extern "C" PetscErrorCode PetscDLLibraryRegister_krylith_pc() {
    return krylith::petsc::register_pc();
}
