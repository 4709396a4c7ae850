#include <krylith/inputs.hpp>

#include "device/build.hpp"
#include "solvers/fields/builders.hpp"
#include "solvers/precond/precision.hpp"
#include "solvers/spread/on_blocks.hpp"
#include "solvers/tree/building.hpp"

namespace krylith {
namespace detail {
namespace {

/// Null if it was not given.
const Input* find_input(const Inputs& inputs, const std::string& name) {
    const auto found = inputs.all().find(name);
    return found == inputs.all().end() ? nullptr : &found->second;
}

/// Another type or another device is rare, and takes the way through the host.
template <Scalar To, Scalar From>
MultiVector<To> converted_vectors(const std::string& name, const MultiVector<From>& given,
                                  const Space& space) {
    require_shape("build", name.c_str(), given.view().footprint(), space.rows(), given.cols());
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
            if (std::imag(value) != 0) refuse(name, " has complex values; expected real ones");
            to.push_back(static_cast<To>(std::real(value)));
        }
    }
    upload(to.data(), given.rows(), vectors);
    return vectors;
}

template <Scalar T>
std::optional<MultiVector<T>> vectors_over(const Inputs& inputs, const std::string& name,
                                           const Space& space) {
    const Input* input = find_input(inputs, name);
    if (input == nullptr) return std::nullopt;
    std::optional<MultiVector<T>> vectors;
    together(space, [&] {
        std::visit(
            [&](const auto& given) {
                if constexpr (requires { given->pitch(); }) {
                    vectors = converted_vectors<T>(name, *given, space);
                } else {
                    refuse("the input ", name,
                           " is an operator or whole numbers; expected vectors");
                }
            },
            *input);
    });
    return vectors;
}

}  // namespace

template <Scalar T>
std::optional<MultiVector<T>> directions_input(const BuildContext<T>& at, const std::string& name) {
    if constexpr (std::same_as<T, Single<T>>) {
        const Input* input = find_input(at.inputs(), name);
        if (input != nullptr && (std::holds_alternative<SharedVectors<double>>(*input) ||
                                 std::holds_alternative<SharedVectors<Double<T>>>(*input)))
            return narrow_basis<Double<T>>(
                vectors_over<Double<T>>(at.inputs(), name, at.op().range()).value());
    }
    return at.input_vectors(name);
}

namespace {

std::pair<Index, Index> own_shape(const Inputs& inputs, const std::string& name) {
    const Input* input = find_input(inputs, name);
    if (input == nullptr) return {};
    return std::visit(
        [](const auto& given) -> std::pair<Index, Index> {
            if constexpr (requires { given->pitch(); }) return {given->rows(), given->cols()};
            return {};
        },
        *input);
}

/// They have a row for each of the space's, or for each of its nodes.
template <Scalar T>
MultiVector<T> relocated_vectors(const std::string& name, const MultiVector<T>& given,
                                 const Relocation& relocation) {
    const Space& from = relocation.from;
    const Index all_rows = sum_over(from, given.rows());
    const Index size =
        all_rows > 0 && from.global_rows() % all_rows == 0 ? from.global_rows() / all_rows : 1;
    Relocation of_nodes{size == 1 ? from : space_beside(from, given.rows()), {}, ""};
    for (const Index row : relocation.rows) {
        if (row % size == 0) of_nodes.rows.push_back(row / size);
    }
    return Relocated<T>::vectors(of_nodes, converted_vectors<T>(name, given, of_nodes.from));
}

}  // namespace

std::pair<Index, Index> shape_of_vectors(const Inputs& inputs, const std::string& name,
                                         const Space& ranks) {
    if (!inputs.has(name)) return {};
    const auto [rows, columns] = own_shape(inputs, name);
    return {sum_over(ranks, rows), largest_over(ranks, columns)};
}

std::optional<MultiVector<double>> coordinates_input(const Inputs& inputs, const Space& ranks) {
    if (!inputs.has("coordinates")) return std::nullopt;
    const auto [rows, dimensions] = own_shape(inputs, "coordinates");
    auto points = vectors_over<double>(inputs, "coordinates", space_beside(ranks, rows));
    if (dimensions < 1 || dimensions > 3)
        refuse("coordinates has ", dimensions, " columns; expected 1 to 3");
    for (const double size : norm(*points)) {
        if (!std::isfinite(size)) refuse("coordinates holds an Inf or a NaN");
    }
    return points;
}

template <Scalar T>
std::optional<RowMatrix<T>> matrix_input(const BuildContext<T>& at, const std::string& name) {
    const auto as_matrix = [&]<Scalar S>(const Operator<S>& op) {
        const auto matrix = RowMatrix<S>::of(op);
        const auto &own = op.range().spread(), &expected = at.op().range().spread();
        if (!matrix || (own ? !expected || own->peers != expected->peers : expected != nullptr))
            refuse("the input ", name, " is no matrix ",
                   expected ? "on the ranks of A" : "of one process");
        require_device("build", name.c_str(), op.device(), at.op().device());
        return *matrix;
    };
    if constexpr (std::same_as<T, Single<T>>) {
        const auto* any = std::get_if<AnyOperator>(find_input(at.inputs(), name));
        if (const auto* wide = std::get_if<Operator<Double<T>>>(any))
            return rounded_to_single(as_matrix(*wide));
    }
    const std::optional<Operator<T>> op = at.input_operator(name);
    return op ? std::optional(as_matrix(*op)) : std::nullopt;
}

Inputs relocated_inputs(const Inputs& inputs, const Relocation& relocation) {
    Inputs moved;
    moved.set_monitor(inputs.monitor());
    for (const auto& named : inputs.all()) {
        const std::string& name = named.first;
        std::visit(
            [&]<class Given>(const Given& given) {
                if constexpr (std::same_as<Given, AnyOperator>) {
                    refuse("the input ", name,
                           " is a matrix or an operator, whose rows cannot be moved with A's; "
                           "leave out the repartition");
                } else if constexpr (requires { given->pitch(); }) {
                    moved.set(name, relocated_vectors(name, *given, relocation));
                } else {
                    std::vector<double> labels(given->begin(), given->end());
                    const MultiVector<double> column = relocated_vectors(
                        name,
                        clone(View<double>(Device::host(), labels.data(), std::ssize(labels))),
                        relocation);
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
                    if (!fits(given->rows()) || name == "null_space") return;
                    using Own = ScalarOf<decltype(*given)>;
                    MultiVector<Own> picked(whole.device(), std::ssize(rows), given->cols());
                    gather(
                        converted_vectors<Own>(name, *given, Space(whole.device(), whole.rows())),
                        RowList(whole.device(), rows), picked);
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

}  // namespace detail

Inputs& Inputs::set(const std::string& name, Indices labels) {
    const auto widened = [&]<class I>(const I* first) {
        return std::make_shared<const std::vector<Index>>(first, first + labels.size());
    };
    if (labels.size() < 0 || (labels.data() == nullptr && labels.size() > 0))
        detail::refuse("the input ", name, " has a null pointer or a negative size");
    return put(name, labels.wide() ? widened(static_cast<const std::int64_t*>(labels.data()))
                                   : widened(static_cast<const std::int32_t*>(labels.data())));
}

template <Scalar T>
std::optional<MultiVector<T>> BuildContext<T>::input_vectors(const std::string& name) const {
    return detail::vectors_over<T>(inputs_, name, A_.range());
}

template <Scalar T>
std::optional<Operator<T>> BuildContext<T>::input_operator(const std::string& name) const {
    const detail::Input* input = detail::find_input(inputs_, name);
    if (input == nullptr) return std::nullopt;
    const auto* any = std::get_if<detail::AnyOperator>(input);
    const auto* op = any != nullptr ? std::get_if<Operator<T>>(any) : nullptr;
    detail::together(A_.range(), [&] {
        if (op == nullptr) {
            detail::refuse("the input ", name, " is not an operator in the scalar type that ",
                           config_.kind(), " works in");
        }
        detail::require_device("build", name.c_str(), op->device(), A_.device());
    });
    return *op;
}

template <Scalar T>
std::optional<std::vector<Index>> BuildContext<T>::input_labels(const std::string& name) const {
    const detail::Input* input = detail::find_input(inputs_, name);
    if (input == nullptr) return std::nullopt;
    const auto* labels = std::get_if<std::shared_ptr<const std::vector<Index>>>(input);
    detail::together(A_.range(), [&] {
        if (labels == nullptr)
            detail::refuse("the input ", name,
                           " is vectors or an operator; expected whole numbers");
    });
    return **labels;
}

#define KRYLITH_INSTANTIATE(T)                                                                     \
    template std::optional<MultiVector<T>> BuildContext<T>::input_vectors(const std::string&)      \
        const;                                                                                     \
    template std::optional<Operator<T>> BuildContext<T>::input_operator(const std::string&) const; \
    template std::optional<std::vector<Index>> BuildContext<T>::input_labels(const std::string&)   \
        const;                                                                                     \
    template std::optional<detail::RowMatrix<T>> detail::matrix_input(const BuildContext<T>&,      \
                                                                      const std::string&);         \
    template std::optional<MultiVector<T>> detail::directions_input(const BuildContext<T>&,        \
                                                                    const std::string&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith
