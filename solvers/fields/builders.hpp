#pragma once

#include <krylith/kind.hpp>

#include "formats/system_matrix.hpp"

// The kinds that work from what the user knows of the problem: fields, a gradient, a null space.
namespace krylith::detail {

struct SplitOptions {
    enum class Form { triangular, diagonal };
    enum class Schur { automatic, mass, diagonal, commutator, block, lumped, augmented };

    Form form = Form::triangular;
    Schur schur = Schur::automatic;
    std::optional<Index> field{};
};

struct CprOptions {
    int unknowns_per_node = 0;
    std::optional<int> field{};
};

struct InterleaveOptions {
    int unknowns_per_node = 0;
};

struct PadOptions {
    int unknowns_per_node = 0;
    std::optional<Index> first_row{};
};

template <Scalar T>
Operator<T> build_padded(const BuildContext<T>& at);
template <Scalar T>
Operator<T> build_cpr(const BuildContext<T>& at);
template <Scalar T>
Operator<T> build_interleaved(const BuildContext<T>& at);
template <Scalar T>
Operator<T> build_split(const BuildContext<T>& at);
template <Scalar T>
Operator<T> build_hiptmair_xu(const BuildContext<T>& at);
template <Scalar T>
Operator<T> build_projection(const BuildContext<T>& at);

/// `amg` alone would not see nodes whose blocks are not full.
inline Config with_node_size(const Config& child, Index size) {
    const bool takes_it = child.kind() == "amg" && size > 1 && !child.value("unknowns_per_node") &&
                          child.value("coarsening") != Config::Value(std::string("classical"));
    return takes_it ? child.with_value("unknowns_per_node", size) : child;
}

/// The input `coordinates` on the device and the ranks of that space, with 1 to 3 columns; empty if
/// it was not given.
std::optional<MultiVector<double>> coordinates_input(const Inputs& inputs, const Space& ranks);

template <Scalar T>
class Geometry {
public:
    /// The translations and rotations of nodes with an unknown for each dimension. The coordinates
    /// have a row for each node, or for each of the `rows` unknowns.
    static MultiVector<T> rigid_body_modes(const MultiVector<double>& coordinates,
                                           const Space& rows);
    /// Takes a vector field on the vertices, one component of it, to its integrals along the edges.
    static SystemMatrix<T> edge_interpolation(const SystemMatrix<T>& gradient,
                                              const View<const double>& coordinate);
};

}  // namespace krylith::detail
