#pragma once

#include "formats/spread/row_matrix.hpp"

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

/// All ranks make each call together.
template <Scalar T>
class Relocated {
public:
    explicit Relocated(const Relocation& relocation);

    /// Takes vectors to their new places, and its adjoint takes them back.
    const RowMatrix<T>& mover() const { return mover_; }
    /// A with its rows and columns moved. It follows A on a refresh.
    RowMatrix<T> matrix(const RowMatrix<T>& A) const;
    /// From an operator on the new places to one on the old.
    Operator<T> around(const Operator<T>& inner) const;

    static MultiVector<T> vectors(const Relocation& relocation, const View<const T>& old);
    /// What `make` builds of the moved A, as an operator on A's own rows.
    static Operator<T> build(const Relocation& relocation, const RowMatrix<T>& A,
                             const std::function<Operator<T>(const RowMatrix<T>&)>& make) {
        const Relocated moved(relocation);
        return moved.around(make(moved.matrix(A)));
    }

private:
    RowMatrix<T> mover_;
    std::string name_, warning_;
};

}  // namespace krylith::detail
