#include "solvers/spectrum/pencil.hpp"

#include <krylith/krylov.hpp>
#include <krylith/solve.hpp>

#include "formats/analysis/analyser.hpp"
#include "formats/sparse/derived.hpp"

namespace krylith::detail {
namespace {

template <Scalar T>
void require_hermitian(const char* name, const Operator<T>& op) {
    const std::string call = text("eigenpairs: ", name);
    if (const auto matrix = SystemMatrix<T>::of(op)) {
        if (matrix->properties().rows.non_finite > 0) refuse(call, " holds an Inf or a NaN");
        return Symmetry<T>::require(call.c_str(), *matrix, "");
    }
    // An operator that solves a system has far larger errors than those of rounding.
    if (!(Symmetry<T>::probed_gap(op) <= std::cbrt(Pencil<T>::epsilon)))
        refuse_for(Error::Cause::not_hermitian, call, " is not ",
                   is_complex<T> ? "Hermitian" : "symmetric",
                   ", or its products are inexact or not finite");
}

/// CG cannot reduce a random residual without meeting each direction of negative curvature, and
/// takes only a few steps on a mass matrix.
template <Scalar T>
void require_definite(const Operator<T>& M) {
    const auto matrix = SystemMatrix<T>::of(M);
    if (matrix) {
        const RowStatistics rows = matrix->properties().rows;
        if (const Index others = M.range().global_rows() - rows.positive; others > 0)
            refuse_indefinite_mass(text(others, " of its diagonal entries are not positive"));
        if (rows.radius < 0.999) return;
    }
    MultiVector<T> x(M.range()), b(M.range());
    Algebra<T>::fill_randomly(x);
    M.apply(x, b);
    if (!(std::real(dot(x, b)[0]) > 0))
        refuse_indefinite_mass("x^H M x is not positive for some x");
    fill(x, 0);
    const Config cg = Config("cg(rtol=1e-6, etol=0, max_iterations=300, refresh=never)")
                          .with_child("pc", matrix ? "jacobi" : "none");
    if (solve(M, b, x, cg).status == Status::indefinite_operator)
        refuse_indefinite_mass("x^H M x is not positive for some x");
}

}  // namespace

void refuse_indefinite_mass(const std::string& evidence) {
    refuse_for(Error::Cause::singular, "eigenpairs: M is not positive definite: ", evidence);
}

template <Scalar T>
Pencil<T>::Pencil(Operator<T> given_A, std::optional<Operator<T>> given_M)
    : A(std::move(given_A)), M(std::move(given_M)), weights_(A.range()) {
    require_hermitian("A", A);
    if (M) require_hermitian("M", *M);
    if (M) require_definite(*M);

    MultiVector<T> probes(space(), 2), images(space(), 2), of_A(space());
    // Each row gets the inverse root of its size.
    const auto weigh = [&](const Operator<T>& op, const View<T>& weights) {
        op.apply(probes, images);
        const Real<T> largest = norm(images, Norm::infinity)[0];
        Algebra<T>::weigh_rows(images, largest > 0 ? largest : 1, weights);
    };
    Algebra<T>::fill_randomly(probes);
    weigh(A, of_A);
    scale(1 / norm(of_A, Norm::infinity)[0], of_A);
    const auto size_under = [&](const std::optional<Operator<T>>& op) {
        MultiVector<T> weighted = clone(probes);
        multiply_elementwise(of_A, weighted, weighted);
        op ? op->apply(weighted, images) : copy(weighted, images);
        multiply_elementwise(of_A, images, images);
        const auto sizes = norm(images);
        return static_cast<double>(sizes[0]) + sizes[1];
    };
    usual_size = size_under(A) / size_under(M);

    // A row that is far stiffer than usual, as under a penalty, holds its unknown near zero. An
    // iteration that goes by energy could not take a random value that far down.
    constexpr double stiff = 1e4;
    M ? weigh(*M, weights_) : fill(weights_, 1);
    const View<T> stiffness = images.column(1), damping = of_A;
    A.apply(probes.column(1), stiffness);
    for (int k = 0; k < 2; ++k) multiply_elementwise(weights_, stiffness, stiffness);
    scale(static_cast<Real<T>>(usual_size > 0 ? 1 / (stiff * usual_size) : 0), stiffness);
    fill(images.column(0), 1);
    Algebra<T>::weigh_rows(images, 1, damping);
    for (int k = 0; k < 4; ++k) multiply_elementwise(damping, weights_, weights_);
}

template <Scalar T>
Operator<T> Pencil<T>::shifted(double shift, double sign) const {
    if (shift == 0 && sign == 1) return A;
    const auto of_A = static_cast<Real<T>>(sign), of_M = static_cast<Real<T>>(-sign * shift);
    if (!has_entries()) return T(of_A) * A + T(of_M) * M.value_or(identity<T>(space()));
    const auto mass = [&] {
        if (M) return SystemMatrix<T>::of(*M).value().csr();
        MultiVector<T> ones(space());
        fill(ones, 1);
        return Derived<T>::on_diagonal(space(), ones);
    };
    return SystemMatrix<T>::make(
        DistributedCsr<T>::sum(of_A, SystemMatrix<T>::of(A).value().csr(), of_M, mass()),
        make_for_many_products<T>);
}

template <Scalar T>
int Pencil<T>::sign_of_diagonal() const {
    const auto matrix = SystemMatrix<T>::of(A);
    if (!matrix) return 0;
    const RowStatistics rows = matrix->properties().rows;
    return rows.zero > 0 ? 0 : int{rows.positive > 0} - int{rows.negative > 0};
}

template <Scalar T>
bool Pencil<T>::is_surely_semidefinite() const {
    return sign_of_diagonal() != 0 &&
           SystemMatrix<T>::of(A).value().properties().rows.radius <= 1 + 1e-6;
}

template <Scalar T>
void Pencil<T>::draw(const View<T>& x, Index seed) const {
    Algebra<T>::fill_randomly(x, seed);
    multiply_elementwise(weights_, x, x);
}

KRYLITH_INSTANTIATE_CLASS(Pencil);

}  // namespace krylith::detail
