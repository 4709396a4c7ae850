#pragma once

#include "formats/system_matrix.hpp"

namespace krylith::detail {

/// The rows of a space, dealt out to the ranks anew.
struct Redistribution {
    Space from;
    /// The global numbers of those that this rank gets, in their new order.
    std::vector<Index> rows;
    /// For `describe()`, and if there is one, for the reports of solves.
    std::string name, warning{};

    /// All to the first rank.
    static Redistribution gathering(const Space& from);
    /// Empty if no rank's rows end inside a node.
    static std::optional<Redistribution> to_whole_nodes(const Space& from, int node_size);
    /// So that few entries of a square matrix lie between the ranks. Nodes stay whole.
    static Redistribution by_graph(const DistributedPattern& A, int node_size);
};

/// Carries out a `Redistribution`. All ranks make each call together.
template <Scalar T>
class Mover : public SystemMatrix<T> {
public:
    /// As a matrix, it takes vectors to their new places, and its adjoint takes them back.
    explicit Mover(const Redistribution& redistribution)
        : SystemMatrix<T>(SystemMatrix<T>::make(
              DistributedCsr<T>::picking(redistribution.from, redistribution.rows))) {}

    /// A with its rows and columns moved.
    DistributedCsr<T> moved(const DistributedCsr<T>& A) const {
        const DistributedCsr<T> moves = this->csr();
        return DistributedCsr<T>::product(DistributedCsr<T>::product(moves, A), moves.adjoint());
    }
};

}  // namespace krylith::detail
