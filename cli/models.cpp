#include "cli/models.hpp"

#include <array>
#include <cmath>

namespace krylith::cli {
namespace {

using Point = std::array<int, 3>;
using Entries = std::function<double(int, int)>;

Point point_of(int m, int node) { return {node % m, node / m % m, node / m / m}; }

/// A 7-point scheme with zero beyond the faces. `weight(p, axis, side)` couples p to a neighbour.
template <class Weight>
Entries seven_point(int m, Weight weight) {
    return [=](int row, int col) {
        const Point p = point_of(m, row), q = point_of(m, col);
        double sum = 0;
        for (int axis = 0; axis < 3; ++axis) {
            if (p[axis] != q[axis]) return -weight(p, axis, q[axis] - p[axis]);
            if (row == col) sum += weight(p, axis, -1) + weight(p, axis, 1);
        }
        return sum;
    };
}

/// 1e6 in cubes of 4^3 nodes, 4 apart, and 1 between them; the harmonic mean on each edge.
double jumping_weight(Point p, int axis, int side) {
    const auto coefficient = [&] {
        return (p[0] + 6) % 8 < 4 && (p[1] + 6) % 8 < 4 && (p[2] + 6) % 8 < 4 ? 1e6 : 1;
    };
    const double own = coefficient();
    p[axis] += side;
    return 2 * own * coefficient() / (own + coefficient());
}

/// -u'' / 200 + w u' on (-1, 1)^3, upwind, in the recirculating wind (2y (1 - x^2), -2x (1 - y^2),
/// 0).
double upwind_weight(int m, const Point& p, int axis, int side) {
    const double h = 2.0 / (m + 1), x = (p[0] + 1) * h - 1, y = (p[1] + 1) * h - 1;
    const double wind[] = {2 * y * (1 - x * x), -2 * x * (1 - y * y), 0};
    return 1 + 200 * h * std::max(0.0, -side * wind[axis]);
}

/// Over a unit cube, the integral of the derivatives along `i` and `j` of the trilinear functions
/// of the corners a and b.
double gradient_product(const Point& a, int i, const Point& b, int j) {
    double product = 1;
    for (int axis = 0; axis < 3; ++axis) {
        const double slope_a = 2 * a[axis] - 1, slope_b = 2 * b[axis] - 1;
        product *= axis == i && axis == j ? slope_a * slope_b
                   : axis == i            ? slope_a / 2
                   : axis == j            ? slope_b / 2
                   : a[axis] == b[axis]   ? 1.0 / 3
                                          : 1.0 / 6;
    }
    return product;
}

/// Trilinear cubes with E = 1 and nu = 0.3, clamped at x = -1 and free elsewhere.
double elastic_entry(int m, int row, int col) {
    constexpr double lambda = 0.3 / (1.3 * 0.4), mu = 1 / 2.6;
    const Point p = point_of(m, row / 3), q = point_of(m, col / 3);
    const int i = row % 3, j = col % 3;
    double sum = 0;
    for (int corner = 0; corner < 8; ++corner) {
        const Point a = point_of(2, corner);
        Point b{};
        bool shared = true;
        for (int axis = 0; axis < 3; ++axis) {
            const int origin = p[axis] - a[axis];
            b[axis] = q[axis] - origin;
            shared = shared && origin >= (axis == 0 ? -1 : 0) && origin + 1 < m &&
                     (b[axis] == 0 || b[axis] == 1);
        }
        if (!shared) continue;
        sum += lambda * gradient_product(a, i, b, j) + mu * gradient_product(a, j, b, i);
        for (int axis = 0; axis < 3 && i == j; ++axis)
            sum += mu * gradient_product(a, axis, b, axis);
    }
    return sum;
}

}  // namespace

Entries model_entries(const Generator& generator) {
    const int m = generator.size;
    switch (generator.kind) {
        case Generator::Kind::aniso:
            return seven_point(
                m, [](const Point& /*p*/, int axis, int /*side*/) { return axis == 0 ? 1 : 1e-3; });
        case Generator::Kind::jump:
            return seven_point(m, jumping_weight);
        case Generator::Kind::convdiff:
            return seven_point(m, [m](const Point& p, int axis, int side) {
                return upwind_weight(m, p, axis, side);
            });
        case Generator::Kind::elasticity:
            // In one order for both triangles, so that they agree in every bit.
            return [m](int row, int col) {
                return elastic_entry(m, std::min(row, col), std::max(row, col));
            };
        default:
            return nullptr;
    }
}

std::vector<double> rigid_body_modes(int m, RowRange wanted) {
    const Index rows = wanted.count;
    std::vector<double> modes(6 * rows);
    for (Index row = 0; row < rows; ++row) {
        const Point p = point_of(m, static_cast<int>((wanted.first + row) / 3));
        const Index i = (wanted.first + row) % 3, next = (i + 1) % 3, last = (i + 2) % 3;
        modes[i * rows + row] = 1;
        modes[(3 + next) * rows + row] = p[last] - m / 2.0;
        modes[(3 + last) * rows + row] = m / 2.0 - p[next];
    }
    return modes;
}

}  // namespace krylith::cli
