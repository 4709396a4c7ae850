#include "solvers/transform/inputs.hpp"

#include <krylith/kind.hpp>

#include "solvers/precond/entries.hpp"
#include "solvers/transform/transformation.hpp"

namespace krylith::detail {
namespace {

/// Another type or another device is rare, and takes the way through the host.
template <Scalar To, Scalar From>
MultiVector<To> converted(const std::string& name, const MultiVector<From>& given,
                          const Space& space) {
    check_input(name, [&] {
        require_shape("build", name.c_str(), given.view().footprint(), space.rows(), given.cols());
    });
    MultiVector<To> vectors(space, given.cols());
    if constexpr (std::same_as<To, From>) {
        if (given.device() == space.device()) {
            copy(given, vectors);
            return vectors;
        }
    }
    std::vector<From> from(static_cast<std::size_t>(given.rows() * given.cols()));
    download(given, from.data(), given.rows());
    std::vector<To> to;
    to.reserve(from.size());
    for (const From value : from) {
        if constexpr (is_complex<To>) {
            to.emplace_back(std::real(value), std::imag(value));
        } else {
            if (std::imag(value) != 0)
                refuse_input(name, name, " has complex values; expected real ones");
            to.push_back(static_cast<To>(std::real(value)));
        }
    }
    upload(to.data(), given.rows(), vectors);
    return vectors;
}

/// They have a row for each of the space's, or for each of its nodes.
template <Scalar T>
MultiVector<T> redistributed_vectors(const std::string& name, const MultiVector<T>& given,
                                     const Redistribution& redistribution) {
    const Space& from = redistribution.from;
    const Index all_rows = sum_over(from, given.rows());
    const Index size =
        all_rows > 0 && from.global_rows() % all_rows == 0 ? from.global_rows() / all_rows : 1;
    Redistribution of_nodes{size == 1 ? from : space_beside(from, given.rows()), {}, ""};
    for (const Index row : redistribution.rows) {
        if (row % size == 0) of_nodes.rows.push_back(row / size);
    }
    const Mover<T> mover(of_nodes);
    MultiVector<T> moved(mover.range(), given.cols());
    mover.apply(converted<T>(name, given, of_nodes.from), moved);
    return moved;
}

InputRole role_of(const std::string& name) {
    for (const KindInfo* kind : all_kinds()) {
        if (const auto found = kind->roles.find(name); found != kind->roles.end())
            return found->second;
    }
    return InputRole::other;
}

/// If x solves A x = 0, these solve the same for the copy.
template <Scalar T>
MultiVector<T> as_unknowns_of_copy(MultiVector<T> x, const Transformation<T>& done) {
    if (const auto& right = done.scaling.right)
        multiply_elementwise(Entries<T>::invert_diagonal("equilibrate", clone(*right), false), x,
                             x);
    if (done.order)
        VectorMaps<T, T>::inward(clone(x), {{}, done.order->old_rows()},
                                 MultiVector<double>(x.device(), 1, 0), x);
    return x;
}

}  // namespace

template <Scalar To>
std::optional<MultiVector<To>> vectors_input(const Inputs& inputs, const std::string& name,
                                             const Space& space) {
    std::optional<MultiVector<To>> vectors;
    const auto convert = [&](const auto& held) {
        if constexpr (requires { held->pitch(); }) {
            vectors = converted<To>(name, *held, space);
        } else {
            refuse_input(name, "the input ", name,
                         " is an operator or whole numbers; expected vectors");
        }
    };
    if (inputs.has(name)) together(space, [&] { std::visit(convert, inputs.all().at(name)); });
    return vectors;
}

template <Scalar T>
std::optional<MultiVector<T>> directions_input(const Inputs& inputs, const std::string& name,
                                               const Space& space) {
    if (!inputs.has(name)) return std::nullopt;
    const Input& given = inputs.all().at(name);
    if constexpr (std::same_as<T, Single<T>>) {
        if (std::holds_alternative<SharedVectors<double>>(given) ||
            std::holds_alternative<SharedVectors<Double<T>>>(given))
            return Rounding<Double<T>>::basis(
                vectors_input<Double<T>>(inputs, name, space).value());
    }
    return vectors_input<T>(inputs, name, space);
}

template <Scalar T>
Inputs transformed_inputs(const Inputs& inputs, const SystemMatrix<T>& A,
                          const Transformation<T>& done, bool may_rescale) {
    Inputs result = inputs;
    const bool changes_rows = done.is_scaled || done.order;
    for (const auto& named : inputs.all()) {
        const std::string& name = named.first;
        const InputRole role = role_of(name);
        if (role == InputRole::unknowns && changes_rows)
            result.set(name, as_unknowns_of_copy(
                                 directions_input<T>(inputs, name, A.range()).value(), done));
        const auto* op = std::get_if<AnyOperator>(&named.second);
        if (role != InputRole::like_matrix || op == nullptr) continue;
        if (changes_rows)
            refuse_input(name, "the input ", name,
                         " cannot follow a matrix whose rows are rescaled or reordered");
        const auto rescale = [&]<Scalar U>(const Operator<U>& given) {
            const auto M = SystemMatrix<U>::of(given);
            if (!M) return;
            const auto compute = [M = *M, factor = done.factor](bool /*plans*/) {
                DistributedCsr<U> csr = M.csr();
                scale(static_cast<Real<U>>(*factor), csr.values_as_column());
                return csr;
            };
            result.set<U>(name, SystemMatrix<U>::derive({*M, A}, compute));
        };
        if (may_rescale) std::visit(rescale, *op);
    }
    return result;
}

Inputs redistributed_inputs(const Inputs& inputs, const Redistribution& redistribution) {
    Inputs moved;
    moved.set_monitor(inputs.monitor());
    for (const auto& named : inputs.all()) {
        const std::string& name = named.first;
        std::visit(
            [&]<class Given>(const Given& given) {
                if constexpr (std::same_as<Given, AnyOperator>) {
                    refuse_input(
                        name, "the input ", name,
                        " is a matrix or an operator, whose rows cannot be moved with A's; "
                        "leave out the repartition");
                } else if constexpr (requires { given->pitch(); }) {
                    moved.set(name, redistributed_vectors(name, *given, redistribution));
                } else {
                    std::vector<double> labels(given->begin(), given->end());
                    const MultiVector<double> column = redistributed_vectors(
                        name,
                        clone(View<double>(Device::host(), labels.data(), std::ssize(labels))),
                        redistribution);
                    labels.resize(column.rows());
                    download(column, labels.data(), column.rows());
                    moved.set(name, std::vector<Index>(labels.begin(), labels.end()));
                }
            },
            named.second);
    }
    return moved;
}

Inputs inputs_for_rows(const Inputs& inputs, const Space& whole, const std::vector<Index>& rows) {
    const auto fits = [&](Index count) { return holds_everywhere(whole, count == whole.rows()); };
    Inputs part;
    for (const auto& named : inputs.all()) {
        const std::string& name = named.first;
        std::visit(
            [&]<class Given>(const Given& given) {
                if constexpr (std::same_as<Given, AnyOperator>) {
                    std::visit([&](const auto& op) { part.set(name, op); }, given);
                } else if constexpr (requires { given->pitch(); }) {
                    const Index size = name == "coordinates" && !fits(given->rows())
                                           ? std::max<Index>(given->cols(), 1)
                                           : 1;
                    // Coordinates may be those of the part's nodes alone.
                    if (size > 1 &&
                        holds_everywhere(whole, size * given->rows() == std::ssize(rows))) {
                        part.set(name, *given);
                        return;
                    }
                    if (!fits(size * given->rows()) || name == "null_space" ||
                        !holds_everywhere(whole, std::ssize(rows) % size == 0))
                        return;
                    std::vector<Index> nodes;
                    for (Index k = 0; k < std::ssize(rows); k += size)
                        nodes.push_back(rows[k] / size);
                    using Own = ScalarOf<decltype(*given)>;
                    MultiVector<Own> picked(whole.device(), std::ssize(nodes), given->cols());
                    gather(converted<Own>(name, *given, Space(whole.device(), given->rows())),
                           RowList(whole.device(), nodes), picked);
                    part.set(name, picked);
                } else if (fits(std::ssize(*given))) {
                    std::vector<Index> picked;
                    picked.reserve(rows.size());
                    for (const Index row : rows) picked.push_back((*given)[row]);
                    part.set(name, picked);
                }
            },
            named.second);
    }
    return part;
}

#define KRYLITH_INSTANTIATE(T)                                                                 \
    template std::optional<MultiVector<T>> vectors_input(const Inputs&, const std::string&,    \
                                                         const Space&);                        \
    template std::optional<MultiVector<T>> directions_input(const Inputs&, const std::string&, \
                                                            const Space&);                     \
    template Inputs transformed_inputs(const Inputs&, const SystemMatrix<T>&,                  \
                                       const Transformation<T>&, bool);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
