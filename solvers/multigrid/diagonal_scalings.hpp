#pragma once

#include "formats/system_matrix.hpp"

namespace krylith::detail {

/// What a level was like when its largest eigenvalue and its interpolation were last computed.
struct ScalingHistory {
    explicit ScalingHistory(const Device& device) : signatures(device), depths(device) {}

    /// For each row, a random sum of its entries' shares. Empty before the first time.
    kernels::Array<float> signatures;
    /// On the finest level, and from the first time alone: for each row, the sum of the logarithms
    /// of those shares. Unlike a signature, it shows a small entry that has all but vanished.
    kernels::Array<float> depths;
    /// Of D^-1 A, where A is Hermitian: Gershgorin's bound, and the one that was used.
    double radius = 0, largest_eigenvalue = 0;
    bool hermitian = false;
};

/// One pass over a level's rows, from which it gets its scaling.
template <Scalar T>
class RowSurvey {
public:
    /// Of that diagonal times a Hermitian A. It may stop once it has `enough`.
    using Estimator = std::function<double(const View<const T>& inverse_diagonal, double enough)>;

    /// `diagonal` has a row for each of the csr's.
    RowSurvey(const DistributedCsr<T>& csr, const View<const T>& diagonal, bool hermitian,
              const ScalingHistory& history, bool watches_links = false);

    /// Whether some row's entries have moved against each other since that history.
    bool has_drifted() const { return has_drifted_; }
    /// With `watches_links`: whether some link has become many times weaker or stronger.
    bool has_other_links() const { return has_other_links_; }
    /// A diagonal that gives A a spectral radius of at most about 1: the inverse one over the
    /// largest eigenvalue where A is Hermitian, and else l1-Jacobi's. It is 0 for an empty row. If
    /// the rows have drifted, the history begins anew.
    MultiVector<T> scaling(ScalingHistory& history, const Estimator& largest_eigenvalue = {}) &&;

private:
    Overlap known_;
    MultiVector<T> inverse_;
    ScalingHistory now_;
    bool has_drifted_, has_other_links_, has_negative_rows_;
};

template <Scalar T>
class DiagonalScalings {
public:
    /// Jacobi's, but at most twice l1-Jacobi's: a column for the fine points, and one for the
    /// coarse.
    static MultiVector<T> by_points(const View<const T>& diagonal, const View<const T>& l1_scaling,
                                    const kernels::Array<int>& coarse_numbers);
};

}  // namespace krylith::detail
