#pragma once

#include "formats/system_matrix.hpp"

namespace krylith::detail {

/// The rows of a space, dealt out to the ranks anew.
struct Relocation {
    Space from;
    /// The global numbers of those that this rank gets, in their new order.
    std::vector<Index> rows;
    /// For `describe()`, and if there is one, for the reports of solves.
    std::string name, warning{};

    /// All to the first rank.
    static Relocation gathering(const Space& from);
    /// Empty if no rank's rows end inside a node.
    static std::optional<Relocation> to_whole_nodes(const Space& from, int node_size);
    /// So that few entries of a square matrix lie between the ranks. Nodes stay whole.
    static Relocation by_graph(const SpreadPattern& A, int node_size);
};

/// Carries out a `Relocation`. All ranks make each call together.
template <Scalar T>
class Mover : public RowMatrix<T> {
public:
    /// As a matrix, it takes vectors to their new places, and its adjoint takes them back.
    explicit Mover(const Relocation& relocation)
        : RowMatrix<T>(
              RowMatrix<T>::make(SpreadCsr<T>::picking(relocation.from, relocation.rows))) {}

    /// A with its rows and columns moved.
    SpreadCsr<T> moved(const SpreadCsr<T>& A) const {
        const SpreadCsr<T> moves = this->csr();
        return SpreadCsr<T>::product(SpreadCsr<T>::product(moves, A), moves.adjoint());
    }
};

}  // namespace krylith::detail
