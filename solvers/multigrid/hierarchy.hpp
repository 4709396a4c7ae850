#pragma once

#include <deque>

#include "solvers/multigrid/deflation.hpp"
#include "solvers/multigrid/level.hpp"

namespace krylith::detail {

/// The choices in `AmgOptions` that are not about coarsening.
template <Scalar T>
struct LevelOptions {
    std::optional<int> smoothing_steps;
    int coarsest_rows;
    AmgCycle cycle;
    typename AmgOptions<T>::OperatorFunction smoother{}, coarse{};
    /// The transfers are the user's, so they may reach any unknown, and may end at any level.
    bool has_given_transfers = false;
};

/// The levels for one matrix, and how they are made.
template <Scalar T>
class Hierarchy {
public:
    /// `entries` are those of `finest`, which nothing else may change, with their neighbours.
    /// All ranks make each call together.
    Hierarchy(const SystemMatrix<T>& finest, DistributedCsr<T> entries, bool hermitian,
              std::unique_ptr<Coarsener<T>> coarsener, LevelOptions<T> options);

    bool can_refresh() const { return coarsener_->keeps_patterns(); }
    /// Computes all values again, in place, after those of the finest matrix have changed. False if
    /// a recorded cycle is out of date.
    bool refresh(DistributedCsr<T> entries, bool hermitian);

    /// `op` is `none` or `adjoint`.
    void prepare(Op op, Index columns);
    void cycle(Op op, const View<const T>& b, const View<T>& x);

    const SystemMatrix<T>& finest() const { return levels_.front().A; }
    /// Whether the cycle is.
    bool is_hermitian() const { return hermitian_ && !has_foreign_parts_; }
    bool replayable() const;
    /// With the finest matrix.
    std::size_t bytes() const;
    std::string describe() const;
    /// The lines in which the user's parts say that their work left the GPU.
    const std::vector<std::string>& warnings() const { return warnings_; }
    /// Whether the last level was found singular.
    bool has_null_space() const { return has_null_space_; }

private:
    struct Projection {
        DistributedCsr<T> R;
        /// The next level's own rows, and their columns.
        std::vector<Csr<T>> bands;
        Overlap columns;
    };

    void compute(DistributedCsr<T> csr, bool hermitian, bool is_first);
    Operator<T> make_part(const char* what, const typename AmgOptions<T>::OperatorFunction& make,
                          const SystemMatrix<T>& A, bool needs_whole);
    void set_solver(Level<T>& level, const DistributedCsr<T>& csr);
    /// From the null vectors of the last level.
    void set_deflation(MultiVector<T> vectors);
    void set_smoother(Level<T>& level, const LevelEntries<T>& entries,
                      const std::optional<CsrTransfer<T>>& transfer);
    /// Empty if it goes over the transfer's limit.
    std::optional<Projection> project(Level<T>& level, const DistributedCsr<T>& A,
                                      const CsrTransfer<T>& transfer);

    std::unique_ptr<Coarsener<T>> coarsener_;
    LevelOptions<T> options_;
    std::deque<Level<T>> levels_;
    std::optional<Deflation<T>> deflation_;
    std::vector<std::string> warnings_;
    bool has_null_space_ = false;
    bool hermitian_ = false, counts_columns_, has_foreign_parts_;
};

}  // namespace krylith::detail
