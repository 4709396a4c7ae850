#include "bindings/petsc/options.hpp"

#include <petsc/private/pcimpl.h>

namespace krylith::petsc {
namespace {

template <class Items>
Items second_argument(PetscErrorCode (*)(PC, Items));
using Items = decltype(second_argument(_PCOps{}.setfromoptions));

void read_text(Items PetscOptionsObject, const char* name, const char* help, const char* usual,
               std::string& value) {
    // One character more than a config may have, so that a longer one is refused and not cut.
    char text[Config::max_length + 2] = "";
    PetscBool given = PETSC_FALSE;
    call(PetscOptionsString(name, help, "", value.empty() ? usual : value.c_str(), text,
                            sizeof text, &given));
    if (given == PETSC_TRUE) value = text;
}

}  // namespace

Config Options::to_config(bool needs_solver) const {
    if (config.empty()) {
        return Config(method.empty() ? "auto" : method)
            .with_child("pc", preconditioner.empty() ? "auto" : preconditioner);
    }
    if (!method.empty() || !preconditioner.empty())
        detail::refuse("-pc_krylith_config excludes -pc_krylith_solver and -pc_krylith_precond");
    return needs_solver ? detail::as_solver(config) : Config(config);
}

PetscErrorCode Options::read(void* items) {
    // PETSc's macros expect this name.
    const auto PetscOptionsObject = static_cast<Items>(items);
    PetscFunctionBegin;
    PetscOptionsHeadBegin(PetscOptionsObject, "Krylith options");
    PetscCall(guarded([&] {
        read_text(PetscOptionsObject, "-pc_krylith_config",
                  "A solver or a preconditioner, such as cg(pc=amg)", "auto", config);
        read_text(PetscOptionsObject, "-pc_krylith_solver", "A method, in place of a config",
                  "auto", method);
        read_text(PetscOptionsObject, "-pc_krylith_precond", "Its preconditioner", "auto",
                  preconditioner);
        read_text(PetscOptionsObject, "-pc_krylith_device", "auto, host, cuda or cuda:N", "auto",
                  device);
        auto rtol = static_cast<PetscReal>(own.rtol.value_or(detail::default_rtol<PetscScalar>));
        auto limit = static_cast<PetscInt>(own.max_iterations.value_or(PETSC_DEFAULT));
        PetscBool given = PETSC_FALSE;
        call(PetscOptionsReal("-pc_krylith_rtol", "The tolerance of a solve inside PCApply", "",
                              rtol, &rtol, &given));
        if (given == PETSC_TRUE) own.rtol = rtol;
        call(PetscOptionsInt("-pc_krylith_max_it", "The most iterations of such a solve", "", limit,
                             &limit, &given));
        if (given == PETSC_TRUE) own.max_iterations = limit;
    }));
    PetscOptionsHeadEnd();
    PetscFunctionReturn(PetscErrorCode{});
}

PetscErrorCode Options::read_for(PC pc) {
    PetscFunctionBegin;
    PetscObjectOptionsBegin(reinterpret_cast<PetscObject>(pc));
    PetscCall(read(PetscOptionsObject));
    PetscOptionsEnd();
    PetscFunctionReturn(PetscErrorCode{});
}

}  // namespace krylith::petsc
