#include "cli/solver_flags.hpp"

#include <krylith/kind.hpp>

namespace krylith::cli {
namespace {

std::vector<std::string> names_of_kinds(const std::function<bool(const detail::KindInfo&)>& test) {
    std::vector<std::string> names;
    for (const detail::KindInfo* kind : detail::all_kinds()) {
        if (test(*kind)) names.push_back(kind->name);
    }
    return names;
}

}  // namespace

bool SolverFlags::is_direct() const { return !solver.empty() && detail::is_factorization(solver); }

Config SolverFlags::to_config() const {
    if (is_direct() &&
        !(inner.empty() && (precond.empty() || precond == "none" || precond == "auto")))
        detail::refuse("--solver ", solver, " takes no --precond and no --inner");
    if (mixed && precond == "none" && inner.empty() && !is_direct())
        detail::refuse("--mixed needs a preconditioner or an --inner solver");
    Config pc(is_direct() ? solver : precond.empty() ? "auto" : precond);
    if (!inner.empty()) {
        pc = Config(inner)
                 .with_child("pc", pc)
                 .with_value("rtol", inner_rtol.value_or(1e-2))
                 .with_value("max_iterations", inner_iterations.value_or(100));
    }
    if (mixed) pc = Config("single").with_child("inner", pc);
    Config whole =
        !config.empty()
            ? detail::as_solver(config)
            : Config(solver.empty() || is_direct() ? "auto" : solver).with_child("pc", pc);
    for (const Key& key : keys) whole = detail::with_key_throughout(whole, key.name, key.value);
    return whole;
}

Index SolverFlags::whole_key(const std::string& name, Index usual) const {
    for (const Key& key : keys) {
        if (key.name == name) return std::get<Index>(key.value);
    }
    return std::get<Index>(detail::find_key_throughout(to_config(), name).value_or(usual));
}

std::vector<std::string> solver_names(bool with_direct) {
    return names_of_kinds([&](const detail::KindInfo& kind) {
        return kind.is_exact || kind.name == "auto" ? with_direct : kind.is_method;
    });
}

std::vector<std::string> preconditioner_names() {
    return names_of_kinds([](const detail::KindInfo& kind) {
        return kind.name == "auto" ||
               (!detail::is_solver(kind.name) && kind.name != "single" && kind.name != "given");
    });
}

}  // namespace krylith::cli
