#include "solvers/multigrid/level_solvers.hpp"

#include <krylith/algebra.hpp>
#include <krylith/kernels.hpp>

#include "device/build.hpp"
#include "device/total.hpp"
#include "solvers/precond/smoother.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

constexpr int lanczos_steps = 8;
constexpr double safety = 1.1;

struct Bounds {
    /// Gershgorin's, on the eigenvalues of D^-1 A.
    Largest<double> radius;
    Index negative_rows;

    KRYLITH_FUNCTION void operator+=(const Bounds& other) {
        radius += other.radius;
        negative_rows += other.negative_rows;
    }
};

/// Baker, Falgout, Kolev and Yang, "Multigrid smoothers for ultraparallel computing", 2011.
template <class T>
struct InvertRow {
    CsrView<T> A;
    Elements<const T> diagonal;
    bool by_row_sum;
    Elements<T> inverse;

    KRYLITH_FUNCTION Bounds operator()(Index i) const {
        const double own = magnitude(diagonal(i));
        if (own == 0) return {};
        double sum = 0;
        for (Index k = A.offsets[i]; k < A.offsets[i + 1]; ++k) sum += magnitude(A.values[k]);
        inverse(i) = Number<T>(conj(widen(diagonal(i))) / own / (by_row_sum ? sum : own));
        return {{sum / own}, Index{real(diagonal(i)) < 0}};
    }
};

template <class T>
struct Expand {
    CsrView<T> sparse, full;

    KRYLITH_FUNCTION void operator()(Index k) const {
        const Index order = full.rows;
        if (k <= order) full.offsets.set(k, k * order);
        if (k == order * order) return;
        full.columns.set(k, k % order);
        full.values[k] = sparse.at(k / order, k % order);
    }
};

/// One step of Gauss-Jordan inversion, on the diagonal.
template <class T>
struct Eliminate {
    CsrView<T> original;
    const Number<T>* from;
    Number<T>* to;
    Index step;
    double least_pivot = 0;

    KRYLITH_FUNCTION bool begin(Index /*column*/) {
        least_pivot = (sizeof(Real<T>) == 4 ? 1e-5 : 1e-11) * magnitude(original.at(step, step));
        return true;
    }
    KRYLITH_FUNCTION void operator()(Index k, Index /*column*/) const {
        const Index order = original.rows, i = k / order, j = k % order;
        const Number<T> pivot = from[step * order + step];
        const Number<T> inverse =
            magnitude(pivot) > least_pivot ? Number<T>(1) / pivot : Number<T>(0);
        const Number<T> of_pivot_row = j == step ? inverse : from[step * order + j] * inverse;
        to[k] = i == step
                    ? of_pivot_row
                    : (j == step ? Number<T>(0) : from[k]) - from[i * order + step] * of_pivot_row;
    }
};

}  // namespace

template <Scalar T>
MultiVector<T> LevelSolvers<T>::scaling(const Matrix<T>& A, const Csr<T>& csr,
                                        const View<const T>& diagonal, bool hermitian) {
    MultiVector<T> inverse(A.device(), A.rows());
    const Bounds bounds =
        total(A.device(), A.rows(), InvertRow<T>{CsrView<T>(csr), diagonal, !hermitian, inverse});
    if (!hermitian || bounds.radius.value == 0) return inverse;
    // Without a positive diagonal there is no estimate, and the bound stands.
    const double estimate =
        bounds.negative_rows > 0
            ? 0
            : safety * ChebyshevSteps<T>::largest_eigenvalue(A, inverse, lanczos_steps);
    scale(static_cast<Real<T>>(
              1 / (estimate > 0 ? std::min(estimate, bounds.radius.value) : bounds.radius.value)),
          inverse);
    return inverse;
}

template <Scalar T>
Csr<T> LevelSolvers<T>::inverse(const Csr<T>& A) {
    const Device& device = A.pattern->device();
    const Index order = A.pattern->rows;
    Csr<T> full = Csr<T>::on(Pattern::allocate(device, order, order, order * order));
    Values<T> next(device, order * order);
    for_each(device, order * order + 1, Expand<T>{CsrView<T>(A), CsrView<T>(full)});
    for (Index step = 0; step < order; ++step) {
        for_each(device, order * order, 1,
                 Eliminate<T>{CsrView<T>(A), full.values.data(), next.data(), step});
        std::swap(full.values, next);
    }
    return full;
}

KRYLITH_INSTANTIATE_CLASS(LevelSolvers);

}  // namespace krylith::detail
