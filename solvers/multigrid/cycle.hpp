#pragma once

#include "solvers/multigrid/coarsener.hpp"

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
    bool rounds = false;
};

/// What a cycle keeps of each level, in T or in single precision, and its walk over them. The
/// set-up hands it the levels from the finest down. Later calls bring new values.
template <Scalar T>
class Cycle {
public:
    /// With `rounds`, the options name no parts of the user's.
    static std::unique_ptr<Cycle> make(const LevelOptions<T>& options, bool rounds);
    virtual ~Cycle() = default;

    /// `entries` are those of A. With `may_share`, A is not copied.
    virtual void set_finest(const SystemMatrix<T>& A, const DistributedCsr<T>& entries,
                            bool may_share) = 0;
    virtual void set_matrix(std::size_t l, const DistributedCsr<T>& entries) = 0;
    /// Empty if it was rounded.
    virtual std::optional<SystemMatrix<T>> matrix(std::size_t l) const = 0;
    /// As that of `ChebyshevSteps`.
    virtual double largest_eigenvalue(std::size_t l, const View<const T>& inverse_diagonal,
                                      double enough) const = 0;
    /// One column of `scalings` is for Chebyshev steps. Two are for the fine and the coarse points.
    virtual void set_smoother(std::size_t l, const View<const T>& scalings, bool hermitian,
                              bool has_outliers) = 0;
    /// From and to the next level. If it `is_oblique`, R is not the adjoint of P.
    virtual void set_transfers(std::size_t l, const DistributedCsr<T>& P, DistributedCsr<T> R,
                               bool is_oblique) = 0;
    /// These two solve the last level: densely, or by the user's part.
    virtual void set_inverse(DistributedCsr<T> inverse) = 0;
    virtual void set_given_solver() = 0;
    /// Comes last. With `twice`, the top levels are visited twice while that costs little. With
    /// `falls_short`, coarse corrections are stretched.
    virtual void plan_visits(bool twice, bool falls_short) = 0;
    virtual bool visits_twice() const = 0;

    /// `op` is `none` or `adjoint`.
    virtual void prepare(Op op, Index columns) = 0;
    /// Queues x = M b, or M^H b.
    virtual void run(Op op, bool hermitian, const View<const T>& b, const View<T>& x) = 0;

    virtual bool replayable() const = 0;
    /// It grows when a recorded cycle goes out of date.
    virtual Index revision() const = 0;
    /// Without a matrix that it shares.
    virtual std::size_t bytes() const = 0;
    virtual std::string describe() const = 0;
    /// The lines in which the user's parts say that their work left the GPU.
    virtual std::vector<std::string> warnings() const = 0;
};

}  // namespace krylith::detail
