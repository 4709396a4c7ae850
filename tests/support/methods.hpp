#pragma once

#include <algorithm>

#include <krylith/kind.hpp>
#include <krylith/krylith.hpp>

// The tests loop over the table of kinds, so a new method or preconditioner joins them by itself.
namespace krylith::test {

/// Without those that tests add, whose names start with "test-".
inline std::vector<const detail::KindInfo*> library_kinds() {
    std::vector<const detail::KindInfo*> kinds = detail::all_kinds();
    std::erase_if(kinds, [](const auto* kind) { return kind->name.starts_with("test-"); });
    return kinds;
}

template <template <Scalar> class Method, Scalar T>
Solver<T> make_method(const Operator<T>& A, const std::optional<Operator<T>>& preconditioner,
                      const SolveOptions& options) {
    return preconditioner ? Method<T>(A, *preconditioner, options) : Method<T>(A, options);
}

template <Scalar T>
struct NamedMethod {
    const char* name;
    typename Kind<T>::MethodBuilder make;
    bool needs_hermitian, needs_definite;
};

template <Scalar T>
std::vector<NamedMethod<T>> methods() {
    std::vector<NamedMethod<T>> all;
    for (const detail::KindInfo* kind : library_kinds()) {
        if (!kind->is_method || kind->is_exact) continue;
        all.push_back({kind->name.c_str(), detail::typed_kind<T>(kind->name).method_builder(),
                       kind->needs.hermitian, kind->needs.definite});
    }
    return all;
}

template <Scalar T>
struct NamedPreconditioner {
    std::string name;
    std::function<Operator<T>(const Matrix<T>& A)> make;
    bool hermitian;
};

/// Those that approximate from the entries alone, with keys that suit the tests' small matrices.
template <Scalar T>
std::vector<NamedPreconditioner<T>> preconditioners() {
    std::vector<NamedPreconditioner<T>> all;
    for (const detail::KindInfo* kind : library_kinds()) {
        const bool has_children = std::ranges::count(kind->keys, detail::KeyInfo::Type::child,
                                                     &detail::KeyInfo::type) > 0;
        if (!(kind->needs.entries || kind->needs.diagonal) || kind->is_exact || has_children)
            continue;
        const auto add = [&](const std::string& suffix, int sweeps) {
            Config config(kind->name);
            if (kind->find("colours") != nullptr) config = config.with_value("colours", sweeps > 0);
            for (const auto& [key, value] :
                 {std::pair("block_size", kind->name == "block-jacobi" ? 3 : 0),
                  {"coarsest_rows", 6},
                  {"sweeps", sweeps}})
                config = detail::with_key_throughout(config, key, value);
            all.push_back({kind->name + suffix,
                           [config](const Matrix<T>& A) { return build_preconditioner(A, config); },
                           kind->needs.hermitian});
        };
        add("", 0);
        if (kind->find("sweeps") != nullptr) add(" sweeps", kind->needs.hermitian ? 2 : 3);
        if (kind->name == "block-ilu") add(" in colours", 1);
    }
    return all;
}

}  // namespace krylith::test
