#include "bindings/common/held.hpp"

namespace krylith::bindings {

template <Scalar T>
Held<T>::Held(const Matrix<T>& matrix)
    : op_(matrix),
      what_(detail::text("a matrix in the ", to_string(matrix.format()), " format")),
      describe_([matrix] { return matrix.describe(); }),
      matrix_(matrix) {}

template <Scalar T>
Held<T>::Held(const DenseMatrix<T>& dense) : Held(static_cast<const Matrix<T>&>(dense)) {
    dense_ = dense;
    pitch_ = dense.pitch();
}

template <Scalar T>
template <class... Arguments>
Held<T> Held<T>::in_format(Format format, const Arguments&... arguments) {
    if (format == Format::dense) return Held(DenseMatrix<T>(arguments...));
    if (format == Format::csr) return Held(CsrMatrix<T>(arguments...));
    if (format != Format::ell) return Held(SlicedMatrix<T>(arguments...));
    const EllMatrix<T> ell(arguments...);
    Held held(ell);
    held.pitch_ = ell.pitch();
    return held;
}

template <Scalar T>
Held<T> Held<T>::sparse(const Device& device, const SparseIndices& indices,
                        std::span<const T> values, Format format) {
    const auto& [form, rows, cols, first, second, base, memory] = indices;
    if (form == SparseIndices::Form::csr)
        return in_format(format, device,
                         CsrArrays<T>{rows, cols, first, second, values, base, memory});
    if (form == SparseIndices::Form::csc)
        return in_format(format, device,
                         CscArrays<T>{rows, cols, first, second, values, base, memory});
    return in_format(format, device, CooArrays<T>{rows, cols, first, second, values, base, memory});
}

template <Scalar T>
Held<T> Held<T>::converted(const Matrix<T>& source, Format format) {
    return in_format(
        format == Format::automatic && source.format() == Format::dense ? Format::dense : format,
        source);
}

template <Scalar T>
Held<T> Held<T>::preconditioner(const std::string& name, const Held& A, const Options& options,
                                const std::optional<View<const T>>& near_null) {
    const std::string what = "the preconditioner " + name;
    if constexpr (std::same_as<T, Double<T>>) {
        // Multigrid narrows its near-null vectors too, and so does this itself.
        if (options.single_precision && name != "amg") {
            const auto build = [&](const Matrix<Single<T>>& narrow) {
                return recipes::preconditioner_named<Single<T>>(name, narrow,
                                                                options.preconditioner, {})
                    .op;
            };
            return {mixed_precision(A.matrix(), build), what};
        }
    }
    recipes::PreconditionerOptions chosen = options.preconditioner;
    chosen.amg.single_precision = options.single_precision;
    const auto [op, describe] = recipes::preconditioner_named(name, A.matrix(), chosen, near_null);
    Held held(op, what);
    held.describe_ = describe;
    return held;
}

template <Scalar T>
Held<T> Held<T>::solver(const std::string& method, const Held& A, const Held* preconditioner,
                        const SolveOptions& options) {
    const Solver<T> solver = recipes::solver_named(
        method, A.op_,
        preconditioner != nullptr ? std::optional(preconditioner->op_) : std::nullopt, options);
    Held held(solver, "the solver " + method);
    held.solver_ = solver;
    return held;
}

template <Scalar T>
std::string Held<T>::describe() const {
    return describe_ ? describe_() : detail::text(what_, ", ", op_.rows(), " x ", op_.cols(), "\n");
}

#define KRYLITH_INSTANTIATE(T) template class Held<T>;
KRYLITH_RECIPES_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::bindings
