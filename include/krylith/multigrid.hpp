#pragma once

#include <krylith/composite.hpp>
#include <krylith/preconditioners.hpp>

namespace krylith {

/// `fields` aggregates nodes, but interpolates each of their fields from itself alone. `automatic`
/// is that for an unsymmetric matrix with several unknowns a node and no near-null vectors,
/// `classical` for one unknown a node where convection leads, and else `aggregation`. Where a
/// node's only elliptic field carries another along, `automatic` coarsens that one alone, as CPR.
enum class AmgCoarsening { automatic, aggregation, classical, fields };

/// `v` visits each coarse level once from the level above, and `w` twice. `automatic` visits the
/// top ones twice where a large matrix on a regular mesh has weak connections.
enum class AmgCycle { automatic, v, w };

/// P interpolates from the next level. R restricts to it, and is the adjoint of P by default.
template <Scalar T>
struct AmgTransfer {
    Matrix<T> P;
    std::optional<Matrix<T>> R{};
};

template <Scalar T>
struct AmgOptions {
    using TransferFunction =
        std::function<std::optional<AmgTransfer<T>>(const Matrix<T>& A, int level)>;
    using OperatorFunction = std::function<Operator<T>(const Matrix<T>& A)>;

    /// Each node's unknowns are consecutive rows, and stay together. 0 takes A's `block_size()`.
    int unknowns_per_node = 0;
    /// Up to 16 vectors that A nearly annihilates, such as rigid-body modes; `amg` copies
    /// them. By default one for each unknown of a node, with ones in its rows.
    std::optional<View<const T>> near_null_space{};
    /// A connection is weak below this share of the strongest one of both its nodes. Aggregation
    /// also takes it for weak below three quarters of this share at either node.
    double strength = 0.25;
    /// The steps before and after each coarse correction. By default 2 or 3 where A is Hermitian,
    /// and else 4 with aggregation and 1 to 3 with classical coarsening; 1 for a `smoother` of
    /// yours.
    std::optional<int> smoothing_steps{};
    /// Coarsening ends at this many rows. Without `coarse` they are solved densely, and are at most
    /// 2048.
    int coarsest_rows = 256;
    /// Keeps the hierarchy, with its own copy of A, in single precision.
    bool single_precision = false;
    AmgCoarsening coarsening = AmgCoarsening::automatic;
    AmgCycle cycle = AmgCycle::automatic;

    // Parts of your own. Each function gets a level's matrix, and is kept for `refresh()`.
    /// In place of the coarsening. Level 0 is the finest; no transfer ends the hierarchy.
    TransferFunction transfer{};
    /// An approximate inverse to smooth with. It is damped where its steps would grow.
    OperatorFunction smoother{};
    /// The solver of the last level.
    OperatorFunction coarse{};

    /// So many near-null vectors are found from A, and join the others.
    int found_vectors = 0;
    /// Rounds the finished levels to single precision, unless that would harm convergence. The
    /// cycle is then quicker, but linear only to that precision.
    bool round_levels = false;
};

/// One cycle of algebraic multigrid. It is Hermitian and positive definite where A is. It has its
/// own copy of A, so it stays as it is when A gets new values. `refresh()` computes the levels'
/// values again, and the interpolation where the matrix has drifted.
template <Scalar T>
class Multigrid : public Operator<T> {
public:
    /// The levels, the operator complexity, the smoother, and how the last level is solved.
    std::string describe() const { return detail::Tree::levels(*this); }

private:
    friend struct detail::Handles;

    explicit Multigrid(const Operator<T>& cycle) : Operator<T>(cycle) {}
};

template <class T>
Multigrid<T> amg(const Matrix<T>& A, const std::type_identity_t<AmgOptions<T>>& options = {});

}  // namespace krylith
