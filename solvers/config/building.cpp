#include "solvers/config/building.hpp"

#include <algorithm>

#include "formats/offered.hpp"
#include "solvers/krylov/solver_impl.hpp"
#include "solvers/precond/coverage.hpp"
#include "solvers/transform/on_blocks.hpp"
#include "solvers/transform/transformed.hpp"

namespace krylith {
namespace detail {

namespace {

template <Scalar T>
Operator<T> run_builder(const Kind<T>& kind, const Operator<T>& A, const Config& config,
                        const Inputs& inputs) {
    // Kinds are never removed, so the wrapper may keep this function.
    const auto build = [&kind, config](const Operator<T>& own, const Inputs& given) {
        const ProductScope scope;
        return kind.builder()(BuildContext<T>(own, config, given));
    };
    const std::optional<Transform>& wanted = kind.info().transform;
    if (!wanted) return build(A, inputs);
    if ((wanted->positive || wanted->equilibrate) && has_given(config))
        refuse(config.kind(),
               " rescales its matrix, so an operator that was given for A cannot be a part of it");
    Steps<T> steps{.regularize = wanted->regularize, .positive = wanted->positive};
    if (wanted->equilibrate)
        steps.equilibrate = [](const auto& /*entries*/, const MultiVector<T>& diagonal) {
            return Scaling<T>::by_diagonal(diagonal);
        };
    return transformed<T>(SystemMatrix<T>::of(A).value(), inputs, steps, build);
}

template <Scalar T>
Operator<T> build_node(const Operator<T>& A, const Config& config, const Inputs& inputs) {
    if (asks_to_repartition(A, config)) return build_repartitioned(A, config, inputs, false);
    const Kind<T>& kind = typed_kind<T>(config.kind());
    const KindInfo& info = kind.info();
    if (info.is_method) return build_method(A, build_pc(A, config, inputs), config, inputs, false);
    const auto builder = [&](const Inputs& given) {
        return [&](const Operator<T>& own) { return run_builder(kind, own, config, given); };
    };
    if (!info.needs.entries || info.needs.diagonal || !A.range().distribution())
        return builder(inputs)(A);
    if (is_on_one_rank(A.range())) return on_each_block<T>(A, builder(inputs));

    const auto whole = SystemMatrix<T>::of(A).value();
    if (!info.is_exact || whole.entries() > most_gathered_entries) {
        return on_each_block<T>(
            A, builder(inputs),
            text(info.name, " acts on each rank's block alone",
                 info.is_exact ? text(", since a matrix of over ", most_gathered_entries,
                                      " entries is not gathered")
                               : ""));
    }
    Redistribution redistribution = Redistribution::gathering(A.range());
    redistribution.warning = info.name + " acts on the whole matrix, gathered on rank 0";
    Operator<T> gathered = transformed<T>(whole, info.inputs.empty() ? Inputs() : inputs,
                                          {.redistribution = redistribution},
                                          [&](const SystemMatrix<T>& own, const Inputs& moved) {
                                              return on_each_block<T>(own, builder(moved));
                                          });
    note_coverage(gathered, A, Coverage::all_modes);
    return gathered;
}

template <Scalar T>
void write_keys(const Config& config, std::type_index type, void* options) {
    for (const KeyInfo& key : typed_kind<T>(config.kind()).info().keys) {
        const auto value = config.value(key.name);
        if (value && key.options == type) key.write(options, *value);
    }
}

Config with_rounded_levels(const Config& pc) {
    if (pc.kind() == "interleave" || pc.kind() == "pad" || pc.kind() == "project")
        return pc.with_child("inner", with_rounded_levels(pc.child("inner")));
    return pc.kind() == "amg" && !pc.value("round_levels") ? pc.with_value("round_levels", true)
                                                           : pc;
}

}  // namespace

Config pc_to_build(const Config& method) {
    // BiCGSTAB and GMRES would take up to twice the iterations around a cycle with that noise.
    const bool bears_noise = kind_named(method.kind()).is_flexible || method.kind() == "cg";
    return bears_noise ? with_rounded_levels(method.child("pc")) : method.child("pc");
}

template <Scalar T>
Operator<T> build_operator(const Operator<T>& A, const Config& config, const Inputs& inputs) {
    const ProductScope scope;
    std::optional<Operator<T>> built;
    together(A.range(), [&] { built = build_node(A, config, inputs); });
    return *built;
}

template <Scalar T>
Solver<T> build_method(const Operator<T>& A, const std::optional<Operator<T>>& M,
                       const Config& config, const Inputs& inputs, bool is_outermost) {
    const BuildContext<T> at(A, config, inputs);
    auto options = at.template options<SolveOptions>();
    if (is_outermost) options.monitor = inputs.monitor();
    options.write_own = [config](std::type_index type, void* own) {
        write_keys<T>(config, type, own);
    };
    Solver<T> solver = typed_kind<T>(config.kind()).method_builder()(A, M, options);
    if (!is_outermost) impl_of(solver).keep_inner_rule();
    return solver;
}

template <Scalar T>
std::optional<Operator<T>> build_pc(const Operator<T>& A, const Config& config,
                                    const Inputs& inputs) {
    const Config pc = pc_to_build(config);
    if (pc.kind() == "none") return std::nullopt;
    const Operator<T> M = build_operator(A, pc, inputs);
    if (!has_given(pc)) note_set_up(M, A);
    return M;
}

template <Scalar T>
void require_buildable(const Operator<T>& A, const Config& config, const Inputs& inputs) {
    const auto require_served = [&](const Config& node) {
        const KindInfo& kind = kind_named(node.kind());
        // Its child gets entries, and is checked when it is built.
        if (kind.name == "assembled") return true;
        if (kind.needs.entries || kind.needs.diagonal) {
            const bool has_diagonal = Offered<T>::with_diagonal(A) != nullptr;
            if (!SystemMatrix<T>::of(A) && (kind.needs.entries || !has_diagonal))
                refuse(kind.name, " needs the entries of a matrix, and A has only products",
                       has_diagonal ? " and its diagonal" : "");
            if (!kind.is_method) require_square(kind.name.c_str(), A.range(), A.domain());
        }
        if (kind.name == "given" && !inputs.has(input_of_given(node)))
            refuse("given: there is no input named ", input_of_given(node));
        return false;
    };
    // Ranks with other configs or inputs would build other trees, and wait for each other forever.
    std::string names;
    for (const auto& [name, input] : inputs.all()) names += name + " ";
    const Collective checked(A.range(), "build",
                             {checksum("a checksum of the config", to_string(config)),
                              checksum("a checksum of the inputs' names", names)},
                             [&] { any_node(config, require_served); });
}

bool has_given(const Config& config) {
    return any_node(config, [](const Config& node) { return node.kind() == "given"; });
}

std::string input_of_given(const Config& given) {
    return std::get<std::string>(given.value("input").value_or(GivenOptions().input));
}

bool takes_input(const Config& config, const std::string& name) {
    return any_node(config, [&](const Config& node) {
        if (node.kind() == "given") return input_of_given(node) == name;
        if (node.kind() == "amg" &&
            node.value("coarsening") == Config::Value(std::string("fields")))
            return false;
        if (node.kind() == "split" && node.child("primal").kind() == "auto" &&
            takes_input("amg", name))
            return true;
        return std::ranges::any_of(kind_named(node.kind()).inputs,
                                   [&](const auto& own) { return own.first == name; });
    });
}

Unused unused_keys(const Config& asked, const Config& chosen) {
    Unused sentences;
    for (const KeyInfo& key : kind_named("auto").keys) {
        const auto has = [&](const Config& node) { return node.value(key.name).has_value(); };
        if (any_node(asked, has) && !any_node(chosen, has))
            sentences.emplace(key.name,
                              "the key " + key.name + " had no effect on " + to_string(chosen));
    }
    return sentences;
}

Unused unused_inputs(const Config& config, const Inputs& inputs) {
    Unused sentences;
    std::vector<std::string> known;
    for (const KindInfo* kind : all_kinds()) {
        for (const auto& [name, help] : kind->inputs) known.push_back(name);
    }
    for (const auto& input : inputs.all()) {
        const std::string& name = input.first;
        if (takes_input(config, name)) continue;
        sentences.emplace(name, text("the input ", name, " was not used: ",
                                     std::ranges::count(known, name) > 0
                                         ? "nothing in " + to_string(config) + " takes it"
                                         : "no kind takes that name; the nearest is " +
                                               nearest_name(name, known)));
    }
    return sentences;
}

}  // namespace detail

template <Scalar T>
BuildContext<T>::BuildContext(Operator<T> A, Config config, const Inputs& inputs)
    : A_(std::move(A)), config_(std::move(config)), inputs_(inputs) {}

template <Scalar T>
Matrix<T> BuildContext<T>::matrix() const {
    const auto matrix = detail::SystemMatrix<T>::of(A_);
    if (!matrix || A_.range().distribution())
        detail::refuse(config_.kind(), " needs the entries of a matrix, in one process");
    return matrix->block();
}

template <Scalar T>
Operator<T> BuildContext<T>::child(std::string_view key, const Operator<T>& other) const {
    return detail::build_operator(other, config_.child(key), inputs_);
}

template <Scalar T>
void BuildContext<T>::write_options(std::type_index type, void* options) const {
    detail::write_keys<T>(config_, type, options);
}

#define KRYLITH_INSTANTIATE(T)                                                                     \
    template BuildContext<T>::BuildContext(Operator<T>, Config, const Inputs&);                    \
    template Matrix<T> BuildContext<T>::matrix() const;                                            \
    template Operator<T> BuildContext<T>::child(std::string_view, const Operator<T>&) const;       \
    template void BuildContext<T>::write_options(std::type_index, void*) const;                    \
    template Operator<T> detail::build_operator(const Operator<T>&, const Config&, const Inputs&); \
    template Solver<T> detail::build_method(const Operator<T>&, const std::optional<Operator<T>>&, \
                                            const Config&, const Inputs&, bool);                   \
    template std::optional<Operator<T>> detail::build_pc(const Operator<T>&, const Config&,        \
                                                         const Inputs&);                           \
    template void detail::require_buildable(const Operator<T>&, const Config&, const Inputs&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith
