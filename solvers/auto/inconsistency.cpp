#include "solvers/auto/inconsistency.hpp"

#include <iomanip>
#include <limits>

#include "formats/analysis/analyser.hpp"
#include "solvers/krylov/null_vectors.hpp"
#include "solvers/transform/inputs.hpp"

namespace krylith::detail {

template <Scalar T>
OutOfRange<T> out_of_range(const Operator<T>& A, const View<const T>& b, const Inputs& inputs,
                           const std::optional<Operator<T>>& factors, const Report& report) {
    constexpr double epsilon = std::numeric_limits<Real<T>>::epsilon();
    const std::vector<Real<T>> b_norms = norm(b.over(A.range()));
    OutOfRange<T> found{MultiVector<T>(A.range(), b.cols()), std::vector<double>(b_norms.size())};
    // A format of the user's may have no transposed product, but its entries have.
    const SystemMatrix<T> matrix = SystemMatrix<T>::of(A).value();
    NullVectors<T> left(matrix, Op::adjoint);
    // With `v`, which A itself nearly maps to zero, z is only a guess.
    const auto try_vector = [&](const View<const T>& z, Index j, double tolerance,
                                const std::optional<View<const T>>& v = {}) {
        const Real<T> size = norm(z)[0];
        const T along = dot(z, b.column(j).over(A.range()))[0] / size;
        const double share = std::abs(along) / b_norms[j];
        // A residual below that part would show that z is only nearly a null vector.
        if (!(share > found.shares[j] && share < 2 * report.columns[j].residual &&
              left.share(z) <= tolerance && (!v || left.is_singular_along(z, *v))))
            return;
        found.shares[j] = share;
        axpby(along / size, z, 0, found.parts.column(j));
    };

    MultiVector<T> vectors(A.range(), 3);
    const View<T> z = vectors.column(0), v = vectors.column(1), other = vectors.column(2);
    const auto given = vectors_input<T>(inputs, "null_space", A.range());
    const MeasuredRows<T> rows(matrix);
    for (Index j = 0; j < b.cols(); ++j) {
        if (is_solved(report.columns[j].status) || !std::isfinite(b_norms[j])) continue;
        fill(z, 1);
        try_vector(z, j, 16 * epsilon, z);
        for (Index k = 0; given && k < given->cols(); ++k)
            try_vector(given->column(k), j, 16 * epsilon);
        fill(z, 0);
        rows.fill_empty_rows(z, 1);
        multiply_elementwise(z, b.column(j), z);
        try_vector(z, j, 0);
        if (!factors) continue;
        // Plain inverse iteration projects b on the null space. But the rounding of heavy rows can
        // outweigh the regular modes of light ones, and then only a scaled one finds that space.
        for (const bool is_scaled : {false, true}) {
            const auto invert = [&](const View<const T>& from, const View<T>& to, Op op) {
                copy(from, other);
                if (is_scaled) rows.multiply_by_sizes(other);
                factors->apply(other, to, op);
                scale(1 / norm(to)[0], to);
            };
            axpby(1 / b_norms[j], b.column(j), 0, z);
            for (int round = 0; round < 2; ++round) {
                invert(z, v, Op::none);
                invert(v, z, Op::adjoint);
            }
            try_vector(z, j, 2000 * epsilon, v);
        }
    }
    return found;
}

bool mark_inconsistent(const std::vector<double>& shares, const std::vector<double>& tolerances,
                       Report& report) {
    double largest = 0;
    for (std::size_t j = 0; j < shares.size(); ++j) {
        const Status status = report.columns[j].status;
        if (!(shares[j] > tolerances[j]) && !is_solved(status) && status != Status::non_finite)
            return false;
        largest = std::max(largest, shares[j]);
    }
    if (largest == 0) return false;
    for (std::size_t j = 0; j < shares.size(); ++j) {
        if (shares[j] > tolerances[j]) report.columns[j].status = Status::inconsistent;
        report.columns[j].residual_floor = 0;
    }
    report.status = Status::inconsistent;
    report.residual_floor = 0;
    report.warnings.push_back(
        text("A is singular and b is not in its range, so no x has a residual below ",
             std::setprecision(2), largest, "; lsmr finds the x with the least"));
    return true;
}

#define KRYLITH_INSTANTIATE(T)                                                                   \
    template OutOfRange<T> out_of_range(const Operator<T>&, const View<const T>&, const Inputs&, \
                                        const std::optional<Operator<T>>&, const Report&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
