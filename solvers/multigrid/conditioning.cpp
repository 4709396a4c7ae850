// A rounded cycle adds noise of relative size epsilon to its result. In the energy norm that is
// epsilon times the root of the condition number, and in the residual epsilon times all of it. The
// coarse matrices are computed before they are rounded, so the weakest modes keep their energies.

#include "solvers/multigrid/conditioning.hpp"

#include "formats/sparse/row_teams.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// Each is a few times below the estimate at which iterations begin to grow. Only a Hermitian
/// V-cycle is judged by the energy: a second visit corrects a residual, and so does GMRES.
constexpr double most_by_energy = 0x1p33, most_by_residual = 0x1p27;

template <class T>
struct FirstMass {
    Elements<const T> diagonal;
    double* masses;
    KRYLITH_FUNCTION void operator()(Index i) const { masses[i] = magnitude(diagonal(i)); }
};

/// sums = |A| weights, times `factors`. Each of these two may be null, for ones.
template <class T>
struct SumMagnitudes : RowTeams<T> {
    const double *weights, *factors;
    double* sums;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        double sum = 0;
        this->visit_entries(thread, [&](Index k, Index j) {
            sum += magnitude(this->A.values[k]) * (weights != nullptr ? weights[j] : 1);
        });
        sum = this->team.sum(sum);
        const Index i = this->row(thread);
        if (this->leads(thread)) sums[i] = factors != nullptr ? factors[i] * sum : sum;
    }
};

template <class T>
struct MassOverEnergy {
    const double* masses;
    Elements<const T> diagonal;
    double* largest;

    KRYLITH_FUNCTION Largest<double> operator()(Index i, Index /*column*/) const {
        const double energy = magnitude(diagonal(i));
        return {energy > 0 ? masses[i] / energy : 0};
    }
    KRYLITH_FUNCTION void finish(Index /*column*/, Largest<double> ratio) const {
        ratio += {*largest};
        *largest = ratio.value;
    }
};

/// The trace bounds the ratio of any vector on the last level.
template <class T>
struct TraceOfMassTimesInverse : MassOverEnergy<T> {
    CsrView<T> inverse;

    KRYLITH_FUNCTION double operator()(Index i, Index /*column*/) const {
        return this->masses[i] * magnitude(inverse.values[i * (inverse.rows + 1)]);
    }
    KRYLITH_FUNCTION void finish(Index column, double trace) const {
        MassOverEnergy<T>::finish(column, {trace});
    }
};

}  // namespace

template <Scalar T>
bool Conditioning<T>::fits_a_float(const RowStatistics& rows) {
    return rows.log2_spread() <= 26 &&
           std::abs(rows.highest_exponent - RowStatistics::exponent_offset) <= 50;
}

template <Scalar T>
Conditioning<T>::Conditioning(const View<const T>& diagonal)
    : masses_(diagonal.space()), largest_ratio_(diagonal.device(), 1) {
    for_each(diagonal.device(), diagonal.rows(), FirstMass<T>{diagonal, masses_.data()});
}

// By the inequality of Cauchy and Schwarz, the masses |R| (masses |P| 1) bound P^H masses P.
template <Scalar T>
void Conditioning<T>::descend(const DistributedCsr<T>& P, const DistributedCsr<T>& R) {
    const Device device = masses_.device();
    SumMagnitudes<T> spread{RowTeams<T>::of(P), nullptr, masses_.data(), masses_.data()};
    spread.A = spread.A.band(P.known_rows.first_own(), masses_.rows());
    for_each(device, spread.threads(), spread);
    const MultiVector<double> fine = R.known_columns.with_ghosts(std::move(masses_));
    masses_ = MultiVector<double>(R.range());
    const SumMagnitudes<T> gather{RowTeams<T>::of(R), fine.data(), nullptr, masses_.data()};
    for_each(device, gather.threads(), gather);
}

template <Scalar T>
void Conditioning<T>::note_diagonal(const View<const T>& diagonal) {
    reduce(masses_.space(), 1, MassOverEnergy<T>{masses_.data(), diagonal, largest_ratio_.data()});
}

template <Scalar T>
void Conditioning<T>::note_inverse(const Csr<T>& inverse) {
    reduce(masses_.space(), 1,
           TraceOfMassTimesInverse<T>{{masses_.data(), {}, largest_ratio_.data()},
                                      CsrView<T>(inverse)});
}

template <Scalar T>
bool Conditioning<T>::allows_rounding(bool is_hermitian_v_cycle) const {
    double estimate = 0;
    download(largest_ratio_.view(), &estimate, 1);
    return estimate <= (is_hermitian_v_cycle ? most_by_energy : most_by_residual);
}

KRYLITH_INSTANTIATE_CLASS(Conditioning);

}  // namespace krylith::detail
