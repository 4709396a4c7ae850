#include "solvers/multigrid/diagonal_scalings.hpp"

#include <krylith/algebra.hpp>
#include <krylith/kernels.hpp>

#include "formats/distributed/own_totals.hpp"
#include "formats/sparse/row_teams.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

constexpr double safety = 1.1;
/// A signature that moves by less leaves the interpolation as good as it was, and the largest
/// eigenvalue well within the smoother's margin.
constexpr double harmless_drift = 0.04;
/// In bits. A mode that is hidden by so little leaves an error within the usual target.
constexpr double harmless_weakening = 5;

struct Bounds {
    /// Gershgorin's, on the eigenvalues of D^-1 A.
    Largest<double> radius;
    Largest<double> drift, weakening;
    Index negative_rows;

    KRYLITH_FUNCTION void operator+=(const Bounds& other) {
        radius += other.radius;
        drift += other.drift;
        weakening += other.weakening;
        negative_rows += other.negative_rows;
    }
};

/// Random, and in each unknown's own units.
template <class T>
struct DrawProbe {
    Elements<const T> diagonal;
    Numbering rows;
    double* probe;

    KRYLITH_FUNCTION void operator()(Index i) const {
        const double own = magnitude(diagonal(i));
        const std::uint64_t bits = scramble(rows.global(i));
        const double random = (bits >> 63 == 0 ? 1 : -1) * (1 + (bits >> 40 & 0xFFFF) * 0x1p-16);
        probe[i] = own > 0 ? random / std::sqrt(own) : 0;
    }
};

/// Within 0.09, and the same on any device.
KRYLITH_FUNCTION float rough_log2(float positive) {
    int bits = 0;
    memcpy(&bits, &positive, sizeof bits);
    return static_cast<float>(bits - (127 << 23)) * 0x1p-23F;
}

/// Baker, Falgout, Kolev and Yang, "Multigrid smoothers for ultraparallel computing", 2011.
template <class T>
struct InvertRow : RowTeams<T> {
    Elements<const T> diagonal;
    bool by_row_sum;
    Elements<T> inverse;
    const double* probe;
    const float* earlier;
    float* signatures;
    /// Null unless they are to be written, or to be compared.
    float* depths;
    const float* first_depths;

    KRYLITH_FUNCTION Bounds operator()(Index thread) const {
        const Index i = this->row(thread);
        const double own = magnitude(diagonal(i)), unit = std::fabs(probe[i]);
        const bool watches = depths != nullptr || first_depths != nullptr;
        Sums<double, 3> sums{};
        float depth = 0;
        this->visit_entries(thread, [&](Index k, Index j) {
            const Number<T> value = this->A.values[k];
            const double size = magnitude(value), share = size * std::fabs(probe[j]);
            sums += {size, (real(value) + imag(value)) * probe[j], share};
            if (watches) depth += rough_log2(larger(0x1p-48F, static_cast<float>(share * unit)));
        });
        sums = this->team.sum(sums);
        depth = this->team.sum(depth);
        if (!this->leads(thread)) return {};
        signatures[i] = sums[2] > 0 ? static_cast<float>(sums[1] / sums[2]) : 0;
        if (depths != nullptr) depths[i] = depth;
        const double drift = earlier != nullptr ? std::fabs(signatures[i] - earlier[i]) : 1,
                     weakening = first_depths != nullptr ? std::fabs(depth - first_depths[i]) : 0;
        if (own == 0) return {{}, {drift}, {weakening}, 0};
        inverse(i) = Number<T>(conj(widen(diagonal(i))) / own / (by_row_sum ? sums[0] : own));
        return {{sums[0] / own}, {drift}, {weakening}, Index{real(diagonal(i)) < 0}};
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

}  // namespace

template <Scalar T>
RowSurvey<T>::RowSurvey(const DistributedCsr<T>& csr, const View<const T>& diagonal, bool hermitian,
                        const ScalingHistory& history, bool watches_links)
    : known_(csr.known_rows),
      inverse_(diagonal.device(), diagonal.rows()),
      now_(diagonal.device()) {
    const Device& device = diagonal.device();
    const Array<double> probe(device, diagonal.rows());
    for_each(device, diagonal.rows(), DrawProbe<T>{diagonal, known_.numbering(), probe.data()});
    now_.signatures = Array<float>(device, diagonal.rows());
    if (watches_links && history.depths.size() == 0)
        now_.depths = Array<float>(device, diagonal.rows());
    const auto rows = RowTeams<T>::of(csr);
    const Bounds bounds = total(
        known_, rows.team,
        InvertRow<T>{rows, diagonal, !hermitian, inverse_, probe.data(), history.signatures.data(),
                     now_.signatures.data(), now_.depths.data(), history.depths.data()});
    now_.radius = bounds.radius.value;
    now_.hermitian = hermitian;
    has_drifted_ = !(bounds.drift.value <= harmless_drift) || hermitian != history.hermitian;
    has_other_links_ = !(bounds.weakening.value <= harmless_weakening);
    has_negative_rows_ = bounds.negative_rows > 0;
}

template <Scalar T>
MultiVector<T> RowSurvey<T>::scaling(ScalingHistory& history,
                                     const Estimator& largest_eigenvalue) && {
    const double bound = now_.radius, nearly = 0.97 * bound / safety;
    if (now_.hermitian && bound > 0) {
        const View<T> own = known_.own_part(inverse_.view());
        if (has_drifted_) {
            // The bound stands where it is nearly reached, and where no positive diagonal allows an
            // estimate.
            const double estimate = has_negative_rows_ ? 0 : largest_eigenvalue(own, nearly);
            now_.largest_eigenvalue = estimate > 0 && estimate < nearly ? safety * estimate : bound;
        } else {
            now_.largest_eigenvalue =
                std::min(bound, history.largest_eigenvalue * std::max(1.0, bound / history.radius));
        }
        scale(static_cast<Real<T>>(1 / now_.largest_eigenvalue), own);
    }
    if (has_drifted_ && history.depths.size() > 0) now_.depths = std::move(history.depths);
    if (has_drifted_) history = std::move(now_);
    return std::move(inverse_);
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

KRYLITH_INSTANTIATE_CLASS(RowSurvey);
KRYLITH_INSTANTIATE_CLASS(DiagonalScalings);

}  // namespace krylith::detail
