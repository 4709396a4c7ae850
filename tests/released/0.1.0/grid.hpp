#pragma once

#include <krylith/arrays.hpp>

/// The 7-point Laplacian of an m^3 grid, with zero beyond its faces.
inline krylith::HostCsr<double> grid_laplacian(krylith::Index m) {
    krylith::HostCsr<double> A{m * m * m, m * m * m, {0}};
    for (krylith::Index row = 0; row < A.rows; ++row) {
        const auto add = [&](krylith::Index col, double value) {
            A.col_indices.push_back(col);
            A.values.push_back(value);
        };
        for (const krylith::Index step : {m * m, m, krylith::Index{1}}) {
            if (row / step % m > 0) add(row - step, -1);
        }
        add(row, 6);
        for (const krylith::Index step : {krylith::Index{1}, m, m * m}) {
            if (row / step % m + 1 < m) add(row + step, -1);
        }
        A.row_offsets.push_back(std::ssize(A.values));
    }
    return A;
}
