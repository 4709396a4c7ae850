#pragma once

#include "formats/analysis/row_statistics.hpp"
#include "formats/distributed/distributed_csr.hpp"

namespace krylith::detail {

/// Estimates the condition number of D^-1 A on the way down the levels, to see whether they may be
/// rounded. Each coarse unknown stands for a vector on the finest level. Its *mass* bounds that
/// vector's square in the norm of D, and its diagonal entry is the vector's energy.
template <Scalar T>
class Conditioning {
public:
    /// Whether all levels and vectors would stay far within the range of a float.
    static bool fits_a_float(const RowStatistics& rows);

    /// From the finest diagonal. Vectors have the own rows, and all ranks make each call together.
    explicit Conditioning(const View<const T>& diagonal);

    void descend(const DistributedCsr<T>& P, const DistributedCsr<T>& R);
    /// Each is of the present level.
    void note_diagonal(const View<const T>& diagonal);
    void note_inverse(const Csr<T>& inverse);
    bool allows_rounding(bool is_hermitian_v_cycle) const;

private:
    MultiVector<double> masses_, largest_ratio_;
};

}  // namespace krylith::detail
