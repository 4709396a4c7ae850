// The shifted Laplacian (Erlangga, Oosterlee and Vuik, "A novel multigrid based preconditioner for
// heterogeneous Helmholtz problems", 2006), with the mass taken from the rows' sums.

#include "solvers/fields/waves.hpp"

#include <krylith/algebra.hpp>

#include "device/total.hpp"
#include "formats/sparse/derived.hpp"
#include "solvers/config/building.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

template <class T>
struct Masses {
    Elements<const T> sums, diagonal;

    KRYLITH_FUNCTION double mass(Index i) const {
        return std::fmax(real(diagonal(i)) < 0 ? real(sums(i)) : -real(sums(i)), 0.0);
    }
};

/// Counts the rows of a wave that the mesh resolves, and adds up their masses over their diagonal
/// entries.
template <class T>
struct MeasureMass : Masses<T> {
    KRYLITH_FUNCTION Sums<double, 2> operator()(Index i) const {
        const double share = this->mass(i) / magnitude(this->diagonal(i));
        Sums<double, 2> terms{};
        if (!(share > 1e-4 && share < 0.5)) return terms;
        terms[0] = 1;
        terms[1] = share;
        return terms;
    }
};

template <class T>
struct MeasureAbsorption : Masses<T> {
    KRYLITH_FUNCTION double operator()(Index i) const {
        const double share = imag(this->sums(i)) / magnitude(this->diagonal(i));
        return is_finite(share) ? share : 0;
    }
};

template <class T>
struct DampRow : Masses<T> {
    double factor;
    Elements<T> damping;

    KRYLITH_FUNCTION void operator()(Index i) const {
        damping(i) = Number<T>(0, static_cast<Real<T>>(factor * this->mass(i)));
    }
};

template <Scalar T>
MultiVector<T> sums_of_rows(const SystemMatrix<T>& A) {
    const ProductScope scope;
    MultiVector<T> ones(A.domain()), sums(A.range());
    fill(ones, 1);
    A.apply(ones, sums);
    return sums;
}

}  // namespace

template <Scalar T>
double Waves<T>::phase_per_step(const SystemMatrix<T>& A) {
    const MultiVector<T> sums = sums_of_rows(A), diagonal = A.diagonal();
    const auto found = total(A.range(), MeasureMass<T>{{sums, diagonal}});
    // In three dimensions the diagonal entry is about 6, and the mass the square of that phase.
    return 2 * found[0] > static_cast<double>(A.range().global_rows())
               ? std::sqrt(6 * found[1] / found[0])
               : 0;
}

template <Scalar T>
Operator<T> build_damped(const BuildContext<T>& at) {
    if constexpr (is_complex<T>) {
        const SystemMatrix<T> A = rows_of(at);
        const double shift = at.template options<DampedOptions>().shift;
        const SystemMatrix<T> damped = SystemMatrix<T>::derive({A}, [=](bool /*plans*/) {
            const MultiVector<T> sums = sums_of_rows(A), diagonal = A.diagonal();
            const Masses<T> masses{sums, diagonal};
            // The two conventions for time give absorption opposite signs, and it must add to that.
            const bool is_negative = total(A.range(), MeasureAbsorption<T>{masses}) < 0;
            MultiVector<T> damping(A.range());
            for_each(A.device(), A.rows(),
                     DampRow<T>{masses, is_negative ? -shift : shift, damping});
            return DistributedCsr<T>::sum(1, A.csr(), 1,
                                          Derived<T>::on_diagonal(A.range(), damping));
        });
        return build_operator<T>(damped, at.config().child("inner"), at.inputs());
    } else {
        refuse(
            "damped: the matrix is real; expected a complex one, since the damping is imaginary");
    }
}

KRYLITH_INSTANTIATE_CLASS(Waves);
#define KRYLITH_INSTANTIATE(T) template Operator<T> build_damped(const BuildContext<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
