#include "solvers/multigrid/diagonal_scalings.hpp"

#include <krylith/algebra.hpp>
#include <krylith/kernels.hpp>

#include "formats/distributed/own_totals.hpp"
#include "formats/sparse/row_teams.hpp"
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
struct InvertRow : RowTeams<T> {
    Elements<const T> diagonal;
    bool by_row_sum;
    Elements<T> inverse;

    KRYLITH_FUNCTION Bounds operator()(Index thread) const {
        const Index i = this->row(thread);
        double sum = 0;
        this->visit_entries(thread,
                            [&](Index k, Index /*j*/) { sum += magnitude(this->A.values[k]); });
        sum = this->team.sum(sum);
        const double own = magnitude(diagonal(i));
        if (own == 0 || !this->leads(thread)) return {};
        inverse(i) = Number<T>(conj(widen(diagonal(i))) / own / (by_row_sum ? sum : own));
        return {{sum / own}, Index{real(diagonal(i)) < 0}};
    }
};

template <class T>
struct ScalePoint {
    Elements<const T> diagonal, l1_scaling;
    const int* coarse_numbers;
    Elements<T> scalings;

    KRYLITH_FUNCTION void operator()(Index i) const {
        const double share = magnitude(diagonal(i)) * magnitude(l1_scaling(i));
        scalings(i, coarse_numbers[i] < 0 ? 0 : 1) =
            l1_scaling(i) * static_cast<Real<T>>(share > 0.5 ? 1 / share : 2);
    }
};

template <Scalar T>
void divide_by_largest_eigenvalue(const Operator<T>& A, const Bounds& bounds,
                                  const View<T>& inverse) {
    if (bounds.radius.value == 0) return;
    // The bound stands where it is nearly reached, and where no positive diagonal allows an
    // estimate.
    const double bound = bounds.radius.value, nearly = 0.97 * bound / safety;
    const double estimate = bounds.negative_rows > 0 ? 0
                                                     : ChebyshevSteps<T>::largest_eigenvalue(
                                                           A, inverse, lanczos_steps, nearly);
    const bool is_lower = estimate > 0 && estimate < nearly;
    scale(static_cast<Real<T>>(1 / (is_lower ? safety * estimate : bound)), inverse);
}

}  // namespace

template <Scalar T>
MultiVector<T> DiagonalScalings<T>::bounded(const Operator<T>& A, const DistributedCsr<T>& csr,
                                            const View<const T>& diagonal, bool hermitian) {
    MultiVector<T> inverse(A.device(), diagonal.rows());
    const auto rows = RowTeams<T>::of(csr);
    const Bounds bounds =
        total(csr.known_rows, rows.team, InvertRow<T>{rows, diagonal, !hermitian, inverse});
    if (hermitian) divide_by_largest_eigenvalue(A, bounds, csr.known_rows.own_part(inverse.view()));
    return inverse;
}

template <Scalar T>
MultiVector<T> DiagonalScalings<T>::by_points(const View<const T>& diagonal,
                                              const View<const T>& l1_scaling,
                                              const Array<int>& coarse_numbers) {
    MultiVector<T> scalings(diagonal.device(), diagonal.rows(), 2);
    for_each(diagonal.device(), diagonal.rows(),
             ScalePoint<T>{diagonal, l1_scaling, coarse_numbers.data(), scalings});
    return scalings;
}

KRYLITH_INSTANTIATE_CLASS(DiagonalScalings);

}  // namespace krylith::detail
