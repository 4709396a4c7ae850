#pragma once

#include "formats/system_matrix.hpp"

// The nodes of a matrix and their fields, from a sample of its rows. No result depends on the
// fields' units. All ranks make each call together, and find the same.
namespace krylith::detail {

struct Nodes {
    /// The fields, of which each node has one unknown.
    int size = 1;
    /// The fields are stored one after another, and not node by node.
    bool by_field = false;
    /// A few rows before or after them belong to no node, as wells do in a reservoir. Groups of
    /// `size` rows from `first_row` on, which is less than that, then hold the nodes.
    int first_row = 0;
    bool have_border = false;
    /// Bit f is set if field f is elliptic: it nearly annihilates a constant, and each node depends
    /// on neighbours that depend on it in turn. A field that is only carried along is not.
    unsigned elliptic = 0;
    /// Bit f is set if in field f many nodes depend on neighbours that hardly depend on them.
    unsigned carried = 0;
    /// Some nodes are of another kind: their own blocks are singular, or have the other sign.
    bool have_constraints = false;
    /// Each field acts on the others as they act on it, as in a solid. Boundary values and units
    /// may still make such a matrix unsymmetric.
    bool are_reciprocal = false;
    /// Some field is unsymmetric by itself, as in a flow, however slow.
    bool have_drift = false;
    /// A field is elliptic by another equation of the node than the one in its place.
    bool are_crossed = false;

    int consecutive_size() const { return by_field || have_border ? 1 : size; }
    bool are_like_a_solid() const {
        return are_reciprocal && !are_crossed && elliptic_count() == size;
    }
    int elliptic_count() const { return std::popcount(elliptic); }
    bool carry_a_field() const { return (carried & ~elliptic) != 0; }
    /// One field is elliptic, and another one only follows it.
    bool have_a_pressure() const { return elliptic_count() == 1 && carry_a_field(); }
    int first_elliptic() const { return elliptic == 0 ? 0 : std::countr_zero(elliptic); }
};

template <Scalar T>
class NodeFinder {
public:
    /// Of a square matrix, whose blocks need not be full.
    static Nodes of(const SystemMatrix<T>& A);
    /// Where each node is known to be so many consecutive rows.
    static Nodes of_size(const SystemMatrix<T>& A, int size);
};

/// For a kind that takes nodes of consecutive rows. A `size` of 0 leaves it to the matrix.
template <Scalar T>
int consecutive_node_size(const char* call, const SystemMatrix<T>& A, int size) {
    if (size > RowStatistics::largest_node)
        refuse(call, ": a node has ", size, " unknowns; expected at most ",
               RowStatistics::largest_node);
    if (size > 0 && A.range().global_rows() % size != 0)
        refuse(call, ": the matrix has ", A.range().global_rows(),
               " rows; expected a multiple of the ", size, " unknowns of a node");
    return size > 0 ? size : NodeFinder<T>::of(A).consecutive_size();
}

}  // namespace krylith::detail
