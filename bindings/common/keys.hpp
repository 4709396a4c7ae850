#pragma once

#include <krylith/eigenpairs.hpp>
#include <krylith/kind.hpp>

namespace krylith::bindings {

/// Options by name. Each goes wherever the config has its key, and is otherwise left out.
using Keys = std::map<std::string, Config::Value>;

/// Refuses a name that no kind has, and a fraction for a count. The rest is checked on use.
void require_key(const std::string& name, double value);

Config with_keys(Config config, const Keys& keys);

/// For a preconditioner that is made by itself, `single_precision` applies whatever its kind.
Config preconditioner_with_keys(const Config& config, Keys keys);

/// Refuses any key but those of `Tolerances`.
Tolerances tolerances_of(const Keys& keys);

/// The keys of the stop rule go to the eigenpairs, and the others into the config. With `is_given`,
/// the input `preconditioner` is an operator of the caller's.
EigenOptions eigen_options_of(const std::string& which, double shift, const Config& config,
                              Keys keys, bool is_given);

/// The solver around an operator of the caller's, which goes into the inputs.
template <Scalar T>
Config with_given(const Config& solver, const Operator<T>& preconditioner, Inputs& inputs) {
    const std::string own = solver.child("pc").kind();
    if (own != "auto" && own != "none" && !detail::takes_input(solver, "preconditioner"))
        detail::refuse("the config has the preconditioner ", own, ", and another one was given");
    inputs.set("preconditioner", preconditioner);
    return detail::takes_input(solver, "preconditioner") ? solver
                                                         : solver.with_child("pc", "given");
}

}  // namespace krylith::bindings
