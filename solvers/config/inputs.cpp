#include <krylith/inputs.hpp>

#include "solvers/config/building.hpp"
#include "solvers/fields/builders.hpp"
#include "solvers/transform/rules.hpp"

namespace krylith {
namespace detail {
namespace {

/// Null if it was not given.
const Input* find_input(const Inputs& inputs, const std::string& name) {
    const auto found = inputs.all().find(name);
    return found == inputs.all().end() ? nullptr : &found->second;
}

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

}  // namespace

std::pair<Index, Index> shape_of_vectors(const Inputs& inputs, const std::string& name,
                                         const Space& ranks) {
    if (!inputs.has(name)) return {};
    const auto [rows, columns] = own_shape(inputs, name);
    return {sum_over(ranks, rows), largest_over(ranks, columns)};
}

bool fits_the_system(const Inputs& inputs, const std::string& name, const Space& rows,
                     Index constraints) {
    const Input* input = find_input(inputs, name);
    if (const auto* labels = std::get_if<std::shared_ptr<const std::vector<Index>>>(input))
        return name == "fields" && std::ssize(**labels) == rows.rows();
    if (const auto* any = std::get_if<AnyOperator>(input)) {
        const Index order =
            std::visit([](const auto& op) { return op.range().global_rows(); }, *any);
        return (name == "pressure_mass" && order == constraints) ||
               (name == "gradient" && order == rows.global_rows());
    }
    const Index count = own_shape(inputs, name).first;
    // Coordinates may be those of unknowns, of nodes or of vertices.
    if (name == "coordinates") return count <= rows.rows() && 16 * count >= rows.rows();
    return name == "near_null_space" && count == rows.rows();
}

std::optional<MultiVector<double>> coordinates_input(const Inputs& inputs, const Space& ranks) {
    if (!inputs.has("coordinates")) return std::nullopt;
    const auto [rows, dimensions] = own_shape(inputs, "coordinates");
    auto points = vectors_input<double>(inputs, "coordinates", space_beside(ranks, rows));
    if (dimensions < 1 || dimensions > 3)
        refuse_input("coordinates", "coordinates has ", dimensions, " columns; expected 1 to 3");
    for (const double size : norm(*points)) {
        if (!std::isfinite(size)) refuse_input("coordinates", "coordinates holds an Inf or a NaN");
    }
    return points;
}

template <Scalar T>
std::optional<SystemMatrix<T>> matrix_input(const BuildContext<T>& at, const std::string& name) {
    const auto as_matrix = [&]<Scalar S>(const Operator<S>& op) {
        const auto matrix = SystemMatrix<S>::of(op);
        const auto &own = op.range().distribution(), &expected = at.op().range().distribution();
        if (!matrix ||
            (own ? !expected || own->communicator != expected->communicator : expected != nullptr))
            refuse_input(name, "the input ", name, " is no matrix ",
                         expected ? "on the ranks of A" : "of one process");
        check_input(name,
                    [&] { require_device("build", name.c_str(), op.device(), at.op().device()); });
        return *matrix;
    };
    if constexpr (std::same_as<T, Single<T>>) {
        const auto* any = std::get_if<AnyOperator>(find_input(at.inputs(), name));
        if (const auto* wide = std::get_if<Operator<Double<T>>>(any)) {
            const SystemMatrix<Double<T>> M = as_matrix(*wide);
            return SystemMatrix<T>::derive(
                {M}, [M](bool /*plans*/) { return Rounding<Double<T>>::entries(M.csr(), 1); });
        }
    }
    const std::optional<Operator<T>> op = at.input_operator(name);
    return op ? std::optional(as_matrix(*op)) : std::nullopt;
}

}  // namespace detail

Inputs& Inputs::set(const std::string& name, Indices labels) {
    const auto widened = [&]<class I>(const I* first) {
        return std::make_shared<const std::vector<Index>>(first, first + labels.size());
    };
    if (labels.size() < 0 || (labels.data() == nullptr && labels.size() > 0))
        detail::refuse_input(name, "the input ", name, " has a null pointer or a negative size");
    return put(name, labels.wide() ? widened(static_cast<const std::int64_t*>(labels.data()))
                                   : widened(static_cast<const std::int32_t*>(labels.data())));
}

Inputs Inputs::on(const Device& device) const {
    if (!device.is_cuda()) return *this;
    Inputs moved = *this;
    for (const std::string& name : movable_) {
        const auto move = [&]<Scalar T>(const Operator<T>& matrix) {
            const HostCsr<T> entries = detail::as_matrix(matrix).value().to_host();
            moved.set(name, to_device(device, entries.arrays()));
        };
        std::visit(move, std::get<detail::AnyOperator>(named_.at(name)));
    }
    return moved;
}

template <Scalar T>
std::optional<MultiVector<T>> BuildContext<T>::input_vectors(const std::string& name) const {
    return detail::vectors_input<T>(inputs_, name, A_.range());
}

template <Scalar T>
std::optional<Operator<T>> BuildContext<T>::input_operator(const std::string& name) const {
    const detail::Input* input = detail::find_input(inputs_, name);
    if (input == nullptr) return std::nullopt;
    const auto* any = std::get_if<detail::AnyOperator>(input);
    const auto* op = any != nullptr ? std::get_if<Operator<T>>(any) : nullptr;
    detail::together(A_.range(), [&] {
        if (op == nullptr) {
            detail::refuse_input(name, "the input ", name,
                                 " is not an operator in the scalar type that ", config_.kind(),
                                 " works in");
        }
        detail::check_input(name, [&] {
            detail::require_device("build", name.c_str(), op->device(), A_.device());
        });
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
            detail::refuse_input(name, "the input ", name,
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
    template std::optional<detail::SystemMatrix<T>> detail::matrix_input(const BuildContext<T>&,   \
                                                                         const std::string&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith
