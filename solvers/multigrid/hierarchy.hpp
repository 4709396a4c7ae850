#pragma once

#include <deque>

#include "solvers/multigrid/conditioning.hpp"
#include "solvers/multigrid/cycle.hpp"
#include "solvers/multigrid/deflation.hpp"
#include "solvers/multigrid/diagonal_scalings.hpp"
#include "solvers/multigrid/galerkin.hpp"

namespace krylith::detail {

/// The finest matrix, as a set-up reads it.
template <Scalar T>
struct Finest {
    SystemMatrix<T> A;
    /// With its neighbours.
    DistributedCsr<T> entries;
    MultiVector<T> diagonal;
    bool hermitian;
    /// Nothing else changes A, so the cycle needs no copy.
    bool may_share = false;
};

/// Computes the levels for one matrix, always in T, and hands them to its `Cycle`. All ranks make
/// each call together.
template <Scalar T>
class Hierarchy {
public:
    /// It may be called more than once.
    using Reader = std::function<Finest<T>()>;

    Hierarchy(const Reader& read, std::unique_ptr<Coarsener<T>> coarsener, LevelOptions<T> options);

    /// Whether new values can always be taken, or else only those that have hardly moved.
    bool takes_any_values() const { return coarsener_->keeps_patterns(); }
    /// Computes all values again, in place. Refuses values that need other patterns before it
    /// changes anything.
    void refresh(const Reader& read);

    /// `op` is `none` or `adjoint`.
    void prepare(Op op, Index columns);
    void cycle(Op op, const View<const T>& b, const View<T>& x);

    /// The cycle's own copy, unless that was rounded.
    std::optional<SystemMatrix<T>> finest() const { return cycle_->matrix(0); }
    /// Whether the cycle is.
    bool is_hermitian() const { return hermitian_ && !options_.smoother && !options_.coarse; }
    bool replayable() const { return cycle_->replayable(); }
    /// It grows when a recorded cycle goes out of date.
    Index revision() const { return changes_ + cycle_->revision(); }
    std::size_t bytes() const;
    std::string describe() const;
    std::vector<std::string> warnings() const { return cycle_->warnings(); }
    /// Whether the last level was found singular, other than by the constant of a graph without a
    /// ground.
    bool has_null_space() const { return has_null_space_; }
    /// Whether any level has drifted since it was coarsened, or some link has changed in kind.
    bool has_old_aggregates() const { return has_old_aggregates_; }

private:
    /// What a refresh needs of a level.
    struct Stage {
        ScalingHistory history;
        /// Empty on the last level.
        std::optional<CsrTransfer<T>> transfer{};
        std::optional<Assembly> transposition{};
        Galerkin<T> galerkin{};
        /// The transfer is to be computed again, and the cycle has it.
        bool is_outdated = false, is_handed_over = false;
    };
    struct Projection {
        DistributedCsr<T> R, next;
    };

    /// The level that a set-up or a refresh has come to.
    struct Descent {
        /// It may borrow the entries.
        SystemMatrix<T> A;
        DistributedCsr<T> csr;
        MultiVector<T> diagonal;
        bool hermitian, is_new;
        std::size_t depth = 0;
        std::optional<Conditioning<T>> conditioning{};
    };

    bool fits_a_float(const Finest<T>& finest);
    /// Makes a cycle in T. The transfers stand, so that costs no more than a refresh.
    void stop_rounding(const Reader& read);
    /// False if the levels turned out to need more than single precision.
    bool descend(Finest<T> finest);
    /// Gives the level its smoother or its solver. Empty on the last one.
    std::optional<Projection> set_level(Descent& at, const Finest<T>& finest);
    void step_down(Descent& at, Projection projection);
    void set_solver(Descent& at, const SystemMatrix<T>& finest);
    /// Empty if it goes over the transfer's limit.
    std::optional<Projection> project(Stage& stage, const DistributedCsr<T>& A);
    /// From the null vectors of the last level.
    void set_deflation(MultiVector<T> vectors, const SystemMatrix<T>& A);

    std::unique_ptr<Coarsener<T>> coarsener_;
    LevelOptions<T> options_;
    std::deque<Stage> stages_;
    std::unique_ptr<Cycle<T>> cycle_;
    std::optional<Deflation<T>> deflation_;
    /// Held from the first refresh on, which spares later ones decoding it.
    std::shared_ptr<const Pattern> finest_pattern_;
    /// Why levels that were to be rounded are not.
    std::string hindrance_;
    Index changes_ = 0;
    std::size_t kept_transfers_ = 0;
    bool rounds_ = false, hermitian_ = false, counts_columns_ = false, has_null_space_ = false,
         has_old_aggregates_ = false;
};

}  // namespace krylith::detail
