#include "solvers/fields/builders.hpp"

#include "device/total.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

using Point = Sums<double, 3>;

struct FirstPoint {
    Elements<const double> points;
    Index first_row, dimensions;

    KRYLITH_FUNCTION Point operator()(Index i) const {
        Point point{};
        for (int axis = 0; first_row + i == 0 && axis < dimensions; ++axis)
            point[axis] = points(0, axis);
        return point;
    }
};

/// Coordinates are taken from the first node, so that a far origin costs no digits.
template <class T>
struct FillRigidBodyMode {
    Elements<const double> points;
    Point origin;
    Index first_row;
    int dimensions;
    bool by_node;
    double inverse_extent;
    Elements<T> modes;

    KRYLITH_FUNCTION void operator()(Index i, Index mode) const {
        const auto own = static_cast<int>((first_row + i) % dimensions);
        double value = mode == own ? 1 : 0;
        if (mode >= dimensions) {
            // A rotation in the plane of two axes.
            const auto first = static_cast<int>(mode - dimensions),
                       second = (first + 1) % dimensions;
            const auto along = [&](int axis) {
                return (points(by_node ? i / dimensions : i, axis) - origin[axis]) * inverse_extent;
            };
            value = own == first ? -along(second) : own == second ? along(first) : 0;
        }
        modes(i, mode) = static_cast<Real<T>>(value);
    }
};

struct MeasureExtent {
    Elements<const double> points;
    Point origin;
    Index dimensions;

    KRYLITH_FUNCTION Largest<double> operator()(Index i) const {
        Largest<double> extent{};
        for (int axis = 0; axis < dimensions; ++axis)
            extent += {std::fabs(points(i, axis) - origin[axis])};
        return extent;
    }
};

/// An edge whose other end was eliminated with the boundary has no known direction, and gets 0.
template <class T>
struct InterpolateEdge {
    CsrView<T> G;
    Elements<const double> coordinate;

    KRYLITH_FUNCTION void operator()(Index edge) const {
        double length = 0, signs = 0;
        for (Index k = G.offsets[edge]; k < G.offsets[edge + 1]; ++k) {
            length += real(G.values[k]) * coordinate(G.columns[k]);
            signs += real(G.values[k]);
        }
        for (Index k = G.offsets[edge]; k < G.offsets[edge + 1]; ++k)
            G.values[k] =
                static_cast<Real<T>>(signs == 0 && real(G.values[k]) != 0 ? length / 2 : 0);
    }
};

}  // namespace

template <Scalar T>
MultiVector<T> Geometry<T>::rigid_body_modes(const MultiVector<double>& coordinates,
                                             const Space& rows) {
    const auto dimensions = static_cast<int>(coordinates.cols());
    const Space points = coordinates.space();
    const bool by_node = points.global_rows() != rows.global_rows();
    if (coordinates.rows() * (by_node ? dimensions : 1) != rows.rows()) {
        refuse_input("coordinates", "coordinates has ", coordinates.rows(),
                     " rows; expected one for each of the ", rows.rows(),
                     " unknowns, or for each of their nodes");
    }
    const Point origin =
        total(Space(rows.device(), std::min<Index>(points.rows(), 1), points.distribution()),
              FirstPoint{coordinates, points.first_row(), dimensions});
    const double extent = total(points, MeasureExtent{coordinates, origin, dimensions}).value;
    MultiVector<T> modes(rows, dimensions * (dimensions + 1) / 2);
    for_each(rows, modes.cols(),
             FillRigidBodyMode<T>{coordinates, origin, rows.first_row(), dimensions, by_node,
                                  extent > 0 ? 1 / extent : 0, modes});
    return modes;
}

template <Scalar T>
SystemMatrix<T> Geometry<T>::edge_interpolation(const SystemMatrix<T>& gradient,
                                                const View<const double>& coordinate) {
    DistributedCsr<T> csr = gradient.csr();
    const auto known = csr.known_columns.copy_with_ghosts(coordinate);
    for_each(gradient.device(), gradient.rows(),
             InterpolateEdge<T>{CsrView<T>(csr), known ? known->view() : coordinate});
    return SystemMatrix<T>::make(std::move(csr), make_sliced<T>);
}

KRYLITH_INSTANTIATE_CLASS(Geometry);

}  // namespace krylith::detail
